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

/// Marks a variable in the middle of a trace, which has made no leaves of its values so far.
void start_anchoring(const Scopes::CellRef& cell) {
  Scopes& scopes = Trace::current()->scopes();
  const Tensor held = scopes.read(cell);
  const Value value = value_of(held);
  cell->is_parameter = true;
  if (std::ranges::count(cell->anchors, value) > 0) return;
  // A loss may have read it already. Otherwise it must not count, as it may be in use under other names.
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
  const Value anchor =
      found != cell.anchors.end() ? *found : cell.anchors.emplace_back(b.apply(Op::stop_gradient, value_of(value)));
  return wrap(b.apply(Op::leaf, value_of(value), anchor));
}

}  // namespace detail

using namespace detail;

void mark_as_parameter(const Variable& variable) {
  if (!is_float(variable.dtype())) fail("a parameter holds floats, but got {}", name_of(variable.dtype()));
  const std::shared_ptr<Cell>& cell = Access::cell(variable);
  if (is_tracing())
    if (const Scopes::CellRef& local = Trace::current()->local_cell(cell); !local->is_parameter) start_anchoring(local);
  cell->is_parameter = true;
}

Tensors leaf_grad(const Operand& y, const std::vector<Variable>& parameters) {
  const CallSite at(y.where);
  Trace& trace = Trace::required("leaf_grad");
  if (!is_float(y.dtype())) fail("a gradient needs a float result, but got {}", describe(y));
  ir::Builder& b = builder();
  Tensors current;
  Values inputs;
  std::vector<size_t> owners;
  for (const Variable& parameter : parameters) {
    mark_as_parameter(parameter);
    current.push_back(parameter.value());
    // What a round of an open loop starts with is no leaf, but no gradient passes beyond it either.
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
