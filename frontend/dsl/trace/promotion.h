#pragma once

// Which dtype an op on mixed operands has, and how plain numbers come to have one.

#include "frontend/dsl/trace/sizes.h"

namespace tfc::detail {

/// A *weak* type is that of a plain number, which takes the dtype of a tensor that it meets: f16 * 0.5 is f16.
struct ElementType {
  DType dtype;
  bool weak = false;

  bool operator==(const ElementType&) const = default;
};

inline ElementType element_type(const Tensor& x) { return {x.dtype(), x.is_weak()}; }
/// The type that holds both, or none for u64 with a signed integer.
std::optional<ElementType> join(ElementType a, ElementType b);
/// The join of all operands. `name` is the op's, for the error.
ElementType promoted(std::string_view name, const Tensors& operands);
/// To *settle* a weak type is to give it its default dtype, as for a plain number that never meets a tensor. So a weak
/// float becomes the default float. Any other type keeps its dtype.
DType settled(ElementType type);

/// A cast. Outside a trace, x must be a plain number and `type` must be weak.
Tensor converted(const Tensor& x, ElementType type);
inline Tensor settled(const Tensor& x) { return converted(x, {settled(element_type(x))}); }
Values settled_values(const Tensors& tensors);
/// For a value that is stored among elements of `dtype`, which must not lose its fraction silently.
Tensor stored_as(std::string_view name, const Tensor& value, DType dtype);

/// An elementwise op on operands of one dtype, which broadcast. Numbers give a number.
Tensor apply(Op op, std::string_view name, const Tensors& operands);
/// Broadcasts the operands to their common shape, except that scalars stay scalars.
Values broadcast_operands(std::string_view name, const Tensors& operands);
/// Like `fused`, for an elementwise function, which the host works out by itself when it has only numbers.
Tensor pointwise(const Key& key, Location where, const Tensors& operands, FunctionRef<Tensor(const Tensors&)> body);

}  // namespace tfc::detail
