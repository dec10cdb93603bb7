#pragma once

// stdlib is the library that is written in tfc's own DSL, with a folder for each subject. It may use only the public
// headers of frontend/ and runtime/, and nothing in their `detail` namespace. Its own public headers are in include/.
//
// Most public functions wrap their work in `fused`, which traces and compiles it when it is called outside `jit`. This
// header has the helpers that they share. Errors thrown here name the user's line, as `fused` has opened a CallSite.

#include <fmt/core.h>

#include <limits>

#include "tfc/dsl.h"

namespace tfc::lib {

inline bool on_gpu() { return target().kind == Target::Kind::gpu; }

inline constexpr double infinity = std::numeric_limits<double>::infinity();

template <class... Args>
void require(bool holds, fmt::format_string<Args...> message, Args&&... args) {
  if (!holds) throw Error(fmt::format(message, std::forward<Args>(args)...));
}

inline void require_number(const char* function, const char* name, const Tensor& x) {
  require(x.defined() && x.rank() == 0, "{} needs one number for {}, but got {}", function, name, describe(x));
}

/// The dtype that a function such as `exp` gives for these operands: theirs if that is a float, and else the default.
inline DType float_type(const Tensors& operands) {
  const DType dtype = result_type(operands);
  return is_float(dtype) ? dtype : default_float();
}

/// x as a float of at least 32 bits.
inline Tensor widened(const Tensor& x) { return x.astype(accumulator_of(float_type({x}))); }

/// The dtype's lowest or highest value, which for floats is an infinity.
inline Tensor bound_of(DType dtype, bool highest) {
  if (is_float(dtype)) return full({}, highest ? infinity : -infinity, dtype);
  if (dtype == bool_) return full({}, highest, dtype);
  const int64_t lowest = is_signed(dtype) ? INT64_MIN >> (64 - 8 * size_of(dtype)) : 0;
  const Tensor bound = full({}, lowest, dtype);
  return highest ? ~bound : bound;
}

inline int checked_axis(const char* function, const Tensor& x, int axis) {
  require(axis >= -x.rank() && axis < x.rank(), "{} got axis {} for {}", function, axis, describe(x));
  return axis < 0 ? axis + x.rank() : axis;
}

/// x with axes of size 1 after its own, so that it broadcasts against the leading axes of a tensor of that rank.
inline Tensor leading(Tensor x, int rank) {
  while (x.rank() < rank) x = expand_dims(x, x.rank());
  return x;
}

/// `x[..., range]`, on any axis.
inline Tensor sliced(const Tensor& x, int axis, const Slice& range) {
  std::vector<Index> entries(axis, slice());
  entries.emplace_back(range);
  return x[entries];
}

inline Tensor product(const Shape& shape) {
  Tensor count = 1;
  for (const Dim& size : shape) count = count * size;
  return count;
}

/// The integer as a size. One that comes from data is read from the device here, once, and what is computed from the
/// result is arithmetic on sizes. Otherwise each shape that is computed from it would wait for a read of its own.
inline Dim as_size(const Tensor& count) { return empty({count}).size(0); }

/// `front`, followed by x's sizes from axis `from` on.
inline Shape followed_by(Shape front, const Tensor& x, int from) {
  for (int axis = from; axis < x.rank(); ++axis) front.push_back(x.size(axis));
  return front;
}

/// Sizes travel through `fused` as run-time numbers, after the other arguments.
inline Tensors with_sizes(Tensors arguments, const Shape& sizes) {
  arguments.insert(arguments.end(), sizes.begin(), sizes.end());
  return arguments;
}
inline Shape sizes_after(const Tensors& arguments, int others) {
  Shape sizes(arguments.begin() + others, arguments.end());
  return sizes;
}

/// `fused` for arguments that are a nest, which `body` gets in the same form.
template <class Nest, class Body>
Tensors fused_on(Key key, Location site, const Nest& arguments, Body body) {
  Tensors leaves;
  append_leaves(arguments, key, leaves);
  return fused_many(key, site, leaves, [&](const Tensors& in) { return leaves_of(body(with_leaves(arguments, in))); });
}

/// The same, but traced anew at each call: for a body that uses the caller's functions or variables, which a cached
/// trace would freeze or keep alive.
template <class Nest, class Body>
Tensors traced_on(Location site, const Nest& arguments, Body body) {
  return traced_call(
      leaves_of(arguments), [&](const Tensors& in) { return leaves_of(body(with_leaves(arguments, in))); }, site);
}

}  // namespace tfc::lib
