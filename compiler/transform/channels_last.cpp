#include "compiler/transform/channels_last.h"

#include <algorithm>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::ir {
namespace {

/// The list with entry `axis` moved to the end.
template <class T>
std::vector<T> with_last(std::vector<T> all, int axis) {
  std::rotate(all.begin() + axis, all.begin() + axis + 1, all.end());
  return all;
}

/// Where an axis is once `moved` has gone to the end.
int64_t axis_after_move(int64_t axis, int moved, int rank) {
  if (axis == moved) return rank - 1;
  return axis > moved ? axis - 1 : axis;
}

/// For each value, whether it leads to a product, or to a result of the graph that is a transpose.
std::vector<bool> gains_from_channels_last(const Graph& graph) {
  std::vector<bool> feeds(graph.size());
  for (Value v : graph.root().results) feeds[v] = graph[storage_of(graph, v)].op == Op::transpose;
  for (Value v = graph.size(); v-- > 0;)
    if (feeds[v] || graph[v].op == Op::contract)
      for (Value x : graph[v].args) feeds[x] = true;
  return feeds;
}

/// Each value with a channel axis is computed with that axis last, and stands for a transpose of that. So where a user
/// asks for the channels last, the two transposes cancel.
class ChannelMover final : public Rewriter {
 public:
  ChannelMover(const Graph& source, Builder& builder, const compiler::TargetInfo& target)
      : Rewriter(source, builder),
        gains_(gains_from_channels_last(source)),
        enough_columns_(target.is_gpu ? 64 : 8 * target.subgroup_size) {}

 private:
  void rewrite(Value old) override {
    const Node& node = source_[old];
    if (b_.is_inside(Region::Kind::thread)) return copy(old);
    if (node.op == Op::contract) {
      if (!is_better_tall(old)) return copy(old);
      return bind_moved(old, tall_product(old), node.type.rank() - 2);
    }
    const auto first_moved = std::ranges::find_if(node.args, [&](Value x) { return channel_axes_.contains(x); });
    if (first_moved == node.args.end()) return copy(old);
    const int axis = channel_axes_.at(*first_moved);
    if (node.op == Op::reshape) return reshape(old, axis);
    if (node.op == Op::transpose) return transpose(old, axis);
    if (node.op == Op::reduce) return reduce(old, axis);
    if (is_elementwise(node.op) || (is_view(node.op) && node.op != Op::strided)) return keep_axes(old, axis);
    copy(old);
  }

  Value moved(Value old, int axis) {
    return source_.rank(old) == 0 ? (*this)(old) : b_.move_axis((*this)(old), axis, source_.rank(old) - 1);
  }

  void bind_moved(Value old, Value channels_last, int axis) {
    bind(old, b_.move_axis(channels_last, source_.rank(old) - 1, axis));
    channel_axes_[old] = axis;
  }

  /// Whether it shows the windows of an image, or a value whose channels are last.
  bool comes_from_layer(Value v) const {
    for (; !channel_axes_.contains(v); v = source_[v].args[0]) {
      const Node& node = source_[v];
      if (node.op == Op::concat) return source_.shape(node.args[0])[axis_of(node)] == 1;
      if (!is_affine_view(node.op)) return false;
    }
    return true;
  }

  /// Whether a batch of products with one left operand, the filters, is better as one product with the rows of the
  /// whole batch. That form writes its channels last.
  bool is_better_tall(Value old) const {
    const ContractOp op(source_[old]);
    const Sizes& shape = source_.shape(old);
    const size_t rank = shape.size();
    if (rank < 3 || shape[rank - 2] == 1 || shape.back() == 1 || shape[0].range().min < 1) return false;
    const bool is_shared = shape[0] != 1 && view_chain(source_, op.left()).view.strides[0] == 0;
    if (is_shared && source_.typical(shape.back()) < enough_columns_) return true;
    const bool runs_along_depth = view_chain(b_.graph(), (*this)(op.right())).view.strides[rank - 2] == 1;
    return (is_shared || shape[0] == 1) && gains_[old] && runs_along_depth && comes_from_layer(op.right());
  }

  /// For a batch that shares its left operand: [n, ..., c, k] times [n, ..., k, p] gives [n, ..., p, c].
  Value tall_product(Value old) {
    const ContractOp op(source_[old]);
    const int rank = source_.rank(old);
    const Value left = (*this)(op.left());
    const Value shared = b_.reshape(b_.slice(left, 0, 0, 1), tail(b_.shape(left), 1));
    const Value members = b_.move_axis(moved(op.right(), rank - 2), 0, rank - 3);
    const Sizes outer = head(b_.shape(members), rank - 3), rows = part(b_.shape(members), rank - 3, 2);
    const Value tall = b_.reshape(members, joined(outer, {product(rows), b_.shape(members).back()}));
    const Value result = b_.contract(tall, b_.move_axis(shared, rank - 3, rank - 2), op.allows_tf32());
    return b_.move_axis(b_.reshape(result, joined(joined(outer, rows), {b_.shape(result).back()})), rank - 3, 0);
  }

  /// For an op whose operands are scalars or have its own axes.
  void keep_axes(Value old, int axis) {
    Node node = translate(old);
    for (size_t i = 0; i < node.args.size(); ++i) node.args[i] = moved(source_[old].args[i], axis);
    node.type.shape = with_last(node.type.shape, axis);
    if (node.op == Op::slice || node.op == Op::pad) {
      node.ints = with_last(node.ints, axis);
      node.sizes = with_last(node.sizes, axis);
    }
    if (node.op == Op::concat || node.op == Op::roll)
      node.ints[0] = axis_after_move(axis_of(node), axis, node.type.rank());
    bind_moved(old, b_.add(std::move(node)), axis);
  }

  /// The channels stay last as long as they stay an axis of their own.
  void reshape(Value old, int axis) {
    const Value x = source_[old].args[0];
    const Sizes &from = source_.shape(x), &to = source_.shape(old);
    for (int new_axis = 0; new_axis < std::ssize(to); ++new_axis)
      if (to[new_axis] == from[axis] && product(tail(to, new_axis + 1)) == product(tail(from, axis + 1)))
        return bind_moved(old, b_.reshape(moved(x, axis), with_last((*this)(to), new_axis)), new_axis);
    copy(old);
  }

  void transpose(Value old, int axis) {
    const Node& node = source_[old];
    const auto new_axis = static_cast<int>(inverse_order(node)[axis]);
    std::vector<int64_t> order = with_last(axis_order(node), new_axis);
    for (int64_t& from : order) from = axis_after_move(from, axis, node.type.rank());
    bind_moved(old, b_.transpose(moved(node.args[0], axis), order), new_axis);
  }

  void reduce(Value old, int axis) {
    const Node& original = source_[old];
    const int last_row_axis = source_.rank(original.args[0]) - 2;
    if (axis > last_row_axis || FoldOp(original).is_ranged()) return copy(old);
    Node node = translate(old);
    for (int i = 0; i < original.results; ++i) node.args[i] = b_.move_axis(node.args[i], axis, last_row_axis);
    for (RegionId region : original.regions) node.regions.push_back(copy_region(region));
    std::vector<Type> types = translate_types(source_.results(old));
    for (Type& type : types) type.shape = with_last(type.shape, axis);
    const Values results = b_.add(std::move(node), types);
    for (int i = 0; i < original.results; ++i) bind_moved(Graph::result(old, i), results[i], axis);
  }

  std::vector<bool> gains_;
  int64_t enough_columns_;
  std::unordered_map<Value, int> channel_axes_;  ///< Of the source's values.
};

}  // namespace

bool has_batched_product(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const Node& node) { return node.op == Op::contract && node.type.rank() > 2; });
}

Graph put_channels_last(const Graph& graph, const compiler::TargetInfo& target) {
  return rewritten<ChannelMover>(graph, target);
}

}  // namespace tfc::ir
