#pragma once

// Discrete Fourier transforms of any length, with NumPy's conventions. f64 and c128 stay that precise, integers take
// the default float, and the rest is computed as f32. A transformed axis's length belongs to the signature; other sizes
// stay symbolic.

#include "tfc/views.h"

namespace tfc::fft {

struct Options {
  /// The signal's length. The input is cut or filled with zeros to suit it. By default it is the input's own, or for
  /// `irfft` and `hfft` the even length that the input is half of.
  std::optional<int64_t> n{};
  int axis = -1;
  /// Which direction is divided by n: "backward", "forward", or "ortho" for the root of n in both.
  std::string norm = "backward";
};
Tensor fft(const Operand& x, const Options& options = {});
Tensor ifft(const Operand& x, const Options& options = {});
/// Of a real signal: the first n / 2 + 1 frequencies, whose conjugates the others are.
Tensor rfft(const Operand& x, const Options& options = {});
Tensor irfft(const Operand& x, const Options& options = {});
/// Of a signal whose second half is the conjugate of its first, which is given. The result is real.
Tensor hfft(const Operand& x, const Options& options = {});
Tensor ihfft(const Operand& x, const Options& options = {});

struct ManyOptions {
  /// The signal's length along each of the axes, where -1 keeps the input's.
  std::optional<std::vector<int64_t>> s{};
  /// By default all, or as many last ones as `s` has lengths. A real transform halves the last that is listed.
  Axes axes{};
  std::string norm = "backward";
};
Tensor fftn(const Operand& x, const ManyOptions& options = {});
Tensor ifftn(const Operand& x, const ManyOptions& options = {});
Tensor rfftn(const Operand& x, const ManyOptions& options = {});
Tensor irfftn(const Operand& x, const ManyOptions& options = {});

struct FrequencyOptions {
  Scalar d = 1.0;  ///< The spacing of the samples.
  DType dtype = default_float();
};
/// The frequency of each element of `fft`'s result, in cycles for each unit of `d`.
Tensor fftfreq(const Operand& n, const FrequencyOptions& options = {});
Tensor rfftfreq(const Operand& n, const FrequencyOptions& options = {});

/// Moves frequency 0 to the middle of these axes, or of all.
Tensor fftshift(const Operand& x, const Axes& axes = {});
Tensor ifftshift(const Operand& x, const Axes& axes = {});

}  // namespace tfc::fft
