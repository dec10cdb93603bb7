#include "compiler/autodiff/custom_rules.h"

#include <algorithm>

#include "compiler/autodiff/autodiff.h"
#include "compiler/ir/op_views.h"

namespace tfc::autodiff {
namespace {

using namespace ir;

bool has_control_flow_from(const Graph& graph, Value first) {
  return std::any_of(graph.nodes.begin() + first, graph.nodes.end(),
                     [](const Node& node) { return node.op == Op::loop || node.op == Op::cond; });
}

/// The tangent rule of a call of `rule`, whose inputs are that rule's inputs, outputs and vectors.
Rule rule_of_call(const Rule& rule, size_t input_count, size_t output_count) {
  return [=](Builder& b, const Values& all, const Values&, const Values& tangents) {
    Values given = rule(b, head(all, input_count), part(all, input_count, output_count),
                        tail(tangents, input_count + output_count));
    std::erase(given, no_value);
    return given;
  };
}

/// Calls the rule. If that emits control flow, wraps the call in another `custom` op, which hides the code from later
/// derivatives.
Values call_as_linear(Builder& b, const Rule& rule, const Values& inputs, const Values& outputs,
                      const Values& vectors) {
  Graph& graph = b.graph();
  Values seen;
  for (Value v : vectors) seen.push_back(b.apply(Op::copy, v));
  const Value first = graph.size();
  Values results = rule(b, inputs, outputs, seen), given = results;
  std::erase(given, no_value);
  if (given.empty() || !has_control_flow_from(graph, first)) return results;

  for (Value v : seen)
    if (graph[v].op == Op::copy) graph.nodes[v].op = Op::stop_gradient;
  const Values all = joined(joined(inputs, outputs), vectors);
  graph.rules.push_back(rule_of_call(rule, inputs.size(), outputs.size()));
  given =
      b.add({.op = Op::custom, .args = joined(all, given), .ints = {std::ssize(graph.rules) - 1, std::ssize(all), 1}},
            b.types(given));
  for (size_t next = 0; Value & result : results)
    if (result != no_value) result = given[next++];
  return results;
}

/// Numbers of about 1 in no regular pattern, so that no solver finds them easier than others.
Value pseudo_random_vector(Builder& b, const Type& type, int64_t salt) {
  if (!is_inexact(type.dtype)) return b.full(type, 0);
  const auto with = [&](Op op, Value x, int64_t number) { return b.apply(op, x, b.integer(i64, number)); };
  // A quadratic hash of each element's position.
  constexpr int64_t salt_stride = 1009, multiplier = 40503, modulus = 65521;
  const Value position = with(Op::add, b.reshape(b.iota({type.numel()}, 0), type.shape), 1 + salt_stride * salt);
  const Value mixed = with(Op::mod, with(Op::mul, b.apply(Op::mul, position, position), multiplier), modulus);
  const Value fraction = b.apply(Op::div, b.cast(mixed, f32), b.real(f32, modulus));
  return b.apply(Op::copy, b.cast(b.apply(Op::add, fraction, b.real(f32, 0.25)), type.dtype));
}

/// Applies the transpose of `rule` to `vectors`, by reverse mode. The rule takes vectors of the types of `domain`.
Values call_transposed(Builder& b, const Rule& rule, const Values& inputs, const Values& outputs, const Values& domain,
                       const Values& vectors) {
  Values points, floats;
  for (Value v : domain) {
    points.push_back(pseudo_random_vector(b, b.type(v), std::ssize(points)));
    if (is_inexact(b.dtype(v))) floats.push_back(points.back());
  }
  const Value holds = b.truth(true);
  const Value first = b.graph().size();
  const Values images = rule(b, inputs, outputs, points);
  const Value past_images = b.graph().size();
  Values ends, seeds;
  for (size_t i = 0; i < images.size(); ++i) {
    if (images[i] == no_value || !is_inexact(b.dtype(images[i]))) continue;
    ends.push_back(images[i]);
    seeds.push_back(vectors[i]);
  }
  const Values pulled = vjp(b, ends, seeds, floats, first);
  // The rule's own results are unused. A check on them could fail for no reason, and would keep a solver's loop alive.
  for (Value v = first; v < past_images; ++v)
    if (b.graph()[v].op == Op::check) b.graph().nodes[v].args[0] = holds;
  Values results;
  for (size_t next = 0; Value v : domain) results.push_back(is_inexact(b.dtype(v)) ? pulled[next++] : no_value);
  return results;
}

Values by_rule(Builder& b, Value custom, const Values& vectors, bool wants_tangents) {
  const CustomOp op(b.graph()[custom]);
  const Rule rule = op.rule(b.graph());
  const Values inputs = op.inputs(), results = b.graph().results(custom);
  if (op.gives_tangents() == wants_tangents) return call_as_linear(b, rule, inputs, results, vectors);
  return call_transposed(b, rule, inputs, results, wants_tangents ? results : inputs, vectors);
}

}  // namespace

Values cotangents_by_rule(Builder& b, Value custom, const Values& cotangents) {
  return by_rule(b, custom, cotangents, false);
}
Values tangents_by_rule(Builder& b, Value custom, const Values& tangents) { return by_rule(b, custom, tangents, true); }

}  // namespace tfc::autodiff
