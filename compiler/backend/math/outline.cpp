#include "compiler/backend/math/outline.h"

#include <algorithm>
#include <map>

namespace tfc::math {
namespace {

/// In the instructions of ops.def: fifty sines. Schedules unroll fewer than that, and those compile in under a second.
constexpr int64_t most_inlined = 1200;

}  // namespace

std::set<Function> functions_to_outline(const ir::Kernel& kernel, FunctionRef<bool(ir::Op)> is_long) {
  std::map<Function, int64_t> lengths;
  int64_t inlined = 0;
  for (const ir::Node& node : kernel.body.nodes) {
    if (!is_long(node.op)) continue;
    lengths[Function::of(node)] += info(node.op).cost;
    inlined += info(node.op).cost;
  }
  if (inlined <= most_inlined) return {};

  // A kernel this long gains little from inlining, so it keeps only functions that it seldom uses.
  std::set<Function> outlined;
  while (inlined > most_inlined / 4) {
    const auto longest = std::ranges::max_element(lengths, {}, [](const auto& entry) { return entry.second; });
    outlined.insert(longest->first);
    inlined -= longest->second;
    lengths.erase(longest);
  }
  return outlined;
}

}  // namespace tfc::math
