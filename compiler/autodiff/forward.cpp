// Forward mode. Each value gets its tangent right after it. An op with a region is copied with more results, and more
// carries, for the tangents, so nothing is kept from one round to the next.

#include "compiler/autodiff/forward.h"

#include <algorithm>
#include <set>

#include "compiler/autodiff/autodiff.h"
#include "compiler/autodiff/custom_rules.h"
#include "compiler/ir/collective_op.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/batch.h"
#include "runtime/support/fail.h"
#include "runtime/support/scoped_change.h"

namespace tfc::autodiff {
namespace {

using namespace ir;

/// The ops from `first` on that the outputs are made of, in order.
Region ops_between(const Graph& graph, Value first, const Values& outputs) {
  std::set<Value> seen;
  for (Values pending = outputs; !pending.empty();) {
    const Value op = graph.producer(pending.back());
    pending.pop_back();
    if (op >= first && seen.insert(op).second)
      pending = joined(joined(std::move(pending), graph[op].args), graph.captures(op));
  }
  return {.nodes = {seen.begin(), seen.end()}, .results = outputs};
}

class Forward final : public Rewriter {
 public:
  explicit Forward(Builder& builder) : Rewriter(builder.graph(), builder) {}

  Pushed run(const Values& outputs, const Values& inputs, const Values& tangents) {
    for (size_t i = 0; i < inputs.size(); ++i) tangents_[inputs[i]] = tangents[i];
    Region ops = ops_between(source_, std::ranges::min(inputs), outputs);
    std::erase_if(ops.nodes, [&](Value op) { return tangents_.contains(op); });
    const Values values = inline_region(ops, {});
    return {values, tangents_of(values)};
  }

 private:
  /// `v` is a value of the rewritten program: a copy, where the op was copied.
  Value tangent(Value v) const { return tangents_.contains(v) ? tangents_.at(v) : no_value; }
  Value tangent_or_zeros(Value v) { return tangent(v) != no_value ? tangent(v) : b_.full(b_.type(v), 0); }
  Values tangents_of(Values values) const {
    for (Value& v : values) v = tangent(v);
    return values;
  }
  Values floats_among(Values values) const {
    std::erase_if(values, [&](Value v) { return !is_inexact(b_.dtype(v)); });
    return values;
  }
  /// The values, and then the tangents of the floats among them.
  Values with_tangents(Values values) {
    for (Value v : floats_among(values)) values.push_back(tangent_or_zeros(v));
    return values;
  }
  /// Undoes `with_tangents` for `count` values: records their tangents, and returns the values.
  Values without_tangents(const Values& all, size_t count) {
    for (size_t next = count; Value v : floats_among(head(all, count))) tangents_[v] = all[next++];
    return head(all, count);
  }
  std::vector<Type> with_tangent_types(std::vector<Type> types) const {
    for (const Type& type : std::vector(types))
      if (is_inexact(type.dtype)) types.push_back(type);
    return types;
  }
  Values params_with_tangents(const Values& old) {
    Values params;
    for (const Type& type : with_tangent_types(translate_types(old))) params.push_back(b_.param(type));
    return without_tangents(params, old.size());
  }
  void add_with_tangents(Value old, Node node) {
    const Values results = source_.results(old);
    bind(results,
         without_tangents(b_.add(std::move(node), with_tangent_types(translate_types(results))), results.size()));
  }
  /// Adds a region's nodes with their tangents, and gives both.
  Values push_region(const Region& region, const Values& params) {
    const ScopedChange inside(copies_all_, true);
    return with_tangents(inline_region(region, params));
  }

  /// Copies the op, and gives the nodes in its regions no tangents.
  void copy_whole(Value old) {
    const ScopedChange plainly(is_only_copying_, true);
    copy(old);
  }

  void rewrite(Value old) override {
    if (is_only_copying_) return copy(old);
    const Node& node = source_[old];
    const Values uses = joined(node.args, source_.captures(old));
    const bool is_active = std::ranges::any_of(uses, [&](Value v) { return tangent((*this)(v)) != no_value; }) &&
                           !floats_among(source_.outputs(old)).empty();
    const bool has_region =
        node.op == Op::cond || node.op == Op::loop || node.op == Op::tabulate || node.op == Op::map_rows;
    if (is_active && has_region) return push_with_region(old);
    // Outside regions, an op that defines a symbol is not copied, since sizes name that symbol. Nor is a launch, which
    // must run once.
    const bool stays =
        node.op == Op::read_size || node.op == Op::launch || (node.op == Op::cond && !node.sizes.empty());
    if (copies_all_ || (!stays && (*this)(uses) != uses)) copy_whole(old);
    if (!is_active) return;
    const Values values = (*this)(source_.outputs(old)), tangents = push(source_.producer(values[0]));
    for (size_t i = 0; i < values.size(); ++i)
      if (is_inexact(b_.dtype(values[i]))) tangents_[values[i]] = tangents[i];
  }

  /// The tangents of an op's outputs.
  Values push(Value op) {
    const Node& node = source_[op];
    const Values given = tangents_of(node.args);
    if (node.op == Op::stop_gradient || node.op == Op::bitcast) return {no_value};
    if (node.op == Op::leaf) return {given[0]};
    if (is_elementwise(node.op)) return {push_elementwise(b_, op, given)};
    if (is_view(node.op) || node.op == Op::gather) return {same_op_on_tangents(node)};
    switch (node.op) {
      case Op::scatter: return {push_scatter(op)};
      case Op::contract: return {push_contract(node)};
      case Op::reduce:
      case Op::scan: return push_fold(op);
      case Op::custom: return push_custom(op);
      case Op::collective: return push_collective(node);
      case Op::foreach: return through(op, [&] { return expand_foreach(b_, node); });
      case Op::thread_sum:
        return through(op, [&] { return Rewriter(source_, b_).inline_region(source_.region_of(op, 1), {}); });
      case Op::launch:
        fail("the kernel \"{}\" has no gradient; give it one with `custom_grad`, or use `stop_gradient`",
             LaunchOp(node).name(source_));
      default: fail("{} has no gradient", info(node.op).name);
    }
  }

  /// The tangents of an op's results, from other ops that compute the same results.
  Values through(Value op, FunctionRef<Values()> equivalent) {
    const Value first = source_.size();
    const Values outputs = equivalent();
    const ScopedChange outside(copies_all_, false);
    Values tangents = tangents_of(inline_region(ops_between(source_, first, outputs), {}));
    for (size_t i = 0; i < tangents.size(); ++i)
      if (tangents[i] != no_value)
        tangents[i] = b_.reshape(tangents[i], b_.shape(Graph::result(op, static_cast<int>(i))));
    return tangents;
  }

  /// For an op that is linear in all its floats together.
  Value same_op_on_tangents(Node node) {
    for (Value& x : node.args)
      if (is_inexact(b_.dtype(x))) x = tangent_or_zeros(x);
    return b_.add(std::move(node));
  }

  /// As in reverse mode, those that tie for a minimum or maximum count alike.
  Value push_scatter(Value op) {
    const ScatterOp scatter(source_[op]);
    if (scatter.how() == Atomic::add || scatter.how() == Atomic::exchange) return same_op_on_tangents(source_[op]);
    const DType dtype = b_.dtype(op), wide = accumulator_of(dtype);
    const Value kept = b_.apply(Op::eq, scatter.table(), op);
    const Value won =
        b_.apply(Op::eq, scatter.updates(), b_.gather(op, scatter.indices(), scatter.mask(), Bounds::drop));
    const auto total = [&](Value of_table, Value of_updates) {
      const auto only = [&](Value counts, Value x) { return b_.select(counts, b_.cast(x, wide), b_.real(wide, 0)); };
      return b_.scatter(only(kept, of_table), only(won, of_updates), scatter.indices(), scatter.mask(), Atomic::add,
                        scatter.is_unique(), Bounds::drop);
    };
    const Value ties = total(b_.real(wide, 1), b_.real(wide, 1));
    return b_.cast(
        b_.apply(Op::div, total(tangent_or_zeros(scatter.table()), tangent_or_zeros(scatter.updates())), ties), dtype);
  }

  Values push_collective(const Node& node) {
    Values tangents;
    for (const Value x : node.args) tangents.push_back(tangent_or_zeros(x));
    return add_collective(b_, derivative_form(node), tangents, collective_number(node));
  }

  Value push_contract(const Node& node) {
    Value total = no_value;
    for (const size_t which : {0, 1}) {
      Node term = node;
      term.args[which] = tangent(node.args[which]);
      if (term.args[which] == no_value) continue;
      total = total == no_value ? b_.add(term) : b_.apply(Op::add, total, b_.add(term));
    }
    return total;
  }

  Values push_fold(Value op) {
    const Node& node = source_[op];
    const FoldOp fold(node);
    const Value x = fold.input(), y = Graph::result(op, 0), zero = b_.real(b_.dtype(x), 0);
    const auto sum_of = [&](Value terms) {
      Node sum = node;
      sum.args = joined({terms, zero}, fold.range());
      sum.ints[0] = static_cast<int64_t>(Op::add);
      return b_.add(sum, {b_.type(y)})[0];
    };
    if (fold.combiner() == Op::add) return {sum_of(tangent_or_zeros(x))};
    if (node.op == Op::scan || (fold.combiner() != Op::min && fold.combiner() != Op::max)) return fold_of_pairs(op);
    const Value best = source_.rank(y) == 0 ? y : b_.expand(y, source_.rank(y), b_.shape(x).back());
    const Value wins = b_.apply(Op::bit_or, b_.apply(Op::eq, x, best), b_.apply(Op::ne, x, x));
    const Value ties = b_.apply(Op::max, sum_of(b_.cast(wins, b_.dtype(x))), b_.real(b_.dtype(x), 1));
    return {b_.apply(Op::div, sum_of(b_.select(wins, tangent_or_zeros(x), zero)), ties)};
  }

  /// A combiner of values with their tangents is as associative as that of the values.
  Values fold_of_pairs(Value op) {
    const Node& original = source_[op];
    const FoldOp fold(original);
    Values identities = fold.identities();
    for (Value x : floats_among(identities)) identities.push_back(b_.real(b_.dtype(x), 0));
    Node node{.op = original.op,
              .args = joined(joined(with_tangents(fold.inputs()), identities), fold.range()),
              .ints = original.ints};
    node.ints[0] = static_cast<int64_t>(Op::param);

    b_.open(Region::Kind::thread);
    const Values earlier = params_with_tangents(fold.identities()), later = params_with_tangents(fold.identities());
    if (original.regions.empty()) {
      const Value combined = b_.apply(fold.combiner(), earlier[0], later[0]);
      node.regions = {b_.close({combined, push(combined)[0]})};
    } else {
      node.regions = {b_.close(push_region(source_.region_of(op), joined(earlier, later)))};
    }
    const Values all = b_.add(std::move(node), with_tangent_types(b_.types(source_.results(op))));
    return tangents_of(without_tangents(all, original.results));
  }

  Values push_custom(Value op) {
    const CustomOp custom(source_[op]);
    Values given, results(source_[op].results, no_value);
    for (Value x : custom.inputs()) given.push_back(tangent_or_zeros(x));
    if (std::ranges::any_of(custom.inputs(), [&](Value x) { return tangent(x) != no_value; }))
      results = tangents_by_rule(b_, op, given);
    // The function saw its inputs through stop_gradient, so its outputs have tangents only from what it captured.
    for (size_t i = 0; i < results.size(); ++i)
      if (const Value captured = tangent(custom.outputs()[i]); captured != no_value)
        results[i] = results[i] == no_value ? captured : b_.apply(Op::add, results[i], captured);
    return results;
  }

  void push_with_region(Value old) {
    const Node& original = source_[old];
    if (original.op == Op::cond) return push_cond(old);
    const Region& body = source_.region_of(old);
    Node node = translate(old);
    b_.open(body.kind);
    if (original.op == Op::loop) {
      const Value round = b_.param(source_.type(body.params[0]));
      node.regions = {b_.close(push_region(body, joined({round}, params_with_tangents(tail(body.params, 1)))))};
      node.args = with_tangents(node.args);
    } else if (original.op == Op::map_rows) {
      const Values rows = params_with_tangents(head(body.params, body.params.size() - 1));
      node.regions = {b_.close(push_region(body, joined(rows, {b_.param({i64})})))};
      node.args = with_tangents(node.args);
      node.ints = kinds_with_tangents(old);
    } else {
      node.regions = {b_.close(push_region(body, params_with_tangents(body.params)))};
    }
    add_with_tangents(old, std::move(node));
  }

  std::vector<int64_t> kinds_with_tangents(Value map_rows) const {
    const Node& node = source_[map_rows];
    std::vector<int64_t> kinds{node.ints[0]};
    size_t first = 1;
    for (const Values& values : {MapRowsOp(node).operands(), source_.results(map_rows)}) {
      kinds = joined(std::move(kinds), part(node.ints, first, values.size()));
      for (size_t i = 0; i < values.size(); ++i)
        if (is_inexact(source_.dtype(values[i]))) kinds.push_back(node.ints[first + i]);
      first += values.size();
    }
    return kinds;
  }

  void push_cond(Value old) {
    // Other nodes' sizes name the symbols that the original defines, so the original stays and the copy defines none.
    const bool keeps_original = !copies_all_ && !source_[old].sizes.empty();
    if (!keeps_original)
      for (const Size& symbol : source_[old].sizes) renew_symbol(symbol);
    Node node = translate(old);
    if (keeps_original) node.sizes.clear();
    for (const int side : {0, 1}) {
      b_.open(Region::Kind::branch);
      node.regions.push_back(b_.close(push_region(source_.region_of(old, side), {})));
    }
    add_with_tangents(old, std::move(node));
  }

  std::unordered_map<Value, Value> tangents_;
  bool is_only_copying_ = false;
  bool copies_all_ = false;  ///< Otherwise an op is copied only if it uses a copy.
};

}  // namespace

Pushed jvp(Builder& builder, const Values& outputs, const Values& inputs, const Values& tangents) {
  if (inputs.empty()) return {outputs, Values(outputs.size(), no_value)};
  return Forward(builder).run(outputs, inputs, tangents);
}

}  // namespace tfc::autodiff
