#include "frontend/dsl/trace/parameters.h"

#include <algorithm>

#include "compiler/autodiff/autodiff.h"
#include "frontend/dsl/trace/sizes.h"
#include "tfc/transforms.h"

namespace tfc {
namespace detail {
namespace {

/// Whether `anchor` can take the gradient for `value`.
bool can_anchor(Value anchor, const Tensor& value) {
  const ir::Builder& b = builder();
  const auto are_equal = [](const Size& x, const Size& y) { return decide(x, Relation::equal, y) == true; };
  return b.is_open(b.graph()[anchor].parent) && std::ranges::equal(sizes_of(wrap(anchor)), sizes_of(value), are_equal);
}

/// Makes a variable a parameter in the middle of a trace, when the value that it holds is not yet a `leaf`.
void start_anchoring(const Scopes::CellRef& cell) {
  Scopes& scopes = Trace::current()->scopes();
  const Tensor held = scopes.read(cell);
  const Value value = value_of(held);
  cell->is_parameter = true;
  if (std::ranges::count(cell->anchors, value) > 0) return;
  // If the value has been read, a loss may depend on it, so it becomes an anchor itself. Otherwise it gets a `leaf`, so
  // that uses of the same value which did not go through the variable add nothing to its gradient.
  if (cell->was_read) {
    cell->anchors.push_back(value);
  } else {
    scopes.write(cell, as_assigned(*cell, held));
  }
}

}  // namespace

bool has_anchor(const Cell& cell, const Tensor& value) {
  return std::ranges::any_of(cell.anchors, [&](Value anchor) { return can_anchor(anchor, value); });
}

Tensor as_assigned(Cell& cell, const Tensor& value) {
  if (!cell.is_parameter) return value;
  ir::Builder& b = builder();
  const auto found = std::ranges::find_if(cell.anchors, [&](Value anchor) { return can_anchor(anchor, value); });
  Value anchor = ir::no_value;
  if (found != cell.anchors.end()) {
    anchor = *found;
  } else {
    anchor = b.apply(Op::stop_gradient, value_of(value));
    cell.anchors.push_back(anchor);
  }
  return wrap(b.apply(Op::leaf, value_of(value), anchor));
}

}  // namespace detail

using namespace detail;

void mark_as_parameter(const Variable& variable) {
  if (!is_float(variable.dtype())) fail("a parameter holds floats, but got {}", name_of(variable.dtype()));
  const std::shared_ptr<Cell>& cell = Access::cell(variable);
  if (is_tracing()) {
    const Scopes::CellRef& local = Trace::current()->local_cell(cell);
    if (!local->is_parameter) start_anchoring(local);
  }
  cell->is_parameter = true;
}

Tensors leaf_grad(const Operand& y, const std::vector<Variable>& parameters) {
  const CallSite at(y.where);
  Trace& trace = Trace::required("leaf_grad");
  if (!is_float(y.dtype())) fail("a gradient needs a float result, but got {}", describe(y));
  ir::Builder& b = builder();
  Tensors current;
  Values inputs;
  std::vector<size_t> owners;  // For each of `inputs`, the parameter that its gradient belongs to.
  for (const Variable& parameter : parameters) {
    mark_as_parameter(parameter);
    current.push_back(parameter.value());
    // Inside an open loop, the value that a round starts with counts too. It is not a `leaf`, but the gradient ends
    // there.
    const Scopes::CellRef& cell = trace.local_cell(Access::cell(parameter));
    inputs = ir::joined(ir::joined(std::move(inputs), cell->anchors), trace.scopes().entries_of_open_loops(*cell));
    owners.resize(inputs.size(), current.size() - 1);
  }
  const Value output = value_of(y), seed = b.full(b.type(output), 1);
  const Values found = autodiff::vjp(b, {output}, {seed}, inputs, 0, autodiff::Leaves::end_gradient);

  Values totals(parameters.size(), ir::no_value);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (found[i] == ir::no_value) continue;
    if (!can_anchor(inputs[i], current[owners[i]]))
      fail("a parameter has changed its shape since the loss read it, so it has no gradient");
    Value& total = totals[owners[i]];
    total = total == ir::no_value ? found[i] : b.apply(Op::add, total, found[i]);
  }
  for (size_t i = 0; i < totals.size(); ++i)
    if (totals[i] == ir::no_value) totals[i] = b.full(b.type(value_of(current[i])), 0);
  return wrap(totals);
}

}  // namespace tfc
