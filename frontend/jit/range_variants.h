#pragma once

// One Plan cannot suit both 1 row and 500, so a range is cut into classes, and each combination of classes gets one.
//
//   n = 1..100     ->     1, 2..4, 5..16, 17..64, 65..100

#include "compiler/facts.h"
#include "frontend/jit/coverage.h"

namespace tfc::detail {

/// The facts of each combination of classes that the trace can serve, for dense tensors. The first that fits a call is
/// the best. `outside` has the facts of the symbols that have no range.
std::vector<compiler::Facts> range_variants(const Coverage::Part& part, const SizeRanges& ranges,
                                            const compiler::Facts& outside);

/// Dense tensors of any sizes, but for the symbols that are invariant.
compiler::Facts invariant_facts(const SizedTrace& trace, const std::vector<bool>& invariant);

}  // namespace tfc::detail
