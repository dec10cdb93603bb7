#pragma once

// How one worker runs a group of several subgroups. Each in turn runs up to the next barrier; then all go on from
// there. The values that a subgroup needs after a barrier wait in the worker's scratch memory.

#include "compiler/backend/llvm/lanes.h"

namespace tfc::cpu {

class Subgroups {
 public:
  Subgroups(LaneBuilder& builder, llvm::Value* scratch, int count, bool has_barriers)
      : b_(builder), scratch_(scratch), count_(count), take_turns_(count > 1 && has_barriers) {}

  /// Builds the loops around `body`, which builds one subgroup's code.
  void run(FunctionRef<void()> body);
  void barrier();
  /// To be called when the function is complete. Removes dead code, and keeps values across barriers.
  void finish();

  /// The number of the subgroup that is running, as an i64.
  llvm::Value* current() const { return current_; }
  /// Whether a subgroup may stop at a barrier while others run, and so needs memory of its own.
  bool take_turns() const { return take_turns_; }

  llvm::Value* reserve_for_group(int64_t bytes);
  llvm::Value* reserve_for_subgroup(int64_t bytes) { return own_part(reserve(bytes, take_turns_ ? count_ : 1), bytes); }
  int64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  int64_t reserve(int64_t bytes, int copies);
  llvm::Value* own_part(int64_t offset, int64_t bytes);
  /// Ends the subgroup's turn. `place` is the number of the barrier from which all will resume, or 0 at the kernel's
  /// end.
  void end_turn(int place);

  LaneBuilder& b_;
  llvm::Value* scratch_;
  int count_;
  bool take_turns_;
  int64_t scratch_bytes_ = 0;
  llvm::Value* current_ = nullptr;
  llvm::SwitchInst* resume_ = nullptr;
  llvm::PHINode* next_place_ = nullptr;
};

}  // namespace tfc::cpu
