// Rotary position embedding (RoPE), with the pairs that Llama has: feature i turns with feature i + d / 2.

#include "stdlib/support.h"
#include "tfc/nn.h"
#include "tfc/sizes.h"

namespace tfc {
namespace {

using namespace lib;

/// Broadcasting alone would also let the positions make the result larger than x.
void check_positions(const Tensor& x, const Tensor& positions) {
  const auto message = [&] {
    return fmt::format("rotary needs positions that broadcast to all axes of {} but the last, but got {}", describe(x),
                       describe(positions));
  };
  if (positions.rank() >= x.rank() || positions.dtype() == bool_) throw Error(message());
  for (int axis = -positions.rank(); axis < 0; ++axis) {
    const bool is_repeated = example_size(positions, axis) == 1;
    check_equal_sizes(positions.size(axis), is_repeated ? Dim(1) : x.size(axis - 1), message);
  }
}

}  // namespace

Tensor rotary(const Operand& x, const Tensor& positions, const RotaryOptions& options) {
  return fused(Key("rotary"), x.where, {x, positions, options.base}, [](const Tensors& in) {
    const auto message = [&] { return "rotary needs a last axis of even size, but got " + describe(in[0]); };
    if (in[0].rank() == 0) throw Error(message());
    const Dim pairs = floor_divide(in[0].size(-1), 2);
    check_equal_sizes(2 * pairs, in[0].size(-1), message);
    check_positions(in[0], in[1]);
    require_number("rotary", "base", in[2]);
    check(in[2] > 0, "rotary needs a base above 0");

    const Tensor wide = widened(in[0]);
    const Tensor frequencies = pow(in[2].astype(wide.dtype()), -arange(pairs, wide.dtype()) / pairs);
    const Tensor angles = expand_dims(in[1].astype(wide.dtype()), -1) * frequencies;
    const Tensors halves = split(wide, 2, {.axis = -1});
    const Tensor first = halves[0] * cos(angles) - halves[1] * sin(angles);
    const Tensor second = halves[1] * cos(angles) + halves[0] * sin(angles);
    return concat({first, second}, {.axis = -1}).astype(float_type({in[0]}));
  });
}

}  // namespace tfc
