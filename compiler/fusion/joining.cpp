#include "compiler/fusion/joining.h"

#include <algorithm>

#include "compiler/emit/survey.h"

namespace tfc::compiler {
namespace {

using namespace ir;
using Kind = Cluster::Kind;
using Level = Item::Level;

constexpr size_t most_items = 48, most_buffers = 96;
constexpr int64_t most_instructions = 2500;
constexpr int most_phases = 6;

bool is_too_large(const Cluster& cluster, const Cluster& single) {
  int64_t instructions = single.items[0].survey.instructions;
  for (const Item& item : cluster.items) instructions += item.survey.instructions;
  return cluster.items.size() >= most_items || instructions > most_instructions ||
         cluster.reads.size() + cluster.items.size() + single.reads.size() > most_buffers;
}

/// A pass that needs the results of an earlier one keeps a row within one group of threads.
bool can_keep_rows_whole(const Context& context, const Cluster& cluster) {
  const int64_t rows = context.graph.typical(cluster.rows), columns = context.graph.typical(cluster.columns);
  return columns <= 16384 || rows >= (context.target.is_gpu ? context.target.processors / 2 : 8);
}

Values range_of(const Node& reduce) { return tail(reduce.args, size_t{2} * reduce.results); }

/// The reduction that decides which elements of a row the cluster visits.
const Node* reduction_in(const Graph& graph, const Cluster& cluster) {
  const auto found = std::ranges::find_if(
      cluster.items, [&](const Item& item) { return graph[item.op].op == Op::reduce && item.level == Level::element; });
  return found == cluster.items.end() ? nullptr : &graph[found->op];
}

std::optional<Level> level_in(const Graph& graph, const Cluster& cluster, const Cluster& single) {
  const Size domain = single.items[0].survey.domain;
  const Node* main = reduction_in(graph, cluster);
  if (single.kind == Kind::reduction) {
    const Node& node = graph[single.op()];
    const bool fits =
        main ? cluster.rows == single.rows && cluster.columns == single.columns && range_of(*main) == range_of(node)
             : cluster.kind == Kind::pointwise && cluster.columns == domain && !is_ranged(node);
    return fits ? std::optional(Level::element) : std::nullopt;
  }
  if (single.kind != Kind::pointwise) return std::nullopt;
  if (main && domain == cluster.rows) return Level::row;
  if (!main && cluster.kind == Kind::reduction && domain == cluster.rows * cluster.columns) return Level::element;
  const bool has_elements = cluster.kind == Kind::pointwise || cluster.kind == Kind::scan ||
                            cluster.kind == Kind::contraction || (main && !is_ranged(*main));
  return has_elements && domain == cluster.rows * cluster.columns ? std::optional(Level::element) : std::nullopt;
}

/// The earliest phase in which the item has what it reads from the cluster.
std::optional<int> phase_in(const Graph& graph, const Cluster& cluster, const Cluster& single, const Survey& survey,
                            Level level) {
  int phase = 0;
  for (Value v : single.reads) {
    const auto source = std::ranges::find(cluster.items, graph.producer(v), &Item::op);
    if (source == cluster.items.end()) continue;
    const bool is_per_row =
        source->level == Level::row || (graph[source->op].op == Op::reduce && cluster.kind == Kind::reduction);
    const bool spreads = is_per_row && level != Level::row;
    if (source->level == Level::column || (!is_per_row && level == Level::row)) return std::nullopt;
    bool is_seen = false;
    for (const Survey::Read& read : survey.reads) {
      if (read.value != v) continue;
      const bool is_own_row = read.is_exact && graph.type(v).numel() == cluster.rows &&
                              read.position == (cluster.rows == 1 ? 0 : floor_div(survey.index, cluster.columns));
      if (spreads ? !is_own_row : !survey.is_at_own_position(read, graph)) return std::nullopt;
      is_seen = true;
    }
    if (!is_seen) return std::nullopt;
    phase = std::max(phase, source->phase + spreads);
  }
  return phase;
}

bool can_share_kernel(const Cluster& cluster, const Cluster& single) {
  const auto nested = cluster.nested_axis(), other = single.nested_axis();
  return !(nested && other && nested != other) && !(cluster.can_fail && single.needs_health) &&
         !(cluster.needs_health && single.can_fail) && !is_too_large(cluster, single);
}

void absorb(const Graph& graph, Cluster& cluster, const Cluster& single, Item item) {
  const Values own = cluster.ops();
  for (Value v : single.reads)
    if (std::ranges::count(own, graph.producer(v)) + std::ranges::count(cluster.reads, v) == 0)
      cluster.reads.push_back(v);
  cluster.uses = joined(std::move(cluster.uses), single.uses);
  cluster.can_fail |= single.can_fail;
  cluster.needs_health |= single.needs_health;
  cluster.items.push_back(std::move(item));
}

bool reads_alike(const Graph& graph, const Cluster& cluster, const Survey& survey, int64_t least_elements) {
  for (const Survey::Read& read : survey.reads) {
    if (graph.typical(graph.type(read.value).numel()) < least_elements) continue;
    for (const Item& item : cluster.items) {
      if (item.op == graph.producer(read.value)) return true;
      for (const Survey::Read& other : item.survey.reads)
        if (other.value == read.value && other.position == read.position) return true;
    }
  }
  return false;
}

}  // namespace

bool try_join(const Context& context, Cluster& cluster, Cluster& single) {
  const Graph& graph = context.graph;
  const bool sums_columns = std::ranges::count(cluster.items, Level::column, &Item::level) > 0;
  if (!can_share_kernel(cluster, single) || (sums_columns && single.nested_axis())) return false;
  const std::optional<Level> level = level_in(graph, cluster, single);
  const std::optional<int> phase =
      level ? phase_in(graph, cluster, single, single.items[0].survey, *level) : std::nullopt;
  if (!level || !phase || *phase >= most_phases || (*phase > 0 && !can_keep_rows_whole(context, cluster))) return false;

  if (single.kind == Kind::reduction) {
    cluster.kind = Kind::reduction;
    cluster.rows = single.rows;
    cluster.columns = single.columns;
  }
  absorb(graph, cluster, single, {single.op(), std::move(single.items[0].survey), *level, *phase});
  return true;
}

bool try_join_columns(const Context& context, Cluster& cluster, Cluster& single) {
  const Graph& graph = context.graph;
  const Target& target = context.target;
  if (single.kind != Kind::reduction || is_ranged(graph[single.op()]) || !can_share_kernel(cluster, single) ||
      cluster.nested_axis() || single.nested_axis())
    return false;
  const Node* main = reduction_in(graph, cluster);
  const bool has_shape =
      cluster.kind == Kind::reduction
          ? cluster.rows == single.columns && cluster.columns == single.rows && !(main && is_ranged(*main))
          : cluster.kind == Kind::pointwise && cluster.columns == single.rows * single.columns;
  // Each group of threads keeps a total for every column, and must have many rows to pay for that.
  int64_t totals = graph[single.op()].results;
  for (const Item& item : cluster.items) totals += item.level == Level::column ? graph[item.op].results : 0;
  const int64_t rows = graph.typical(single.columns), columns = graph.typical(single.rows);
  if (!has_shape || single.rows.range().max > (target.is_gpu ? 8192 : 1 << 16) / totals ||
      columns < 2 * target.subgroup_size || rows < int64_t{16} * target.processors ||
      rows * columns < int64_t{target.processors} * 8192)
    return false;

  Survey survey = survey_transposed(context, single.op());
  Cluster shaped{.kind = cluster.kind, .items = cluster.items, .rows = single.columns, .columns = single.rows};
  const std::optional<int> phase = phase_in(graph, shaped, single, survey, Level::column);
  const bool is_tiled =
      std::ranges::any_of(cluster.items, [](const Item& item) { return !item.survey.transposes.empty(); });
  if (!phase || *phase >= most_phases || (is_tiled && !main) ||
      !reads_alike(graph, cluster, survey, rows * columns / 4))
    return false;
  cluster.kind = Kind::reduction;
  cluster.rows = shaped.rows;
  cluster.columns = shaped.columns;
  // A pass that reads the row anyway is better than an earlier one.
  absorb(graph, cluster, single,
         {single.op(), std::move(survey), Level::column, std::max(*phase, cluster.phases() - 1)});
  return true;
}

bool gains_from_joining(const Context& context, const Cluster& cluster, const Cluster& single) {
  constexpr int64_t largest_small = 1 << 14;
  const Graph& graph = context.graph;
  const Survey& survey = single.items[0].survey;
  const int64_t elements = graph.typical(survey.domain);
  if (elements <= largest_small && single.kind == Kind::pointwise && cluster.kind != Kind::contraction) return true;
  return reads_alike(graph, cluster, survey, single.kind == Kind::reduction ? 0 : elements / 4);
}

}  // namespace tfc::compiler
