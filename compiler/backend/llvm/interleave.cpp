#include "compiler/backend/llvm/interleave.h"

#include <algorithm>
#include <list>

namespace tfc::cpu {
namespace {

using namespace ir;

/// Of a float op, in issue slots. Any other op takes one.
constexpr int64_t latency = 4;
/// How many waiting ops are considered for a slot. Looking further ahead would spill registers.
constexpr int64_t furthest_ahead = 200;

/// Each slot takes the first op whose operands are ready, or else the one that waits least.
void reorder(const Graph& kernel, std::span<Value> run, std::vector<int64_t>& ready_at) {
  std::list<Value> waiting(run.begin(), run.end());
  for (Value v : run) ready_at[v] = INT64_MAX;
  int64_t now = 0;
  for (Value& slot : run) {
    auto best = waiting.begin();
    int64_t soonest = INT64_MAX, seen = 0;
    for (auto next = waiting.begin(); next != waiting.end() && seen < furthest_ahead; ++next, ++seen) {
      int64_t start = 0;
      for (Value x : kernel[*next].args) start = std::max(start, ready_at[x]);
      if (start < soonest) {
        best = next;
        soonest = start;
      }
      if (soonest <= now) break;
    }
    slot = *best;
    waiting.erase(best);
    now = std::max(now, soonest) + 1;
    ready_at[slot] = now - 1 + (is_float(kernel.dtype(slot)) ? latency : 1);
  }
  for (Value v : run) ready_at[v] = 0;
}

}  // namespace

void interleave(Graph& kernel) {
  std::vector<int64_t> ready_at(kernel.size());
  const auto may_move = [&](Value v) {
    const Op op = kernel[v].op;
    return is_elementwise(op) || op == Op::constant || (op == Op::load && !kernel.has_effect(v));
  };
  for (Region& region : kernel.regions) {
    for (auto first = region.nodes.begin(); first != region.nodes.end();) {
      const auto last = std::find_if_not(first, region.nodes.end(), may_move);
      reorder(kernel, {first, last}, ready_at);
      first = last == region.nodes.end() ? last : last + 1;
    }
  }
}

}  // namespace tfc::cpu
