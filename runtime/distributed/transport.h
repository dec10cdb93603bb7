#pragma once

// What moves a collective's bytes, once the ranks have agreed on it: MPI for the host's memory, and NCCL for a GPU's.

#include <memory>

#include "runtime/device/driver.h"
#include "runtime/distributed/mpi_connection.h"

namespace tfc::rt {

class Transport {
 public:
  virtual ~Transport() = default;

  virtual const char* name() const = 0;
  /// Runs after the device's queued work. Gives 0 if it is done, and otherwise a ticket, which is larger than those
  /// before it. Until that is joined, other work on the device goes on beside it.
  virtual int64_t start(const Collective& collective) = 0;
  /// Makes the device's later work wait for this collective and all earlier ones.
  virtual void join(int64_t /*ticket*/) {}
  /// Waits on the host for all of them.
  virtual void finish() noexcept {}
};

/// For `cpu`, `interp` and `sim`.
std::unique_ptr<Transport> make_host_transport(MpiConnection& mpi, Driver& driver);
/// Loads NCCL. The ranks connect at their first collective.
std::unique_ptr<Transport> make_gpu_transport(MpiConnection& mpi, int gpu);

}  // namespace tfc::rt
