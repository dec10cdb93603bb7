#pragma once

#include <atomic>
#include <cstdint>

namespace tfc::rt {

/// What `tfc::counters()` reports.
struct LiveCounters {
  std::atomic<int64_t> traces, compiles, launches, system_allocations, bytes_in_use, peak_bytes;
};
extern LiveCounters live_counters;

}  // namespace tfc::rt
