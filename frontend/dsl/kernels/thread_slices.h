#pragma once

// A thread's slice may start anywhere, as `x[i - 1:i + 2]` does, if its length is the same in all threads.

#include "frontend/dsl/trace/sizes.h"

namespace tfc::detail {

/// Whether it is an integer that a thread has computed for itself.
bool differs_by_thread(const Tensor& bound);
/// `stop - start`. Fails unless what differs by thread cancels.
Size distance_between(const Tensor& start, const Tensor& stop);

}  // namespace tfc::detail
