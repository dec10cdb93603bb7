#include "compiler/transform/chain/pair_space.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/ir/widening.h"
#include "compiler/transform/chain/chains.h"

namespace tfc::ir {
namespace {

bool acts_on_elements(Op op) { return is_elementwise(op) || op == Op::guard; }
bool only_rearranges(Op op) { return op == Op::reshape || op == Op::transpose; }
bool is_short_enough(const Size& row) { return row.range().max <= longest_chained_row; }

/// Goes from a product to everything that uses it, and from there back to other products.
class SpaceFinder {
 public:
  SpaceFinder(const Graph& graph, const std::vector<Values>& users, PairSpace& space)
      : graph_(graph), users_(users), space_(space), axes_(space.axes) {}

  void flood(Value contract) {
    // These bound a kernel's code, and the time that the search takes.
    constexpr size_t most_values = 400, most_products = 4;
    region_ = graph_[contract].parent;
    if (!add_product(contract, axes_.add(graph_.shape(contract)))) refuse("its axes cannot be told apart");
    while (!pending_.empty() && space_.refusal.empty()) {
      const Value v = pending_.back();
      pending_.pop_back();
      for (Value user : users_[v]) follow(v, user);
      if (space_.layouts.size() > most_values || space_.products.size() > most_products)
        refuse("the work on it is too long for one kernel");
    }
  }

  void refuse(std::string reason) {
    if (space_.refusal.empty()) space_.refusal = std::move(reason);
  }

 private:
  void refuse_user(Value user) {
    refuse(fmt::format("a chain of products cannot hold the {} on line {}", info(graph_[user].op).name,
                       graph_[user].where.line));
  }

  void add_value(Value v, const Axes& layout) {
    const auto [entry, is_new] = space_.layouts.emplace(v, layout);
    if (is_new) pending_.push_back(v);
    if (axes_.finest(entry->second) != axes_.finest(layout)) refuse("it is combined with a transpose of itself");
  }

  bool add_product(Value contract, const Axes& layout) {
    const std::optional<AxisGroups> groups = axes_.grouped(layout, graph_.shape(contract));
    if (!groups) return false;
    const size_t batch = groups->size() - 2;
    const Size& depth = graph_.shape(ContractOp(graph_[contract]).left()).back();
    space_.products[contract] = {concatenated(head(*groups, batch)), (*groups)[batch], groups->back(),
                                 axes_.add({depth})};
    add_value(contract, layout);
    return true;
  }

  /// Takes in an operand that is made from another product with the same rows and columns. Gives whether it did.
  bool adopt(Value v, const Axes& layout, int depth = 0) {
    constexpr int deepest = 24;
    if (space_.has(v)) {
      add_value(v, layout);
      return true;
    }
    const Node& node = graph_[v];
    if (node.parent != region_ || node.type.rank() == 0 || depth == deepest || !tried_.insert(v).second) return false;
    if (node.op == Op::contract) return could_be_dots(v) && add_product(v, layout);
    bool has_product = false;
    if (acts_on_elements(node.op))
      for (Value x : node.args) has_product |= adopt(x, layout, depth + 1);
    if (only_rearranges(node.op))
      if (const std::optional<Axes> before = axes_.before_view(graph_, v, layout))
        has_product = adopt(node.args[0], *before, depth + 1);
    if (has_product) add_value(v, layout);
    return has_product;
  }

  bool could_be_dots(Value contract) const {
    const Values& operands = graph_[contract].args;
    return is_float(graph_.dtype(contract)) && is_short_enough(graph_.shape(operands[0]).back()) &&
           std::ranges::none_of(operands, [&](Value x) { return space_.has(x); });
  }

  void follow(Value v, Value user) {
    if (user == no_value || graph_[user].parent != region_) {
      space_.is_needed_whole = true;
      return refuse("it is a result, or a loop or branch uses it");
    }
    const Node& node = graph_[user];
    const Axes layout = space_.layouts.at(v);
    if (acts_on_elements(node.op)) {
      add_value(user, layout);
      for (Value x : node.args) adopt(x, layout);
    } else if (only_rearranges(node.op)) {
      const std::optional<Axes> after = axes_.after_view(graph_, user, layout);
      if (!after) return refuse("a reshape mixes its rows with its columns");
      add_value(user, *after);
    } else if (std::ranges::count(space_.sinks, user, &PairSpace::Sink::op) == 0) {
      add_sink(v, user, layout);
    }
  }

  void add_sink(Value v, Value user, const Axes& layout) {
    const Node& node = graph_[user];
    const std::optional<AxisGroups> groups = axes_.grouped(layout, graph_.shape(v));
    if (!groups) return refuse("a reshape mixes its rows with its columns");
    if (node.op == Op::contract && is_float(node.type.dtype)) {
      const Axes &down = (*groups)[groups->size() - 2], &across = groups->back();
      const bool is_left = v == ContractOp(node).left();
      space_.sinks.push_back({user, is_left ? across : down, is_left ? down : across});
    } else if (node.op == Op::reduce && !FoldOp(node).is_ranged() && std::ranges::count(FoldOp(node).inputs(), v) > 0) {
      for (Value x : FoldOp(node).inputs()) adopt(x, layout);
      if (only_feeds_scatter(user)) return add_value(Graph::result(user, 0), axes_.without(layout, groups->back()));
      space_.sinks.push_back({user, groups->back()});
    } else if (node.op == Op::scatter && v == ScatterOp(node).updates() && ScatterOp(node).how() == Atomic::add) {
      space_.sinks.push_back({.op = user, .reduced = {}, .is_in_blocks = true});
    } else {
      refuse_user(user);
    }
  }

  /// Whether it sums over the batch alone, for a scatter, as the gradient of a gathered bias does.
  bool only_feeds_scatter(Value reduce) {
    const FoldOp sum(graph_[reduce]);
    if (sum.combiner() != Op::add || !space_.has(sum.input())) return false;
    const Axes summed = axes_.grouped(space_.layouts.at(sum.input()), graph_.shape(sum.input())).value().back();
    if (!axes_.without(summed, space_.products.begin()->second.batch).empty()) return false;
    for (Value v = Graph::result(reduce, 0); users_[v].size() == 1 && users_[v][0] != no_value; v = users_[v][0]) {
      const Op op = graph_[users_[v][0]].op;
      if (op != Op::cast && !only_rearranges(op)) return op == Op::scatter;
    }
    return false;
  }

  const Graph& graph_;
  const std::vector<Values>& users_;
  PairSpace& space_;
  NamedAxes& axes_;
  RegionId region_ = 0;
  Values pending_;
  std::set<Value> tried_;
};

/// The axes that come from the same operand as `axis` in every product, or from the opposite operand in every one.
Axes on_side_of(const PairSpace& space, int axis, bool is_opposite) {
  const NamedAxes& axes = space.axes;
  Axes found = axes.finest(space.layouts.at(space.products.begin()->first));
  for (const auto& [op, product] : space.products) {
    if (!axes.common({axis}, product.batch).empty()) return {};
    const bool is_left = !axes.common({axis}, product.left).empty();
    found = axes.common(found, is_left != is_opposite ? product.left : product.right);
  }
  return found;
}

/// Chooses the sink's orientation, and gives whether there is one. The columns are the longest set of reduced axes that
/// come from one side of every product.
bool orient(const Graph& graph, const PairSpace& space, PairSpace::Sink& sink) {
  const NamedAxes& axes = space.axes;
  const Axes all = axes.finest(space.layouts.at(space.products.begin()->first));
  const auto length = [&](const Axes& some) { return graph.typical(axes.extent(some)); };
  Orientation& chosen = sink.orientation;
  const Axes reduced = axes.common(all, sink.reduced);
  // Among equals the last wins, so that a sum over both sides runs the same way as one over the columns.
  for (const int axis : reduced) {
    const Axes columns = axes.common(on_side_of(space, axis, false), reduced);
    if (columns.empty() || (!chosen.columns.empty() && length(columns) < length(chosen.columns))) continue;
    chosen.columns = columns;
    chosen.rows = on_side_of(space, axis, true);
  }
  const bool is_product = graph[sink.op].op == Op::contract;
  if (is_product) chosen.rows = axes.common(chosen.rows, sink.free);
  if (chosen.columns.empty()) {
    if (is_product || (graph[sink.op].op == Op::reduce && FoldOp(graph[sink.op]).combiner() != Op::add)) return false;
    const Axes& across = space.products.begin()->second.right;
    if (across.empty()) return false;
    const int innermost = axes.finest(across).back();
    chosen.columns = on_side_of(space, innermost, false);
    chosen.rows = on_side_of(space, innermost, true);
    sink.is_in_blocks = true;
  }
  for (const int axis : axes.without(all, joined(chosen.rows, chosen.columns))) chosen.batch.push_back({axis});
  return !chosen.columns.empty();
}

bool is_step_function(const Graph& graph, const Node& node) {
  constexpr Op steps[] = {Op::floor, Op::ceil, Op::trunc, Op::round, Op::fmod, Op::bitcast};
  if (node.args.empty() || !is_float(graph.dtype(node.args[0]))) return false;
  if (info(node.op).gives == OpInfo::Gives::truth)
    return !graph.constant(node.args[0]) && !graph.constant(node.args[1]);
  return std::ranges::count(steps, node.op) > 0 || (node.op == Op::cast && !is_float(node.type.dtype));
}

void find_exact_values(const Graph& graph, PairSpace& space) {
  const auto keep_operands = [&](const Node& node) {
    for (Value x : node.args)
      if (space.has(x)) space.exact.insert(x);
  };
  for (const PairSpace::Sink& sink : space.sinks)
    if (!graph[sink.op].regions.empty()) keep_operands(graph[sink.op]);
  for (auto entry = space.layouts.rbegin(); entry != space.layouts.rend(); ++entry)
    if (space.exact.contains(entry->first) || is_step_function(graph, graph[entry->first]))
      keep_operands(graph[entry->first]);
}

/// Whether every use of v rounds it to `half`, perhaps after views and sums, so that nothing sees its further digits.
bool ends_rounded(const Graph& graph, const std::vector<Values>& users, Value v, DType half, int depth = 0) {
  constexpr int deepest = 12;
  if (graph.type(v).kind == Type::Kind::tensor && graph.dtype(v) == half) return true;
  const auto rounds_it = [&](Value user) {
    if (user == no_value) return false;
    const Op op = graph[user].op;
    const bool is_sum = op == Op::add || (op == Op::reduce && FoldOp(graph[user]).combiner() == Op::add);
    const bool passes_it_on = is_sum || is_view(op) || op == Op::cast || op == Op::result;
    return passes_it_on && ends_rounded(graph, users, user, half, depth + 1);
  };
  return depth < deepest && std::ranges::all_of(users[v], rounds_it);
}

std::optional<DType> common_half(const Graph& graph, const std::vector<Values>& users, const PairSpace& space) {
  const DType half = exact_dtype_of(graph, graph[space.products.begin()->first].args[0]);
  bool holds = is_half(half);
  for (const auto& [op, product] : space.products)
    for (Value x : graph[op].args) holds &= exact_dtype_of(graph, x) == half && graph.dtype(op) != f64;
  for (const PairSpace::Sink& sink : space.sinks)
    if (graph[sink.op].op == Op::contract)
      holds &= exact_dtype_of(graph, space.weights_and_values(graph, sink.op).second) == half &&
               graph.dtype(sink.op) != f64 && ends_rounded(graph, users, sink.op, half);
  return holds ? std::optional(half) : std::nullopt;
}

/// Why the space cannot be chained, or nothing. It also orients each sink.
std::string reason_against(const Graph& graph, PairSpace& space) {
  const auto is_pair = [&](Value x) { return space.has(x); };
  const auto too_long = [&](const char* what, const Size& row) {
    return fmt::format("a chain of products takes a {} of up to {}, and this one's may be {}", what,
                       longest_chained_row, row.range().max);
  };
  const DType wide = accumulator_of(graph.dtype(space.products.begin()->first));
  for (const auto& [op, product] : space.products) {
    const Size depth = space.axes.extent(product.depth);
    if (!is_short_enough(depth)) return too_long("depth", depth);
    if (std::ranges::any_of(graph[op].args, is_pair)) return "it is combined with a product of itself";
    if (accumulator_of(graph.dtype(op)) != wide) return "its products differ in precision";
  }
  for (PairSpace::Sink& sink : space.sinks) {
    const Node& node = graph[sink.op];
    if (node.op == Op::contract) {
      if (std::ranges::all_of(node.args, is_pair)) return "it is multiplied by itself as a matrix";
      const Size width = node.type.shape[node.type.rank() - (is_pair(node.args[0]) ? 1 : 2)];
      if (!is_short_enough(width)) return too_long("width", width);
      if (accumulator_of(node.type.dtype) != wide) return "its products differ in precision";
    }
    const bool has_other_use = node.op == Op::scatter && std::ranges::count_if(node.args, is_pair) > 1;
    if (has_other_use || !orient(graph, space, sink))
      return fmt::format("the {} on line {} runs along neither its rows nor its columns", info(node.op).name,
                         node.where.line);
    if (sink.is_in_blocks && !space.exact.empty())
      return "it is compared with other values, so no second kernel may round it otherwise";
  }
  return "";
}

}  // namespace

PairSpace PairSpace::around(const Graph& graph, const std::vector<Values>& users, Value contract) {
  PairSpace space;
  SpaceFinder(graph, users, space).flood(contract);
  if (!space.refusal.empty()) return space;
  find_exact_values(graph, space);
  space.refusal = reason_against(graph, space);
  if (space.refusal.empty()) space.half = common_half(graph, users, space);
  return space;
}

std::pair<Value, Value> PairSpace::weights_and_values(const Graph& graph, Value contract) const {
  const ContractOp product(graph[contract]);
  return has(product.left()) ? std::pair(product.left(), product.right()) : std::pair(product.right(), product.left());
}

}  // namespace tfc::ir
