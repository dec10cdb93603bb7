#pragma once

// Grows a random program. Statements are drawn at random and tried at once, so a rule needs to know nothing about
// shapes. A subclass decides which operands are likely, and what new inputs look like.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "tools/fuzz/program.h"

namespace tfc::fuzz {

/// The size of one axis in each call.
using Axis = std::array<int64_t, call_count>;

class ProgramBuilder {
 public:
  /// `empty` has no statements yet. An input has at most `elements`, and any other value twice as many.
  ProgramBuilder(Random& random, Program empty, int64_t elements);
  virtual ~ProgramBuilder() = default;
  ProgramBuilder(const ProgramBuilder&) = delete;
  ProgramBuilder& operator=(const ProgramBuilder&) = delete;

 protected:
  /// Finds or makes operands for the rule, and appends the statement unless the Reference refuses it.
  bool add_statement(const Rule& rule);
  /// Makes an output of each value that nothing uses, and of a few others.
  Generated finish();

  const std::vector<ValueFacts>& facts() const { return reference_.facts(); }

  /// One of the values that suit as operand number `position`, which come latest first. None asks for a new input.
  virtual std::optional<int> choose_operand(const std::vector<int>& suitable, size_t position) = 0;
  virtual DType any_float() = 0;
  virtual Axis any_axis() = 0;
  /// The shape of an input whose sizes no other operand decides, with a rank for which `rank_suits` holds.
  virtual std::vector<Axis> any_shape(FunctionRef<bool(size_t)> rank_suits) = 0;

  Random& random_;
  Program program_;
  int64_t elements_;

 private:
  bool add(Statement statement);
  std::optional<int> find_operand(char dtype, char shape, const ValueFacts& first, size_t position);
  DType new_dtype(char letter, DType first);
  Shapes new_shapes(char letter, const Shapes& first);
  Statement new_input(const ValueFacts& facts);

  Reference reference_;
};

Generated generate_short(uint64_t seed, const Options& options);
Generated generate_long(uint64_t seed, const Options& options);

}  // namespace tfc::fuzz
