#include "compiler/interp/ops.h"
#include "compiler/ir/collective_op.h"
#include "runtime/distributed/world.h"

namespace tfc::interp {

Tensors collective(const Call& call) {
  const Location own_line = call.checks[ir::collective_check(call.node)].where;
  const CallSite at(own_line ? own_line : CallSite::current(), CallSite::Override{});
  rt::Collective exchange{ir::collective_form(call.node), {}};
  const rt::CollectiveForm& form = exchange.form;
  std::vector<rt::Array> operands, results;
  for (const Tensor& x : call.args) {
    const rt::Array& operand = operands.emplace_back(x.to_array());
    const Shape block(x.shape().begin() + takes_stack(form.kind), x.shape().end());
    const Shape shape = gives_stack(form.kind) ? ir::joined<int64_t>({form.ranks}, block) : block;
    const rt::Array& result = results.emplace_back(rt::Array::allocate(operand.driver(), x.dtype(), shape));
    exchange.payloads.push_back({operand.data, result.data, x.dtype(), block});
  }
  rt::world::meet(exchange, operands[0].driver()).start(exchange);
  Tensors tensors;
  for (const rt::Array& result : results) tensors.push_back(Tensor::from_array(result));
  return tensors;
}

}  // namespace tfc::interp
