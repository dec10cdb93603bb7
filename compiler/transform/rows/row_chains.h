#pragma once

#include "compiler/ir/rewriter.h"
#include "compiler/transform/rows/cells.h"

namespace tfc::ir {

/// A chain of one row as a chain over the segments of all. `value_of` gives what the row's function has computed, and
/// `sizes` translates that function's sizes.
std::vector<RowValue> chain_of_all_rows(const RowSet& rows, const Node& chain, std::vector<RegionId> regions,
                                        const Rewriter& sizes, FunctionRef<RowValue(Value)> value_of);

}  // namespace tfc::ir
