// Autodiff makes the cotangent of a gathered table from zeros, by one scatter for each gather. Their operands are the
// rows and values.

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/transform/guard_reads.h"
#include "frontend/dsl/trace/sizes.h"
#include "tfc/transforms.h"

namespace tfc {
namespace {

using namespace detail;

/// The scatters into zeros that add up to the gradient, or nothing if it has any other term.
std::optional<Values> scatters_behind(const ir::Graph& graph, Value gradient) {
  Values scatters;
  Values pending{gradient};
  while (!pending.empty()) {
    const Value v = pending.back();
    pending.pop_back();
    const ir::Node& node = graph[v];
    if (graph.constant(v) == Bits{0}) continue;
    const bool adds_rows = node.op == Op::scatter && ir::ScatterOp(node).how() == ir::Atomic::add &&
                           ir::ScatterOp(node).indexed_axes() == 1;
    const bool is_float_cast = node.op == Op::cast && is_float(graph.dtype(node.args[0]));
    if (adds_rows) {
      scatters.push_back(v);
      pending.push_back(node.args[0]);
    } else if (node.op == Op::add || node.op == Op::copy || is_float_cast) {
      pending = ir::joined(std::move(pending), node.args);
    } else {
      return std::nullopt;
    }
    constexpr size_t most_scatters = 256;
    if (scatters.size() + pending.size() > most_scatters) return std::nullopt;
  }
  std::ranges::sort(scatters);
  return scatters;
}

/// Adds the scatter's bounds check, since the scatter itself will be dead code.
void check_rows(ir::Builder& b, const ir::ScatterOp& scatter, const ir::OutOfRange& bad, Value values) {
  Value fails = bad.fails;
  if (scatter.bounds() == ir::Bounds::error_unless_zero) {
    // A row out of range fails only if one of its values is not zero. The other rows reduce over an empty range.
    const Sizes shape{b.shape(values)[0], scatter.block_size(b.graph())};
    const Value counts = b.apply(Op::ne, b.reshape(values, shape), b.real(b.dtype(values), 0));
    const Value end = b.select(fails, b.size(shape[1]), b.size(0));
    const ir::Node any{
        .op = Op::reduce, .args = {counts, b.truth(false), b.size(0), end}, .ints = {static_cast<int64_t>(Op::bit_or)}};
    fails = b.add(any, {b.type(fails)})[0];
  }
  b.add({Op::check, ir::Type::nothing(), {b.apply(Op::bit_not, fails), bad.index, bad.size}, {scatter.check()}});
}

}  // namespace

std::optional<RowGradient> as_row_gradient(const Operand& gradient) {
  const CallSite at(gradient.where);
  if (!gradient.is_traced() || gradient.rank() == 0) return std::nullopt;
  ir::Builder& b = builder();
  const std::optional<Values> scatters = scatters_behind(b.graph(), value_of(gradient));
  if (!scatters || scatters->empty()) return std::nullopt;

  const Sizes table = sizes_of(gradient);
  Values rows, values;
  for (Value v : *scatters) {
    const ir::ScatterOp scatter(b.graph()[v]);
    const Sizes picks = scatter.pick_shape(b.graph()), count{ir::product(picks)};
    const auto flat = [&](Value x) { return b.reshape(b.broadcast(x, picks), count); };
    const Value index = flat(b.cast(scatter.indices()[0], i64));
    const Value mask = flat(scatter.mask());
    const Value length = b.size(table[0]);
    values.push_back(
        b.reshape(b.cast(scatter.updates(), accumulator_of(gradient.dtype())), ir::joined(count, ir::tail(table, 1))));

    const ir::OutOfRange bad = ir::out_of_range(b, table, {index}, mask);
    if (b.graph().can_fail(v)) check_rows(b, scatter, bad, values.back());
    const Value from_start = b.select(b.apply(Op::lt, index, b.size(0)), b.apply(Op::add, index, length), index);
    rows.push_back(b.select(b.apply(Op::bit_and, mask, b.apply(Op::bit_not, bad.fails)), from_start, length));
  }
  return RowGradient{wrap(b.concat(rows, 0)), wrap(b.concat(values, 0))};
}

}  // namespace tfc
