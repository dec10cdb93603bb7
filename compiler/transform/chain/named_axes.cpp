#include "compiler/transform/chain/named_axes.h"

#include <algorithm>

#include "compiler/ir/op_views.h"

namespace tfc::ir {

Axes concatenated(const AxisGroups& groups) {
  Axes all;
  for (const Axes& group : groups) all = joined(std::move(all), group);
  return all;
}

Axes NamedAxes::add(const Sizes& extents) {
  Axes names;
  for (const Size& extent : extents) {
    if (extent == 1) continue;
    names.push_back(static_cast<int>(entries_.size()));
    entries_.push_back({extent});
  }
  return names;
}

Size NamedAxes::extent(const Axes& axes) const {
  Size total = 1;
  for (const int axis : axes) total = total * entries_[axis].extent;
  return total;
}

Axes NamedAxes::finest(const Axes& axes) const {
  Axes all;
  for (const int axis : axes)
    all = joined(std::move(all), entries_[axis].parts.empty() ? Axes{axis} : finest(entries_[axis].parts));
  return all;
}

Axes NamedAxes::filtered(const Axes& axes, const Axes& others, bool keeps_shared) const {
  const Axes theirs = finest(others);
  Axes kept = finest(axes);
  std::erase_if(kept, [&](int axis) { return (std::ranges::count(theirs, axis) > 0) != keeps_shared; });
  return kept;
}

Axes NamedAxes::common(const Axes& axes, const Axes& others) const { return filtered(axes, others, true); }
Axes NamedAxes::without(const Axes& axes, const Axes& others) const { return filtered(axes, others, false); }

std::optional<AxisGroups> NamedAxes::grouped(const Axes& layout, const Sizes& shape) {
  Axes rest = finest(layout);
  AxisGroups groups(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (Size missing = shape[axis]; missing != 1;) {
      if (rest.empty()) return std::nullopt;
      const int last = rest.back();
      const Size has = entries_[last].extent;
      rest.pop_back();
      if (has == missing || divides(has, missing)) {
        groups[axis].insert(groups[axis].begin(), last);
        missing = has == missing ? 1 : floor_div(missing, has);
        continue;
      }
      if (!divides(missing, has)) return std::nullopt;
      const Axes parts = add({floor_div(has, missing), missing});
      entries_[last].parts = parts;
      rest = joined(std::move(rest), parts);
    }
  }
  return rest.empty() ? std::optional(groups) : std::nullopt;
}

std::optional<Axes> NamedAxes::before_view(const Graph& graph, Value view, const Axes& layout) {
  const Node& node = graph[view];
  if (node.op == Op::reshape) return layout;
  if (node.op != Op::transpose && node.op != Op::broadcast) return std::nullopt;
  const Sizes& before = graph.shape(node.args[0]);
  const std::optional<AxisGroups> groups = grouped(layout, node.type.shape);
  if (!groups) return std::nullopt;
  AxisGroups theirs(before.size());
  for (size_t axis = 0; axis < before.size(); ++axis) {
    if (node.op == Op::transpose) {
      theirs[axis_order(node)[axis]] = (*groups)[axis];
    } else if (before[axis] != 1) {
      theirs[axis] = (*groups)[axis];
    }
  }
  return concatenated(theirs);
}

std::optional<Axes> NamedAxes::after_view(const Graph& graph, Value view, const Axes& layout) {
  const Node& node = graph[view];
  if (node.op == Op::reshape) return layout;
  const std::optional<AxisGroups> groups = grouped(layout, graph.shape(node.args[0]));
  if (!groups) return std::nullopt;
  Axes moved;
  for (const int64_t axis : axis_order(node)) moved = joined(std::move(moved), (*groups)[axis]);
  return moved;
}

Value NamedAxes::arranged(Builder& b, const Rewriter& sizes, Value x, const Axes& from, const AxisGroups& to) const {
  const Axes own = finest(from);
  Sizes apart, with_ones, spread, shape;
  std::vector<int64_t> order;
  for (const int axis : own) apart.push_back(sizes(entries_[axis].extent));
  for (const Axes& group : to) {
    const bool is_missing = common(group, own).empty();
    shape.push_back(is_missing ? 1 : sizes(extent(group)));
    for (const int axis : is_missing ? Axes{} : finest(group)) {
      const auto place = std::ranges::find(own, axis);
      if (place != own.end()) order.push_back(place - own.begin());
      spread.push_back(sizes(entries_[axis].extent));
      with_ones.push_back(place != own.end() ? spread.back() : 1);
    }
  }
  const Value reordered = b.transpose(b.reshape(x, apart), order);
  // Where x has only some of a group's names, it is repeated along the others.
  const Value repeated = b.broadcast(b.reshape(reordered, with_ones), spread);
  return b.reshape(repeated, shape);
}

}  // namespace tfc::ir
