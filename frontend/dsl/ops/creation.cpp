#include "tfc/creation.h"

#include <algorithm>
#include <cmath>

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/complex.h"
#include "tfc/elementwise.h"

namespace tfc {
namespace {

using namespace detail;

Tensors with_shape(Tensors first, const Shape& shape) {
  first.insert(first.end(), shape.begin(), shape.end());
  return first;
}

Tensor iota(const Sizes& shape, int axis) { return wrap(builder().iota(shape, axis)); }

/// Appends the literal's numbers to `leaves`, in row-major order, and returns its shape.
std::vector<int64_t> collect(const Literal& literal, Tensors& leaves, int depth) {
  if (literal.number.defined()) {
    leaves.push_back(literal.number);
    return {};
  }
  if (depth == rt::most_axes) fail("a tensor has at most {} axes", rt::most_axes);
  std::optional<std::vector<int64_t>> inner;
  for (const Literal& item : literal.items) {
    const std::vector<int64_t> shape = collect(item, leaves, depth + 1);
    if (inner && shape != *inner)
      fail("array needs rows of one shape, but got {} and {}", describe(Sizes(inner->begin(), inner->end())),
           describe(Sizes(shape.begin(), shape.end())));
    inner = shape;
  }
  return ir::joined({static_cast<int64_t>(literal.items.size())}, inner.value_or(std::vector<int64_t>()));
}

Bits literal_bits(const Tensor& number, DType dtype) {
  if (is_complex(number.dtype())) return Access::state(converted(number, {dtype, true})).number;
  const Bits given = Access::state(number).number, bits = convert(number.dtype(), dtype, given);
  const bool are_integers = is_integer(number.dtype()) && is_integer(dtype);
  // Between i64 and u64 the bits stay the same, so the values are compared too.
  if (are_integers && (bits != given || to_double(dtype, bits) != to_double(number.dtype(), given)))
    fail("{} does not fit {}", to_string(number), name_of(dtype));
  return bits;
}

}  // namespace

Tensor zeros(const Shape& shape, DType dtype, Location where) { return full(shape, {0, where}, dtype); }
Tensor ones(const Shape& shape, DType dtype, Location where) { return full(shape, {1, where}, dtype); }

Tensor empty(const Shape& shape, DType dtype, Location where) {
  return fused({"empty", dtype}, where, with_shape({}, shape),
               [&](const Tensors& in) { return wrap(builder().add({Op::empty, {dtype, to_sizes(in)}})); });
}

Tensor full(const Shape& shape, const Operand& value, std::optional<DType> dtype) {
  return fused({"full", dtype}, value.where, with_shape({value}, shape), [&](const Tensors& in) {
    const Tensor typed = converted(in[0], {dtype.value_or(settled(element_type(in[0])))});
    return broadcast_view("full", typed, to_sizes(std::span(in).subspan(1)));
  });
}

Tensor zeros_like(const Operand& x, std::optional<DType> dtype) { return full_like(x, 0, dtype); }
Tensor ones_like(const Operand& x, std::optional<DType> dtype) { return full_like(x, 1, dtype); }

Tensor empty_like(const Operand& x, std::optional<DType> dtype) {
  return fused({"empty_like", dtype}, x.where, {x},
               [&](const Tensors& in) { return empty(in[0].shape(), dtype.value_or(settled(element_type(in[0])))); });
}

Tensor full_like(const Operand& x, const Scalar& value, std::optional<DType> dtype) {
  return fused({"full_like", dtype}, x.where, {x, value}, [&](const Tensors& in) {
    return full(in[0].shape(), in[1], dtype.value_or(settled(element_type(in[0]))));
  });
}

Tensor arange(const Operand& stop, std::optional<DType> dtype) { return arange({0, stop.where}, stop, 1, dtype); }
Tensor arange(const Operand& start, const Scalar& stop, std::optional<DType> dtype) {
  return arange(start, stop, 1, dtype);
}

Tensor arange(const Operand& start, const Scalar& stop, const Scalar& step, std::optional<DType> dtype) {
  const CallSite at(start.where);
  const Tensors bounds{start, stop, step};
  if (start.rank() + stop.rank() + step.rank() != 0) fail("arange needs scalars, but got {}", describe(bounds));
  if (step.is_number() && step.item<double>() == 0) fail("arange needs a step that is not 0");
  const ElementType type = promoted("arange", bounds);
  const ElementType wide{is_float(type.dtype) ? f64 : i64, true};
  const auto widened = [&](const Tensor& x) {
    if (is_tracing()) return converted(x, wide);
    return wide.dtype == f64 ? Tensor(x.item<double>()) : Tensor(x.item<int64_t>());
  };
  const Tensor first = widened(start), stride = widened(step), span = widened(stop) - first;
  const Tensor count = converted(wide.dtype == f64 ? ceil(span / stride) : ceil_divide(span, stride), {i64, true});
  const DType result = dtype.value_or(settled(type));
  return fused({"arange", result}, {}, {first, stride, maximum(count, 0)}, [&](const Tensors& in) {
    return converted(in[0] + converted(iota({to_size(in[2])}, 0), {wide.dtype}) * in[1], {result});
  });
}

Tensor linspace(const Operand& start, const Scalar& stop, const Dim& count, LinspaceOptions options) {
  const Key key("linspace", options.endpoint, options.dtype);
  return fused(key, start.where, {start, stop, count}, [&](const Tensors& in) {
    if (in[0].rank() + in[1].rank() != 0) fail("linspace needs scalars, but got {}", describe({in[0], in[1]}));
    if (is_complex(options.dtype)) {
      const LinspaceOptions of_parts{options.endpoint, real_of(options.dtype)};
      const Tensor real_parts = linspace(real(in[0]), real(in[1]), in[2], of_parts);
      return make_complex(real_parts, linspace(imag(in[0]), imag(in[1]), in[2], of_parts));
    }
    const Tensor first = in[0].astype(f64), last = in[1].astype(f64), i = iota({to_size(in[2])}, 0);
    const Tensor steps = maximum(in[2] - (options.endpoint ? 1 : 0), 1);
    // Rounded before it is added, as in NumPy: a fused sum could fall just short of a whole number.
    const Tensor offset = i.astype(f64) * ((last - first) / steps);
    const Tensor exact = where(i == steps, last, first + where(i == 0, 0, offset));
    return (is_integer(options.dtype) ? floor(exact) : exact).astype(options.dtype);
  });
}

Tensor eye(const Operand& rows, const EyeOptions& options) {
  const Tensors sizes{rows, options.columns.defined() ? options.columns : Dim(rows)};
  return fused({"eye", options.k, options.dtype}, rows.where, sizes, [&](const Tensors& in) {
    const Sizes shape = to_sizes(in);
    return (iota(shape, 1) - iota(shape, 0) == options.k).astype(options.dtype);
  });
}

Tensor eye_like(const Operand& x) {
  return fused("eye_like", x.where, {x}, [](const Tensors& in) {
    const Sizes shape = sizes_of(in[0]);
    const int rank = in[0].rank();
    if (rank < 2) fail("eye_like needs at least two axes, but got {}", describe(in[0]));
    return (iota(shape, rank - 1) == iota(shape, rank - 2)).astype(in[0].dtype());
  });
}

Tensors indices(const Shape& shape, Location where) {
  return fused_many("indices", where, with_shape({}, shape), [](const Tensors& in) {
    const Sizes sizes = to_sizes(in);
    Tensors all;
    for (size_t axis = 0; axis < sizes.size(); ++axis) all.push_back(iota(sizes, static_cast<int>(axis)));
    return all;
  });
}

Tensor from_host(const void* data, DType dtype, std::vector<int64_t> shape, Location where) {
  const CallSite at(where);
  rt::Driver& driver = rt::driver_for(is_tracing() ? Device() : default_device());
  rt::Array array = rt::Array::allocate(driver, dtype, std::move(shape));
  if (array.bytes() > 0) driver.upload(array.data, data, array.bytes());
  return is_tracing() ? Trace::current()->embed(std::move(array)) : make_tensor(std::move(array));
}

Tensor detail::array_from(const void* data, DType from, size_t count, std::vector<int64_t> shape, DType to,
                          Location where) {
  const CallSite at(where);
  if (rt::checked_bytes(u8, shape) != count)
    fail("array got {} values for the shape {}", count, describe(Sizes(shape.begin(), shape.end())));
  return from_host(data, from, std::move(shape)).astype(to);
}

Tensor array(const Literal& values, std::optional<DType> given, Location where) {
  const CallSite at(where);
  Tensors leaves;
  const std::vector<int64_t> shape = collect(values, leaves, 0);
  DType dtype = given.value_or(default_float());
  if (!given && !leaves.empty()) dtype = settled(promoted("array", leaves));
  if (!std::all_of(leaves.begin(), leaves.end(), [](const Tensor& x) { return x.is_number(); })) {
    for (Tensor& x : leaves) x = x.astype(dtype);
    return reshape_view(stack(leaves), ir::joined(Sizes(shape.begin(), shape.end()), sizes_of(leaves[0])));
  }
  if (is_tracing() && shape.empty() && is_complex(dtype)) return converted(leaves[0], {dtype});
  if (is_tracing() && shape.empty()) return wrap(builder().constant(dtype, literal_bits(leaves[0], dtype)));
  std::vector<std::byte> bytes(leaves.size() * size_of(dtype));
  for (int64_t i = 0; i < std::ssize(leaves); ++i) {
    if (is_complex(dtype)) {
      leaves[i].read(dtype, &bytes[i * size_of(dtype)], 1);
    } else {
      write_element(dtype, bytes.data(), i, literal_bits(leaves[i], dtype));
    }
  }
  return from_host(bytes.data(), dtype, shape);
}

Tensor borrow(const void* data, DType dtype, std::vector<int64_t> shape, BorrowOptions options, Location where) {
  const CallSite at(where);
  if (rt::checked_bytes(dtype, shape) > 0 && !data) fail("borrow got a null pointer");
  if (reinterpret_cast<uintptr_t>(data) % std::min(size_of(dtype), 8) != 0)
    fail("borrow got a pointer that is not aligned for {}", name_of(dtype));
  if (options.strides.empty()) options.strides = rt::contiguous_strides(shape);
  if (options.strides.size() != shape.size())
    fail("borrow needs a stride for each of {} axes, but got {}", shape.size(), options.strides.size());
  auto storage = std::make_shared<rt::Storage>(rt::driver_for(options.device), const_cast<void*>(data),
                                               std::move(options.on_release));
  std::byte* first = storage->data();
  return make_tensor({std::move(storage), first, dtype, std::move(shape), std::move(options.strides)});
}

}  // namespace tfc
