#include "compiler/emit/hoist_loads.h"

#include <algorithm>
#include <span>

#include "compiler/ir/kernel_access.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// Each hoisted load holds a register until its value is used.
constexpr int most_hoisted_loads = 64;

/// Whether no load may pass it. Loads have masks of their own, so a failed check does not stop them.
bool is_fence(const Graph& kernel, Value v) {
  return !kernel[v].regions.empty() || (kernel[v].op != Op::fail && kernel.has_effect(v));
}

/// Moves the loads, and what they need, to the front.
void hoist_within(const Graph& kernel, std::span<Value> nodes, std::vector<bool>& is_needed) {
  if (std::ranges::none_of(nodes, [&](Value v) { return has_slow_path(kernel[v].op); })) return;
  for (size_t i = nodes.size(); i-- > 0;) {
    const Value v = nodes[i];
    // The results of an op stay right behind it.
    if (loads_from_memory(kernel, v) || kernel[v].op == Op::result) is_needed[v] = true;
    if (!is_needed[v]) continue;
    for (Value operand : kernel[v].args) is_needed[operand] = true;
  }
  Values first, later;
  for (Value v : nodes) {
    Values& list = is_needed[v] ? first : later;
    list.push_back(v);
  }
  std::ranges::copy(joined(std::move(first), later), nodes.begin());
}

}  // namespace

void hoist_loads(Graph& kernel) {
  std::vector<bool> is_needed(kernel.size());
  for (Region& region : kernel.regions) {
    size_t first = 0;
    int loads = 0;
    for (size_t i = 0; i <= region.nodes.size(); ++i) {
      const bool is_at_fence = i == region.nodes.size() || is_fence(kernel, region.nodes[i]);
      if (!is_at_fence) loads += loads_from_memory(kernel, region.nodes[i]);
      if (!is_at_fence && loads <= most_hoisted_loads) continue;
      const std::span stretch = std::span(region.nodes).subspan(first, i - first);
      // An inner region may have marked values of this one.
      for (Value v : stretch) is_needed[v] = false;
      hoist_within(kernel, stretch, is_needed);
      first = is_at_fence ? i + 1 : i;
      loads = is_at_fence ? 0 : 1;
    }
  }
}

}  // namespace tfc::compiler
