#include "compiler/schedule/product/product.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/schedule/cooperation.h"
#include "compiler/schedule/traffic.h"

namespace tfc::compiler {

using namespace ir;

namespace {

/// The bytes of all buffers from which the operands are computed.
double operand_bytes(const Problem& problem) {
  std::set<Value> buffers;
  for (const Item& item : problem.cluster.items)
    if (problem.graph[item.op].op == Op::contract)
      for (const Survey::Read& read : item.survey.reads) buffers.insert(read.value);
  double bytes = 0;
  for (Value v : buffers)
    bytes += problem.pattern.number(problem.graph.type(v).numel()) * size_of(problem.graph.dtype(v));
  return bytes;
}

double partial_bytes(const Problem& problem, int64_t parts) {
  const double products = static_cast<double>(problem.operands.size() - 1);
  const DType accumulator = accumulator_of(problem.graph.dtype(problem.cluster.op()));
  return problem.pattern.columns * products * static_cast<double>(parts * size_of(accumulator));
}

/// How the launch that adds up the parts shares out its elements.
struct AddingLayout {
  static constexpr int gpu_threads = 128, cpu_elements = 4096, unroll = 32, fewest_parts_per_thread = 8;

  AddingLayout(const TargetInfo& target, int64_t parts)
      : threads(target.is_gpu ? gpu_threads : target.subgroup_size),
        threads_per_element(target.is_gpu ? power_of_two(parts / fewest_parts_per_thread, 1, target.subgroup_size / 2)
                                          : 1),
        elements(target.is_gpu ? threads / threads_per_element : cpu_elements) {}

  int threads;
  /// With many parts there are few elements, so neighbouring lanes share one. Lane i of n adds parts i, i + n, and so
  /// on.
  int threads_per_element;
  int64_t elements;  ///< How many one group finishes.
};

}  // namespace

ProductSizes::ProductSizes(const Graph& graph, Value contract)
    : batch(product(head(graph.shape(contract), graph.rank(contract) - 2))),
      m(graph.shape(contract)[graph.rank(contract) - 2]),
      n(graph.shape(contract).back()),
      k(graph.shape(graph[contract].args[0]).back()),
      accumulator(accumulator_of(graph.dtype(contract))) {}

TileGrid::TileGrid(const ProductSizes& product, int64_t tile_rows, int64_t tile_columns, int64_t depth_parts)
    : sizes(product),
      rows(tile_rows),
      columns(tile_columns),
      parts(depth_parts),
      down(ceil_div(sizes.m, rows)),
      across(ceil_div(sizes.n, columns)),
      count(sizes.batch * down * across * parts) {}

ProductTile::ProductTile(ElementEmitter& e, const TileGrid& grid, const Size& number) : e_(e), grid_(grid) {
  const Size each = grid.down * grid.across;
  const Sizes index = unflatten(number, Sizes{grid.parts, grid.sizes.batch, each});
  part = e.trusted(index[0], grid.parts).index;
  member = e.trusted(index[1], grid.sizes.batch).index;
  const Size place = e.trusted(index[2], each).index;
  Size row = floor_div(place, grid.across), column = mod(place, grid.across);
  // A GPU numbers its tiles column by column within bands of 16 rows of tiles. The tiles in flight together then form a
  // block, and share both operands in the cache.
  constexpr int64_t band = 16;
  if (e.target.is_gpu && grid.down != 1 && e.graph.typical(grid.across) > band / 2) {
    const Size top = floor_div(place, grid.across * band) * band, within = mod(place, grid.across * band);
    const Size height = clamp(grid.down - top, 1, band);
    row = top + mod(within, height);
    column = floor_div(within, height);
  }
  first_row = e.trusted(row, grid.down).index * grid.rows;
  first_column = e.trusted(column, grid.across).index * grid.columns;
}

ProductTile::Stretch ProductTile::stretch(const Size& steps) const {
  if (grid_.parts == 1) return {0, steps};
  const Size each = ceil_div(steps, grid_.parts), first = part * each;
  return {first, each * grid_.parts == steps ? each : clamp(steps - first, 0, each)};
}

Point ProductTile::row_of_all(const Size& row) const {
  const Point down = e_.bounded(first_row + row, grid_.sizes.m);
  return {member * grid_.sizes.m + down.index, down.mask};
}

Point ProductTile::column_of_all(const Size& column) const {
  Point across{0, no_value};
  e_.b.outside(e_.depth_of(first_column + column), [&] { across = e_.bounded(first_column + column, grid_.sizes.n); });
  return across;
}

Point ProductTile::result(const Size& row, const Size& column) const {
  const Point across = column_of_all(column), down = row_of_all(row);
  return {down.index * grid_.sizes.n + across.index, e_.both(down.mask, across.mask)};
}

Point ProductTile::in_transpose(const Size& row, const Size& column) const {
  const Point across = column_of_all(column), down = row_of_all(row);
  return {across.index * grid_.sizes.batch * grid_.sizes.m + down.index, e_.both(down.mask, across.mask)};
}

Size ProductTile::start_of_row(const Size& row) const {
  return (member * grid_.sizes.m + e_.trusted(first_row + row, grid_.sizes.m).index) * grid_.sizes.n;
}

CopyingThread::CopyingThread(ElementEmitter& e, const Size& thread, int64_t threads, int64_t threads_per_line) {
  e.b.outside(e.depth_of(thread), [&] {
    line = e.index_here(floor_div(thread, threads_per_line), threads / threads_per_line);
    place = e.index_here(mod(thread, threads_per_line), threads_per_line);
  });
}

Size in_runs(ElementEmitter& e, const OperandLayout& operand, const Size& position, int64_t unit) {
  const bool has_fixed_runs = operand.run && operand.run->is_constant();
  if (!has_fixed_runs || !divides(unit, *operand.run) || *operand.run == unit) return position;
  const int64_t length = operand.run->constant() / unit;
  Size rewritten;
  e.b.outside(e.depth_of(position), [&] {
    const Size run = floor_div(position, length);
    rewritten = e.index_here(run, run.range().max + 1) * length + e.index_here(mod(position, length), length);
  });
  return rewritten;
}

Value operand_element(ElementEmitter& e, const OperandLayout& operand, const Size& member, const Size& index,
                      const Size& depth, DType dtype) {
  const Sizes shape = tail(e.graph.shape(operand.value), e.graph.rank(operand.value) - 2);
  const Size &row = operand.is_left ? index : depth, &column = operand.is_left ? depth : index;
  Point down{0, no_value}, across{0, no_value};
  e.b.outside(e.depth_of(row), [&] { down = e.bounded(row, shape[0]); });
  e.b.outside(e.depth_of(column), [&] { across = e.bounded(column, shape[1]); });
  const Value inside = e.both(down.mask, across.mask);
  if (e.b.graph().constant(inside) == Bits{0}) return e.b.constant(dtype, 0);
  Value value = e.at(operand.value, (member * shape[0] + down.index) * shape[1] + across.index);
  // This undoes a widening, so that what is left may be a load, which needs no further mask.
  if (size_of(dtype) < size_of(e.b.dtype(value))) value = e.b.cast(value, dtype);
  return e.b.cast(e.masked(inside, value, e.b.constant(e.b.dtype(value), 0)), dtype);
}

std::optional<Access> as_chunk(const Graph& kernel, const Values& elements) {
  if (!std::ranges::all_of(elements, [&](Value v) { return loads_from_memory(kernel, v); })) return std::nullopt;
  const Access first(kernel, elements[0]);
  const auto count = std::ssize(elements);
  for (int64_t i = 0; i < count; ++i) {
    const Access next(kernel, elements[i]);
    const bool has_same_base = next.buffer == first.buffer && next.index == first.index;
    if (!has_same_base || next.mask != first.mask || next.offset != first.offset + i) return std::nullopt;
  }
  return first.alignment % count == 0 && first.offset % count == 0 ? std::optional(first) : std::nullopt;
}

Value packed_word(Builder& b, const Values& elements) {
  const int bytes = size_of(b.dtype(elements[0]));
  Value word = b.constant(u32, 0);
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    const Value field = b.cast(b.bitcast(elements[i], unsigned_of_size(bytes)), u32);
    word = b.apply(Op::bit_or, word, b.apply(Op::shl, field, b.integer(u32, i * 8 * bytes)));
  }
  return word;
}

Value multiply_add(Builder& b, Value x, Value y, Value sum) {
  return is_float(b.dtype(sum)) ? b.apply(Op::fma, {x, y, sum}) : b.apply(Op::add, b.apply(Op::mul, x, y), sum);
}

void provide_products(ElementEmitter& e, const Cluster& cluster, const Points& points, const Values& sums) {
  size_t next = 0;
  for (Value product : products_of(e.graph, cluster))
    for (const Point& point : points) e.provide(product, point.index, e.b.cast(sums[next++], e.graph.dtype(product)));
}

void finish_products(ElementEmitter& e, const Cluster& cluster, const Points& points, const Values& sums) {
  provide_products(e, cluster, points, sums);
  emit_items(e, cluster, points);
}

PartialSums::PartialSums(ElementEmitter& e, const Cluster& cluster, const TileGrid& grid)
    : e_(e), products_(std::ssize(products_of(e.graph, cluster))), elements_(cluster.columns), buffer_{} {
  if (grid.parts > 1) buffer_ = e.scratch(grid.sizes.accumulator, elements_ * products_ * grid.parts);
}

void PartialSums::store(const ProductTile& tile, const Size& product, const Point& at, Value sum) const {
  const Size position = (tile.part * products_ + product) * elements_ + at.index;
  e_.store(buffer_, {position, at.mask}, e_.b.cast(sum, e_.b.dtype(buffer_.value)));
}

Launch add_parts(const Problem& problem, int64_t parts, DType accumulator, int scratch) {
  const Cluster& cluster = problem.cluster;
  const AddingLayout layout(problem.target, parts);
  const int64_t products = std::ssize(problem.operands) - 1;
  ElementEmitter e(problem.context, layout.threads, cluster.ops());
  const Size all = cluster.columns, groups = ceil_div(all, layout.elements);
  const Buffer partial{e.argument({KernelArgument::Kind::inherited, scratch}, Type::buffer(accumulator)),
                       all * products * parts};
  const int threads_per_element = layout.threads_per_element;
  const Size place = mod(e.thread(), threads_per_element);
  const Sweep own{all, e.group(groups) * layout.elements, layout.elements, floor_div(e.thread(), threads_per_element),
                  layout.threads / threads_per_element};
  sweep(e, own, [&](const Points& at) {
    const auto add_part = [&](const Size& round, Values totals) {
      const Point part = e.bounded(round * threads_per_element + place, parts, at[0].mask);
      for (int64_t i = 0; i < products; ++i)
        totals[i] =
            e.b.apply(Op::add, totals[i], e.load(partial, (part.index * products + i) * all + at[0].index, part.mask));
      return totals;
    };
    const Values zeros(products, e.b.constant(accumulator, 0));
    Values totals = e.repeat(ceil_div(parts, threads_per_element), zeros, add_part,
                             problem.target.is_gpu ? AddingLayout::unroll : 0);
    if (threads_per_element == 1) return finish_products(e, cluster, at, totals);
    const auto add = [&](const Values& own, const Values& other) {
      return Values{e.b.apply(Op::add, own[0], other[0])};
    };
    for (Value& total : totals) total = combine_neighbours(e, {total}, threads_per_element, add)[0];
    finish_products(e, cluster, {e.confined({at[0].index, e.both(at[0].mask, e.equal(place, 0))})}, totals);
  });
  Launch launch = e.finish(groups, "contraction: sum of its parts");
  launch.bytes = all * products * (parts + 1) * size_of(accumulator);
  return launch;
}

Usage add_parts_usage(const Problem& problem, int64_t parts) {
  const AddingLayout layout(problem.target, parts);
  const double lanes = problem.target.subgroup_size, count = static_cast<double>(parts) / layout.threads_per_element;
  const double rounds = static_cast<double>(layout.elements * layout.threads_per_element) / layout.threads;
  Usage usage =
      traffic(problem.pattern, problem.target, {.lanes = {{1, lanes, true}}, .own = {}, .loops = {{lanes, rounds}}});
  usage.groups = std::ceil(problem.pattern.columns / static_cast<double>(layout.elements));
  usage.threads = layout.threads;
  usage.bytes += partial_bytes(problem, parts);
  usage.instructions += 3 * count * rounds;
  usage.transactions += count * rounds;
  usage.waits += std::ceil(count / AddingLayout::unroll);
  return usage;
}

std::vector<int> part_counts(const Problem& problem, const TileGrid& grid, double steps, double resident_groups) {
  constexpr double fewest_steps = 2;
  const double tiles = std::max(problem.pattern.number(grid.count), 1.0);
  const int most = static_cast<int>(std::min(resident_groups / tiles, steps / fewest_steps));
  std::vector<int> counts{1};
  for (const int parts : {most / 4, most / 2, most})
    if (parts > counts.back()) counts.push_back(parts);
  // Tiles that fill just over half of the machine leave the rest idle. In three parts they nearly fill two waves.
  const bool thirds_fit_two_waves = most == 1 && 3 * tiles <= 2 * resident_groups;
  if (thirds_fit_two_waves && steps >= 3 * fewest_steps) counts.push_back(3);
  return counts;
}

Usage usage_of_tiles(const Problem& problem, int threads, double rows, double columns) {
  const AccessPattern& pattern = problem.pattern;
  const ProductSizes sizes(problem.graph, problem.cluster.op());
  const double m = std::max(pattern.number(sizes.m), 1.0), n = std::max(pattern.number(sizes.n), 1.0);
  const double across = std::min<double>(problem.target.subgroup_size, n);
  Usage usage = traffic(pattern, problem.target,
                        {.lanes = {{1, across}},
                         .own = {},
                         .loops = {{across, std::ceil(std::min(rows, m) * std::min(columns, n) / threads)}},
                         .counted = {n, m * n}});
  usage.groups = std::max(pattern.number(sizes.batch), 1.0) * std::ceil(m / rows) * std::ceil(n / columns);
  usage.threads = threads;
  usage.waits = std::min(usage.waits, 2.0);
  usage.bytes += operand_bytes(problem);
  return usage;
}

Usage with_partial_sums(const Problem& problem, Usage usage, const TileGrid& grid) {
  if (grid.parts == 1) return usage;
  const double stores = static_cast<double>(grid.rows * grid.columns) / usage.threads;
  return {.groups = usage.groups * static_cast<double>(grid.parts),
          .threads = usage.threads,
          .bytes = operand_bytes(problem) + partial_bytes(problem, grid.parts),
          .instructions = 2 * stores,
          .transactions = 2 * stores};
}

std::string product_name(const TileGrid& grid, std::string_view method) {
  const std::string name = fmt::format("contraction: tiles of {} by {}{}", grid.rows, grid.columns, method);
  return grid.parts == 1 ? name : fmt::format("{}, depth in {} parts", name, grid.parts);
}

}  // namespace tfc::compiler
