#pragma once

// A small matrix as one thread holds it: a scalar for each entry. Loops over entries run while tracing, so no entry is
// ever chosen by a run-time index, and all can stay in registers.

#include "tfc/dsl.h"

namespace tfc::lib::dense {

class SmallMatrix {
 public:
  SmallMatrix() = default;
  /// The entries of a tensor with two axes, whose sizes become static.
  explicit SmallMatrix(const Tensor& matrix);
  static SmallMatrix identity(int rows, int columns, DType dtype);

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  DType dtype() const { return dtype_; }
  Tensor& operator()(int row, int column) { return entries_[row * columns_ + column]; }
  const Tensor& operator()(int row, int column) const { return entries_[row * columns_ + column]; }

  Tensor tensor() const;
  /// NaN if any entry is.
  Tensor largest_magnitude() const;
  void scale(const Tensor& factor);
  void swap_rows_if(const Tensor& condition, int first, int second);
  void swap_columns_if(const Tensor& condition, int first, int second);

  /// Lets a loop carry it.
  template <class F>
  void fields(F&& f) {
    f(entries_);
  }

 private:
  int rows_ = 0;
  int columns_ = 0;
  DType dtype_ = f32;
  Tensors entries_;
};

void swap_if(const Tensor& condition, Tensor& a, Tensor& b);

/// Scalars as a vector, which may be empty.
Tensor vector_of(const Tensors& scalars, DType dtype);

/// Calls `body` in a thread for each place in the batch that all `matrices` have. Its results get the batch's axes.
Tensors for_each_matrix(const Tensors& matrices, FunctionRef<Tensors(std::vector<SmallMatrix>&)> body);

}  // namespace tfc::lib::dense
