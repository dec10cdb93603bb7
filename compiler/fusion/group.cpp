#include "compiler/fusion/group.h"

#include <fmt/core.h>

#include <algorithm>

namespace tfc::compiler {

using namespace ir;

Values Group::ops() const {
  Values all;
  for (const Item& item : items) all.push_back(item.op);
  return all;
}

std::optional<Size> Group::nested_axis() const {
  for (const Item& item : items)
    if (item.survey.nested_axis) return item.survey.nested_axis;
  return std::nullopt;
}

int Group::phases() const { return std::ranges::max(items, {}, &Item::phase).phase + 1; }

int64_t Group::cost() const {
  int64_t total = 1;
  for (const Item& item : items) total += item.level != Item::Level::row ? item.survey.cost : 0;
  return total;
}

size_t scanned_axis(const Graph& graph, Value scan) {
  return graph[scan].ints.size() > 1 ? graph[scan].ints[1] : graph.rank(graph[scan].args[0]) - 1;
}

Values values_of(const Graph& graph, Value op) {
  return graph.type(op).kind == Type::Kind::tensor ? Values{op} : graph.results(op);
}

namespace {

bool may_overwrite(const Graph& graph, const Group& group, Value stored, Value read) {
  using enum Group::Kind;
  if (group.kind != pointwise && group.kind != reduction && group.kind != scan && group.kind != contraction)
    return false;
  const Size domain = group.rows * group.columns;
  if (graph.type(stored).numel() != domain || size_of(graph.dtype(stored)) != size_of(graph.dtype(read))) return false;
  // Every thread of a larger group would read a lone element.
  if (domain.range().max <= 1 && group.kind != pointwise) return false;
  bool is_read = false;
  for (const Item& item : group.items) {
    const bool is_last =
        item.level == Item::Level::element && item.phase + 1 == group.phases() && graph[item.op].op != Op::reduce;
    if (item.op == graph.producer(stored) && !is_last) return false;
    for (const Survey::Read& access : item.survey.reads) {
      if (access.value != read) continue;
      if (item.level == Item::Level::row || !item.survey.is_at_own_position(access, graph)) return false;
      is_read = true;
    }
  }
  return is_read;
}

void print(const Context& context, const Block& block, int indent, std::string& text) {
  constexpr const char* names[] = {"host", "cond",    "loop",        "allocation",      "pointwise", "reduction",
                                   "scan", "scatter", "contraction", "library_product", "launch",    "foreach"};
  const auto list = [](const char* title, const Values& values) {
    std::string line = values.empty() ? "" : title;
    for (Value v : values) line += fmt::format(" %{}", v);
    return line;
  };
  for (const Group& group : block) {
    text += fmt::format("{:{}}{} [{}, {}]{}{}{}{}\n", "", indent, names[static_cast<int>(group.kind)],
                        to_string(group.rows), to_string(group.columns), list(":", group.ops()),
                        list("; reads", group.reads), list("; overwrites", group.overwrites),
                        list("; stores", group.stores));
    for (Value v : group.stores)
      if (const auto reason = context.placement.reasons.find(context.graph.producer(v));
          reason != context.placement.reasons.end())
        text += fmt::format("{:{}}# %{} is stored: {}\n", "", indent + 2, v, reason->second);
    for (const Block& inner : group.blocks) print(context, inner, indent + 2, text);
  }
}

}  // namespace

Values donors_for(const Graph& graph, const Group& group, Value stored) {
  Values donors = group.reads;
  std::erase_if(donors, [&](Value read) { return !may_overwrite(graph, group, stored, read); });
  return donors;
}

std::string to_string(const Context& context, const Block& block) {
  std::string text;
  print(context, block, 0, text);
  return text;
}

}  // namespace tfc::compiler
