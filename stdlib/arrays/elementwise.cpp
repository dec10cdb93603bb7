// Elementwise functions that are a line or two of others.

#include <numbers>

#include "stdlib/support.h"
#include "tfc/dtype_info.h"
#include "tfc/numeric.h"

namespace tfc {

using namespace lib;

Tensor positive(const Operand& x) { return x; }
Tensor real(const Operand& x) { return x; }
Tensor conj(const Operand& x) { return x; }
Tensor imag(const Operand& x) { return zeros_like(x); }

Tensor degrees(const Operand& x) { return x * (180 / std::numbers::pi); }
Tensor radians(const Operand& x) { return x * (std::numbers::pi / 180); }

Tensor nan_to_num(const Operand& x, const NanToNumOptions& options) {
  if (!is_float(x.dtype())) return x;
  return fused(Key("nan_to_num"), x.where, {x, options.nan, options.posinf, options.neginf}, [](const Tensors& in) {
    const DType dtype = result_type({in[0]});
    const auto replacement = [&](const char* name, const Tensor& given, double otherwise) {
      if (!given.defined()) return full({}, otherwise, dtype);
      require_number("nan_to_num", name, given);
      return given.astype(dtype);
    };
    const Tensor values = in[0].astype(dtype);
    Tensor result = where(isnan(values), replacement("nan", in[1], 0), values);
    result = where(values == infinity, replacement("posinf", in[2], finfo(dtype).max), result);
    return where(values == -infinity, replacement("neginf", in[3], finfo(dtype).min), result);
  });
}

}  // namespace tfc
