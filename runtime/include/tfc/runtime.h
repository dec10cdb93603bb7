// The C interface to functions that `tfc compile` has compiled. Link with tfc::runtime.
//
// The header that comes with each object file has a typed wrapper for each function, so most programs call only
// tfc_close, tfc_last_error and the state functions from here. All may be called from several threads.

#ifndef TFC_RUNTIME_H
#define TFC_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tfc_status {
  TFC_OK,
  TFC_BAD_ARGUMENT,
  TFC_UNSUPPORTED_PROCESSOR,  ///< The CPU lacks instructions, or the GPU is missing or of another architecture.
  TFC_UNSUPPORTED_VERSION,    ///< The object file has a later format than this runtime reads.
  TFC_FAILED,                 ///< A check failed, an index was out of range, memory ran out, or CUDA refused.
} tfc_status;

/// The message of this thread's last failure, until its next one.
const char* tfc_last_error(void);

typedef enum tfc_dtype {
  TFC_NO_DTYPE,
  TFC_BOOL,
  TFC_I8,
  TFC_I16,
  TFC_I32,
  TFC_I64,
  TFC_U8,
  TFC_U16,
  TFC_U32,
  TFC_U64,
  TFC_F16,
  TFC_BF16,
  TFC_F32,
  TFC_F64,
  TFC_C64,   ///< Pairs of float: the real part, and then the imaginary one.
  TFC_C128,  ///< Pairs of double.
} tfc_dtype;

enum { TFC_MOST_AXES = 32 };

/// Contiguous, row-major elements.
///
/// Where a function gives a tensor, describe your own memory for it to write, or pass a tensor that is all zeros. The
/// runtime then fills that in with memory of its own, which you hand back with tfc_release.
typedef struct tfc_tensor {
  void* data;
  tfc_dtype dtype;
  int32_t rank;
  int64_t shape[TFC_MOST_AXES];
  void* owner;  ///< The runtime's, and otherwise null.
} tfc_tensor;

/// Frees what the runtime allocated, if anything, and leaves the tensor all zeros. Work on the model's stream may
/// still be reading a GPU's memory then, but work on any other stream must be over.
void tfc_release(tfc_tensor* tensor);

/// What an object file holds: code, and the state as it was when compiled.
typedef struct tfc_image tfc_image;
/// One copy of that state, with the code loaded.
typedef struct tfc_model tfc_model;

/// For code that was compiled for CUDA.
typedef struct tfc_options {
  int gpu;
  /// Tensors are in the GPU's memory, and calls return once their work is queued. Otherwise they are in the host's,
  /// and are copied. Numbers that a function takes are always in the host's.
  bool device_memory;
  /// If not null, the cudaStream_t for all of this GPU's work, that of other models too, until this model is closed or
  /// a later one brings another. It must live until tfc_close. Calls fail while it is being captured into a graph.
  void* stream;
} tfc_options;

/// `options` may be null, for the first GPU, or under an MPI launcher for this rank's own.
tfc_status tfc_open(const tfc_image* image, const tfc_options* options, tfc_model** model);
/// For an object that was compiled with `--weights`. `tfc_open` looks for that file at the path that the compiler was
/// given, and this takes another. One that is missing, damaged or of other shapes is a TFC_BAD_ARGUMENT.
tfc_status tfc_open_with_weights(const tfc_image* image, const char* weights, const tfc_options* options,
                                 tfc_model** model);
void tfc_close(tfc_model* model);

/// A number is a tensor of rank 0. A result may share its memory with an argument. After a failure the state is as it
/// was, and the results' memory may hold anything.
tfc_status tfc_call(tfc_model* model, const char* function, const tfc_tensor* arguments, size_t argument_count,
                    tfc_tensor* results, size_t result_count);
/// Waits for the GPU, and reports a check that failed there.
tfc_status tfc_wait(tfc_model* model);

/// The name of each part of the state in turn, and null after the last.
const char* tfc_state_name(const tfc_model* model, size_t index);
/// These copy.
tfc_status tfc_get_state(tfc_model* model, const char* name, tfc_tensor* value);
tfc_status tfc_set_state(tfc_model* model, const char* name, const tfc_tensor* value);

/// This process's place among those that an MPI launcher has started, or else 0 and 1. An object that was compiled with
/// `--ranks` opens only in a world of that size.
tfc_status tfc_world(int* rank, int* size);
/// Makes the world the processes of a communicator: `tfc_use_communicator(MPI_Comm_c2f(comm))`. Call it first.
tfc_status tfc_use_communicator(int handle);

/// Gives the system the memory that is pooled for later calls, on every device.
tfc_status tfc_trim_memory(void);

#ifdef __cplusplus
}
#endif

#endif
