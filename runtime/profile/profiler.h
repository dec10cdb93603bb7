#pragma once

// runtime/profile/ measures what runs. The profiler times launches one by one, and shows regions and kernels to
// NVIDIA's tools as NVTX ranges. counters.h has the process's totals. The folder may use all of runtime/ but files/.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/device/driver.h"
#include "runtime/plan/plan.h"
#include "tfc/function_ref.h"

namespace tfc::rt {

struct Timings {
  /// All launches of one kernel in one region.
  struct Kernel {
    KernelInfo info;
    int64_t launches = 0;
    double seconds = 0, bytes = 0, flops = 0;
    Device device{};
    int code = 0;  ///< The same for kernels that run the same code, and for a library's products of one size.
  };
  struct TimedLaunch {
    int kernel;
    int thread;
    double start, seconds;
  };
  /// Later launches count in their kernel's totals only.
  static constexpr size_t most_launches = 1'000'000;

  std::vector<Kernel> kernels;
  std::vector<TimedLaunch> launches;
};

/// How long the device takes over the work that `run` queues. It waits for that work.
double seconds_of(Device device, FunctionRef<void()> run);

/// Fails if timing is already under way.
void start_timing();
void stop_timing();
Timings timings();
double seconds_since_timing_began();

/// Whether launches must go through `observe`.
bool is_observed();

struct ObservedLaunch {
  uint64_t plan;   ///< The Executable's serial number.
  int64_t kernel;  ///< Its index in the Plan. Negative for a library's product or a collective.
  const KernelInfo& info;
  int64_t bytes, flops;
  const std::shared_ptr<const LoadedKernel>* code = nullptr;  ///< Null for a library's product.
};
/// `run` queues the work, or gives false if it has none.
void observe(Driver& driver, const ObservedLaunch& launch, FunctionRef<bool()> run);

/// While it lives, this thread's launches belong to a region, around those that their Plans name.
class HostRegion {
 public:
  explicit HostRegion(const std::string& name);
  ~HostRegion();
  HostRegion(const HostRegion&) = delete;
  HostRegion& operator=(const HostRegion&) = delete;

 private:
  size_t outer_length_;
};

/// "a", "a/b" and "a/b/c" for "a/b/c".
std::vector<std::string> enclosing_regions(const std::string& region);

}  // namespace tfc::rt
