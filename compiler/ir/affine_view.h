#pragma once

// The views that only move elements, as one kind of index map.

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// Element i of a view lies at offset + the sum of i * stride among its operand's elements, in row-major order.
struct AffineView {
  Sizes shape;
  Sizes strides;
  Size offset = 0;

  /// The same map with as few axes as possible, so that using it takes few divisions.
  AffineView coalesced() const;
  /// From a row-major position in the view to one in its operand.
  Size operator()(const Size& position) const;
};

/// A row-major position split around one axis: position = (outer * shape[axis] + index) * inner_size + inner.
struct AroundAxis {
  AroundAxis(const Size& position, const Sizes& shape, size_t axis);
  /// The position in a tensor that differs only along the axis.
  Size with(const Size& other_index, const Size& other_extent) const;

  Size inner_size, outer, index, inner;
};

Sizes dense_strides(const Sizes& shape);

/// Whether it is a strided, reshape, transpose, broadcast or slice.
bool is_affine_view(Op op);
AffineView affine_view(const Graph& graph, Value view);

/// A value as a single view of something else.
struct ViewChain {
  Value source;
  AffineView view;
};
/// Composes the views that lead to `v`, for as long as one AffineView can express them. A view whose op is `stop`
/// counts as a source; the default stops at none.
ViewChain view_chain(const Graph& graph, Value v, Op stop = Op::param);

/// The value that holds v's elements in the same order: v without its reshapes.
Value storage_of(const Graph& graph, Value v);

}  // namespace tfc::ir
