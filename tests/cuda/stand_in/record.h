#pragma once

// What the stand-in, a mock of libcuda.so.1, has recorded. It has two GPUs, whose memory is the host's. It makes copies
// at once, and runs no kernel.
//
// It counts no work as finished until the host has waited for it, and orders only what a stream or an event orders. A
// real GPU may be that slow, so a test can ask what is certain, and needs no luck with timing.

#include <string>
#include <vector>

namespace stand_in {

/// A launch, copy, fill or matrix product, numbered in the order of the calls.
using Work = int;

Work last_work();
/// The stream that the work was queued on. Each thread's per-thread stream has an address of its own.
void* stream_of(Work work);
bool is_finished(Work work);
/// Whether `later` cannot start until `earlier` is done.
bool is_ordered(Work earlier, Work later);

/// How often a function of the driver has been called.
int calls(const std::string& function);
/// Calls that broke a rule of CUDA's, since this was last asked.
std::vector<std::string> take_violations();

}  // namespace stand_in
