#pragma once

#include "compiler/target.h"
#include "frontend/dsl/trace.h"
#include "tfc/export.h"

namespace tfc::detail {

/// An Entry's trace, at likely sizes.
struct TracedEntry {
  compiler::Program program;
  std::vector<Trace::Source> sources;  ///< For each input. The Entry's arguments come first.
  int results = 0;                     ///< Those of the program that are not new values of variables.
  std::vector<int64_t> symbols;        ///< The likely value of each that an input gives.
  std::map<int, std::string> names;    ///< Of the symbols that stand for named sizes and integer arguments.
};

/// Sizes that `given` lacks get values that make the largest argument about a million elements.
TracedEntry trace_entry(const Entry& entry, const compiler::Target& target,
                        const std::map<std::string, int64_t>& given);

/// "h = 1025, w = 1027": the sizes that `trace_entry` takes.
std::string likely_sizes_text(const Entry& entry, const std::map<std::string, int64_t>& given);

/// Whether the function may leave the variable with other sizes.
bool resizes(const TracedEntry& traced, const Cell& variable);

/// The Spec's, or "argument1" for the first.
std::string argument_name(const Entry& entry, size_t index);
/// Fails if `given` has a name that no entry uses.
void check_size_names(std::span<const Entry> entries, const std::map<std::string, int64_t>& given);

/// With the symbols' names: "n*2 + 1".
std::string size_text(const TracedEntry& traced, const Size& size);
/// "1 <= n"
std::string guard_text(const TracedEntry& traced, const compiler::Guard& guard);

}  // namespace tfc::detail
