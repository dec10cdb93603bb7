#pragma once

#include "compiler/target.h"
#include "frontend/jit/coverage.h"
#include "tfc/export.h"

namespace tfc::detail {

/// An Entry's traces. The first is at likely sizes. Only ranges lead to others, for sizes that break its guards.
struct TracedEntry : Coverage {
  NamedSizes likely{};  ///< The values that the user gave.
  int results = 0;      ///< Those of each program that are not new values of variables.
};

/// Names that `options` lacks get values that make the largest argument about a million elements.
TracedEntry trace_entry(const Entry& entry, const compiler::TargetInfo& target, const CompileOptions& options);

/// Fails if the options have a name that no entry uses.
void check_size_names(std::span<const Entry> entries, const CompileOptions& options);

}  // namespace tfc::detail
