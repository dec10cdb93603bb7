#pragma once

// Reading and writing at computed positions. `mode` says what an index out of range does: "error", "clamp", "wrap", or
// "drop", which reads 0 and writes nothing. Negative indices count from the end, except that "clamp" takes them to 0.

#include "tfc/views.h"

namespace tfc {

struct TakeOptions {
  int axis = 0;
  std::string mode = "error";
};
/// The result has the index's axes in place of `axis`.
Tensor take(const Operand& x, const Tensor& index, const TakeOptions& options = {});
/// `index` has x's rank, and picks along `axis` for each position in the others.
Tensor take_along_axis(const Operand& x, const Tensor& index, const TakeOptions& options = {-1});

/// `x[index]` where `mask` holds, and `fill` elsewhere, where nothing is read or checked. The mask has the index's
/// shape.
Tensor masked_gather(const Operand& x, const Tensor& index, const Tensor& mask, const Scalar& fill = 0);
/// With one index for each leading axis of x.
Tensor masked_gather(const Operand& x, const Tensors& index, const Tensor& mask, const Scalar& fill = 0);

struct ScatterOptions {
  std::string op = "set";  ///< Or "add", "min" or "max".
  std::string mode = "error";
  Tensor mask{};        ///< Of the index's shape. Where it is false nothing is written or checked.
  bool unique = false;  ///< A promise that no position is written twice, which lets every device write in parallel.
};
/// A copy of x with `x[index]` combined with `values`, which broadcast.
Tensor scatter(const Operand& x, const Tensor& index, const Tensor& values, const ScatterOptions& options = {});
/// With one index for each leading axis of x.
Tensor scatter(const Operand& x, const Tensors& index, const Tensor& values, const ScatterOptions& options = {});

/// For each axis, the positions of the elements that are not zero. Their number is read from the device.
Tensors nonzero(const Operand& x);

struct SearchOptions {
  std::string side = "left";  ///< Or "right".
  Tensor sorter{};  ///< For a vector that does not ascend: the positions that sort it, as `argsort` gives them.
};
/// Where each value would go in the ascending vector `sorted`. NaN counts as the largest.
Tensor searchsorted(const Operand& sorted, const Tensor& values, const SearchOptions& options = {});

struct BincountOptions {
  Tensor weights{};
  Dim minlength = 0;
  Dim length{};  ///< The exact length, which spares reading the largest value from the device.
};
Tensor bincount(const Operand& x, const BincountOptions& options = {});

}  // namespace tfc
