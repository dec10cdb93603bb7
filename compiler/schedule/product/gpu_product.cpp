// A product on a GPU without tensor cores. Slices of both operands go through group memory, and each thread keeps 4 by
// 4 or 8 by 8 sums in registers. A small result gets small tiles, whose threads share out the depth. The next slice is
// loaded into registers while this one is multiplied.

#include <algorithm>
#include <cmath>

#include "compiler/schedule/families.h"
#include "compiler/schedule/product/product.h"

namespace tfc::compiler {
namespace {

using namespace ir;

constexpr int tile_threads = 256;
/// How many neighbouring elements a thread loads with one instruction.
constexpr int64_t load_width = 4;

/// The knobs of `gpu_product`. `depth` is that of one slice.
struct GpuTile {
  int rows, columns, depth;
  int side;  ///< Each thread has `side` by `side` sums.
  int parts;

  int64_t sums() const { return int64_t{side} * side; }
  /// A *plane* is a set of threads that together have sums for the whole tile. Several planes share out the depth.
  int64_t planes() const { return tile_threads * sums() / (int64_t{rows} * columns); }
};
constexpr const char* gpu_tile_knobs[] = {"rows", "columns", "depth", "side", "parts"};

/// A slice of one operand in group memory. It keeps the operand's own order, so that copying it needs no transposition.
struct OperandSlice {
  const OperandLayout& layout;
  int64_t length, depth, side;
  int64_t start;  ///< In the group's buffer.

  int64_t line_length() const { return layout.runs_along_depth() ? depth : length; }
  int64_t pitch() const { return line_length() + load_width; }
  int64_t end() const { return start + length * depth / line_length() * pitch(); }
  Size place(const Size& index, const Size& depth_index) const {
    return (layout.runs_along_depth() ? index * pitch() + depth_index : depth_index * pitch() + index) + start;
  }
  /// The k-th of the rows, or columns, for which a thread keeps sums. In both orders, neighbouring threads then read
  /// different banks.
  Size index_of(const Size& thread, int64_t k) const {
    if (layout.runs_along_depth()) return thread + k * (length / side);
    return (thread + k / load_width * (length / side)) * load_width + k % load_width;
  }

  /// Calls `visit` on the index and depth of each element that this thread copies.
  void for_each_copied(ElementEmitter& e, FunctionRef<void(const Size&, const Size&)> visit) const {
    const int64_t threads_per_line = line_length() / load_width;
    const CopyingThread own(e, e.thread(), tile_threads, threads_per_line);
    for (int64_t round = 0; round < length * depth / (load_width * tile_threads); ++round) {
      const Size line = own.line + round * (tile_threads / threads_per_line);
      for (int64_t k = 0; k < load_width; ++k) {
        const Size along = own.place * load_width + k;
        if (layout.runs_along_depth()) {
          visit(line, along);
        } else {
          visit(along, line);
        }
      }
    }
  }
};

std::array<OperandSlice, 2> slices_of(const Problem& problem, const GpuTile& tile) {
  const OperandSlice left{problem.operands[0], tile.rows, tile.depth, tile.side, 0};
  return {left, {problem.operands[1], tile.columns, tile.depth, tile.side, left.end()}};
}

/// The length of the group's buffer. It holds the slices, and later the finished sums.
int64_t group_elements(const Problem& problem, const GpuTile& tile) {
  return std::max(slices_of(problem, tile)[1].end(), tile_threads * tile.sums());
}

Configs gpu_tile_candidates(const Problem& problem) {
  if (problem.operands.size() != 2) return {};
  const ProductSizes sizes(problem.graph, problem.cluster.op());
  const double k = problem.pattern.number(sizes.k);
  Configs all;
  const auto add_tile = [&](int rows, int columns, int side) {
    GpuTile tile{rows, columns, 0, side, 1};
    // Each thread copies whole vectors of both slices, and multiplies at least one.
    const auto shallowest =
        static_cast<int>(std::max(load_width * tile_threads / std::min(rows, columns), load_width * tile.planes()));
    constexpr double most_slice_elements = 2048;
    const double deepest = std::min(2 * k - 1, most_slice_elements / std::max(rows, columns));
    for (const int depth : powers_of_two(shallowest, std::max<double>(shallowest, deepest))) {
      tile.depth = depth;
      const double resident_groups = problem.target.machine.processors * (side == 4 ? 4 : 1);
      for (const int parts : part_counts(problem, TileGrid(sizes, rows, columns), k / depth / 2, resident_groups)) {
        tile.parts = parts;
        all.push_back(Config::of(gpu_product_family, tile));
      }
    }
  };
  for (const int rows : {64, 32, 16})
    for (const int columns : {64, 32, 16}) add_tile(rows, columns, 4);
  if (size_of(sizes.accumulator) != 4) return all;
  // Large tiles are tried only where the result fills more than half of each side.
  const double m = problem.pattern.number(sizes.m), n = problem.pattern.number(sizes.n);
  for (const auto& [rows, columns] : {std::pair{128, 128}, {256, 64}, {64, 256}, {128, 64}, {64, 128}})
    if (m > rows / 2.0 && n > columns / 2.0) add_tile(rows, columns, 8);
  return all;
}

Usages gpu_tile_usage(const Problem& problem, const Config& config) {
  const auto tile = config.as<GpuTile>();
  const TileGrid grid(ProductSizes(problem.graph, problem.cluster.op()), tile.rows, tile.columns, tile.parts);
  const double bytes = size_of(grid.sizes.accumulator), sums = static_cast<double>(tile.sums());
  const double slices = std::ceil(problem.pattern.number(grid.sizes.k) / tile.depth / tile.parts);
  const double products = 1.0 * tile.rows * tile.columns * tile.depth / tile_threads;
  const double copied = 1.0 * (tile.rows + tile.columns) * tile.depth / tile_threads;
  const double copying =
      (tile.rows * (problem.operands[0].instructions + 1) + tile.columns * (problem.operands[1].instructions + 1)) *
      tile.depth / tile_threads;
  Usage usage = with_partial_sums(problem, usage_of_tiles(problem, tile_threads, tile.rows, tile.columns), grid);
  // Reads of group memory and conflicts between banks of registers keep the units from their peak.
  constexpr double share_of_peak = 0.74;
  const double instructions_per_product = (bytes / 4 + 0.5 / tile.side) / share_of_peak;
  usage.instructions += slices * (products * instructions_per_product + copying + 10) + 2 * sums;
  usage.transactions += slices * (products / tile.side + 2 * copied) * bytes / 4 + 2 * sums;
  usage.cache_bytes += slices * copied * problem.target.subgroup_size * bytes;
  usage.chains = load_width;
  usage.waits += slices / 2 + 1;  // A slice is on its way while the one before is multiplied.
  usage.steps += 6 * slices + 4;
  usage.barriers = 2 * slices;
  usage.registers = (2 * sums + copied / 4) * bytes / 4;
  usage.code += products + 2 * copying;
  usage.group_bytes = static_cast<double>(group_elements(problem, tile)) * bytes;
  return tile.parts == 1 ? Usages{usage} : Usages{usage, add_parts_usage(problem, tile.parts)};
}

class GpuProductWriter {
 public:
  GpuProductWriter(const Problem& problem, const GpuTile& knobs)
      : cluster_(problem.cluster),
        knobs_(knobs),
        grid_(ProductSizes(problem.graph, cluster_.op()), knobs.rows, knobs.columns, knobs.parts),
        slices_(slices_of(problem, knobs)),
        e_(problem.context, tile_threads, cluster_.ops()),
        tile_(e_, grid_, e_.group(grid_.count)),
        memory_(e_.new_buffer(Op::group_buffer, grid_.sizes.accumulator, group_elements(problem, knobs))),
        own_(unflatten(e_.thread(), Sizes{knobs.planes(), knobs.rows / knobs.side, knobs.columns / knobs.side})) {}

  Launch write() {
    const ProductTile::Stretch stretch = tile_.stretch(ceil_div(grid_.sizes.k, knobs_.depth));
    // The carries are the sums, and then this thread's share of the slice, which the round before has loaded.
    const auto one_slice = [&](const Size& slice, const Values& carries) {
      const Values fetched = tail(carries, knobs_.sums());
      put_in_group_memory(fetched);
      e_.barrier();
      const Values ahead = stretch.count == 1 ? fetched : fetch(stretch.first + slice + 1);
      const int64_t rounds = knobs_.depth / (load_width * knobs_.planes());
      const Values sums = e_.repeat(
          rounds, head(carries, knobs_.sums()),
          [&](const Size& round, const Values& now) { return multiply(round, now); }, static_cast<int>(rounds));
      e_.barrier();
      return joined(sums, ahead);
    };
    const Values zeros(knobs_.sums(), e_.b.constant(grid_.sizes.accumulator, 0));
    finish(e_.repeat(stretch.count, joined(zeros, fetch(stretch.first)), one_slice));
    return e_.finish(grid_.count, product_name(grid_, ""));
  }

 private:
  /// The axes of `own_`.
  static constexpr size_t plane_axis = 0, row_axis = 1, column_axis = 2;

  /// Loads this thread's share of a slice of both operands into registers.
  Values fetch(const Size& slice) {
    Values values;
    for (const OperandSlice& of : slices_) {
      const Size& first = of.layout.is_left ? tile_.first_row : tile_.first_column;
      of.for_each_copied(e_, [&](const Size& index, const Size& depth_index) {
        values.push_back(operand_element(e_, of.layout, tile_.member, first + index, slice * knobs_.depth + depth_index,
                                         grid_.sizes.accumulator));
      });
    }
    return values;
  }

  void put_in_group_memory(const Values& fetched) {
    size_t next = 0;
    for (const OperandSlice& to : slices_)
      to.for_each_copied(e_, [&](const Size& index, const Size& depth_index) {
        e_.store(memory_, {to.place(index, depth_index), no_value}, fetched[next++]);
      });
  }

  Values multiply(const Size& round, Values sums) {
    const int64_t side = knobs_.side;
    const auto& [left, right] = slices_;
    Values rows, columns;
    for (int64_t k = 0; k < load_width * side; ++k) {
      const Size depth_index = (round * knobs_.planes() + own_[plane_axis]) * load_width + k / side;
      rows.push_back(e_.load(memory_, left.place(left.index_of(own_[row_axis], k % side), depth_index)));
      columns.push_back(e_.load(memory_, right.place(right.index_of(own_[column_axis], k % side), depth_index)));
    }
    for (int64_t depth_index = 0; depth_index < load_width; ++depth_index)
      for (int64_t k = 0; k < knobs_.sums(); ++k)
        sums[k] =
            multiply_add(e_.b, rows[depth_index * side + k / side], columns[depth_index * side + k % side], sums[k]);
    return sums;
  }

  /// Redistributes the sums through group memory, which adds up the planes and lets the epilogue write whole lines.
  void finish(const Values& sums) {
    const int64_t rows = knobs_.rows, columns = knobs_.columns;
    for (int64_t k = 0; k < knobs_.sums(); ++k) {
      const Size row = slices_[0].index_of(own_[row_axis], k / knobs_.side),
                 column = slices_[1].index_of(own_[column_axis], k % knobs_.side);
      e_.store(memory_, {(own_[plane_axis] * rows + row) * columns + column, no_value}, sums[k]);
    }
    e_.barrier();
    const PartialSums partial(e_, cluster_, grid_);
    const int64_t each = rows * columns / tile_threads, together = std::min(each, load_width);
    for_each(e_, each / together, [&](const Size& round) {
      const Size first = (round * tile_threads + e_.thread()) * together;
      Points points;
      Values totals(together, no_value);
      for (int64_t k = 0; k < together; ++k)
        points.push_back(tile_.result(floor_div(first + k, columns), mod(first + k, columns)));
      for (int64_t plane = 0; plane < knobs_.planes(); ++plane) {
        for (int64_t k = 0; k < together; ++k) {
          const Value sum = e_.load(memory_, plane * rows * columns + first + k);
          totals[k] = plane == 0 ? sum : e_.b.apply(Op::add, totals[k], sum);
        }
      }
      if (grid_.parts == 1) return finish_products(e_, cluster_, points, totals);
      for (int64_t k = 0; k < together; ++k) partial.store(tile_, 0, points[k], totals[k]);
    });
  }

  const Cluster& cluster_;
  GpuTile knobs_;
  TileGrid grid_;
  std::array<OperandSlice, 2> slices_;
  ElementEmitter e_;
  ProductTile tile_;
  Buffer memory_;
  Sizes own_;  ///< This thread's plane, and its place down and across.
};

Launches emit_gpu_product(const Problem& problem, const Config& config) {
  const auto tile = config.as<GpuTile>();
  Launches launches = one_launch(GpuProductWriter(problem, tile).write());
  if (tile.parts > 1)
    launches.push_back(add_parts(problem, tile.parts, accumulator_of(problem.graph.dtype(problem.cluster.op()))));
  return launches;
}

}  // namespace

const Family gpu_product_family{"gpu_product", gpu_tile_knobs, gpu_tile_candidates, gpu_tile_usage, emit_gpu_product};

}  // namespace tfc::compiler
