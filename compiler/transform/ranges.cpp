#include "compiler/transform/ranges.h"

#include <algorithm>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"

namespace tfc::ir {
namespace {

/// Shorter rows are not worth bounds that differ from row to row.
constexpr int64_t shortest_row = 128;

class RangeFinder {
 public:
  RangeFinder(Builder& builder, Value rows)
      : b_(builder),
        graph_(builder.graph()),
        shape_(builder.shape(rows)),
        begin(b_.size(0)),
        end(b_.size(shape_.back())) {}

  /// Narrows the range to where the condition can be `wanted`. The path holds the views above it, outermost first.
  void narrow(Value condition, bool wanted, Values path) {
    const Node& node = graph_[condition];
    if (path.size() > longest_path) return;
    if (is_affine_view(node.op)) return narrow(node.args[0], wanted, joined(path, {condition}));
    if (node.op == Op::bit_not) return narrow(node.args[0], !wanted, path);
    const bool is_and = node.op == Op::bit_and || (node.op == Op::select && graph_.constant(node.args[2]) == Bits{0});
    if (wanted ? is_and : node.op == Op::bit_or) {
      if (++visited_ > longest_path) return;
      for (int side : {0, 1}) narrow(node.args[side], wanted, path);
    } else if ((node.op == Op::lt || node.op == Op::le) && is_signed(graph_.dtype(node.args[0]))) {
      const Value low = viewed(node.args[wanted ? 0 : 1], path), high = viewed(node.args[wanted ? 1 : 0], path);
      const bool is_strict = (node.op == Op::lt) == wanted;
      if (counts_along_rows(low) && is_constant_along_rows(high)) {
        end = b_.apply(Op::min, end, bound(high, is_strict ? 0 : 1));
      } else if (counts_along_rows(high) && is_constant_along_rows(low)) {
        begin = b_.apply(Op::max, begin, bound(low, is_strict ? 1 : 0));
      }
    }
  }

 private:
  static constexpr size_t longest_path = 8;

  Value viewed(Value x, const Values& path) {
    for (size_t i = path.size(); i-- > 0 && graph_.rank(x) > 0;) x = b_.same_view(graph_[path[i]], x);
    return x;
  }

  bool counts_along_rows(Value x) const {
    const auto [source, view] = view_chain(graph_, x);
    if (graph_[source].op != Op::iota || view.shape != shape_ || view.offset != 0 || view.strides.back() != 1)
      return false;
    for (size_t axis = 0; axis + 1 < shape_.size(); ++axis)
      if (shape_[axis] != 1 && view.strides[axis] != 0) return false;
    return true;
  }

  bool is_constant_along_rows(Value x) const {
    return graph_.rank(x) == 0 || view_chain(graph_, x).view.strides.back() == 0;
  }

  /// `x + extra` for each row, clamped to the row. The clamp comes first, so that the sum cannot overflow.
  Value bound(Value x, int64_t extra) {
    if (graph_.rank(x) > 0) {
      const auto [source, view] = view_chain(graph_, x);
      const size_t rank = shape_.size() - 1;
      x = b_.add({.op = Op::strided,
                  .type = {graph_.dtype(x), head(shape_, rank)},
                  .args = {source},
                  .sizes = joined(head(view.strides, rank), {view.offset})});
    }
    const Value clamped =
        b_.apply(Op::max, b_.apply(Op::min, b_.cast(x, i64), b_.size(shape_.back() - extra)), b_.size(-extra));
    return b_.apply(Op::add, clamped, b_.size(extra));
  }

  Builder& b_;
  const Graph& graph_;
  Sizes shape_;
  size_t visited_ = 0;

 public:
  Value begin, end;
};

}  // namespace

Value as_ranged_reduction(Builder& b, const Node& reduce) {
  const Graph& graph = b.graph();
  if (FoldOp(reduce).is_ranged() || FoldOp(reduce).combiner() == Op::param) return no_value;
  const Value rows = reduce.args[0];
  const Sizes& shape = graph.shape(rows);
  if (graph.typical(shape.back()) < shortest_row || !graph.constant(FoldOp(reduce).identity())) return no_value;

  Values path;
  Value masked = rows;
  for (; is_affine_view(graph[masked].op); masked = graph[masked].args[0]) path.push_back(masked);
  const Node& node = graph[masked];
  const auto is_identity = [&](Value x) { return graph.constant(x) == graph.constant(FoldOp(reduce).identity()); };
  const Bits neutral = identity_of(FoldOp(reduce).combiner(), graph.dtype(rows));
  if (node.op != Op::select || graph.constant(FoldOp(reduce).identity()) != neutral) return no_value;
  if (!is_identity(node.args[1]) && !is_identity(node.args[2])) return no_value;

  RangeFinder range(b, rows);
  const Value whole_begin = range.begin, whole_end = range.end;
  range.narrow(node.args[0], is_identity(node.args[2]), path);
  if (range.begin == whole_begin && range.end == whole_end) return no_value;
  return b.add(
      {.op = Op::reduce, .args = {rows, FoldOp(reduce).identity(), range.begin, range.end}, .ints = reduce.ints},
      {{graph.dtype(rows), head(shape, shape.size() - 1)}})[0];
}

}  // namespace tfc::ir
