#pragma once

// The statements that random programs are made of, as patterns of script text.

#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tfc::fuzz {

/// How far two devices may disagree on a statement's floats.
enum class Rounding : uint8_t {
  none,         ///< It moves, compares or rounds once, and makes no error in an operand larger.
  sums,         ///< It adds and multiplies, in an order of the device's choice: exact while its operands have few bits.
  approximate,  ///< It is smooth, and right to a few roundings.
};

struct Rule {
  enum Limit : uint16_t {
    unlimited = 0,
    no_gradient = 1,
    no_vmap = 2,
    quadratic = 4,       ///< The interpreter's work may be an operand's elements times the longest axis.
    cubic = 8,           ///< Or times two axes.
    deterministic = 16,  ///< It has one right answer only in deterministic mode, which its program then runs in.
    running = 32,        ///< Each element of the result gathers the roundings of all before it.
    unwidened = 64,      ///< It adds with a combiner of its own, so halves round at every step, in the device's order.
    folds_rows = 128,  ///< The interpreter goes through all entries and all rows for each row. The last operand has the
                       ///< rows' lengths.
    // The rest go with a `slope`.
    multiplies = 256,  ///< It multiplies two operands, so its slope is that many times their magnitude.
    averages = 512,    ///< It adds many elements, whose weights add up to 1.
    totals = 1024,     ///< It adds many elements, so its slope is that many times their number.
    invariant = 2048,  ///< It gives bools that must all be true, however the device has rounded its operands.
  };

  /// Two letters for each operand, with a space after them.
  ///
  /// The first is its dtype: `f` a float, `i` an integer, `b` bool, `n` any number, `a` anything, `s` that of the first
  /// operand. In upper case, all devices must agree on its every bit, as the statement is not continuous in it.
  ///
  /// The second is its shape: `*` any, a digit that rank, `+` at least one axis, `m` at least two. After the first
  /// operand also `=` the same as that, `~` one that broadcasts to that, `r` a vector as long as its first axis, and
  /// `k` a matrix whose first axis is as long as its last.
  std::string_view operands;
  Rounding rounding;
  /// `$a`, `$b` and `$c` are the operands and `$r` is the result, which a single expression is assigned to. `{x|y}` is
  /// a random choice, and `{@name}` a common one. A choice that does not suit the operands is dropped later.
  std::string_view text;
  int limits = unlimited;
  /// The most by which it enlarges an error in an operand. A rule that states this gets a much tighter bound, which a
  /// long chain of statements needs.
  std::optional<double> slope{};
};

/// An input has no rule.
inline bool is_invariant(const Rule* rule) { return rule && (rule->limits & Rule::invariant); }

struct RuleGroup {
  static constexpr int most_weight = 30;

  std::string_view name;
  int weight;  ///< How often it is drawn, relative to the other groups.
  std::span<const Rule> rules;
};

std::span<const RuleGroup> rule_groups();
/// What long programs are mostly made of.
std::span<const RuleGroup> long_rule_groups();

/// The same sequence for a seed with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int below(size_t count) { return static_cast<int>(engine_() % count); }
  bool percent(int chance) { return below(100) < chance; }
  template <class Range>
  auto pick(const Range& items) {
    return items[below(std::size(items))];
  }

 private:
  std::mt19937_64 engine_;
};

/// A rule from one of the groups that `names` lists or, if that is empty, from any group by its weight.
const Rule& any_rule(std::span<const RuleGroup> groups, const std::vector<std::string>& names, Random& random);

/// Makes the pattern's choices.
std::string expand(std::string_view pattern, Random& random);

}  // namespace tfc::fuzz
