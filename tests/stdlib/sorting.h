#pragma once

// Keys for the tests of sorts and of topk, and their order as the host's library finds it.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/test.h"
#include "tfc/random.h"

namespace tfc::test {

/// `interp` and `sim` are slow, so they get fewer and shorter inputs.
inline bool emulated() { return on(Device::Kind::interp) || on(Device::Kind::sim); }

enum class Pattern : uint8_t { random, few_values, equal, sorted };
inline constexpr Pattern patterns[] = {Pattern::random, Pattern::few_values, Pattern::equal, Pattern::sorted};

/// Random keys take any bits, so floats include NaNs of both signs.
inline Tensor make_keys(DType dtype, int64_t n, Pattern pattern) {
  switch (pattern) {
    case Pattern::equal: return ones({n}, dtype);
    case Pattern::sorted: return floor_divide(arange(n) * 100, n + 1).astype(dtype);
    case Pattern::few_values: return randint(-1, 3, {n}, {.seed = n}).astype(dtype);
    case Pattern::random: break;
  }
  const Tensor bits = randint(INT64_MIN / 2, INT64_MAX / 2, {n}, {.seed = n}) * 3;
  return dtype == bool_ ? bits > 0 : bitcast(bits.astype(signed_of_size(size_of(dtype))), dtype);
}

inline Tensor bits_of(const Tensor& x) {
  return is_float(x.dtype()) ? bitcast(x, unsigned_of_size(size_of(x.dtype()))) : x;
}

/// Rows of random bits, of which half are replaced by the ends of the dtype's range and by keys that tie though their
/// bits differ: both zeros, and NaNs of either sign.
inline Tensor awkward_rows(DType dtype, int64_t rows, int64_t length) {
  const Tensor random = bits_of(make_keys(dtype, rows * length, Pattern::random));
  if (dtype == bool_) return reshape(random, {rows, length});
  const DType word = unsigned_of_size(size_of(dtype));
  const uint64_t sign = uint64_t{1} << (8 * size_of(dtype) - 1);
  const uint64_t infinity = is_float(dtype) ? bits_of(full({}, INFINITY, dtype)).item<uint64_t>() : 2;
  std::vector<uint64_t> edges;
  for (const uint64_t magnitude : {uint64_t{0}, uint64_t{1}, infinity, infinity + 1, sign - 1})
    edges.insert(edges.end(), {magnitude, sign | magnitude});

  std::vector<uint64_t> bits = bitcast(random, word).to_vector<uint64_t>();
  for (uint64_t& key : bits) {
    const size_t draw = key / 2 % (2 * edges.size());
    if (draw < edges.size()) key = edges[draw];
  }
  return bitcast(array(bits, {rows, length}).astype(word), dtype);
}

template <class T>
Tensor stable_order_as(const Tensor& keys, bool descending) {
  const std::vector<T> host = keys.to_vector<T>();
  const auto is_less = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  const int64_t length = keys.sizes().back();
  std::vector<int64_t> order(host.size());
  for (int64_t start = 0; start < std::ssize(host); start += length) {
    const T* row = &host[start];
    const auto first = order.begin() + start;
    std::iota(first, first + length, 0);
    std::stable_sort(first, first + length, [&](int64_t a, int64_t b) {
      return descending ? is_less(row[b], row[a]) : is_less(row[a], row[b]);
    });
  }
  return array(order, keys.sizes());
}

/// The indices that sort the last axis stably, with NaN as the largest key.
inline Tensor stable_order(const Tensor& keys, bool descending = false) {
  if (is_float(keys.dtype())) return stable_order_as<double>(keys, descending);
  return keys.dtype() == u64 ? stable_order_as<uint64_t>(keys, descending) : stable_order_as<int64_t>(keys, descending);
}

}  // namespace tfc::test
