#pragma once

// The text form of Graph and Kernel IR. Printing what was parsed gives the same text.

#include <string>
#include <string_view>

#include "compiler/ir/kernel.h"

namespace tfc::ir {

inline constexpr int text_version = 1;

struct PrintOptions {
  /// Whether to print locations, labels and a kernel's name. Without them, equal programs print the same, since values
  /// are numbered in order of appearance. So the text can be a cache key.
  bool locations = true;
  /// Numbers values by their ids, for text that goes on to speak of them.
  bool keeps_ids = false;
};

std::string to_string(const Type& type);
std::string to_string(const Graph& graph, PrintOptions options = {});
std::string to_string(const Kernel& kernel, PrintOptions options = {});
/// For Graphviz.
std::string to_dot(const Graph& graph);

/// These verify what they read.
Graph parse_graph(std::string_view text);
Kernel parse_kernel(std::string_view text);

}  // namespace tfc::ir
