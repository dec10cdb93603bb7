#pragma once

// A maths function that several passes along a row need, as softmax needs its exponentials, is computed by the first
// and kept in group memory. Only a CPU does this: a GPU keeps its part of a row in registers.

#include "compiler/schedule/sweep.h"

namespace tfc::compiler {

class RowMemo {
 public:
  RowMemo(ElementEmitter& emitter, const Cluster& cluster);

  /// Keeps what this pass is the first to need, and provides what earlier ones kept.
  void visit(int phase, const Point& row, const Points& columns);
  bool keeps_values() const { return !entries_.empty(); }

 private:
  struct Entry {
    ir::Value value;
    int first_phase, last_phase;
    Buffer memory{};
  };

  void collect(ir::Value v, int phase, std::unordered_set<ir::Value>& seen);

  ElementEmitter& e_;
  const Cluster& cluster_;
  std::vector<Entry> entries_;
};

}  // namespace tfc::compiler
