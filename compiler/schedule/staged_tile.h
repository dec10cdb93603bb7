#pragma once

// A run of a cluster's elements, held in group memory. With rows of 7 floats and a thread for each row, every load
// would touch 28 sectors for 128 bytes, and every store would fill an eighth of each. Staged, the group copies its 128
// rows in and out as 224 vectors of 16 bytes, and the threads pick their rows from the copy.

#include <map>

#include "compiler/cluster/access_pattern.h"
#include "compiler/schedule/sweep.h"

namespace tfc::compiler {

class StagedTile {
 public:
  /// It holds each buffer that the cluster reads or writes at the element's own position. `length` is a multiple of 16.
  StagedTile(ElementEmitter& emitter, const Cluster& cluster, const AccessPattern& pattern, int64_t length);

  /// Of group memory, for each element. With 0 there is nothing to stage.
  static double bytes_per_element(const AccessPattern& pattern);

  /// Copies in the elements from `first` on.
  void load(const ir::Size& first);
  /// Makes the ElementEmitter take these points from the tile, where they are at `places`.
  void provide(const Points& points, const ir::Sizes& places);
  /// As the free function does, but into the tile.
  void emit_items(const Points& points, const ir::Sizes& places, int phase);
  /// Copies the results out. After it, the next `load` may follow at once.
  void store();

 private:
  void each_vector(FunctionRef<void(const Points&)> body);

  ElementEmitter& e_;
  const Cluster& cluster_;
  int64_t length_;
  int vector_ = 1;
  ir::Size first_;
  std::map<ir::Value, Buffer> inputs_, outputs_;
};

}  // namespace tfc::compiler
