#pragma once

// The parts of complex numbers. Other functions, such as `exp`, are declared with their real forms. A gradient follows
// PyTorch's convention: its real part is the derivative by the real part, and its imaginary part that by the other.

#include "tfc/tensor.h"

namespace tfc {

/// `real + imag * i`: c128 if either is f64, and otherwise c64. It is `complex` in scripts and Python.
Tensor make_complex(const Operand& real, const Operand& imag);

// These take real tensors too.
Tensor real(const Operand& z);
Tensor imag(const Operand& z);
Tensor conj(const Operand& z);
/// From -pi to pi.
Tensor angle(const Operand& z);

}  // namespace tfc
