#include "compiler/backend/llvm/halves.h"

namespace tfc::cpu {
namespace {

constexpr int f16_dropped_bits = 13;
/// The difference of the exponents' biases, in an f32's exponent.
constexpr uint32_t f16_rebias = (127 - 15) << 23;
constexpr uint32_t f32_infinity = 0x7f800000, f32_magnitude_bits = 0x7fffffff;
constexpr uint32_t f16_infinity = 0x7c00, f16_smallest_normal = 0x400;
/// These are the same in f16 and bf16.
constexpr uint32_t half_sign_bit = 0x8000, half_magnitude_bits = 0x7fff, half_nan = 0x7fff;

llvm::Value* word_like(llvm::Value* word, uint32_t value) { return llvm::ConstantInt::get(word->getType(), value); }

llvm::Value* shift_to_nearest_even(LaneBuilder& b, llvm::Value* word, int bits) {
  llvm::Value* is_odd = b.CreateAnd(b.CreateLShr(word, bits), 1);
  return b.CreateLShr(b.CreateAdd(b.CreateAdd(word, word_like(word, (1 << (bits - 1)) - 1)), is_odd), bits);
}

/// The f16 of the bits of an f32 that is not negative.
llvm::Value* f16_magnitude(LaneBuilder& b, llvm::Value* word, llvm::Type* real) {
  const auto below = [&](uint32_t bound) { return b.CreateICmpSLT(word, word_like(word, bound)); };
  // Adding 0.5 leaves a subnormal's digits, rounded, at the end of the sum's.
  llvm::Value* sum = b.CreateFAdd(b.CreateBitCast(word, real), llvm::ConstantFP::get(real, 0.5));
  llvm::Value* subnormal = b.CreateAnd(b.CreateBitCast(sum, word->getType()), 0x7ff);
  llvm::Value* normal = shift_to_nearest_even(b, b.CreateSub(word, word_like(word, f16_rebias)), f16_dropped_bits);
  llvm::Value* finite = b.CreateSelect(below(f16_rebias + (1 << 23)), subnormal, normal);
  return b.CreateSelect(below(f16_rebias + (31 << 23)), finite, word_like(word, f16_infinity));
}

}  // namespace

llvm::Value* half_to_float(LaneBuilder& b, DType half, llvm::Value* bits) {
  llvm::Type* real = bits->getType()->getWithNewType(b.getFloatTy());
  if (half == f16 && b.features.converts_f16)
    return b.CreateFPExt(b.CreateBitCast(bits, real->getWithNewType(b.getHalfTy())), real);
  llvm::Value* word = b.CreateZExt(bits, bits->getType()->getWithNewBitWidth(32));
  if (half == bf16) return b.CreateBitCast(b.CreateShl(word, 16), real);

  llvm::Value* magnitude = b.CreateAnd(word, half_magnitude_bits);
  const auto below = [&](uint32_t bound) { return b.CreateICmpSLT(magnitude, word_like(word, bound)); };
  llvm::Value* rebias =
      b.CreateSelect(below(f16_infinity), word_like(word, f16_rebias), word_like(word, 2 * f16_rebias));
  llvm::Value* normal = b.CreateAdd(b.CreateShl(magnitude, f16_dropped_bits), rebias);
  llvm::Value* subnormal = b.CreateFMul(b.CreateSIToFP(magnitude, real), llvm::ConstantFP::get(real, 0x1p-24));
  llvm::Value* value = b.CreateSelect(below(f16_smallest_normal), b.CreateBitCast(subnormal, word->getType()), normal);
  return b.CreateBitCast(b.CreateOr(value, b.CreateShl(b.CreateAnd(word, half_sign_bit), 16)), real);
}

llvm::Value* float_to_half(LaneBuilder& b, DType half, llvm::Value* x) {
  llvm::Type* bits = x->getType()->getWithNewType(b.getInt16Ty());
  if (half == f16 && b.features.converts_f16)
    return b.CreateBitCast(b.CreateFPTrunc(x, bits->getWithNewType(b.getHalfTy())), bits);
  llvm::Value* word = b.CreateBitCast(x, bits->getWithNewBitWidth(32));
  llvm::Value* magnitude = b.CreateAnd(word, f32_magnitude_bits);
  llvm::Value* rounded = half == bf16 ? shift_to_nearest_even(b, word, 16)
                                      : b.CreateOr(f16_magnitude(b, magnitude, x->getType()),
                                                   b.CreateAnd(b.CreateLShr(word, 16), half_sign_bit));
  llvm::Value* is_nan = b.CreateICmpSGT(magnitude, word_like(word, f32_infinity));
  return b.CreateTrunc(b.CreateSelect(is_nan, word_like(word, half_nan), rounded), bits);
}

}  // namespace tfc::cpu
