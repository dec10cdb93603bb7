#include "compiler/backend/llvm/arithmetic.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <cmath>

#include "compiler/backend/llvm/halves.h"
#include "runtime/support/fail.h"

namespace tfc::cpu {
namespace {

class Arithmetic {
 public:
  using Op = ir::Op;
  using Value = llvm::Value;

  Arithmetic(LaneBuilder& builder, Op op, DType dtype, const LlvmValues& operands)
      : b_(builder), op_(op), dtype_(dtype), operands_(operands), x_(operands[0]), y_(operands.back()) {}

  Value* on_floats() {
    switch (op_) {
      case Op::neg: return b_.CreateFNeg(x_);
      case Op::abs: return intrinsic(llvm::Intrinsic::fabs);
      case Op::floor: return intrinsic(llvm::Intrinsic::floor);
      case Op::ceil: return intrinsic(llvm::Intrinsic::ceil);
      case Op::trunc: return intrinsic(llvm::Intrinsic::trunc);
      case Op::round: return intrinsic(llvm::Intrinsic::rint);
      case Op::sqrt: return intrinsic(llvm::Intrinsic::sqrt);
      case Op::copysign: return intrinsic(llvm::Intrinsic::copysign);
      case Op::fma: return multiply_add(operands_[0], operands_[1], operands_[2]);
      case Op::rsqrt: return reciprocal_root();
      case Op::add: return b_.CreateFAdd(x_, y_);
      case Op::sub: return b_.CreateFSub(x_, y_);
      case Op::mul: return b_.CreateFMul(x_, y_);
      case Op::div: return b_.CreateFDiv(x_, y_);
      case Op::min:
      case Op::max: return float_extremum();
      case Op::eq: return b_.CreateFCmpOEQ(x_, y_);
      case Op::ne: return b_.CreateFCmpUNE(x_, y_);
      case Op::lt: return b_.CreateFCmpOLT(x_, y_);
      case Op::le: return b_.CreateFCmpOLE(x_, y_);
      default: return call_libm();
    }
  }

  Value* on_integers() {
    const bool has_sign = is_signed(dtype_);
    const int bits = 8 * size_of(dtype_);
    const auto less = [&] { return has_sign ? b_.CreateICmpSLT(x_, y_) : b_.CreateICmpULT(x_, y_); };
    const auto distance = [&] { return b_.CreateAnd(y_, bits - 1); };
    switch (op_) {
      case Op::neg: return b_.CreateNeg(x_);
      case Op::abs: return has_sign ? b_.CreateBinaryIntrinsic(llvm::Intrinsic::abs, x_, b_.getFalse()) : x_;
      case Op::bit_not: return b_.CreateNot(x_);
      case Op::popcount: return intrinsic(llvm::Intrinsic::ctpop);
      case Op::clz: return b_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, x_, b_.getFalse());
      case Op::reverse_bits: return intrinsic(llvm::Intrinsic::bitreverse);
      case Op::add: return b_.CreateAdd(x_, y_);
      case Op::sub: return b_.CreateSub(x_, y_);
      case Op::mul: return b_.CreateMul(x_, y_);
      case Op::quot:
      case Op::rem: return divide();
      // As selects these fold when they are constant, which a shuffle's lanes often are.
      case Op::min: return b_.CreateSelect(less(), x_, y_);
      case Op::max: return b_.CreateSelect(less(), y_, x_);
      case Op::mulhi: {
        llvm::Type* twice = alike(b_.getIntNTy(2 * bits));
        Value* product = b_.CreateMul(b_.CreateIntCast(x_, twice, has_sign), b_.CreateIntCast(y_, twice, has_sign));
        return b_.CreateTrunc(b_.CreateLShr(product, bits), x_->getType());
      }
      case Op::bit_and: return b_.CreateAnd(x_, y_);
      case Op::bit_or: return b_.CreateOr(x_, y_);
      case Op::bit_xor: return b_.CreateXor(x_, y_);
      case Op::shl: return b_.CreateShl(x_, distance());
      case Op::shr: return has_sign ? b_.CreateAShr(x_, distance()) : b_.CreateLShr(x_, distance());
      case Op::eq: return b_.CreateICmpEQ(x_, y_);
      case Op::ne: return b_.CreateICmpNE(x_, y_);
      case Op::lt: return less();
      case Op::le: return has_sign ? b_.CreateICmpSLE(x_, y_) : b_.CreateICmpULE(x_, y_);
      default: fail("a CPU kernel cannot do {} on {}", info(op_).name, name_of(dtype_));
    }
  }

  Value* cast(DType to) {
    llvm::Type* type = alike(b_.type_of(to));
    if (is_half(dtype_)) return half_to_float(b_, dtype_, x_);
    if (is_half(to)) return float_to_half(b_, to, x_);
    if (is_float(dtype_)) {
      if (to == bool_) return b_.CreateFCmpUNE(x_, real(0));
      return is_float(to) ? b_.CreateFPCast(x_, type) : saturate(to);
    }
    if (to == bool_) return b_.CreateIsNotNull(x_);
    if (is_float(to)) return is_signed(dtype_) ? b_.CreateSIToFP(x_, type) : b_.CreateUIToFP(x_, type);
    return b_.CreateIntCast(x_, type, is_signed(dtype_));
  }

  Value* bitcast(DType to) {
    llvm::Type* type = alike(b_.type_of(to));
    return dtype_ == bool_ || to == bool_ ? b_.CreateZExtOrTrunc(x_, type) : b_.CreateBitCast(x_, type);
  }

 private:
  bool is_vector() const { return x_->getType()->isVectorTy(); }
  llvm::Type* alike(llvm::Type* element) const { return x_->getType()->getWithNewType(element); }
  Value* real(double value) const { return llvm::ConstantFP::get(x_->getType(), value); }
  Value* intrinsic(llvm::Intrinsic::ID id) { return b_.CreateIntrinsic(id, {x_->getType()}, operands_); }

  /// Lane by lane, if the operands are vectors.
  Value* as_scalars(FunctionRef<Value*(const LlvmValues&)> compute) {
    if (!is_vector()) return compute(operands_);
    return b_.each_lane(b_.active, b_.type_of(dtype_), LaneBuilder::Unroll::no, [&](Value* lane) {
      LlvmValues scalars;
      for (Value* operand : operands_) scalars.push_back(b_.in_lane(operand, lane));
      return compute(scalars);
    });
  }

  Value* call_libm() {
    llvm::Type* scalar = b_.type_of(dtype_);
    const llvm::FunctionCallee function = b_.GetInsertBlock()->getModule()->getOrInsertFunction(
        std::string(info(op_).name) + (dtype_ == f32 ? "f" : ""),
        llvm::FunctionType::get(scalar, std::vector(operands_.size(), scalar), false));
    return as_scalars([&](const LlvmValues& scalars) {
      llvm::CallInst* call = b_.CreateCall(function, scalars);
      call->addFnAttr(llvm::Attribute::NoBuiltin);  // LLVM would round a call on constants in its own way.
      return call;
    });
  }

  /// Not llvm.fmuladd, which rounds once on constants though the processor may round twice.
  Value* multiply_add(Value* a, Value* b, Value* c) {
    if (!b_.features.has_fma) return b_.CreateFAdd(b_.CreateFMul(a, b), c);
    return b_.CreateIntrinsic(llvm::Intrinsic::fma, {a->getType()}, {a, b, c});
  }

  /// The first 14 bits of a reciprocal root. A scalar and a vector of any width get the same ones.
  Value* estimate_reciprocal_root(Value* x) {
    constexpr unsigned lanes = 16;
    auto* type = llvm::dyn_cast<llvm::FixedVectorType>(x->getType());
    if (!type) return b_.CreateExtractElement(estimate_reciprocal_root(b_.CreateVectorSplat(lanes, x)), uint64_t{0});
    const unsigned width = type->getNumElements();
    LlvmValues parts;
    for (unsigned first = 0; first < width; first += lanes) {
      const unsigned used = std::min(width, lanes);
      Value* part = b_.CreateShuffleVector(x, llvm::createSequentialMask(first, used, lanes - used));
      parts.push_back(
          b_.CreateIntrinsic(llvm::Intrinsic::x86_avx512_rsqrt14_ps_512, {}, {part, part, b_.getInt16(0xffff)}));
    }
    return b_.CreateShuffleVector(parts.front(), parts.back(), llvm::createSequentialMask(0, width, 0));
  }

  Value* reciprocal_root() {
    if (!b_.features.has_avx512 || dtype_ != f32) return b_.CreateFDiv(real(1), intrinsic(llvm::Intrinsic::sqrt));
    // One step of Newton's method on an estimate of 14 bits. For 0 and infinity only the estimate is right.
    Value* estimate = estimate_reciprocal_root(x_);
    Value* error = multiply_add(b_.CreateFNeg(b_.CreateFMul(x_, estimate)), estimate, real(1));
    Value* refined = multiply_add(b_.CreateFMul(estimate, real(0.5)), error, estimate);
    return b_.CreateSelect(b_.CreateFCmpORD(error, error), refined, estimate);
  }

  // x86's min and max give their second operand if either is a NaN, or both are zeros. So this computes both orders and
  // takes the `or` of their bits. That keeps a NaN, and gives min(0, -0) its sign. For a maximum, the sign is then
  // cleared unless both had it. The code is half as long as llvm.maximum's.
  Value* float_extremum() {
    // NEON has the right instruction.
    if (b_.features.has_neon) return intrinsic(op_ == Op::min ? llvm::Intrinsic::minimum : llvm::Intrinsic::maximum);
    const auto pick = [&](Value* a, Value* b) {
      return b_.CreateSelect(op_ == Op::min ? b_.CreateFCmpOLT(a, b) : b_.CreateFCmpOGT(a, b), a, b);
    };
    const llvm::APFloat* constant = nullptr;
    if (match(y_, llvm::PatternMatch::m_APFloat(constant)) && !constant->isZero() && !constant->isNaN())
      return pick(y_, x_);
    const int bits = 8 * size_of(dtype_);
    llvm::Type* word = alike(b_.getIntNTy(bits));
    Value *one = b_.CreateBitCast(pick(x_, y_), word), *other = b_.CreateBitCast(pick(y_, x_), word);
    Value* result = b_.CreateOr(one, other);
    if (op_ == Op::max)
      result = b_.CreateXor(result, b_.CreateAnd(b_.CreateXor(one, other), uint64_t{1} << (bits - 1)));
    return b_.CreateBitCast(result, x_->getType());
  }

  /// A float to an integer, with saturation and 0 for a NaN. Before AVX-512, vectors convert only to 32 bits. Most
  /// 64-bit results are indices that fit those, so they get a fast path.
  Value* saturate(DType to) {
    if (b_.features.has_neon) return saturate_with_neon(to);
    if (to != i64 || !is_vector() || b_.features.has_avx512) return saturate_directly(to);
    Value* is_large = b_.CreateFCmpUGE(b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x_), real(0x1p31));
    const auto quickly = [&] {
      return LlvmValues{b_.CreateSExt(b_.CreateFPToSI(x_, alike(b_.getInt32Ty())), alike(b_.getInt64Ty()))};
    };
    return b_.choose(
        b_.any(is_large), [&] { return LlvmValues{saturate_directly(to)}; }, quickly, LaneBuilder::Odds::unlikely)[0];
  }

  /// NEON's conversions saturate, and give 0 for a NaN. They keep the width of an element.
  Value* saturate_with_neon(DType to) {
    if (size_of(to) < size_of(dtype_)) return saturate_directly(to);
    Value* wide = size_of(to) > size_of(dtype_) ? b_.CreateFPExt(x_, alike(b_.getDoubleTy())) : x_;
    const llvm::Intrinsic::ID id = is_signed(to) ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat;
    return b_.CreateIntrinsic(id, {alike(b_.type_of(to)), wide->getType()}, {wide});
  }

  // On x86, llvm.fptosi.sat would take vectors apart.
  Value* saturate_directly(DType to) {
    const bool has_sign = is_signed(to);
    const int value_bits = 8 * size_of(to) - has_sign;
    const double limit = std::ldexp(1.0, value_bits);
    llvm::Type* word = alike(b_.getIntNTy(size_of(to) == 8 ? 64 : 32));
    Value* lowest = real(has_sign ? -limit : 0);
    Value* raised = b_.CreateSelect(b_.CreateFCmpOGT(x_, lowest), x_, lowest);
    Value* whole = has_sign || size_of(to) < 4 ? b_.CreateFPToSI(raised, word) : b_.CreateFPToUI(raised, word);
    Value* largest = llvm::ConstantInt::get(word, ~uint64_t{0} >> (64 - value_bits));
    whole = b_.CreateSelect(b_.CreateFCmpOGE(x_, real(limit)), largest, whole);
    if (has_sign) whole = b_.CreateSelect(b_.CreateFCmpORD(x_, x_), whole, llvm::Constant::getNullValue(word));
    return b_.CreateTrunc(whole, alike(b_.type_of(to)));
  }

  /// A divisor that could trap, which is 0 or a signed -1, is replaced by 1.
  Value* divide_directly(Value* x, Value* y) {
    Value* one = llvm::ConstantInt::get(y->getType(), 1);
    Value* traps = is_signed(dtype_) ? b_.CreateICmpULE(b_.CreateAdd(y, one), one) : b_.CreateIsNull(y);
    y = b_.CreateSelect(traps, one, y);
    if (op_ == Op::quot) return is_signed(dtype_) ? b_.CreateSDiv(x, y) : b_.CreateUDiv(x, y);
    return is_signed(dtype_) ? b_.CreateSRem(x, y) : b_.CreateURem(x, y);
  }

  /// Divides vectors of integers of at most 32 bits. No instruction does that, but a quotient of doubles truncates to
  /// the same result.
  Value* divide_words(Value* x, Value* y, bool has_sign) {
    if (llvm::isa<llvm::Constant>(y)) return divide_directly(x, y);
    const auto to_real = [&](Value* word) {
      return has_sign ? b_.CreateSIToFP(word, alike(b_.getDoubleTy())) : b_.CreateUIToFP(word, alike(b_.getDoubleTy()));
    };
    Value* ratio = b_.CreateFDiv(to_real(x), to_real(y));
    Value* quotient =
        b_.CreateFreeze(has_sign ? b_.CreateFPToSI(ratio, x->getType()) : b_.CreateFPToUI(ratio, x->getType()));
    return op_ == Op::quot ? quotient : b_.CreateSub(x, b_.CreateMul(quotient, y));
  }

  Value* divide() {
    const bool is_cheap =
        llvm::isa<llvm::Constant>(y_) && (llvm::isa<llvm::Constant>(x_) || match(y_, llvm::PatternMatch::m_Power2()));
    if (!is_vector() || is_cheap) return divide_directly(x_, y_);
    if (size_of(dtype_) < 8) return divide_words(x_, y_, is_signed(dtype_));

    // Most numbers of 64 bits are indices that need far fewer.
    Value* is_large = b_.CreateIsNotNull(b_.CreateLShr(b_.CreateOr(x_, y_), 31));
    llvm::Type* word = alike(b_.getInt32Ty());
    const auto slowly = [&] {
      return LlvmValues{as_scalars([&](const LlvmValues& scalars) { return divide_directly(scalars[0], scalars[1]); })};
    };
    const auto quickly = [&] {
      Value* narrow = divide_words(b_.CreateTrunc(x_, word), b_.CreateTrunc(y_, word), true);
      return LlvmValues{b_.CreateZExt(narrow, x_->getType())};
    };
    return b_.choose(b_.any(b_.both(b_.active, is_large)), slowly, quickly, LaneBuilder::Odds::unlikely)[0];
  }

  LaneBuilder& b_;
  Op op_;
  DType dtype_;
  const LlvmValues& operands_;
  Value *x_, *y_;
};

/// NEON has no blend by a constant. As a shuffle, the choice merges with the shuffles of its operands, so that a
/// transpose takes half the instructions.
llvm::Value* emit_select(LaneBuilder& b, llvm::Value* condition, llvm::Value* chosen, llvm::Value* other) {
  const auto* known = llvm::dyn_cast<llvm::Constant>(condition);
  if (!b.features.has_neon || !known || !known->getType()->isVectorTy())
    return b.CreateSelect(condition, chosen, other);
  std::vector<int> picks(b.width);
  for (int lane = 0; lane < b.width; ++lane)
    picks[lane] = known->getAggregateElement(lane)->isOneValue() ? lane : b.width + lane;
  return b.CreateShuffleVector(chosen, other, picks);
}

}  // namespace

llvm::Value* emit_elementwise(LaneBuilder& b, ir::Op op, DType operand, DType result, const LlvmValues& x) {
  if (op == ir::Op::select) return emit_select(b, x[0], x[1], x[2]);
  Arithmetic arithmetic(b, op, operand, x);
  if (op == ir::Op::cast) return arithmetic.cast(result);
  if (op == ir::Op::bitcast) return arithmetic.bitcast(result);
  return is_float(operand) ? arithmetic.on_floats() : arithmetic.on_integers();
}

}  // namespace tfc::cpu
