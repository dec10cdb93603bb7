// A chain on tensor cores. Each subgroup has 16 of the group's rows, and their sums in its registers. The streamed
// operands go through a ring of stages, with one barrier for each step. The dots come out of the tensor cores in the
// same lanes in which the second product needs its weights, so nothing moves between the two products.
//
// While one group works on its terms, another on the same processor keeps the tensor cores busy.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "compiler/ir/tile_ops.h"
#include "compiler/schedule/chain/chain_results.h"
#include "compiler/schedule/chain/column_values.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/product/matrix_operand.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct MatrixChainKnobs {
  int rows, columns, stages;
  int groups;  ///< How many a processor holds, which bounds a thread's registers.
  int parts;

  ChainTiling tiling() const { return {rows, columns, parts}; }
  /// A subgroup of 32 for each 16 rows.
  int threads() const { return 2 * rows; }
};
constexpr const char* matrix_chain_knobs[] = {"rows", "columns", "stages", "groups", "parts"};

/// How many lanes share each row of a matrix in the tensor cores' registers. A thread has parts of two rows.
constexpr int lanes_per_row = 4;

int64_t panels_of(const ChainLayout::Operand& operand) { return (operand.length + panel_lines - 1) / panel_lines; }
int64_t padded_to_slices(int64_t length) { return round_up(length, halves_per_slice); }

/// Where the tiles lie in the group's one buffer, in words. After the last step, the staged sums overwrite them.
struct TilePlaces {
  TilePlaces(const ChainLayout& layout, const MatrixChainKnobs& knobs) : staged(layout, halves_per_slice, 8) {
    for (const ChainLayout::Operand& operand : layout.resident) {
      resident.push_back(ring_start);
      ring_start += panels_of(operand) * knobs.rows * line_words;
    }
    for (const ChainLayout::Operand& operand : layout.streamed) {
      streamed.push_back(ring_start + stage_words);
      stage_words += panels_of(operand) * knobs.columns * line_words;
    }
    words = round_up(std::max(ring_start + knobs.stages * stage_words, knobs.rows * staged.pitch), chunk_words);
  }

  std::vector<int64_t> resident, streamed;  ///< For a streamed operand, its tile in the first stage.
  int64_t ring_start = 0, stage_words = 0, words;
  StagedSums staged;
};

/// The depths of the dots and the widths of the products, added up.
int64_t multiplied_length(const ChainLayout& layout) {
  int64_t total = 0;
  for (const ChainLayout::Dots& dots : layout.dots) total += padded_to_slices(layout.streamed[dots.streamed].length);
  for (size_t product = 0; product < layout.values.size(); ++product)
    total += padded_to_slices(layout.width_of(product));
  return total;
}

/// How many sums a thread holds, of all products.
int64_t sum_count(const ChainLayout& layout) { return StagedSums(layout, halves_per_slice, 0).pitch / 2; }

/// A thread's sums, its dots or weights of one step, and an allowance for addresses and fragments.
int64_t registers_needed(const ChainLayout& layout, const MatrixChainKnobs& knobs, bool by_warpgroups) {
  const auto held = static_cast<int64_t>(std::max({layout.dots.size(), layout.values.size(), size_t{1}}));
  return sum_count(layout) + held * knobs.columns / 2 + (by_warpgroups ? 30 : 50);
}

/// A thread's share of the processor's registers, which are handed out eight at a time, up to 255.
int registers_allowed(const MatrixChainKnobs& knobs, const Machine& machine) {
  return std::min(static_cast<int>(machine.register_bytes) / 4 / (knobs.threads() * knobs.groups) / 8 * 8, 255);
}

int64_t chain_group_bytes(const Problem& problem, const MatrixChainKnobs& knobs) {
  return 4 * TilePlaces(*problem.chain, knobs).words + round_up(int64_t{8} * knobs.stages, 16) +
         ColumnValues::group_bytes(problem, knobs.columns) + staged_row_bytes(problem, knobs.rows);
}

template <bool by_warpgroups>
Configs matrix_chain_candidates(const Problem& problem) {
  const ChainLayout& layout = *problem.chain;
  const Machine& machine = problem.target.machine;
  if (!layout.half || (by_warpgroups && problem.target.matrix_units != TargetInfo::MatrixUnits::warpgroups)) return {};
  // The driver keeps this much of a processor's memory for each group.
  constexpr int64_t reserved_bytes = 1024, most_groups = 5;
  const double most_rows = std::max(2 * problem.pattern.number(layout.rows) - 1, by_warpgroups ? 64.0 : 32.0);
  Configs all;
  for (const int rows : powers_of_two(by_warpgroups ? 64 : 32, std::min(most_rows, 128.0))) {
    for (const int columns : {32, 64, 128}) {
      for (const int stages : {2, 3}) {
        MatrixChainKnobs knobs{rows, columns, stages, 1, 1};
        const int64_t in_memory =
            (problem.target.group_memory + reserved_bytes) / (chain_group_bytes(problem, knobs) + reserved_bytes);
        // Tries the two highest numbers of groups on a processor that leave a thread enough registers.
        int tried = 0;
        for (knobs.groups = static_cast<int>(std::min(in_memory, most_groups)); knobs.groups > 0 && tried < 2;
             --knobs.groups) {
          if (registers_needed(layout, knobs, by_warpgroups) > registers_allowed(knobs, machine)) continue;
          ++tried;
          for (const int parts : chain_part_counts(layout, rows, columns, machine.processors * knobs.groups)) {
            knobs.parts = parts;
            all.push_back(Config::of(by_warpgroups ? warpgroup_chain_family : warp_chain_family, knobs));
          }
        }
      }
    }
  }
  return all;
}

template <bool by_warpgroups>
Usages matrix_chain_usage(const Problem& problem, const Config& config) {
  const ChainLayout& layout = *problem.chain;
  const Machine& machine = problem.target.machine;
  const auto knobs = config.as<MatrixChainKnobs>();
  const double steps = std::ceil(layout.steps(knobs.rows, knobs.columns) / knobs.parts * 4) / 4;
  const double pairs = knobs.columns / 2.0, subgroups = knobs.rows / 16.0;
  const double stage_bytes = 4.0 * static_cast<double>(TilePlaces(layout, knobs).stage_words);
  double copying = 0, memory_trips = layout.pair_loads > 0 ? 1 : 0;
  for (const ChainLayout::Operand& operand : layout.streamed) {
    const MatrixOperand source(problem, *operand.layout, *layout.half, false);
    if (by_warpgroups && source.has_map() && !layout.chain.segments) continue;
    copying +=
        static_cast<double>(panels_of(operand)) * knobs.columns * 8 / knobs.threads() * source.chunk_instructions();
    memory_trips += source.passes_registers() ? 2 : 0;
  }
  constexpr double each_step = 70;
  const double rescaling = layout.chain.exponents != no_value ? static_cast<double>(sum_count(layout)) + 20 : 0;
  const double instructions = pairs * layout.instructions + rescaling + copying + each_step;
  const double flops = 2.0 * 16 * knobs.columns * static_cast<double>(multiplied_length(layout));

  Usage usage = chain_usage(problem, knobs.tiling(), knobs.threads());
  constexpr int added_by_estimate = 26;  // `fixed_registers` in estimate.cpp.
  usage.registers = registers_allowed(knobs, machine) - added_by_estimate;
  usage.group_bytes = static_cast<double>(chain_group_bytes(problem, knobs));
  usage.code += instructions + pairs;
  // The power limit bounds the tensor cores and the other units together, so their times nearly add up. `unhidden` is
  // the share of the other units' time that does. In a lone group all of it does, and that group also waits for each
  // product to start and to end.
  const double flops_per_instruction = machine.matrix_rate / (machine.processors * machine.instruction_rate);
  double unhidden = subgroups * knobs.groups < 12 ? 0.95 : 0.75;
  if (knobs.groups == 1) unhidden = 1.25;
  const double reading = by_warpgroups ? 1 + 6.0 / knobs.columns : 1.15 / machine.warp_matrix_share;
  usage.matrix_flops = steps * (flops * reading + unhidden * instructions * flops_per_instruction) +
                       usage.instructions * flops_per_instruction;
  usage.transactions = steps * pairs * layout.pair_loads * 8;
  usage.cache_bytes = (steps + 1) * stage_bytes / subgroups / 2;
  usage.waits += steps * (memory_trips + 1.0 + (knobs.stages == 2 ? 0.25 : 0)) + instructions * steps / 400;
  usage.barriers = steps;
  return with_parts(problem, knobs.tiling(), usage);
}

class MatrixChainWriter {
 public:
  MatrixChainWriter(const Problem& problem, const MatrixChainKnobs& knobs, bool by_warpgroups)
      : problem_(problem),
        layout_(*problem.chain),
        knobs_(knobs),
        by_warpgroups_(by_warpgroups),
        half_(layout_.half.value()),
        places_(layout_, knobs),
        e_(problem.context, knobs.threads(), problem.cluster.ops()),
        memory_(e_.new_buffer(Op::group_buffer, u32, places_.words)),
        mbarriers_(e_.new_buffer(Op::group_buffer, u64, knobs.stages)),
        tile_(e_, layout_, knobs.tiling()),
        results_(e_, problem, knobs.tiling()),
        column_values_(e_, layout_, tile_, knobs.columns),
        lane_(mod(e_.thread(), e_.lanes())),
        // The shuffle tells ptxas that a subgroup agrees on its number, so that descriptors stay in uniform registers.
        subgroup_(e_.index(e_.shuffle(e_.number(floor_div(e_.thread(), e_.lanes()), i32), e_.b.integer(i32, 0)),
                           knobs.rows / 16)),
        rows_(e_, layout_, tile_, {own_row(0), own_row(1)}) {
    e_.kernel().groups_per_processor = knobs.groups;
    for (const ChainLayout::Operand& operand : layout_.resident)
      resident_.push_back(bind_operand(operand, knobs.rows, true));
    // A tensor copy would bring the next segment's rows too, and their NaNs.
    for (const ChainLayout::Operand& operand : layout_.streamed)
      streamed_.push_back(bind_operand(operand, knobs.columns, !layout_.chain.segments));
  }

  Launches write() {
    start();
    const Values state = rows_.fold.initial(), zeros(sum_count(layout_), e_.b.constant(f32, 0));
    const Values initial_ring_state{e_.b.integer(i32, 0), e_.b.truth(false)};
    const Values last = e_.repeat(
        tile_.steps, concatenated({initial_ring_state, state, state, zeros}),
        [&](const Size& step, const Values& carries) { return one_step(step, carries); }, 1);
    finish(split_evenly(part(last, 2, 2 * state.size()), 2), tail(last, 2 + 2 * state.size()));
    const std::string method = fmt::format(", by {} on {}", by_warpgroups_ ? "warpgroups" : "warps", name_of(half_));
    return with_parts(problem_, knobs_.tiling(),
                      e_.finish(knobs_.tiling().groups(layout_), knobs_.tiling().name(layout_, method)));
  }

 private:
  /// How an operand comes into group memory.
  struct OperandCopy {
    MatrixOperand operand;
    int64_t panels, lines;
    bool by_map;
  };

  OperandCopy bind_operand(const ChainLayout::Operand& operand, int64_t lines, bool may_map) {
    OperandCopy source{MatrixOperand(problem_, *operand.layout, half_, false), panels_of(operand), lines, false};
    source.by_map = by_warpgroups_ && may_map && source.operand.has_map();
    source.operand.bind(e_, 0, lines, source.by_map);
    has_maps_ |= source.by_map;
    has_copies_ |= !source.by_map;
    return source;
  }

  Size own_row(int64_t which) const { return subgroup_ * 16 + floor_div(lane_, lanes_per_row) + 8 * which; }
  /// The row and column of the thread's element `i` of a matrix in registers.
  ChainRows::Cell cell_of(int64_t i) const {
    return {static_cast<size_t>(i / 2 % 2), mod(lane_, lanes_per_row) * 2 + i / 4 * 8 + i % 2};
  }

  void effect(Op op, Values operands = {}, std::vector<int64_t> attributes = {}) {
    e_.b.add({op, Type::nothing(), std::move(operands), std::move(attributes)});
  }
  void on_mbarrier(Op op, const Size& stage, Value truth, std::vector<int64_t> attributes = {}) {
    effect(op, {mbarriers_.value, e_.number(stage, i32), truth}, std::move(attributes));
  }

  // Filling the ring.

  /// Starts the copy of one operand's tile, but only if it comes in the way that `by_map` names.
  void copy(const OperandCopy& source, bool by_map, const Size& start, const Size& first_line, const Size& limit,
            const Size& stage) {
    if (source.by_map != by_map) return;
    for (int64_t panel = 0; panel < source.panels; ++panel) {
      MatrixOperand::Tile tile{memory_, start + panel * source.lines * line_words, tile_.member, first_line, panel};
      if (layout_.chain.segments) tile.limit = limit;
      if (by_map) {
        source.operand.copy_by_map(e_, tile, e_.b.truth(true), mbarriers_, stage);
      } else {
        source.operand.copy_by_threads(e_, tile, e_.thread(), knobs_.threads());
      }
    }
  }

  /// Starts the copies of a step, if the group takes it. The resident rows come with the first.
  void fill(const Size& step, const Size& stage) {
    const auto copy_all = [&](bool by_map) {
      if (step == 0)
        for (size_t i = 0; i < resident_.size(); ++i)
          copy(resident_[i], by_map, places_.resident[i], tile_.first_row, tile_.row_limit, stage);
      for (size_t i = 0; i < streamed_.size(); ++i)
        copy(streamed_[i], by_map, places_.streamed[i] + stage * places_.stage_words, tile_.start_of(step),
             tile_.column_limit, stage);
    };
    e_.b.when(e_.less(step, tile_.steps), [&] {
      // One lane of the first subgroup starts all tensor copies.
      const bool has_tensor_copies = has_maps_ && (step == 0 || streams_by_map());
      e_.b.when(has_tensor_copies ? e_.equal(subgroup_, 0) : e_.b.truth(false), [&] {
        e_.b.when(e_.b.add({Op::elect, {bool_}}), [&] {
          copy_all(true);
          on_mbarrier(Op::mbarrier_arrive, stage, e_.b.truth(true));
        });
      });
      copy_all(false);
    });
    if (has_copies_) effect(Op::commit_copies);
  }

  bool streams_by_map() const { return std::ranges::any_of(streamed_, &OperandCopy::by_map); }

  void start() {
    if (has_maps_) {
      on_mbarrier(Op::mbarrier_init, e_.thread(), e_.less(e_.thread(), knobs_.stages), {1});
      effect(Op::proxy_fence);
      e_.barrier();
    }
    for (int step = 0; step + 1 < knobs_.stages; ++step) fill(step, step);
    column_values_.store(0, column_values_.fetch(tile_.start_of(0)));
    if (has_maps_ && !streams_by_map())
      e_.b.when(e_.less(0, tile_.steps), [&] { on_mbarrier(Op::mbarrier_wait, 0, e_.b.truth(false)); });
  }

  // One step.

  /// The carries are the stage, the parity of the number of times that the ring has wrapped, the states of the thread's
  /// two rows, and the sums.
  Values one_step(const Size& step, const Values& carries) {
    const Size stage = e_.index(carries[0], knobs_.stages);
    if (has_copies_) effect(Op::wait_copies, {}, {knobs_.stages - 2});
    if (has_copies_ && by_warpgroups_) effect(Op::proxy_fence);
    if (streams_by_map()) on_mbarrier(Op::mbarrier_wait, stage, carries[1]);
    // All threads have now left the stage of the step before.
    e_.barrier();
    const Value before =
        e_.b.select(e_.equal(stage, 0), e_.b.integer(i32, knobs_.stages - 1), e_.number(stage - 1, i32));
    fill(step + knobs_.stages - 1, e_.index(before, knobs_.stages));
    const Values next_column_values = column_values_.fetch(tile_.start_of(step + 1));

    const size_t state_size = layout_.chain.first_product();
    std::vector<Values> state = split_evenly(part(carries, 2, 2 * state_size), 2);
    const ChainRows::Step weighed = weights_of(step, stage, state);
    Values sums;
    for (size_t product = 0; product < layout_.values.size(); ++product) {
      Values own = part(carries, 2 + 2 * state_size + sums.size(), padded_to_slices(layout_.width_of(product)) / 2);
      if (layout_.chain.products[product].is_exponential)
        for (int64_t i = 0; i < std::ssize(own); ++i)
          own[i] = e_.b.apply(Op::mul, own[i], weighed.scales[cell_of(i).row]);
      sums = joined(std::move(sums), own);
    }
    sums = add_products(stage, weighed.weights, sums);
    column_values_.store(mod(step + 1, 2), next_column_values);

    // The stage is a counter that wraps: see WarpProductWriter::advanced.
    const Value wraps = e_.equal(stage, knobs_.stages - 1);
    const Values ring_state{e_.b.select(wraps, e_.b.integer(i32, 0), e_.number(stage + 1, i32)),
                            e_.b.apply(Op::bit_xor, carries[1], wraps)};
    return concatenated({ring_state, state[0], state[1], sums});
  }

  ChainRows::Step weights_of(const Size& step, const Size& stage, std::vector<Values>& state) {
    const Size start = tile_.start_of(step);
    std::vector<Values> dots;
    for (const ChainLayout::Dots& own : layout_.dots) dots.push_back(compute_dots(own, stage));
    std::vector<ChainRows::Cell> cells;
    for (int64_t i = 0; i < knobs_.columns / 2; ++i) cells.push_back(cell_of(i));
    rows_.visit(start, cells, dots, rows_.is_on_edge(start, knobs_.columns));
    column_values_.provide(rows_, mod(step, 2), cells);
    return rows_.step(state, lanes_per_row);
  }

  Size streamed_tile(size_t operand, const Size& stage) const {
    return places_.streamed[operand] + stage * places_.stage_words;
  }
  std::vector<int64_t> fields() const { return {static_cast<int64_t>(half_), static_cast<int64_t>(half_)}; }

  /// Loads the fragments of a block of 16 lines by 16 halves, from a tile that has `lines` lines in each panel. The
  /// block is four matrices of 8 by 8. `goes_down` says whether the second lies below the first, or beside it.
  Values fragments(const Size& tile, int64_t lines, const Size& first_line, int64_t first_half, bool goes_down,
                   bool transposes) {
    const Size low = mod(floor_div(lane_, 8), 2), high = floor_div(lane_, 16);
    const Size line = first_half / panel_lines * lines + first_line + (goes_down ? low : high) * 8 + mod(lane_, 8);
    const Size place = tile + swizzled_chunk(e_, line, first_half % panel_lines / 8 + (goes_down ? high : low));
    return e_.b.add({.op = Op::load_fragments, .args = {memory_.value, e_.number(place, i32)}, .ints = {transposes}},
                    std::vector(4, Type{u32}));
  }

  /// Adds to the eight sums from `first` on, which are those of 16 columns.
  void multiply_fragments(const Values& left, const Values& right, Values& sums, int64_t first) {
    for (const int64_t block : {0, 1}) {
      const Values own = part(sums, first + 4 * block, 4);
      const Values operands = concatenated({left, part(right, 2 * block, 2), own});
      std::ranges::copy(e_.b.add({.op = Op::mma, .args = operands, .ints = fields()}, e_.b.types(own)),
                        sums.begin() + first + 4 * block);
    }
  }

  Values compute_dots(const ChainLayout::Dots& dots, const Size& stage) {
    const int64_t depth = padded_to_slices(layout_.streamed[dots.streamed].length),
                  left = places_.resident[dots.resident];
    const Size right = streamed_tile(dots.streamed, stage);
    Values sums(knobs_.columns / 2, e_.b.constant(f32, 0));
    if (by_warpgroups_) {
      const Size own_rows = left + floor_div(subgroup_, 4) * (panel_lines * line_words);
      return e_.b.add({.op = Op::warpgroup_dots,
                       .args = {memory_.value, e_.number(own_rows, i32), e_.number(right, i32)},
                       .ints = joined(fields(), {depth / halves_per_slice, knobs_.rows, knobs_.columns})},
                      e_.b.types(sums));
    }
    for (int64_t first = 0; first < depth; first += halves_per_slice) {
      const Values rows = fragments(left, knobs_.rows, subgroup_ * 16, first, true, false);
      for (int64_t column = 0; column < knobs_.columns; column += 16)
        multiply_fragments(rows, fragments(right, knobs_.columns, column, first, false, false), sums, column / 2);
    }
    return sums;
  }

  Values add_products(const Size& stage, const std::vector<Values>& weights, const Values& all_sums) {
    std::vector<Values> words(weights.size());
    for (size_t product = 0; product < weights.size(); ++product)
      for (size_t i = 0; i < weights[product].size(); i += 2)
        words[product].push_back(
            e_.b.add({half_ == bf16 ? Op::pack_bf16 : Op::pack_f16, {u32}, part(weights[product], i, 2)}));

    Values added;
    for (size_t product = 0; product < weights.size(); ++product) {
      const int64_t width = padded_to_slices(layout_.width_of(product));
      const Size values = streamed_tile(layout_.values[product], stage);
      Values sums = part(all_sums, added.size(), width / 2);
      if (by_warpgroups_) {
        const Values operands = concatenated({{memory_.value, e_.number(values, i32)}, words[product], sums});
        sums = e_.b.add({.op = Op::warpgroup_weigh, .args = operands, .ints = fields()}, e_.b.types(sums));
      } else {
        for (int64_t line = 0; line < knobs_.columns; line += 16)
          for (int64_t first = 0; first < width; first += 16)
            multiply_fragments(part(words[product], line / 4, 4),
                               fragments(values, knobs_.columns, line, first, true, true), sums, first / 2);
      }
      added = joined(std::move(added), sums);
    }
    return added;
  }

  void finish(const std::vector<Values>& state, const Values& sums) {
    const StagedSums& staged = places_.staged;
    for (const int64_t row : {0, 1})
      results_.stage_row({own_row(row), e_.equal(mod(lane_, lanes_per_row), 0)},
                         rows_.across_lanes(state[row], lanes_per_row));
    if (!sums.empty()) e_.barrier();
    size_t next = 0;
    for (size_t product = 0; product < layout_.values.size(); ++product) {
      for (int64_t i = 0; i < padded_to_slices(layout_.width_of(product)) / 2; ++i) {
        const ChainRows::Cell cell = cell_of(i);
        e_.store(memory_, {staged.place(product, own_row(static_cast<int64_t>(cell.row)), cell.column), no_value},
                 e_.b.bitcast(sums[next++], u32));
      }
    }
    e_.barrier();
    results_.finish(tile_, [&](size_t product, const Size& row, const Size& column) {
      return e_.b.bitcast(e_.load(memory_, staged.place(product, row, column)), f32);
    });
  }

  const Problem& problem_;
  const ChainLayout& layout_;
  MatrixChainKnobs knobs_;
  bool by_warpgroups_;
  DType half_;
  TilePlaces places_;
  ElementEmitter e_;
  Buffer memory_, mbarriers_;
  ChainTile tile_;
  ChainResults results_;
  ColumnValues column_values_;
  Size lane_, subgroup_;
  ChainRows rows_;
  std::vector<OperandCopy> resident_, streamed_;
  bool has_maps_ = false, has_copies_ = false;
};

template <bool by_warpgroups>
Launches emit_matrix_chain(const Problem& problem, const Config& config) {
  return MatrixChainWriter(problem, config.as<MatrixChainKnobs>(), by_warpgroups).write();
}

}  // namespace

const Family warp_chain_family{"warp_chain", matrix_chain_knobs, matrix_chain_candidates<false>,
                               matrix_chain_usage<false>, emit_matrix_chain<false>};
const Family warpgroup_chain_family{"warpgroup_chain", matrix_chain_knobs, matrix_chain_candidates<true>,
                                    matrix_chain_usage<true>, emit_matrix_chain<true>};

}  // namespace tfc::compiler
