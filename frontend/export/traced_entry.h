#pragma once

// frontend/export/ implements <tfc/export.h>: it compiles functions without calling them. This file traces an Entry.
// object_file.cpp compiles the traces into an object file with a C header, and inspect.cpp shows them as text. The
// folder may use frontend/, compiler/ and runtime/.

#include "compiler/target.h"
#include "frontend/jit/coverage.h"
#include "tfc/export.h"

namespace tfc::detail {

/// An Entry's traces. The first is at likely sizes. Only ranges lead to others, for sizes that break its guards.
struct TracedEntry : Coverage {
  NamedSizes likely{};  ///< The values that the user gave.
  int results = 0;      ///< How many the function returns. In each program, variables' new values follow those.
};

/// Names that `options` lacks get values that make the largest argument about a million elements.
TracedEntry trace_entry(const Entry& entry, const compiler::TargetInfo& target, const CompileOptions& options);

/// Fails if the options have a name that no entry uses.
void check_size_names(std::span<const Entry> entries, const CompileOptions& options);

}  // namespace tfc::detail
