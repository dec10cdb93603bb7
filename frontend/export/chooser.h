#pragma once

// Ahead of time there is no tracer to fall back on, and no compiler to ask. So what a trace assumed about sizes, and
// what each variant assumes, become a small Plan of their own.

#include "compiler/facts.h"
#include "frontend/export/traced_entry.h"

namespace tfc::detail {

/// Those for the ranges, or else one for sizes near the likely ones, and then those for any size. Tensors are
/// contiguous. The sizes of variables that are not `resizable` are constants.
std::vector<compiler::Facts> variants_of(const TracedEntry& entry, const Coverage::Part& part,
                                         FunctionRef<bool(const Cell&)> resizable, bool is_gpu);

/// Takes the function's inputs, fails unless its guards hold, and gives for each variant whether its facts do.
rt::Plan chooser_for(const std::string& name, const SizedTrace& traced, const std::vector<compiler::Facts>& variants);

}  // namespace tfc::detail
