#include "compiler/transform/depth_order.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::ir {
namespace {

/// The axes that a depth is made of, and the order in which they lie in memory.
struct Depth {
  Sizes axes;
  std::vector<int64_t> order;
};

/// If the operand's depth joins axes of an argument in another order than the argument's own.
std::optional<Depth> reordered_depth(const Graph& graph, Value operand, int64_t axis) {
  const Size length = graph.shape(operand)[axis];
  const auto keeps_depth = [&](Value v) {
    return graph[v].op == Op::reshape && axis + 1 == graph.rank(v) && graph.rank(graph[v].args[0]) > 0 &&
           graph.shape(graph[v].args[0]).back() == length;
  };
  // Follow the depth's axis down through transposes, and through reshapes that leave it alone.
  while (graph[operand].op == Op::transpose || keeps_depth(operand)) {
    const Node& view = graph[operand];
    operand = view.args[0];
    axis = view.op == Op::transpose ? axis_order(view)[axis] : graph.rank(operand) - 1;
  }
  if (graph[operand].op != Op::reshape || axis + 1 != graph.rank(operand)) return std::nullopt;

  const auto [source, view] = view_chain(graph, graph[operand].args[0]);
  size_t first = view.shape.size();
  while (first > 0 && product(tail(view.shape, first)) != length) --first;
  Depth depth{tail(view.shape, first), std::vector<int64_t>(view.shape.size() - first)};
  if (graph[source].op != Op::param || product(depth.axes) != length) return std::nullopt;
  std::iota(depth.order.begin(), depth.order.end(), 0);
  std::ranges::sort(depth.order, {}, [&](int64_t k) { return std::pair(-graph.typical(view.strides[first + k]), k); });
  return std::ranges::is_sorted(depth.order) ? std::nullopt : std::optional(depth);
}

class DepthOrderer final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(Value old) override {
    if (source_[old].op != Op::contract || b_.is_inside(Region::Kind::thread)) return copy(old);
    const ContractOp op(source_[old]);
    const int last = source_.rank(old) - 1;
    const auto elements = [&](Value v) { return source_.typical(source_.type(v).numel()); };
    const std::optional<Depth> depth = elements(op.left()) > elements(op.right())
                                           ? reordered_depth(source_, op.left(), last)
                                           : reordered_depth(source_, op.right(), last - 1);
    if (!depth) return copy(old);
    const Value right = in_order(b_.move_axis((*this)(op.right()), last - 1, last), *depth);
    bind(old, b_.contract(in_order((*this)(op.left()), *depth), b_.move_axis(right, last, last - 1), op.allows_tf32()));
  }

  /// For a matrix whose last axis is the depth.
  Value in_order(Value matrix, const Depth& depth) {
    const Sizes shape = b_.shape(matrix), outer = head(shape, shape.size() - 1);
    std::vector<int64_t> order(outer.size());
    std::iota(order.begin(), order.end(), 0);
    for (const int64_t axis : depth.order) order.push_back(std::ssize(outer) + axis);
    return b_.reshape(b_.transpose(b_.reshape(matrix, joined(outer, (*this)(depth.axes))), order), shape);
  }
};

}  // namespace

Graph order_depths_as_stored(const Graph& graph) { return rewritten<DepthOrderer>(graph); }

}  // namespace tfc::ir
