#pragma once

// How a kernel's values differ between threads. The verifier needs that to know that all threads reach a barrier, and
// the CPU back end to choose between scalar, contiguous and gathered code.

#include "compiler/ir/kernel.h"

namespace tfc::ir {

/// How a value differs between those threads that compute it together.
struct Variation {
  /// From the most that is known to the least.
  enum class Kind : uint8_t {
    linear,     ///< Each thread has `stride` more than the one before, in the dtype's wrapping arithmetic.
    widened,    ///< Linear unless an i32 on the way overflowed, which those that make an index do not.
    piecewise,  ///< Mostly linear, as a clamped or wrapped index is.
    varying,
  };

  Kind kind = Kind::linear;
  int64_t stride = 0;

  static Variation varying() { return {Kind::varying}; }
  bool is_uniform() const { return kind == Kind::linear && stride == 0; }
  /// Whether, as an index, each thread's value is the first thread's plus a multiple of the stride.
  bool is_strided() const { return kind <= Kind::widened; }
  bool operator==(const Variation&) const = default;
};

class Uniformity {
 public:
  enum class Scope : uint8_t { group, subgroup };

  /// A launch gives all threads the same arguments, but the caller of a function may give each its own.
  enum class Arguments : uint8_t { uniform, varying };

  Uniformity(const Kernel& kernel, Scope scope, Arguments arguments = Arguments::uniform);

  const Variation& operator[](Value v) const { return values_[v]; }
  bool is_uniform(Value v) const { return values_[v].is_uniform(); }
  /// Whether threads that enter a cond or loop together may take different ways through it.
  bool diverges(Value op) const;

 private:
  void visit(const Region& region);
  void visit_loop(Value v);
  Variation of_node(Value v) const;
  Variation of_loaded_index(const Node& load) const;
  Variation of_arithmetic(const Node& node) const;
  bool all_uniform(const Values& values) const;

  const Graph& graph_;
  bool spans_subgroups_;
  std::vector<Variation> values_;
  std::vector<bool> visited_loops_;
};

}  // namespace tfc::ir
