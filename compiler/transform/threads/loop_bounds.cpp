#include "compiler/transform/threads/loop_bounds.h"

#include <algorithm>
#include <set>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::ir {
namespace {

/// The indices `first`, `first + 1`, ... on one axis: one for each round if it `advances`, and otherwise only the
/// first.
struct IndexRange {
  Value first;
  bool advances;
  Size length;  ///< Of the axis.
};

/// The gathers of one loop whose indices are known before it starts.
class PredictableGathers {
 public:
  PredictableGathers(const Graph& graph, Value loop) : graph_(graph), counter_(graph.region_of(loop).params[0]) {
    inner_.insert(graph.region_of(loop).params.begin(), graph.region_of(loop).params.end());
    graph.for_each_inner(loop, [&](Value v) { inner_.insert(v); });
    if (std::ranges::any_of(inner_, [&](Value v) { return graph[v].op == Op::loop; })) return;
    for (Value v : inner_)
      if (graph[v].op == Op::gather && bounds_of(graph[v]) == Bounds::error) note(v);
  }

  std::set<Value> gathers;
  std::vector<IndexRange> ranges;

 private:
  std::optional<IndexRange> range_of(Value index, const Size& length) const {
    if (graph_.type(index).rank() != 0 || !is_signed(graph_.dtype(index))) return std::nullopt;
    if (!inner_.contains(index)) return IndexRange{index, false, length};
    const Node& node = graph_[index];
    if (node.op == Op::cast && node.type.dtype == i64) return range_of(node.args[0], length);
    if (node.op != Op::add || std::ranges::count(node.args, counter_) == 0) return std::nullopt;
    const Value first = node.args[node.args[0] == counter_ ? 1 : 0];
    // Where sizes give the start, their ranges can prove the same with no copy of the loop.
    if (inner_.contains(first) || graph_.as_size(first)) return std::nullopt;
    return IndexRange{first, true, length};
  }

  void note(Value gather) {
    const IndexedOp op(graph_[gather]);
    std::vector<IndexRange> own;
    for (Value index : op.indices()) {
      const auto range = range_of(index, graph_.shape(op.table())[own.size()]);
      if (!range) return;
      own.push_back(*range);
    }
    if (std::ranges::none_of(own, &IndexRange::advances)) return;
    gathers.insert(gather);
    ranges.insert(ranges.end(), own.begin(), own.end());
  }

  const Graph& graph_;
  Value counter_;
  std::set<Value> inner_;
};

class LoopVersioner final : public Rewriter {
 public:
  using Rewriter::Rewriter;

  bool has_changed = false;

 private:
  void rewrite(Value old) override {
    if (unchecked_.contains(old)) {
      Node node = translate(old);
      set_bounds(node, Bounds::trusted);
      return bind(old, b_.add(std::move(node)));
    }
    if (source_[old].op != Op::loop || !b_.is_inside(Region::Kind::thread)) return copy(old);
    const PredictableGathers predictable(source_, old);
    if (predictable.gathers.empty()) return copy(old);

    const auto version = [&](const std::set<Value>& unchecked) {
      unchecked_ = unchecked;
      copy(old);
      unchecked_.clear();
      return (*this)(source_.results(old));
    };
    const Value rounds = b_.cast((*this)(LoopOp(source_[old]).limit()), i64);
    Value all_fit = b_.truth(true);
    for (const IndexRange& range : predictable.ranges) all_fit = b_.apply(Op::bit_and, all_fit, fits(range, rounds));
    bind(source_.results(old),
         b_.cond(all_fit, [&] { return version(predictable.gathers); }, [&] { return version({}); }));
    has_changed = true;
  }

  Value fits(const IndexRange& range, Value rounds) {
    const Value first = b_.cast((*this)(range.first), i64);
    // A narrow index must not wrap on its way to the end.
    const int64_t largest = INT64_MAX >> (64 - 8 * size_of(source_.dtype(range.first)));
    const Value room = b_.apply(Op::sub, b_.size(min((*this)(range.length), largest)), first);
    return b_.apply(Op::bit_and, b_.apply(Op::le, b_.size(0), first),
                    b_.apply(Op::le, range.advances ? rounds : b_.size(1), room));
  }

  std::set<Value> unchecked_;
};

}  // namespace

std::optional<Graph> check_bounds_before_loops(const Graph& graph) {
  if (std::ranges::count(graph.regions, Region::Kind::thread, &Region::kind) == 0) return std::nullopt;
  return rewritten_if_changed<LoopVersioner>(graph);
}

}  // namespace tfc::ir
