#include "frontend/dsl/parameters.h"

#include <algorithm>

#include "compiler/autodiff/autodiff.h"
#include "frontend/dsl/sizes.h"
#include "tfc/transforms.h"

namespace tfc {
namespace detail {
namespace {

/// Whether `anchor` can take the gradient of a read of `held`.
bool can_anchor(Value anchor, const Tensor& held) {
  const ir::Builder& b = builder();
  const auto are_equal = [](const Size& x, const Size& y) { return decide(x, Relation::equal, y) == true; };
  return b.is_open(b.graph()[anchor].parent) && std::ranges::equal(sizes_of(wrap(anchor)), sizes_of(held), are_equal);
}

}  // namespace

Tensor read_parameter(Cell& cell, const Tensor& held) {
  ir::Builder& b = builder();
  const Value value = value_of(held);
  if (const auto found = cell.leaves.find(value); found != cell.leaves.end()) return wrap(found->second);
  if (!cell.anchors.empty() && cell.anchors[0] == value) return held;

  // Beside the value, and not in the region that happens to read it first: all its reads must be one node.
  const auto depth_of = [&](Value v) { return b.depth_of(b.graph()[v].parent); };
  auto anchor = std::ranges::find_if(cell.anchors, [&](Value v) { return can_anchor(v, held); });
  if (anchor == cell.anchors.end()) {
    b.outside(depth_of(value), [&] { anchor = cell.anchors.insert(anchor, b.apply(Op::stop_gradient, value)); });
  }
  Value leaf = ir::no_value;
  b.outside(std::max(depth_of(value), depth_of(*anchor)), [&] { leaf = b.apply(Op::leaf, value, *anchor); });
  if (b.graph()[leaf].parent == b.graph()[value].parent) cell.leaves.emplace(value, leaf);
  return wrap(leaf);
}

}  // namespace detail

using namespace detail;

void mark_as_parameter(const Variable& variable) {
  if (!is_float(variable.dtype())) fail("a parameter holds floats, but got {}", name_of(variable.dtype()));
  const std::shared_ptr<Cell>& cell = Access::cell(variable);
  if (cell->is_parameter) return;
  // Reads until now were not marked, so only those of the present value can be found.
  if (is_tracing()) Trace::current()->local_cell(cell)->anchors = {value_of(variable.value())};
  cell->is_parameter = true;
}

Tensors leaf_grad(const Operand& y, const std::vector<Variable>& parameters) {
  const CallSite at(y.where);
  Trace& trace = Trace::required("leaf_grad");
  if (!is_float(y.dtype())) fail("a gradient needs a float result, but got {}", describe(y));
  ir::Builder& b = builder();
  Tensors current;
  Values anchors;
  std::vector<size_t> owners;
  for (const Variable& parameter : parameters) {
    mark_as_parameter(parameter);
    current.push_back(parameter.value());
    anchors = ir::joined(std::move(anchors), trace.local_cell(Access::cell(parameter))->anchors);
    owners.resize(anchors.size(), current.size() - 1);
  }
  const Value output = value_of(y), seed = b.full(b.type(output), 1);
  const Values found = autodiff::vjp(b, {output}, {seed}, anchors, 0, autodiff::Leaves::end_gradient);

  Tensors gradients(parameters.size());
  for (size_t i = 0; i < anchors.size(); ++i) {
    if (found[i] == ir::no_value) continue;
    if (gradients[owners[i]].defined() || !can_anchor(anchors[i], current[owners[i]]))
      fail("a parameter has changed its shape since the loss read it, so it has no gradient");
    gradients[owners[i]] = wrap(found[i]);
  }
  for (size_t i = 0; i < gradients.size(); ++i)
    if (!gradients[i].defined()) gradients[i] = wrap(b.full(b.type(value_of(current[i])), 0));
  return gradients;
}

}  // namespace tfc
