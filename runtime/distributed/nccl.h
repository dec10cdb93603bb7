#pragma once

// The part of NCCL's API that tfc uses, declared here so that building needs no NCCL.

#include "runtime/cuda/api.h"

namespace tfc::rt::nccl {

using Status = int;
using Communicator = struct OpaqueCommunicator*;
struct UniqueId {
  char bytes[128];
};

enum Type : int { int8, uint8, int32, uint32, int64, uint64, float16, float32, float64, bfloat16 };
enum Op : int { sum = 0, max = 2, min = 3 };

struct Api {
  SharedLibrary library = SharedLibrary::from_toolkit({"libnccl.so.2"});

  const char* (*error_string)(Status) = library["ncclGetErrorString"];
  const char* (*last_error)(Communicator) = library["ncclGetLastError"];
  Status (*new_id)(UniqueId*) = library["ncclGetUniqueId"];
  Status (*connect)(Communicator*, int ranks, UniqueId, int rank) = library["ncclCommInitRank"];
  Status (*begin_group)() = library["ncclGroupStart"];
  Status (*end_group)() = library["ncclGroupEnd"];

  Status (*all_reduce)(const void*, void*, size_t, Type, Op, Communicator, cu::Stream) = library["ncclAllReduce"];
  Status (*reduce)(const void*, void*, size_t, Type, Op, int root, Communicator, cu::Stream) = library["ncclReduce"];
  Status (*broadcast)(const void*, void*, size_t, Type, int root, Communicator, cu::Stream) = library["ncclBroadcast"];
  Status (*all_gather)(const void*, void*, size_t, Type, Communicator, cu::Stream) = library["ncclAllGather"];
  Status (*reduce_scatter)(const void*, void*, size_t, Type, Op, Communicator,
                           cu::Stream) = library["ncclReduceScatter"];
  Status (*send)(const void*, size_t, Type, int peer, Communicator, cu::Stream) = library["ncclSend"];
  Status (*receive)(void*, size_t, Type, int peer, Communicator, cu::Stream) = library["ncclRecv"];
};

}  // namespace tfc::rt::nccl
