#pragma once

// stdlib/sort has sorts, `topk` and `unique`. Like all of stdlib, it may use only the public DSL and the rest of
// stdlib. sort.cpp picks among the algorithms for long rows, which are declared here, and those in short_rows.h.
//
// They are for use inside a trace. Each takes "columns": a vector of keys, and perhaps one of values. An "entry" is one
// element of each column.

#include "tfc/dsl.h"

namespace tfc::lib {

/// How the columns divide into rows, which are sorted apart.
struct Rows {
  Tensor count;
  Tensor length;
};

/// Maps keys to unsigned codes that compare as the keys should. Equal codes do not mean equal bits, so the algorithms
/// move the keys themselves, and encode them whenever they look at them.
class KeyOrder {
 public:
  explicit KeyOrder(DType key, bool descending = false, std::optional<int> max_bits = {});

  DType key_type() const { return key_; }
  bool descending() const { return descending_; }
  /// Whether `max_bits` leaves some of a key's bits out.
  bool ignores_bits() const;
  /// Codes are below 2^bits.
  int bits() const { return bits_; }
  /// u32 or u64.
  DType code_type() const { return size_of(key_) == 8 ? u64 : u32; }
  Tensor code(const Tensor& key) const;

 private:
  DType key_;
  bool descending_;
  int bits_;
};

/// Stable. For a GPU.
Tensors onesweep_sort(Tensors columns, const Rows& rows, const KeyOrder& order, std::optional<int> digit_bits);
/// Stable. For a CPU.
Tensors bucket_sort(const Tensors& columns, const Rows& rows, const KeyOrder& order, std::optional<int> digit_bits);
/// Not stable.
Tensors bitonic_network(const Tensors& columns, const Rows& rows, const KeyOrder& order);

using Buffers = std::vector<Variable>;

Buffers unwritten_like(const Tensors& columns);
Tensors values_of(const Buffers& buffers);

/// Element i of each column or buffer.
template <class Columns>
Tensors entry(const Columns& columns, const Tensor& i) {
  Tensors fields;
  for (const auto& column : columns) fields.push_back(column[i]);
  return fields;
}
void set_entry(const Buffers& buffers, const Tensor& i, const Tensors& fields);

/// A mask of that many bits.
uint64_t low_bits(int count);
uint64_t infinity_bits(DType dtype);
/// How many bits an integer that is not negative needs, as i64.
Tensor bit_length(const Tensor& x);

}  // namespace tfc::lib
