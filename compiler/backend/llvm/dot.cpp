#include "compiler/backend/llvm/dot.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <bit>
#include <utility>
#include <vector>

namespace tfc::cpu {
namespace {

/// One instruction's intrinsics for vectors of 4, 8 and 16 words.
using Forms = llvm::Intrinsic::ID[3];
constexpr Forms of_i16{llvm::Intrinsic::x86_sse2_pmadd_wd, llvm::Intrinsic::x86_avx2_pmadd_wd,
                       llvm::Intrinsic::x86_avx512_pmaddw_d_512};
constexpr Forms of_bytes{llvm::Intrinsic::x86_avx512_vpdpbusd_128, llvm::Intrinsic::x86_avx512_vpdpbusd_256,
                         llvm::Intrinsic::x86_avx512_vpdpbusd_512};
constexpr Forms of_bf16{llvm::Intrinsic::x86_avx512bf16_dpbf16ps_128, llvm::Intrinsic::x86_avx512bf16_dpbf16ps_256,
                        llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512};

/// Releases of LLVM differ in whether an operand is a vector of words or of fields, so each gets the declared type.
llvm::Value* call(LaneBuilder& b, const Forms& forms, LlvmValues operands) {
  const llvm::Intrinsic::ID id = forms[std::countr_zero(static_cast<unsigned>(b.width / 4))];
  llvm::FunctionType* type = llvm::Intrinsic::getType(b.getContext(), id);
  for (unsigned i = 0; i < operands.size(); ++i) operands[i] = b.CreateBitCast(operands[i], type->getParamType(i));
  return b.CreateIntrinsic(type->getReturnType(), id, operands);
}

/// NEON's dot products can take one word of a register for all lanes. LLVM would rather splat the word as it loads it,
/// which occupies a vector unit. A fence hides the load from it.
llvm::Value* by_element(LaneBuilder& b, llvm::Value* words, llvm::Type* sum_type) {
  llvm::Value* word = llvm::getSplatValue(words);
  if (!word || llvm::isa<llvm::Constant>(word)) return words;
  llvm::Type* floats = b.vector_of(b.getFloatTy());
  llvm::Value* holder = b.CreateInsertElement(floats, b.CreateBitCast(word, b.getFloatTy()), uint64_t{0});
  holder = b.CreateArithmeticFence(holder, floats);
  // LLVM's patterns look for a shuffle in the type of the sum.
  return b.CreateShuffleVector(b.CreateBitCast(holder, sum_type), std::vector<int>(b.width, 0));
}

llvm::Value* neon_dot(LaneBuilder& b, DType fields, llvm::Value* left, llvm::Value* right, llvm::Value* sum) {
  llvm::Intrinsic::ID id = llvm::Intrinsic::aarch64_neon_bfdot;
  if (fields == i8) id = llvm::Intrinsic::aarch64_neon_sdot;
  if (fields == u8) id = llvm::Intrinsic::aarch64_neon_usdot;
  llvm::Type* field = fields == bf16 ? b.getBFloatTy() : b.getInt8Ty();
  llvm::Type* type = llvm::FixedVectorType::get(field, b.width * 4 / size_of(fields));
  // Only the second operand can be such a word. The two may be swapped unless they differ in sign.
  if (fields != u8 && llvm::getSplatValue(left)) std::swap(left, right);
  left = b.CreateBitCast(by_element(b, left, sum->getType()), type);
  right = b.CreateBitCast(by_element(b, right, sum->getType()), type);
  return b.CreateIntrinsic(id, {sum->getType(), type}, {sum, left, right});
}

}  // namespace

llvm::Value* emit_dot(LaneBuilder& b, DType fields, llvm::Value* left, llvm::Value* right, llvm::Value* sum) {
  if (b.features.has_neon) return neon_dot(b, fields, left, right, sum);
  // Where the processor has one instruction for both steps, LLVM joins them.
  if (fields == i16) return b.CreateAdd(sum, call(b, of_i16, {left, right}));
  return call(b, fields == bf16 ? of_bf16 : of_bytes, {sum, left, right});
}

}  // namespace tfc::cpu
