#pragma once

// An IRBuilder for a subgroup that is one vector: masks, structured branches and loops over lanes.

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "tfc/dtype.h"
#include "tfc/function_ref.h"

namespace tfc::cpu {

using LlvmValues = std::vector<llvm::Value*>;

/// What the processor can do, where that changes the IR that is best for it.
struct Features {
  bool has_avx512 = false;
  bool has_neon = false;  ///< It has no masked loads or stores, no gathers, and no instruction for a mask's bits.
  bool has_fma = false;
  bool converts_f16 = false;
};

class LaneBuilder : public llvm::IRBuilder<> {
 public:
  LaneBuilder(llvm::LLVMContext& context, int width, Features features);

  const int width;
  const Features features;
  /// The lanes that run the code being built. At least one of them does.
  llvm::Value* active;

  /// A bool is an i1, and a half is its bits.
  llvm::Type* type_of(DType dtype);
  llvm::Type* vector_of(llvm::Type* element) const { return llvm::FixedVectorType::get(element, width); }
  llvm::Constant* zeros(llvm::Type* element) const { return llvm::Constant::getNullValue(vector_of(element)); }
  /// A scalar in every lane. A vector comes back as it is.
  llvm::Value* spread(llvm::Value* x);
  /// first, first + stride, and so on.
  llvm::Value* ramp(llvm::Value* first, int64_t stride);
  /// One lane of a vector. A scalar comes back as it is.
  llvm::Value* in_lane(llvm::Value* x, llvm::Value* lane) {
    return x->getType()->isVectorTy() ? CreateExtractElement(kept_whole(x), lane) : x;
  }
  /// Keeps LLVM from scalarising a vector of floats of which only one lane may be used. With AVX-512, LLVM 19 would
  /// compute that lane alone, and aborts if that makes a select of floats too late in instruction selection.
  llvm::Value* kept_whole(llvm::Value* x) {
    const bool is_at_risk = features.has_avx512 && x->getType()->isFPOrFPVectorTy() && !llvm::isa<llvm::Constant>(x);
    return is_at_risk ? CreateArithmeticFence(x, x->getType()) : x;
  }

  static bool is_true(llvm::Value* mask);
  /// The `and` of two masks or two scalars.
  llvm::Value* both(llvm::Value* a, llvm::Value* b) {
    if (is_true(a)) return b;
    return is_true(b) ? a : CreateAnd(a, b);
  }
  /// A mask as an integer, with a bit for each lane.
  llvm::Value* bits_of(llvm::Value* mask);
  llvm::Value* any(llvm::Value* mask);
  /// The number of the lowest lane that is set in `bits`.
  llvm::Value* lowest_lane(llvm::Value* bits);

  /// A place on the stack for one element that is written and never read.
  llvm::Value* discard_slot();

  llvm::BasicBlock* new_block(const char* name);
  /// Falls through into a new block.
  llvm::BasicBlock* enter_block(const char* name);
  llvm::PHINode* phi_from(llvm::Value* value, llvm::BasicBlock* block);

  enum class Odds : uint8_t { even, unlikely };
  using Branch = FunctionRef<LlvmValues()>;
  /// An if-else on a scalar condition, with a phi for each value that the branches give.
  LlvmValues choose(llvm::Value* condition, Branch then, Branch otherwise, Odds odds = Odds::even);
  /// Gives zeros where the condition fails.
  LlvmValues when(llvm::Value* condition, Branch then, Odds odds = Odds::even);
  /// Runs `body` on i64 numbers from `first` to below `end`, of which there is at least one.
  void count(llvm::Value* first, llvm::Value* end, FunctionRef<void(llvm::Value*)> body);

  enum class Unroll : bool { no, yes };
  /// Runs `body` for each lane in the mask, in order. Its scalars of type `element` come back as a vector, with zeros
  /// in the other lanes. Without an `element` it gives null.
  llvm::Value* each_lane(llvm::Value* mask, llvm::Type* element, Unroll unroll,
                         FunctionRef<llvm::Value*(llvm::Value* lane)> body);

 private:
  llvm::Value* discard_slot_ = nullptr;
};

}  // namespace tfc::cpu
