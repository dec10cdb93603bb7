// Writes the kernel of a product on a CPU, as in Goto and van de Geijn's "Anatomy of High-Performance Matrix
// Multiplication". cpu_blocking.h explains the terms.
//
//   for each slice of the depth:
//     pack both operands' slices into the cache
//     for each panel of the vector side, and each panel of the broadcast side:
//       sum the slice in a register tile
//
// Fused producers run once, while their operand is packed. A convolution's windows exist only as such slices.

#include <fmt/core.h>

#include "compiler/schedule/product/cpu_packing.h"
#include "compiler/schedule/tile_copy.h"

namespace tfc::compiler {
namespace {

using namespace ir;

class CpuProductWriter {
 public:
  CpuProductWriter(const Problem& problem, const CpuProduct& product, const Blocking& blocking)
      : cluster_(problem.cluster),
        product_(product),
        blocking_(blocking),
        lanes_(problem.target.subgroup_size),
        height_(blocking.register_rows),
        vectors_(blocking.register_vectors),
        width_(vectors_ * lanes_),
        e_(problem.context, static_cast<int>(lanes_), cluster_.ops()),
        grid_(product.sizes, blocking.swaps ? blocking.columns : blocking.rows,
              blocking.swaps ? blocking.rows : blocking.columns, product.parts),
        tile_(e_, grid_, e_.group(grid_.count)),
        broadcast_(side(product.broadcast_side(blocking), blocking.rows)),
        vector_(side(product.vector_side(blocking), blocking.columns)),
        kept_(problem, product, product.vector_side(blocking)),
        lane_(e_.thread()),
        steps_(ceil_div(product.sizes.k, product.terms)) {
    // Each buffer has room for what a copy writes past its tile. The padding also keeps rows from lying a power of two
    // apart, where they would compete for one set of the cache.
    constexpr int64_t cache_line = 16;  // In elements of four bytes.
    const DType packed = product.fields ? u32 : product.accumulator;
    broadcast_pitch_ = product.slice + cache_line;
    const int64_t lines = round_up(blocking.columns + lanes_, cache_line) / cache_line;
    vector_pitch_ = (lines | 1) * cache_line;
    if (blocking.packs_broadcast)
      broadcast_.packed =
          e_.new_buffer(Op::group_buffer, packed, (round_up(blocking.rows, lanes_) + lanes_) * broadcast_pitch_);
    if (blocking.packs_vectors)
      vector_.packed = e_.new_buffer(Op::group_buffer, packed, (product.slice + lanes_) * vector_pitch_);
    sums_ = e_.new_buffer(Op::group_buffer, product.accumulator, int64_t{blocking.rows} * blocking.columns);
  }

  Launch write() {
    // A part past the end has one slice with no steps, and so gives zeros.
    const Size slices = ceil_div(steps_, product_.slice), each = max(ceil_div(slices, product_.parts), 1);
    const Size first_slice = tile_.part * each;
    const bool are_whole = product_.parts == 1 && divides(product_.slice, steps_) && steps_.range().min > 0;
    for_each(e_, product_.parts == 1 ? each : clamp(slices - first_slice, 1, each), [&](const Size& i) {
      const Size first = (first_slice + i) * product_.slice;
      const Size count = are_whole ? product_.slice : clamp(steps_ - first, 0, product_.slice);
      multiply_slice({first, count, e_.equal(i, 0)});
    });
    if (!finishes_in_registers()) finish_from_memory();

    const std::string method = product_.fields ? fmt::format(", by dot products of {}", name_of(*product_.fields)) : "";
    return e_.finish(grid_.count, product_name(grid_, method));
  }

 private:
  /// An operand's share of the tile.
  struct Side {
    const ProductSide& operand;
    Size first, count;
    Buffer packed{};
  };
  struct Slice {
    Size first, count;  ///< In steps.
    Value is_first;
  };

  Side side(const ProductSide& operand, int64_t length) const {
    const Size& first = operand.layout.is_left ? tile_.first_row : tile_.first_column;
    return {operand, first, min(operand.extent - first, length)};
  }

  /// Whether the epilogue runs on each register tile, with a copy of its code for each vector of sums. Otherwise the
  /// sums go to memory, where a loop finishes them with one copy.
  bool finishes_in_registers() const {
    constexpr int64_t cheap_epilogue = 16;
    return steps_.range().max <= product_.slice && product_.parts == 1 && !blocking_.swaps &&
           cluster_.cost() - cluster_.items[0].survey.cost <= cheap_epilogue;
  }

  /// A `dot` of bytes needs one signed side and one unsigned. If both sides are alike, flipping the top bit of each
  /// byte of the broadcast side shifts it by 128. `initial_row` subtracts what that adds to each sum.
  bool shifts_bytes() const {
    return product_.fields == u8 && broadcast_.operand.layout.exact_dtype == vector_.operand.layout.exact_dtype;
  }
  Value sign_bits() { return e_.b.constant(u32, 0x80808080); }

  Value factor(const Side& of, const Size& index, const Size& step) {
    const Value found = factor_of(e_, product_, of.operand, tile_.member, index, step);
    return shifts_bytes() && &of == &broadcast_ ? e_.b.apply(Op::bit_xor, found, sign_bits()) : found;
  }

  Value multiply_add(Value number, Value vector, Value sum) {
    if (!product_.fields) return compiler::multiply_add(e_.b, number, vector, sum);
    if (vector_.operand.layout.exact_dtype == u8) std::swap(number, vector);
    return e_.b.add({Op::dot, {product_.accumulator}, {number, vector, sum}, {static_cast<int64_t>(*product_.fields)}});
  }

  std::optional<Runs> runs_of(const Side& of, const Slice& slice) const {
    const std::optional<Size>& run = of.operand.layout.run;
    if (run && !of.operand.runs_along_depth()) return Runs{*run, of.operand.extent, of.first};
    if (!run || !divides(product_.terms, *run)) return std::nullopt;
    return Runs{floor_div(*run, product_.terms), floor_div(product_.sizes.k, product_.terms), slice.first};
  }

  /// Where an element of the vector side lies in its packed buffer. Each panel is contiguous there. The exception is a
  /// source with runs across the panels: a run may start at any column, so whole rows are contiguous instead.
  Size packed_vector_place(const Size& step, const Size& column) const {
    if (vector_.operand.layout.run && !vector_.operand.runs_along_depth()) return step * vector_pitch_ + column;
    return (floor_div(column, width_) * (product_.slice + lanes_) + step) * width_ + mod(column, width_);
  }

  void pack_broadcast_side(const Slice& slice) {
    const TileCopy copy{.rows = ceil_div(broadcast_.count, height_) * height_,
                        .columns = slice.count,
                        .transposes = !broadcast_.operand.runs_along_depth(),
                        .runs = runs_of(broadcast_, slice)};
    copy_tile(
        e_, copy,
        [&](const Size& row, const Size& step) {
          return factor(broadcast_, broadcast_.first + row, slice.first + step);
        },
        [&](const Size& row, const Size& step, Value value) {
          e_.store(broadcast_.packed, {row * broadcast_pitch_ + step, no_value}, value);
        });
  }

  void pack_vector_side(const Slice& slice) {
    const TileCopy copy{.rows = slice.count,
                        .columns = vector_.count,
                        .transposes = vector_.operand.runs_along_depth(),
                        .width = static_cast<int>(vectors_),
                        .runs = runs_of(vector_, slice)};
    copy_tile(
        e_, copy,
        [&](const Size& step, const Size& column) {
          return factor(vector_, vector_.first + column, slice.first + step);
        },
        [&](const Size& step, const Size& column, Value value) {
          e_.store(vector_.packed, {packed_vector_place(step, column), no_value}, value);
        });
  }

  /// Where an operand is read in place, the step is known to exist.
  Size step_in_place(const Slice& slice, const Size& step) { return e_.trusted(slice.first + step, steps_).index; }

  Value number_at(const Slice& slice, const Size& row, const Size& step) {
    if (blocking_.packs_broadcast) return e_.load(broadcast_.packed, row * broadcast_pitch_ + step);
    // A row past the end repeats the last one, which costs less than a mask.
    const Size& extent = broadcast_.operand.extent;
    const Size index = divides(height_, extent) ? broadcast_.first + row : min(broadcast_.first + row, extent - 1);
    Size existing;
    e_.b.outside(e_.depth_of(index), [&] { existing = e_.trusted(index, extent).index; });
    return factor(broadcast_, existing, step_in_place(slice, step));
  }

  Values vectors_at(const Slice& slice, const Size& panel, const Size& step) {
    Values loaded;
    for (int64_t v = 0; v < vectors_; ++v) {
      const Size column = panel * width_ + v * lanes_ + lane_;
      if (blocking_.keeps_vectors) {
        const Size vector = floor_div(vector_.first, lanes_) + panel * vectors_ + v;
        loaded.push_back(kept_.load(e_, tile_.member, vector, slice.first + step));
        continue;
      }
      if (blocking_.packs_vectors) {
        loaded.push_back(e_.load(vector_.packed, packed_vector_place(step, column)));
        continue;
      }
      Size index = vector_.first + column;
      if (divides(width_, vector_.operand.extent))
        e_.b.outside(e_.depth_of(index), [&] { index = e_.trusted(index, vector_.operand.extent).index; });
      loaded.push_back(factor(vector_, index, step_in_place(slice, step)));
    }
    return loaded;
  }

  /// What each row of sums starts from.
  Values initial_row(const Slice& slice, const Size& panel) {
    Values row(vectors_, e_.b.constant(product_.accumulator, 0));
    if (!shifts_bytes()) return row;
    row = e_.repeat(slice.count, row, [&](const Size& step, Values now) {
      const Values loaded = vectors_at(slice, panel, step);
      for (int64_t v = 0; v < vectors_; ++v) now[v] = multiply_add(sign_bits(), loaded[v], now[v]);
      return now;
    });
    for (Value& excess : row) excess = e_.b.apply(Op::neg, excess);
    return row;
  }

  void multiply_slice(const Slice& slice) {
    if (blocking_.packs_broadcast) pack_broadcast_side(slice);
    if (blocking_.packs_vectors) pack_vector_side(slice);
    // A panel of vectors stays in the L1 cache while all rows pass it.
    for_each(e_, ceil_div(vector_.count, width_), [&](const Size& j) {
      const Values row = initial_row(slice, j);
      Values initial;
      for (int64_t r = 0; r < height_; ++r) initial = joined(std::move(initial), row);
      for_each(e_, ceil_div(broadcast_.count, height_), [&](const Size& i) { multiply_panels(slice, i, j, initial); });
    });
  }

  /// Sums one slice in the register tile of broadcast panel `i` and vector panel `j`.
  void multiply_panels(const Slice& slice, const Size& i, const Size& j, const Values& initial) {
    const auto one_step = [&](const Size& step, Values sums) {
      const Values loaded = vectors_at(slice, j, step);
      for (int64_t r = 0; r < height_; ++r) {
        const Value number = number_at(slice, i * height_ + r, step);
        for (int64_t v = 0; v < vectors_; ++v)
          sums[r * vectors_ + v] = multiply_add(number, loaded[v], sums[r * vectors_ + v]);
      }
      return sums;
    };
    constexpr int unroll = 4;
    const Values sums = e_.repeat(slice.count, initial, one_step, unroll);
    const auto row_of = [&](int64_t k) { return i * height_ + k / vectors_; };
    const auto column_of = [&](int64_t k) { return j * width_ + k % vectors_ * lanes_ + lane_; };
    if (finishes_in_registers()) {
      Points points;
      for (int64_t k = 0; k < std::ssize(sums); ++k) points.push_back(tile_.result(row_of(k), column_of(k)));
      return finish_products(e_, cluster_, points, sums);
    }
    const auto save_sums = [&](bool adds) {
      for (int64_t k = 0; k < std::ssize(sums); ++k) {
        const Size place = row_of(k) * blocking_.columns + column_of(k);
        e_.store(sums_, {place, no_value}, adds ? e_.b.apply(Op::add, e_.load(sums_, place), sums[k]) : sums[k]);
      }
      return Values{};
    };
    e_.b.cond(slice.is_first, [&] { return save_sums(false); }, [&] { return save_sums(true); });
  }

  void finish_from_memory() {
    const ProductSizes& sizes = product_.sizes;
    const PartialSums partial(e_, cluster_, grid_);
    const int64_t length = blocking_.swaps ? blocking_.rows : blocking_.columns;
    for_each(e_, (blocking_.swaps ? vector_ : broadcast_).count, [&](const Size& row) {
      const Size start = tile_.start_of_row(row);
      sweep(e_, {sizes.n, tile_.first_column, length, lane_, static_cast<int>(lanes_)}, [&](const Points& at) {
        const Size column = at[0].index - tile_.first_column, position = start + at[0].index;
        const Size place = blocking_.swaps ? column * blocking_.columns + row : row * blocking_.columns + column;
        const Value sum = e_.load(sums_, place, at[0].mask);
        if (product_.parts == 1) return finish_products(e_, cluster_, {{position, at[0].mask}}, {sum});
        partial.store(tile_, 0, {position, at[0].mask}, sum);
      });
    });
  }

  const Cluster& cluster_;
  const CpuProduct& product_;
  Blocking blocking_;
  int64_t lanes_, height_, vectors_, width_;
  ElementEmitter e_;
  TileGrid grid_;
  ProductTile tile_;
  Side broadcast_, vector_;
  PackedConstant kept_;
  Size lane_;
  Size steps_;  ///< Of the whole depth.
  int64_t broadcast_pitch_, vector_pitch_;
  Buffer sums_{};
};

}  // namespace

Launches emit_cpu_product(const Problem& problem, const Config& config) {
  const CpuProduct product(problem);
  const auto blocking = config.as<Blocking>();
  Launches launches;
  if (blocking.keeps_vectors)
    launches.push_back(PackedConstant(problem, product, product.vector_side(blocking)).pack());
  launches.push_back(CpuProductWriter(problem, product, blocking).write());
  if (product.parts > 1)
    launches.push_back(add_parts(problem, product.parts, product.sizes.accumulator, blocking.keeps_vectors));
  return launches;
}

}  // namespace tfc::compiler
