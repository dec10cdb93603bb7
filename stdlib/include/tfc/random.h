#pragma once

// Counter-based random numbers (Philox4x32-10). A draw depends on its seed and its position alone, so no device, fusion
// or thread count changes it. With no seed, each call draws anew from the device's generator, and so does
// each thread and each slice under `vmap`. With a seed they all draw the same.

#include <utility>

#include "tfc/variable.h"

namespace tfc {

struct RandomOptions {
  Scalar seed{};
  /// By default `default_float()`, x's own for the `_like` forms, and i64 for `randint`.
  std::optional<DType> dtype{};
};

/// Uniform in [0, 1).
Tensor rand(const Shape& shape, const RandomOptions& options = {}, Location where = Location::current());
Tensor rand_like(const Operand& x, const RandomOptions& options = {});

/// Standard normal.
Tensor randn(const Shape& shape, const RandomOptions& options = {}, Location where = Location::current());
Tensor randn_like(const Operand& x, const RandomOptions& options = {});
/// Both results of the Box-Muller transform, which are independent.
std::pair<Tensor, Tensor> randn2(const Shape& shape, const RandomOptions& options = {},
                                 Location where = Location::current());

/// Uniform in [low, high).
Tensor randint(const Operand& low, const Scalar& high, const Shape& shape, const RandomOptions& options = {});

struct SeedOption {
  Scalar seed{};
};

/// Zeroes each element with probability `p`, and divides the others by 1 - p.
Tensor dropout(const Operand& x, const Scalar& p, const SeedOption& options = {});

/// For each row, an i64 class drawn with the probabilities `softmax(logits)` along the last axis. A row with a NaN, or
/// with no logit above -infinity, is an error.
Tensor categorical(const Operand& logits, const SeedOption& options = {});

/// Maps indices through a bijection of [0, n) that the seed picks, with no table.
Tensor shuffle(const Operand& index, const Dim& n, const SeedOption& options = {});
/// `shuffle(arange(n), n)`
Tensor permutation(const Operand& n, const SeedOption& options = {});

/// Restarts the generators of all devices.
void manual_seed(uint64_t seed);
/// A device's generator, as u64[2]: its seed, and how many draws it has served.
Variable generator_state(Device device = default_device());

/// The block for a counter of u32[..., 4] and a key of u32[..., 2].
Tensor philox(const Operand& counter, const Tensor& key);
/// The PCG hash of each u32.
Tensor pcg(const Operand& x);

}  // namespace tfc
