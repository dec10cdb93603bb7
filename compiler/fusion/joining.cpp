#include "compiler/fusion/joining.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/chain_op.h"
#include "compiler/ir/op_views.h"
#include "compiler/schedule/product/operand_layout.h"

namespace tfc::compiler {
namespace {

using namespace ir;
using Kind = Cluster::Kind;
using Level = Item::Level;

/// These bound a kernel's arguments, and the time that it takes to compile.
bool is_too_large(const Cluster& cluster, const Cluster& single) {
  constexpr size_t most_items = 48, most_buffers = 96;
  constexpr int64_t most_instructions = 2500;
  int64_t instructions = single.items[0].survey.instructions;
  for (const Item& item : cluster.items) instructions += item.survey.instructions;
  return cluster.items.size() >= most_items || instructions > most_instructions ||
         cluster.reads.size() + cluster.items.size() + single.reads.size() > most_buffers;
}

/// The reduction that decides which elements of a row the cluster visits.
const Node* reduction_in(const Graph& graph, const Cluster& cluster) {
  const auto found = std::ranges::find_if(
      cluster.items, [&](const Item& item) { return graph[item.op].op == Op::reduce && item.level == Level::element; });
  return found == cluster.items.end() || cluster.kind != Kind::reduction ? nullptr : &graph[found->op];
}

/// The level at which the elements of `single` match the cluster's, in the same order.
std::optional<Level> level_in(const Graph& graph, const Cluster& cluster, const Cluster& single) {
  const Size domain = single.items[0].survey.domain;
  const Node* main = reduction_in(graph, cluster);
  if (single.kind == Kind::reduction) {
    const Node& node = graph[single.op()];
    const bool has_rows =
        cluster.kind == Kind::reduction && cluster.rows == single.rows && cluster.columns == single.columns;
    const bool has_same_elements = has_rows || (cluster.kind == Kind::pointwise && cluster.columns == domain);
    const bool fits = main ? has_rows && FoldOp(*main).range() == FoldOp(node).range()
                           : has_same_elements && !FoldOp(node).is_ranged();
    return fits ? std::optional(Level::element) : std::nullopt;
  }
  if (main && domain == cluster.rows) return Level::row;
  const bool has_elements = !main || !FoldOp(*main).is_ranged();
  return has_elements && domain == cluster.rows * cluster.columns ? std::optional(Level::element) : std::nullopt;
}

/// Whether it has at most one row, or at most one column.
bool is_one_line(const Cluster& cluster) { return cluster.rows.range().max <= 1 || cluster.columns.range().max <= 1; }

/// Whether `single` has the shape of a reduction down the columns of the cluster's elements.
bool runs_down(const Graph& graph, const Cluster& cluster, const Cluster& single) {
  if (single.kind != Kind::reduction || FoldOp(graph[single.op()]).is_ranged()) return false;
  if (cluster.nested_axis() || single.nested_axis() || is_one_line(single)) return false;
  if (cluster.kind == Kind::pointwise) return cluster.columns == single.rows * single.columns;
  return cluster.kind == Kind::reduction && cluster.rows == single.columns && cluster.columns == single.rows &&
         !has_range(graph, cluster);
}

/// The earliest phase in which `single` has all that it reads from the cluster, which has these rows and columns. An
/// element that needs its row's total comes one phase after that total.
Legality first_phase(const Graph& graph, const Cluster& cluster, const Size& rows, const Size& columns,
                     const Cluster& single, const Survey& survey, Level level) {
  int phase = 0;
  for (Value v : single.reads) {
    const auto source = std::ranges::find(cluster.items, graph.producer(v), &Item::op);
    if (source == cluster.items.end()) continue;
    const bool is_per_row =
        source->level == Level::row || (graph[source->op].op == Op::reduce && cluster.kind == Kind::reduction);
    const bool is_broadcast = is_per_row && level != Level::row;
    if (source->level == Level::column) return "the totals of columns are whole only when this kernel has ended";
    if (cluster.kind == Kind::contraction && is_total(graph, cluster, *source))
      return "the totals of a product's rows are whole only when its kernel has ended";
    const auto is_in_thread = [&](const Survey::Read& read) {
      if (read.value != v) return true;
      if (!is_broadcast) return survey.is_at_own_position(read, graph);
      return read.is_exact && graph.type(v).numel() == rows &&
             read.position == (rows == 1 ? 0 : floor_div(survey.index, columns));
    };
    const bool is_surveyed = std::ranges::count(survey.reads, v, &Survey::Read::value) > 0;
    if ((!is_per_row && level == Level::row) || !is_surveyed || !std::ranges::all_of(survey.reads, is_in_thread))
      return "its user needs elements that other threads compute";
    phase = std::max(phase, source->phase + is_broadcast);
  }
  if (phase >= most_phases) return "one kernel makes only so many passes along a row";
  return Fit{level, phase};
}

/// Whether it is a second product of the cluster's left operand, as in a gated layer.
bool pairs_with(const Context& context, const Cluster& cluster, const Cluster& single) {
  const Graph& graph = context.graph;
  if (single.kind != Kind::contraction || products_of(graph, cluster).size() != 1) return false;
  const Node &first = graph[cluster.op()], &second = graph[single.op()];
  const std::optional<MatrixFields> fields = matrix_fields(graph, cluster.op(), context.target);
  return fields && fields == matrix_fields(graph, single.op(), context.target) && first.type == second.type &&
         ContractOp(first).left() == ContractOp(second).left();
}

const char* reason_not_to_share_kernel(const Context& context, const Cluster& cluster, const Cluster& single) {
  if (single.kind != Kind::pointwise && single.kind != Kind::reduction && !pairs_with(context, cluster, single))
    return "its user takes a kernel of another kind";
  if (cluster.kind != Kind::pointwise && cluster.kind != Kind::reduction && cluster.kind != Kind::scan &&
      cluster.kind != Kind::contraction && cluster.kind != Kind::chain)
    return "this kind of kernel takes in no work on its results";
  const auto nested = cluster.nested_axis(), other = single.nested_axis();
  const bool sums_columns = std::ranges::count(cluster.items, Level::column, &Item::level) > 0;
  if (other && ((nested && nested != other) || sums_columns))
    return "its user has an inner reduction of another length";
  if ((cluster.can_fail && single.needs_health) || (cluster.needs_health && single.can_fail))
    return "a variable is written only after the checks before it";
  return is_too_large(cluster, single) ? "one kernel for both would be too large" : nullptr;
}

/// Whether a reduction's results go back to the elements of their rows, as those of a softmax do.
bool is_broadcast_back(const Graph& graph, const Cluster& reduction) {
  constexpr Value farthest = 1024;
  Values derived = graph.results(reduction.op());
  for (Value v = derived.back() + 1; v < std::min<Value>(graph.size(), reduction.op() + farthest); ++v) {
    const auto is_derived = [&](Value x) { return std::ranges::binary_search(derived, x); };
    if (graph.type(v).kind != Type::Kind::tensor || std::ranges::none_of(graph[v].args, is_derived)) continue;
    if (graph.type(v).numel() == reduction.rows * reduction.columns) return true;
    if (graph.type(v).numel() == reduction.rows) derived.push_back(v);
  }
  return false;
}

/// For a reduction along the rows of a product's result, or down its columns.
Legality legality_in_epilogue(const Context& context, const Cluster& cluster, const Cluster& single) {
  const Graph& graph = context.graph;
  if (!matrix_fields(graph, cluster.op(), context.target)) return "only products on tensor cores take in reductions";
  const Size& width = graph.shape(cluster.op()).back();
  Legality found = "its user has other rows or columns";
  if (FoldOp(graph[single.op()]).is_ranged() || single.nested_axis()) return found;
  if (single.rows * single.columns != cluster.columns || is_one_line(single)) return found;
  if (single.columns == width) {
    found = first_phase(graph, cluster, single.rows, width, single, single.items[0].survey, Level::element);
    if (std::holds_alternative<Fit>(found))
      return is_broadcast_back(graph, single) ? "the kernel that uses its user's totals reads the same rows" : found;
  }
  if (single.rows != width) return found;
  Survey transposed = survey_transposed(context, single.op());
  found = first_phase(graph, cluster, single.columns, width, single, transposed, Level::column);
  if (Fit* fit = std::get_if<Fit>(&found)) fit->transposed = std::move(transposed);
  return found;
}

/// Whether each element reads only those results of the chain's kernel that its own thread holds.
bool follows_chain(const Graph& graph, const Cluster& cluster, const Survey& survey, bool is_per_row) {
  const Chain chain(graph[cluster.op()]);
  const Size width = is_per_row ? 1 : cluster.columns;
  const Size row = cluster.rows == 1 ? 0 : floor_div(survey.index, width);
  return std::ranges::all_of(survey.reads, [&](const Survey::Read& read) {
    const auto source = std::ranges::find(cluster.items, graph.producer(read.value), &Item::op);
    if (source == cluster.items.end()) return true;
    const bool is_of_row = source == cluster.items.begin()
                               ? read.value < Graph::result(cluster.op(), chain.first_product())
                               : source->level == Level::row;
    const Size own_row = row_in_order(chain.pair_shape(graph), source->axes_after_rows, row);
    const bool has_own_width = !is_per_row && graph.type(read.value).numel() == survey.domain;
    return read.is_exact && (is_of_row || has_own_width) &&
           rejoin(read.position) == rejoin(is_of_row ? own_row : own_row * width + mod(survey.index, width));
  });
}

/// For work on a chain's results, once for each row or for each element of its first product.
Legality legality_after_chain(const Context& context, const Cluster& cluster, const Cluster& single) {
  const Graph& graph = context.graph;
  const Survey& own = single.items[0].survey;
  const bool is_per_row = own.domain == cluster.rows;
  if (single.kind != Kind::pointwise || graph[single.op()].op == Op::tabulate)
    return "its user takes a kernel of another kind";
  if (!is_per_row && own.domain != cluster.rows * cluster.columns) return "its user has other rows or columns";
  const auto is_made_here = [&](Value v) {
    return std::ranges::count(cluster.items, graph.producer(v), &Item::op) > 0;
  };
  if (std::ranges::none_of(single.reads, is_made_here)) return "it needs nothing from this kernel";

  const Sizes& shape = Chain(graph[cluster.op()]).pair_shape(graph);
  const int batch = static_cast<int>(shape.size()) - 2;
  // The op may have moved some batch axes behind the rows, as when attention's heads are put side by side.
  for (int moved = 0; moved <= batch; ++moved) {
    const Sizes axes{product(head(shape, batch - moved)), product(part(shape, batch - moved, moved)), shape[batch],
                     is_per_row ? 1 : cluster.columns};
    Survey survey = moved == 0 ? own : survey_swapped(context, single.op(), axes);
    const auto is_surveyed = [&](Value v) {
      return !is_made_here(v) || std::ranges::count(survey.reads, v, &Survey::Read::value) > 0;
    };
    if (std::ranges::all_of(single.reads, is_surveyed) && follows_chain(graph, cluster, survey, is_per_row))
      return Fit{is_per_row ? Level::row : Level::element, 0, std::move(survey), moved};
  }
  return "its user needs elements that other threads compute";
}

/// Whether the surveyed op reads a result of the cluster, or reads a buffer at the same position as the cluster does.
bool reads_alike(const Graph& graph, const Cluster& cluster, const Survey& survey) {
  for (const Survey::Read& read : survey.reads) {
    if (read.position.is_constant()) continue;
    for (const Item& item : cluster.items) {
      if (item.op == graph.producer(read.value)) return true;
      for (const Survey::Read& other : item.survey.reads)
        if (other.value == read.value && other.position == read.position) return true;
    }
  }
  return false;
}

}  // namespace

Legality legality_of_joining(const Context& context, const Cluster& cluster, const Cluster& single) {
  const Graph& graph = context.graph;
  if (const char* reason = reason_not_to_share_kernel(context, cluster, single)) return reason;
  if (cluster.kind == Kind::chain) return legality_after_chain(context, cluster, single);
  if (cluster.kind == Kind::contraction && single.kind == Kind::reduction)
    return legality_in_epilogue(context, cluster, single);
  const Survey& survey = single.items[0].survey;
  const std::optional<Level> level = level_in(graph, cluster, single);
  Legality along = "its user has other rows or columns";
  if (level) along = first_phase(graph, cluster, cluster.rows, cluster.columns, single, survey, *level);
  if (!runs_down(graph, cluster, single) || (std::holds_alternative<Fit>(along) && reads_alike(graph, cluster, survey)))
    return along;

  Survey transposed = survey_transposed(context, single.op());
  if (!reads_alike(graph, cluster, transposed)) return along;
  Legality down = first_phase(graph, cluster, single.columns, single.rows, single, transposed, Level::column);
  if (Fit* fit = std::get_if<Fit>(&down)) {
    // Add the column sum to the last pass over the row, so that the row is not loaded again.
    fit->phase = std::max(fit->phase, cluster.phases() - 1);
    fit->transposed = std::move(transposed);
  }
  return down;
}

bool shares_memory(const Graph& graph, const Cluster& cluster, const Cluster& single) {
  const Values own = cluster.ops();
  return std::ranges::any_of(single.reads, [&](Value v) {
    return std::ranges::count(own, graph.producer(v)) > 0 ||
           (graph.rank(v) > 0 && std::ranges::count(cluster.reads, v) > 0);
  });
}

void with_joined(const Graph& graph, Cluster& cluster, const Cluster& single, const Fit& fit, FunctionRef<bool()> use) {
  const Values own = cluster.ops();
  // Saves the cluster without its items, whose surveys are costly to copy.
  std::vector<Item> items = std::exchange(cluster.items, {});
  const Cluster before = cluster;
  cluster.items = std::move(items);

  if (single.kind == Kind::reduction && cluster.kind != Kind::contraction) {
    cluster.kind = Kind::reduction;
    cluster.rows = fit.level == Level::column ? single.columns : single.rows;
    cluster.columns = fit.level == Level::column ? single.rows : single.columns;
  }
  for (Value v : single.reads)
    if (std::ranges::count(own, graph.producer(v)) + std::ranges::count(cluster.reads, v) == 0)
      cluster.reads.push_back(v);
  cluster.uses = joined(std::move(cluster.uses), single.uses);
  cluster.stores = joined(std::move(cluster.stores), single.stores);
  cluster.can_fail |= single.can_fail;
  cluster.needs_health |= single.needs_health;
  cluster.items.push_back(
      {single.op(), fit.transposed.value_or(single.items[0].survey), fit.level, fit.phase, fit.axes_after_rows});
  if (use()) return;

  items = std::move(cluster.items);
  items.pop_back();
  cluster = before;
  cluster.items = std::move(items);
}

}  // namespace tfc::compiler
