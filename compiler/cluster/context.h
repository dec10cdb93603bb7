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
  /// It is an item of some cluster, and not only inlined into its users. An op with results has the flag itself.
  std::vector<bool> realised;
  /// Its users take it from that cluster. Views and constants are cheaper to compute again, even if they are realised.
  std::vector<bool> loaded;
  /// It must be stored whatever fusion finds, as a result of the program or an operand of a library call must.
  std::vector<bool> pinned;
  /// A reduction that is inlined into another one. In `sum(sum(a[:, None] * b, axis=2)[..., None] * b, axis=1)` the
  /// lanes of a subgroup run along the outer results' last axis. They all need the same inner sum, and compute it
  /// together.
  std::vector<bool> nested;
  /// Why a value that could have been inlined is not.
  std::unordered_map<ir::Value, const char*> reasons;

  /// A value that costs about as much to store as to compute again, and the seconds that either takes.
  struct CloseCall {
    ir::Value value;
    double seconds;
  };
  std::vector<CloseCall> close_calls{};

  void realise(ir::Value v, const char* reason) {
    realised[v] = true;
    reasons.emplace(v, reason);
  }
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
