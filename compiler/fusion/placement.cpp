// Placement makes two passes over the graph:
//
//   1. Backwards, `propagate_demand` realises what must have a buffer (required_buffers.h), and tells each operand
//      how often its elements would be computed if it were inlined (demand.h).
//   2. Forwards, `decide` adds up what one inlined element costs, and realises the value if storing it is cheaper than
//      repeating that work.

#include "compiler/fusion/placement.h"

#include <algorithm>
#include <utility>

#include "compiler/fusion/demand.h"
#include "compiler/fusion/operand_demands.h"
#include "compiler/fusion/pair_values.h"
#include "compiler/fusion/prices.h"
#include "compiler/fusion/required_buffers.h"
#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"

namespace tfc::compiler {
namespace {

using namespace ir;

// Past these, an expression is cut whatever it costs, to bound a kernel's size, its arguments and the stack.
constexpr double most_instructions = 1500, most_loads = 48, most_repeated_instructions = 200;
constexpr int most_depth = 200;
constexpr size_t most_paths = 8;

/// What one element of a value costs, with all the operands that are inlined into it.
struct Cost {
  double instructions = 0, loads = 0;
  double bytes = 0;      ///< That come from memory. The elements of a broadcast share theirs.
  double footprint = 0;  ///< The elements of the largest buffer that it reads.
  int depth = 0;
  bool has_nested = false;  ///< Whether a nested reduction is among those operands.
  /// Op::chain or Op::reduce, if the value is elementwise work on the results of one, and otherwise Op::param. That
  /// op's kernel could store the value without another launch.
  Op source_op = Op::param;
  int element_bytes = 0;  ///< The widest dtype that it reads from a buffer, not counting broadcast ones.
};

bool only_moves(Op op) { return is_affine_view(op) || op == Op::roll; }

/// Whether it runs as steps of the Plan.
bool is_host_region(const Graph& graph, RegionId region) {
  for (; region > 0; region = graph.regions[region].parent)
    if (graph.regions[region].kind == Region::Kind::thread || graph.regions[region].kind == Region::Kind::member)
      return false;
  return true;
}

class Placer {
 public:
  Placer(const Specialised& program, const TargetInfo& target, const Values& overruled)
      : graph_(program.graph),
        overruled_(overruled),
        prices_(target),
        result_{host_values(program), flags(), flags(), flags(), flags(), {}},
        demands_(graph_.size()),
        users_(graph_.size()),
        last_users_(graph_.size()),
        last_kernels_(graph_.size()),
        costs_(graph_.size()),
        feeds_update_(flags()),
        is_shared_by_rows_(flags()),
        pairs_(graph_),
        operand_demands_(graph_, target, pairs_),
        buffers_(graph_, target, operand_demands_, result_),
        is_host_region_(graph_.regions.size()) {
    for (size_t region = 0; region < is_host_region_.size(); ++region)
      is_host_region_[region] = is_host_region(graph_, static_cast<RegionId>(region));
    for (Value v = 0; v < graph_.size(); ++v) {
      if (graph_[v].op == Op::contract) products_.push_back(v);
      if (graph_[v].op == Op::scatter) first_scatters_.emplace(storage_of(graph_, graph_[v].args[0]), v);
    }
  }

  Placement run() {
    for (Value v : graph_.root().results) buffers_.pin(v);
    for (Value v = graph_.size(); v-- > 0;)
      if (is_host_region_[graph_[v].parent]) propagate_demand(v);
    for (Value v = 0; v < graph_.size(); ++v)
      if (is_host_region_[graph_[v].parent]) decide(v);
    return std::move(result_);
  }

 private:
  std::vector<bool> flags() const { return std::vector<bool>(graph_.size()); }
  double elements(Value v) const { return typical_elements(graph_, v); }

  // The backward pass.

  bool can_be_inlined(Value v) const {
    const Node& node = graph_[v];
    if (node.op == Op::reduce) {
      const Size& length = graph_.shape(node.args[0]).back();
      return length.is_constant() && length.constant() <= longest_short_axis;
    }
    return is_elementwise(node.op) || is_view(node.op) || node.op == Op::gather || node.op == Op::guard ||
           node.op == Op::dots || needs_no_buffer(node.op);
  }

  void add_demand(Value v, Demand demand) {
    v = graph_.producer(v);
    Demands& all = demands_[v];
    if (std::ranges::find(all, demand.path, &Demand::path) == all.end() && all.size() < most_paths)
      all.push_back(demand);
  }

  /// Whether inlining it would compute an element more than once.
  bool is_recomputed(Value v) const {
    constexpr double just_over_once = 1.001;
    return demands_[v].size() > 1 || (!demands_[v].empty() && demands_[v][0].ratio > just_over_once);
  }

  void propagate_demand(Value v) {
    const Node& node = graph_[v];
    if (node.op == Op::result) return;
    buffers_.pin_operands(v);
    const bool is_asked_once = !result_.realised[v] && !is_recomputed(v) && !demands_[v].empty();
    result_.nested[v] =
        node.op == Op::reduce && !can_be_inlined(v) && is_asked_once && can_nest(graph_, v, demands_[v][0]);
    if (!can_be_inlined(v) && !result_.nested[v]) result_.realised[v] = true;
    // A kernel that updates a variable must not be the one to find a failure.
    const bool can_fail = node.op == Op::guard || (node.op == Op::gather && bounds_of(node) == Bounds::error);
    if (feeds_update_[v] && can_fail) result_.realise(v, "it can fail, and a variable's update depends on it");
    if (would_outlive_table(v)) result_.realise(v, "a scatter overwrites what it is read from");
    const bool is_passed_through =
        (only_moves(node.op) && !result_.reasons.contains(v)) || needs_no_buffer(node.op) || result_.on_host[v];
    result_.loaded[v] = result_.realised[v] && !is_passed_through;
    if (node.op == Op::cond || node.op == Op::loop || node.op == Op::read_size) return;
    if (result_.on_host[v]) return;

    if (is_affine_view(node.op) && graph_.rank(node.args[0]) > 0) {
      const bool is_shared =
          node.op == Op::broadcast ? graph_.shape(node.args[0]).back() != 1 : bool{is_shared_by_rows_[v]};
      if (is_shared) is_shared_by_rows_[node.args[0]] = true;
    }
    const Demand own{hash_combine(0, v), 1};
    // A value that is or may yet be realised asks for its operands once. Any other passes its users' demands on.
    const bool may_be_realised = result_.realised[v] || (is_recomputed(v) && !pairs_.has(v));
    Demands demands = may_be_realised && !is_passed_through ? Demands{own} : demands_[v];
    if (is_passed_through && result_.realised[v]) demands.push_back(own);
    const bool updates = (feeds_update_[v] && !result_.loaded[v]) || updates_variable(v);
    const auto use = [&](Value x, FunctionRef<Demand(Demand)> map) {
      const Value operand = graph_.producer(x);
      const Value kernel = result_.loaded[v] ? v : last_kernels_[v];
      users_[operand] += 1;
      last_users_[operand] = std::max(last_users_[operand], v);
      last_kernels_[operand] = std::max(last_kernels_[operand], kernel);
      if (updates) feeds_update_[operand] = true;
      for (const Demand& demand : demands) add_demand(x, across_loops(map(demand), v, x));
    };
    const bool takes_buffers = node.op == Op::launch || node.op == Op::foreach || node.op == Op::collective;
    const size_t first_inlined = node.op == Op::scatter ? 1 : 0;  // A scatter takes its table's buffer.
    for (size_t i = first_inlined; i < node.args.size() && !takes_buffers; ++i)
      use(node.args[i], [&](const Demand& demand) {
        return with_lanes(graph_, v, i, demand, operand_demands_.on_operand(v, i, demand));
      });
    for (Value x : graph_.captures(v)) use(x, [&](Demand) { return Demand{own.path, capture_ratio(v, x), false}; });
  }

  /// Whether `v` is a small read of a tensor that a scatter overwrites before the last kernel that uses `v`. Inlined,
  /// the read would keep the old tensor alive, and the scatter would have to copy all of it.
  bool would_outlive_table(Value v) const {
    const Node& node = graph_[v];
    if (node.op != Op::gather && node.op != Op::slice) return false;
    const Value table = view_chain(graph_, node.args[0]).source;
    const auto scatter = first_scatters_.find(table);
    constexpr double largest_share = 0.25;
    if (scatter == first_scatters_.end()) return false;
    const bool spans_scatter = v < scatter->second && last_kernels_[v] >= scatter->second;
    return spans_scatter && elements(v) <= largest_share * elements(table) &&
           (node.op == Op::gather || !leads_only_to_gathers(v));
  }
  bool leads_only_to_gathers(Value view) const {
    return users_[view] == 1 && graph_[last_users_[view]].op == Op::gather && graph_[last_users_[view]].args[0] == view;
  }

  /// Whether it is a write to a variable, which `protect_variables` has made conditional on Op::healthy.
  bool updates_variable(Value v) const {
    const Node& node = graph_[v];
    const auto is_healthy = [&](Value x) { return graph_[x].op == Op::healthy; };
    if (node.op != Op::scatter) return node.op == Op::select && is_healthy(node.args[0]);
    const Value mask = ScatterOp(node).mask();
    return is_healthy(mask) || std::ranges::any_of(graph_[mask].args, is_healthy);
  }

  /// A guess at how often a region reads each element of a value that it captures. It may read them in any order.
  double capture_ratio(Value op, Value captured) const {
    return graph_.rank(captured) == 0 ? 1024 : std::max(4.0, elements(op) / elements(captured));
  }

  /// A value from outside a loop would be computed in each round.
  Demand across_loops(Demand demand, Value user, Value x) const {
    for (RegionId r = graph_[user].parent; r != graph_[x].parent && r > 0; r = graph_.regions[r].parent)
      if (graph_.regions[r].kind == Region::Kind::loop) return {demand.path, demand.ratio * typical_rounds, false};
    return demand;
  }

  // The forward pass.

  void decide(Value v) {
    const Node& node = graph_[v];
    if (node.op == Op::result) {
      result_.loaded[v] = result_.loaded[node.args[0]];
      return;
    }
    if (result_.on_host[v] || needs_no_buffer(node.op)) return;
    if (!result_.loaded[v]) {
      costs_[v] = inlined_cost(v);
      if (const char* reason = reason_to_realise(v)) {
        result_.realise(v, reason);
        result_.loaded[v] = true;
      }
    }
    if (!result_.loaded[v]) return;
    unnest(v);
    costs_[v] = {.loads = 1,
                 .bytes = 1.0 * size_of(graph_.dtype(graph_[v].results > 0 ? Graph::result(v, 0) : v)),
                 .footprint = elements(v),
                 .source_op = node.op == Op::chain || node.op == Op::reduce ? node.op : Op::param};
    costs_[v].element_bytes = static_cast<int>(costs_[v].bytes);
  }

  /// Realises the reductions that are nested in `v`. Now that `v` has a kernel of its own, no outer reduction's lanes
  /// are there to compute them together.
  void unnest(Value v) {
    if (!std::exchange(costs_[v].has_nested, false)) return;
    if (!result_.nested[v]) {
      for (Value x : graph_[v].args) unnest(graph_.producer(x));
      return;
    }
    result_.nested[v] = false;
    result_.realised[v] = true;
    for (Value x : joined({v}, graph_.results(v))) result_.loaded[x] = true;
  }

  bool has_strided_inner_axis(Value view) const {
    const AffineView runs = affine_view(graph_, view).coalesced();
    return !runs.strides.empty() && runs.strides.back() != 1 && runs.strides.back() != 0 &&
           runs.shape.back().range().max > longest_short_axis;
  }

  /// Users on one path share an operand's cost, so that what a graph computes once is counted once.
  Cost inlined_cost(Value v) const {
    const Node& node = graph_[v];
    const bool is_unrolled = node.op == Op::reduce && !result_.nested[v];
    const double copies = is_unrolled ? static_cast<double>(graph_.shape(node.args[0]).back().constant()) : 1;
    // A view with a stride along its innermost axis costs divisions, or on a CPU a gather.
    const bool scatters =
        is_affine_view(node.op) && node.op != Op::reshape && node.op != Op::broadcast && has_strided_inner_axis(v);
    constexpr double strided_view_cost = 4;
    Cost cost{.instructions = scatters ? strided_view_cost : info(node.op).cost * copies,
              .has_nested = result_.nested[v]};
    for (Value arg : node.args) {
      const Value x = graph_.producer(arg);
      const Cost& part = costs_[x];
      // The elements of a gathered block share its indices.
      const double elements_per_index =
          node.op == Op::gather && arg != node.args[0] ? std::max(elements(v) / elements(arg), 1.0) : 1;
      const double share =
          copies / elements_per_index * std::min(1.0, static_cast<double>(demands_[x].size()) / std::max(users_[x], 1));
      const double spread = node.op == Op::broadcast || graph_.rank(arg) == 0 ? elements(v) / elements(arg) : 1;
      cost.instructions += share * part.instructions;
      cost.loads += share * part.loads;
      cost.bytes += share * part.bytes / spread;
      cost.footprint = std::max(cost.footprint, part.footprint);
      cost.depth = std::max(cost.depth, part.depth + 1);
      cost.has_nested |= part.has_nested;
      if (cost.source_op == Op::param && (is_elementwise(node.op) || is_affine_view(node.op)))
        cost.source_op = part.source_op;
      if (spread == 1) cost.element_bytes = std::max(cost.element_bytes, part.element_bytes);
    }
    return cost;
  }

  /// Null if the value stays inlined.
  const char* reason_to_realise(Value v) {
    const Cost& cost = costs_[v];
    if (pairs_.has_dots(v)) return nullptr;
    if (cost.depth > most_depth && graph_[v].op != Op::reshape) return "its expression is too deep";
    if (only_moves(graph_[v].op)) return nullptr;
    if (cost.instructions > most_instructions || cost.loads > most_loads) return "its expression is too large";
    if (pairs_.has(v)) return nullptr;
    if (cost.source_op == Op::chain && graph_[v].op == Op::cast && is_half(graph_.dtype(v)))
      return "a chain's sums would take twice its bytes";
    // `copies` counts the users that would each compute an element, and `repeats` how often they would compute it
    // again.
    double copies = result_.realised[v], repeats = 0;
    bool is_certain = true;
    for (const Demand& demand : demands_[v]) {
      copies += std::min(demand.ratio, 1.0);
      repeats += std::max(demand.ratio - 1, 0.0);
      is_certain &= demand.is_certain;
    }
    const double size = elements(v), paths = static_cast<double>(demands_[v].size());
    if ((paths - 1) * (cost.instructions + cost.loads) > most_instructions / 4)
      return "its users would repeat a large expression";
    // A value for all pairs of its inputs is far larger than those, so not storing it is worth much repeated work.
    const bool is_outer_product = size > 16 * cost.footprint && size > 1 << 20;
    const double memory = prices_.byte * size_of(graph_.dtype(graph_[v].results > 0 ? Graph::result(v, 0) : v));
    // Users in one kernel, as in a stencil, find in the cache what the first of them has read.
    constexpr double uncached_share = 0.75;
    const double reading = is_outer_product ? 0 : uncached_share * prices_.byte * cost.bytes;
    const double computing = cost.instructions + cost.loads + reading;
    double storing_penalty = stays_widened_across_products(v) ? 2 : 1;
    if (is_outer_product) storing_penalty = 8;
    if (is_cheaper_stored(v, (copies - 1) * computing, memory * (1 + copies) * storing_penalty))
      return "several users would each compute it";
    if (cost.source_op == Op::reduce && repeats > 0 && cost.loads > 1 && is_shared_by_rows_[v])
      return "each row would load its parts again";
    // The work beyond what hides behind the waits for memory.
    const double surplus = cost.instructions + 2 * std::max(cost.loads - 1, 0.0) -
                           (graph_.rank(v) == 0 ? prices_.hidden_scalar : prices_.hidden_compute);
    if (repeats > 0 && cost.instructions > most_repeated_instructions) return "costly work would be repeated";
    if (is_cheaper_stored(v, repeats * surplus, 2 * memory + (is_certain ? prices_.launch / size : 0)))
      return "costly work would be repeated";
    return nullptr;
  }

  /// Whether `v` has a wider dtype than what it is computed from, and a product runs before its last user. So an f32
  /// activation of a layer in halves would, if it were stored, hold twice the memory until the backward pass.
  bool stays_widened_across_products(Value v) const {
    const auto next = std::ranges::upper_bound(products_, v);
    const int made_of = costs_[v].element_bytes;
    return graph_[v].results == 0 && made_of > 0 && made_of < size_of(graph_.dtype(v)) && next != products_.end() &&
           *next < last_users_[v];
  }

  /// Compares the two prices of one element. Records a close call, and reverses it if the caller has overruled it.
  bool is_cheaper_stored(Value v, double to_repeat, double to_store) {
    // Prices know nothing of the kernels that the value would be part of, and so may be off by this factor.
    constexpr double margin = 2;
    if (to_repeat > margin * to_store || to_store > margin * to_repeat) return to_repeat > to_store;
    result_.close_calls.push_back({v, std::max(to_repeat, to_store) * elements(v) / prices_.instruction_rate});
    return (to_repeat > to_store) != (std::ranges::count(overruled_, v) > 0);
  }

  const Graph& graph_;
  const Values& overruled_;
  Prices prices_;
  Placement result_;
  std::vector<Demands> demands_;
  std::vector<int> users_;
  Values last_users_;
  Values last_kernels_;  ///< The last op with a kernel that would compute it, if it were inlined.
  std::unordered_map<Value, Value> first_scatters_;  ///< The first scatter into each buffer.
  Values products_;                                  ///< In ascending order.
  std::vector<Cost> costs_;
  std::vector<bool> feeds_update_;  ///< Whether it would be inlined into a write to a variable.
  /// Whether a broadcast repeats all of it in each row, as it does a vector that a matrix multiplies.
  std::vector<bool> is_shared_by_rows_;
  PairValues pairs_;
  OperandDemands operand_demands_;
  RequiredBuffers buffers_;
  std::vector<bool> is_host_region_;  ///< By region.
};

}  // namespace

Placement place(const Specialised& program, const TargetInfo& target, const Values& overruled) {
  return Placer(program, target, overruled).run();
}

}  // namespace tfc::compiler
