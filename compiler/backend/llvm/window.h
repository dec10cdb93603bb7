#pragma once

#include "compiler/backend/llvm/lanes.h"

namespace tfc::cpu {

/// The stretch of memory that a strided access covers. Each lane has `count` consecutive elements, its *neighbours*,
/// which start `stride` elements after those of the lane before. With a stride of 3 and a count of 2:
///
///   memory   a0 b0 .  a1 b1 .  a2 b2 .  a3 b3        neighbours   a0 a1 a2 a3   and   b0 b1 b2 b3
///
/// If the stretch is dense enough, whole vectors and shuffles are much faster than a gather or scatter.
class Window {
 public:
  static bool is_dense(int64_t stride, int64_t count);

  /// `first` is the address of lane 0's first element.
  Window(LaneBuilder& builder, llvm::Type* element, llvm::Value* first, int64_t stride, int64_t count);

  /// A vector for each neighbour, with zeros outside the mask.
  LlvmValues load(llvm::Value* mask);
  void store(const LlvmValues& neighbours, llvm::Value* mask);

 private:
  LlvmValues read(llvm::Value* mask);
  void write(const LlvmValues& neighbours, llvm::Value* mask);
  void write_first_lanes(llvm::Value* part, int start, int count);
  /// Counts from the window's lowest address.
  int position(int lane, int neighbour) const { return lane * stride_ + neighbour - lowest_; }
  llvm::Value* address(int position) { return b_.CreateConstGEP1_64(element_, first_, int64_t{lowest_} + position); }
  /// The shuffle from all neighbours' vectors, end to end, to the vector at `start`. It has -1 for a gap.
  std::vector<int> owners(int start) const;
  llvm::Value* mask_at(int start, llvm::Value* mask);
  llvm::Value* opaque(llvm::Value* mask);

  LaneBuilder& b_;
  llvm::Type* element_;
  llvm::Align alignment_;
  llvm::Value* first_;
  int stride_, count_, lowest_, length_;
};

}  // namespace tfc::cpu
