// stdlib/spatial finds the points within a radius of each point. Like all of stdlib, it may use only the public DSL and
// the rest of stdlib.
//
// Space is cut into cells that are a little wider than the radius, so a point's neighbours lie in the 3^d cells around
// it. Cells are hashed into twice as many buckets as there are points, which bounds memory for any extent, and the
// points are sorted by bucket. One pass over the candidates counts each point's neighbours, and a second lists them.

#include <fmt/core.h>

#include <cstdint>
#include <vector>

#include "stdlib/support.h"
#include "tfc/sort.h"
#include "tfc/spatial.h"

namespace tfc::spatial {
namespace {

using namespace lib;

/// The cells along one axis.
class GridAxis {
 public:
  /// `period` is an f64, or undefined.
  GridAxis(const Tensor& radius, const Tensor& period) : width_(radius * margin), period_(period) {
    if (!period.defined()) return;
    const Tensor fitting = minimum(floor(period / width_), most_periodic_cells);
    // With two cells, the one before and the one after would be the same.
    cells_ = where(isfinite(period), where(fitting < 3, 1, fitting), 0).astype(i64);
  }

  Tensor cell_of(const Tensor& coordinate) const {
    const Tensor position = coordinate.astype(f64) / width_;
    // Doubles from 2^52 on are at least 1 apart, so there each gets a cell, and cells are counted by their bits.
    constexpr double first_sparse = 0x1p52;
    const Tensor beyond = bitcast(abs(position), i64) - bitcast(full({}, first_sparse, f64), i64) + (int64_t{1} << 52);
    const Tensor near = floor(clip(position, -first_sparse, first_sparse)).astype(i64);
    const Tensor open = where(abs(position) < first_sparse, near, where(position < 0, -beyond, beyond));
    if (!period_.defined()) return open;
    const Tensor turns = coordinate.astype(f64) / period_;
    const Tensor wrapped = minimum(((turns - floor(turns)) * cells_.astype(f64)).astype(i64), cells_ - 1);
    return where(cells_ > 0, wrapped, open);
  }

  /// `step` is -1, 0 or 1.
  Tensor beside(const Tensor& cell, const Tensor& step) const {
    const Tensor next = cell + step;
    if (!period_.defined()) return next;
    return where(cells_ > 1, where(next < 0, cells_ - 1, where(next == cells_, 0, next)), next);
  }

  /// `a - b`. On a periodic axis, it is that to the nearest periodic image of b.
  Tensor distance(const Tensor& a, const Tensor& b) const {
    const Tensor apart = a - b;
    if (!period_.defined()) return apart;
    const Tensor length = period_.astype(apart.dtype());
    return where(isfinite(length), apart - length * round(apart / length), apart);
  }

 private:
  /// Cells are this much wider than the radius, which keeps rounding from putting two neighbours two cells apart.
  static constexpr double margin = 1 + 0x1p-10;
  static constexpr double most_periodic_cells = 0x1p40;

  Tensor width_;
  Tensor period_;
  Tensor cells_;  ///< In one period, or 0 if that is infinite.
};

/// Any two cells near each other have different keys. The factors are 2^64 over the powers of the root of
/// x^4 = x + 1, whose multiples spread evenly.
Tensor key_of_cell(const Tensors& cell) {
  constexpr uint64_t factors[] = {0xD1B54A32D192ED03, 0xABC98388FB8FAC03, 0x8CB92BA72F3D8DD7};
  Tensor key = zeros({}, u64);
  for (size_t axis = 0; axis < cell.size(); ++axis) key = key + bitcast(cell[axis], u64) * full({}, factors[axis], u64);
  return key;
}

class HashedGrid {
 public:
  HashedGrid(const Tensor& points, const Tensor& radius, std::vector<GridAxis> axes)
      : axes_(std::move(axes)), count_(points.size(0)), buckets_(2 * count_ + 1) {
    Tensors cell;
    for (int axis = 0; axis < std::ssize(axes_); ++axis) cell.push_back(axes_[axis].cell_of(points[{slice(), axis}]));
    const Tensor keys = key_of_cell(cell);
    const Tensor buckets = bucket_of(cell);
    order_ = radix_sort(buckets, arange(count_, i32)).second;
    points_ = take(points, order_);
    keys_ = take(keys, order_);
    const Tensor sizes =
        scatter(zeros({buckets_ + most_cells_of_block}, i32), buckets + 1, 1, {.op = "add", .mode = "drop"});
    starts_ = cumsum(sizes, {.dtype = i32});

    // Distances are scaled by a power of two, which is exact, so that their squares neither overflow nor vanish.
    const double widest = points.dtype() == f64 ? 1000 : 120;
    const Tensor exponent = clip(-floor(log2(radius)), -widest, widest).astype(i64);
    const Tensor unit = bitcast((exponent + 1023) << 52, f64);  // 2^exponent
    unit_ = unit.astype(points.dtype());
    reach_ = square((radius * unit).astype(points.dtype()));
  }

  /// A kernel that runs `body(place, index)` for each point, by its place in the grid's order and its own index.
  void for_each_point(const char* name, FunctionRef<void(const Tensor&, const Tensor&)> body) const {
    // A CPU's lanes would gather every candidate, which is slower than scalar code.
    const int threads = on_gpu() ? 128 : 1;
    const auto run = [&](const Thread& t) {
      const Tensor place = t.group * threads + t.thread;
      if_(place < count_, [&] { body(place, order_[place]); });
    };
    kernel(ceil_divide(count_, threads), threads, run, {.name = name, .unchecked = true});
  }

  /// In a thread, runs `visit(index, is_neighbour)` for each point in the cells around the one at this place.
  void for_each_candidate(const Tensor& place, FunctionRef<void(const Tensor&, const Tensor&)> visit) const {
    Tensors point, home;
    for (int axis = 0; axis < std::ssize(axes_); ++axis) {
      point.push_back(points_[{place, axis}]);
      home.push_back(axes_[axis].cell_of(point.back()));
    }
    for_each_cell_around(home, 0, [&](const Tensors& cell) {
      const Tensor key = key_of_cell(cell);
      const Tensor bucket = bucket_of(cell);
      for_(starts_[bucket], starts_[bucket + 1], [&](const Tensor& other) {
        // A bucket may hold other cells too, whose points must not be met twice.
        visit(order_[other], is_near(point, other) & (keys_[other] == key) & (other != place));
      });
    });
  }

 private:
  /// A block has 2^3 cells along each axis.
  static constexpr int block_bits = 3;
  static constexpr int most_cells_of_block = 1 << (3 * block_bits);

  /// Only whole blocks are hashed, so that cells near each other mostly have their points near each other in memory.
  Tensor bucket_of(const Tensors& cell) const {
    Tensors block;
    Tensor within = 0;
    for (const Tensor& coordinate : cell) {
      block.push_back(coordinate >> block_bits);
      within = (within << block_bits) + (coordinate & ((1 << block_bits) - 1));
    }
    return mulhi((key_of_cell(block) >> 32).astype(u32), buckets_.astype(u32)) + within.astype(u32);
  }

  /// Those that differ from `cell` by at most 1 along each axis from `axis` on.
  void for_each_cell_around(const Tensors& cell, size_t axis, FunctionRef<void(const Tensors&)> body) const {
    if (axis == axes_.size()) {
      body(cell);
      return;
    }
    for_(-1, 2, [&](const Tensor& step) {
      Tensors next = cell;
      next[axis] = axes_[axis].beside(cell[axis], step);
      for_each_cell_around(next, axis + 1, body);
    });
  }

  Tensor is_near(const Tensors& point, const Tensor& other) const {
    Tensor total = 0;
    for (int axis = 0; axis < std::ssize(axes_); ++axis)
      total = total + square(axes_[axis].distance(point[axis], points_[{other, axis}]) * unit_);
    return total <= reach_;
  }

  std::vector<GridAxis> axes_;
  Dim count_;
  Dim buckets_;
  Tensor order_;   ///< The index of the point at each place.
  Tensor points_;  ///< By place.
  Tensor keys_;    ///< Of the points' cells, by place.
  Tensor starts_;  ///< The first place of each bucket.
  Tensor unit_;    ///< What distances are multiplied by.
  Tensor reach_;   ///< The square of the radius, after that scaling.
};

std::vector<GridAxis> axes_of_grid(int dimensions, const Tensor& radius, const Tensor& box) {
  if (!box.defined()) return std::vector(dimensions, GridAxis(radius, none));
  require(box.rank() == 0 || (box.rank() == 1 && static_size(box, 0) == dimensions),
          "spatial.neighbours needs a box of one length, or one for each of {} axes, but got {}", dimensions,
          describe(box));
  const Tensor lengths = broadcast_to(box.astype(f64), {dimensions});
  check(lengths > 0, "spatial.neighbours needs a box of positive lengths, but that of axis {} is not",
        {arange(dimensions)});
  std::vector<GridAxis> axes;
  axes.reserve(dimensions);
  for (int axis = 0; axis < dimensions; ++axis) axes.emplace_back(radius, lengths[axis]);
  return axes;
}

Tensors find_neighbours(const Tensors& in) {
  require(in[0].rank() == 2 && static_size(in[0], 1) >= 1 && static_size(in[0], 1) <= 3,
          "spatial.neighbours needs points of the shape [n, 1], [n, 2] or [n, 3], but got {}", describe(in[0]));
  require_number("spatial.neighbours", "radius", in[1]);
  const int dimensions = static_cast<int>(static_size(in[0], 1));
  const Tensor given = stop_gradient(is_float(in[0].dtype()) ? widened(in[0]) : in[0].astype(f64));
  const Tensor radius = stop_gradient(in[1].astype(f64));
  const Dim count = given.size(0);
  check(count < 1 << 30, "spatial.neighbours takes fewer than 2^30 points");
  check(radius > 0 && isfinite(radius), "spatial.neighbours needs a radius that is positive and finite");
  const Tensor is_finite = all(isfinite(given), {.axis = 1});
  check(is_finite, "spatial.neighbours needs finite points, but point {} has NaN or infinity", {arange(count)});

  const HashedGrid grid(given, radius, axes_of_grid(dimensions, radius, in[2].defined() ? stop_gradient(in[2]) : none));
  // A GPU runs on after a failed check. Bad points would all fall in one cell and take quadratic time, so skip the
  // search.
  const Tensor is_valid = all(is_finite) && radius > 0 && isfinite(radius);
  const Variable lengths = variable(empty({count}, i64));
  grid.for_each_point("count_neighbours", [&](const Tensor& place, const Tensor& index) {
    const Variable found = variable(zeros({}, i64));
    const auto add_one = [&](const Tensor&, const Tensor& is_neighbour) { found.assign(found + is_neighbour); };
    if_(is_valid, [&] { grid.for_each_candidate(place, add_one); });
    lengths[index] = found;
  });

  const Tensor offsets = offsets_from_lengths(lengths);
  const Variable indices = variable(empty({offsets[-1]}, i64));
  grid.for_each_point("list_neighbours", [&](const Tensor& place, const Tensor& index) {
    const Variable next = variable(offsets[index]);
    const Tensor end = offsets[index + 1];
    // Which candidates are neighbours is hard to predict, so a CPU writes each, and the next overwrites a wrong one.
    const auto append = [&](const Tensor& other, const Tensor& is_neighbour) {
      if_(on_gpu() ? is_neighbour & (next < end) : next < end, [&] { indices[Tensor(next)] = other.astype(i64); });
      next.assign(next + is_neighbour);
    };
    if_(next < end, [&] { grid.for_each_candidate(place, append); });
  });
  return {indices, offsets};
}

}  // namespace

Jagged neighbours(const Operand& points, const Scalar& radius, const NeighbourOptions& options) {
  const Tensors found = fused_many("spatial.neighbours", points.where, {points, radius, options.box}, find_neighbours);
  return {found[0], found[1], points.where};
}

}  // namespace tfc::spatial
