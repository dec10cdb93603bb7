#include "compiler/transform/chain/mask_ranges.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/ir/affine_view.h"
#include "compiler/transform/chain/compact.h"

namespace tfc::ir {
namespace {

/// The searches stop at this depth. That may leave a range wider than it could be, but never wrong.
constexpr int deepest_mask = 64;

/// The two sides of a conjunction, if the condition is one.
std::optional<std::pair<Condition, Condition>> as_conjunction(const Graph& graph, const Condition& condition) {
  const Node& node = graph[condition.value];
  const bool is_and = node.op == Op::bit_and || (node.op == Op::select && graph.constant(node.args[2]) == Bits{0});
  if (condition.holds ? !is_and : node.op != Op::bit_or) return std::nullopt;
  return std::pair(Condition{compact(graph, node.args[0]), condition.holds},
                   Condition{compact(graph, node.args[1]), condition.holds});
}

void add_conjuncts(const Graph& graph, const Condition& condition, Conditions& all, int depth = 0) {
  const Node& node = graph[condition.value];
  if (node.op == Op::bit_not) return add_conjuncts(graph, {compact(graph, node.args[0]), !condition.holds}, all, depth);
  const auto sides =
      depth < deepest_mask && all.size() < deepest_mask ? as_conjunction(graph, condition) : std::nullopt;
  if (!sides) {
    all.insert(condition);
    return;
  }
  add_conjuncts(graph, sides->first, all, depth + 1);
  add_conjuncts(graph, sides->second, all, depth + 1);
}

class SupportFinder {
 public:
  explicit SupportFinder(const Graph& graph) : graph_(graph) {}

  Conditions of(Value given, Op combiner, int depth = 0) {
    const Value v = compact(graph_, given);
    if (depth == deepest_mask) return {};
    if (const auto known = found_.find({v, combiner}); known != found_.end()) return known->second;
    const Conditions conditions = find(v, combiner, depth + 1);
    found_[{v, combiner}] = conditions;
    return conditions;
  }

 private:
  static Conditions united(Conditions first, Conditions second) {
    first.merge(second);
    return first;
  }

  Conditions find(Value v, Op combiner, int depth) {
    const Node& node = graph_[v];
    const DType dtype = node.type.dtype;
    Conditions found;
    if (dtype == bool_ && (combiner == Op::bit_or || combiner == Op::bit_and)) {
      add_conjuncts(graph_, {v, combiner == Op::bit_or}, found);
      return found;
    }
    if (const auto masked = as_masked(graph_, v, identity_of(combiner, dtype))) {
      add_conjuncts(graph_, masked->condition, found);
      return united(found, of(masked->shown, combiner, depth));
    }
    if (node.op == Op::guard) return of(node.args[0], combiner, depth);
    if (combiner == Op::add) return of_summand(node, depth);
    return combiner == Op::max && is_float(dtype) ? of_exponent(node, depth) : found;
  }

  /// What holds wherever the node is not 0.
  Conditions of_summand(const Node& node, int depth) {
    const auto operand = [&](size_t which) { return of(node.args[which], Op::add, depth); };
    switch (node.op) {
      case Op::cast: return of(node.args[0], graph_.dtype(node.args[0]) == bool_ ? Op::bit_or : Op::add, depth);
      case Op::neg:
      case Op::div: return operand(0);
      case Op::mul:
      case Op::mul_zero: return united(operand(0), operand(1));
      case Op::exp: return of(node.args[0], Op::max, depth);
      case Op::add:
      case Op::sub: {
        Conditions both;
        std::ranges::set_intersection(operand(0), operand(1), std::inserter(both, both.end()));
        return both;
      }
      default: return {};
    }
  }

  /// What holds wherever the node is not -inf.
  Conditions of_exponent(const Node& node, int depth) {
    const auto operand = [&](size_t which) { return of(node.args[which], Op::max, depth); };
    switch (node.op) {
      case Op::add: return united(operand(0), operand(1));
      case Op::sub: return operand(0);
      case Op::cast: return is_float(graph_.dtype(node.args[0])) ? operand(0) : Conditions{};
      case Op::mul: return real_constant(graph_, node.args[1]).value_or(0) > 0 ? operand(0) : Conditions{};
      default: return {};
    }
  }

  const Graph& graph_;
  std::map<std::pair<Value, Op>, Conditions> found_;
};

/// Whether it is a short sum of positions, sizes and small constants, and so far from the limits of its dtype.
bool is_position(const Graph& graph, Value v, int depth = 0) {
  constexpr int deepest = 8;
  constexpr int64_t small = int64_t{1} << 40;
  const Node& node = graph[v];
  if (const auto known = graph.as_size(v)) return known->range().min > -small && known->range().max < small;
  const bool is_sum = node.op == Op::add || node.op == Op::sub || node.op == Op::floor_div || is_affine_view(node.op);
  return node.op == Op::iota ||
         (is_sum && depth < deepest &&
          std::ranges::all_of(node.args, [&](Value x) { return is_position(graph, x, depth + 1); }));
}

/// Solves a condition for the column. It gives each row an interval of columns outside which the condition fails.
class IntervalSolver {
 public:
  /// From `first` to `last`, inclusive. A bound may be no_value, for none.
  struct Interval {
    Value first = no_value, last = no_value;
    bool is_exact = true;  ///< Otherwise the condition may fail within it too.
  };

  explicit IntervalSolver(Builder& builder) : b_(builder), graph_(builder.graph()) {}

  Interval where(const Condition& condition) {
    const Node& node = graph_[condition.value];
    if (is_per_row(graph_, condition.value)) return all_or_nothing(condition);
    if (++visited_ > deepest_mask) return unknown;
    if (node.op == Op::bit_not) return where({compact(graph_, node.args[0]), !condition.holds});
    if (const auto sides = as_conjunction(graph_, condition)) return both(where(sides->first), where(sides->second));
    if (const auto sides = as_conjunction(graph_, {condition.value, !condition.holds}))
      return either({sides->first.value, condition.holds}, {sides->second.value, condition.holds});
    const bool compares = info(node.op).gives == OpInfo::Gives::truth && is_index(node.args[0]);
    return compares ? comparison(node, condition.holds) : unknown;
  }

  Interval both(const Interval& a, const Interval& b) {
    const auto tighter = [&](Op op, Value x, Value y) {
      if (x == no_value) return y;
      return y == no_value ? x : apply(op, x, y);
    };
    return {tighter(Op::max, a.first, b.first), tighter(Op::min, a.last, b.last), a.is_exact && b.is_exact};
  }

  Value clamped(Value x, const Size& least, const Size& most) {
    return apply(Op::max, apply(Op::min, x, b_.size(most)), b_.size(least));
  }
  Value plus(Value x, int64_t number) { return x == no_value ? x : apply(Op::add, x, b_.size(number)); }

 private:
  static constexpr Interval unknown{no_value, no_value, false};
  /// Bounds are kept within this, so that the sums which follow cannot wrap.
  static constexpr int64_t far = int64_t{1} << 62;

  Value apply(Op op, Value x, Value y) {
    return x == no_value || y == no_value ? no_value : apply_compact(b_, op, {x, y});
  }
  Value wide(Value x) { return b_.cast(compact(graph_, x), i64); }
  bool is_index(Value x) const { return graph_.dtype(x) == i64 || graph_.dtype(x) == i32; }

  Value chosen(const Condition& condition, Value then, Value otherwise) {
    return apply_compact(b_, Op::select,
                         {condition.value, condition.holds ? then : otherwise, condition.holds ? otherwise : then});
  }
  /// For a condition that is the same along the row: all columns where it holds, and none where it fails.
  Interval all_or_nothing(const Condition& condition) {
    return {no_value, chosen(condition, b_.size(far), b_.size(-1))};
  }

  /// The hull of the two conditions' intervals. It is exact only if no gap can lie between them.
  Interval either(Condition first, Condition second) {
    if (is_per_row(graph_, second.value)) std::swap(first, second);
    const Interval other = where(second);
    if (is_per_row(graph_, first.value)) {
      const auto lifted = [&](Value bound, int64_t away) {
        return bound == no_value ? bound : chosen(first, b_.size(away), bound);
      };
      return {lifted(other.first, -far), lifted(other.last, far), other.is_exact};
    }
    const Interval own = where(first);
    const bool share_an_end = own.first == other.first || own.last == other.last;
    return {apply(Op::min, own.first, other.first), apply(Op::max, own.last, other.last),
            own.is_exact && other.is_exact && share_an_end};
  }

  /// Solves `varying op fixed`, or the same with its sides swapped, where only `varying` depends on the column.
  Interval comparison(const Node& node, bool holds) {
    const bool is_swapped = is_per_row(graph_, node.args[0]);
    const Value varying = node.args[is_swapped ? 1 : 0], fixed = node.args[is_swapped ? 0 : 1];
    if (!is_per_row(graph_, fixed)) return unknown;
    const Value bound = is_position(graph_, fixed) ? wide(fixed) : clamped(wide(fixed), -far, far);
    if (node.op == Op::eq || node.op == Op::ne)
      return (node.op == Op::eq) == holds ? within(varying, {bound, bound}) : unknown;
    const int64_t gap = (node.op == Op::lt) == holds ? 1 : 0;
    const bool is_upper = is_swapped != holds;
    return within(varying, is_upper ? Interval{no_value, plus(bound, -gap)} : Interval{plus(bound, gap), no_value});
  }

  /// The columns at which a value lies within the bounds. It undoes one op at a time, until the column's index is left.
  Interval within(Value given, const Interval& bounds) {
    const Value x = compact(graph_, given);
    const Node& node = graph_[x];
    if (!is_index(x) || ++visited_ > deepest_mask) return unknown;
    const auto moved = [&](Op op, Value by) {
      return Interval{apply(op, bounds.first, by), apply(op, bounds.last, by)};
    };
    const auto mirrored = [&](Value about) {
      return Interval{apply(Op::sub, about, bounds.last), apply(Op::sub, about, bounds.first)};
    };
    const auto is_fixed = [&](size_t which) { return is_per_row(graph_, node.args[which]); };
    switch (node.op) {
      case Op::cast: return within(node.args[0], bounds);
      case Op::neg: return within(node.args[0], mirrored(b_.size(0)));
      case Op::add:
        if (!is_fixed(0) && !is_fixed(1)) return unknown;
        return within(node.args[is_fixed(0) ? 1 : 0], moved(Op::sub, wide(node.args[is_fixed(0) ? 0 : 1])));
      case Op::sub:
        if (is_fixed(0)) return within(node.args[1], mirrored(wide(node.args[0])));
        return is_fixed(1) ? within(node.args[0], moved(Op::add, wide(node.args[1]))) : unknown;
      case Op::abs:
        if (bounds.first != no_value) return unknown;
        return within(node.args[0], {apply(Op::sub, b_.size(0), bounds.last), bounds.last});
      case Op::mul:
      case Op::floor_div: return within_scaled(node, bounds);
      default: break;
    }
    const auto [source, view] = view_chain(graph_, x);
    const bool has_one_stride = std::ranges::count(view.strides, Size(0)) + 1 == std::ssize(view.strides);
    const bool is_column_index = graph_[source].op == Op::iota && view.strides.back() == 1 && has_one_stride;
    return is_column_index ? moved(Op::sub, b_.size(view.offset)) : unknown;
  }

  Interval within_scaled(const Node& node, const Interval& bounds) {
    constexpr int64_t largest_factor = 1 << 20;
    const int64_t factor = graph_.as_size(compact(graph_, node.args[1])).value_or(0).range().min;
    if (!graph_.constant(node.args[1]) || factor <= 0 || factor > largest_factor) return unknown;
    const Value by = b_.size(factor);
    if (node.op == Op::mul)
      return within(node.args[0],
                    {apply(Op::floor_div, plus(bounds.first, factor - 1), by), apply(Op::floor_div, bounds.last, by)});
    const auto times = [&](Value bound) {
      return bound == no_value ? bound : apply(Op::mul, clamped(bound, -far / factor, far / factor), by);
    };
    return within(node.args[0], {times(bounds.first), plus(times(bounds.last), factor - 1)});
  }

  Builder& b_;
  const Graph& graph_;
  int visited_ = 0;
};

}  // namespace

std::optional<Masked> as_masked(const Graph& graph, Value v, Bits hidden) {
  const Node& node = graph[compact(graph, v)];
  if (node.op != Op::select) return std::nullopt;
  for (const size_t side : {2, 1})
    if (graph.constant(node.args[side]) == hidden)
      return Masked{{compact(graph, node.args[0]), side == 2}, compact(graph, node.args[3 - side])};
  return std::nullopt;
}

Conditions support_of(const Graph& graph, Value v, Op combiner) { return SupportFinder(graph).of(v, combiner); }

ColumnRange range_where(Builder& b, const Conditions& conditions, const Size& columns) {
  IntervalSolver::Interval all;
  Conditions settled;
  for (const Condition& condition : conditions) {
    IntervalSolver solver(b);
    const IntervalSolver::Interval own = solver.where(condition);
    if (own.is_exact) settled.insert(condition);
    all = solver.both(all, own);
  }
  IntervalSolver solver(b);
  return {all.first == no_value ? b.size(0) : solver.clamped(all.first, 0, columns),
          all.last == no_value ? b.size(columns) : solver.clamped(solver.plus(all.last, 1), 0, columns), settled};
}

}  // namespace tfc::ir
