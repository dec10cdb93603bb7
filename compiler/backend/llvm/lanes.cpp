#include "compiler/backend/llvm/lanes.h"

#include <llvm/IR/MDBuilder.h>

namespace tfc::cpu {

LaneBuilder::LaneBuilder(llvm::LLVMContext& context, int width, Features features)
    : IRBuilder(context),
      width(width),
      features(features),
      active(llvm::ConstantInt::getTrue(vector_of(getInt1Ty()))) {}

llvm::Type* LaneBuilder::type_of(DType dtype) {
  if (dtype == f32) return getFloatTy();
  if (dtype == f64) return getDoubleTy();
  return getIntNTy(dtype == bool_ ? 1 : 8 * size_of(dtype));
}

llvm::Value* LaneBuilder::spread(llvm::Value* x) {
  if (x->getType()->isVectorTy()) return x;
  if (!x->getType()->isIntegerTy(1) || features.has_avx512 || llvm::isa<llvm::Constant>(x))
    return CreateVectorSplat(width, x);
  // Without mask registers a mask is a vector of words, which LLVM would make from bytes in several steps.
  return CreateIsNeg(CreateVectorSplat(width, CreateSExt(x, getInt32Ty())));
}

llvm::Value* LaneBuilder::ramp(llvm::Value* first, int64_t stride) {
  if (stride == 0) return spread(first);
  std::vector<llvm::Constant*> steps;
  for (int lane = 0; lane < width; ++lane)
    steps.push_back(llvm::ConstantInt::getSigned(first->getType(), lane * stride));
  return CreateAdd(spread(first), llvm::ConstantVector::get(steps));
}

bool LaneBuilder::is_true(llvm::Value* mask) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(mask);
  return constant && constant->isAllOnesValue();
}

llvm::Value* LaneBuilder::bits_of(llvm::Value* mask) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(mask);
  if (!constant) return CreateBitCast(mask, getIntNTy(width));
  uint64_t bits = 0;
  for (int lane = 0; lane < width; ++lane) bits |= uint64_t{constant->getAggregateElement(lane)->isOneValue()} << lane;
  return getIntN(width, bits);
}

llvm::Value* LaneBuilder::any(llvm::Value* mask) {
  if (!features.has_neon || width != 4 || llvm::isa<llvm::Constant>(mask)) return CreateIsNotNull(bits_of(mask));
  // Narrowed to 16 bits a lane, a mask fits a general register. That takes half as long as a sum across lanes.
  return CreateIsNotNull(CreateBitCast(CreateSExt(mask, vector_of(getInt16Ty())), getInt64Ty()));
}

llvm::Value* LaneBuilder::lowest_lane(llvm::Value* bits) {
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(bits))
    return getInt32(constant->getValue().countr_zero() % width);
  return CreateBinaryIntrinsic(llvm::Intrinsic::cttz, CreateZExt(bits, getInt32Ty()), getTrue());
}

llvm::Value* LaneBuilder::discard_slot() {
  llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  if (!discard_slot_) discard_slot_ = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(getInt64Ty());
  return discard_slot_;
}

llvm::BasicBlock* LaneBuilder::new_block(const char* name) {
  return llvm::BasicBlock::Create(getContext(), name, GetInsertBlock()->getParent());
}

llvm::BasicBlock* LaneBuilder::enter_block(const char* name) {
  llvm::BasicBlock* block = new_block(name);
  CreateBr(block);
  SetInsertPoint(block);
  return block;
}

llvm::PHINode* LaneBuilder::phi_from(llvm::Value* value, llvm::BasicBlock* block) {
  llvm::PHINode* phi = CreatePHI(value->getType(), 2);
  phi->addIncoming(value, block);
  return phi;
}

LlvmValues LaneBuilder::choose(llvm::Value* condition, Branch then, Branch otherwise, Odds odds) {
  if (is_true(condition)) return then();
  llvm::BasicBlock *first = new_block("then"), *second = new_block("else");
  llvm::MDNode* weights = nullptr;
  if (odds == Odds::unlikely) weights = llvm::MDBuilder(getContext()).createUnlikelyBranchWeights();
  CreateCondBr(condition, first, second, weights);

  SetInsertPoint(first);
  LlvmValues results = then();
  first = GetInsertBlock();
  SetInsertPoint(second);
  const LlvmValues others = otherwise();
  second = GetInsertBlock();
  llvm::BranchInst::Create(enter_block("join"), first);
  for (size_t i = 0; i < results.size(); ++i) {
    llvm::PHINode* phi = phi_from(results[i], first);
    phi->addIncoming(others[i], second);
    results[i] = phi;
  }
  return results;
}

LlvmValues LaneBuilder::when(llvm::Value* condition, Branch then, Odds odds) {
  LlvmValues results;
  const auto then_and_keep = [&] {
    results = then();
    return results;
  };
  const auto zeros_alike = [&] {
    for (llvm::Value*& result : results) result = llvm::Constant::getNullValue(result->getType());
    return results;
  };
  return choose(condition, then_and_keep, zeros_alike, odds);
}

void LaneBuilder::count(llvm::Value* first, llvm::Value* end, FunctionRef<void(llvm::Value*)> body) {
  llvm::BasicBlock *before = GetInsertBlock(), *head = enter_block("count");
  llvm::PHINode* number = phi_from(first, before);
  body(number);
  llvm::Value* next = CreateNSWAdd(number, getInt64(1));
  number->addIncoming(next, GetInsertBlock());
  llvm::BasicBlock* after = new_block("counted");
  CreateCondBr(CreateICmpSLT(next, end), head, after);
  SetInsertPoint(after);
}

llvm::Value* LaneBuilder::each_lane(llvm::Value* mask, llvm::Type* element, Unroll unroll,
                                    FunctionRef<llvm::Value*(llvm::Value*)> body) {
  LlvmValues results;
  if (element) results.push_back(zeros(element));
  const auto step = [&](llvm::Value* lane) {
    llvm::Value* scalar = body(lane);
    return element ? LlvmValues{CreateInsertElement(results[0], scalar, lane)} : LlvmValues{};
  };
  const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
  const bool is_one_lane = known && llvm::cast<llvm::ConstantInt>(bits_of(mask))->getValue().isPowerOf2();
  if (unroll == Unroll::yes || is_one_lane || width == 1) {
    for (int lane = 0; lane < width; ++lane) {
      if (known && known->getAggregateElement(lane)->isNullValue()) continue;
      results = choose(CreateExtractElement(mask, lane), [&] { return step(getInt32(lane)); }, [&] { return results; });
    }
    return element ? results[0] : nullptr;
  }

  // A loop over the set bits, which clears the lowest one in each round.
  llvm::Value* bits = CreateZExt(bits_of(mask), getInt32Ty());
  results = when(CreateIsNotNull(bits), [&] {
    llvm::BasicBlock *before = GetInsertBlock(), *head = enter_block("lane");
    llvm::PHINode* left = phi_from(bits, before);
    if (element) results[0] = phi_from(results[0], before);
    LlvmValues next = step(lowest_lane(left));
    llvm::Value* rest = CreateAnd(left, CreateSub(left, getInt32(1)));
    left->addIncoming(rest, GetInsertBlock());
    if (element) llvm::cast<llvm::PHINode>(results[0])->addIncoming(next[0], GetInsertBlock());
    llvm::BasicBlock* after = new_block("lanes");
    CreateCondBr(CreateIsNotNull(rest), head, after);
    SetInsertPoint(after);
    return next;
  });
  return element ? results[0] : nullptr;
}

}  // namespace tfc::cpu
