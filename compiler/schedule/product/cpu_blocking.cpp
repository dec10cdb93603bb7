// The candidates for a CPU's product, and what each uses.

#include "compiler/schedule/product/cpu_blocking.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/op_views.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/product/cpu_packing.h"

namespace tfc::compiler {
namespace {

using namespace ir;

constexpr const char* blocking_knobs[] = {"rows",  "columns",         "register_rows", "register_vectors",
                                          "swaps", "packs_broadcast", "packs_vectors", "keeps_vectors"};

/// Limits on a slice and on a tile's sides, so that what a group packs fits a core's L2 cache.
constexpr int64_t deepest_slice = 256, most_rows = 264, most_columns = 512;

std::optional<DType> dot_fields_for(const TargetInfo& target, DType result, DType left, DType right) {
  const auto has = [&](DType fields) { return std::ranges::count(target.dot_fields, fields) > 0; };
  if (left == bf16 && right == bf16 && accumulator_of(result) == f32 && has(bf16)) return bf16;
  if (!is_integer(result) || size_of(result) > 4) return std::nullopt;
  if (left == i8 && right == i8 && has(i8)) return i8;
  const auto is_byte = [](DType dtype) { return dtype == i8 || dtype == u8; };
  if (is_byte(left) && is_byte(right) && has(u8)) return u8;
  // A sum that wraps at 16 bits does not depend on whether its terms have a sign.
  const auto fits_i16 = [&](DType dtype) { return promote(dtype, i16) == i16 || size_of(result) <= 2; };
  return fits_i16(left) && fits_i16(right) && has(i16) ? std::optional<DType>(i16) : std::nullopt;
}

/// Splits the depth where the result has too few tiles for the machine. The parts decide the order of each sum, so
/// their number follows the target's nominal processors, and not this machine's cores.
int64_t parts_for(const Problem& problem, const ProductSizes& sizes) {
  constexpr int64_t shortest_part = 8 * deepest_slice, tile = most_rows / 2;
  const auto typical = [&](const Size& size) { return std::max<int64_t>(problem.graph.typical(size), 1); };
  const int64_t tiles = typical(sizes.batch) * typical(ceil_div(sizes.m, tile)) * typical(ceil_div(sizes.n, tile));
  return std::max<int64_t>(std::min(typical(sizes.k) / shortest_part, problem.target.processors / 2 / tiles), 1);
}

/// Doubles the count, but first makes an odd one even: 1, 2, 4, 8 or 3, 4, 8.
int64_t next_piece_count(int64_t pieces) { return pieces % 2 == 1 && pieces > 1 ? pieces + 1 : pieces * 2; }

/// The tile lengths, in multiples of `unit`, that cut `extent` evenly. They go from the fewest pieces that `longest`
/// allows up to `most_pieces`.
std::vector<int> tile_lengths(int64_t extent, int64_t unit, int64_t longest, double most_pieces) {
  std::vector<int> lengths;
  const int64_t fewest = round_up(extent, longest) / longest;
  for (int64_t pieces = fewest; pieces == fewest || static_cast<double>(pieces) <= most_pieces;
       pieces = next_piece_count(pieces)) {
    const auto length = static_cast<int>(round_up(round_up(extent, pieces) / pieces, unit));
    if (lengths.empty() || length < lengths.back()) lengths.push_back(length);
  }
  return lengths;
}

/// The instructions that it takes to pack one vector of an operand. They do not overlap with the multiplications.
double packing_cost(const ProductSide& side, bool transposes, const CpuProduct& product, const Problem& problem) {
  constexpr double trip_to_cache = 3, finding_a_run = 8;
  const double lanes = problem.target.subgroup_size;
  double cost = (side.layout.instructions + trip_to_cache) * static_cast<double>(product.terms);
  if (transposes) cost += 2 * std::log2(lanes);
  if (!side.layout.run) return cost;
  const double run = std::max(problem.pattern.number(*side.layout.run), 1.0);
  return (cost * std::ceil(run / lanes) + finding_a_run) * lanes / run;
}

/// Whether the operand's rows lie a multiple of half a page apart. A panel then falls into one or two sets of the L1
/// cache, so each pass over it misses.
bool has_aliased_rows(const ProductSide& side) {
  constexpr int64_t aliased_bytes = 2048;
  if (!side.layout.stored) return false;
  const Sizes& strides = side.layout.stored->view.strides;
  const Size pitch = strides[strides.size() - (side.layout.is_row_major ? 2 : 1)] * size_of(side.layout.exact_dtype);
  return pitch != 0 && divides(aliased_bytes, pitch);
}

/// What one group uses for one step along the depth.
struct StepUsage {
  double instructions, loads;
};

StepUsage step_usage(const Problem& problem, const CpuProduct& product, const Blocking& blocking) {
  // Two units each start a multiply-add in every cycle, and each result takes four cycles. Fewer independent sums leave
  // them idle.
  constexpr double busy_sums = 8;
  // The extra instructions for each load from an operand that this call does not pack, whose rows may compete for the
  // cache's sets.
  constexpr double unpacked_broadcast = 0.05, unpacked_vector = 0.75, aliased_vector = 4, kept_vector = 0.1;
  const double lanes = problem.target.subgroup_size;
  const double height = blocking.register_rows, vectors = blocking.register_vectors;
  const double panels = blocking.rows / height * blocking.columns / (vectors * lanes);
  const ProductSide &broadcast = product.broadcast_side(blocking), &vector = product.vector_side(blocking);
  const double vector_in_place = has_aliased_rows(vector) ? aliased_vector : unpacked_vector;

  double instructions = panels * std::max(height * vectors, busy_sums);
  instructions += blocking.packs_broadcast
                      ? blocking.rows / lanes * packing_cost(broadcast, !broadcast.runs_along_depth(), product, problem)
                      : panels * height * unpacked_broadcast;
  instructions += blocking.packs_vectors
                      ? blocking.columns / lanes * packing_cost(vector, vector.runs_along_depth(), product, problem)
                      : panels * vectors * (blocking.keeps_vectors ? kept_vector : vector_in_place);
  return {instructions, panels * (height + vectors)};
}

double groups_of(const Problem& problem, const CpuProduct& product, const Blocking& blocking) {
  const auto count = [&](const Size& size) { return std::max(problem.pattern.number(size), 1.0); };
  return static_cast<double>(product.parts) * count(product.sizes.batch) *
         std::ceil(count(product.broadcast_side(blocking).extent) / blocking.rows) *
         std::ceil(count(product.vector_side(blocking).extent) / blocking.columns);
}

/// Gives the blocking the size of tile with which the busiest core does least.
Blocking with_best_tile(const Problem& problem, const CpuProduct& product, Blocking blocking) {
  const auto count = [&](const Size& size) { return static_cast<int64_t>(problem.pattern.number(size)); };
  const double cores = problem.target.machine.processors;
  const int width = blocking.register_vectors * problem.target.subgroup_size;
  const auto rows =
      tile_lengths(count(product.broadcast_side(blocking).extent), blocking.register_rows, most_rows, 4 * cores);
  const auto columns = tile_lengths(count(product.vector_side(blocking).extent), width, most_columns, 4 * cores);
  Blocking best = blocking;
  double least = INFINITY;
  for (const int tile_rows : rows) {
    for (const int tile_columns : columns) {
      blocking.rows = tile_rows;
      blocking.columns = tile_columns;
      const double waves = std::ceil(groups_of(problem, product, blocking) / cores);
      const double work = waves * step_usage(problem, product, blocking).instructions;
      if (work < least) {
        least = work;
        best = blocking;
      }
    }
  }
  return best;
}

Configs blocking_candidates(const Problem& problem) {
  const CpuProduct product(problem);
  const int lanes = problem.target.subgroup_size;
  const int registers = problem.target.registers / (size_of(product.accumulator) == 8 ? 2 : 1);
  Configs all;
  for (const int swaps : {0, 1}) {
    Blocking blocking{.rows = 0,
                      .columns = 0,
                      .register_rows = 0,
                      .register_vectors = 0,
                      .swaps = swaps,
                      .packs_broadcast = 1,
                      .packs_vectors = 1};
    const ProductSide &broadcast = product.broadcast_side(blocking), &vector = product.vector_side(blocking);
    const auto m = static_cast<int64_t>(problem.pattern.number(broadcast.extent));
    const auto n = static_cast<int64_t>(problem.pattern.number(vector.extent));
    const bool is_as_stored = broadcast.layout.exact_dtype == product.accumulator;
    const bool must_pack_broadcast = !broadcast.layout.stored || !broadcast.runs_along_depth() || !is_as_stored;
    const bool must_pack_vectors = !vector.layout.stored || vector.runs_along_depth() || product.fields;
    // With more rows than a tile has, packing is too small a share of the work to be worth a second copy in memory.
    const bool may_keep_vectors = m <= most_rows && is_constant(problem.context, vector);
    const int most_vectors = std::max(registers / 8, 1);
    for (int vectors = 1; vectors <= most_vectors; ++vectors) {
      const bool is_last_vector_empty = vectors > 1 && (vectors - 1) * lanes >= n;
      if (is_last_vector_empty) break;
      // The sums take three quarters of the registers, in as few panels as can be, all of one height.
      constexpr int most_pointers = 12;
      const int64_t highest = std::min(registers * 3 / 4 / vectors, most_pointers);
      const int64_t panels = round_up(m, highest) / highest;
      blocking.register_rows = static_cast<int>(round_up(m, panels) / panels);
      blocking.register_vectors = vectors;
      for (blocking.packs_broadcast = must_pack_broadcast; blocking.packs_broadcast < 2; ++blocking.packs_broadcast) {
        for (blocking.packs_vectors = must_pack_vectors; blocking.packs_vectors < 2; ++blocking.packs_vectors)
          all.push_back(Config::of(cpu_product_family, with_best_tile(problem, product, blocking)));
        if (!may_keep_vectors) continue;
        Blocking kept = blocking;
        kept.packs_vectors = 0;
        kept.keeps_vectors = 1;
        all.push_back(Config::of(cpu_product_family, with_best_tile(problem, product, kept)));
      }
    }
  }
  return all;
}

Usages blocking_usage(const Problem& problem, const Config& config) {
  const auto blocking = config.as<Blocking>();
  const CpuProduct product(problem);
  const int lanes = problem.target.subgroup_size;
  const double steps =
      std::ceil(problem.pattern.number(product.sizes.k) / static_cast<double>(product.terms * product.parts));
  const double tile_vectors = 1.0 * blocking.rows * blocking.columns / lanes;
  Usage usage = blocking.swaps ? usage_of_tiles(problem, lanes, blocking.columns, blocking.rows)
                               : usage_of_tiles(problem, lanes, blocking.rows, blocking.columns);
  const StepUsage step = step_usage(problem, product, blocking);
  usage.groups = groups_of(problem, product, blocking);
  usage.instructions += steps * step.instructions + (blocking.swaps ? tile_vectors * lanes : 0);
  usage.transactions += steps * step.loads / 2;  // All loads hit the L1 cache, which serves two at a time.
  usage.chains = blocking.register_rows * blocking.register_vectors;
  usage.registers = 0;
  if (product.parts == 1) return {usage};
  return {usage, add_parts_usage(problem, product.parts)};
}

}  // namespace

CpuProduct::CpuProduct(const Problem& problem)
    : sizes(problem.graph, problem.cluster.op()),
      left{sizes.m, problem.operands[0]},
      right{sizes.n, problem.operands[1]},
      fields(dot_fields_for(problem.target, problem.graph.dtype(problem.cluster.op()), left.layout.exact_dtype,
                            right.layout.exact_dtype)),
      terms(fields ? 4 / size_of(*fields) : 1),
      accumulator(fields && *fields != bf16 ? i32 : sizes.accumulator),
      slice(round_up(round_up(std::min(sizes.k.range().max, deepest_slice * terms), terms) / terms,
                     problem.target.subgroup_size)),
      parts(parts_for(problem, sizes)) {}

const Family cpu_product_family{"cpu_product", blocking_knobs, blocking_candidates, blocking_usage, emit_cpu_product};

}  // namespace tfc::compiler
