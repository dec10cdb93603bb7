// A product on the tensor cores of sm_80 and later. A group has one tile, and each of its subgroups up to 64 by 64 of
// that. All threads fill the ring, a few steps ahead. A step has four *slices* of the depth, one for each `mma`. A
// subgroup's share of a slice in registers is its *fragments*, which it loads one slice ahead, also across steps.

#include <algorithm>
#include <cmath>

#include "compiler/ir/tile_ops.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/product/matrix_product.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// One `load_fragments` takes this many rows or columns.
constexpr int64_t block = 16;

/// How the subgroups share out a tile.
struct WarpGrid {
  explicit WarpGrid(const MatrixTile& tile)
      : down(std::max(tile.rows / 64, 2)),
        across(std::max(tile.columns / 64, 2)),
        rows(tile.rows / down),
        columns(tile.columns / across) {}

  int threads() const { return 32 * down * across; }

  int down, across;
  int rows, columns;  ///< The share of one subgroup.
};

/// The length of the group's buffer. It holds the ring, and later the finished sums.
int64_t ring_words(const MatrixProduct& product) {
  return std::max(product.stage_words() * product.tile.stages, product.staged_words());
}

Configs warp_candidates(const Problem& problem) {
  Configs all;
  constexpr int groups_per_processor = 2;
  MatrixProduct::for_each_tile(problem, groups_per_processor, [&](MatrixTile tile) {
    if (!MatrixProduct(problem, tile).can_finish_with(WarpGrid(tile).threads())) return;
    const int most_stages = tile.rows + tile.columns > 192 ? 3 : 4;
    for (tile.stages = 3; tile.stages <= most_stages; ++tile.stages)
      all.push_back(Config::of(warp_product_family, tile));
  });
  return all;
}

Usages warp_usage(const Problem& problem, const Config& config) {
  const MatrixProduct product(problem, config.as<MatrixTile>());
  const WarpGrid warps(product.tile);
  const double steps = product.steps_of_a_part(), subgroups = warps.down * warps.across;
  const double sums = warps.rows * warps.columns / 32.0, fragments = (warps.rows + warps.columns) / 4.0;
  double copying = 0, memory_trips = 0;
  for (size_t i = 0; i < product.operands.size(); ++i) {
    const double chunks = static_cast<double>(product.lines_of(i) * line_words) / (chunk_words * warps.threads());
    copying += chunks * product.operands[i].chunk_instructions();
    memory_trips += product.operands[i].passes_registers() ? std::ceil(chunks / 6) : 0;
  }

  Usage usage = product.finishing_usage(warps.threads());
  const double finishing_rounds = sums / static_cast<double>(product.finished_together());
  usage.registers = sums + 2 * fragments + 8;
  usage.group_bytes = 4 * static_cast<double>(ring_words(product));
  usage.code = usage.code * static_cast<double>(product.finished_together()) / 4 + copying;
  usage.matrix_flops = steps * product.flops_of_a_step() / problem.target.machine.warp_matrix_share / subgroups;
  usage.instructions += steps * (sums + fragments + copying) + (product.tile.stages - 1) * copying + 2 * sums;
  usage.chains = 4;
  // A `load_fragments` reads four rows of group memory, and each of those takes a whole cycle.
  usage.transactions += steps * 8 * fragments;
  usage.cache_bytes += steps * product.bytes_of_a_step() / subgroups;
  usage.waits = 3 + steps * (2 * memory_trips + 1.5 / (product.tile.stages - 1)) +
                (product.epilogue_loads() ? finishing_rounds : 0);
  usage.barriers = steps;
  return product.with_other_launches(usage, warps.threads());
}

class WarpProductWriter {
 public:
  WarpProductWriter(const Problem& problem, const MatrixTile& tile)
      : product_(problem, tile),
        warps_(tile),
        stages_(tile.stages),
        e_(problem.context, warps_.threads(), problem.cluster.ops()),
        partial_(e_, problem.cluster, product_.grid),
        ring_(e_.new_buffer(Op::group_buffer, u32, ring_words(product_))),
        tile_(e_, product_.grid, e_.group(product_.grid.count)),
        stretch_(tile_.stretch(product_.steps)),
        lane_(mod(e_.thread(), e_.lanes())),
        first_row_(floor_div(e_.thread(), e_.lanes() * warps_.across) * warps_.rows),
        first_column_(mod(floor_div(e_.thread(), e_.lanes()), warps_.across) * warps_.columns) {
    product_.bind(e_, false);
  }

  Launches write() {
    const Value first_stage = e_.b.integer(i32, 0);
    const auto fill_ahead = [&](const Size& step, const Values& stage) {
      fill(step, as_stage(stage[0]));
      return Values{advanced(stage[0], 1)};
    };
    e_.repeat(stages_ - 1, {first_stage}, fill_ahead, 1);
    wait_for_next_stage();
    const Values zeros(warps_.rows * warps_.columns / e_.lanes(), e_.b.constant(product_.accumulator, 0));
    // The carries are the sums, the stage, and the fragments of the step's first slice.
    const Values last = e_.repeat(
        stretch_.count, joined(joined(zeros, {first_stage}), fragments(0, 0)),
        [&](const Size& step, const Values& now) {
          return one_step(step, now[zeros.size()], head(now, zeros.size()), tail(now, zeros.size() + 1));
        },
        1);
    wait_copies(0);
    const std::vector<SumPair> pairs = in_pairs(head(last, zeros.size()));
    if (product_.tile.parts > 1) {
      product_.store_sums(partial_, tile_, pairs);
    } else {
      e_.barrier();
      product_.stage_sums(e_, ring_, pairs);
      e_.barrier();
      product_.finish_staged(e_, ring_, tile_, e_.thread(), warps_.threads());
    }
    return product_.with_other_launches(e_.finish(product_.grid.count, product_.name("warps")), warps_.threads());
  }

 private:
  void wait_copies(int64_t pending) { e_.b.add({Op::wait_copies, Type::nothing(), {}, {pending}}); }
  void wait_for_next_stage() {
    wait_copies(stages_ - 2);
    e_.barrier();
  }

  /// The stage that is so many steps later. It is a counter that wraps, and not `step % stages`, to avoid a
  /// miscompilation: NVRTC turns the remainder into an address that advances from the ring's start, and ptxas 13.0 then
  /// takes the advancing address for the start itself.
  Value advanced(Value stage, int64_t steps) {
    const Size moved = as_stage(stage) + steps;
    return e_.b.select(e_.less(moved, stages_), e_.number(moved, i32), e_.number(moved - stages_, i32));
  }
  Size as_stage(Value stage) { return e_.index(stage, stages_); }

  /// A step past the end of the depth copies zeros.
  void fill(const Size& step, const Size& stage) {
    const Size in_depth = e_.index_here(stretch_.first + step, product_.steps + product_.tile.parts + stages_);
    for (size_t i = 0; i < product_.operands.size(); ++i)
      product_.operands[i].copy_by_threads(e_, product_.tile_of(i, ring_, stage, tile_, in_depth), e_.thread(),
                                           warps_.threads());
    e_.b.add({Op::commit_copies, Type::nothing()});
  }

  /// Loads the fragments of one slice: four words for each block of the subgroup's rows, and then for each block of its
  /// columns.
  Values fragments(const Size& stage, int64_t slice) {
    Values words;
    const Size line = mod(lane_, 8), low = mod(floor_div(lane_, 8), 2), high = floor_div(lane_, 16);
    for (const size_t side : {0, 1}) {
      // Each eight lanes address one 8 by 8 matrix. These say which eight indices of the block it has, and which half
      // of the slice.
      const Size &eight = side == 0 ? low : high, half = (side == 0 ? high : low) + 2 * slice;
      const bool is_depth_major = product_.operands[side].is_depth_major();
      for (int64_t i = 0; i < (side == 0 ? warps_.rows : warps_.columns); i += block) {
        const Size index = (side == 0 ? first_row_ : first_column_) + i + eight * 8;
        const Size place = is_depth_major
                               ? swizzled_chunk(e_, index + line, half)
                               : swizzled_chunk(e_, floor_div(index, panel_lines) * panel_lines + half * 8 + line,
                                                floor_div(mod(index, panel_lines), 8));
        const Value start = e_.number(stage * product_.stage_words() + product_.start_of(side) + place, i32);
        words = joined(std::move(words),
                       e_.b.add({.op = Op::load_fragments, .args = {ring_.value, start}, .ints = {!is_depth_major}},
                                std::vector(4, Type{u32})));
      }
    }
    return words;
  }

  /// Multiplies one slice. A thread has four sums for each piece of 16 by 8, and the pieces come row by row.
  Values multiply(const Values& words, const Values& sums) {
    const int64_t down = warps_.rows / block, across = warps_.columns / 8;
    Values added;
    for (int64_t i = 0; i < down; ++i) {
      for (int64_t j = 0; j < across; ++j) {
        const Values own = part(sums, added.size(), 4);
        const Values operands = joined(joined(part(words, 4 * i, 4), part(words, 4 * down + 2 * j, 2)), own);
        added = joined(std::move(added),
                       e_.b.add({.op = Op::mma, .args = operands, .ints = product_.fields()}, e_.b.types(own)));
      }
    }
    return added;
  }

  Values one_step(const Size& step, Value own_stage, Values sums, Values words) {
    const auto stage_after = [&](int64_t steps) { return as_stage(advanced(own_stage, steps)); };
    const Size stage = as_stage(own_stage);
    for (int64_t slice = 0; slice < slices_per_line; ++slice) {
      const bool is_last = slice + 1 == slices_per_line;
      if (is_last) wait_for_next_stage();
      Values next = is_last ? fragments(stage_after(1), 0) : fragments(stage, slice + 1);
      sums = multiply(words, sums);
      words = std::move(next);
      // The previous step's stage is free to refill, since all threads have passed the barrier after its last load.
      if (slice == 0) fill(step + stages_ - 1, stage_after(stages_ - 1));
    }
    return joined(joined(sums, {advanced(own_stage, 1)}), words);
  }

  /// Gives each sum its place in the tile. Of a piece of 16 by 8, a lane has the rows lane / 4 and 8 below that, and in
  /// each the columns 2 * (lane % 4) and the next.
  std::vector<SumPair> in_pairs(const Values& sums) const {
    const int64_t per_block = warps_.columns / 2;
    std::vector<SumPair> pairs;
    for (int64_t i = 0; i < std::ssize(sums); i += 2) {
      const Size row = first_row_ + i / per_block * block + floor_div(lane_, 4) + i / 2 % 2 * 8;
      pairs.push_back({row, first_column_ + mod(lane_, 4) * 2 + i % per_block / 4 * 8, sums[i], sums[i + 1]});
    }
    return pairs;
  }

  MatrixProduct product_;
  WarpGrid warps_;
  int64_t stages_;
  ElementEmitter e_;
  PartialSums partial_;
  Buffer ring_;
  ProductTile tile_;
  ProductTile::Stretch stretch_;
  Size lane_, first_row_, first_column_;
};

Launches emit_warp_product(const Problem& problem, const Config& config) {
  return WarpProductWriter(problem, config.as<MatrixTile>()).write();
}

}  // namespace

const Family warp_product_family{"warp_product", matrix_tile_knobs, warp_candidates, warp_usage, emit_warp_product};

}  // namespace tfc::compiler
