// Every collective of floats is linear. Each rank seeds its own outputs, so a gradient is that of their sum over the
// ranks.

#include "compiler/autodiff/backward.h"
#include "compiler/ir/collective_op.h"

namespace tfc::autodiff {
namespace {

rt::CollectiveForm transposed(rt::CollectiveForm form) {
  using enum rt::CollectiveKind;
  switch (form.kind) {
    case reduce: form.kind = broadcast; break;
    case broadcast: form.kind = reduce; break;
    case all_gather: form.kind = reduce_scatter; break;
    case reduce_scatter: form.kind = all_gather; break;
    case rotate:
    case shift: form.peer = -form.peer; break;
    case all_reduce:
    case all_to_all: break;
  }
  return form;
}

}  // namespace

void pull_collective(Backward& pass, Value op) {
  Builder& b = pass.b;
  const rt::CollectiveForm form = transposed(derivative_form(pass.graph[op]));
  const int64_t number = collective_number(pass.graph[op]);
  const Values operands = pass.graph[op].args;
  // Every result's cotangent is sent, zeros too, since ranks may differ in which have one. MPI cannot add halves.
  Values seeds;
  for (const Value result : pass.graph.results(op)) {
    const Value seed = pass.cotangent_or_zeros(result);
    seeds.push_back(reduces(form.kind) && is_half(b.dtype(seed)) ? b.cast(seed, f32) : seed);
  }
  const Values gradients = add_collective(b, form, seeds, number);
  for (size_t i = 0; i < operands.size(); ++i) pass.give(operands[i], b.cast(gradients[i], b.dtype(operands[i])));
}

}  // namespace tfc::autodiff
