#pragma once

// Loops that several threads share, and the work of a cluster's items at the points that they visit. With 2 threads,
// vector = 2 and unroll = 2, a sweep deals out the indices like this:
//
//   index     0 1  2 3  4 5  6 7    8 9  ...
//   thread    0    1    0    1      0
//   round     0                     1

#include "compiler/cluster/cluster.h"
#include "compiler/emit/element_emitter.h"

namespace tfc::compiler {

using Points = std::vector<Point>;

/// The indices from `begin` to `begin + count`, as far as they are below `extent`.
struct Sweep {
  ir::Size extent;
  ir::Size begin;  ///< A multiple of `vector`, as is `count` unless it reaches the extent.
  ir::Size count;
  ir::Size thread;  ///< This one, among `threads`.
  int threads;
  int vector = 1;  ///< Neighbours that a thread takes together.
  int unroll = 1;  ///< Vectors that it takes in one round.
  /// Whether visiting an index twice does no harm. Then a CPU's last round overlaps the one before, and needs no mask.
  bool may_repeat = false;
  /// Whether arithmetic limits the loop. Then a GPU, like a CPU, runs its whole rounds in a loop without masks.
  bool is_compute_bound = false;
};

/// Calls `body` on this thread's indices, several at a time, and passes the carries along.
ir::Values sweep(ElementEmitter& e, const Sweep& loop, const ir::Values& carries,
                 FunctionRef<ir::Values(const Points&, const ir::Values&)> body);
void sweep(ElementEmitter& e, const Sweep& loop, FunctionRef<void(const Points&)> body);
/// A loop without carries.
void for_each(ElementEmitter& e, const ir::Size& count, FunctionRef<void(const ir::Size&)> body, int unroll = 0);

/// The positions of these columns in one row.
Points in_row(ElementEmitter& e, const Point& row, const ir::Size& length, const Points& columns);

struct ItemStore {
  ir::Value tensor;
  Point at;
  ir::Value value;
  size_t point;  ///< Which of the points it belongs to.
};
/// Computes and checks as `emit_items` does, and gives what is to be stored.
std::vector<ItemStore> compute_items(ElementEmitter& e, const Cluster& cluster, const Points& points, Item::Level level,
                                     int phase);
void write(ElementEmitter& e, const ItemStore& store);

/// Computes, checks and stores the cluster's items of one level and phase. Reductions are left to the caller, but what
/// it has provided for them is stored with the rows. A chain stores its own results.
void emit_items(ElementEmitter& e, const Cluster& cluster, const Points& points,
                Item::Level level = Item::Level::element, int phase = 0);

}  // namespace tfc::compiler
