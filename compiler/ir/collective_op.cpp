#include "compiler/ir/collective_op.h"

#include <algorithm>

namespace tfc::ir {

rt::CollectiveForm collective_form(const Node& node) {
  const std::vector<int64_t>& ints = node.ints;
  return {static_cast<rt::CollectiveKind>(ints[0]), static_cast<rt::Reduction>(ints[1]), ints[2], ints[3], ints[4]};
}

rt::CollectiveForm derivative_form(const Node& node) {
  rt::CollectiveForm form = collective_form(node);
  form.tag = -1 - static_cast<int64_t>(hash_combine(form.tag, collective_number(node)) >> 33);
  return form;
}

Type block_type(const rt::CollectiveForm& form, Type operand) {
  if (takes_stack(form.kind)) operand.shape = tail(operand.shape, 1);
  return operand;
}

Type result_type_of(const rt::CollectiveForm& form, const Type& operand) {
  Type result = block_type(form, operand);
  if (gives_stack(form.kind)) result.shape.insert(result.shape.begin(), form.ranks);
  return result;
}

Values add_collective(Builder& b, const rt::CollectiveForm& form, const Values& operands, int64_t number) {
  std::vector<Type> results;
  for (const Value x : operands) results.push_back(result_type_of(form, b.type(x)));
  const std::vector<int64_t> ints{static_cast<int64_t>(form.kind),
                                  static_cast<int64_t>(form.reduction),
                                  form.peer,
                                  form.ranks,
                                  form.tag,
                                  b.new_check(std::string(name_of(form.kind))),
                                  number};
  return b.add({.op = Op::collective, .args = operands, .ints = ints}, results);
}

bool communicates(const Graph& graph) { return std::ranges::count(graph.nodes, Op::collective, &Node::op) > 0; }

}  // namespace tfc::ir
