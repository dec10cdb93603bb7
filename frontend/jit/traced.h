#pragma once

// One trace of a function, with what it captured, and how a call runs it.

#include "compiler/jit_program.h"
#include "frontend/dsl/trace/trace.h"

namespace tfc::detail {

enum class Caller : uint8_t {
  user,
  preparer,  ///< Its trace serves sizes of 1 too, wherever it has a symbol.
  once,      ///< A transform or kernel outside `jit`, whose body is the user's.
  library,   ///< Its one trace serves calls from every line.
};

/// Whether traces check each value for NaN.
bool checks_nan();

class Traced {
 public:
  /// A variable is held weakly, since a cache must not keep a model alive.
  struct VariableUse {
    std::weak_ptr<Cell> cell;
    size_t input;
    bool is_assigned;
  };

  /// Finishes the trace, in which the function has given these results.
  Traced(Trace& trace, Results results, Caller caller);

  const compiler::Program& program() const { return code_->program(); }
  const compiler::JitProgram& code() const { return *code_; }
  /// In the order of their addresses.
  const std::vector<VariableUse>& variables() const { return variables_; }

  /// Whether one of its variables is gone.
  bool is_stale() const;
  /// Gives nothing if the call does not fit this trace.
  std::optional<Results> run(const Tensors& given) const;

 private:
  /// One of the three, or none for an undefined result.
  struct Output {
    int result = -1;
    std::optional<Size> size;
    Tensor known;
  };

  /// Reads the symbols' values from the arguments, and tells whether the trace holds for them.
  bool fits(std::span<const rt::Argument> arguments, std::span<int64_t> symbols) const;

  Tensors captures_;  ///< For each input after the arguments, its frozen tensor, or none for a variable.
  std::vector<VariableUse> variables_;
  std::vector<Output> outputs_;
  std::shared_ptr<const void> structure_;
  /// The inputs with an axis that the trace took to be 1, or else took to be any other length.
  std::vector<std::pair<size_t, size_t>> unit_axes_, other_axes_;
  std::unique_ptr<compiler::JitProgram> code_;
};

}  // namespace tfc::detail
