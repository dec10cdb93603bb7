#include "compiler/fusion/operand_demands.h"

#include <algorithm>

#include "compiler/cluster/context.h"
#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/schedule/product/operand_layout.h"

namespace tfc::compiler {

using namespace ir;

Demand OperandDemands::on_operand(Value v, size_t which, Demand demand) const {
  const Node& node = graph_[v];
  const Value x = node.args[which];
  const auto moved = [&](double ratio, uint64_t salt) {
    return Demand{hash_combine(demand.path, salt), demand.ratio * ratio, demand.is_certain};
  };
  const uint64_t here = hash_combine(v, which);
  const bool is_fold = node.op == Op::reduce || node.op == Op::scan;
  double asked = elements(v);
  if (is_fold || node.op == Op::check) asked = elements(node.args[0]);
  if (node.op == Op::scatter) asked = elements(ScatterOp(node).updates());
  if (graph_.rank(x) == 0 && asked > 1) return moved(std::max(1.0, asked / prices_.scalar_reuse), 0);
  // A chain computes a row's values once, and a column's once for each tile of rows.
  constexpr double rows_of_a_chain = 64;
  if (pairs_.has(v) && !pairs_.has(x) && graph_.rank(x) > 0 && (node.op == Op::broadcast || node.op == Op::dots)) {
    const bool is_per_row = node.op == Op::dots ? which == 0 : graph_.shape(x).back() == 1;
    const auto rows = static_cast<double>(graph_.typical(node.type.shape[node.type.rank() - 2]));
    return {hash_combine(demand.path, is_per_row), is_per_row ? 1 : std::max(rows / rows_of_a_chain, 1.0)};
  }
  switch (node.op) {
    case Op::broadcast:
      if (spreads_over_short_axis(v)) return demand;
      return moved(asked / elements(x), here);
    case Op::transpose:
    case Op::strided:
    case Op::slice:
    case Op::roll: return moved(asked / elements(x), here);
    // Each part of a stack is asked for the same element.
    case Op::concat:
      if (graph_.shape(x)[axis_of(node)] == 1 && elements(v) <= longest_short_axis * elements(x) &&
          axis_of(node) + 1 == node.type.rank())
        return moved(1, v);
      [[fallthrough]];
    // Threads outside a part compute it too, under a mask.
    case Op::pad:
    case Op::gather: {
      const bool is_index = node.op == Op::gather && which > 0;
      if (is_index && graph_.shape(x) == node.type.shape) return demand;
      // Typical sizes are too rough to tell a gather that repeats a little from one that does not.
      const bool repeats = asked > 2 * elements(x);
      return moved(repeats ? asked / elements(x) : std::min(asked / elements(x), 1.0), is_index ? v : here);
    }
    // A CPU has few threads for a scatter whose indices may collide, so work that is inlined there counts double.
    case Op::scatter: return moved((target_.is_gpu || ScatterOp(node).is_unique() ? 1 : 2) * asked / elements(x), 0);
    case Op::contract: {
      const Size other = which == 0 ? node.type.shape.back() : node.type.shape[node.type.rank() - 2];
      constexpr double tile_of_tensor_cores = 128;
      const double tile = matrix_fields(graph_, v, target_) ? tile_of_tensor_cores : prices_.tile;
      return moved(std::max(1.0, static_cast<double>(graph_.typical(other)) / tile), here);
    }
    case Op::reduce:
      return {demand.path, demand.ratio * (which < size_t{1} * node.results ? visited_share(graph_, v) : 1),
              demand.is_certain};
    default: return demand;
  }
}

bool OperandDemands::spreads_over_short_axis(Value broadcast) const {
  const AffineView view = affine_view(graph_, broadcast).coalesced();
  return view.shape.size() == 2 && view.strides[1] == 0 && view.shape[1].range().max <= longest_short_axis;
}

}  // namespace tfc::compiler
