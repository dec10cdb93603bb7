#include "compiler/backend/llvm/dot.h"

#include <llvm/IR/IntrinsicsX86.h>

#include <bit>

namespace tfc::cpu {
namespace {

/// Of the forms for vectors of 4, 8 and 16 words.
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

}  // namespace

llvm::Value* emit_dot(LaneBuilder& b, DType fields, llvm::Value* left, llvm::Value* right, llvm::Value* sum) {
  // Where the processor has one instruction for both steps, LLVM joins them.
  if (fields == i16) return b.CreateAdd(sum, call(b, of_i16, {left, right}));
  return call(b, fields == bf16 ? of_bf16 : of_bytes, {sum, left, right});
}

}  // namespace tfc::cpu
