#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace tfc::rt {

/// What `tfc::counters()` reports.
struct LiveCounters {
  std::atomic<int64_t> traces, plans, compiles, launches, system_allocations, bytes_in_use, peak_bytes;
  /// For the benchmark: the distinct kernels of all Plans, and the time that the PassTimers have seen.
  std::atomic<int64_t> planned_kernels, pass_nanoseconds;
};
extern LiveCounters live_counters;

/// Counts its lifetime as tfc's own share of compiling, which is all that comes before LLVM's passes or NVRTC.
class PassTimer {
 public:
  PassTimer() = default;
  ~PassTimer() { live_counters.pass_nanoseconds += std::chrono::nanoseconds(Clock::now() - start_).count(); }
  PassTimer(const PassTimer&) = delete;
  PassTimer& operator=(const PassTimer&) = delete;

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace tfc::rt
