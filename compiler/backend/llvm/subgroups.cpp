#include "compiler/backend/llvm/subgroups.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

namespace tfc::cpu {
namespace {

constexpr int64_t scratch_alignment = 64;

/// Gives the live instructions, in order. LLVM's own passes cannot do this, since the function is not yet valid: values
/// that cross a barrier do not dominate their uses.
std::vector<llvm::Instruction*> remove_dead_code(llvm::Function& function) {
  llvm::DenseSet<llvm::Instruction*> live;
  std::vector<llvm::Instruction*> pending, kept, dead;
  for (llvm::Instruction& instruction : instructions(function))
    if (instruction.isTerminator() || instruction.mayHaveSideEffects()) pending.push_back(&instruction);
  while (!pending.empty()) {
    llvm::Instruction* instruction = pending.back();
    pending.pop_back();
    if (!live.insert(instruction).second) continue;
    for (llvm::Value* operand : instruction->operands())
      if (auto* used = llvm::dyn_cast<llvm::Instruction>(operand)) pending.push_back(used);
  }
  for (llvm::Instruction& instruction : instructions(function))
    if (live.contains(&instruction)) {
      kept.push_back(&instruction);
    } else {
      dead.push_back(&instruction);
    }
  for (llvm::Instruction* instruction : dead) instruction->dropAllReferences();
  for (llvm::Instruction* instruction : dead) instruction->eraseFromParent();
  return kept;
}

}  // namespace

void Subgroups::run(FunctionRef<void()> body) {
  const auto each = [&](FunctionRef<void()> turn) {
    b_.count(b_.getInt64(0), b_.getInt64(count_), [&](llvm::Value* number) {
      current_ = number;
      turn();
    });
  };
  current_ = b_.getInt64(0);
  if (count_ == 1) return body();
  if (!take_turns_) return each(body);

  llvm::BasicBlock *before = b_.GetInsertBlock(), *phase = b_.enter_block("phase");
  llvm::PHINode* place = b_.phi_from(b_.getInt32(0), before);
  each([&] {
    llvm::BasicBlock *start = b_.new_block("start"), *turn_over = b_.new_block("turn_over");
    resume_ = b_.CreateSwitch(place, start);
    next_place_ = llvm::PHINode::Create(place->getType(), 2, "", turn_over);
    b_.SetInsertPoint(start);
    body();
    end_turn(0);
    b_.SetInsertPoint(turn_over);
  });
  place->addIncoming(next_place_, b_.GetInsertBlock());
  llvm::BasicBlock* done = b_.new_block("done");
  b_.CreateCondBr(b_.CreateIsNull(next_place_), done, phase);
  b_.SetInsertPoint(done);
}

void Subgroups::end_turn(int place) {
  next_place_->addIncoming(b_.getInt32(place), b_.GetInsertBlock());
  b_.CreateBr(next_place_->getParent());
}

void Subgroups::barrier() {
  if (!take_turns_) return;
  const int place = static_cast<int>(resume_->getNumCases()) + 1;
  end_turn(place);
  b_.SetInsertPoint(b_.new_block("resume"));
  resume_->addCase(b_.getInt32(place), b_.GetInsertBlock());
}

// A use that its definition no longer dominates is one with a barrier on the way to it.
void Subgroups::finish() {
  llvm::Function& function = *b_.GetInsertBlock()->getParent();
  const std::vector<llvm::Instruction*> live = remove_dead_code(function);
  if (!take_turns_) return;
  const llvm::DominatorTree dominators(function);
  for (llvm::Instruction* value : live) {
    std::vector<llvm::Use*> later;
    for (llvm::Use& use : value->uses())
      if (!dominators.dominates(value, use)) later.push_back(&use);
    if (later.empty()) continue;

    const auto bytes = static_cast<int64_t>(function.getDataLayout().getTypeAllocSize(value->getType()));
    const llvm::Align alignment(std::min(bytes, scratch_alignment));
    const int64_t offset = reserve(bytes, count_);
    b_.SetInsertPoint(value->getParent(), llvm::isa<llvm::PHINode>(value) ? value->getParent()->getFirstInsertionPt()
                                                                          : std::next(value->getIterator()));
    b_.CreateAlignedStore(value, own_part(offset, bytes), alignment);
    for (llvm::Use* use : later) {
      auto* user = llvm::cast<llvm::Instruction>(use->getUser());
      const auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
      b_.SetInsertPoint(phi ? phi->getIncomingBlock(*use)->getTerminator() : user);
      use->set(b_.CreateAlignedLoad(value->getType(), own_part(offset, bytes), alignment));
    }
  }
}

int64_t Subgroups::reserve(int64_t bytes, int copies) {
  const int64_t offset = scratch_bytes_;
  scratch_bytes_ += (bytes * copies + scratch_alignment - 1) / scratch_alignment * scratch_alignment;
  return offset;
}

llvm::Value* Subgroups::reserve_for_group(int64_t bytes) {
  return b_.CreatePtrAdd(scratch_, b_.getInt64(reserve(bytes, 1)));
}

llvm::Value* Subgroups::own_part(int64_t offset, int64_t bytes) {
  llvm::Value* base = take_turns_ ? b_.CreatePtrAdd(scratch_, b_.CreateMul(current_, b_.getInt64(bytes))) : scratch_;
  return b_.CreatePtrAdd(base, b_.getInt64(offset));
}

}  // namespace tfc::cpu
