#include "compiler/transform/rows/row_flattener.h"

#include <algorithm>

#include "compiler/ir/chain_op.h"
#include "compiler/ir/op_views.h"
#include "compiler/transform/chain/compact.h"
#include "compiler/transform/rows/row_chains.h"

namespace tfc::ir {

RowFlattener::RowFlattener(Builder& builder, const Node& map_rows)
    : Rewriter(builder.graph(), builder), node_(map_rows), rows_(builder, map_rows) {
  const Region& region = source_.regions[node_.regions[0]];
  varying_.insert(region.params.begin(), region.params.end());
  find_varying(region);
}

void RowFlattener::find_varying(const Region& region) {
  const auto has_ragged_size = [&](Value v) {
    return std::ranges::any_of(joined(source_.shape(v), source_[v].sizes),
                               [&](const Size& size) { return rows_.is_ragged(size); });
  };
  for (Value v : region.nodes) {
    const Node& node = source_[v];
    bool differs = has_ragged_size(v) ||
                   std::ranges::any_of(joined(node.args, source_.captures(v)), [&](Value x) { return varies(x); });
    source_.for_each_inner(v, [&](Value inner) { differs |= has_ragged_size(inner); });
    if (!differs) continue;
    varying_.insert(v);
    const bool uses_dots = std::ranges::any_of(node.args, [&](Value x) { return depends_on_dots_.contains(x); });
    if (node.op == Op::dots || (uses_dots && node.op != Op::chain)) depends_on_dots_.insert(v);
    if (node.op == Op::loop)
      for (Value carry : tail(source_.region_of(v).params, 1)) varying_.insert(carry);
    if (node.op == Op::loop || node.op == Op::cond)
      for (RegionId inner : node.regions) find_varying(source_.regions[inner]);
    can_flatten_ &= has_flat_form(v);
  }
}

bool RowFlattener::has_flat_form(Value v) const {
  const Node& node = source_[v];
  const auto none_varies = [&](const Values& values) {
    return std::ranges::none_of(values, [&](Value x) { return varies(x); });
  };
  switch (node.op) {
    case Op::cond: return node.sizes.empty() && none_varies(node.args);
    case Op::loop: return none_varies({LoopOp(node).limit(), LoopOp(node).go(), source_.region_of(v).results[0]});
    case Op::reduce:
    case Op::scan: return none_varies(joined(FoldOp(node).identities(), source_.captures(v)));
    case Op::chain: {
      const Chain chain(node);
      const Sizes& shape = chain.pair_shape(source_);
      const bool has_fixed_batch = !rows_.is_ragged(product(head(shape, shape.size() - 2)));
      return has_fixed_batch && none_varies(source_.captures(v)) &&
             std::ranges::none_of(chain.totals, [&](const Chain::Total& total) { return varies(total.identity); });
    }
    default: break;
  }
  constexpr Op others[] = {Op::size,    Op::iota,     Op::empty, Op::result, Op::gather,
                           Op::scatter, Op::contract, Op::dots,  Op::check,  Op::guard};
  const bool reads_own_table = node.op == Op::gather && depends_on_dots_.contains(v) && varies(node.args[0]);
  return !reads_own_table && (is_elementwise(node.op) || is_view(node.op) || std::ranges::count(others, node.op) > 0);
}

Values RowFlattener::results() {
  const Region& region = source_.regions[node_.regions[0]];
  const MapRowsOp op(node_);
  inline_region(region, joined(op.operands(), {b_.iota({rows_.count}, 0)}));
  Values all;
  for (Value old : region.results) {
    const bool is_summed = op.result_kind(all.size()) == MapRowsOp::summed;
    all.push_back(is_summed ? summed(old) : inside_only(space_of(old), flat(old)));
  }
  return all;
}

Value RowFlattener::operand(const CellSpace& space, Value old) const {
  return source_.rank(old) == 0 && !varies(old) ? (*this)(old) : space.read(get(old));
}

Value RowFlattener::inside_only(const CellSpace& space, Value x) const {
  return b_.select(space.whole(space.spread(space.grid.is_inside)), x, b_.constant(b_.dtype(x), 0));
}

void RowFlattener::rewrite(Value old) {
  const Node& node = source_[old];
  if (!varies(old)) return copy(old);
  // The work on `dots` is flattened as part of its chain: see row_chains.h.
  if (depends_on_dots_.contains(old)) return;
  if (is_elementwise(node.op) || node.op == Op::guard) return bind(old, elementwise(old));
  if (is_view(node.op)) return bind(old, is_affine_view(node.op) ? affine(old) : window(old));
  switch (node.op) {
    case Op::size: return bind(old, b_.broadcast(rows_.for_each_row((*this)(node.sizes[0])), {rows_.count}));
    case Op::iota: {
      const CellSpace space = space_of(old);
      return bind(old, space.whole(space.evaluate(space.index[0])));
    }
    case Op::empty: return bind(old, b_.add({Op::empty, {node.type.dtype, space_of(old).flat_shape}}));
    case Op::gather: return bind(old, indexed(old, no_value));
    case Op::scatter: return bind(old, indexed(old, flat(node.args[0])));
    case Op::contract: return bind(old, contract(old));
    case Op::reduce:
    case Op::scan: return fold(old);
    case Op::check: return check(old);
    case Op::chain: {
      std::vector<RegionId> regions;
      for (RegionId region : node.regions) regions.push_back(copy_region(region));
      const auto results = chain_of_all_rows(rows_, node, regions, *this, [&](Value x) { return get(x); });
      for (int i = 0; i < node.results; ++i) bind(Graph::result(old, i), results[i].value);
      return;
    }
    default: return control_flow(old);
  }
}

Value RowFlattener::elementwise(Value old) {
  const CellSpace space = space_of(old);
  const Node& original = source_[old];
  Values operands;
  for (Value x : original.args) operands.push_back(operand(space, x));
  if (original.op == Op::guard)
    operands[1] = b_.select(space.whole(space.spread(space.grid.is_inside)), operands[1], b_.integer(i32, -1));
  return space.whole(b_.add({original.op, {original.type.dtype, common_shape(source_, operands)}, operands}));
}

void RowFlattener::check(Value old) {
  const Node& original = source_[old];
  const CellSpace space(rows_, (*this)(common_shape(source_, original.args)));
  Values operands;
  for (Value x : original.args) operands.push_back(operand(space, x));
  operands[0] = b_.select(space.whole(space.spread(space.grid.is_inside)), operands[0], b_.truth(true));
  b_.add({Op::check, Type::nothing(), operands, original.ints});
}

/// A branch or loop that all rows take alike.
void RowFlattener::control_flow(Value old) {
  const Node& node = source_[old];
  const auto flat_all = [&](Values values) {
    for (Value& v : values) v = flat(v);
    return values;
  };
  // Making a space may define a symbol for its number of cells. The results need that in scope outside the regions.
  for (Value result : source_.results(old)) space_of(result);
  if (node.op == Op::loop) {
    const Region& body = source_.region_of(old);
    const auto round = [&](Value i, const Values& carries) {
      const Value go = inline_region(body, joined({i}, carries))[0];
      return joined({go}, flat_all(tail(body.results, 1)));
    };
    const LoopOp loop(node);
    return bind(source_.results(old),
                b_.loop((*this)(loop.limit()), (*this)(loop.go()), flat_all(loop.initials()), round));
  }
  Node cond{.op = Op::cond, .args = (*this)(node.args), .ints = node.ints};
  for (RegionId side : node.regions) {
    b_.open(Region::Kind::branch);
    inline_region(source_.regions[side], {});
    cond.regions.push_back(b_.close(flat_all(source_.regions[side].results)));
  }
  const std::vector<Type> types = b_.types(source_.regions[cond.regions[0]].results);
  bind(source_.results(old), b_.add(std::move(cond), types));
}

/// The sum over all rows, as the gradient of a captured weight is. It moves down through linear ops, so that no row
/// needs a copy of the weight.
Value RowFlattener::summed(Value old) {
  const Node& original = source_[old];
  const Type type = (*this)(original.type);
  if (source_.constant(old) == Bits{0}) return b_.full(type, 0);
  const bool has_fixed_operands =
      std::ranges::none_of(original.args, [&](Value x) { return rows_.is_ragged(source_.type(x).numel()); });
  const bool has_fixed_sizes =
      std::ranges::none_of(original.sizes, [&](const Size& size) { return rows_.is_ragged(size); });
  const bool is_linear = original.op == Op::add || original.op == Op::sub || original.op == Op::neg ||
                         is_view(original.op) || (original.op == Op::cast && is_float(source_.dtype(original.args[0])));
  if (varies(old) && is_linear && has_fixed_operands && has_fixed_sizes) {
    Node node = translate(old);
    for (size_t i = 0; i < node.args.size(); ++i) node.args[i] = summed(original.args[i]);
    return b_.add(std::move(node));
  }
  if (varies(old) && original.op == Op::scatter && ScatterOp(original).how() == Atomic::add)
    return b_.reshape(indexed(old, summed(ScatterOp(original).table())), type.shape);
  if (varies(old) && original.op == Op::contract) return summed_contract(old);
  return b_.reshape(b_.sum_to(flat(old), joined({1}, type.shape)), type.shape);
}

}  // namespace tfc::ir
