#pragma once

// The digits of a radix sort on a GPU, and one kernel that counts those of all its passes.

#include "stdlib/sort/algorithms.h"

namespace tfc::lib {

struct Digits {
  KeyOrder order;
  int bits;

  int radix() const { return 1 << bits; }
  int passes() const { return (order.bits() + bits - 1) / bits; }
  Tensor of(const Tensor& key, int pass) const {
    return ((order.code(key) >> (pass * bits)) & (radix() - 1)).astype(i32);
  }
};

/// [rows, passes, radix]: where in its row each digit's keys start.
Tensor digit_starts(const Tensor& keys, const Rows& rows, const Digits& digits, DType dtype);

/// `body(i)` for each i below `count`, shared among the group.
void across_group(const Thread& t, int threads, int count, FunctionRef<void(const Tensor&)> body);

}  // namespace tfc::lib
