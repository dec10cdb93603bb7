#pragma once

// NaN of either sign counts as the largest value, the two zeros tie, and every key keeps its bits. Gradients flow to
// keys and values.

#include <utility>

#include "tfc/tensor.h"

namespace tfc {

struct SortOptions {
  int axis = -1;
  bool descending = false;
};
/// Stable.
Tensor sort(const Operand& x, const SortOptions& options = {});
/// The i64 positions that sort x. Ties keep their order, also when descending.
Tensor argsort(const Operand& x, const SortOptions& options = {});

struct TopkOptions {
  int axis = -1;
  bool largest = true;
};
/// The best `k` values, best first, and their positions: the first `k` that the stable sort would give.
std::pair<Tensor, Tensor> topk(const Operand& x, const Dim& k, const TopkOptions& options = {});

/// The distinct values, ascending, with all NaNs as one. Their number is read from the device.
Tensor unique(const Operand& x);

struct Unique {
  Tensor values;
  Tensor indices;          ///< Where each value first occurs in the flattened x.
  Tensor inverse_indices;  ///< For each element of x, the position of its value.
  Tensor counts;

  template <class F>
  void fields(F&& f) {
    f(values);
    f(indices);
    f(inverse_indices);
    f(counts);
  }
};
Unique unique_all(const Operand& x);

struct UniqueOptions {
  bool equal_nan = true;  ///< Otherwise each NaN is a value of its own.
};
/// `unique_all`, with a choice about NaN.
Unique unique_with(const Operand& x, UniqueOptions options);

// In these three, as in NumPy and the Array API standard, each NaN is a value of its own.

Tensor unique_values(const Operand& x);
/// The distinct values, and how often each occurs.
std::pair<Tensor, Tensor> unique_counts(const Operand& x);
/// The distinct values, and for each element of x the position of its value.
std::pair<Tensor, Tensor> unique_inverse(const Operand& x);

// The algorithms by name. They sort along the keys' last axis. `values` have the keys' shape, and may have more axes.

struct RadixSortOptions {
  std::optional<int> bits_per_pass{};  ///< From 1 to 11.
  std::optional<int> max_bits{};       ///< Orders unsigned keys by exactly this many of their low bits.
};
/// Stable.
Tensor radix_sort(const Operand& keys, const RadixSortOptions& options = {});
std::pair<Tensor, Tensor> radix_sort(const Operand& keys, const Tensor& values, const RadixSortOptions& options = {});

/// Not stable.
Tensor bitonic_sort(const Operand& keys);
std::pair<Tensor, Tensor> bitonic_sort(const Operand& keys, const Tensor& values);

}  // namespace tfc
