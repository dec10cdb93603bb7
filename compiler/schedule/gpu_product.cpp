// Slices of both operands go through group memory, and each thread keeps 4 by 4 sums in registers. A small result gets
// small tiles, whose threads share out the depth. The next slice is on its way while this one is multiplied.

#include <fmt/core.h>

#include <algorithm>

#include <cmath>
#include "compiler/schedule/families.h"
#include "compiler/schedule/product.h"

namespace tfc::compiler {
namespace {

using namespace ir;

constexpr int threads = 256;
constexpr int64_t side = 4;

/// A slice of one operand in group memory. It keeps the operand's own order, so that copying it needs no transposition.
struct Slice {
  int64_t length, depth;
  bool runs_along_depth;
  Buffer memory{};

  int64_t pitch() const { return (runs_along_depth ? depth : length) + side; }
  int64_t elements() const { return (runs_along_depth ? length : depth) * pitch(); }
  Size place(const Size& index, const Size& p) const {
    return runs_along_depth ? index * pitch() + p : p * pitch() + index;
  }
  /// The k-th of the indices whose sums a thread keeps. Either way, neighbouring threads read different banks.
  Size index_of(const Size& thread, int64_t k) const {
    return runs_along_depth ? thread + k * (length / side) : thread * side + k;
  }

  /// Calls `visit` on the index and depth of each element that this thread copies.
  void for_each_copied(const Size& thread, FunctionRef<void(const Size&, const Size&)> visit) const {
    const int64_t in_a_line = (runs_along_depth ? depth : length) / side;
    for (int64_t round = 0; round < length * depth / (side * threads); ++round) {
      const Size line = floor_div(thread, in_a_line) + round * (threads / in_a_line);
      for (int64_t k = 0; k < side; ++k) {
        const Size along = mod(thread, in_a_line) * side + k;
        runs_along_depth ? visit(line, along) : visit(along, line);
      }
    }
  }
};

struct GpuTile {
  int rows, columns, depth;

  /// Sets of threads that each have sums for the whole tile, and share out the depth.
  int64_t planes() const { return threads * side * side / (int64_t{rows} * columns); }
};
constexpr const char* gpu_tile_knobs[] = {"rows", "columns", "depth"};

Configs gpu_tile_candidates(const Problem& problem) {
  const double k = problem.pattern.number(ProductSizes(problem.graph, problem.cluster.op()).k);
  Configs all;
  for (const int rows : {64, 32, 16}) {
    for (const int columns : {64, 32, 16}) {
      // Each thread copies whole vectors of both slices, and multiplies at least one.
      const int64_t planes = GpuTile{rows, columns, 0}.planes();
      const auto shallowest = static_cast<int>(std::max(side * threads / std::min(rows, columns), side * planes));
      const double deepest = std::min(2 * k - 1, 2048.0 / std::max(rows, columns));
      for (const int depth : powers_of_two(shallowest, std::max<double>(shallowest, deepest)))
        all.push_back(Config::of(gpu_product_family, GpuTile{rows, columns, depth}));
    }
  }
  return all;
}

Usages gpu_tile_usage(const Problem& problem, const Config& config) {
  const auto tile = config.as<GpuTile>();
  const ProductSizes sizes(problem.graph, problem.cluster.op());
  const double bytes = size_of(sizes.accumulator), slices = std::ceil(problem.pattern.number(sizes.k) / tile.depth);
  const double copied = 1.0 * (tile.rows + tile.columns) * tile.depth / threads;
  const double products = 1.0 * tile.rows * tile.columns * tile.depth / threads;
  Usage usage = usage_of_tiles(problem, threads, tile.rows, tile.columns);
  usage.instructions += slices * (products * 1.125 + copied * operand_cost(problem) + 10) + 2 * side * side;
  usage.transactions += slices * (products / 4 + 2 * copied) + 2 * side * side;
  usage.cache_bytes += slices * copied * problem.target.subgroup_size * bytes;
  usage.chains = side;
  usage.waits += slices / 2 + 1;  // A slice is on its way while the one before is multiplied.
  usage.steps += 6 * slices + 4;
  usage.barriers = 2 * slices;
  usage.registers = (3 * side * side + copied) * bytes / 4;
  usage.code += products + 2 * copied * operand_cost(problem);
  const double slices_bytes = ((tile.rows + tile.columns + 2.0 * side) * (tile.depth + 1.0 * side)) * bytes;
  usage.group_bytes = slices_bytes + threads * side * side * bytes;
  return {usage};
}

Launches emit_gpu_product(const Problem& problem, const Config& config) {
  const Context& context = problem.context;
  const Cluster& cluster = problem.cluster;
  const Graph& graph = context.graph;
  const ProductSizes sizes(graph, cluster.op());
  const auto chosen = config.as<GpuTile>();
  const int64_t rows = chosen.rows, columns = chosen.columns, depth = chosen.depth, planes = chosen.planes();

  Evaluator e(context, threads, cluster.ops());
  ProductTile tile(e, cluster, rows, columns);
  const Values& operands = graph[cluster.op()].args;
  Slice left{rows, depth, is_row_major(context, operands[0])},
      right{columns, depth, !is_row_major(context, operands[1])};
  for (Slice* slice : {&left, &right})
    slice->memory = e.new_buffer(Op::group_buffer, sizes.accumulator, slice->elements());
  const Size thread = e.thread();
  const Sizes own = unflatten(thread, Sizes{planes, rows / side, columns / side});

  const auto fetch = [&](const Size& slice) {
    Values values;
    left.for_each_copied(thread,
                         [&](const Size& row, const Size& p) { values.push_back(tile.left(row, slice * depth + p)); });
    right.for_each_copied(
        thread, [&](const Size& column, const Size& p) { values.push_back(tile.right(slice * depth + p, column)); });
    return values;
  };
  const auto multiply = [&](const Size& round, Values sums) {
    Values a, b;
    for (int64_t k = 0; k < side * side; ++k) {
      const Size p = (round * planes + own[0]) * side + k / side;
      a.push_back(e.load(left.memory, left.place(left.index_of(own[1], k % side), p)));
      b.push_back(e.load(right.memory, right.place(right.index_of(own[2], k % side), p)));
    }
    for (int64_t p = 0; p < side; ++p)
      for (int64_t k = 0; k < side * side; ++k)
        sums[k] = tile.multiply_add(a[p * side + k / side], b[p * side + k % side], sums[k]);
    return sums;
  };
  const Size slices = ceil_div(sizes.k, depth);
  const auto step = [&](const Size& slice, const Values& carries) {
    size_t next = side * side;
    for (const Slice* to : {&left, &right})
      to->for_each_copied(thread, [&](const Size& index, const Size& p) {
        e.store(to->memory, {to->place(index, p), no_value}, carries[next++]);
      });
    e.barrier();
    const Values ahead = slices == 1 ? tail(carries, side * side) : fetch(slice + 1);
    const int64_t rounds = depth / (side * planes);
    const Values sums = e.repeat(rounds, head(carries, side * side), multiply, static_cast<int>(rounds));
    e.barrier();
    return joined(sums, ahead);
  };
  const Values sums = e.repeat(slices, joined(Values(side * side, e.b.constant(sizes.accumulator, 0)), fetch(0)), step);

  // The sums change hands, so that planes are added up and the result is written in whole lines.
  const Buffer found = e.new_buffer(Op::group_buffer, sizes.accumulator, planes * rows * columns);
  for (int64_t k = 0; k < side * side; ++k)
    e.store(found,
            {(own[0] * rows + left.index_of(own[1], k / side)) * columns + right.index_of(own[2], k % side), no_value},
            sums[k]);
  e.barrier();
  const int64_t each = rows * columns / threads, vector = std::min(each, side);
  for_each(e, each / vector, [&](const Size& round) {
    Points points;
    Values totals(vector, no_value);
    const Size first = (round * threads + thread) * vector;
    for (int64_t k = 0; k < vector; ++k)
      points.push_back(tile.result(floor_div(first + k, columns), mod(first + k, columns)));
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t k = 0; k < vector; ++k) {
        const Value part = e.load(found, plane * rows * columns + first + k);
        totals[k] = plane == 0 ? part : e.b.apply(Op::add, totals[k], part);
      }
    }
    tile.finish(points, totals);
  });
  return one_launch(e.finish(tile.groups, fmt::format("contraction: tiles of {} by {}", rows, columns)));
}

}  // namespace

const Family gpu_product_family{"gpu_product", gpu_tile_knobs, gpu_tile_candidates, gpu_tile_usage, emit_gpu_product};

}  // namespace tfc::compiler
