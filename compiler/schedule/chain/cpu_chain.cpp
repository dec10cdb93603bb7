// A chain on a CPU. Each lane has rows of its own, so nothing is ever combined across lanes. The resident rows, the
// dots, the weights and the sums are all stored transposed: one *line* of a buffer has an element for each row of the
// tile. Both products then multiply the few vectors of a line by single numbers of a streamed operand, with a block of
// sums in registers.

#include <algorithm>
#include <cmath>

#include "compiler/schedule/chain/chain_results.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/product/product.h"
#include "compiler/schedule/tile_copy.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct CpuChainKnobs {
  int vectors;  ///< A tile has this many vectors of rows.
  int block;    ///< How many columns, of the dots or of a product, have their sums in registers together.
  int columns, parts;

  ChainTiling tiling(const TargetInfo& target) const {
    return {int64_t{vectors} * target.subgroup_size, columns, parts};
  }
};
constexpr const char* cpu_chain_knobs[] = {"vectors", "block", "columns", "parts"};

Configs cpu_chain_candidates(const Problem& problem) {
  const ChainLayout& layout = *problem.chain;
  const TargetInfo& target = problem.target;
  const int registers = target.registers / (size_of(layout.accumulator) / 4);
  const double most_vectors = std::ceil(problem.pattern.number(layout.rows) / target.subgroup_size);
  constexpr int longest_block = 12, columns_of_a_step = 96;
  Configs all;
  for (int vectors = 1; vectors <= std::clamp(most_vectors, 1.0, 4.0); ++vectors) {
    // Each vector of rows takes a register for each column of the block, and one for itself. One more has the streamed
    // number.
    const int block = std::min((registers - 1) / vectors - 1, longest_block) / 2 * 2;
    if (block < 2) continue;
    CpuChainKnobs knobs{vectors, block, columns_of_a_step / block * block, 1};
    for (const int parts :
         chain_part_counts(layout, knobs.tiling(target).rows, knobs.columns, target.machine.processors)) {
      knobs.parts = parts;
      all.push_back(Config::of(cpu_chain_family, knobs));
    }
  }
  return all;
}

Usages cpu_chain_usage(const Problem& problem, const Config& config) {
  const ChainLayout& layout = *problem.chain;
  const auto knobs = config.as<CpuChainKnobs>();
  const ChainTiling tiling = knobs.tiling(problem.target);
  const double lanes = problem.target.subgroup_size, words = size_of(layout.accumulator) / 4.0;
  const double columns = layout.steps(tiling.rows, knobs.block) * knobs.block / knobs.parts;
  double multiplied = 0, streamed = 0, transposed = 0;
  for (const ChainLayout::Dots& dots : layout.dots)
    multiplied += static_cast<double>(layout.streamed[dots.streamed].length);
  for (size_t i = 0; i < layout.values.size(); ++i) transposed += static_cast<double>(layout.width_of(i));
  multiplied += transposed;
  for (const ChainLayout::Operand& operand : layout.resident) transposed += static_cast<double>(operand.length);
  for (const ChainLayout::Operand& operand : layout.streamed)
    streamed += std::ceil(static_cast<double>(operand.length) / lanes);
  constexpr double per_product = 1.2, to_transpose = 12, to_mask_and_pass_on = 10;
  const double loads = 1.0 / knobs.block + 1.0 / knobs.vectors;
  const double between = layout.instructions + to_mask_and_pass_on + layout.pair_loads * lanes;

  Usage usage = chain_usage(problem, tiling, problem.target.subgroup_size);
  usage.code += knobs.vectors * (between + 4.0 * knobs.block);
  usage.instructions += knobs.vectors * (columns * (multiplied * words * (per_product + loads / 2) + between) +
                                         transposed * to_transpose) +
                        4 * columns * streamed;
  usage.cache_bytes += columns * streamed * lanes * 4 * words;
  return with_parts(problem, tiling, usage);
}

class CpuChainWriter {
 public:
  CpuChainWriter(const Problem& problem, const CpuChainKnobs& knobs)
      : problem_(problem),
        layout_(*problem.chain),
        knobs_(knobs),
        tiling_(knobs.tiling(problem.target)),
        e_(problem.context, problem.target.subgroup_size, problem.cluster.ops()),
        tile_(e_, layout_, tiling_),
        results_(e_, problem, tiling_),
        rows_(e_, layout_, tile_, own_rows()) {
    for (const ChainLayout::Operand& operand : layout_.resident)
      resident_.push_back(buffer_of_lines(padded_to_vectors(operand.length)));
    for (const ChainLayout::Operand& operand : layout_.streamed)
      streamed_.push_back(buffer_of(knobs.columns * padded_to_vectors(operand.length)));
    // The weights take the place of the dots.
    while (pairs_.size() < std::max(layout_.dots.size(), layout_.values.size()))
      pairs_.push_back(buffer_of_lines(knobs.columns));
    for (size_t product = 0; product < layout_.values.size(); ++product)
      sums_.push_back(buffer_of_lines(padded_to_vectors(layout_.width_of(product))));
  }

  Launches write() {
    for (size_t i = 0; i < resident_.size(); ++i) copy_resident(i);
    for (size_t product = 0; product < sums_.size(); ++product)
      for_each(e_, padded_to_vectors(layout_.width_of(product)),
               [&](const Size& column) { store_rows(sums_[product], column, zeros(1)); });
    const Values state =
        e_.repeat(tile_.steps, concatenated(std::vector(knobs_.vectors, rows_.fold.initial())),
                  [&](const Size& step, const Values& now) { return one_step(tile_.start_of(step), now); });
    finish(split_evenly(state, knobs_.vectors));
    return with_parts(problem_, tiling_, e_.finish(tiling_.groups(layout_), tiling_.name(layout_, "")));
  }

 private:
  Sizes own_rows() {
    Sizes all;
    for (int64_t i = 0; i < knobs_.vectors; ++i) all.push_back(e_.thread() + i * e_.lanes());
    return all;
  }
  int64_t padded_to_vectors(int64_t length) const { return round_up(length, e_.lanes()); }
  Buffer buffer_of(int64_t length) { return e_.new_buffer(Op::group_buffer, layout_.accumulator, length); }
  Buffer buffer_of_lines(int64_t lines) { return buffer_of(lines * tiling_.rows); }
  Values zeros(int64_t lines) { return Values(lines * knobs_.vectors, e_.b.constant(layout_.accumulator, 0)); }
  const Size& length_of(const ChainLayout::Operand& operand) const { return e_.graph.shape(operand.value).back(); }

  Values load_rows(const Buffer& from, const Size& line) {
    Values all;
    for (const Size& row : own_rows()) all.push_back(e_.load(from, line * tiling_.rows + row));
    return all;
  }
  /// The values may fill several lines.
  void store_rows(const Buffer& to, const Size& first_line, const Values& values) {
    for (int64_t i = 0; i < std::ssize(values); ++i)
      e_.store(to, {first_line * tiling_.rows + i * e_.lanes() + e_.thread(), no_value}, values[i]);
  }

  void copy_resident(size_t operand) {
    copy_tile(
        e_, {length_of(layout_.resident[operand]), tiling_.rows, true},
        [&](const Size& place, const Size& row) { return tile_.resident_element(operand, row, place); },
        [&](const Size& place, const Size& row, Value value) {
          e_.store(resident_[operand], {place * tiling_.rows + row, no_value}, value);
        });
  }

  void copy_streamed(size_t operand, const Size& start, const Size& count) {
    const int64_t pitch = padded_to_vectors(layout_.streamed[operand].length);
    copy_tile(
        e_, {count, pitch, false, pitch <= 8 * e_.lanes() ? static_cast<int>(pitch / e_.lanes()) : 1},
        [&](const Size& line, const Size& place) { return tile_.streamed_element(operand, start + line, place); },
        [&](const Size& line, const Size& place, Value value) {
          e_.store(streamed_[operand], {line * pitch + place, no_value}, value);
        });
  }

  /// sums[j] += vectors[line] * number(line, j), for each of `count` lines and each column j of a block.
  Values multiply(const Buffer& vectors, const Size& count, const Values& so_far,
                  FunctionRef<Value(const Size&, int64_t)> number) {
    const auto add_line = [&](const Size& line, Values sums) {
      const Values rows = load_rows(vectors, line);
      for (size_t first = 0; first < sums.size(); first += rows.size()) {
        const Value factor = number(line, static_cast<int64_t>(first / rows.size()));
        for (size_t i = 0; i < rows.size(); ++i) sums[first + i] = multiply_add(e_.b, rows[i], factor, sums[first + i]);
      }
      return sums;
    };
    return e_.repeat(count, so_far, add_line, 2);
  }

  void compute_dots(size_t which, const Size& blocks) {
    const ChainLayout::Dots& dots = layout_.dots[which];
    const ChainLayout::Operand& operand = layout_.streamed[dots.streamed];
    for_each(e_, blocks, [&](const Size& block) {
      const Size first = block * knobs_.block;
      const auto number = [&](const Size& place, int64_t column) {
        return e_.load(streamed_[dots.streamed], (first + column) * padded_to_vectors(operand.length) + place);
      };
      store_rows(pairs_[which], first,
                 multiply(resident_[dots.resident], length_of(operand), zeros(knobs_.block), number));
    });
  }

  void add_product(size_t product, const Size& count, const Values& scales) {
    const int64_t width = layout_.width_of(product);
    const auto add_block = [&](const Size& first, int64_t columns) {
      Values sums;
      for (int64_t column = 0; column < columns; ++column)
        sums = joined(std::move(sums), load_rows(sums_[product], first + column));
      if (layout_.chain.products[product].is_exponential)
        for (size_t i = 0; i < sums.size(); ++i) sums[i] = e_.b.apply(Op::mul, sums[i], scales[i % scales.size()]);
      const auto number = [&](const Size& line, int64_t column) {
        return e_.load(streamed_[layout_.values[product]], line * padded_to_vectors(width) + first + column);
      };
      store_rows(sums_[product], first, multiply(pairs_[product], count, sums, number));
    };
    for_each(e_, width / knobs_.block, [&](const Size& block) { add_block(block * knobs_.block, knobs_.block); });
    if (width % knobs_.block != 0) add_block(width - width % knobs_.block, width % knobs_.block);
  }

  void visit_column(const Size& start, const Size& column) {
    std::vector<ChainRows::Cell> cells;
    for (size_t row = 0; row < static_cast<size_t>(knobs_.vectors); ++row) cells.push_back({row, column});
    std::vector<Values> dots;
    for (size_t i = 0; i < layout_.dots.size(); ++i) dots.push_back(load_rows(pairs_[i], column));
    rows_.visit(start, cells, dots, e_.b.truth(true));
  }

  Values one_step(const Size& start, const Values& carries) {
    const Size count = e_.index_here(clamp(tile_.last_end - start, 0, knobs_.columns), knobs_.columns + 1);
    const Size blocks = ceil_div(count, knobs_.block);
    for (size_t i = 0; i < streamed_.size(); ++i) copy_streamed(i, start, blocks * knobs_.block);
    e_.barrier();
    for (size_t i = 0; i < layout_.dots.size(); ++i) compute_dots(i, blocks);

    // One pass over the step's columns finds each row's new top, and a second computes the weights under it.
    std::vector<Values> state = split_evenly(carries, knobs_.vectors);
    Values tops, scales;
    Buffer exponents{};
    if (layout_.chain.exponents != no_value) {
      exponents =
          e_.new_buffer(Op::group_buffer, e_.graph.dtype(layout_.chain.exponents), knobs_.columns * tiling_.rows);
      for (const Values& of_row : state) tops.push_back(of_row[0]);
      tops = e_.repeat(count, tops, [&](const Size& column, Values so_far) {
        visit_column(start, column);
        const Values own = rows_.exponents();
        store_rows(exponents, column, own);
        for (size_t i = 0; i < own.size(); ++i) so_far[i] = e_.b.apply(Op::max, so_far[i], own[i]);
        return so_far;
      });
      for (size_t i = 0; i < state.size(); ++i) {
        scales.push_back(rows_.fold.power(state[i][0], tops[i]));
        state[i] = rows_.fold.with_top(state[i], tops[i], scales[i]);
      }
    }
    const Values next = e_.repeat(count, concatenated(state), [&](const Size& column, const Values& now) {
      std::vector<Values> so_far = split_evenly(now, knobs_.vectors);
      visit_column(start, column);
      Values powers = tops.empty() ? Values{} : load_rows(exponents, column);
      for (size_t i = 0; i < powers.size(); ++i) powers[i] = rows_.fold.power(powers[i], tops[i]);
      const std::vector<Values> weights = rows_.weigh(powers, so_far);
      for (size_t product = 0; product < weights.size(); ++product)
        store_rows(pairs_[product], column, weights[product]);
      return concatenated(so_far);
    });
    for (size_t product = 0; product < sums_.size(); ++product) add_product(product, count, scales);
    e_.barrier();
    return next;
  }

  void finish(const std::vector<Values>& state) {
    const StagedSums staged(layout_, e_.lanes(), 0);
    const Buffer in_rows = buffer_of(staged.pitch * tiling_.rows);
    const Sizes rows = own_rows();
    for (size_t i = 0; i < rows.size(); ++i) results_.stage_row({rows[i], no_value}, state[i]);
    for (size_t product = 0; product < sums_.size(); ++product)
      copy_tile(
          e_, {tiling_.rows, layout_.width_of(product), true},
          [&](const Size& row, const Size& column) { return e_.load(sums_[product], column * tiling_.rows + row); },
          [&](const Size& row, const Size& column, Value sum) {
            e_.store(in_rows, {staged.place(product, row, column), no_value}, sum);
          });
    e_.barrier();
    results_.finish(tile_, [&](size_t product, const Size& row, const Size& column) {
      return e_.load(in_rows, staged.place(product, row, column));
    });
  }

  const Problem& problem_;
  const ChainLayout& layout_;
  CpuChainKnobs knobs_;
  ChainTiling tiling_;
  ElementEmitter e_;
  ChainTile tile_;
  ChainResults results_;
  ChainRows rows_;
  std::vector<Buffer> resident_, streamed_, pairs_, sums_;
};

Launches emit_cpu_chain(const Problem& problem, const Config& config) {
  return CpuChainWriter(problem, config.as<CpuChainKnobs>()).write();
}

}  // namespace

const Family cpu_chain_family{"cpu_chain", cpu_chain_knobs, cpu_chain_candidates, cpu_chain_usage, emit_cpu_chain};

}  // namespace tfc::compiler
