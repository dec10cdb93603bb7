#pragma once

// In an object file there is no JIT to test guards and to pick a variant. So those tests are compiled into a small Plan
// of their own, the *chooser*, which the runtime runs before each call.

#include "compiler/facts.h"
#include "frontend/export/traced_entry.h"

namespace tfc::detail {

/// The variants to compile, from special to general: those for the ranges, or else one for sizes near the likely ones;
/// one for any size; and on a GPU one for arguments that are not aligned. Tensors are contiguous. The sizes of
/// variables that are not `resizable` are constants.
std::vector<compiler::Facts> variants_of(const TracedEntry& entry, const Coverage::Part& part,
                                         FunctionRef<bool(const Cell&)> resizable, bool is_gpu);

/// Takes the function's inputs, fails unless its guards hold, and gives for each variant whether its facts do.
rt::Plan chooser_for(const std::string& name, const SizedTrace& traced, const std::vector<compiler::Facts>& variants);

}  // namespace tfc::detail
