#pragma once

// A GPU reports a failed check at the host's next wait, when the call that launched the kernel is long over. So each
// launch gets a token, which a failing kernel writes into the status buffer, and which leads back to the Plan's checks
// and the place of the call.

#include <cstdint>
#include <vector>

#include "runtime/plan/plan.h"

namespace tfc::rt {

/// A token has the call's number in its high bits, and the kernel's index in this many low ones. So a kernel can tell
/// its own failure from an earlier kernel's.
inline constexpr int token_kernel_bits = 24;

/// For a device whose failures are raised right after each launch, where any token but 0 will do.
inline constexpr int64_t immediate_token = int64_t{1} << token_kernel_bits;

/// The token of kernel 0 for calls at `where`. A copy of `checks` is kept for `raise_deferred` until the process ends.
int64_t new_deferred_token(const std::vector<Check>& checks, Location where);

}  // namespace tfc::rt
