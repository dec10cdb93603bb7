#pragma once

// Ahead of time there is no tracer to fall back on, and no compiler to ask. So what a trace assumed about sizes, and
// what each variant assumes, become a small Plan of their own.

#include "compiler/facts.h"
#include "frontend/export/traced_entry.h"

namespace tfc::detail {

/// For each symbol, whether it stays as traced: the variables that are not `resizable` decide it.
std::vector<bool> settled_symbols(const TracedEntry& traced, FunctionRef<bool(const Cell&)> resizable);
/// One for sizes near the likely ones, and then those for any size. Tensors are contiguous.
std::vector<compiler::Facts> variants_of(const TracedEntry& traced, const std::vector<bool>& settled, bool is_gpu);

/// Takes the function's inputs, fails unless its guards hold, and gives for each variant whether its facts do.
rt::Plan chooser_for(const std::string& name, const TracedEntry& traced, const std::vector<compiler::Facts>& variants);

}  // namespace tfc::detail
