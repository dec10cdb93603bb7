#pragma once

// tools/fuzz/ tests the compiler with random programs. A builder (builder.h) draws statements from tables of rules
// (rules.h), and runs each on `interp` to learn its shape and a bound on its rounding error. The program becomes a
// script that compares a device with `interp`, and one that fails is shrunk. The folder may use all of tfc.

#include <array>
#include <optional>
#include <vector>

#include "frontend/script/session.h"
#include "tools/fuzz/rules.h"

namespace tfc::fuzz {

/// A program is called twice, at different sizes, since the second call gets more general code than the first.
inline constexpr int call_count = 2;
using Shapes = std::array<std::vector<int64_t>, call_count>;

/// Defines one value. An input has no rule and no operands, and in its text `$s` stands for its shape.
struct Statement {
  const Rule* rule = nullptr;
  std::string text{};
  std::vector<int> operands{};
  Shapes shapes{};
};

/// What is compiled around the statements.
enum class Use : uint8_t { plain, in_place, in_branch, in_loop, vmap, gradient, second_gradient, tangent };
constexpr bool differentiates(Use use) { return use >= Use::gradient; }

struct Program {
  Use use = Use::plain;
  std::vector<Statement> statements{};
  std::vector<int> outputs{};
  bool is_long = false;    ///< If so, its inputs fill their significands.
  int calls = call_count;  ///< Compiling takes most of the time, so most long programs are called once.
};

/// What running a statement on `interp` has shown about its value.
struct ValueFacts {
  DType dtype = f32;
  Shapes shapes{};
  double magnitude = 0;   ///< Of its largest finite element.
  int fraction_bits = 0;  ///< The most binary digits that an element has after the point.
  bool finite = true;
  double error = 0;  ///< By how much two devices may differ.

  int64_t largest_numel() const;
};

/// By how much two devices may differ in a statement's result. None if there is no useful bound.
std::optional<double> error_bound(const Rule& rule, const std::vector<ValueFacts>& operands, const ValueFacts& result);

/// Runs statements one at a time on `interp`.
class Reference {
 public:
  /// For statements of this program. It starts with none of them.
  Reference(const Program& program, int64_t most_elements);

  /// Appends the statement, unless it fails, is too large, or has no one right answer.
  bool add(const Statement& statement);
  const std::vector<ValueFacts>& facts() const { return facts_; }

 private:
  std::optional<ValueFacts> run(const Statement& statement);

  Use use_;
  int calls_;
  int64_t most_elements_;
  std::array<script::Session, call_count> sessions_;
  std::vector<ValueFacts> facts_;
};

struct Options {
  int statements = 12;
  int64_t elements = 100'000;         ///< The most that an input has. Other values may have twice as many.
  std::vector<std::string> groups{};  ///< Of rules; all if empty.
  bool is_long = false;               ///< From 10 to 40 statements, mostly of `long_rule_groups`.
  bool only_gradients = false;        ///< Of long programs.
};

struct Generated {
  Program program;
  std::vector<ValueFacts> facts;  ///< Of each value.
};

Generated generate(uint64_t seed, const Options& options);
/// An input of this type for the program, with ordinary values.
Statement simple_input(const ValueFacts& facts, const Program& program, int seed);

/// Functions that statements call.
std::string_view script_helpers();
/// The lines that define value `number`, where `call` picks an input's shape.
std::string script_of(const Statement& statement, int number);
/// A script that fails if the default device disagrees with `interp`, a gradient with finite differences, or if an
/// invariant is false.
std::string script_of(const Generated& generated);
/// The same for a program that was edited. None if the Reference refuses a statement.
std::optional<std::string> script_of(const Program& program);

/// The script's error, if it has one.
std::optional<std::string> run_script(const std::string& text);

/// A smaller program for which `fails` still holds.
Program shrink(Program program, FunctionRef<bool(const Program&)> fails);

}  // namespace tfc::fuzz
