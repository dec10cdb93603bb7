#pragma once

// Facts are what a Plan may assume about its arguments' sizes and strides. A program is compiled once for each set of
// facts, and each such Plan is a *variant*. For an argument f32[n, m] that has been [1000, 64] and is now [3000, 64]:
//
//   n is from 257 to 4096, m is 64, and the argument is dense and aligned.

#include <span>
#include <string>
#include <vector>

#include "compiler/program.h"
#include "runtime/plan/executable.h"

namespace tfc::compiler {

/// Inner axes this short are always constants, and live in registers. Reductions along them are unrolled.
inline constexpr int64_t longest_short_axis = 4;

struct SizeFact {
  ir::Range range{};  ///< Says nothing by default.
  int64_t divisor = 1;
  int64_t typical = 0;  ///< A hint only: schedules are chosen for this value. 0 stands for the range's middle.

  bool is_constant() const { return range.min == range.max; }
  bool is_known() const { return range.min != ir::Range::lowest; }
  bool admits(int64_t value) const { return range.min <= value && value <= range.max && value % divisor == 0; }
  bool operator==(const SizeFact& other) const {
    return range.min == other.range.min && range.max == other.range.max && divisor == other.divisor;
  }
};

struct LayoutFact {
  enum class Stride : uint8_t { any, zero, one, multiple_of_16_bytes };

  /// One for each axis, or none for a dense argument.
  std::vector<Stride> strides{};
  bool is_aligned = true;  ///< To 16 bytes, which matters only on a GPU.

  bool is_plain() const { return strides.empty() && is_aligned; }
  bool admits(const rt::Array& array, bool is_gpu) const;
  bool operator==(const LayoutFact&) const = default;
};

struct Facts {
  std::vector<SizeFact> sizes;      ///< By symbol.
  std::vector<LayoutFact> layouts;  ///< By input.

  bool operator==(const Facts&) const = default;
};

/// For a cache key.
std::string to_string(const Facts& facts);

/// Sorts the values of a program's symbols into a bounded number of classes.
class SizeClassifier {
 public:
  explicit SizeClassifier(const Program& program);

  /// The symbols that arguments give and shapes depend on. Others, such as a seed, get no facts.
  const std::vector<int>& symbols() const { return symbols_; }
  /// The length class of a value, and for an inner axis or a wide product what divides it.
  SizeFact classify(int symbol, int64_t value) const;

 private:
  std::vector<int> symbols_;
  // These three are indexed by symbol.
  std::vector<bool> is_inner_;    ///< It is the size of an axis other than the first, and so is part of a stride.
  std::vector<bool> is_width_;    ///< It is the last axis of a product's result.
  std::vector<bool> is_feature_;  ///< It is the last axis of a matrix, in a program that may have a chain of products.
  /// Whether a class takes its typical value from the call that meets it first. In deterministic mode it must not,
  /// since the order of a sum would then depend on earlier calls.
  bool follows_calls_;
};

LayoutFact layout_of(const rt::Array& array, bool is_gpu);
bool has_plain_layout(const rt::Array& array, bool is_gpu);

/// Any sizes, with dense and aligned arguments.
Facts dense_facts(const Program& program);
/// Any sizes and any layouts.
Facts general_facts(const Program& program);
/// Dense and aligned arguments that give the symbols these values. Those up to `largest_constant` are compiled in.
Facts facts_for(const Program& program, std::span<const int64_t> symbols, int64_t largest_constant);

}  // namespace tfc::compiler
