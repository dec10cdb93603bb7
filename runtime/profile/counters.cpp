#include "runtime/profile/counters.h"

#include "tfc/device.h"

namespace tfc {

rt::LiveCounters rt::live_counters;

Counters counters() {
  const rt::LiveCounters& c = rt::live_counters;
  return {c.traces, c.compiles, c.launches, c.system_allocations, c.bytes_in_use, c.peak_bytes, c.plans};
}

void reset_peak_bytes() { rt::live_counters.peak_bytes = rt::live_counters.bytes_in_use.load(); }

}  // namespace tfc
