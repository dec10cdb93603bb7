#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/target.h"
#include "compiler/transform/specialise.h"

namespace tfc::compiler {

/// For each value, whether it gets a buffer or is computed anew wherever it is used.
struct Placement {
  /// The Plan holds it in a register, and hands it to kernels as an argument.
  std::vector<bool> on_host;
  /// Some step computes it for its own sake. For an op with results, that step is the op's.
  std::vector<bool> realised;
  /// Its users take it from that step. Views and constants are cheaper to compute again, though they are realised.
  std::vector<bool> loaded;
  /// Something other than a kernel needs its buffer.
  std::vector<bool> pinned;
  /// A reduction that the lanes of a subgroup compute together inside another one, whose results they run along.
  std::vector<bool> nested;
  /// Why a value that could have been inlined is not.
  std::unordered_map<ir::Value, const char*> reasons;

  /// A value that costs about as much to store as to compute again, and the seconds that either takes.
  struct CloseCall {
    ir::Value value;
    double seconds;
  };
  std::vector<CloseCall> close_calls{};
};

/// What every pass after placement looks at.
struct Context {
  Context(const Specialised& specialised, const TargetInfo& machine, Placement placed, bool is_deterministic);

  /// Null unless the value is an argument.
  const Parameter* parameter(ir::Value v) const;

  const Specialised& program;
  const ir::Graph& graph;
  const TargetInfo& target;
  bool deterministic;
  Placement placement;

 private:
  std::unordered_map<ir::Value, const Parameter*> parameters_;
};

}  // namespace tfc::compiler
