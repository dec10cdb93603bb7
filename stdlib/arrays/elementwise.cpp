// Elementwise functions that are a line or two of others.

#include <numbers>

#include "stdlib/support.h"
#include "tfc/dtype_info.h"
#include "tfc/numeric.h"

namespace tfc {

using namespace lib;

Tensor positive(const Operand& x) { return x; }

Tensor degrees(const Operand& x) { return x * (180 / std::numbers::pi); }
Tensor radians(const Operand& x) { return x * (std::numbers::pi / 180); }

Tensor nan_to_num(const Operand& x, const NanToNumOptions& options) {
  if (is_complex(x.dtype()))
    return fused(Key("nan_to_num"), x.where, {x, options.nan, options.posinf, options.neginf}, [](const Tensors& in) {
      const NanToNumOptions own{in[1], in[2], in[3]};
      return make_complex(nan_to_num(real(in[0]), own), nan_to_num(imag(in[0]), own));
    });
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
