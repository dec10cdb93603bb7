// Follows an element down through the values that have no buffer, as the ElementEmitter will. An index that cannot be
// written in terms of the element's own, such as a gathered one, gets a new symbol. The symbol has the bounds that
// proofs need. For the cost model it also has an Approximation, which is in terms of the element's index again.

#include "compiler/cluster/survey.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "compiler/cluster/integer_structure.h"
#include "compiler/cluster/op_cost.h"
#include "compiler/ir/affine_view.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/chain_op.h"
#include "compiler/ir/op_views.h"
#include "runtime/support/scoped_change.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// How many elements the op's kernel goes through.
Size domain_of(const Graph& graph, Value op) {
  const Node& node = graph[op];
  switch (node.op) {
    case Op::reduce:
    case Op::scan: return graph.type(node.args[0]).numel();
    case Op::scatter: return graph.type(ScatterOp(node).updates()).numel();
    case Op::check: return product(common_shape(graph, node.args));
    case Op::tabulate: return product(node.sizes);
    case Op::chain: {
      const Chain chain(node);
      return graph.type(Graph::result(op, chain.products.empty() ? 0 : chain.first_product())).numel();
    }
    default: return node.type.numel();
  }
}

int64_t flops_of(const Graph& graph, const Node& node) {
  if (node.op == Op::cast || node.op == Op::select) return 0;
  if (!is_float(node.type.dtype) || !is_float(graph.dtype(node.args[0]))) return 0;
  return node.op == Op::fma ? 2 : std::min<int64_t>(info(node.op).cost, 1);
}

class Surveyor {
 public:
  Surveyor(const Context& context, Value own, const Size& domain)
      : context_(context),
        graph_(context.graph),
        own_(own),
        first_symbol_(static_cast<int>(graph_.symbols.size())),
        found_{domain, domain == 1 ? 0 : Size::index(first_symbol_, domain)} {}

  const Size& index() const { return found_.index; }

  /// An index below `extent` that is a known function of the element's own.
  Size exact_index(const Size& value, const Size& extent) { return new_index({value, true, false}, extent); }

  /// Visits the surveyed op itself.
  void visit_own(const Size& position) {
    const Node& node = graph_[own_];
    switch (node.op) {
      case Op::reduce:
      case Op::scan: return visit_own_fold(position);
      case Op::scatter: return visit_own_scatter(position);
      case Op::chain:
      case Op::contract:
        for (Value x : node.args) visit_untimed(x);
        return;
      case Op::check: return visit_check(node, position);
      case Op::tabulate: return visit_cell(own_, position);
      default: return visit(own_, position);
    }
  }

  /// Records the reads and the work that one element of `v` takes.
  void visit(Value v, const Size& given) {
    const Node& node = graph_[v];
    const Size position = node.type.rank() == 0 ? 0 : given;
    if (node.op == Op::constant || node.op == Op::size || context_.placement.on_host[v]) return;
    if (std::ranges::count(node.type.shape, Size(0)) > 0 || !visited_.insert({v, position}).second) return;
    if (context_.placement.loaded[v] && graph_.producer(v) != own_) return add_read(v, position);
    if (is_elementwise(node.op) || node.op == Op::guard) {
      found_.can_fail |= node.op == Op::guard;
      add_work(v, position, instructions_of(graph_, node, context_.target), flops_of(graph_, node));
      for (Value x : node.args) visit(x, position);
      return;
    }
    if (is_view(node.op)) {
      const bool is_unwieldy = position.weight() > heaviest_position;
      return visit_view(v, is_unwieldy ? within(position, node.type.numel(), false) : position);
    }
    switch (node.op) {
      case Op::iota: return note_divisors(approximate(position).value);
      case Op::gather: return visit_gather(v, position);
      case Op::scatter: return visit_inner_scatter(v, position);
      case Op::result: return visit_result(v, position);
      case Op::dots:
        for (Value x : node.args) visit_untimed(x);
        return;
      case Op::healthy: found_.needs_health = true; return;
      default: return;  // What thread code gives has been visited with its region.
    }
  }

  Survey finish() {
    constexpr int64_t load_cost = 3, division_cost = 6;
    double cost = division_cost * static_cast<double>(found_.divisors.size());
    for (const Survey::Read& read : found_.reads) cost += load_cost * read.repeats;
    for (const Survey::Work& work : found_.work) cost += work.instructions;
    found_.cost = static_cast<int64_t>(std::min<double>(cost, INT32_MAX));
    found_.instructions += load_cost * std::ssize(found_.reads) + division_cost * std::ssize(found_.divisors);
    return std::move(found_);
  }

 private:
  struct Approximation {
    Size value;
    bool is_exact;      ///< Whether `value` is the index itself.
    bool is_from_data;  ///< Whether the index depends on a load.
  };
  struct Element {
    Value value;
    Size position;
    bool operator==(const Element&) const = default;
  };
  struct ElementHash {
    size_t operator()(const Element& element) const { return hash_combine(element.position.hash(), element.value); }
  };

  // Indices.

  int new_symbol(Approximation approximation) {
    approximations_.push_back(std::move(approximation));
    return first_symbol_ + static_cast<int>(approximations_.size());
  }
  Size new_index(Approximation approximation, const Size& extent) {
    return extent == 1 ? 0 : Size::index(new_symbol(std::move(approximation)), extent);
  }
  /// An index of which only the bounds are known.
  Size any_index(const Size& extent) { return new_index({0, false, false}, extent); }

  /// The index, taken to be in [0, extent), as it is in the threads that pass its bounds test.
  Size within(const Size& index, const Size& extent, bool tries_proof = true) {
    if (tries_proof && proves_within(index, extent)) return index;
    Approximation approximation = approximate(index);
    approximation.is_exact = false;
    return new_index(std::move(approximation), extent);
  }

  /// Rewrites a size in terms of the element's own index, by replacing each later symbol with its approximation.
  Approximation approximate(const Size& size) const {
    Approximation result{size, true, false};
    if (!size.any_symbol([&](int id) { return id > first_symbol_; })) return result;
    result.value = rejoin(size.substitute([&](const Atom& symbol) -> std::optional<Size> {
      if (symbol.id <= first_symbol_) return std::nullopt;
      const Approximation& inner = approximations_[symbol.id - first_symbol_ - 1];
      result.is_exact &= inner.is_exact;
      result.is_from_data |= inner.is_from_data;
      return inner.value;
    }));
    if (result.value.weight() > heaviest_position) result = {index() * random_stride, false, result.is_from_data};
    return result;
  }

  /// The position in memory that an element of `v` is computed from. For `ids[:, None] + 1` broadcast to [n, 8],
  /// position p gives p / 8, which shows that eight neighbours have the same value.
  Size position_in_data(Value v, const Size& position, int depth = 0) const {
    constexpr int deepest = 6;
    const Node& node = graph_[v];
    if (node.type.rank() == 0 || std::ranges::count(node.type.shape, Size(0)) > 0) return 0;
    if (context_.placement.loaded[v] || depth == deepest) return position;
    if (node.op == Op::reshape) return position_in_data(node.args[0], position, depth);
    if (is_affine_view(node.op))
      return position_in_data(node.args[0], affine_view(graph_, v).coalesced()(position), depth + 1);
    if (!is_elementwise(node.op)) return position;
    Size common = 0;
    for (Value x : node.args) {
      const Size own = position_in_data(x, position, depth + 1);
      if (common != 0 && own != 0 && own != common) return position;
      if (own != 0) common = own;
    }
    return common;
  }

  /// The value of an `arange` from which an index is computed. Such an index, as in resampling, stays near it.
  std::optional<Size> iota_behind(Value v, const Size& position) const {
    constexpr size_t most_visited = 32;
    std::vector<Element> pending{{v, position}};
    for (size_t next = 0; next < std::min(pending.size(), most_visited); ++next) {
      const auto [x, where] = pending[next];
      const Node& node = graph_[x];
      if (node.type.rank() == 0 || context_.placement.loaded[x] || std::ranges::count(node.type.shape, Size(0)) > 0)
        continue;
      if (node.op == Op::iota) return where;
      if (is_affine_view(node.op)) pending.push_back({node.args[0], affine_view(graph_, x).coalesced()(where)});
      // A product or a remainder may be a hash.
      const bool scrambles =
          is_integer(node.type.dtype) && (node.op == Op::mul || node.op == Op::mod || node.op == Op::bit_xor);
      if (!is_elementwise(node.op) || scrambles) continue;
      for (Value operand : node.op == Op::select ? tail(node.args, 1) : node.args) pending.push_back({operand, where});
    }
    return std::nullopt;
  }

  /// An integer element as a size. Each part of it that has no structure becomes a symbol, and is visited.
  Size integer_at(Value v, const Size& position, bool may_wrap = false) {
    const auto counter = [&](Value x) {
      const auto found = counters_.find(x);
      return found == counters_.end() ? std::nullopt : std::optional(found->second);
    };
    const auto datum = [&](Value x, const Size& where, Range range) {
      const auto [entry, is_new] = data_.try_emplace({x, where});
      if (!is_new) return entry->second;
      visit(x, where);
      const bool is_per_cell = cell_ && is_in_thread(x);
      const std::optional<Size> near = is_per_cell ? std::nullopt : iota_behind(x, where);
      const Size place = is_per_cell ? index() : approximate(near ? *near : position_in_data(x, where)).value;
      const Approximation approximation{near ? place : place * random_stride, false, !context_.placement.on_host[x]};
      return data_[{x, where}] = Size::symbol(new_symbol(approximation), range);
    };
    return integer_structure(context_, v, position, {counter, datum}, may_wrap);
  }

  /// Records what `size` divides the element's index by. `(i / 10) % 5` gives 10 and 50.
  void note_divisors(const Size& size) {
    for (const Product& product : size.products()) {
      for (const AtomRef& atom : product.atoms) {
        if (atom->kind == Atom::Kind::symbol) continue;
        note_divisors(atom->a);
        note_divisors(atom->b);
        if (atom->kind != Atom::Kind::div && atom->kind != Atom::Kind::mod) continue;
        const Atom* inner = atom->a.as_atom();
        const bool is_nested = inner && inner->kind == Atom::Kind::div && inner->a == index();
        const Size whole = is_nested ? atom->b * inner->b : atom->b;
        const bool is_fixed = !whole.any_symbol([&](int id) { return id >= first_symbol_; });
        if ((is_nested || atom->a == index()) && is_fixed && std::ranges::count(found_.divisors, whole) == 0)
          found_.divisors.push_back(whole);
      }
    }
  }

  // What is found.

  void add_read(Value v, const Size& position) {
    const Approximation place = approximate(position);
    note_divisors(place.value);
    found_.reads.push_back({v, place.value, place.is_exact, place.is_from_data, repeats_, transpose_, is_picked_});
  }

  void add_work(Value v, const Size& position, double instructions, int64_t flops = 0) {
    if (instructions == 0) return;
    const bool is_in_thread_code = cell_ && is_in_thread(v);
    found_.work.push_back({v, approximate(is_in_thread_code ? *cell_ : position).value, repeats_ * instructions,
                           static_cast<int64_t>(repeats_) * flops});
    found_.instructions += std::lround(instructions);
  }

  void in_loop(double rounds, FunctionRef<void()> body) {
    constexpr double most_repeats = 1 << 24;
    const double outer = std::exchange(repeats_, std::min(repeats_ * rounds, most_repeats));
    body();
    repeats_ = outer;
  }

  // Ops.

  /// For an operand that is read in an order of its own, as a product's is. Its reads and checks are recorded, but with
  /// 0 repeats.
  void visit_untimed(Value x) {
    in_loop(0, [&] { visit(x, any_index(graph_.type(x).numel())); });
  }

  void visit_view(Value v, const Size& position) {
    const Node& node = graph_[v];
    if (node.op == Op::reshape) return visit(node.args[0], position);
    if (is_affine_view(node.op)) {
      const bool may_transpose = node.op == Op::transpose || node.op == Op::strided;
      const bool transposes = may_transpose && transpose_ == no_value && position == index() &&
                              node.type.numel() == found_.domain && contiguous_axis(graph_, v) >= 0;
      if (transposes) found_.transposes.push_back(v);
      const ScopedChange above(transpose_, transposes ? v : transpose_);
      return visit(node.args[0], affine_view(graph_, v).coalesced()(position));
    }
    constexpr double test_cost = 2;
    if (node.op == Op::pad) {
      add_work(v, position, test_cost);
      visit(WindowOp(node).fill(), 0);
      return visit(node.args[0], unpadded(node, position));
    }
    const size_t axis = axis_of(node);
    const AroundAxis around(position, node.type.shape, axis);
    note_divisors(approximate(around.index).value);
    Size start = node.op == Op::roll ? node.sizes[0] : 0;
    add_work(v, position, test_cost * static_cast<double>(node.args.size()));
    for (Value part : node.args) {
      const Size& extent = graph_.shape(part)[axis];
      const Size distance = around.index - start;
      const bool is_elsewhere = proves_at_most(extent, distance) || proves_at_most(distance, -1);
      if (node.op == Op::roll || !is_elsewhere) visit(part, around.with(within(distance, extent), extent));
      start = start + extent;
    }
  }

  /// The position in a pad's operand.
  Size unpadded(const Node& pad, Size position) {
    const Sizes& own = graph_.shape(pad.args[0]);
    Sizes shape = pad.type.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (WindowOp(pad).start(axis) == 0 && WindowOp(pad).step(axis) == 1 && own[axis] == shape[axis]) continue;
      const AroundAxis around(position, shape, axis);
      note_divisors(approximate(around.index).value);
      const int64_t step = std::abs(WindowOp(pad).step(axis));
      const Size distance = (around.index - WindowOp(pad).start(axis)) * (WindowOp(pad).step(axis) < 0 ? -1 : 1);
      position = around.with(within(floor_div(distance, step), own[axis], step == 1), own[axis]);
      shape[axis] = own[axis];
    }
    return position;
  }

  /// The block of a gather's or scatter's table that one pick leads to.
  Size locate(Value op, const Size& pick) {
    const IndexedOp indexed(graph_[op]);
    const Bounds bounds = indexed.bounds();
    const Values indices = indexed.indices();
    Size block = 0;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const Size& extent = graph_.shape(indexed.table())[axis];
      Size given = integer_at(indices[axis], pick, bounds == Bounds::trusted);
      if (bounds != Bounds::trusted && proves_at_most(given, -1)) given = given + extent;
      const bool is_tested = bounds != Bounds::trusted && !proves_within(given, extent);
      found_.can_fail |= is_tested && (bounds == Bounds::error || bounds == Bounds::error_unless_zero);
      constexpr double test_cost = 12, address_cost = 3;
      add_work(op, pick, is_tested ? test_cost : address_cost);
      block = rejoin(block * extent + within(given, extent));
    }
    return block;
  }

  void visit_gather(Value v, const Size& position) {
    const IndexedOp gather(graph_[v]);
    const Size size = gather.block_size(graph_);
    const Sizes parts = unflatten(position, Sizes{product(gather.pick_shape(graph_)), size});
    visit(gather.mask(), parts[0]);
    const Size block = locate(v, parts[0]);
    const ScopedChange picking(is_picked_, size == 1);
    visit(gather.table(), rejoin(block * size + parts[1]));
  }

  void visit_own_scatter(const Size& position) {
    const ScatterOp scatter(graph_[own_]);
    const Size size = scatter.block_size(graph_), pick = floor_div(position, size);
    visit(scatter.updates(), position);
    visit(scatter.mask(), pick);
    add_read(own_, locate(own_, pick) * size + mod(position, size));
  }

  /// In thread code, each element tries every pick.
  void visit_inner_scatter(Value v, const Size& position) {
    const ScatterOp scatter(graph_[v]);
    const Size picks = product(scatter.pick_shape(graph_));
    visit(scatter.table(), position);
    in_loop(static_cast<double>(graph_.typical(picks)), [&] {
      const Size pick = any_index(picks);
      visit(scatter.updates(), any_index(graph_.type(scatter.updates()).numel()));
      visit(scatter.mask(), pick);
      locate(v, pick);
    });
  }

  void visit_check(const Node& check, const Size& position) {
    found_.can_fail = true;
    for (Value x : check.args) visit(x, position);
  }

  void visit_result(Value v, const Size& position) {
    const Value op = graph_.producer(v);
    const Node& node = graph_[op];
    if (node.op == Op::tabulate) {
      const Size each = product(tail(graph_.shape(v), node.sizes.size()));
      return visit_cell(op, floor_div(position, each));
    }
    if ((node.op != Op::reduce && node.op != Op::scan) || !visited_.insert({op, position}).second) return;
    const Size length = graph_.shape(node.args[0]).back();
    const Size row = node.op == Op::reduce ? position : floor_div(position, length);
    visit_bounds(node, row);
    const auto visit_term = [&](const Size& k) { visit_term_of(op, row * length + k); };
    constexpr int64_t longest_unrolled = 16;
    if (context_.placement.nested[op]) {
      // Each lane takes the terms that match its own elements.
      if (const Approximation place = approximate(row); place.is_exact) found_.nested.emplace_back(op, place.value);
      found_.nested_axis = length;
      visit_term(any_index(length));
    } else if (length.is_constant() && length.constant() <= longest_unrolled && !FoldOp(node).is_ranged()) {
      for (int64_t k = 0; k < length.constant(); ++k) visit_term(k);
    } else {
      in_loop(typical_rounds, [&] { visit_term(any_index(length)); });
    }
  }

  void visit_own_fold(const Size& position) {
    const Node& node = graph_[own_];
    const Size row = floor_div(position, graph_.shape(node.args[0]).back());
    if (node.op == Op::reduce && FoldOp(node).is_ranged())
      found_.range_start = approximate(integer_at(FoldOp(node).begin(), row)).value;
    visit_bounds(node, row);
    found_.combiner_cost = visit_term_of(own_, position);
  }

  /// A fold's identities and range.
  void visit_bounds(const Node& fold, const Size& row) {
    for (Value x : tail(fold.args, fold.results)) visit(x, row);
  }

  /// Visits one term of a reduction or scan, and gives the instructions of its combiner.
  double visit_term_of(Value fold, const Size& term) {
    const Node& node = graph_[fold];
    for (Value x : FoldOp(node).inputs()) visit(x, term);
    if (node.regions.empty()) {
      add_work(fold, term, 1, is_float(graph_.dtype(FoldOp(node).input())));
      return 1;
    }
    for (Value x : graph_.captures(fold)) visit(x, any_index(graph_.type(x).numel()));

    // A step of the combiner that depends only on broadcast inputs is shared by the rows that have those in common. In
    // an online softmax, all features share one exp.
    std::unordered_map<Value, Size> positions;
    const Values& params = graph_.region_of(fold).params;
    for (int i = 0; i < std::ssize(params); ++i)
      positions[params[i]] = position_in_data(FoldOp(node).input(i % node.results), term);
    double total = 0;
    graph_.for_each_inner(fold, [&](Value inner) {
      const Node& step = graph_[inner];
      if (step.op == Op::param) return;
      Size position = 0;
      for (Value x : step.args) {
        const auto found = positions.find(x);
        if (found == positions.end() || found->second == 0) continue;
        const bool operands_agree = position == 0 || position == found->second;
        position = operands_agree ? found->second : term;
      }
      positions[inner] = position;
      const bool is_arithmetic = is_elementwise(step.op);
      const double cost = is_arithmetic ? instructions_of(graph_, step, context_.target) : info(step.op).cost;
      add_work(inner, position, cost, is_arithmetic ? flops_of(graph_, step) : 0);
      total += cost;
      found_.can_fail |= graph_.can_fail(inner);
    });
    return total;
  }

  // Thread code.

  bool is_in_thread(Value v) const {
    for (RegionId r = graph_[v].parent; r > 0; r = graph_.regions[r].parent)
      if (graph_.regions[r].kind == Region::Kind::thread) return true;
    return false;
  }

  /// Visits a tabulate's body for one cell.
  void visit_cell(Value tabulate, const Size& cell) {
    if (!visited_.insert({tabulate, cell}).second) return;
    const Region& body = graph_.region_of(tabulate);
    const Sizes place = unflatten(cell, graph_[tabulate].sizes);
    for (size_t axis = 0; axis < place.size(); ++axis) {
      counters_[body.params[axis]] = place[axis];
      note_divisors(approximate(place[axis]).value);
    }
    const std::optional<Size> outer = std::exchange(cell_, cell);
    visit_region(body);
    cell_ = outer;
  }

  void visit_all(Value v) {
    constexpr int64_t most_elements = 64;
    const Size count = graph_.type(v).numel();
    if (!count.is_constant() || count.constant() > most_elements) return visit(v, any_index(count));
    for (int64_t k = 0; k < count.constant(); ++k) visit(v, k);
  }

  void visit_region(const Region& region) {
    constexpr int64_t most_eager_elements = 16;
    for (Value v : region.nodes) {
      const Node& node = graph_[v];
      const Size count = node.type.numel();
      if (node.op == Op::check) {
        visit_check(node, any_index(product(common_shape(graph_, node.args))));
      } else if (node.op == Op::cond) {
        visit(node.args[0], 0);
        for (int side : {0, 1}) visit_region(graph_.region_of(v, side));
      } else if (node.op == Op::loop) {
        for (Value x : tail(node.args, 1)) visit_all(x);
        counters_[graph_.region_of(v).params[0]] = any_index(integer_at(node.args[0], 0));
        in_loop(typical_rounds, [&] { visit_region(graph_.region_of(v)); });
      } else if (node.type.kind == Type::Kind::tensor && count.is_constant() &&
                 count.constant() <= most_eager_elements) {
        visit_all(v);  // In order, so that a long chain of ops needs no deep recursion.
      }
    }
    for (Value v : region.results) visit_all(v);
  }

  /// The stride that stands for an index from data: large enough that neighbours share no cache line.
  static constexpr int64_t random_stride = 101;
  /// Views that do not cancel double the size of a position at each link. Past this weight it is approximated.
  static constexpr int64_t heaviest_position = 256;

  const Context& context_;
  const Graph& graph_;
  Value own_;
  int first_symbol_;  ///< The element's own index. The symbols after it have approximations.
  Survey found_;
  std::vector<Approximation> approximations_;
  std::unordered_set<Element, ElementHash> visited_;
  std::unordered_map<Element, Size, ElementHash> data_;  ///< The symbols of integers that have no structure.
  std::unordered_map<Value, Size> counters_;             ///< The indices of tabulates and loops, by their parameters.
  std::optional<Size> cell_;                             ///< Of the tabulate whose body is being visited.
  Value transpose_ = no_value;                           ///< Of `transposes`, the one whose operand is being visited.
  bool is_picked_ = false;  ///< Whether the table of a gather of single elements is being visited.
  double repeats_ = 1;
};

}  // namespace

Survey survey(const Context& context, Value op) {
  Surveyor surveyor(context, op, domain_of(context.graph, op));
  surveyor.visit_own(surveyor.index());
  return surveyor.finish();
}

Survey survey_operand(const Context& context, Value operand) {
  Surveyor surveyor(context, no_value, context.graph.type(operand).numel());
  surveyor.visit(operand, surveyor.index());
  return surveyor.finish();
}

Survey survey_transposed(const Context& context, Value reduce) {
  const Graph& graph = context.graph;
  const Size length = graph.shape(graph[reduce].args[0]).back(), count = graph.type(Graph::result(reduce, 0)).numel();
  Surveyor surveyor(context, reduce, domain_of(graph, reduce));
  const Size row = surveyor.exact_index(floor_div(surveyor.index(), count), length);
  const Size column = surveyor.exact_index(mod(surveyor.index(), count), count);
  surveyor.visit_own(column * length + row);
  return surveyor.finish();
}

Survey survey_swapped(const Context& context, Value op, const Sizes& shape) {
  Surveyor surveyor(context, op, product(shape));
  Sizes index = unflatten(surveyor.index(), shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) index[axis] = surveyor.exact_index(index[axis], shape[axis]);
  surveyor.visit_own(((index[0] * shape[2] + index[2]) * shape[1] + index[1]) * shape[3] + index[3]);
  return surveyor.finish();
}

int contiguous_axis(const Graph& graph, Value view) {
  const AffineView runs = affine_view(graph, view).coalesced();
  if (runs.shape.empty() || runs.strides.back() == 0 || runs.strides.back() == 1) return -1;
  const auto found = std::ranges::find(runs.strides, Size(1));
  return found == runs.strides.end() ? -1 : static_cast<int>(found - runs.strides.begin());
}

}  // namespace tfc::compiler
