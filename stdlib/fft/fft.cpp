// The public transforms: their lengths, scales and gradients.

#include "tfc/fft.h"

#include <algorithm>
#include <cmath>

#include "stdlib/fft/planes.h"
#include "stdlib/support.h"

namespace tfc::fft {
namespace {

using namespace lib;
using namespace lib::fourier;

enum class Kind : uint8_t { complex, from_real, to_real };
enum class Direction : bool { forward, backward };

/// One unscaled transform along one axis, of an input that has the right length for it.
struct Pass {
  Kind kind;
  Direction direction;
  int axis;  ///< From the end, so that it holds under `vmap` too.
  int64_t n;

  Tensor operator()(const Tensor& x) const {
    // The gradient is another transform, which is faster than going back through the stages, and stores nothing.
    const auto gradient = [pass = *this](const Tensors&, const Tensors&, const Tensors& cotangents) {
      return Tensors{pass.adjoint(cotangents[0])};
    };
    return custom_grad([&](const Tensors& in) { return Tensors{compute(in[0])}; }, gradient, {x})[0];
  }

  Tensor compute(const Tensor& x) const {
    const int own = x.rank() + axis;
    const bool is_forward = direction == Direction::forward;
    if (kind == Kind::from_real)
      return (is_forward ? transform_real(x, own) : transform_real(x, own).conjugate()).whole();
    const Planes z = Planes::of(x);
    if (kind == Kind::to_real) return transform_to_real(is_forward ? z.conjugate() : z, own, n);
    return (is_forward ? transform(z, own) : transform(z.swapped(), own).swapped()).whole();
  }

  Tensor adjoint(const Tensor& y) const {
    const Direction back = direction == Direction::forward ? Direction::backward : Direction::forward;
    if (kind == Kind::complex) return Pass{kind, back, axis, n}(y);
    // Each frequency that is not real also stands for its conjugate, which is not stored.
    const Tensor copies = where(is_real_frequency(n, -axis), 1, 2).astype(real_of(y.dtype()));
    if (kind == Kind::from_real) return Pass{Kind::to_real, back, axis, n}(y / copies);
    const Tensor spectrum = Pass{Kind::from_real, back, axis, n}(y);
    return spectrum * copies;
  }
};

double scale_of(const char* name, const std::string& norm, Direction direction, double count) {
  require(norm == "backward" || norm == "ortho" || norm == "forward",
          R"({}'s norm must be "backward", "ortho" or "forward", but got "{}")", name, norm);
  if (norm == "ortho") return 1 / std::sqrt(count);
  return (norm == "forward") == (direction == Direction::forward) ? 1 / count : 1;
}

/// The length of a pass along an axis of size `own`, if the caller gives none.
int64_t default_length(Kind kind, int64_t own) { return kind == Kind::to_real ? 2 * (own - 1) : own; }

/// One pass for each axis, in the order in which the options list them. Only the last can be a real one.
std::vector<Pass> passes_of(const char* name, const Tensor& x, Kind kind, Direction direction,
                            const ManyOptions& options) {
  std::vector<int> axes = options.axes.list.value_or(std::vector<int>());
  if (!options.axes.list) {
    const int count = options.s ? static_cast<int>(options.s->size()) : x.rank();
    for (int axis = -count; axis < 0; ++axis) axes.push_back(axis);
  }
  require(!options.s || options.s->size() == axes.size(), "{} got {} lengths for {} axes", name,
          options.s ? options.s->size() : 0, axes.size());
  require(!axes.empty() || kind == Kind::complex, "{} needs an axis to transform, but got {}", name, describe(x));
  std::vector<Pass> passes;
  for (size_t i = 0; i < axes.size(); ++i) {
    Pass pass{i + 1 == axes.size() ? kind : Kind::complex, direction, checked_axis(name, x, axes[i]) - x.rank()};
    const int64_t own = static_size(x, pass.axis);
    pass.n = options.s ? (*options.s)[i] : default_length(pass.kind, own);
    if (options.s && pass.n == -1) pass.n = own;
    require(pass.n > 0, "{} needs a length of at least 1, but got {} for axis {} of {}", name, pass.n, axes[i],
            describe(x));
    passes.push_back(pass);
  }
  return passes;
}

Tensor transformed(const char* name, const Operand& given, Kind kind, Direction direction, const ManyOptions& options) {
  return fused(Key(name, options.s, options.axes, options.norm), given.where, {given}, [&](const Tensors& in) {
    require(kind != Kind::from_real || !is_complex(in[0].dtype()), "{} needs a real signal, but got {}", name,
            describe(in[0]));
    std::vector<Pass> passes = passes_of(name, in[0], kind, direction, options);
    // The real axis is halved first or restored last. So an inverse starts along the axis that its transform ended
    // with, and those two passes share a kernel.
    if (direction == Direction::forward && kind != Kind::to_real) std::ranges::reverse(passes);
    const DType dtype = result_type({in[0], make_complex(0, 0)});
    Tensor x = in[0].astype(kind == Kind::from_real ? real_of(dtype) : dtype);
    double count = 1;
    for (const Pass& pass : passes) {
      x = pass(resized(x, x.rank() + pass.axis, pass.kind == Kind::to_real ? pass.n / 2 + 1 : pass.n));
      count *= static_cast<double>(pass.n);
    }
    const double scale = scale_of(name, options.norm, direction, count);
    return scale == 1 ? x : x * scale;
  });
}

Tensor along_axis(const char* name, const Operand& x, Kind kind, Direction direction, const Options& options) {
  const CallSite at(x.where);
  require(options.n.value_or(1) > 0, "{} needs a length of at least 1, but got {}", name, options.n.value_or(1));
  ManyOptions many{.axes = options.axis, .norm = options.norm};
  if (options.n) many.s = std::vector{*options.n};
  return transformed(name, x, kind, direction, many);
}

Tensor frequencies(const char* name, const Operand& n, const FrequencyOptions& options, bool is_real) {
  return fused(Key(name, options.dtype), n.where, {n, options.d}, [&](const Tensors& in) {
    require(is_float(options.dtype), "{} gives floats, but was asked for {}", name, name_of(options.dtype));
    const Tensor k = arange(is_real ? floor_divide(in[0], 2) + 1 : in[0]);
    const Tensor cycles = is_real ? k : where(2 * k < in[0], k, k - in[0]);
    return (cycles.astype(f64) / (in[0] * in[1].astype(f64))).astype(options.dtype);
  });
}

Tensor shifted(const char* name, const Operand& x, const Axes& axes, int sign) {
  return fused(Key(name, axes), x.where, {x}, [&](const Tensors& in) {
    Tensor y = in[0];
    for (int i = 0; i < (axes.list ? std::ssize(*axes.list) : y.rank()); ++i) {
      const int axis = checked_axis(name, y, axes.list ? (*axes.list)[i] : i);
      y = roll(y, sign * floor_divide(y.size(axis), 2), {.axis = axis});
    }
    return y;
  });
}

using enum Kind;
using enum Direction;

}  // namespace

Tensor fft(const Operand& x, const Options& options) { return along_axis("fft", x, complex, forward, options); }
Tensor ifft(const Operand& x, const Options& options) { return along_axis("ifft", x, complex, backward, options); }
Tensor rfft(const Operand& x, const Options& options) { return along_axis("rfft", x, from_real, forward, options); }
Tensor irfft(const Operand& x, const Options& options) { return along_axis("irfft", x, to_real, backward, options); }
Tensor hfft(const Operand& x, const Options& options) { return along_axis("hfft", x, to_real, forward, options); }
Tensor ihfft(const Operand& x, const Options& options) { return along_axis("ihfft", x, from_real, backward, options); }

Tensor fftn(const Operand& x, const ManyOptions& options) { return transformed("fftn", x, complex, forward, options); }
Tensor ifftn(const Operand& x, const ManyOptions& options) {
  return transformed("ifftn", x, complex, backward, options);
}
Tensor rfftn(const Operand& x, const ManyOptions& options) {
  return transformed("rfftn", x, from_real, forward, options);
}
Tensor irfftn(const Operand& x, const ManyOptions& options) {
  return transformed("irfftn", x, to_real, backward, options);
}

Tensor fftfreq(const Operand& n, const FrequencyOptions& options) { return frequencies("fftfreq", n, options, false); }
Tensor rfftfreq(const Operand& n, const FrequencyOptions& options) { return frequencies("rfftfreq", n, options, true); }

Tensor fftshift(const Operand& x, const Axes& axes) { return shifted("fftshift", x, axes, 1); }
Tensor ifftshift(const Operand& x, const Axes& axes) { return shifted("ifftshift", x, axes, -1); }

}  // namespace tfc::fft
