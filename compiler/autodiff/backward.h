#pragma once

// The state of one backward pass, and the rules of reverse mode that work on it.

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "compiler/autodiff/autodiff.h"

namespace tfc::autodiff {

using namespace ir;

/// In the gradient of a thread's code, the buffer that collects the cotangent of each value from outside the thread.
using Collectors = std::map<Value, Value>;

class Backward {
 public:
  Backward(Builder& builder, Leaves treatment, Collectors shared = {})
      : b(builder), graph(builder.graph()), leaves(treatment), collectors(std::move(shared)) {}

  /// A new pass for code that a rule of this one emits.
  Backward nested() const { return {b, leaves, collectors}; }
  /// Sends the cotangent of a value that comes from a tape to the op whose result was taped.
  void redirect_cotangent(Value taped, Value original) { originals_[taped] = original; }

  Values run(const Values& outputs, const Values& seeds, const Values& inputs, Value first);

  /// Whether the value depends on an input.
  bool wants(Value v) const { return active_.contains(v); }
  /// The sum of the contributions to v's cotangent so far, or no_value.
  Value cotangent(Value v) const;
  Value cotangent_or_zeros(Value v);
  /// Adds to a cotangent. For a scalar operand, a tensor is summed.
  void give(Value v, Value contribution);
  /// Sets a cotangent to a total that already includes `cotangent(v)`.
  void replace(Value v, Value total) { cotangents_[v] = total; }
  /// The operands and captures of an op that want a cotangent, each once.
  Values wanted_uses(Value op) const;
  /// Those of the values that want a cotangent, and have no collector for it.
  Values wanted_without_collector(Values values) const;
  /// Differentiates an op through other ops that compute the same results.
  void through(Value op, FunctionRef<Values()> equivalent);

  Builder& b;
  const Graph& graph;
  const Leaves leaves;
  const Collectors collectors;

 private:
  Values float_uses(Value op) const;
  /// The ops from `first` on that the outputs depend on through floats, ascending.
  Values ops_behind(const Values& outputs, Value first) const;
  void apply_rule(Value op);

  std::unordered_set<Value> active_;
  std::unordered_map<Value, Value> cotangents_;
  std::unordered_map<Value, Value> originals_;  ///< See `redirect_cotangent`.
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
void pull_collective(Backward& pass, Value op);
void pull_tabulate(Backward& pass, Value op);

/// Differentiates a copy of a region's body, whose nodes start at `first`. Returns the cotangents of `inputs`, with
/// zeros where nothing flows, and then those of `captures`, each added to its entry of `totals`.
Values pull_copy(Backward& inner, Value first, const Values& outputs, const Values& seeds, const Values& inputs,
                 const Values& captures, const Values& totals);

}  // namespace tfc::autodiff
