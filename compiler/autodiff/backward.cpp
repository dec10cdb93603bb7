#include "compiler/autodiff/backward.h"

#include <algorithm>

#include "compiler/autodiff/custom_rules.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/batch.h"
#include "runtime/support/fail.h"

namespace tfc::autodiff {
namespace {

void pull_custom(Backward& pass, Value op) {
  const Node& node = pass.graph[op];
  const Values inputs = CustomOp(node).inputs(), results = pass.graph.results(op);
  Values seeds;
  for (size_t i = 0; i < results.size(); ++i) {
    seeds.push_back(pass.cotangent_or_zeros(results[i]));
    // The function saw its inputs through stop_gradient, so this reaches only what it captured.
    pass.give(node.args[inputs.size() + i], seeds.back());
  }
  const Values gradients = cotangents_by_rule(pass.b, op, seeds);
  for (size_t i = 0; i < inputs.size(); ++i) pass.give(inputs[i], gradients[i]);
}

}  // namespace

Values vjp(Builder& builder, const Values& outputs, const Values& seeds, const Values& inputs, Value first,
           Leaves leaves) {
  return Backward(builder, leaves).run(outputs, seeds, inputs, first);
}

Values Backward::run(const Values& outputs, const Values& seeds, const Values& inputs, Value first) {
  active_.insert(inputs.begin(), inputs.end());
  for (const auto& [v, buffer] : collectors) active_.insert(v);
  if (active_.empty()) return {};
  Values ops = ops_behind(outputs, std::max(first, std::ranges::min(active_)));
  // Activity analysis: in ascending order, keep the ops that use an active value, and mark their results active.
  std::erase_if(ops, [&](Value op) {
    if (wanted_uses(op).empty()) return true;
    for (Value v : graph.outputs(op))
      if (is_inexact(graph.dtype(v))) active_.insert(v);
    return false;
  });
  for (size_t i = 0; i < outputs.size(); ++i) give(outputs[i], seeds[i]);

  const int outer_label = b.label;
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    if (std::ranges::none_of(graph.outputs(*op), [&](Value v) { return cotangents_.contains(v); })) continue;
    const CallSite at(graph[*op].where, CallSite::Override{});
    b.label = graph[*op].label;
    apply_rule(*op);
  }
  b.label = outer_label;
  Values gradients;
  for (Value input : inputs) gradients.push_back(cotangent(input));
  return gradients;
}

Values Backward::float_uses(Value op) const {
  if (graph[op].op == Op::stop_gradient || graph[op].op == Op::bitcast) return {};
  if (const auto original = originals_.find(op); original != originals_.end()) return {original->second};
  if (graph[op].op == Op::leaf) return {graph[op].args[leaves == Leaves::end_gradient ? 1 : 0]};
  Values uses = joined(graph[op].args, graph.captures(op));
  std::erase_if(uses, [&](Value v) { return !is_inexact(graph.dtype(v)); });
  std::ranges::sort(uses);
  uses.erase(std::unique(uses.begin(), uses.end()), uses.end());
  return uses;
}

Values Backward::wanted_uses(Value op) const {
  Values uses = float_uses(op);
  std::erase_if(uses, [&](Value v) { return !wants(v); });
  return uses;
}

Values Backward::wanted_without_collector(Values values) const {
  std::erase_if(values, [&](Value v) { return !wants(v) || collectors.contains(v); });
  return values;
}

Values Backward::ops_behind(const Values& outputs, Value first) const {
  std::unordered_set<Value> seen;
  for (Values pending = outputs; !pending.empty();) {
    const Value op = graph.producer(pending.back());
    const bool is_end = leaves == Leaves::end_gradient && wants(pending.back());  // So far only inputs are wanted.
    pending.pop_back();
    if (is_end || op < first || !seen.insert(op).second) continue;
    for (Value use : float_uses(op)) pending.push_back(use);
  }
  Values ops(seen.begin(), seen.end());
  std::ranges::sort(ops);
  return ops;
}

Value Backward::cotangent(Value v) const {
  const auto found = cotangents_.find(v);
  return found == cotangents_.end() ? no_value : found->second;
}

Value Backward::cotangent_or_zeros(Value v) {
  return cotangents_.contains(v) ? cotangent(v) : b.full(graph.type(v), 0);
}

void Backward::give(Value v, Value contribution) {
  if (contribution == no_value || !wants(v)) return;
  if (graph.rank(v) == 0) contribution = b.sum_to(contribution, {});
  if (graph.rank(contribution) == 0) contribution = b.broadcast(contribution, graph.shape(v));
  if (collectors.contains(v))
    return b.put(collectors.at(v), contribution, {}, b.truth(true), Atomic::add, Sharing::all, Bounds::trusted);
  const Value known = cotangent(v);
  cotangents_[v] = known == no_value ? contribution : b.apply(Op::add, known, contribution);
}

void Backward::through(Value op, FunctionRef<Values()> equivalent) {
  const Value first = graph.size();
  const Values outputs = equivalent(), inputs = wanted_without_collector(wanted_uses(op));
  Values seeds;
  for (Value result : graph.results(op)) seeds.push_back(cotangent(result));
  const Values gradients = nested().run(outputs, seeds, inputs, first);
  for (size_t i = 0; i < inputs.size(); ++i) give(inputs[i], gradients[i]);
}

void Backward::apply_rule(Value op) {
  const Node& node = graph[op];
  if (node.op == Op::leaf || originals_.contains(op)) return give(float_uses(op)[0], cotangent(op));
  if (is_elementwise(node.op)) return pull_elementwise(*this, op);
  if (is_view(node.op)) return pull_view(*this, op);
  switch (node.op) {
    case Op::gather: return pull_gather(*this, op);
    case Op::scatter: return pull_scatter(*this, op);
    case Op::contract: return pull_contract(*this, op);
    case Op::reduce: return pull_reduce(*this, op);
    case Op::scan: return pull_scan(*this, op);
    case Op::cond: return pull_cond(*this, op);
    case Op::loop: return pull_loop(*this, op);
    case Op::map_rows: return pull_map_rows(*this, op);
    case Op::collective: return pull_collective(*this, op);
    case Op::custom: return pull_custom(*this, op);
    case Op::tabulate: return pull_tabulate(*this, op);
    case Op::thread_sum:
      return through(op, [&] { return Rewriter(graph, b).inline_region(graph.region_of(op, 1), {}); });
    case Op::foreach: return through(op, [&] { return expand_foreach(b, node); });
    case Op::launch:
      fail("the kernel \"{}\" has no gradient; give it one with `custom_grad`, or use `stop_gradient`",
           LaunchOp(node).name(graph));
    default: fail("{} has no gradient", info(node.op).name);
  }
}

}  // namespace tfc::autodiff
