#pragma once

// Which dtype an op on mixed operands has, and how plain numbers come to have one.

#include "frontend/dsl/trace/sizes.h"

namespace tfc::detail {

struct ElementType {
  DType dtype;
  bool weak = false;

  bool operator==(const ElementType&) const = default;
};

inline ElementType element_type(const Tensor& x) { return {x.dtype(), x.is_weak()}; }
/// None for u64 with a signed integer.
std::optional<ElementType> join(ElementType a, ElementType b);
ElementType promoted(std::string_view name, const Tensors& operands);
/// The dtype of a plain number that never met a tensor.
DType settled(ElementType type);

/// Only a trace can give a number a dtype that is not weak.
Tensor converted(const Tensor& x, ElementType type);
inline Tensor settled(const Tensor& x) { return converted(x, {settled(element_type(x))}); }
Values settled_values(const Tensors& tensors);
/// For a value that is stored among elements of `dtype`, which must not lose its fraction silently.
Tensor stored_as(std::string_view name, const Tensor& value, DType dtype);

/// An elementwise op on operands of one dtype, which broadcast. Numbers give a number.
Tensor apply(Op op, std::string_view name, const Tensors& operands);
/// Each is a scalar, or has the shape that they broadcast to.
Values broadcast_operands(std::string_view name, const Tensors& operands);
/// Like `fused`, for an elementwise function, which the host works out by itself when it has only numbers.
Tensor pointwise(const Key& key, Location where, const Tensors& operands, FunctionRef<Tensor(const Tensors&)> body);

}  // namespace tfc::detail
