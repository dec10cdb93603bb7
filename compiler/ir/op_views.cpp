#include "compiler/ir/op_views.h"

#include "compiler/ir/builder.h"

namespace tfc::ir {

const Sizes& IndexedOp::pick_shape(const Graph& graph) const {
  return common_shape(graph, std::span(node_.args).subspan(mask_operand_index()));
}

std::vector<int64_t> inverse_order(const Node& transpose) {
  const std::vector<int64_t>& order = axis_order(transpose);
  std::vector<int64_t> inverse(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = static_cast<int64_t>(axis);
  return inverse;
}

}  // namespace tfc::ir
