#pragma once

// CUDA C for scalars. Types go by tfc's names, and halves are their bits. Operands are names or literals, so they need
// no parentheses and may be repeated.

#include <string>
#include <vector>

#include "compiler/ir/op.h"

namespace tfc::cuda {

std::string literal(DType dtype, Bits bits);
/// `operand` is the dtype of the last of `x`.
std::string elementwise(ir::Op op, DType operand, DType result, const std::vector<std::string>& x);

/// The bits of `x` as the unsigned integer of its size.
std::string to_bits(DType dtype, const std::string& x);
/// The value in the low bits of `bits`.
std::string from_bits(DType dtype, const std::string& bits);

}  // namespace tfc::cuda
