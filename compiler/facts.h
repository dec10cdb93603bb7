#pragma once

// What a Plan may assume about its arguments. Each set of facts has a Plan of its own.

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
  int64_t typical = 0;  ///< No fact, but what schedules are chosen for; 0 for the middle of the range.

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
  std::vector<bool> is_inner_;
  std::vector<bool> is_width_;    ///< Of a product's result.
  std::vector<bool> is_feature_;  ///< The last axis of a matrix, in a program that may have a chain of products.
  /// In deterministic mode the order of a sum must not depend on which call met a class first.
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
