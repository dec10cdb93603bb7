#pragma once

// What the rules see of a backward pass.

#include <unordered_map>
#include <unordered_set>

#include "compiler/autodiff/autodiff.h"

namespace tfc::autodiff {

using namespace ir;

class Backward {
 public:
  Backward(Builder& builder, Leaves treatment) : b(builder), graph(builder.graph()), leaves(treatment) {}

  Values run(const Values& outputs, const Values& seeds, const Values& inputs, Value first);

  /// Whether the value depends on an input.
  bool wants(Value v) const { return active_.contains(v); }
  /// What it has received so far, or no_value.
  Value cotangent(Value v) const;
  Value cotangent_or_zeros(Value v);
  /// Adds to a cotangent. For a scalar operand, a tensor is summed.
  void give(Value v, Value contribution);
  /// For a rule that has built on `cotangent(v)`.
  void replace(Value v, Value total) { cotangents_[v] = total; }
  /// The operands and captures of an op that want a cotangent, each once.
  Values wanted_uses(Value op) const;
  /// Differentiates an op through other ops that compute the same results.
  void through(Value op, FunctionRef<Values()> equivalent);

  Builder& b;
  const Graph& graph;
  const Leaves leaves;

 private:
  Values float_uses(Value op) const;
  Values ops_behind(const Values& outputs, Value first) const;
  void apply_rule(Value op);

  std::unordered_set<Value> active_;
  std::unordered_map<Value, Value> cotangents_;
};

// Each gives cotangents to the uses of one kind of op, some of whose results have one.
void pull_elementwise(Backward& pass, Value op);
void pull_view(Backward& pass, Value op);
void pull_gather(Backward& pass, Value op);
void pull_scatter(Backward& pass, Value op);
void pull_contract(Backward& pass, Value op);
void pull_reduce(Backward& pass, Value op);
void pull_scan(Backward& pass, Value op);
void pull_cond(Backward& pass, Value op);
void pull_loop(Backward& pass, Value op);
void pull_map_rows(Backward& pass, Value op);

}  // namespace tfc::autodiff
