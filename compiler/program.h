#pragma once

// What a trace hands to the compiler.

#include "compiler/ir/graph.h"

namespace tfc::compiler {

/// A condition on sizes that the trace relied on. The trace serves a call only if `a relation b` equals `holds`.
struct Guard {
  enum class Relation : uint8_t { equal, at_most };

  ir::Size a;
  Relation relation;
  ir::Size b;
  bool holds = true;

  static bool compare(int64_t a, Relation relation, int64_t b) { return relation == Relation::equal ? a == b : a <= b; }
  bool operator==(const Guard&) const = default;
};

/// A parameter of the root region.
struct Input {
  bool is_number = false;  ///< The host passes it by value.
  /// The symbol that each axis gives its size to, or for an integer number its value; `no_symbol` for a fixed size.
  std::vector<int> symbols{};
  int new_value = -1;        ///< For a variable that is assigned, the result that it then holds.
  bool is_constant = false;  ///< Every call passes the same tensor, in memory that no one else can write.

  static constexpr int no_symbol = -1;
};

/// A parameter or result that its caller knows as complex. The graph has it as `rt::with_real_dtype` gives it.
struct ComplexPort {
  size_t place;  ///< Its index among the parameters, or among the results.
  DType dtype;
};

struct Program {
  ir::Graph graph;
  std::vector<Input> inputs;
  std::vector<Guard> guards;
  bool deterministic = false;
  std::vector<ComplexPort> complex_inputs{}, complex_results{};
};

}  // namespace tfc::compiler
