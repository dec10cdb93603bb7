#include "compiler/fusion/required_buffers.h"

#include <algorithm>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/chain_op.h"
#include "compiler/ir/op_views.h"
#include "compiler/schedule/product/operand_layout.h"

namespace tfc::compiler {

using namespace ir;

namespace {

/// What must be stored for the operand to be a strided matrix in memory: the source of its views, or else itself.
Value library_operand(const Graph& graph, Value operand) {
  const auto [source, view] = view_chain(graph, operand);
  const size_t batch = view.shape.size() - 2;
  const auto spans = [&](size_t inner, size_t outer) {
    return view.strides[inner] == 1 && proves_at_most(view.shape[inner], view.strides[outer]);
  };
  const bool is_matrix = AffineView{head(view.shape, batch), head(view.strides, batch)}.coalesced().shape.size() <= 1 &&
                         (spans(batch, batch + 1) || spans(batch + 1, batch));
  return is_matrix ? source : operand;
}

}  // namespace

bool needs_no_buffer(Op op) {
  return op == Op::constant || op == Op::size || op == Op::iota || op == Op::healthy || op == Op::empty;
}

void RequiredBuffers::pin(Value v) {
  const Value storage = storage_of(graph_, v);
  placement_.pinned[storage] = true;
  placement_.realised[graph_.producer(storage)] = true;
}

void RequiredBuffers::pin_unless_on_host(Value v, Value receiver) {
  if (!placement_.on_host[receiver]) pin(v);
}

void RequiredBuffers::pin_operands(Value v) {
  const Node& node = graph_[v];
  switch (node.op) {
    case Op::cond:
      pin_unless_on_host(node.args[0], node.args[0]);
      for (int side : {0, 1})
        for (int i = 0; i < node.results; ++i)
          pin_unless_on_host(graph_.region_of(v, side).results[i], Graph::result(v, i));
      return;
    case Op::loop:
      for (Value control : {LoopOp(node).limit(), LoopOp(node).go(), graph_.region_of(v).results[0]})
        pin_unless_on_host(control, control);
      for (int i = 0; i < node.results; ++i)
        for (Value carry : {LoopOp(node).initial(i), graph_.region_of(v).results[i + 1]})
          pin_unless_on_host(carry, Graph::result(v, i));
      return;
    case Op::read_size: return pin_unless_on_host(node.args[0], node.args[0]);
    case Op::scatter: return pin(node.args[0]);
    case Op::launch:
    case Op::collective:
    case Op::foreach:
      for (Value x : tail(node.args, node.op == Op::launch)) pin(x);
      return;
    case Op::contract:
      for (size_t which : {0, 1}) lay_out_operand(v, which);
      return;
    case Op::dots:
      if (outweighs_launch(node.args[0])) store_rows(node.args[0]);
      return store_rows(node.args[1]);
    case Op::chain:
      for (const Chain::Product& product : Chain(node).products) store_rows(product.values);
      return;
    default: return;
  }
}

/// A chain copies whole rows of its operands, and copies its keys and values again for each tile. So those are
/// stored, with their rows contiguous.
void RequiredBuffers::store_rows(Value operand) {
  Value x = is_widening(graph_, operand) ? graph_[operand].args[0] : operand;
  while (graph_[x].op == Op::broadcast || graph_[x].op == Op::reshape) x = graph_[x].args[0];
  const auto [source, view] = view_chain(graph_, x);
  if (source != x && view.strides.back() != 1 && outweighs_launch(x))
    return placement_.realise(x, "a chain reads it row by row");
  if (!needs_no_buffer(graph_[source].op) && !placement_.on_host[source]) pin(source);
}

/// Whether moving the value through memory once takes longer than a launch.
bool RequiredBuffers::outweighs_launch(Value v) const {
  return elements(v) * size_of(graph_.dtype(v)) * prices_.byte > prices_.launch;
}

/// A product reads its operands in whole vectors, once for each tile. Stores an operand for which that would be slow.
void RequiredBuffers::lay_out_operand(Value contract, size_t which) {
  const Value operand = graph_[contract].args[which];
  const double reads = demands_.on_operand(contract, which, {0, 1}).ratio * elements(operand);
  Value x = operand;
  while (graph_[x].op == Op::broadcast || graph_[x].op == Op::reshape) x = graph_[x].args[0];
  if (const Value windows = windows_behind(graph_, x); windows != no_value) return store_image(graph_[windows].args[0]);
  for (Value view = x; is_affine_view(graph_[view].op); view = view_chain(graph_, view).source)
    if (reads > 2 * elements(view) && is_scattered(view))
      return placement_.realise(view, "a product would gather it again for each tile");
  if (!target_.is_gpu || !is_float(graph_.dtype(contract)) || !outweighs_launches(contract)) return;
  // Only with stored operands is the library a candidate, and only those come by tensor copies.
  if (!matrix_fields(graph_, contract, target_)) {
    if (target_.backend == TargetInfo::Backend::cuda) pin(library_operand(graph_, operand));
    return;
  }
  constexpr double most_repeats = 2;
  if (reads <= most_repeats * elements(operand)) return;
  const DType exact = exact_dtype_of(graph_, operand);
  // Attention's heads, transposed to lie side by side, are no strided matrix. The chain can store them as one.
  const Value heads = view_chain(graph_, operand).source;
  if (graph_[heads].op == Op::transpose && is_after_chain(heads))
    return placement_.realise(heads, "a product reads it as a matrix");
  while (is_affine_view(graph_[x].op) || graph_.dtype(x) != exact) x = graph_[x].args[0];
  pin(x);
}

bool RequiredBuffers::is_after_chain(Value v) const {
  while (is_affine_view(graph_[v].op) || is_elementwise(graph_[v].op)) v = graph_[v].args[0];
  return graph_[graph_.producer(v)].op == Op::chain;
}

/// Stores the image of a convolution, whose windows a product reads.
void RequiredBuffers::store_image(Value image) {
  image = storage_of(graph_, image);
  // A GPU's copies fill in zeros for nothing, where a CPU would test every lane.
  while (target_.is_gpu && graph_[image].op == Op::pad) image = storage_of(graph_, graph_[image].args[0]);
  const auto [source, view] = view_chain(graph_, image);
  const bool is_given_in_order = graph_[source].op == Op::param && view.strides.back() == 1;
  if (!is_given_in_order) placement_.realise(graph_.producer(image), "a product reads its overlapping windows");
}

/// Whether a product has so much arithmetic that launches of their own for its operands hardly count.
bool RequiredBuffers::outweighs_launches(Value contract) const {
  const Sizes& shape = graph_.shape(contract);
  const int64_t m = graph_.typical(shape[shape.size() - 2]), n = graph_.typical(shape.back());
  const int64_t k = graph_.typical(graph_.shape(graph_[contract].args[0]).back());
  constexpr double extra_launches = 1.6;
  constexpr int64_t smallest_tile = 64;
  const double seconds = 2 * elements(contract) * static_cast<double>(k) / target_.machine.flop_rate;
  return std::min({m, n, k}) >= smallest_tile && seconds >= extra_launches * target_.machine.launch_seconds;
}

/// Whether no long run of its elements lies in order in memory.
bool RequiredBuffers::is_scattered(Value view) const {
  const AffineView runs = view_chain(graph_, view).view.coalesced();
  const int64_t shortest_run = target_.is_gpu ? 16 : target_.subgroup_size;
  for (size_t axis = 0; axis < runs.shape.size(); ++axis)
    if (runs.strides[axis] == 1 && graph_.typical(runs.shape[axis]) >= shortest_run) return false;
  return true;
}

}  // namespace tfc::compiler
