#pragma once

// The first pass of fusion: which values get a buffer, and which are computed anew wherever they are used.
//
//   a = x + 1                     inlined: it is cheaper to compute twice than to store
//   b = erf(sin(a) * exp(a))      realised: each of its elements would be computed m times, for w of [m]
//   y = sum(b[:, None] * w[None] + a[:, None], axis=1)
//
// Where the two cost about the same, only the estimates of the kernels can tell. So the Placement lists such values as
// close calls, and the caller may try each the other way.

#include "compiler/cluster/context.h"

namespace tfc::compiler {

/// The close calls in `overruled` go the other way.
Placement place(const Specialised& program, const TargetInfo& target, const ir::Values& overruled = {});

/// Finds the integers and truth values that follow from sizes alone, through the host's loops too.
std::vector<bool> host_values(const Specialised& program);

}  // namespace tfc::compiler
