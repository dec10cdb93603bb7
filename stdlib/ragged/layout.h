#pragma once

// stdlib/ragged has batches of vectors or matrices of unequal shapes, which lie anywhere in one buffer. Like all of
// stdlib, it may use only the public DSL and the rest of stdlib. layout.cpp makes batches, map.cpp has the kernels that
// go through them, and aml.cpp is a learning rule that is written with those.

#include "tfc/elementwise.h"
#include "tfc/ragged.h"

namespace tfc::lib {

using Layout = detail::RaggedLayout;

/// Where one member lies.
struct Placement {
  Placement(const Layout& layout, const Tensor& k);

  Tensor address(const Tensor& i, const Tensor& j) const { return start + i * row_stride + j * column_stride; }

  Tensor start;
  Tensor rows;
  Tensor columns;
  Tensor row_stride;
  Tensor column_stride;
};

/// The same shapes, with the members end to end and row-major.
Layout packed_like(const Layout& layout);
/// Packed vectors, with an element for each row.
Layout row_vectors_of(const Layout& layout);

/// Kernels trust a layout, so its buffer must not have been replaced by one of another size.
void check_capacity(const Layout& layout, const Dim& size);

}  // namespace tfc::lib
