#include "compiler/transform/stages/row_axes.h"

#include <algorithm>

#include "compiler/ir/op_views.h"

namespace tfc::ir {
namespace {

/// The RowAxes after a reshape. Each axis that tells rows apart must stay as it is, and only the runs of axes between
/// those may be regrouped: [a, 16] may become [a, 4, 4], but not [2 * a, 8].
std::optional<RowAxes> reshaped(const Sizes& from, const RowAxes& axes, const Sizes& to) {
  RowAxes result;
  int64_t run = 1;
  // Gives the `run` elements of a run of `from` to the next axes of `to`, and returns whether those hold just as many.
  const auto take_run = [&] {
    while (result.size() < to.size() && (run > 1 || to[result.size()] == 1)) {
      const Size& size = to[result.size()];
      if (!size.is_constant() || size.constant() == 0 || run % size.constant() != 0) return false;
      run /= size.constant();
      result.push_back(within_row);
    }
    return run == 1;
  };
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (axes[axis] == within_row) {
      run *= from[axis].constant();
      continue;
    }
    if (!take_run() || result.size() == to.size() || to[result.size()] != from[axis]) return {};
    result.push_back(axes[axis]);
  }
  return take_run() && result.size() == to.size() ? std::optional(result) : std::nullopt;
}

/// The index in `to` of an element of `from`, one run of axes at a time.
Sizes reshaped_index(const Sizes& index, const Sizes& from, const RowAxes& axes, const Sizes& to) {
  const RowAxes own = reshaped(from, axes, to).value_or(RowAxes());
  Sizes result;
  for (size_t first = 0; first <= from.size();) {
    size_t count = 0, own_count = 0;
    while (first + count < from.size() && axes[first + count] == within_row) ++count;
    while (result.size() + own_count < to.size() && own[result.size() + own_count] == within_row) ++own_count;
    const Size position = flatten(part(index, first, count), part(from, first, count));
    result = joined(result, unflatten(position, part(to, result.size(), own_count)));
    first += count + 1;
    if (first <= from.size()) result.push_back(index[first - 1]);
  }
  return result;
}

std::optional<RowAxes> mapped_axes(const Graph& graph, const Node& node, Value operand, const RowAxes& axes) {
  const Sizes &from = graph.shape(operand), &to = node.type.shape;
  if (is_arithmetic(node.op)) return from == to ? std::optional(axes) : std::nullopt;
  switch (node.op) {
    case Op::reshape: return reshaped(from, axes, to);
    case Op::transpose: {
      RowAxes moved;
      for (const int64_t axis : node.ints) moved.push_back(axes[axis]);
      return moved;
    }
    case Op::pad:
    case Op::slice:
      for (size_t axis = 0; axis < to.size(); ++axis) {
        const bool is_whole = from[axis] == to[axis] && node.sizes[axis] == 0 && node.ints[axis] == 1;
        const bool is_plain = node.sizes[axis].is_constant() && (node.op == Op::slice || node.ints[axis] == 1);
        if (!is_whole && (axes[axis] != within_row || !is_plain)) return {};
      }
      return axes;
    case Op::roll:
      if (!node.sizes[0].is_constant()) return {};
      [[fallthrough]];
    case Op::concat: return axes[axis_of(node)] == within_row ? std::optional(axes) : std::nullopt;
    default: return {};
  }
}

}  // namespace

std::optional<RowAxes> row_axes_through(const Graph& graph, Value op, Value operand, const RowAxes& axes) {
  if (graph.rank(operand) == 0 || graph.rank(op) == 0) return {};
  std::optional<RowAxes> own = mapped_axes(graph, graph[op], operand, axes);
  if (!own) return {};
  for (const Value value : joined(graph[op].op == Op::concat ? graph[op].args : Values(), {op})) {
    for (size_t axis = 0; axis < own->size(); ++axis) {
      const Size& size = graph.shape(value)[axis];
      if ((*own)[axis] == within_row && (!size.is_constant() || size == 0)) return {};
    }
  }
  return own;
}

std::vector<Element> sources_of(const Graph& graph, const Element& element, const RowAxes& axes) {
  const Node& node = graph[element.value];
  const Sizes& index = element.index;
  const Sizes& from = graph.shape(node.args[0]);
  std::vector<Element> sources;
  for (const Value operand : node.args) sources.push_back({operand, graph.rank(operand) == 0 ? Sizes() : index});
  Sizes& first = sources[0].index;
  if (node.op == Op::reshape) first = reshaped_index(index, node.type.shape, axes, from);
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (node.op == Op::transpose) first[node.ints[axis]] = index[axis];
    if (axes[axis] != within_row) continue;
    if (node.op == Op::slice) first[axis] = node.sizes[axis] + index[axis] * node.ints[axis];
    if (node.op == Op::pad) first[axis] = clamp(index[axis] - node.sizes[axis], 0, from[axis] - 1);
  }
  if (node.op == Op::roll) {
    const int axis = axis_of(node);
    first[axis] = mod(index[axis] + from[axis] - node.sizes[0], from[axis]);
  }
  if (node.op != Op::concat) return sources;
  const int axis = axis_of(node);
  Size start = 0;
  for (Element& source : sources) {
    const Size& length = graph.shape(source.value)[axis];
    source.index[axis] = clamp(index[axis] - start, 0, length - 1);
    start = start + length;
  }
  return sources;
}

}  // namespace tfc::ir
