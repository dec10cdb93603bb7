#pragma once

// Finds the op that makes a NaN out of values that are not NaN.
//
// Programs make NaNs that they then throw away, as in `where(x > 0, log(x), 0)`. So each float gets a shadow, which
// says for each element which op made it NaN, and which follows the value through elementwise ops and views. The error
// is raised only where such a NaN reaches another kind of op, or a result.
//
//   a = log(x)                       a = log(x);                a_from = select(isnan(a) & !isnan(x), this log, none)
//   y = select(x > 0, a, 0)    ->    y = select(x > 0, a, 0);   y_from = select(x > 0, a_from, none)
//                                    fail where y_from names an op

#include "compiler/ir/graph.h"

namespace tfc::ir {

Graph with_nan_checks(const Graph& graph);

}  // namespace tfc::ir
