#include "compiler/transform/chain/pair_copy.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/widening.h"
#include "compiler/transform/chain/compact.h"
#include "runtime/support/scoped_change.h"

namespace tfc::ir {
namespace {

/// Recognises the parts of a softmax, whose values have known bounds unless their whole row is NaN.
class SoftmaxBounds {
 public:
  explicit SoftmaxBounds(const Graph& graph) : graph_(graph) {}

  bool is_finite(Value v, int depth = 0) const {
    const Node& node = graph_[without_views(v)];
    const auto finite = [&](size_t which) { return is_finite(node.args[which], depth + 1); };
    if (const auto known = real_constant(graph_, without_views(v))) return std::isfinite(*known);
    if (depth == deepest) return false;
    switch (node.op) {
      case Op::neg: return finite(0);
      case Op::div: return finite(0) && is_total(node.args[1]);
      case Op::select: return finite(1) && finite(2);
      default: return is_weight(v);
    }
  }

  /// Whether it is a sum of weights, and so at least 1, or a constant in the place of one.
  bool is_total(Value v) const {
    const Node* sum = reduction_behind(v, Op::add);
    return sum && is_weight(FoldOp(*sum).input());
  }

 private:
  static constexpr int deepest = 8;

  Value without_views(Value v) const {
    while (is_affine_view(graph_[v].op) || is_widening(graph_, v)) v = graph_[v].args[0];
    return v;
  }

  /// The reduce whose result it is, in all rows but those that a select gives a constant.
  const Node* reduction_behind(Value v, Op combiner) const {
    const Node& node = graph_[without_views(v)];
    if (node.op == Op::select) {
      for (const size_t side : {1, 2}) {
        const std::optional<double> known = real_constant(graph_, node.args[side]);
        if (!known) continue;
        const bool keeps_bounds = std::isfinite(*known) && (combiner == Op::max || *known >= 1);
        return keeps_bounds ? reduction_behind(node.args[3 - side], combiner) : nullptr;
      }
    }
    const Node& op = graph_[graph_.producer(without_views(v))];
    return op.op == Op::reduce && FoldOp(op).combiner() == combiner ? &op : nullptr;
  }

  /// Whether it is exp(c - max(c)), and so lies between 0 and 1.
  bool is_weight(Value v) const {
    const Node& power = graph_[without_views(v)];
    if (power.op != Op::exp) return false;
    const Node& difference = graph_[without_views(power.args[0])];
    const Node* top = difference.op == Op::sub ? reduction_behind(difference.args[1], Op::max) : nullptr;
    return top && without_views(FoldOp(*top).input()) == without_views(difference.args[0]);
  }

  const Graph& graph_;
};

}  // namespace

PairCopier::PairCopier(const Graph& source, const Rewriter& outside, Builder& builder, PairSpace& space,
                       const Orientation& orientation, bool on_tensor_cores, std::optional<RowBlock> block)
    : source_(source),
      outside_(outside),
      b_(builder),
      space_(space),
      orientation_(orientation),
      on_tensor_cores_(on_tensor_cores),
      block_(std::move(block)) {}

Sizes PairCopier::shape_of(const Axes& layout) const {
  Sizes shape;
  for (const Axes& group : orientation_.groups())
    shape.push_back(space_.axes.common(group, layout).empty() ? 1 : outside_(space_.axes.extent(group)));
  Size& rows = shape[orientation_.batch.size()];
  if (block_ && rows != 1) rows = block_->count;
  return shape;
}

Value PairCopier::in_block(Value x) {
  const int rows = static_cast<int>(orientation_.batch.size());
  if (!block_ || b_.shape(x).empty() || b_.shape(x)[rows] == 1) return x;
  return b_.slice(x, rows, block_->first, block_->count);
}

Value PairCopier::rounded(Value x, DType dtype, bool is_exact) {
  return is_half(dtype) && is_exact ? b_.cast(b_.cast(x, dtype), f32) : x;
}

Value PairCopier::leaf(Value x, const Axes& layout) {
  if (!b_.shape(x).empty())
    x = compact_view(b_, in_block(space_.axes.arranged(b_, outside_, x, layout, orientation_.groups())));
  return is_half(b_.dtype(x)) ? b_.cast(x, f32) : x;
}

Value PairCopier::operand(Value old, const Axes& layout, const Axes& side, const Axes& row) {
  const AxisGroups groups = joined(orientation_.batch, {side, row});
  Sizes shape;
  for (const Axes& group : groups) shape.push_back(outside_(space_.axes.extent(group)));
  const Value narrow = unwidened(b_, outside_(old));
  const Value x = b_.broadcast(compact_view(b_, space_.axes.arranged(b_, outside_, narrow, layout, groups)), shape);
  return on_tensor_cores_ ? x : b_.cast(x, accumulator_of(source_.dtype(old)));
}

Value PairCopier::dots(Value contract) {
  const PairSpace::Product& product = space_.products.at(contract);
  const ContractOp op(source_[contract]);
  std::pair<Value, Axes> of_rows{op.left(), concatenated({product.batch, product.left, product.depth})};
  std::pair<Value, Axes> of_columns{op.right(), concatenated({product.batch, product.depth, product.right})};
  if (space_.axes.common(orientation_.columns, product.right).empty()) std::swap(of_rows, of_columns);
  const Value rows = in_block(operand(of_rows.first, of_rows.second, orientation_.rows, product.depth));
  const Value columns = operand(of_columns.first, of_columns.second, orientation_.columns, product.depth);

  const DType wide = accumulator_of(source_.dtype(contract));
  const int last = b_.graph().rank(rows) - 1;
  if (block_) return b_.contract(b_.cast(rows, wide), b_.cast(b_.move_axis(columns, last, last - 1), wide));
  Sizes shape = b_.shape(rows);
  shape.back() = b_.shape(columns)[last - 1];
  return b_.add({Op::dots, {wide, shape}, {rows, columns}});
}

Value PairCopier::copy(Value old, const Axes& layout, int depth) {
  if (source_.rank(old) == 0) return leaf(outside_(old), layout);
  const std::pair key(old, space_.axes.finest(layout));
  if (const auto known = copies_.find(key); known != copies_.end()) return known->second;
  const CallSite site(source_[old].where, CallSite::Override{});
  const ScopedChange origin(b_.origin, source_[old].origin);
  const Value copied = space_.has(old) ? pair_value(old) : outside_value(old, layout, depth);
  copies_[key] = copied;
  return copied;
}

Value PairCopier::pair_value(Value old) {
  const Node& node = source_[old];
  if (node.op == Op::contract) return rounded(dots(old), node.type.dtype, space_.exact.contains(old));
  if (node.op == Op::result) return sum_over_batch(old);
  if (is_view(node.op)) return copy(node.args[0], space_.layouts.at(node.args[0]));
  return elementwise_copy(old, space_.layouts.at(old), 0);
}

Value PairCopier::sum_over_batch(Value result) {
  const Value terms = FoldOp(source_[source_.producer(result)]).input();
  const Axes& layout = space_.layouts.at(terms);
  return b_.sum_to(b_.broadcast(copy(terms, layout), shape_of(layout)), shape_of(space_.layouts.at(result)));
}

/// Copies a value from outside the space. Positions, masks and whatever has an element for each pair are rewritten op
/// by op, so that later steps can analyse them. Anything else is a leaf.
Value PairCopier::outside_value(Value old, const Axes& layout, int depth) {
  constexpr int deepest = 40;
  const Node& node = source_[old];
  NamedAxes& axes = space_.axes;
  const bool has_pairs =
      !axes.common(layout, orientation_.rows).empty() && !axes.common(layout, orientation_.columns).empty();
  if (depth == deepest) return leaf(outside_(old), layout);
  if (const std::optional<Axes> before = axes.before_view(source_, old, layout))
    return copy(node.args[0], *before, depth + 1);
  const bool acts_on_elements = is_elementwise(node.op) || node.op == Op::guard;
  const bool is_added_mask = node.op == Op::select && source_.constant(node.args[1]) && source_.constant(node.args[2]);
  if (acts_on_elements && (has_pairs || !is_float(node.type.dtype) || is_added_mask))
    return elementwise_copy(old, layout, depth + 1);
  if (node.op == Op::gather && has_pairs)
    if (const std::optional<Values> picks = mask_and_indices(old, layout, node.type.shape)) {
      const Value table = outside_(IndexedOp(node).table());
      const Value picked = add_compact(b_, {Op::gather, node.type, joined({table}, *picks), node.ints});
      return is_half(node.type.dtype) ? b_.cast(picked, f32) : picked;
    }
  return leaf(outside_(old), layout);
}

std::optional<Values> PairCopier::mask_and_indices(Value op, const Axes& layout, const Sizes& shape) {
  const IndexedOp indexed(source_[op]);
  const std::optional<AxisGroups> groups = space_.axes.grouped(layout, shape);
  if (!groups) return std::nullopt;
  const size_t pick_rank = indexed.pick_shape(source_).size();
  Values all;
  for (Value x : joined({indexed.mask()}, indexed.indices()))
    all.push_back(copy(x, concatenated(head(*groups, pick_rank))));
  for (const Axes& group : tail(*groups, pick_rank))
    all.push_back(leaf(b_.iota({outside_(space_.axes.extent(group))}, 0), group));
  return all;
}

Value PairCopier::elementwise_copy(Value old, const Axes& layout, int depth) {
  const Node& original = source_[old];
  const DType dtype = original.type.dtype;
  const bool is_exact = !space_.has(old) || space_.exact.contains(old);
  Node node{original.op, {is_half(dtype) ? f32 : dtype}, {}, original.ints};
  for (Value x : original.args) node.args.push_back(copy(x, layout, depth));
  const Value first = node.args[0];
  if (original.op == Op::bitcast || (original.op == Op::cast && is_half(dtype) && is_exact)) {
    const Value own = b_.cast(first, source_.dtype(original.args[0]));
    const Value converted = original.op == Op::cast ? b_.cast(own, dtype) : b_.bitcast(own, dtype);
    return b_.cast(converted, node.type.dtype);
  }
  if (is_exact || !is_float(dtype)) return rounded(add_compact(b_, node), dtype, original.op != Op::select);

  const SoftmaxBounds bounds(source_);
  const Value one = b_.real(node.type.dtype, 1);
  if (node.op == Op::exp) return exponential(first);
  if (node.op == Op::mul_zero && bounds.is_finite(original.args[1])) node.op = Op::mul;
  if (node.op == Op::div) {
    // A row or a column then takes one reciprocal, where each element would take a division.
    const Value divisor = original.args[1];
    const std::optional<double> known = real_constant(source_, divisor);
    const bool has_normal_reciprocal = known && std::isnormal(1 / static_cast<float>(*known));
    if (bounds.is_total(divisor) || has_normal_reciprocal)
      return apply_compact(b_, Op::mul, {first, apply_compact(b_, Op::div, {one, node.args[1]})});
  }
  return add_compact(b_, node);
}

/// exp(x * s - y * s) becomes exp((x - y) * s), so that s can merge with the factor log2(e) that `exp2` needs.
Value PairCopier::exponential(Value exponent) {
  if (const Node& difference = b_.graph()[exponent]; difference.op == Op::sub) {
    const auto [x, factor] = unscaled(b_, difference.args[0]);
    const Value y = factor == 1 ? no_value : without_factor(b_, difference.args[1], factor);
    if (y != no_value)
      exponent = apply_compact(b_, Op::mul, {apply_compact(b_, Op::sub, {x, y}), b_.real(b_.dtype(x), factor)});
  }
  return apply_compact(b_, Op::exp, {exponent});
}

}  // namespace tfc::ir
