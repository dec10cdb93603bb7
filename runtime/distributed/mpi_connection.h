#pragma once

#include <span>
#include <string>

#include "runtime/distributed/mpi_plugin.h"
#include "runtime/distributed/watchdog.h"

namespace tfc::rt {

/// This rank's calls of MPI. Each fails with MPI's error, and ends the job if the others have not answered within
/// TFC_COLLECTIVE_TIMEOUT. The caller locks. It lives until the process ends.
class MpiConnection {
 public:
  /// Starts MPI; see `MpiPlugin::start`.
  MpiConnection(const int* communicator, void (*on_finalize)());

  int rank() const { return place_.rank; }
  int size() const { return place_.size; }

  /// Replaces each word by its maximum over the ranks. It is for ranks that may come at very different times, since it
  /// leaves its core to others while it waits. `activity` is called only to say why the job ends.
  void await_maximum(std::span<int64_t> words, FunctionRef<std::string()> activity);
  /// The same, however long it takes.
  void await_maximum_forever(std::span<int64_t> words);

  void exchange(const MpiPlugin::Message& message);
  /// Blocks of `bytes`, to rank 0.
  void gather(const void* own, void* all, int bytes);

 private:
  bool try_maximum(std::span<int64_t> words, int64_t most_seconds) const;

  const MpiPlugin& plugin_;
  int64_t most_seconds_;
  MpiPlugin::Place place_;
  Watchdog watchdog_;
};

}  // namespace tfc::rt
