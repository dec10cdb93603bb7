// The only code that includes <mpi.h>. It is built once for each family of MPI, and its caller locks.

#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "runtime/distributed/mpi_plugin.h"

namespace tfc::rt {
namespace {

MPI_Comm communicator;
MPI_Request request;
MpiPlugin::Place own_place;
pid_t starter;
void (*before_the_end)();

const char* text_of(int status) {
  static char text[MPI_MAX_ERROR_STRING];
  if (status == MPI_SUCCESS) return nullptr;
  int length = 0;
  MPI_Error_string(status, text, &length);
  return text;
}

void finalize() {
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  if (!is_finalized && getpid() == starter) MPI_Finalize();
}

/// The standard has MPI_Finalize delete the attributes of MPI_COMM_SELF first, for just this purpose.
void call_at_finalize(void (*callback)()) {
  before_the_end = callback;
  const auto on_delete = [](MPI_Comm, int, void*, void*) -> int {
    before_the_end();
    return MPI_SUCCESS;
  };
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
}

const char* start(const int* given, void (*on_finalize)(), MpiPlugin::Place* place) {
  int is_started = 0, is_finalized = 0, provided = 0;
  MPI_Initialized(&is_started);
  MPI_Finalized(&is_finalized);
  if (is_finalized) return "the host has already called MPI_Finalize";
  if (!is_started) {
    if (given) return "a communicator was given before MPI_Init";
    if (const char* error = text_of(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided))) return error;
    starter = getpid();
    std::atexit(finalize);
  }
  if (const char* error = text_of(MPI_Comm_dup(given ? MPI_Comm_f2c(*given) : MPI_COMM_WORLD, &communicator)))
    return error;
  MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN);
  MPI_Comm_rank(communicator, &own_place.rank);
  MPI_Comm_size(communicator, &own_place.size);
  *place = own_place;
  call_at_finalize(on_finalize);
  return nullptr;
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): `poll` completes the request.
const char* begin_maximum(int64_t* words, int count) {
  return text_of(MPI_Iallreduce(MPI_IN_PLACE, words, count, MPI_INT64_T, MPI_MAX, communicator, &request));
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

const char* poll(bool* is_done) {
  int done = 0;
  const int status = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  *is_done = done != 0;
  return text_of(status);
}

/// Halves and bools are only moved, so an integer of their width serves.
MPI_Datatype type_of(DType dtype) {
  switch (dtype) {
    case i8: return MPI_INT8_T;
    case i16: return MPI_INT16_T;
    case i32: return MPI_INT32_T;
    case i64: return MPI_INT64_T;
    case u16:
    case f16:
    case bf16: return MPI_UINT16_T;
    case u32: return MPI_UINT32_T;
    case u64: return MPI_UINT64_T;
    case f32: return MPI_FLOAT;
    case f64: return MPI_DOUBLE;
    default: return MPI_UINT8_T;
  }
}

int exchange_status(const MpiPlugin::Message& message) {
  const auto& [kind, operand, result, count, dtype, reduction, root, destination, source] = message;
  MPI_Datatype type = type_of(dtype);
  MPI_Op op = reduction == Reduction::add ? MPI_SUM : reduction == Reduction::min ? MPI_MIN : MPI_MAX;
  const auto peer = [](int rank) { return rank < 0 ? MPI_PROC_NULL : rank; };
  switch (kind) {
    case CollectiveKind::all_reduce:
      return MPI_Allreduce(operand == result ? MPI_IN_PLACE : operand, result, count, type, op, communicator);
    case CollectiveKind::reduce: return MPI_Reduce(operand, result, count, type, op, root, communicator);
    case CollectiveKind::broadcast:
      if (own_place.rank == root && operand != result) std::memcpy(result, operand, size_t{1} * count * size_of(dtype));
      return MPI_Bcast(result, count, type, root, communicator);
    case CollectiveKind::all_gather: return MPI_Allgather(operand, count, type, result, count, type, communicator);
    case CollectiveKind::reduce_scatter:
      return MPI_Reduce_scatter_block(operand, result, count, type, op, communicator);
    case CollectiveKind::all_to_all: return MPI_Alltoall(operand, count, type, result, count, type, communicator);
    default:
      return MPI_Sendrecv(operand, count, type, peer(destination), 0, result, count, type, peer(source), 0,
                          communicator, MPI_STATUS_IGNORE);
  }
}

const char* exchange(const MpiPlugin::Message& message) { return text_of(exchange_status(message)); }

const char* gather(const void* own, void* all, int bytes) {
  return text_of(MPI_Gather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, 0, communicator));
}

void abort_job() { MPI_Abort(MPI_COMM_WORLD, 1); }

}  // namespace

extern "C" const MpiPlugin tfc_mpi_plugin_1{start, begin_maximum, poll, exchange, gather, abort_job};

}  // namespace tfc::rt
