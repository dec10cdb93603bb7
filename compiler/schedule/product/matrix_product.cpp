#include "compiler/schedule/product/matrix_product.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "compiler/ir/tile_ops.h"

namespace tfc::compiler {

using namespace ir;

MatrixProduct::MatrixProduct(const Problem& problem, const MatrixTile& knobs)
    : tile(knobs),
      grid(ProductSizes(problem.graph, problem.cluster.op()), tile.rows,
           tile.columns / (std::ssize(problem.operands) - 1), tile.parts),
      problem_(problem) {
  const MatrixFields dtypes = matrix_fields(problem.graph, problem.cluster.op(), problem.target).value();
  for (const OperandLayout& layout : problem.operands)
    operands.emplace_back(problem, layout, layout.is_left ? dtypes.left : dtypes.right,
                          (layout.is_left ? tile.packs_left : tile.packs_right) != 0);
  steps = ceil_div(grid.sizes.k, line_words * 4 / size_of(dtypes.left));
  accumulator = matrix_accumulator(dtypes.left);
}

void MatrixProduct::for_each_tile(const Problem& problem, int groups_per_processor,
                                  FunctionRef<void(MatrixTile)> visit) {
  if (!matrix_fields(problem.graph, problem.cluster.op(), problem.target)) return;
  const ProductSizes sizes(problem.graph, problem.cluster.op());
  const int products = static_cast<int>(problem.operands.size()) - 1;
  constexpr int smallest = panel_lines, largest = 256, most_sums = 128 * 256;
  // A tile is never twice as long as it needs to be.
  const auto longest = [&](double extent) { return std::clamp<double>(2 * extent - 1, smallest, largest); };
  const double m = problem.pattern.number(sizes.m), n = problem.pattern.number(sizes.n);
  for (const auto& [packs_left, packs_right] : {std::pair{0, 0}, {1, 0}, {0, 1}, {1, 1}}) {
    MatrixTile tile{.rows = smallest,
                    .columns = smallest * products,
                    .stages = 0,
                    .parts = 1,
                    .packs_left = packs_left,
                    .packs_right = packs_right,
                    .finishers = 0};
    const MatrixProduct product(problem, tile);
    const std::vector<MatrixOperand>& operands = product.operands;
    if (!std::ranges::all_of(operands, &MatrixOperand::is_worth_trying)) continue;
    // The right operands of two products are multiplied as one tile.
    if (operands[1].is_depth_major() != operands.back().is_depth_major()) continue;
    for (const int rows : powers_of_two(smallest, longest(m))) {
      for (const int columns : powers_of_two(smallest, longest(n))) {
        if (columns * products > largest || rows * columns * products > most_sums) continue;
        tile.rows = rows;
        tile.columns = columns * products;
        for (const int parts : part_counts(problem, TileGrid(sizes, rows, columns), product.steps_of_a_part(),
                                           groups_per_processor * problem.target.machine.processors)) {
          tile.parts = parts;
          visit(tile);
        }
      }
    }
  }
}

int64_t MatrixProduct::start_of(size_t operand) const {
  return operand == 0 ? 0 : (grid.rows + grid.columns * static_cast<int64_t>(operand - 1)) * line_words;
}

DType MatrixProduct::staged_dtype() const {
  const DType result = problem_.graph.dtype(problem_.cluster.op());
  return is_half(result) ? result : accumulator;
}

/// In words. The padding makes the eight rows that a subgroup writes together start in different banks.
int64_t MatrixProduct::staged_pitch() const { return (tile.columns + 8) * size_of(staged_dtype()) / 4; }

int64_t MatrixProduct::staged_words() const { return tile.parts == 1 ? tile.rows * staged_pitch() : 0; }

std::vector<int64_t> MatrixProduct::fields() const {
  return {static_cast<int64_t>(operands[0].fields()), static_cast<int64_t>(operands[1].fields())};
}

double MatrixProduct::steps_of_a_part() const {
  const double depth = static_cast<double>(line_words) * 4 / size_of(operands[0].fields());
  return std::ceil(problem_.pattern.number(grid.sizes.k) / depth / tile.parts);
}

/// A step takes as long in any dtype, since narrower fields are multiplied faster.
double MatrixProduct::flops_of_a_step() const { return 2.0 * tile.rows * tile.columns * panel_lines; }

double MatrixProduct::bytes_of_a_step() const {
  const double rows = std::min<double>(problem_.pattern.number(grid.sizes.m), tile.rows);
  const double columns = std::min(problem_.pattern.number(grid.sizes.n), static_cast<double>(grid.columns));
  return (rows + columns * static_cast<double>(operands.size() - 1)) * line_words * 4;
}

bool MatrixProduct::epilogue_loads() const {
  const auto varies_down = [](const MemoryAccess& access) {
    return !access.is_store &&
           std::ranges::any_of(std::span(access.strides).subspan(1), [](double s) { return s != 0; });
  };
  return std::ranges::any_of(problem_.pattern.accesses, varies_down);
}

int64_t MatrixProduct::finished_together() const {
  constexpr int64_t short_code = 24, long_code = 100;
  const int64_t code = problem_.pattern.code();
  if (code <= short_code) return 32;
  return code <= long_code ? 16 : 8;
}

FinishingLayout MatrixProduct::finishing_layout(int threads) const {
  int64_t vector = 16 / size_of(staged_dtype());
  while (!divides(vector, grid.sizes.n)) vector /= 2;
  return {grid, threads, vector};
}

bool MatrixProduct::can_finish_with(int threads) const {
  return !has_totals(problem_) || suits_totals(finishing_layout(threads));
}

Usage MatrixProduct::finishing_usage(int threads) const {
  Usage usage = usage_of_tiles(problem_, threads, static_cast<double>(grid.rows), static_cast<double>(grid.columns));
  usage.instructions += instructions_for_totals(problem_, finishing_layout(threads));
  return with_partial_sums(problem_, usage, grid);
}

Usages MatrixProduct::with_other_launches(const Usage& usage, int finishing_threads) const {
  Usages all;
  for (const MatrixOperand& operand : operands)
    if (operand.is_packed()) all.push_back(operand.packing_usage());
  all.push_back(usage);
  if (tile.parts > 1) all.push_back(add_parts_usage(problem_, tile.parts));
  return joined(std::move(all), usage_of_totals(problem_, finishing_layout(finishing_threads)));
}

Launches MatrixProduct::with_other_launches(Launch launch, int finishing_threads) const {
  Launches all;
  for (const MatrixOperand& operand : operands)
    if (operand.is_packed()) all.push_back(operand.pack());
  const int packed = static_cast<int>(all.size());
  all.push_back(std::move(launch));
  if (tile.parts > 1) all.push_back(add_parts(problem_, tile.parts, grid.sizes.accumulator, packed));
  std::ranges::move(finish_totals(problem_, finishing_layout(finishing_threads), packed), std::back_inserter(all));
  return all;
}

void MatrixProduct::bind(ElementEmitter& e, bool may_map) {
  int packed = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i].bind(e, packed, lines_of(i), may_map && operands[i].has_map());
    packed += operands[i].is_packed();
  }
}

MatrixOperand::Tile MatrixProduct::tile_of(size_t operand, const Buffer& ring, const Size& stage, const ProductTile& at,
                                           const Size& step) const {
  return {ring, stage * stage_words() + start_of(operand), at.member, operand == 0 ? at.first_row : at.first_column,
          step};
}

void MatrixProduct::store_sums(const PartialSums& partial, const ProductTile& at,
                               const std::vector<SumPair>& pairs) const {
  for (const SumPair& pair : pairs) {
    const Size product = floor_div(pair.column, grid.columns), column = mod(pair.column, grid.columns);
    const Point first = at.result(pair.row, column), second = at.result(pair.row, column + 1);
    partial.store(at, product, first, pair.first);
    partial.store(at, product, second, pair.second);
  }
}

void MatrixProduct::stage_sums(ElementEmitter& e, const Buffer& staged, const std::vector<SumPair>& pairs) const {
  const DType dtype = staged_dtype();
  for (const SumPair& pair : pairs) {
    const Values sums{e.b.cast(pair.first, dtype), e.b.cast(pair.second, dtype)};
    const Size start = pair.row * staged_pitch();
    if (is_half(dtype)) {
      e.store(staged, {start + floor_div(pair.column, 2), no_value}, packed_word(e.b, sums));
      continue;
    }
    for (int i : {0, 1}) e.store(staged, {start + pair.column + i, no_value}, e.b.bitcast(sums[i], u32));
  }
}

Value MatrixProduct::staged_sum(ElementEmitter& e, const Buffer& staged, const Size& row, const Size& column) const {
  const DType dtype = staged_dtype();
  if (!is_half(dtype)) return e.b.bitcast(e.load(staged, row * staged_pitch() + column), dtype);
  const Value word = e.load(staged, row * staged_pitch() + floor_div(column, 2));
  const Value shift = e.b.cast(e.number(mod(column, 2) * 16, i32), u32);
  return e.b.bitcast(e.b.cast(e.b.apply(Op::shr, word, shift), u16), dtype);
}

void MatrixProduct::finish_staged(ElementEmitter& e, const Buffer& staged, const ProductTile& at, const Size& thread,
                                  int threads) const {
  const FinishingLayout layout = finishing_layout(threads);
  const int64_t vector = layout.vector, per_row = layout.threads_per_row();
  const TileTotals totals(e, problem_, layout, at, thread);
  // Each vector needs registers for its address and mask, which limits the unrolling where vectors are short.
  constexpr int64_t most_vectors = 8;
  const int64_t unroll = std::min({finished_together() / vector, most_vectors, grid.rows * per_row / threads});
  const Size rows = divides(grid.rows, grid.sizes.m) ? grid.rows : min(grid.sizes.m - at.first_row, grid.rows);
  const auto finish_round = [&](const Size& round, Values column_totals) {
    Points points;
    std::vector<std::pair<Size, Size>> places;
    for (int64_t i = 0; i < unroll; ++i) {
      const Size place = (round * unroll + i) * threads + thread;
      for (int64_t k = 0; k < vector; ++k) {
        const auto& [row, column] = places.emplace_back(floor_div(place, per_row), mod(place, per_row) * vector + k);
        points.push_back(at.result(row, column));
      }
    }
    Values sums;
    for (int64_t product = 0; product + 1 < std::ssize(operands); ++product)
      for (const auto& [row, column] : places)
        sums.push_back(staged_sum(e, staged, row, column + product * grid.columns));
    provide_products(e, problem_.cluster, points, sums);
    for (size_t i = 0; i < places.size(); i += vector)
      column_totals = totals.add(places[i].first, places[i].second, column_totals);
    emit_items(e, problem_.cluster, points);
    return column_totals;
  };
  totals.publish(e.repeat(ceil_div(rows * per_row, threads * unroll), totals.initial(), finish_round, 1));
}

std::string MatrixProduct::name(std::string_view instruction) const {
  const DType dtype = operands[0].fields();
  return product_name(grid, fmt::format("{}, by {} on {}", operands.size() > 2 ? " of two products" : "", instruction,
                                        dtype == f32 ? "tf32" : name_of(dtype)));
}

}  // namespace tfc::compiler
