// A stand-in for cuBLASLt, whose calls the stand-in for the driver counts. It cannot start on the second GPU.

#include <cstddef>

#include "tests/cuda/stand_in/machine.h"

using namespace stand_in;

namespace {

constexpr int not_initialised = 1;

int new_object(void** object) {
  static char anything;
  *object = &anything;
  return success;
}

}  // namespace

extern "C" {

size_t cublasLtGetCudartVersion() { return 12000; }

int cublasLtCreate(void** handle) {
  Call call(__func__);
  call.needs_context();
  return call.status() == success && current_context->gpu == 0 ? new_object(handle) : not_initialised;
}

int cublasLtMatmulDescCreate(void** object, int, int) { return new_object(object); }
int cublasLtMatrixLayoutCreate(void** object, int, size_t, size_t, long) { return new_object(object); }
int cublasLtMatmulPreferenceCreate(void** object) { return new_object(object); }
int cublasLtMatmulDescSetAttribute(void*, int, const void*, size_t) { return success; }
int cublasLtMatrixLayoutSetAttribute(void*, int, const void*, size_t) { return success; }
int cublasLtMatmulPreferenceSetAttribute(void*, int, const void*, size_t) { return success; }
int cublasLtMatmulDescDestroy(void*) { return success; }
int cublasLtMatrixLayoutDestroy(void*) { return success; }
int cublasLtMatmulPreferenceDestroy(void*) { return success; }

int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int, void*, int* found) {
  *found = 1;
  return success;
}

int cublasLtMatmul(void*, void*, const void*, const void*, void*, const void*, void*, const void*, const void*, void*,
                   void*, void*, const void*, void*, size_t, void* stream) {
  Call call(__func__);
  call.queue_work(stream);
  return call.status();
}

}  // extern "C"
