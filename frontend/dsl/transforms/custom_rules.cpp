// Functions whose derivatives their users give.

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/transforms.h"

namespace tfc {
namespace {

using namespace detail;

ir::Rule to_rule(GradientRule rule, Mode mode, Location where) {
  return [rule = std::move(rule), mode, where](ir::Builder&, const Values& inputs, const Values& outputs,
                                               const Values& vectors) {
    const CallSite at(where, CallSite::Override{});
    const bool is_forward = mode == Mode::forward;
    // The rule gives a derivative for each of these, of the same type.
    const Tensors models = wrap(is_forward ? outputs : inputs);
    const Tensors given = rule(wrap(inputs), wrap(outputs), wrap(vectors));
    if (given.size() != models.size() && is_forward)
      fail("a tangent rule must give a tangent for each of {} results, but gave {}", models.size(), given.size());
    if (given.size() != models.size())
      fail("a gradient rule must give a cotangent for each of {} inputs, but gave {}", models.size(), given.size());
    const char* name = is_forward ? "a tangent rule" : "a gradient rule";
    Values values(models.size(), ir::no_value);
    for (size_t i = 0; i < models.size(); ++i)
      if (given[i].defined() && is_inexact(models[i].dtype()))
        values[i] = value_of(broadcast_view(name, converted(given[i], {models[i].dtype()}), sizes_of(models[i])));
    return values;
  };
}

Tensors call_with_rule(FlatFunction f, GradientRule rule, Mode mode, const Tensors& inputs, Location where) {
  const CallingSite site(where);
  if (!is_tracing()) return site.call(f, inputs);
  Tensors stopped;
  for (const Tensor& x : inputs) stopped.push_back(stop_gradient(x));
  const Values outputs = settled_values(site.call(f, stopped));
  ir::Builder& b = builder();
  b.graph().rules.push_back(to_rule(std::move(rule), mode, CallSite::current()));
  ir::Node node{.op = Op::custom,
                .args = ir::joined(values_of(inputs), outputs),
                .ints = {std::ssize(b.graph().rules) - 1, std::ssize(inputs)}};
  if (mode == Mode::forward) node.ints.push_back(1);  // A third int says that the rule gives tangents.
  return wrap(b.add(std::move(node), b.types(outputs)));
}

}  // namespace

Tensors custom_grad(FlatFunction f, GradientRule rule, const Tensors& inputs, Location where) {
  return call_with_rule(f, std::move(rule), Mode::reverse, inputs, where);
}

Tensors custom_jvp(FlatFunction f, TangentRule rule, const Tensors& inputs, Location where) {
  return call_with_rule(f, std::move(rule), Mode::forward, inputs, where);
}

}  // namespace tfc
