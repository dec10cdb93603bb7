#pragma once

#include <unordered_map>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// Which values are needed for `wanted` or for an effect in the region, down to single results and carries.
class Liveness {
 public:
  Liveness(const Graph& graph, const Region& region, const Values& wanted);

  bool operator[](Value v) const { return live_[v]; }

 private:
  void mark(Value v);
  void enter(const Region& region);
  void follow(Value v);
  void follow_result(Value v, Value op, int which);

  const Graph& graph_;
  std::vector<bool> live_;
  Values pending_;
  std::unordered_map<Value, Value> carries_;  ///< From a loop's parameter to its result.
};

}  // namespace tfc::ir
