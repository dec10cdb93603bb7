// A backward pass finds how often each value would be computed if it were inlined. A forward pass adds up what that
// would cost, and realises a value where memory is cheaper.

#include "compiler/fusion/placement.h"

#include <algorithm>
#include <utility>

#include "compiler/fusion/demand.h"
#include "compiler/fusion/pair_values.h"
#include "compiler/ir/affine_view.h"
#include "compiler/ir/chain_op.h"
#include "compiler/ir/op_views.h"
#include "compiler/schedule/product/operand_layout.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// The estimate's figures, in instructions on one element. Placement comes before there are clusters to ask about.
struct Prices {
  explicit Prices(const TargetInfo& target) {
    const Machine& machine = target.machine;
    instruction_rate = machine.processors * machine.instruction_rate * target.subgroup_size;
    // A kernel that waits for memory does half as much arithmetic meanwhile for next to nothing.
    // A CPU also reads each line that it is about to write.
    byte = instruction_rate / machine.memory_rate / 2 * (target.is_gpu ? 1 : 1.5);
    launch = instruction_rate * machine.launch_seconds / (target.is_gpu ? 4 : 16);
    hidden_compute = 2.5 * byte;
    scalar_reuse = target.is_gpu ? 8 : 1024;
    tile = target.is_gpu ? 32 : 128;
    hidden_scalar = target.is_gpu ? 24 : 100;
  }

  double instruction_rate;  ///< Of the whole machine.
  double byte;              ///< Reading or writing it.
  double launch;            ///< A whole extra kernel.
  double hidden_compute;    ///< What a kernel that waits for memory computes for free.
  double scalar_reuse;      ///< How many elements share one evaluation of a scalar.
  double tile;              ///< How many products share one evaluation of a contraction's operand.
  double hidden_scalar;     ///< What a scalar's evaluation may cost unnoticed.
};

// Past these, an expression is cut whatever it costs, to bound a kernel's size, its arguments and the stack.
constexpr double most_instructions = 1500, most_loads = 48, most_repeated_instructions = 200;
constexpr int most_depth = 200;
constexpr size_t most_paths = 8;

/// Of one element, if it is inlined.
struct Cost {
  double instructions = 0, loads = 0;
  double bytes = 0;      ///< That come from memory. The elements of a broadcast share theirs.
  double footprint = 0;  ///< The elements of the largest buffer that it reads.
  int depth = 0;
  bool has_nested = false;
  /// The chain or reduce of whose results it is made, element by element. That op's kernel can store it for nothing.
  Op follows = Op::param;
  int element_bytes = 0;  ///< The most of any buffer that it reads, unless through a broadcast.
};

bool only_moves(Op op) { return is_affine_view(op) || op == Op::roll; }

/// Whether it runs as steps of the Plan.
bool is_host_region(const Graph& graph, RegionId region) {
  for (; region > 0; region = graph.regions[region].parent)
    if (graph.regions[region].kind == Region::Kind::thread || graph.regions[region].kind == Region::Kind::member)
      return false;
  return true;
}

/// What must be stored for the operand to be a strided matrix in memory: the source of its views, or else itself.
Value library_operand(const Graph& graph, Value operand) {
  const auto [source, view] = view_chain(graph, operand);
  const size_t batch = view.shape.size() - 2;
  const auto spans = [&](size_t inner, size_t outer) {
    return view.strides[inner] == 1 && proves_at_most(view.shape[inner], view.strides[outer]);
  };
  const bool is_matrix = AffineView{head(view.shape, batch), head(view.strides, batch)}.coalesced().shape.size() <= 1 &&
                         (spans(batch, batch + 1) || spans(batch + 1, batch));
  return is_matrix ? source : operand;
}

class Placer {
 public:
  Placer(const Specialised& program, const TargetInfo& target, const Values& overruled)
      : graph_(program.graph),
        target_(target),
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
        on_plan_(graph_.regions.size()) {
    for (size_t region = 0; region < on_plan_.size(); ++region)
      on_plan_[region] = is_host_region(graph_, static_cast<RegionId>(region));
    for (Value v = 0; v < graph_.size(); ++v) {
      if (graph_[v].op == Op::contract) products_.push_back(v);
      if (graph_[v].op == Op::scatter) overwriters_.emplace(storage_of(graph_, graph_[v].args[0]), v);
    }
  }

  Placement run() {
    for (Value v : graph_.root().results) pin(v);
    for (Value v = graph_.size(); v-- > 0;)
      if (on_plan_[graph_[v].parent]) spread_demand(v);
    for (Value v = 0; v < graph_.size(); ++v)
      if (on_plan_[graph_[v].parent]) weigh(v);
    return std::move(result_);
  }

 private:
  std::vector<bool> flags() const { return std::vector<bool>(graph_.size()); }
  double elements(Value v) const {
    if (graph_[v].results > 0) v = Graph::result(v, 0);
    return static_cast<double>(std::max<int64_t>(graph_.typical(graph_.type(v).numel()), 1));
  }

  void pin(Value v) {
    v = storage_of(graph_, v);
    result_.pinned[v] = result_.realised[graph_.producer(v)] = true;
  }
  void pin_unless_on_host(Value v, Value receiver) {
    if (!result_.on_host[receiver]) pin(v);
  }

  void pin_operands(Value v) {
    const Node& node = graph_[v];
    switch (node.op) {
      case Op::cond:
        pin_unless_on_host(node.args[0], node.args[0]);
        for (int side : {0, 1})
          for (int i = 0; i < node.results; ++i)
            pin_unless_on_host(graph_.region_of(v, side).results[i], Graph::result(v, i));
        return;
      case Op::loop:
        for (Value control : {LoopOp(node).limit(), LoopOp(node).go(), graph_.region_of(v).results[0]})
          pin_unless_on_host(control, control);
        for (int i = 0; i < node.results; ++i)
          for (Value carry : {LoopOp(node).initial(i), graph_.region_of(v).results[i + 1]})
            pin_unless_on_host(carry, Graph::result(v, i));
        return;
      case Op::read_size: return pin_unless_on_host(node.args[0], node.args[0]);
      case Op::scatter: return pin(node.args[0]);
      case Op::launch:
      case Op::collective:
      case Op::foreach:
        for (Value x : tail(node.args, node.op == Op::launch)) pin(x);
        return;
      case Op::contract:
        for (size_t which : {0, 1}) lay_out_operand(v, which);
        return;
      case Op::dots:
        if (outweighs_launch(node.args[0])) store_rows(node.args[0]);
        return store_rows(node.args[1]);
      case Op::chain:
        for (const Chain::Product& product : Chain(node).products) store_rows(product.values);
        return;
      default: return;
    }
  }

  /// A chain copies whole rows of its operands, and those of a streamed one for each tile.
  void store_rows(Value operand) {
    Value x = is_widening(graph_, operand) ? graph_[operand].args[0] : operand;
    while (graph_[x].op == Op::broadcast || graph_[x].op == Op::reshape) x = graph_[x].args[0];
    const auto [source, view] = view_chain(graph_, x);
    if (source != x && view.strides.back() != 1 && outweighs_launch(x))
      return realise(x, "a chain reads it row by row");
    if (!is_free(graph_[source].op) && !result_.on_host[source]) pin(source);
  }

  bool outweighs_launch(Value v) const {
    return elements(v) * size_of(graph_.dtype(v)) * prices_.byte > prices_.launch;
  }

  /// A product reads its operands in whole vectors, once for each tile.
  void lay_out_operand(Value contract, size_t which) {
    const Value operand = graph_[contract].args[which];
    const double reads = of_operand(contract, which, {0, 1}).ratio * elements(operand);
    Value x = operand;
    while (graph_[x].op == Op::broadcast || graph_[x].op == Op::reshape) x = graph_[x].args[0];
    if (const Value windows = windows_behind(graph_, x); windows != no_value)
      return store_image(graph_[windows].args[0]);
    for (Value view = x; is_affine_view(graph_[view].op); view = view_chain(graph_, view).source)
      if (reads > 2 * elements(view) && is_scattered(view))
        return realise(view, "a product would gather it again for each tile");
    if (!target_.is_gpu || !is_float(graph_.dtype(contract)) || !outweighs_launches(contract)) return;
    // Only with stored operands is the library a candidate, and only those come by tensor copies.
    if (!matrix_fields(graph_, contract, target_)) {
      if (target_.backend == TargetInfo::Backend::cuda) pin(library_operand(graph_, operand));
      return;
    }
    constexpr double most_repeats = 2;
    if (reads <= most_repeats * elements(operand)) return;
    const DType exact = exact_dtype_of(graph_, operand);
    // Heads that are put side by side again are no matrix in memory. A chain can store them as one.
    if (const Value heads = view_chain(graph_, operand).source;
        graph_[heads].op == Op::transpose && is_after_chain(heads))
      return realise(heads, "a product reads it as a matrix");
    while (is_affine_view(graph_[x].op) || graph_.dtype(x) != exact) x = graph_[x].args[0];
    pin(x);
  }

  bool is_after_chain(Value v) const {
    while (is_affine_view(graph_[v].op) || is_elementwise(graph_[v].op)) v = graph_[v].args[0];
    return graph_[graph_.producer(v)].op == Op::chain;
  }

  void store_image(Value image) {
    image = storage_of(graph_, image);
    // A GPU's copies fill in zeros for nothing, where a CPU would test every lane.
    while (target_.is_gpu && graph_[image].op == Op::pad) image = storage_of(graph_, graph_[image].args[0]);
    const auto [source, view] = view_chain(graph_, image);
    const bool is_given_in_order = graph_[source].op == Op::param && view.strides.back() == 1;
    if (!is_given_in_order) realise(graph_.producer(image), "a product reads its overlapping windows");
  }

  /// Whether a product has so much arithmetic that launches of their own for its operands hardly count.
  bool outweighs_launches(Value contract) const {
    const Sizes& shape = graph_.shape(contract);
    const int64_t m = graph_.typical(shape[shape.size() - 2]), n = graph_.typical(shape.back());
    const int64_t k = graph_.typical(graph_.shape(graph_[contract].args[0]).back());
    constexpr double extra_launches = 1.6;
    constexpr int64_t smallest_tile = 64;
    const double seconds = 2 * elements(contract) * static_cast<double>(k) / target_.machine.flop_rate;
    return std::min({m, n, k}) >= smallest_tile && seconds >= extra_launches * target_.machine.launch_seconds;
  }

  /// Whether no long run of its elements lies in order in memory.
  bool is_scattered(Value view) const {
    const AffineView runs = view_chain(graph_, view).view.coalesced();
    const int64_t shortest_run = target_.is_gpu ? 16 : target_.subgroup_size;
    for (size_t axis = 0; axis < runs.shape.size(); ++axis)
      if (runs.strides[axis] == 1 && graph_.typical(runs.shape[axis]) >= shortest_run) return false;
    return true;
  }

  bool can_be_inlined(Value v) const {
    const Node& node = graph_[v];
    if (node.op == Op::reduce) {
      const Size& length = graph_.shape(node.args[0]).back();
      return length.is_constant() && length.constant() <= longest_short_axis;
    }
    return is_elementwise(node.op) || is_view(node.op) || node.op == Op::gather || node.op == Op::guard ||
           node.op == Op::dots || is_free(node.op);
  }
  static bool is_free(Op op) {
    return op == Op::constant || op == Op::size || op == Op::iota || op == Op::healthy || op == Op::empty;
  }

  void ask(Value v, Demand demand) {
    v = graph_.producer(v);
    Demands& all = demands_[v];
    if (std::ranges::find(all, demand.path, &Demand::path) == all.end() && all.size() < most_paths)
      all.push_back(demand);
  }

  /// Whether inlining it would compute an element more than once.
  bool is_junction(Value v) const {
    return demands_[v].size() > 1 || (!demands_[v].empty() && demands_[v][0].ratio > 1.001);
  }

  void spread_demand(Value v) {
    const Node& node = graph_[v];
    if (node.op == Op::result) return;
    pin_operands(v);
    result_.nested[v] = node.op == Op::reduce && !can_be_inlined(v) && !result_.realised[v] && !is_junction(v) &&
                        !demands_[v].empty() && can_nest(graph_, v, demands_[v][0]);
    if (!can_be_inlined(v) && !result_.nested[v]) result_.realised[v] = true;
    // A kernel that updates a variable must not be the one to find a failure.
    const bool can_fail = node.op == Op::guard || (node.op == Op::gather && bounds_of(node) == Bounds::error);
    if (feeds_update_[v] && can_fail) realise(v, "it can fail, and a variable's update depends on it");
    if (would_outlive_table(v)) realise(v, "a scatter overwrites what it is read from");
    const bool is_passed_through =
        (only_moves(node.op) && !result_.reasons.contains(v)) || is_free(node.op) || result_.on_host[v];
    result_.loaded[v] = result_.realised[v] && !is_passed_through;
    if (node.op == Op::cond || node.op == Op::loop || node.op == Op::read_size) return;
    if (result_.on_host[v]) return;

    if (is_affine_view(node.op) && graph_.rank(node.args[0]) > 0) {
      const bool keeps_last_axis = node.op == Op::broadcast && graph_.shape(node.args[0]).back() != 1;
      if (node.op == Op::broadcast ? keeps_last_axis : is_shared_by_rows_[v]) is_shared_by_rows_[node.args[0]] = true;
    }
    const Demand own{hash_combine(0, v), 1};
    Demands demands =
        is_passed_through || !(result_.realised[v] || (is_junction(v) && !pairs_.has(v))) ? demands_[v] : Demands{own};
    if (is_passed_through && result_.realised[v]) demands.push_back(own);
    const bool updates = (feeds_update_[v] && !result_.loaded[v]) || is_update(v);
    const auto use = [&](Value x, FunctionRef<Demand(Demand)> map) {
      users_[graph_.producer(x)] += 1;
      last_users_[graph_.producer(x)] = std::max(last_users_[graph_.producer(x)], v);
      last_kernels_[graph_.producer(x)] =
          std::max(last_kernels_[graph_.producer(x)], result_.loaded[v] ? v : last_kernels_[v]);
      if (updates) feeds_update_[graph_.producer(x)] = true;
      for (const Demand& demand : demands) ask(x, across_loops(map(demand), v, x));
    };
    const bool takes_buffers = node.op == Op::launch || node.op == Op::foreach || node.op == Op::collective;
    for (size_t i = node.op == Op::scatter; i < node.args.size() && !takes_buffers; ++i)
      use(node.args[i],
          [&](const Demand& demand) { return with_lanes(graph_, v, i, demand, of_operand(v, i, demand)); });
    for (Value x : graph_.captures(v)) use(x, [&](Demand) { return Demand{own.path, many(v, x), false}; });
  }

  /// Whether inlining these few entries of a tensor would make a scatter into it copy all the others.
  bool would_outlive_table(Value v) const {
    const Node& node = graph_[v];
    if (node.op != Op::gather && node.op != Op::slice) return false;
    const Value table = view_chain(graph_, node.args[0]).source;
    const auto scatter = overwriters_.find(table);
    constexpr double largest_share = 0.25;
    return scatter != overwriters_.end() && v < scatter->second && last_kernels_[v] >= scatter->second &&
           elements(v) <= largest_share * elements(table) && (node.op == Op::gather || !leads_only_to_gathers(v));
  }
  bool leads_only_to_gathers(Value view) const {
    return users_[view] == 1 && graph_[last_users_[view]].op == Op::gather && graph_[last_users_[view]].args[0] == view;
  }

  bool is_update(Value v) const {
    const Node& node = graph_[v];
    const auto is_healthy = [&](Value x) { return graph_[x].op == Op::healthy; };
    if (node.op != Op::scatter) return node.op == Op::select && is_healthy(node.args[0]);
    const Value mask = ScatterOp(node).mask();
    return is_healthy(mask) || std::ranges::any_of(graph_[mask].args, is_healthy);
  }

  /// Thread bodies read what they capture wherever they like.
  double many(Value op, Value captured) const {
    return graph_.rank(captured) == 0 ? 1024 : std::max(4.0, elements(op) / elements(captured));
  }

  Demand across_loops(Demand demand, Value user, Value x) const {
    for (RegionId r = graph_[user].parent; r != graph_[x].parent && r > 0; r = graph_.regions[r].parent)
      if (graph_.regions[r].kind == Region::Kind::loop) return {demand.path, demand.ratio * typical_rounds, false};
    return demand;
  }

  Demand of_operand(Value v, size_t which, Demand demand) const {
    const Node& node = graph_[v];
    const Value x = node.args[which];
    const auto moved = [&](double ratio, uint64_t salt) {
      return Demand{hash_combine(demand.path, salt), demand.ratio * ratio, demand.is_certain};
    };
    const uint64_t here = hash_combine(v, which);
    const bool is_fold = node.op == Op::reduce || node.op == Op::scan;
    const double asked = is_fold || node.op == Op::check ? elements(node.args[0])
                         : node.op == Op::scatter        ? elements(ScatterOp(node).updates())
                                                         : elements(v);
    if (graph_.rank(x) == 0 && asked > 1) return moved(std::max(1.0, asked / prices_.scalar_reuse), 0);
    // A chain computes a row's values once, and a column's once for each tile of rows.
    constexpr double rows_of_a_chain = 64;
    if (pairs_.has(v) && !pairs_.has(x) && graph_.rank(x) > 0 && (node.op == Op::broadcast || node.op == Op::dots)) {
      const bool is_per_row = node.op == Op::dots ? which == 0 : graph_.shape(x).back() == 1;
      const auto rows = static_cast<double>(graph_.typical(node.type.shape[node.type.rank() - 2]));
      return {hash_combine(demand.path, is_per_row), is_per_row ? 1 : std::max(rows / rows_of_a_chain, 1.0)};
    }
    switch (node.op) {
      case Op::broadcast:
        if (spreads_over_short_axis(v)) return demand;
        return moved(asked / elements(x), here);
      case Op::transpose:
      case Op::strided:
      case Op::slice:
      case Op::roll: return moved(asked / elements(x), here);
      // Each part of a stack is asked for the same element.
      case Op::concat:
        if (graph_.shape(x)[axis_of(node)] == 1 && elements(v) <= longest_short_axis * elements(x) &&
            axis_of(node) + 1 == node.type.rank())
          return moved(1, v);
        [[fallthrough]];
      // Threads outside a part compute it too, under a mask.
      case Op::pad:
      // Typical sizes are too rough to tell a gather that repeats a little from one that does not.
      case Op::gather:
        if (node.op == Op::gather && which > 0 && graph_.shape(x) == node.type.shape) return demand;
        return moved(asked > 2 * elements(x) ? asked / elements(x) : std::min(asked / elements(x), 1.0),
                     which == 0 || node.op != Op::gather ? here : v);
      // Without atomics, few threads share the work.
      case Op::scatter: return moved((target_.is_gpu || ScatterOp(node).is_unique() ? 1 : 2) * asked / elements(x), 0);
      case Op::contract: {
        const Size other = which == 0 ? node.type.shape.back() : node.type.shape[node.type.rank() - 2];
        constexpr double tile_of_tensor_cores = 128;
        const double tile = matrix_fields(graph_, v, target_) ? tile_of_tensor_cores : prices_.tile;
        return moved(std::max(1.0, static_cast<double>(graph_.typical(other)) / tile), here);
      }
      case Op::reduce:
        return {demand.path, demand.ratio * (which < size_t{1} * node.results ? visited_share(graph_, v) : 1),
                demand.is_certain};
      default: return demand;
    }
  }

  bool spreads_over_short_axis(Value broadcast) const {
    const AffineView view = affine_view(graph_, broadcast).coalesced();
    return view.shape.size() == 2 && view.strides[1] == 0 && view.shape[1].range().max <= longest_short_axis;
  }

  void realise(Value v, const char* reason) {
    result_.realised[v] = true;
    result_.reasons.emplace(v, reason);
  }

  void weigh(Value v) {
    const Node& node = graph_[v];
    if (node.op == Op::result) {
      result_.loaded[v] = result_.loaded[node.args[0]];
      return;
    }
    if (result_.on_host[v] || is_free(node.op)) return;
    if (!result_.loaded[v]) {
      costs_[v] = inlined_cost(v);
      if (const char* reason = reason_to_realise(v)) {
        realise(v, reason);
        result_.loaded[v] = true;
      }
    }
    if (!result_.loaded[v]) return;
    unnest(v);
    costs_[v] = {.loads = 1,
                 .bytes = 1.0 * size_of(graph_.dtype(graph_[v].results > 0 ? Graph::result(v, 0) : v)),
                 .footprint = elements(v),
                 .follows = node.op == Op::chain || node.op == Op::reduce ? node.op : Op::param};
    costs_[v].element_bytes = static_cast<int>(costs_[v].bytes);
  }

  /// A value with a kernel of its own has no lanes to share the reductions inside it.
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

  bool takes_apart(Value view) const {
    const AffineView runs = affine_view(graph_, view).coalesced();
    return !runs.strides.empty() && runs.strides.back() != 1 && runs.strides.back() != 0 &&
           runs.shape.back().range().max > longest_short_axis;
  }

  /// Users on one path share an operand's cost, so that what a graph computes once is counted once.
  Cost inlined_cost(Value v) const {
    const Node& node = graph_[v];
    const bool is_unrolled = node.op == Op::reduce && !result_.nested[v];
    const double copies = is_unrolled ? static_cast<double>(graph_.shape(node.args[0]).back().constant()) : 1;
    // A view that takes its elements from apart costs divisions, or on a CPU a gather.
    const bool scatters =
        is_affine_view(node.op) && node.op != Op::reshape && node.op != Op::broadcast && takes_apart(v);
    Cost cost{.instructions = scatters ? 4 : info(node.op).cost * copies, .has_nested = result_.nested[v]};
    for (Value arg : node.args) {
      const Value x = graph_.producer(arg);
      const Cost& part = costs_[x];
      // The elements of a gathered block share its indices.
      const double sharers =
          node.op == Op::gather && arg != node.args[0] ? std::max(elements(v) / elements(arg), 1.0) : 1;
      const double share =
          copies / sharers * std::min(1.0, static_cast<double>(demands_[x].size()) / std::max(users_[x], 1));
      const double spread = node.op == Op::broadcast || graph_.rank(arg) == 0 ? elements(v) / elements(arg) : 1;
      cost.instructions += share * part.instructions;
      cost.loads += share * part.loads;
      cost.bytes += share * part.bytes / spread;
      cost.footprint = std::max(cost.footprint, part.footprint);
      cost.depth = std::max(cost.depth, part.depth + 1);
      cost.has_nested |= part.has_nested;
      if (cost.follows == Op::param && (is_elementwise(node.op) || is_affine_view(node.op)))
        cost.follows = part.follows;
      if (spread == 1) cost.element_bytes = std::max(cost.element_bytes, part.element_bytes);
    }
    return cost;
  }

  const char* reason_to_realise(Value v) {
    const Cost& cost = costs_[v];
    if (pairs_.has_dots(v)) return nullptr;
    if (cost.depth > most_depth && graph_[v].op != Op::reshape) return "its expression is too deep";
    if (only_moves(graph_[v].op)) return nullptr;
    if (cost.instructions > most_instructions || cost.loads > most_loads) return "its expression is too large";
    if (pairs_.has(v)) return nullptr;
    if (cost.follows == Op::chain && graph_[v].op == Op::cast && is_half(graph_.dtype(v)))
      return "a chain's sums would take twice its bytes";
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
    // All pairs of something are far larger than what they are made of, so they are worth much repeated work.
    const bool is_virtual = size > 16 * cost.footprint && size > 1 << 20;
    const double memory = prices_.byte * size_of(graph_.dtype(graph_[v].results > 0 ? Graph::result(v, 0) : v));
    // Users in one kernel, as in a stencil, find in the cache what the first of them has read.
    constexpr double uncached_share = 0.75;
    const double reading = is_virtual ? 0 : uncached_share * prices_.byte * cost.bytes;
    const double computing = cost.instructions + cost.loads + reading;
    const double reluctance = is_virtual ? 8 : widens_for_long(v) ? 2 : 1;
    if (is_cheaper_stored(v, (copies - 1) * computing, memory * (1 + copies) * reluctance))
      return "several users would each compute it";
    if (cost.follows == Op::reduce && repeats > 0 && cost.loads > 1 && is_shared_by_rows_[v])
      return "each row would load its parts again";
    const double surplus = cost.instructions + 2 * std::max(cost.loads - 1, 0.0) -
                           (graph_.rank(v) == 0 ? prices_.hidden_scalar : prices_.hidden_compute);
    if (repeats > 0 && cost.instructions > most_repeated_instructions) return "costly work would be repeated";
    if (is_cheaper_stored(v, repeats * surplus, 2 * memory + (is_certain ? prices_.launch / size : 0)))
      return "costly work would be repeated";
    return nullptr;
  }

  /// Whether it has more bytes than what it is made of, and would hold them while products run, as an activation in f32
  /// of a layer in halves would until the backward pass.
  bool widens_for_long(Value v) const {
    const auto next = std::ranges::upper_bound(products_, v);
    const int made_of = costs_[v].element_bytes;
    return graph_[v].results == 0 && made_of > 0 && made_of < size_of(graph_.dtype(v)) && next != products_.end() &&
           *next < last_users_[v];
  }

  /// From the prices of one element.
  bool is_cheaper_stored(Value v, double to_repeat, double to_store) {
    // Prices know nothing of the kernels that the value would be part of, and so may be off by this factor.
    constexpr double margin = 2;
    if (to_repeat > margin * to_store || to_store > margin * to_repeat) return to_repeat > to_store;
    result_.close_calls.push_back({v, std::max(to_repeat, to_store) * elements(v) / prices_.instruction_rate});
    return (to_repeat > to_store) != (std::ranges::count(overruled_, v) > 0);
  }

  const Graph& graph_;
  const TargetInfo& target_;
  const Values& overruled_;
  Prices prices_;
  Placement result_;
  std::vector<Demands> demands_;
  std::vector<int> users_;
  Values last_users_;
  Values last_kernels_;  ///< The last op with a kernel that would compute it, if it were inlined.
  std::unordered_map<Value, Value> overwriters_;  ///< The first scatter into each buffer.
  Values products_;                               ///< In ascending order.
  std::vector<Cost> costs_;
  std::vector<bool> feeds_update_;
  /// Whether a broadcast repeats all of it in each row, as it does a vector that a matrix multiplies.
  std::vector<bool> is_shared_by_rows_;
  PairValues pairs_;
  std::vector<bool> on_plan_;  ///< By region.
};

}  // namespace

Placement place(const Specialised& program, const TargetInfo& target, const Values& overruled) {
  return Placer(program, target, overruled).run();
}

}  // namespace tfc::compiler
