// A chain on a GPU without tensor cores. Each `lanes_per_row` neighbouring lanes share `own_rows` rows. A lane computes
// some columns of their dots, and then some columns of their sums. In between, the weights pass from lane to lane
// through group memory.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/schedule/chain/chain_results.h"
#include "compiler/schedule/chain/column_values.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/product/product.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct GpuChainKnobs {
  int rows, columns;
  int lanes_per_row, own_rows;
  int parts;

  ChainTiling tiling() const { return {rows, columns, parts}; }
  int threads() const { return rows / own_rows * lanes_per_row; }
  int own_columns() const { return columns / lanes_per_row; }
};
constexpr const char* gpu_chain_knobs[] = {"rows", "columns", "lanes_per_row", "own_rows", "parts"};

/// How many neighbouring elements a thread reads with one instruction.
constexpr int64_t quad = 4;

/// A matrix in group memory, whose rows start in different banks.
struct GroupMatrix {
  int64_t start, length;

  int64_t pitch() const { return length + (length / quad % 2 == 0 ? quad : 0); }
  Size place(const Size& row, const Size& column) const { return row * pitch() + column + start; }
};

/// Where the matrices lie in the group's one buffer. After the last step, the staged sums overwrite them.
struct GroupMatrices {
  GroupMatrices(const ChainLayout& layout, const GpuChainKnobs& knobs)
      : staged(layout, knobs.lanes_per_row * quad, quad) {
    const auto add = [&](int64_t lines, int64_t length) {
      const GroupMatrix matrix{elements, length};
      elements += lines * matrix.pitch();
      return matrix;
    };
    for (const ChainLayout::Operand& operand : layout.resident)
      resident.push_back(add(knobs.rows, round_up(operand.length, quad)));
    for (size_t i = 0; i < layout.streamed.size(); ++i) {
      const int64_t length = layout.streamed[i].length;
      const bool is_values = std::ranges::count(layout.values, i) > 0;
      const int64_t multiple = is_values ? std::max(quad, knobs.lanes_per_row * run(length, knobs)) : quad;
      streamed.push_back(add(knobs.columns, round_up(length, multiple)));
    }
    for (size_t i = 0; i < layout.values.size(); ++i) weights.push_back(add(knobs.rows, knobs.columns));
    elements = round_up(std::max(elements, knobs.rows * staged.pitch), quad);
  }

  /// How many neighbouring columns of a product one lane has, and how many in all.
  static int64_t run(int64_t width, const GpuChainKnobs& knobs) {
    return power_of_two((width + knobs.lanes_per_row - 1) / knobs.lanes_per_row, 1, quad);
  }
  static int64_t own_width(int64_t width, const GpuChainKnobs& knobs) {
    return round_up(width, knobs.lanes_per_row * run(width, knobs)) / knobs.lanes_per_row;
  }

  std::vector<GroupMatrix> resident, streamed, weights;
  StagedSums staged;
  int64_t elements = 0;
};

Usages gpu_chain_usage(const Problem& problem, const Config& config) {
  const ChainLayout& layout = *problem.chain;
  const auto knobs = config.as<GpuChainKnobs>();
  const GroupMatrices matrices(layout, knobs);
  const double words = size_of(layout.accumulator) / 4.0, pairs = knobs.own_rows * knobs.own_columns();
  const double steps = std::ceil(layout.steps(knobs.rows, knobs.columns) / knobs.parts * 4) / 4;
  double products = 0, loads = 0, sums = 0, copied = 0;
  for (const ChainLayout::Dots& dots : layout.dots) {
    const auto depth = static_cast<double>(matrices.resident[dots.resident].length);
    products += pairs * depth;
    loads += (knobs.own_rows + knobs.own_columns()) * depth / quad;
  }
  for (size_t i = 0; i < layout.values.size(); ++i) {
    const auto own = static_cast<double>(GroupMatrices::own_width(layout.width_of(i), knobs));
    sums += knobs.own_rows * own;
    loads += knobs.columns * (1.0 * knobs.own_rows / quad + std::ceil(own / quad)) + pairs;
  }
  products += sums * knobs.columns;
  for (const GroupMatrix& matrix : matrices.streamed)
    copied += static_cast<double>(matrix.length) * knobs.columns / knobs.threads();
  const double between =
      pairs * layout.instructions + (layout.chain.exponents != no_value ? sums + 30.0 * knobs.own_rows : 0);

  Usage usage = chain_usage(problem, knobs.tiling(), knobs.threads());
  usage.registers = (sums + pairs * static_cast<double>(layout.dots.size()) + quad * (knobs.own_rows + 2)) * words +
                    3 * knobs.own_rows;
  usage.group_bytes += static_cast<double>(matrices.elements * size_of(layout.accumulator) +
                                           ColumnValues::group_bytes(problem, knobs.columns));
  usage.code += between + 4 * quad * (pairs + sums);
  constexpr double share_of_peak = 0.74;  // As in gpu_product.
  usage.instructions += steps * (products * words / share_of_peak + loads + between + 3 * copied + 40);
  usage.transactions += steps * (4 * loads * words + copied + 8 * pairs * layout.pair_loads);
  usage.cache_bytes += steps * copied * problem.target.subgroup_size * 4 * words;
  usage.waits += steps * (1 + copied / 32);
  usage.barriers = 2 * steps;
  return with_parts(problem, knobs.tiling(), usage);
}

Configs gpu_chain_candidates(const Problem& problem) {
  const ChainLayout& layout = *problem.chain;
  if (layout.half) return {};
  constexpr int fewest_threads = 128, most_threads = 256, most_cells = 32;
  const double most_rows = std::max(2 * problem.pattern.number(layout.rows) - 1, 8.0);
  Configs all;
  for (const int rows : powers_of_two(8, std::min(most_rows, 128.0))) {
    for (const int columns : {16, 32, 64}) {
      for (const int lanes_per_row : {8, 16}) {
        for (const int own_rows : {1, 2, 4, 8}) {
          GpuChainKnobs knobs{rows, columns, lanes_per_row, own_rows, 1};
          if (knobs.threads() < fewest_threads || knobs.threads() > most_threads) continue;
          if (own_rows * knobs.own_columns() > most_cells) continue;
          for (const int parts : chain_part_counts(layout, rows, columns, 2 * problem.target.machine.processors)) {
            knobs.parts = parts;
            all.push_back(Config::of(gpu_chain_family, knobs));
          }
        }
      }
    }
  }
  return all;
}

class GpuChainWriter {
 public:
  GpuChainWriter(const Problem& problem, const GpuChainKnobs& knobs)
      : problem_(problem),
        layout_(*problem.chain),
        knobs_(knobs),
        matrices_(layout_, knobs),
        e_(problem.context, knobs.threads(), problem.cluster.ops()),
        memory_(e_.new_buffer(Op::group_buffer, layout_.accumulator, matrices_.elements)),
        tile_(e_, layout_, knobs.tiling()),
        results_(e_, problem, knobs.tiling()),
        column_values_(e_, layout_, tile_, knobs.columns),
        lane_(mod(e_.thread(), knobs.lanes_per_row)),
        own_rows_(own_rows()),
        rows_(e_, layout_, tile_, own_rows_) {}

  Launches write() {
    for (size_t i = 0; i < matrices_.resident.size(); ++i)
      copy_in(matrices_.resident[i], knobs_.rows,
              [&](const Size& row, const Size& place) { return tile_.resident_element(i, row, place); });
    Values carries = concatenated(std::vector(own_rows_.size(), rows_.fold.initial()));
    const size_t first_sum = carries.size();
    for (size_t product = 0; product < layout_.values.size(); ++product)
      carries.resize(carries.size() + knobs_.own_rows * own_width(product), e_.b.constant(layout_.accumulator, 0));
    carries = e_.repeat(
        tile_.steps, carries,
        [&](const Size& step, const Values& now) {
          return one_step(tile_.start_of(step), split_evenly(head(now, first_sum), own_rows_.size()),
                          tail(now, first_sum));
        },
        1);
    finish(split_evenly(head(carries, first_sum), own_rows_.size()), tail(carries, first_sum));
    return with_parts(problem_, knobs_.tiling(),
                      e_.finish(knobs_.tiling().groups(layout_), knobs_.tiling().name(layout_, "")));
  }

 private:
  Sizes own_rows() {
    Sizes all;
    const int64_t apart = knobs_.rows / knobs_.own_rows;
    for (int64_t i = 0; i < knobs_.own_rows; ++i)
      all.push_back(floor_div(e_.thread(), knobs_.lanes_per_row) + i * apart);
    return all;
  }
  int64_t own_width(size_t product) const { return GroupMatrices::own_width(layout_.width_of(product), knobs_); }
  /// This thread's column `k` of a product.
  Size own_column(size_t product, int64_t k) const {
    const int64_t run = GroupMatrices::run(layout_.width_of(product), knobs_);
    return (lane_ + k / run * knobs_.lanes_per_row) * run + k % run;
  }

  void copy_in(const GroupMatrix& to, int64_t lines, FunctionRef<Value(const Size&, const Size&)> element) {
    const int64_t per_line = to.length / quad, count = lines * per_line;
    const int64_t rounds = (count + knobs_.threads() - 1) / knobs_.threads();
    // The loads of up to four rounds come before their stores, so that they are in flight together.
    const int64_t together = std::gcd(rounds, int64_t{4});
    for_each(
        e_, rounds / together,
        [&](const Size& round) {
          std::vector<std::pair<Point, Value>> stores;
          for (int64_t i = 0; i < together; ++i) {
            const Point own = e_.bounded((round * together + i) * knobs_.threads() + e_.thread(), count);
            const Size line = floor_div(own.index, per_line), first = mod(own.index, per_line) * quad;
            for (int64_t k = 0; k < quad; ++k)
              stores.emplace_back(Point{to.place(line, first + k), own.mask}, element(line, first + k));
          }
          for (const auto& [at, value] : stores) e_.store(memory_, at, value);
        },
        1);
  }

  Values load_quad(const GroupMatrix& from, const Size& row, const Size& first) {
    Values four;
    for (int64_t k = 0; k < quad; ++k) four.push_back(e_.load(memory_, from.place(row, first + k)));
    return four;
  }

  /// This thread's dots, in the order of its cells.
  Values compute_dots(const ChainLayout::Dots& dots) {
    const GroupMatrix &left = matrices_.resident[dots.resident], &right = matrices_.streamed[dots.streamed];
    const auto add_quad = [&](const Size& round, Values sums) {
      std::vector<Values> columns;
      for (int64_t j = 0; j < knobs_.own_columns(); ++j)
        columns.push_back(load_quad(right, lane_ + j * knobs_.lanes_per_row, round * quad));
      for (size_t i = 0; i < own_rows_.size(); ++i) {
        const Values row = load_quad(left, own_rows_[i], round * quad);
        for (int64_t k = 0; k < quad; ++k)
          for (size_t j = 0; j < columns.size(); ++j)
            sums[i * columns.size() + j] = multiply_add(e_.b, row[k], columns[j][k], sums[i * columns.size() + j]);
      }
      return sums;
    };
    const Values zeros(own_rows_.size() * knobs_.own_columns(), e_.b.constant(layout_.accumulator, 0));
    return e_.repeat(left.length / quad, zeros, add_quad, 4);
  }

  /// The sums come row by row.
  Values add_product(size_t product, const Values& so_far) {
    const GroupMatrix& values = matrices_.streamed[layout_.values[product]];
    const int64_t width = own_width(product);
    const auto add_quad = [&](const Size& round, Values sums) {
      std::vector<Values> weights;
      for (const Size& row : own_rows_) weights.push_back(load_quad(matrices_.weights[product], row, round * quad));
      for (int64_t j = 0; j < quad; ++j) {
        Values own;
        for (int64_t k = 0; k < width; ++k)
          own.push_back(e_.load(memory_, values.place(round * quad + j, own_column(product, k))));
        for (size_t i = 0; i < sums.size(); ++i)
          sums[i] = multiply_add(e_.b, weights[i / width][j], own[i % width], sums[i]);
      }
      return sums;
    };
    return e_.repeat(knobs_.columns / quad, so_far, add_quad, 2);
  }

  Values one_step(const Size& start, std::vector<Values> state, const Values& sums) {
    e_.barrier();
    for (size_t i = 0; i < matrices_.streamed.size(); ++i)
      copy_in(matrices_.streamed[i], knobs_.columns,
              [&](const Size& line, const Size& place) { return tile_.streamed_element(i, start + line, place); });
    column_values_.store(0, column_values_.fetch(start));
    e_.barrier();

    std::vector<Values> dots;
    for (const ChainLayout::Dots& own : layout_.dots) dots.push_back(compute_dots(own));
    std::vector<ChainRows::Cell> cells;
    for (size_t row = 0; row < own_rows_.size(); ++row)
      for (int64_t j = 0; j < knobs_.own_columns(); ++j) cells.push_back({row, lane_ + j * knobs_.lanes_per_row});
    rows_.visit(start, cells, dots, rows_.is_on_edge(start, knobs_.columns));
    column_values_.provide(rows_, 0, cells);
    const ChainRows::Step weighed = rows_.step(state, knobs_.lanes_per_row);

    for (size_t product = 0; product < layout_.values.size(); ++product)
      for (size_t i = 0; i < cells.size(); ++i)
        e_.store(memory_, {matrices_.weights[product].place(own_rows_[cells[i].row], cells[i].column), no_value},
                 weighed.weights[product][i]);
    e_.b.add({Op::subgroup_barrier, Type::nothing()});
    Values added;
    for (size_t product = 0; product < layout_.values.size(); ++product) {
      Values own = part(sums, added.size(), knobs_.own_rows * own_width(product));
      if (layout_.chain.products[product].is_exponential)
        for (size_t i = 0; i < own.size(); ++i)
          own[i] = e_.b.apply(Op::mul, own[i], weighed.scales[i / own_width(product)]);
      added = joined(std::move(added), add_product(product, own));
    }
    return joined(concatenated(state), added);
  }

  void finish(const std::vector<Values>& state, const Values& sums) {
    for (size_t i = 0; i < own_rows_.size(); ++i)
      results_.stage_row({own_rows_[i], e_.equal(lane_, 0)}, rows_.across_lanes(state[i], knobs_.lanes_per_row));
    e_.barrier();
    size_t next = 0;
    for (size_t product = 0; product < layout_.values.size(); ++product)
      for (const Size& row : own_rows_)
        for (int64_t k = 0; k < own_width(product); ++k)
          e_.store(memory_, {matrices_.staged.place(product, row, own_column(product, k)), no_value}, sums[next++]);
    e_.barrier();
    results_.finish(tile_, [&](size_t product, const Size& row, const Size& column) {
      return e_.load(memory_, matrices_.staged.place(product, row, column));
    });
  }

  const Problem& problem_;
  const ChainLayout& layout_;
  GpuChainKnobs knobs_;
  GroupMatrices matrices_;
  ElementEmitter e_;
  Buffer memory_;
  ChainTile tile_;
  ChainResults results_;
  ColumnValues column_values_;
  Size lane_;  ///< Among those that share its rows.
  Sizes own_rows_;
  ChainRows rows_;
};

Launches emit_gpu_chain(const Problem& problem, const Config& config) {
  return GpuChainWriter(problem, config.as<GpuChainKnobs>()).write();
}

}  // namespace

const Family gpu_chain_family{"gpu_chain", gpu_chain_knobs, gpu_chain_candidates, gpu_chain_usage, emit_gpu_chain};

}  // namespace tfc::compiler
