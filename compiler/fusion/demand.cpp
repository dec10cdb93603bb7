#include "compiler/fusion/demand.h"

#include <algorithm>

#include "compiler/fusion/placement.h"
#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"

namespace tfc::compiler {
namespace {

using namespace ir;

constexpr int64_t shortest_spanned = 16, longest_spanned = 512;

Size spanned_length(const Graph& graph, Value reduce) { return graph.shape(Graph::result(reduce, 0)).back(); }

/// Whether the lanes of a subgroup can run along the last axis of a reduction's results. If that is the only axis, it
/// is better to fuse the two reductions as a row sum and a column sum.
bool can_be_spanned(const Graph& graph, Value reduce) {
  const Sizes& shape = graph.shape(Graph::result(reduce, 0));
  if (shape.size() < 2 || product(shape) == shape.back()) return false;
  const Range width = shape.back().range();
  const bool has_long_rows = graph.shape(graph[reduce].args[0]).back().range().max > longest_short_axis;
  return width.min >= shortest_spanned && width.max <= longest_spanned && has_long_rows;
}

/// The operand's axis that a reshape leaves as `axis`.
std::optional<int> axis_before_reshape(const Sizes& before, const Sizes& after, int axis) {
  for (size_t i = 0; i < before.size(); ++i)
    if (before[i] == after[axis] && product(tail(before, i + 1)) == product(tail(after, axis + 1)))
      return static_cast<int>(i);
  return std::nullopt;
}

bool comes_from_data(const Graph& graph, Value v, int depth = 0) {
  constexpr int deepest = 6;
  for (;; v = graph[v].args[0]) {
    const Node& node = graph[v];
    if (graph.rank(v) == 0 || node.op == Op::iota) return false;
    if (!is_elementwise(node.op) && !is_view(node.op)) return true;
    if (depth == deepest) return false;
    if (node.args.size() != 1)
      return std::ranges::any_of(node.args, [&](Value x) { return comes_from_data(graph, x, depth + 1); });
  }
}

}  // namespace

Demand with_lanes(const Graph& graph, Value user, size_t which, const Demand& of_user, Demand of_operand) {
  const Node& node = graph[user];
  const Sizes& shape = graph.shape(node.args[which]);
  const auto along = [&](Value spanned, int axis) {
    return Demand{of_operand.path, of_operand.ratio, of_operand.is_certain, spanned, axis};
  };
  const Demand unknown = along(no_value, -1);
  if (node.op == Op::reduce) {
    const bool starts = of_user.spanned == no_value && which < size_t{1} * node.results && can_be_spanned(graph, user);
    return starts ? along(user, static_cast<int>(shape.size()) - 2) : unknown;
  }
  const int axis = of_user.lane_axis;
  if (of_user.spanned == no_value || shape.empty()) return unknown;
  if (axis < 0 || is_elementwise(node.op)) return along(of_user.spanned, axis);
  switch (node.op) {
    case Op::transpose: return along(of_user.spanned, static_cast<int>(axis_order(node)[axis]));
    case Op::reshape: {
      const std::optional<int> before = axis_before_reshape(shape, node.type.shape, axis);
      return before ? along(of_user.spanned, *before) : unknown;
    }
    case Op::broadcast:
      if (shape[axis] != 1) return along(of_user.spanned, axis);
      of_operand.ratio /= static_cast<double>(graph.typical(node.type.shape[axis]));
      return along(of_user.spanned, -1);
    default: return unknown;
  }
}

bool can_nest(const Graph& graph, Value reduce, const Demand& demand) {
  return demand.spanned != no_value && demand.lane_axis < 0 && !FoldOp(graph[reduce]).is_ranged() &&
         graph[demand.spanned].parent == graph[reduce].parent &&
         graph.shape(graph[reduce].args[0]).back() == spanned_length(graph, demand.spanned);
}

/// Ranges whose starts are read from data are taken to be segments, which do not overlap.
double visited_share(const Graph& graph, Value reduce) {
  const Node& node = graph[reduce];
  if (!FoldOp(node).is_ranged()) return 1;
  const Value starts = view_chain(graph, FoldOp(node).begin()).source;
  if (!comes_from_data(graph, starts)) return 1;
  return 1 / static_cast<double>(std::max<int64_t>(graph.typical(graph.type(starts).numel()), 1));
}

}  // namespace tfc::compiler
