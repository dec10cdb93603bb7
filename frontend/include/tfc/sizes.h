#pragma once

// What a function of your own may ask about sizes, while one trace still serves all of them.

#include "tfc/function_ref.h"
#include "tfc/tensor.h"

namespace tfc {

/// The size in the call that is being traced, or nothing if data decide it. Unlike `static_size` it causes no new
/// trace, so later calls may have any other size: let it choose among methods that give the same result.
std::optional<int64_t> example_size(const Operand& x, int axis);

/// Fails with `message()` unless the sizes are equal, and lets the compiler rely on that. A call in which they differ
/// is traced anew, so `describe` in the message shows that call's shapes. Sizes that data decide are compared when the
/// program runs.
void check_equal_sizes(const Dim& a, const Dim& b, FunctionRef<std::string()> message,
                       Location where = Location::current());

}  // namespace tfc
