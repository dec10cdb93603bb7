#include "compiler/fusion/joining.h"

#include <algorithm>

namespace tfc::compiler {
namespace {

using namespace ir;
using Kind = Group::Kind;
using Level = Item::Level;

constexpr size_t most_items = 48, most_buffers = 96;
constexpr int64_t most_instructions = 2500;
constexpr int most_phases = 6;

bool is_too_large(const Group& group, const Group& single) {
  int64_t instructions = single.items[0].survey.instructions;
  for (const Item& item : group.items) instructions += item.survey.instructions;
  return group.items.size() >= most_items || instructions > most_instructions ||
         group.reads.size() + group.items.size() + single.reads.size() > most_buffers;
}

/// A pass that needs the results of an earlier one keeps a row within one group of threads.
bool can_keep_rows_whole(const Context& context, const Group& group) {
  const int64_t rows = context.graph.typical(group.rows), columns = context.graph.typical(group.columns);
  return columns <= 16384 || rows >= (context.target.is_gpu ? context.target.processors / 2 : 8);
}

Values range_of(const Node& reduce) { return tail(reduce.args, size_t{2} * reduce.results); }

/// The reduction that decides which elements of a row the group visits.
const Node* reduction_in(const Graph& graph, const Group& group) {
  const auto found = std::ranges::find(group.items, Op::reduce, [&](const Item& item) { return graph[item.op].op; });
  return found == group.items.end() ? nullptr : &graph[found->op];
}

std::optional<Level> level_in(const Graph& graph, const Group& group, const Group& single) {
  const Size domain = single.items[0].survey.domain;
  const Node* main = reduction_in(graph, group);
  if (single.kind == Kind::reduction) {
    const Node& node = graph[single.op()];
    const bool fits =
        main ? group.rows == single.rows && group.columns == single.columns && range_of(*main) == range_of(node)
             : group.kind == Kind::pointwise && group.columns == domain && !is_ranged(node);
    return fits ? std::optional(Level::element) : std::nullopt;
  }
  if (single.kind != Kind::pointwise) return std::nullopt;
  if (main && domain == group.rows) return Level::row;
  const bool has_elements = group.kind == Kind::pointwise || group.kind == Kind::scan ||
                            group.kind == Kind::contraction || (main && !is_ranged(*main));
  return has_elements && domain == group.rows * group.columns ? std::optional(Level::element) : std::nullopt;
}

/// The earliest phase in which the item has what it reads from the group.
std::optional<int> phase_in(const Graph& graph, const Group& group, const Group& single, Level level) {
  const Survey& survey = single.items[0].survey;
  int phase = 0;
  for (Value v : single.reads) {
    const auto source = std::ranges::find(group.items, graph.producer(v), &Item::op);
    if (source == group.items.end()) continue;
    const bool is_per_row =
        source->level == Level::row || (graph[source->op].op == Op::reduce && group.kind == Kind::reduction);
    const bool spreads = is_per_row && level == Level::element;
    if (!is_per_row && level == Level::row) return std::nullopt;
    bool is_seen = false;
    for (const Survey::Read& read : survey.reads) {
      if (read.value != v) continue;
      const bool is_own_row = read.is_exact && graph.type(v).numel() == group.rows &&
                              read.position == (group.rows == 1 ? 0 : floor_div(survey.index, group.columns));
      if (spreads ? !is_own_row : !survey.is_at_own_position(read, graph)) return std::nullopt;
      is_seen = true;
    }
    if (!is_seen) return std::nullopt;
    phase = std::max(phase, source->phase + spreads);
  }
  return phase;
}

}  // namespace

bool try_join(const Context& context, Group& group, Group& single) {
  const Graph& graph = context.graph;
  if ((group.can_fail && single.needs_health) || (group.needs_health && single.can_fail) || is_too_large(group, single))
    return false;
  const std::optional<Level> level = level_in(graph, group, single);
  const std::optional<int> phase = level ? phase_in(graph, group, single, *level) : std::nullopt;
  if (!level || !phase || *phase >= most_phases || (*phase > 0 && !can_keep_rows_whole(context, group))) return false;

  if (single.kind == Kind::reduction) {
    group.kind = Kind::reduction;
    group.rows = single.rows;
    group.columns = single.columns;
  }
  const Values own = group.ops();
  for (Value v : single.reads)
    if (std::ranges::count(own, graph.producer(v)) + std::ranges::count(group.reads, v) == 0) group.reads.push_back(v);
  group.uses = joined(std::move(group.uses), single.uses);
  group.can_fail |= single.can_fail;
  group.needs_health |= single.needs_health;
  group.items.push_back({single.op(), std::move(single.items[0].survey), *level, *phase});
  return true;
}

bool gains_from_joining(const Context& context, const Group& group, const Group& single) {
  constexpr int64_t largest_small = 1 << 14;
  const Graph& graph = context.graph;
  const Survey& survey = single.items[0].survey;
  const int64_t elements = graph.typical(survey.domain);
  if (elements <= largest_small && single.kind == Kind::pointwise && group.kind != Kind::contraction) return true;
  for (const Survey::Read& read : survey.reads) {
    if (graph.typical(graph.type(read.value).numel()) * 4 < elements && single.kind != Kind::reduction) continue;
    for (const Item& item : group.items)
      for (const Survey::Read& other : item.survey.reads)
        if (other.value == read.value && other.position == read.position) return true;
  }
  return false;
}

}  // namespace tfc::compiler
