#include "compiler/backend/llvm/window.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <bit>

namespace tfc::cpu {
namespace {

/// If the mask is a constant that holds in its first lanes alone, how many those are, and else 0.
int known_first_lanes(llvm::Value* mask) {
  const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(mask->getType());
  int count = 0;
  for (int lane = 0; known && type && lane < static_cast<int>(type->getNumElements()); ++lane) {
    const llvm::Constant* bit = known->getAggregateElement(lane);
    if (!bit || (!bit->isNullValue() && lane > count)) return 0;
    count += !bit->isNullValue();
  }
  return count;
}

}  // namespace

bool Window::is_dense(int64_t stride, int64_t count) {
  constexpr int64_t most_per_element = 4, longest_stride = 16;
  return count <= std::abs(stride) && std::abs(stride) <= std::min(most_per_element * count, longest_stride);
}

Window::Window(LaneBuilder& builder, llvm::Type* element, llvm::Value* first, int64_t stride, int64_t count)
    : b_(builder),
      element_(element),
      alignment_(element->getPrimitiveSizeInBits() / 8),
      first_(first),
      stride_(static_cast<int>(stride)),
      count_(static_cast<int>(count)),
      lowest_(std::min(0, (builder.width - 1) * stride_)),
      length_((builder.width - 1) * std::abs(stride_) + count_) {}

std::vector<int> Window::owners(int start) const {
  std::vector<int> owners(b_.width, -1);
  for (int lane = 0; lane < b_.width; ++lane)
    for (int neighbour = 0; neighbour < count_; ++neighbour)
      if (const int at = position(lane, neighbour) - start; at >= 0 && at < b_.width)
        owners[at] = neighbour * b_.width + lane;
  return owners;
}

llvm::Value* Window::mask_at(int start, llvm::Value* mask) {
  if (stride_ == 1) return mask;
  std::vector<int> lanes = owners(start);
  for (int& lane : lanes) lane = lane < 0 ? b_.width : lane % b_.width;
  return b_.CreateShuffleVector(mask, b_.zeros(b_.getInt1Ty()), lanes);
}

/// Hides from LLVM how a mask was made, to avoid a miscompilation. Before AVX-512 only the top bit of a mask's element
/// counts. If LLVM 19 finds late that half of a mask is false, it takes the other bits for true, and reads that half.
llvm::Value* Window::opaque(llvm::Value* mask) {
  if (b_.features.has_avx512 || b_.width < 8 || alignment_ < 4 || llvm::isa<llvm::Constant>(mask)) return mask;
  llvm::Type *words = b_.vector_of(b_.getInt32Ty()), *floats = b_.vector_of(b_.getFloatTy());
  llvm::Value* hidden = b_.CreateArithmeticFence(b_.CreateBitCast(b_.CreateSExt(mask, words), floats), floats);
  return b_.CreateIsNeg(b_.CreateBitCast(hidden, words));
}

LlvmValues Window::load(llvm::Value* mask) {
  // Elements that have no masked load take a branch each: narrow ones before AVX-512, and all with NEON. Most masks
  // turn out to be full.
  const bool has_masked_load = b_.features.has_avx512 || (alignment_ >= 4 && !b_.features.has_neon);
  if (has_masked_load || llvm::isa<llvm::Constant>(mask)) return read(mask);
  llvm::Value* full = llvm::Constant::getAllOnesValue(mask->getType());
  return b_.choose(
      b_.any(b_.CreateNot(mask)), [&] { return read(mask); }, [&] { return read(full); }, LaneBuilder::Odds::unlikely);
}

LlvmValues Window::read(llvm::Value* mask) {
  // When all lanes read, the gaps lie in the buffer too. The last vector steps back so as not to pass its end.
  const bool is_whole = LaneBuilder::is_true(mask);
  const int last = (length_ - 1) / b_.width * b_.width, overlap = is_whole ? last + b_.width - length_ : 0;
  llvm::Type* type = b_.vector_of(element_);
  LlvmValues parts;
  for (int start = 0; start <= last; start += b_.width) {
    if (is_whole) {
      parts.push_back(b_.CreateAlignedLoad(type, address(start == last ? start - overlap : start), alignment_));
    } else {
      parts.push_back(
          b_.CreateMaskedLoad(type, address(start), alignment_, opaque(mask_at(start, mask)), b_.zeros(element_)));
    }
  }
  if (stride_ == 1) return parts;

  llvm::Value* all = parts.size() == 1 ? parts[0] : llvm::concatenateVectors(b_, parts);
  LlvmValues neighbours;
  for (int neighbour = 0; neighbour < count_; ++neighbour) {
    std::vector<int> picks;
    for (int lane = 0; lane < b_.width; ++lane)
      picks.push_back(position(lane, neighbour) + (position(lane, neighbour) >= last ? overlap : 0));
    neighbours.push_back(b_.CreateShuffleVector(all, picks));
  }
  return neighbours;
}

void Window::store(const LlvmValues& neighbours, llvm::Value* mask) {
  // Before AVX-512 a masked store can take ten times as long as a plain one, and most masks turn out to be full.
  if (b_.features.has_avx512 || llvm::isa<llvm::Constant>(mask)) return write(neighbours, mask);
  const auto write_under = [&](llvm::Value* lanes) {
    write(neighbours, lanes);
    return LlvmValues{};
  };
  llvm::Value* full = llvm::Constant::getAllOnesValue(mask->getType());
  b_.choose(
      b_.any(b_.CreateNot(mask)), [&] { return write_under(mask); }, [&] { return write_under(full); },
      LaneBuilder::Odds::unlikely);
}

/// Writes the first `count` lanes of a vector by plain stores, whose lengths are powers of two.
void Window::write_first_lanes(llvm::Value* part, int start, int count) {
  for (int done = 0; done < count;) {
    const auto length = static_cast<int>(std::bit_floor<unsigned>(count - done));
    llvm::Value* piece = b_.CreateShuffleVector(part, llvm::createSequentialMask(done, length, 0));
    b_.CreateAlignedStore(piece, address(start + done), alignment_);
    done += length;
  }
}

void Window::write(const LlvmValues& neighbours, llvm::Value* mask) {
  llvm::Value* all = count_ == 1 ? neighbours[0] : llvm::concatenateVectors(b_, neighbours);
  for (int start = 0; start < length_; start += b_.width) {
    llvm::Value* part = stride_ == 1 ? all : b_.CreateShuffleVector(all, owners(start));
    if (llvm::Value* written = mask_at(start, mask); LaneBuilder::is_true(written)) {
      b_.CreateAlignedStore(part, address(start), alignment_);
    } else if (const int count = b_.features.has_avx512 ? 0 : known_first_lanes(written); count > 0) {
      write_first_lanes(part, start, count);
    } else {
      b_.CreateMaskedStore(b_.kept_whole(part), address(start), alignment_, opaque(written));
    }
  }
}

}  // namespace tfc::cpu
