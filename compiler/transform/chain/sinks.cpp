#include "compiler/transform/chain/sinks.h"

#include <algorithm>
#include <numbers>
#include <unordered_set>

#include "compiler/ir/chain_op.h"
#include "compiler/transform/chain/compact.h"

namespace tfc::ir {
namespace {

/// Writes a chain's terms in their final form. It drops the conditions that hold throughout the chain's range, and uses
/// a GPU's approximate (*rough*) functions if the chain allows them.
class TermFinisher {
 public:
  TermFinisher(Builder& builder, const Conditions& settled, bool is_rough)
      : b_(builder), graph_(builder.graph()), is_rough_(is_rough) {
    for (const auto& [condition, holds] : settled) finished_[condition] = {b_.truth(holds), false};
  }

  Value operator()(Value v) { return finish(v, 0).value; }

 private:
  struct Finished {
    Value value;
    bool has_dots;
  };

  Finished finish(Value given, int depth) {
    constexpr int deepest = 600;
    const Value v = compact(graph_, given);
    if (const auto known = finished_.find(v); known != finished_.end()) return known->second;
    Node node = graph_[v];
    const Values operands = operands_in_place(graph_, v);
    if (operands.empty() || depth == deepest || is_per_row(graph_, v)) return {v, node.op == Op::dots};
    bool has_dots = false;
    for (Value& x : std::span(node.args).subspan(node.op == Op::gather ? 1 : 0)) {
      const Finished operand = finish(x, depth + 1);
      x = operand.value;
      has_dots |= operand.has_dots;
    }
    const CallSite site(node.where, CallSite::Override{});
    const int origin = std::exchange(b_.origin, node.origin);
    const Value value = has_dots && is_rough_ && node.type.dtype == f32 ? approximated(node) : add_compact(b_, node);
    b_.origin = origin;
    finished_[v] = {value, has_dots};
    return {value, has_dots};
  }

  Value apply(Op op, const Values& operands) { return apply_compact(b_, op, operands); }

  Value times(Value x, double factor) {
    const Node& node = graph_[x];
    if (node.op == Op::neg) return times(node.args[0], -factor);
    const std::optional<double> own = node.op == Op::mul ? real_constant(graph_, node.args[1]) : std::nullopt;
    return apply(Op::mul, {own ? node.args[0] : x, b_.real(f32, factor * own.value_or(1))});
  }

  Value approximated(const Node& node) {
    const Value x = node.args[0];
    constexpr double log2e = std::numbers::log2e;
    switch (node.op) {
      case Op::exp: return apply(Op::rough_exp2, {times(x, log2e)});
      case Op::exp2: return apply(Op::rough_exp2, {x});
      case Op::tanh: return apply(Op::rough_tanh, {x});
      case Op::div: return apply(Op::mul, {x, apply(Op::rough_reciprocal, {node.args[1]})});
      case Op::sigmoid:
        return apply(Op::rough_reciprocal,
                     {apply(Op::add, {apply(Op::rough_exp2, {times(x, -log2e)}), b_.real(f32, 1)})});
      default: return add_compact(b_, node);
    }
  }

  Builder& b_;
  const Graph& graph_;
  bool is_rough_;
  std::unordered_map<Value, Finished> finished_;
};

/// Whether one of the values is computed from `source`.
bool depend_on(const Graph& graph, Values pending, Value source) {
  std::unordered_set<Value> seen;
  while (!pending.empty()) {
    const Value v = pending.back();
    pending.pop_back();
    if (v == source) return true;
    if (v > source && seen.insert(v).second)
      pending = joined(joined(std::move(pending), graph[v].args), graph.captures(v));
  }
  return false;
}

Sizes with_last(Sizes shape, const Size& last) {
  shape.back() = last;
  return shape;
}

/// Gives a chain its range and final terms, and adds it. Its terms must change nothing where one of the conditions
/// fails.
Values add_chain(Builder& b, Chain chain, const SinkWriter::Setting& setting, const Conditions& conditions,
                 std::vector<RegionId> regions = {}) {
  const Graph& graph = b.graph();
  const Sizes& shape = setting.shape;
  const auto for_each_term = [&](FunctionRef<Value(Value)> change) {
    if (chain.exponents != no_value) chain.exponents = change(chain.exponents);
    for (Chain::Total& total : chain.totals) total.terms = change(total.terms);
    for (Chain::Product& product : chain.products) product.weights = change(product.weights);
  };
  const auto per_row = [&](Value bound) {
    return graph.rank(bound) == 0 ? bound
                                  : b.reshape(b.broadcast(bound, with_last(shape, 1)), head(shape, shape.size() - 1));
  };
  ColumnRange range = range_where(b, conditions, shape.back());
  chain.begin = per_row(range.begin);
  chain.end = per_row(range.end);
  chain.is_rough = setting.is_rough;

  // A tile on the range's edge computes elements outside it too, and there only its mask keeps a read from failing.
  for_each_term([&](Value terms) { return b.broadcast(terms, shape); });
  if (std::ranges::any_of(ChainParts(graph, chain).pair_ops, [&](Value op) { return graph.can_fail(op); }))
    range.settled.clear();
  TermFinisher finisher(b, range.settled, setting.is_rough);
  for_each_term([&](Value terms) { return b.broadcast(finisher(terms), shape); });
  Node node = chain.node();
  node.regions = std::move(regions);
  return b.add(std::move(node), chain.result_types(graph));
}

}  // namespace

Value SinkWriter::total(const Setting& setting, Value terms, Op combiner) {
  const DType dtype = b_.dtype(terms);
  const Sizes rows = head(setting.shape, setting.shape.size() - 1);
  if (combiner == Op::add && is_float(dtype)) {
    const Value known = from_known_product(setting, Factors(graph_, terms));
    return b_.reshape(known != no_value ? known : sum(setting, terms, no_value), rows);
  }
  const bool is_maximum = combiner == Op::max && is_float(dtype);
  const auto [rest, factor] = is_maximum ? unscaled(b_, terms) : Scaled{terms};
  Chain chain;
  chain.totals = {{rest, b_.constant(dtype, identity_of(combiner, dtype)), combiner}};
  const Value result = add_chain(b_, chain, setting, support_of(graph_, rest, combiner))[0];
  if (is_maximum) maxima_.push_back({rest, result});
  return factor == 1 ? result : b_.apply(Op::mul, result, b_.real(dtype, factor));
}

Values SinkWriter::totals(const Setting& setting, const Values& terms, const Values& identities, RegionId combiner) {
  Chain chain;
  for (size_t i = 0; i < terms.size(); ++i) chain.totals.push_back({terms[i], identities[i], Op::param});
  return add_chain(b_, chain, setting, {}, {combiner});
}

Value SinkWriter::product(const Setting& setting, Value weights, Value values, DType dtype) {
  const Value result = b_.cast(sum(setting, weights, values), dtype);
  products_.push_back({Factors(graph_, weights), values, result});
  return result;
}

/// A product if it has values, and otherwise a total of the shape [batch..., rows, 1].
Value SinkWriter::sum(const Setting& setting, Value terms, Value values) {
  const DType dtype = b_.dtype(terms);
  Summand summand{Factors(graph_, terms), {}};
  Conditions conditions = support_of(graph_, terms, Op::add);
  const bool is_exponential = take_exponential(summand);
  // Without its factors, a weight might leave the narrow range of f16.
  if (is_exponential || values == no_value || b_.dtype(values) != f16)
    summand.outside = summand.inside.take_per_row(graph_);
  const Value inside = summand.inside.multiplied(b_, dtype);

  Chain chain;
  chain.exponents = summand.exponents;
  chain.rate = summand.rate;
  if (values == no_value) {
    chain.totals = {{inside, b_.real(dtype, 0), Op::add, is_exponential}};
  } else {
    chain.products = {{inside, values, is_exponential}};
  }
  const Values results = add_chain(b_, chain, setting, conditions);

  const Sizes per_row = with_last(setting.shape, 1);
  const auto scaled = [&](Value x, double by) { return apply_compact(b_, Op::mul, {x, b_.real(dtype, by)}); };
  if (is_exponential) {
    const Value top = scaled(b_.reshape(results[0], per_row), summand.top_factor);
    const Value gap = scaled(apply_compact(b_, Op::sub, {top, summand.shift}), summand.shift_rate);
    summand.outside.entries.push_back({apply_compact(b_, Op::exp, {gap}), false});
  }
  // Where a mask hides a whole row, or there are no columns, the sum is 0 whatever its factors are.
  const Value found = values == no_value ? b_.reshape(results.back(), per_row) : results.back();
  const Op multiply = summand.inside.masks.empty() ? Op::mul : Op::mul_zero;
  const Value has_columns =
      summand.outside.entries.empty() ? b_.truth(true) : b_.apply(Op::lt, b_.size(0), b_.size(setting.shape.back()));
  const Value factor =
      apply_compact(b_, Op::select, {has_columns, summand.outside.multiplied(b_, dtype), b_.real(dtype, 1)});
  return b_.broadcast(apply_compact(b_, multiply, {found, factor}), b_.shape(found));
}

/// Looks for a factor exp(c - r), where r is the same along the row and an earlier sink has taken max(c). If there is
/// one, it moves from the summand's factors to its exponents, which makes the sum online.
bool SinkWriter::take_exponential(Summand& summand) const {
  std::vector<Factors::Entry>& entries = summand.inside.entries;
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
    if (entry->divides || graph_[entry->value].op != Op::exp) continue;
    const auto [difference, shift_rate] = unscaled(b_, graph_[entry->value].args[0]);
    const Node& node = graph_[difference];
    if (node.op != Op::sub || !is_per_row(graph_, node.args[1])) continue;
    const auto [exponents, top_factor] = unscaled(b_, node.args[0]);
    const Maximum* maximum = maximum_of(compact(graph_, exponents), summand.inside.masks);
    if (!maximum) continue;

    // If the rest waits for the maximum anyway, as in a gradient, the plain sum is cheaper.
    Values rest;
    for (const Factors::Entry& other : entries)
      if (&other != &*entry && !is_per_row(graph_, other.value)) rest.push_back(other.value);
    for (const Condition& mask : summand.inside.masks) rest.push_back(mask.value);
    if (depend_on(graph_, rest, maximum->result)) return false;

    summand.exponents = maximum->exponents;
    summand.rate = shift_rate * top_factor;
    summand.shift = node.args[1];
    summand.shift_rate = shift_rate;
    summand.top_factor = top_factor;
    entries.erase(entry);
    return true;
  }
  return false;
}

/// An earlier maximum of these exponents. It may have masked them with -inf, but only where `masks` hide the term too.
/// Under any other maximum, all terms that count might underflow.
const SinkWriter::Maximum* SinkWriter::maximum_of(Value exponents, const Conditions& masks) const {
  const Bits lowest = identity_of(Op::max, b_.dtype(exponents));
  for (auto maximum = maxima_.rbegin(); maximum != maxima_.rend(); ++maximum) {
    Value theirs = compact(graph_, maximum->exponents);
    while (theirs != exponents) {
      const std::optional<Masked> masked = as_masked(graph_, theirs, lowest);
      if (!masked || !masks.contains(masked->condition)) break;
      theirs = masked->shown;
    }
    if (theirs == exponents) return &*maximum;
  }
  return nullptr;
}

/// sum(w * dots(a, v)) as sum(a * (w @ v)), if an earlier sink has computed w @ v. Otherwise no_value.
Value SinkWriter::from_known_product(const Setting& setting, const Factors& terms) {
  for (const KnownProduct& known : products_) {
    std::optional<Factors> rest = terms.divided_by(known.weights);
    if (!rest || !b_.is_open(graph_[known.result].parent)) continue;
    const Factors outside = rest->take_per_row(graph_);
    if (rest->entries.size() != 1 || rest->entries[0].divides) continue;
    const Node& dots = graph_[rest->entries[0].value];
    if (dots.op != Op::dots || dots.args[1] != known.values || dots.type.shape != setting.shape) continue;
    const DType dtype = dots.type.dtype;
    const Value each = b_.apply(Op::mul, b_.cast(dots.args[0], dtype), b_.cast(known.result, dtype));
    const Value found = b_.reshape(b_.reduce(Op::add, each), with_last(setting.shape, 1));
    return b_.broadcast(apply_compact(b_, Op::mul_zero, {found, outside.multiplied(b_, dtype)}), b_.shape(found));
  }
  return no_value;
}

}  // namespace tfc::ir
