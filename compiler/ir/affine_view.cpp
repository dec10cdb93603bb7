#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"

#include <algorithm>

namespace tfc::ir {
namespace {

/// The strides that give `view` a new shape, unless that joins axes that do not follow each other in memory.
std::optional<Sizes> reshaped_strides(const AffineView& view, const Sizes& shape) {
  const AffineView runs = view.coalesced();
  Sizes strides(shape.size(), 0);
  size_t run = runs.shape.size();
  Size covered = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (run == 0) return std::nullopt;
    strides[axis] = runs.strides[run - 1] * covered;
    covered = covered * shape[axis];
    if (covered != runs.shape[run - 1]) continue;
    covered = 1;
    --run;
  }
  return run == 0 ? std::optional(strides) : std::nullopt;
}

/// The view that `node`, a transpose, broadcast or slice, makes of `inner`.
AffineView compose(const Node& node, const AffineView& inner) {
  AffineView view{node.type.shape, Sizes(node.type.rank(), 0), inner.offset};
  for (size_t axis = 0; axis < inner.shape.size(); ++axis) {
    if (node.op == Op::transpose) {
      view.strides[axis] = inner.strides[axis_order(node)[axis]];
    } else if (node.op == Op::slice) {
      view.strides[axis] = inner.strides[axis] * WindowOp(node).step(axis);
      view.offset = view.offset + inner.strides[axis] * WindowOp(node).start(axis);
    } else if (inner.shape[axis] != 1) {
      view.strides[axis] = inner.strides[axis];
    }
  }
  return view;
}

AffineView dense_view(const Sizes& shape) { return {shape, dense_strides(shape)}; }

}  // namespace

AffineView AffineView::coalesced() const {
  AffineView runs{{}, {}, offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!runs.shape.empty() && runs.strides.back() == strides[axis] * shape[axis]) {
      runs.shape.back() = runs.shape.back() * shape[axis];
      runs.strides.back() = strides[axis];
    } else {
      runs.shape.push_back(shape[axis]);
      runs.strides.push_back(strides[axis]);
    }
  }
  return runs;
}

Size AffineView::operator()(const Size& position) const {
  const Sizes index = unflatten(position, shape);
  Size total = offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) total = total + index[axis] * strides[axis];
  return rejoin(total);
}

AroundAxis::AroundAxis(const Size& position, const Sizes& shape, size_t axis)
    : inner_size(product(tail(shape, axis + 1))) {
  const Sizes parts = unflatten(position, Sizes{product(head(shape, axis)), shape[axis], inner_size});
  outer = parts[0];
  index = parts[1];
  inner = parts[2];
}

Size AroundAxis::with(const Size& other_index, const Size& other_extent) const {
  return rejoin((outer * other_extent + other_index) * inner_size + inner);
}

Sizes dense_strides(const Sizes& shape) {
  Sizes strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

bool is_affine_view(Op op) {
  return op == Op::strided || op == Op::reshape || op == Op::transpose || op == Op::broadcast || op == Op::slice;
}

AffineView affine_view(const Graph& graph, Value view) {
  const Node& node = graph[view];
  if (node.op == Op::reshape) return dense_view(node.type.shape);
  if (node.op == Op::strided) return {node.type.shape, head(node.sizes, node.type.rank()), node.sizes.back()};
  return compose(node, dense_view(graph.shape(node.args[0])));
}

ViewChain view_chain(const Graph& graph, Value v, Op stop) {
  constexpr size_t most_views = 16;
  Values views;
  while (is_affine_view(graph[v].op) && graph[v].op != stop && views.size() < most_views) {
    views.push_back(v);
    v = graph[v].args[0];
  }
  ViewChain chain{v, dense_view(graph.shape(v))};
  for (size_t i = views.size(); i-- > 0;) {
    const Node& node = graph[views[i]];
    if (node.op != Op::reshape && node.op != Op::strided) {
      chain.view = compose(node, chain.view);
      continue;
    }
    const auto strides = node.op == Op::reshape ? reshaped_strides(chain.view, node.type.shape) : std::nullopt;
    if (strides) {
      chain.view = {node.type.shape, *strides, chain.view.offset};
    } else {
      // This view does not compose with those below it, so the chain starts again here.
      chain = {node.args[0], affine_view(graph, views[i])};
    }
  }
  return chain;
}

Value storage_of(const Graph& graph, Value v) {
  while (graph[v].op == Op::reshape) v = graph[v].args[0];
  return v;
}

}  // namespace tfc::ir
