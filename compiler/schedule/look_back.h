#pragma once

// A scan in one pass over memory: each tile publishes its own total, and then finds the total of everything before it
// from what the tiles before it have published (Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled
// Look-back", 2016).

#include "compiler/schedule/cooperation.h"

namespace tfc::compiler {

class LookBack {
 public:
  /// With `is_serial`, a tile waits for the whole prefix of the one before it, which fixes the order of a float sum.
  LookBack(ElementEmitter& emitter, const Folds& folds, const ir::Size& tiles, bool is_serial);

  /// This group's tile. Tiles are handed out in the order in which groups start, so none waits for one that has not.
  ir::Size take_ticket();
  /// Publishes the tile's `total`, and gives the total of the tiles before it. One whole subgroup must run it. `before`
  /// counts the earlier tiles of the same row.
  ir::Values prefix(const ir::Size& tile, const ir::Size& before, const ir::Values& total);

 private:
  enum State : uint8_t { nothing, own_total, whole_prefix };

  void publish(const ir::Size& tile, State state, const ir::Values& values, ir::Value mask);
  /// Waits until each lane's tile has published enough, and gives its state followed by its values.
  ir::Values inspect(const Point& tile);

  ElementEmitter& e_;
  const Folds& folds_;
  ir::Size tiles_;
  bool is_serial_;
  /// One value of 32 bits shares a word with its state, and needs no fence.
  bool is_packed_;
  Buffer words_;
  std::vector<Buffer> values_;
};

}  // namespace tfc::compiler
