// Where an operand runs along another axis than the result, a tile of it goes through group memory, so that both are
// read and written in whole lines. On a GPU a tile spans a short axis whole: for `x.T` with x of [n, 33], it is 33 by
// 128, and is read as one run of memory.

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/ir/affine_view.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/sweep.h"
#include "compiler/schedule/tile_copy.h"
#include "compiler/schedule/traffic.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct TransposeTile {
  int threads, rows, columns;
};
constexpr const char* transpose_knobs[] = {"threads", "rows", "columns"};

/// The views that go through group memory: those with the same axes as the first.
struct Transposed {
  explicit Transposed(const Problem& problem) {
    constexpr size_t most_views = 4;
    for (const Item& item : problem.cluster.items) {
      for (Value view : item.survey.transposes) {
        // A second transpose further down may have turned all reads back.
        const auto is_strided = [&](const MemoryAccess& read) { return read.transpose == view && read.strides[0] > 1; };
        if (std::ranges::none_of(problem.pattern.accesses, is_strided)) continue;
        const Sizes runs = affine_view(problem.graph, view).coalesced().shape;
        const int axis = contiguous_axis(problem.graph, view);
        const Sizes own{product(head(runs, axis)), runs[axis], product(part(runs, axis + 1, runs.size() - axis - 2)),
                        runs.back()};
        if (views.empty()) shape = own;
        if (own == shape && views.size() < most_views && std::ranges::count(views, view) == 0) views.push_back(view);
      }
    }
  }

  Sizes shape;  ///< The elements, as [outer, rows, middle, columns]. The operand runs along the rows.
  Values views;
};

/// An odd distance between rows spreads a column over all banks of a GPU's group memory.
int64_t pitch_of(const TargetInfo& target, const TransposeTile& tile) { return tile.columns | (target.is_gpu ? 1 : 0); }

/// The axes along which a tile is known to lie within the tensor, and so needs no masks.
struct WholeAxes {
  bool rows = false, columns = false;

  bool any() const { return rows || columns; }
};

/// On a CPU, the tiles before the last along these axes get code of their own. That is always worth the longer code:
/// masked loads that miss the cache can take half as long again, which no count of instructions shows.
WholeAxes axes_with_inner_tiles(const TargetInfo& target, const Sizes& shape, const TransposeTile& tile) {
  if (target.is_gpu) return {};
  const auto has_both_kinds = [](const Size& length, int side) {
    return length.range().min >= side && !divides(side, length);
  };
  return {has_both_kinds(shape[1], tile.rows), has_both_kinds(shape[3], tile.columns)};
}

Configs transpose_candidates(const Problem& problem) {
  const Transposed transposed(problem);
  if (transposed.views.empty() || problem.cluster.columns.range().max <= 1) return {};
  const Size &height = transposed.shape[1], &width = transposed.shape[3];
  Configs all;
  if (!problem.target.is_gpu) {
    for (const int side : {32, 64, 128})
      all.push_back(Config::of(transpose_family, TransposeTile{problem.target.subgroup_size, side, side}));
    return all;
  }
  const auto sides = [](const Size& length) {
    std::vector<int> found{32, 64, 128, 256, 512};
    if (length.is_constant() && length.constant() < 160 && std::ranges::count(found, length.constant()) == 0)
      found.push_back(std::max(static_cast<int>(length.constant()), 1));
    return found;
  };
  for (const int rows : sides(height)) {
    for (const int columns : sides(width)) {
      // A slender tile reads or writes many short runs, which pays only where they are all that an axis has.
      const int shorter = std::min(rows, columns);
      const bool spans_axis = problem.pattern.number(rows < columns ? height : width) <= shorter;
      constexpr int fewest_cells = 512, most_cells = 8192;
      const bool is_slender = std::max(rows, columns) > 4 * shorter;
      if (rows * columns >= fewest_cells && rows * columns <= most_cells && (spans_axis || !is_slender))
        all.push_back(Config::of(transpose_family, TransposeTile{256, rows, columns}));
    }
  }
  return all;
}

/// A GPU's thread has this many loads on their way.
constexpr int cells_at_once = 8;

Usages transpose_usage(const Problem& problem, const Config& config) {
  const auto tile = config.as<TransposeTile>();
  const AccessPattern& pattern = problem.pattern;
  const bool is_gpu = problem.target.is_gpu;
  const Transposed transposed(problem);
  const auto length = [&](int axis) { return std::max(pattern.number(transposed.shape[axis]), 1.0); };
  const double row = length(2) * length(3), lanes = problem.target.subgroup_size;
  const double rows = std::min<double>(tile.rows, length(1)), columns = std::min<double>(tile.columns, length(3));
  const double across = std::min(lanes, columns), down = std::min(lanes, rows);
  Tiling tiling{.lanes = {{1, across}},
                .tile = {{1, columns}, {row, rows}},
                .counted = {length(3), row, row * length(1)},
                .transposing_lanes = {{row, down}}};
  double cells = 0;
  if (is_gpu) {
    if (tile.columns < lanes) tiling.lanes.push_back({row, lanes / across});
    if (tile.rows < lanes) tiling.transposing_lanes.push_back({1, lanes / down});
    cells = std::ceil(1.0 * tile.rows * tile.columns / tile.threads);
    tiling.loops = {{row * std::max(tile.threads / tile.columns, 1), cells}};
  } else {
    tiling.loops = {{lanes, std::ceil(columns / lanes)}, {row, std::ceil(rows / lanes) * lanes}};
    cells = tiling.loops[0].count * tiling.loops[1].count;
  }
  Usage usage = traffic(pattern, problem.target, tiling);
  const double tiles_down = std::ceil(length(1) / tile.rows), tiles_across = std::ceil(length(3) / tile.columns);
  const double whole_tiles = std::floor(length(1) / tile.rows) * std::floor(length(3) / tile.columns);
  const bool has_two_copies = axes_with_inner_tiles(problem.target, transposed.shape, tile).any();
  const double masked_share = has_two_copies ? 1 - whole_tiles / (tiles_down * tiles_across) : 1;
  constexpr double mask_cost = 6, division_cost = 4;
  const int odd_sides = !std::has_single_bit<unsigned>(tile.rows) + !std::has_single_bit<unsigned>(tile.columns);
  usage.instructions += cells * (mask_cost * masked_share + division_cost * odd_sides);
  usage.groups = length(0) * length(2) * tiles_down * tiles_across;
  usage.threads = tile.threads;
  usage.chains = std::min<double>(cells, cells_at_once);
  usage.waits = std::ceil(usage.waits / usage.chains) + 1;
  usage.steps = 4;
  usage.barriers = 1;
  usage.code *= is_gpu ? usage.chains : lanes * (1 + has_two_copies);
  usage.registers += is_gpu ? usage.chains : 0;
  for (Value view : transposed.views)
    usage.group_bytes +=
        16 + static_cast<double>(tile.rows * pitch_of(problem.target, tile) * size_of(problem.graph.dtype(view)));
  return {usage};
}

class TransposeWriter {
 public:
  TransposeWriter(const Problem& problem, const TransposeTile& tile)
      : cluster_(problem.cluster),
        tile_(tile),
        transposed_(problem),
        shape_(transposed_.shape),
        pitch_(pitch_of(problem.target, tile)),
        e_(problem.context, tile.threads, cluster_.ops()) {}

  Launch write() {
    const Sizes tiles{shape_[0], ceil_div(shape_[1], tile_.rows), shape_[2], ceil_div(shape_[3], tile_.columns)};
    place_ = unflatten(e_.group(product(tiles)), tiles);
    for (size_t axis = 0; axis < tiles.size(); ++axis) place_[axis] = e_.trusted(place_[axis], tiles[axis]).index;
    for (Value view : transposed_.views)
      memory_.push_back(e_.new_buffer(Op::group_buffer, e_.graph.dtype(view), tile_.rows * pitch_));
    if (const WholeAxes axes = axes_with_inner_tiles(e_.target, shape_, tile_); axes.any()) {
      const Value has_all_rows = axes.rows ? e_.less((place_[1] + 1) * tile_.rows, shape_[1] + 1) : no_value;
      const Value has_all_columns = axes.columns ? e_.less((place_[3] + 1) * tile_.columns, shape_[3] + 1) : no_value;
      const auto branch = [&](WholeAxes whole) {
        run_tile(whole);
        return Values{};
      };
      e_.b.cond(e_.both(has_all_rows, has_all_columns), [&] { return branch(axes); }, [&] { return branch({}); });
    } else {
      run_tile({});
    }
    return e_.finish(product(tiles), "transpose");
  }

 private:
  using Visitor = FunctionRef<void(const Point& outer, const Size& inner)>;

  /// Calls `visit` on a GPU thread's cells, with neighbouring threads along the inner index.
  void for_each_cell(int64_t outer, int64_t inner, Visitor visit) {
    const int64_t threads = tile_.threads, rounds = (outer * inner + threads - 1) / threads;
    const auto round = [&](const Size& i) {
      const Size cell = i * threads + e_.thread();
      visit(e_.bounded(floor_div(cell, inner), outer), mod(cell, inner));
    };
    for_each(e_, rounds, round, cells_at_once);
  }

  void run_tile(WholeAxes whole) {
    Size top = place_[1] * tile_.rows, left = place_[3] * tile_.columns;
    if (whole.rows) top = e_.index_here(top, shape_[1] - tile_.rows + 1);
    if (whole.columns) left = e_.index_here(left, shape_[3] - tile_.columns + 1);
    const Size rows = whole.rows ? tile_.rows : min(shape_[1] - top, tile_.rows);
    const Size columns = whole.columns ? tile_.columns : min(shape_[3] - left, tile_.columns);
    const auto point_at = [&](const Size& row, const Size& column) {
      const Point down = e_.bounded(top + row, shape_[1]), across = e_.bounded(left + column, shape_[3]);
      return Point{flatten(Sizes{place_[0], down.index, place_[2], across.index}, shape_),
                   e_.both(down.mask, across.mask)};
    };

    for (size_t i = 0; i < memory_.size(); ++i) {
      const auto read = [&](const Size& row, const Size& column) {
        return e_.at(transposed_.views[i], point_at(row, column).index);
      };
      const auto keep = [&](const Size& row, const Size& column, Value value) {
        e_.store(memory_[i], {row * pitch_ + column, no_value}, value);
      };
      if (e_.target.is_gpu) {
        for_each_cell(tile_.columns, tile_.rows,
                      [&](const Point& column, const Size& row) { keep(row, column.index, read(row, column.index)); });
      } else {
        // Cells past the last column read that one again, and are never used. A load that a mask turns off is very
        // slow on a CPU if its address is not mapped, and theirs would lie far beyond the operand.
        const bool may_pass_end = !whole.columns && !divides(e_.lanes(), shape_[3]);
        const auto read_within = [&](const Size& row, const Size& column) {
          return read(row, may_pass_end ? min(left + column, shape_[3] - 1) - left : column);
        };
        copy_tile(e_, {rows, columns, true}, read_within, keep);
      }
    }
    e_.barrier();

    const auto finish = [&](const Point& row, const Size& column) {
      const Point point = point_at(row.index, column);
      for (size_t i = 0; i < memory_.size(); ++i)
        e_.provide(transposed_.views[i], point.index, e_.load(memory_[i], row.index * pitch_ + column));
      emit_items(e_, cluster_, {point});
    };
    if (e_.target.is_gpu) return for_each_cell(tile_.rows, tile_.columns, finish);
    for_each(e_, rows, [&](const Size& i) {
      for_each(e_, ceil_div(columns, tile_.threads),
               [&](const Size& j) { finish({i, no_value}, j * tile_.threads + e_.thread()); });
    });
  }

  const Cluster& cluster_;
  TransposeTile tile_;
  Transposed transposed_;
  const Sizes& shape_;
  int64_t pitch_;
  ElementEmitter e_;
  Sizes place_;  ///< Of this group's tile.
  std::vector<Buffer> memory_;
};

Launches emit_transpose(const Problem& problem, const Config& config) {
  return one_launch(TransposeWriter(problem, config.as<TransposeTile>()).write());
}

}  // namespace

const Family transpose_family{"transpose", transpose_knobs, transpose_candidates, transpose_usage, emit_transpose};

}  // namespace tfc::compiler
