#include "tfc/complex.h"

#include "frontend/dsl/trace/promotion.h"
#include "tfc/creation.h"
#include "tfc/elementwise.h"

namespace tfc {
namespace {

using namespace detail;

Tensor part_of(Op op, const char* name, const Operand& z) {
  return pointwise(name, z.where, {z}, [&](const Tensors& in) {
    const TensorState& state = Access::state(in[0]);
    if (in[0].is_number()) return make_number(f64, op == Op::real_part ? state.number : state.imaginary);
    const Value whole = value_of(in[0]);
    return wrap(builder().add({op, {real_of(state.dtype), builder().shape(whole)}, {whole}}), state.weak);
  });
}

}  // namespace

Tensor make_complex(const Operand& real, const Operand& imag) {
  return pointwise("complex", real.where, {real, imag}, [](const Tensors& in) {
    ElementType type = promoted("complex", in);
    if (is_complex(type.dtype)) fail("complex needs real parts, but got {}", describe(in));
    if (!is_float(type.dtype)) type.dtype = default_float();
    type.dtype = type.weak || type.dtype == f64 ? f64 : f32;
    const Tensors parts{converted(in[0], type), converted(in[1], type)};
    if (parts[0].is_number() && parts[1].is_number())
      return make_complex_number(Access::state(parts[0]).number, Access::state(parts[1]).number);
    const Values both = broadcast_operands("complex", parts);
    const Sizes shape = ir::common_shape(builder().graph(), both);
    return wrap(builder().add({Op::make_complex, {complex_of(type.dtype), shape}, both}), type.weak);
  });
}

Tensor real(const Operand& z) { return is_complex(z.dtype()) ? part_of(Op::real_part, "real", z) : Tensor(z); }

Tensor imag(const Operand& z) {
  if (is_complex(z.dtype())) return part_of(Op::imag_part, "imag", z);
  return z.is_weak() ? converted(0, element_type(z)) : zeros_like(z);
}

Tensor conj(const Operand& z) {
  if (!is_complex(z.dtype())) return z;
  return pointwise("conj", z.where, {z}, [](const Tensors& in) { return make_complex(real(in[0]), -imag(in[0])); });
}

Tensor angle(const Operand& z) {
  return pointwise("angle", z.where, {z}, [](const Tensors& in) { return atan2(imag(in[0]), real(in[0])); });
}

}  // namespace tfc
