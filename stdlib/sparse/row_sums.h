#pragma once

#include "tfc/dsl.h"

namespace tfc::lib {

/// The sums of the segments of the first axis, for offsets that were checked before. Bools add up as `any` does.
inline Tensor sums_of_segments(const Tensor& terms, const Tensor& offsets) {
  // A fold of complex numbers is one of pairs, whose combiner the compiler does not know to be a plain sum.
  if (is_complex(terms.dtype()))
    return make_complex(sums_of_segments(real(terms), offsets), sums_of_segments(imag(terms), offsets));
  if (terms.dtype() == bool_) return sums_of_segments(terms.astype(i64), offsets) != 0;
  return reduce(terms, 0, add, {.axis = 0, .offsets = offsets});
}

}  // namespace tfc::lib
