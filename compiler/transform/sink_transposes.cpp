#include "compiler/transform/sink_transposes.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::ir {
namespace {

class TransposeSinker final : public Rewriter {
 public:
  TransposeSinker(const Graph& source, Builder& builder) : Rewriter(source, builder), graph_(builder.graph()) {}

 private:
  void rewrite(Value old) override {
    if (!is_elementwise(source_[old].op) || source_.rank(old) == 0 || b_.is_inside(Region::Kind::thread))
      return copy(old);
    Node node = translate(old);
    const auto transposed = std::ranges::find_if(node.args, [&](Value x) { return moves_last_axis(x); });
    if (transposed == node.args.end()) return copy(old);
    const Node transpose = graph_[storage_of(graph_, *transposed)];
    if (!std::ranges::all_of(node.args, [&](Value x) { return can_follow(x, transpose); })) return copy(old);

    const std::vector<int64_t> inverse = inverse_order(transpose);
    for (Value& x : node.args)
      if (graph_.rank(x) > 0) x = b_.transpose(b_.reshape(x, transpose.type.shape), inverse);
    const Sizes shape = node.type.shape;
    node.type.shape = graph_.shape(transpose.args[0]);
    bind(old, b_.reshape(b_.transpose(b_.add(std::move(node)), axis_order(transpose)), shape));
  }

  /// Whether it is a transpose, perhaps reshaped, of something that is more than a broadcast.
  bool moves_last_axis(Value x) const {
    const Node& node = graph_[storage_of(graph_, x)];
    return node.op == Op::transpose && axis_order(node).back() + 1 != node.type.rank() && !is_broadcast(node.args[0]);
  }

  /// Such a value is as cheap to read in one order as in another.
  bool is_broadcast(Value x) const {
    const AffineView view = view_chain(graph_, storage_of(graph_, x)).view;
    for (size_t axis = 0; axis < view.shape.size(); ++axis)
      if (view.strides[axis] == 0 && view.shape[axis] != 1) return true;
    return false;
  }

  /// Whether operand `x` is cheap to read in the order that the transpose's operand has.
  bool can_follow(Value x, const Node& transpose) const {
    const Node& node = graph_[storage_of(graph_, x)];
    const bool is_alike = node.op == Op::transpose && axis_order(node) == axis_order(transpose) &&
                          node.type.shape == transpose.type.shape;
    return graph_.rank(x) == 0 || is_alike || is_made_of_broadcasts(x, 0);
  }

  /// A broadcast, or a little elementwise work on broadcasts.
  bool is_made_of_broadcasts(Value x, int depth) const {
    constexpr int deepest = 3;
    const Node& node = graph_[storage_of(graph_, x)];
    if (node.type.rank() == 0 || is_broadcast(x)) return true;
    return is_elementwise(node.op) && depth < deepest &&
           std::ranges::all_of(node.args, [&](Value operand) { return is_made_of_broadcasts(operand, depth + 1); });
  }

  const Graph& graph_;
};

}  // namespace

Graph sink_transposes(const Graph& graph) { return rewritten<TransposeSinker>(graph); }

}  // namespace tfc::ir
