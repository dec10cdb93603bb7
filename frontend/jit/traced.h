#pragma once

// frontend/jit/ takes a call of a compiled function to the trace that serves it, and runs that. function.cpp is the
// entry point, and trace_table.h finds the trace. The other files trace without a call, for `prepare` and for
// frontend/export/. The folder may use frontend/, compiler/ and runtime/.
//
// This file has one finished trace of a function, with what it captured.

#include "compiler/jit_program.h"
#include "frontend/dsl/trace/trace.h"

namespace tfc::detail {

/// Who made a trace. That decides which calls it serves, and which sizes are compiled in.
enum class Caller : uint8_t {
  user,      ///< `jit`.
  preparer,  ///< `prepare`. Wherever its trace has a symbol, that may be 1 too.
  once,      ///< `traced_call` outside `jit`, as for a transform or a kernel. The body is the user's.
  library,   ///< `fused` outside `jit`. One trace serves calls from every line, so it keeps no source locations.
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
  /// Where one of the function's results comes from. At most one member is set, and none for an undefined result.
  struct Output {
    int result = -1;           ///< A result of the program.
    std::optional<Size> size;  ///< An expression of the arguments' sizes, which the host evaluates.
    Tensor known;              ///< A plain number that is the same in every call.
  };

  /// Reads the symbols' values from the arguments, and tells whether the trace holds for them.
  bool fits(std::span<const rt::Argument> arguments, std::span<int64_t> symbols) const;

  Tensors captures_;  ///< For each input after the arguments, its frozen tensor, or none for a variable.
  std::vector<VariableUse> variables_;
  std::vector<Output> outputs_;
  std::shared_ptr<const void> structure_;
  /// The (input, axis) pairs whose length must be 1, and those whose length must not be. The trace has decided by them
  /// what broadcasts. Axes that the signature already covers are left out.
  std::vector<std::pair<size_t, size_t>> unit_axes_, other_axes_;
  std::unique_ptr<compiler::JitProgram> code_;
};

}  // namespace tfc::detail
