// A product on the tensor cores of sm_90. Each processor has one group, which goes through many tiles. Its warpgroups
// have three roles, and hand their work on through mbarriers:
//
//   producer      fills the ring, and runs ahead into the next tile
//   multipliers   add each stage to their sums, and leave those in group memory
//   finishers     run the cluster's other items on them, while the next tile is being multiplied

#include <algorithm>
#include <cmath>

#include "compiler/ir/tile_ops.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/product/matrix_product.h"

namespace tfc::compiler {
namespace {

using namespace ir;

constexpr int warps_per_warpgroup = 4;

/// How the threads and their registers are shared out.
struct Roles {
  explicit Roles(const MatrixProduct& product)
      : multipliers(product.tile.rows > panel_lines ? 2 : 1),
        finishers(product.tile.finishers),
        sums(product.tile.rows * product.tile.columns / (multipliers * warpgroup_threads)),
        only_maps(std::ranges::all_of(product.operands, &MatrixOperand::has_map)) {
    constexpr int register_file = 1 << 16, besides_sums = 32, to_start_copies = 40;
    const auto in_eights = [](int count) { return count / 8 * 8; };
    at_launch = multiplying = producing = finishing = in_eights(std::min(register_file / threads(), 255));
    if (sums + besides_sums <= at_launch) return;
    multiplying = sums + besides_sums;
    const int rest = at_launch * warpgroups() - multiplying * multipliers;
    producing = only_maps ? to_start_copies - 8 * (finishers - 1) : in_eights(rest / (1 + finishers));
    finishing = std::min(in_eights((rest - producing) / finishers), at_launch);
  }

  int warpgroups() const { return multipliers + 1 + finishers; }
  int threads() const { return warpgroups() * warpgroup_threads; }
  int finishing_threads() const { return (finishers > 0 ? finishers : multipliers) * warpgroup_threads; }

  int multipliers, finishers;
  int sums;  ///< Of one thread.
  bool only_maps;
  int at_launch, multiplying, producing, finishing;  ///< A thread's registers.
};

/// `filled` and `emptied` for each stage, and the same two for the staged sums.
int64_t mbarrier_count(int stages) { return 2 * (int64_t{stages} + 1); }

int64_t group_bytes(const MatrixProduct& product, int stages) {
  return 4 * (product.stage_words() * stages + product.staged_words()) + 8 * mbarrier_count(stages);
}

Configs warpgroup_candidates(const Problem& problem) {
  if (problem.target.matrix_units != TargetInfo::MatrixUnits::warpgroups) return {};
  constexpr int fewest_stages = 2, most_stages = 8, fewest_registers = 64;
  Configs all;
  MatrixProduct::for_each_tile(problem, 1, [&](MatrixTile tile) {
    for (const int finishers : tile.parts > 1 ? std::vector{0} : std::vector{1, 2}) {
      tile.finishers = finishers;
      const MatrixProduct product(problem, tile);
      const Roles roles(product);
      if (!product.can_finish_with(roles.finishing_threads())) continue;
      tile.stages = most_stages;
      while (tile.stages >= fewest_stages && group_bytes(product, tile.stages) > problem.target.group_memory)
        --tile.stages;
      const bool has_registers =
          roles.finishing >= fewest_registers && (roles.only_maps || roles.producing >= fewest_registers);
      if (tile.stages >= fewest_stages && has_registers) all.push_back(Config::of(warpgroup_product_family, tile));
    }
  });
  return all;
}

/// Of one step.
double producer_seconds(const MatrixProduct& product, const Machine& machine) {
  constexpr double chains = 2, chunks_in_flight = 6;
  double seconds = 0;
  for (size_t i = 0; i < product.operands.size(); ++i) {
    const MatrixOperand& operand = product.operands[i];
    if (operand.has_map()) continue;
    const double chunks = static_cast<double>(product.lines_of(i) * line_words) / (chunk_words * warpgroup_threads);
    seconds += chunks * operand.chunk_instructions() * machine.instruction_seconds / chains;
    if (operand.passes_registers()) seconds += std::ceil(chunks / chunks_in_flight) * 2 * machine.memory_seconds;
  }
  return seconds;
}

/// Of one step, at the tensor cores' peak. Narrow tiles wait for group memory, and so does a lone warpgroup between
/// its steps, or a short ring for the next copy.
double step_flops(const MatrixProduct& product, const Roles& roles) {
  const MatrixTile& tile = product.tile;
  const double reading = 0.95 + 14.0 / tile.columns;
  const double between_steps = roles.multipliers == 1 ? 5e5 : 1e5;
  return (product.flops_of_a_step() * reading + between_steps) * (tile.stages == 2 ? 1.3 : 1);
}

Usages warpgroup_usage(const Problem& problem, const Config& config) {
  const MatrixProduct product(problem, config.as<MatrixTile>());
  const Roles roles(product);
  const Machine& machine = problem.target.machine;
  const TileGrid& grid = product.grid;
  const int finishing_threads = roles.finishing_threads();
  const Usage finishing = product.finishing_usage(finishing_threads);
  const double groups = std::min(finishing.groups, machine.processors), tiles = std::ceil(finishing.groups / groups);
  const double steps = product.steps_of_a_part(), subgroups = roles.warpgroups() * warps_per_warpgroup;

  // The three roles work side by side, and the slowest sets the pace.
  constexpr double finishing_chains = 4, sums_per_step = 64;
  const double rounds = static_cast<double>(grid.rows * grid.columns) /
                        static_cast<double>(finishing_threads * product.finished_together());
  const double finishing_seconds =
      finishing.instructions * std::max(machine.instruction_seconds / finishing_chains,
                                        finishing_threads / 32.0 / machine.instruction_rate) +
      (roles.finishers > 0 && product.loads_to_finish() ? rounds * 2 * machine.memory_seconds : 0);
  const double slowest = std::max(finishing_seconds, steps * producer_seconds(product, machine));
  // The ring keeps the cache busy, so copies hold the tensor cores up less than loads do a thread.
  constexpr double unhidden_copying = 0.65;
  const double handing_over = (0.5 + roles.sums / sums_per_step) * 1e6;
  return product.with_helpers({.groups = groups,
                               .threads = static_cast<double>(roles.threads()),
                               .group_bytes = static_cast<double>(group_bytes(product, product.tile.stages)),
                               .bytes = finishing.bytes,
                               .code = finishing.code * static_cast<double>(product.finished_together()) / 4,
                               .last_waits = 4 + finishing_seconds / machine.memory_seconds,
                               .matrix_flops = tiles * (steps * step_flops(product, roles) + handing_over) / subgroups,
                               .cache_bytes = tiles * steps * product.bytes_of_a_step() * unhidden_copying / subgroups,
                               .waits = (tiles * slowest - finishing_seconds) / machine.memory_seconds},
                              finishing_threads);
}

class WarpgroupWriter {
 public:
  WarpgroupWriter(const Problem& problem, const MatrixTile& tile)
      : product_(problem, tile),
        roles_(product_),
        stages_(tile.stages),
        e_(problem.context, roles_.threads(), problem.cluster.ops()),
        partial_(e_, problem.cluster, product_.grid),
        ring_(e_.new_buffer(Op::group_buffer, u32, product_.stage_words() * stages_)),
        staged_(e_.new_buffer(Op::group_buffer, u32, product_.staged_words())),
        mbarriers_(e_.new_buffer(Op::group_buffer, u64, mbarrier_count(tile.stages))),
        groups_(min(product_.grid.count, problem.target.processors)),
        group_(e_.group(groups_)),
        lane_(mod(e_.thread(), e_.lanes())),
        leads_(e_.equal(lane_, 0)) {
    e_.kernel().groups_per_processor = 1;
    product_.bind(e_, true);
  }

  Launches write() {
    initialise_mbarriers();
    // The shuffle tells ptxas that a subgroup agrees on its number, so that descriptors stay in uniform registers.
    const Value own = e_.number(floor_div(e_.thread(), e_.lanes()), i32);
    const Size warp = e_.index(e_.shuffle(own, e_.b.integer(i32, 0)), roles_.warpgroups() * warps_per_warpgroup);
    int first = 0;
    const auto give_role = [&](int warpgroups, int registers, void (WarpgroupWriter::*role)(const Size&),
                               FunctionRef<void()> otherwise) {
      const int begin = std::exchange(first, first + warpgroups * warps_per_warpgroup);
      const auto play = [&] {
        if (registers != roles_.at_launch) effect(Op::set_registers, {}, {registers, registers > roles_.at_launch});
        (this->*role)(e_.index_here(warp - begin, first - begin));
        return Values{};
      };
      e_.b.cond(e_.less(warp, first), play, [&] { return otherwise(), Values{}; });
    };
    give_role(roles_.multipliers, roles_.multiplying, &WarpgroupWriter::multiply, [&] {
      give_role(1, roles_.producing, &WarpgroupWriter::produce, [&] {
        if (roles_.finishers > 0) give_role(roles_.finishers, roles_.finishing, &WarpgroupWriter::finish, [] {});
      });
    });
    return product_.with_helpers(e_.finish(groups_, product_.name("warpgroups")), roles_.finishing_threads());
  }

 private:
  /// A stage, and whether the ring has been gone round an odd number of times. Both sides count them alike.
  struct Turn {
    Size stage;
    Value is_odd;
  };

  Size filled(const Size& stage) const { return stage; }
  Size emptied(const Size& stage) const { return stage + (stages_ + 1); }
  /// The staged sums have their mbarriers where one more stage would.
  Size staging() const { return stages_; }

  void effect(Op op, Values operands = {}, std::vector<int64_t> attributes = {}) {
    e_.b.add({op, Type::nothing(), std::move(operands), std::move(attributes)});
  }
  void on_mbarrier(Op op, const Size& which, Value truth, std::vector<int64_t> attributes = {}) {
    effect(op, {mbarriers_.value, e_.number(which, i32), truth}, std::move(attributes));
  }
  void wait_until_filled(const Turn& turn) { on_mbarrier(Op::mbarrier_wait, filled(turn.stage), turn.is_odd); }
  /// In the first round this passes at once.
  void wait_until_emptied(const Turn& turn) {
    on_mbarrier(Op::mbarrier_wait, emptied(turn.stage), e_.b.apply(Op::bit_not, turn.is_odd));
  }
  /// One lane arrives for its subgroup.
  void arrive(const Size& which) {
    effect(Op::subgroup_barrier);
    on_mbarrier(Op::mbarrier_arrive, which, leads_);
  }

  /// The staged sums change hands only once a tile. NVIDIA's race checker follows that if every thread arrives.
  void arrive_each(const Size& which) { on_mbarrier(Op::mbarrier_arrive, which, e_.b.truth(true)); }

  void initialise_mbarriers() {
    const auto initialise = [&](const Size& first, int64_t count, int arrivals) {
      on_mbarrier(Op::mbarrier_init, first + e_.thread(), e_.less(e_.thread(), count), {arrivals});
    };
    initialise(filled(0), stages_, roles_.only_maps ? 1 : warps_per_warpgroup);
    initialise(emptied(0), stages_, roles_.multipliers * warps_per_warpgroup);
    if (roles_.finishers > 0) {
      initialise(filled(staging()), 1, roles_.multipliers * warpgroup_threads);
      initialise(emptied(staging()), 1, roles_.finishers * warpgroup_threads);
    }
    effect(Op::proxy_fence);
    e_.barrier();
  }

  /// `body` takes the tile, the turn of its staged sums, and the carries.
  void for_each_tile(const Values& carries, FunctionRef<Values(const ProductTile&, const Turn&, const Values&)> body) {
    const Size& all = product_.grid.count;
    const auto one_tile = [&](const Size& i, const Values& now) {
      const ProductTile tile(e_, product_.grid, e_.index_here(group_ + i * groups_, all));
      return body(tile, {staging(), e_.equal(mod(i, 2), 1)}, now);
    };
    e_.repeat(groups_ == all ? 1 : ceil_div(all - group_, groups_), carries, one_tile, 1);
  }

  Values first_turn() { return {e_.b.integer(i32, 0), e_.b.truth(false)}; }

  /// The carries start with the ring's turn. `body` takes the step, that turn, and the other carries.
  Values for_each_step(const ProductTile& tile, const Values& carries,
                       FunctionRef<Values(const Size&, const Turn&, const Values&)> body) {
    const ProductTile::Stretch own = tile.stretch(product_.steps);
    const auto one_step = [&](const Size& i, const Values& now) {
      const Size stage = e_.symbol(now[0], {0, stages_ - 1});
      const Values others = body(e_.index_here(own.first + i, product_.steps), {stage, now[1]}, tail(now, 2));
      const Value wraps = e_.equal(stage, stages_ - 1);
      const Value next = e_.b.select(wraps, e_.b.integer(i32, 0), e_.number(stage + 1, i32));
      return joined({next, e_.b.apply(Op::bit_xor, now[1], wraps)}, others);
    };
    return e_.repeat(own.count, carries, one_step, 1);
  }

  void produce(const Size& warp) {
    const Size thread = e_.index_here(warp * e_.lanes() + lane_, warpgroup_threads);
    const auto fill = [&](const ProductTile& tile, const Size& step, const Turn& turn) {
      wait_until_emptied(turn);
      for (size_t i = 0; i < product_.operands.size(); ++i) {
        const MatrixOperand& operand = product_.operands[i];
        const MatrixOperand::Tile own = product_.tile_of(i, ring_, turn.stage, tile, step);
        if (operand.has_map()) {
          operand.copy_by_map(e_, own, e_.equal(thread, 0), mbarriers_, filled(turn.stage));
        } else {
          operand.copy_by_threads(e_, own, thread, warpgroup_threads);
        }
      }
      if (!roles_.only_maps) on_mbarrier(Op::mbarrier_track, filled(turn.stage), e_.b.truth(true));
      arrive(filled(turn.stage));
    };
    e_.b.when(roles_.only_maps ? e_.equal(warp, 0) : e_.b.truth(true), [&] {
      for_each_tile(first_turn(), [&](const ProductTile& tile, const Turn&, const Values& turns) {
        return for_each_step(tile, turns, [&](const Size& step, const Turn& turn, const Values&) {
          fill(tile, step, turn);
          return Values{};
        });
      });
      // A thread must not end while its copies are in flight.
      if (roles_.only_maps) return;
      effect(Op::commit_copies);
      effect(Op::wait_copies, {}, {0});
    });
  }

  Values multiply_stage(const Turn& turn, const Size& first_row, const Values& sums) {
    const std::vector<MatrixOperand>& operands = product_.operands;
    const Size start = turn.stage * product_.stage_words();
    wait_until_filled(turn);
    if (!roles_.only_maps) effect(Op::proxy_fence);
    const Values tiles{ring_.value, e_.number(start + first_row * line_words, i32),
                       e_.number(start + product_.start_of(1), i32)};
    const std::vector<int64_t> layout{operands[0].is_depth_major(), operands[1].is_depth_major(),
                                      product_.tile.columns};
    const Values added =
        e_.b.add({.op = Op::warpgroup_mma, .args = joined(tiles, sums), .ints = joined(product_.fields(), layout)},
                 e_.b.types(sums));
    arrive(emptied(turn.stage));
    return added;
  }

  void multiply(const Size& warp) {
    const Size first_row = floor_div(warp, warps_per_warpgroup) * (product_.tile.rows / roles_.multipliers);
    const Values zeros(roles_.sums, e_.b.constant(product_.accumulator, 0));
    for_each_tile(first_turn(), [&](const ProductTile& tile, const Turn& staging_turn, const Values& turns) {
      const Values after = for_each_step(
          tile, joined(turns, zeros),
          [&](const Size&, const Turn& turn, const Values& sums) { return multiply_stage(turn, first_row, sums); });
      const std::vector<SumPair> pairs = in_pairs(first_row + mod(warp, warps_per_warpgroup) * 16, tail(after, 2));
      if (roles_.finishers == 0) {
        product_.store_sums(partial_, tile, pairs);
      } else {
        wait_until_emptied(staging_turn);
        product_.stage_sums(e_, staged_, pairs);
        arrive_each(filled(staging()));
      }
      return head(after, 2);
    });
  }

  std::vector<SumPair> in_pairs(const Size& first_row, const Values& sums) const {
    const int64_t per_panel = product_.tile.columns / 2;
    std::vector<SumPair> pairs;
    for (int64_t i = 0; i < std::ssize(sums); i += 2) {
      const Size row = first_row + i / per_panel * panel_lines + floor_div(lane_, 4) + i / 2 % 2 * 8;
      pairs.push_back({row, mod(lane_, 4) * 2 + i % per_panel / 4 * 8, sums[i], sums[i + 1]});
    }
    return pairs;
  }

  void finish(const Size& warp) {
    const int threads = roles_.finishing_threads();
    const Size thread = e_.index_here(warp * e_.lanes() + lane_, threads);
    for_each_tile({}, [&](const ProductTile& tile, const Turn& turn, const Values&) {
      wait_until_filled(turn);
      product_.finish_staged(e_, staged_, tile, thread, threads);
      arrive_each(emptied(staging()));
      return Values{};
    });
  }

  MatrixProduct product_;
  Roles roles_;
  int64_t stages_;
  ElementEmitter e_;
  PartialSums partial_;
  Buffer ring_, staged_, mbarriers_;
  Size groups_, group_, lane_;
  Value leads_;
};

Launches emit_warpgroup_product(const Problem& problem, const Config& config) {
  return WarpgroupWriter(problem, config.as<MatrixTile>()).write();
}

}  // namespace

const Family warpgroup_product_family{"warpgroup_product", matrix_tile_knobs, warpgroup_candidates, warpgroup_usage,
                                      emit_warpgroup_product};

}  // namespace tfc::compiler
