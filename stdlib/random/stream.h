#pragma once

// stdlib/random has the random functions. Like all of stdlib, it may use only the public DSL and the rest of stdlib.
// The generator is counter-based: a block of random bits is a function of a seed, a stream's number and a position. So
// each thread computes its own elements, in any order.

#include <array>

#include "tfc/tensor.h"

namespace tfc::lib {

/// Philox's four u32 words.
using Block = std::array<Tensor, 4>;

/// The sequence of blocks that one call of a random function draws from. Only inside a trace.
class Stream {
 public:
  /// The seed's own stream, or with `none` the generator's next one.
  explicit Stream(const Tensor& seed);

  /// The blocks at these i64 positions.
  Block at(const Tensor& position) const;

 private:
  Tensor seed_;
  Tensor number_;  ///< The upper half of the counter: 0 for a seed's own stream.
};

/// The u64 with these u32 halves.
Tensor joined(const Tensor& low, const Tensor& high);

}  // namespace tfc::lib
