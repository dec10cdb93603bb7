#include "compiler/cluster/cluster.h"
#include "compiler/ir/op_views.h"

#include <fmt/core.h>

#include <algorithm>

namespace tfc::compiler {

using namespace ir;

Values Cluster::ops() const {
  Values all;
  for (const Item& item : items) all.push_back(item.op);
  return all;
}

std::optional<Size> Cluster::nested_axis() const {
  for (const Item& item : items)
    if (item.survey.nested_axis) return item.survey.nested_axis;
  return std::nullopt;
}

int Cluster::phases() const { return std::ranges::max(items, {}, &Item::phase).phase + 1; }

int64_t Cluster::cost() const {
  int64_t total = 1;
  for (const Item& item : items)
    if (item.level != Item::Level::row) total += item.survey.cost;
  return total;
}

size_t scanned_axis(const Graph& graph, Value scan) { return FoldOp(graph[scan]).scanned_axis(graph); }

Size elements_after_axis(const Graph& graph, Value scan) {
  return product(tail(graph.shape(graph[scan].args[0]), scanned_axis(graph, scan) + 1));
}

bool is_total(const Graph& graph, const Cluster& cluster, const Item& item) {
  return graph[item.op].op == Op::reduce &&
         (cluster.kind == Cluster::Kind::reduction || cluster.kind == Cluster::Kind::contraction);
}

Values reductions_of(const Graph& graph, const Cluster& cluster, int phase, Item::Level level) {
  Values folds;
  for (const Item& item : cluster.items)
    if (graph[item.op].op == Op::reduce && item.level == level && (phase < 0 || item.phase == phase))
      folds.push_back(item.op);
  return folds;
}

Values products_of(const Graph& graph, const Cluster& cluster) {
  Values products = cluster.ops();
  std::erase_if(products, [&](Value op) { return graph[op].op != Op::contract; });
  return products;
}

bool has_range(const Graph& graph, const Cluster& cluster) {
  const Values folds = reductions_of(graph, cluster);
  return !folds.empty() && FoldOp(graph[folds[0]]).is_ranged();
}

Size row_in_order(const Sizes& pair_shape, int axes_after_rows, const Size& row) {
  if (axes_after_rows == 0) return row;
  const size_t batch = pair_shape.size() - 2, before = batch - axes_after_rows;
  const Size inner = product(part(pair_shape, before, axes_after_rows));
  const Sizes index = unflatten(row, Sizes{product(head(pair_shape, before)), inner, pair_shape[batch]});
  return (index[0] * pair_shape[batch] + index[2]) * inner + index[1];
}

Values values_of(const Graph& graph, Value op) {
  return graph.type(op).kind == Type::Kind::tensor ? Values{op} : graph.results(op);
}

namespace {

bool may_overwrite(const Graph& graph, const Cluster& cluster, Value stored, Value read) {
  using enum Cluster::Kind;
  if (cluster.kind != pointwise && cluster.kind != reduction && cluster.kind != scan && cluster.kind != contraction)
    return false;
  // The library stores a whole product before the other items read anything.
  if (graph[stored].op == Op::contract) return false;
  const Size domain = cluster.rows * cluster.columns;
  if (graph.type(stored).numel() != domain || size_of(graph.dtype(stored)) != size_of(graph.dtype(read))) return false;
  bool is_read = false;
  for (const Item& item : cluster.items) {
    const bool is_in_last_pass =
        item.level == Item::Level::element && item.phase + 1 == cluster.phases() && graph[item.op].op != Op::reduce;
    if (item.op == graph.producer(stored) && !is_in_last_pass) return false;
    for (const Survey::Read& access : item.survey.reads) {
      if (access.value != read) continue;
      if (item.level == Item::Level::row || !item.survey.is_at_own_position(access, graph)) return false;
      is_read = true;
    }
  }
  return is_read;
}

void print(const Context& context, const Block& block, int indent, std::string& text) {
  constexpr const char* names[] = {"host",      "cond",    "loop",       "allocation",  "pointwise",
                                   "reduction", "scan",    "scatter",    "contraction", "chain",
                                   "launch",    "foreach", "collective", "agreement"};
  const auto list = [](const char* title, const Values& values) {
    std::string line = values.empty() ? "" : title;
    for (Value v : values) line += fmt::format(" %{}", v);
    return line;
  };
  for (const Cluster& cluster : block) {
    text += fmt::format("{:{}}{} [{}, {}]{}{}{}{}\n", "", indent, names[static_cast<int>(cluster.kind)],
                        to_string(cluster.rows), to_string(cluster.columns), list(":", cluster.ops()),
                        list("; reads", cluster.reads), list("; overwrites", cluster.overwrites),
                        list("; stores", cluster.stores));
    for (Value v : cluster.stores) {
      const auto reason = context.placement.reasons.find(context.graph.producer(v));
      if (reason == context.placement.reasons.end()) continue;
      text += fmt::format("{:{}}# %{} is stored: {}\n", "", indent + 2, v, reason->second);
    }
    for (const Block& inner : cluster.blocks) print(context, inner, indent + 2, text);
  }
}

}  // namespace

Values donors_for(const Graph& graph, const Cluster& cluster, Value stored) {
  Values donors = cluster.reads;
  std::erase_if(donors, [&](Value read) { return !may_overwrite(graph, cluster, stored, read); });
  return donors;
}

std::string to_string(const Context& context, const Block& block) {
  std::string text;
  print(context, block, 0, text);
  return text;
}

}  // namespace tfc::compiler
