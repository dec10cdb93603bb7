#pragma once

// MPI has no binary interface that all its makers share, so tfc reaches it through a small plug-in for each family.
// runtime/mpi/ has their source. Each function gives null, or the text of MPI's error.

#include <cstdint>

#include "runtime/distributed/collective.h"

namespace tfc::rt {

struct MpiPlugin {
  /// It changes whenever this struct does.
  static constexpr const char* symbol = "tfc_mpi_plugin_1";

  struct Place {
    int rank, size;
  };
  /// One tensor of a Collective, as MPI takes it. `count` is a block's, and the other ranks are -1 for none.
  struct Message {
    CollectiveKind kind;
    const void* operand;
    void* result;
    int count;
    DType dtype;
    Reduction reduction = Reduction::add;
    int root = 0, destination = -1, source = -1;
  };

  /// Starts MPI unless the host has, and takes a copy of the communicator with this Fortran handle, or with null of the
  /// world's. `on_finalize` is called while MPI still works, whoever ends it.
  const char* (*start)(const int* communicator, void (*on_finalize)(), Place* place);
  /// Starts replacing each word by its maximum over the ranks. `poll` tells when that is done.
  const char* (*begin_maximum)(int64_t* words, int count);
  const char* (*poll)(bool* is_done);
  /// A result that no rank sends to stays as it is.
  const char* (*exchange)(const Message& message);
  /// Blocks of `bytes`, to rank 0.
  const char* (*gather)(const void* own, void* all, int bytes);
  /// Ends every process of the job.
  void (*abort)();
};

/// Loads the MPI library that this process or its launcher uses, and the plug-in for it. Fails, saying what is missing.
const MpiPlugin& load_mpi_plugin();

}  // namespace tfc::rt
