// A product on the tensor cores of sm_90. Each processor has one group, which goes through many tiles. Its warpgroups
// have three roles, and hand their work on through mbarriers:
//
//   producer      fills the ring, and runs ahead into the next tile
//   multipliers   add each stage to their sums, and leave those in group memory
//   finishers     run the epilogue on them, while the next tile is being multiplied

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
    // The last two are the registers that a multiplier needs besides its sums, and that a producer of only tensor
    // copies needs.
    constexpr int register_file = 1 << 16, most_registers = 255, besides_sums = 32, to_start_copies = 40;
    const auto round_down_to_eight = [](int count) { return count / 8 * 8; };
    at_launch = multiplying = producing = finishing =
        round_down_to_eight(std::min(register_file / threads(), most_registers));
    if (sums + besides_sums <= at_launch) return;
    // The multipliers need more than an even share, so the other roles give up registers.
    multiplying = sums + besides_sums;
    const int rest = at_launch * warpgroups() - multiplying * multipliers;
    producing = only_maps ? to_start_copies - 8 * (finishers - 1) : round_down_to_eight(rest / (1 + finishers));
    finishing = std::min(round_down_to_eight((rest - producing) / finishers), at_launch);
  }

  int warpgroups() const { return multipliers + 1 + finishers; }
  int threads() const { return warpgroups() * warpgroup_threads; }
  int finishing_threads() const { return (finishers > 0 ? finishers : multipliers) * warpgroup_threads; }

  int multipliers, finishers;                        ///< In warpgroups.
  int sums;                                          ///< How many each multiplying thread has.
  bool only_maps;                                    ///< Whether all operands come by tensor copies.
  int at_launch, multiplying, producing, finishing;  ///< A thread's registers at first, and in each role.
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
  constexpr int groups_per_processor = 1;
  MatrixProduct::for_each_tile(problem, groups_per_processor, [&](MatrixTile tile) {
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

/// The time that the producer takes to fill one stage. Tensor copies cost it nothing.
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

/// The time of one step, as the flops that the tensor cores could do in it at their peak. They idle while a narrow tile
/// waits for group memory, between the steps of a lone warpgroup, and while a short ring waits for the next copy.
double step_flops(const MatrixProduct& product, const Roles& roles) {
  const MatrixTile& tile = product.tile;
  const double reading = 0.95 + 14.0 / tile.columns;
  const double between_steps = roles.multipliers == 1 ? 5e5 : 1e5;
  const double short_ring_slowdown = tile.stages == 2 ? 1.3 : 1;
  return (product.flops_of_a_step() * reading + between_steps) * short_ring_slowdown;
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
  const double seconds_per_instruction =
      std::max(machine.instruction_seconds / finishing_chains, finishing_threads / 32.0 / machine.instruction_rate);
  const bool waits_for_loads = roles.finishers > 0 && product.epilogue_loads();
  const double finishing_seconds =
      finishing.instructions * seconds_per_instruction + (waits_for_loads ? rounds * 2 * machine.memory_seconds : 0);
  const double slowest = std::max(finishing_seconds, steps * producer_seconds(product, machine));
  // The ring's copies overlap with the multiplications, so only this share of their traffic costs time.
  constexpr double unhidden_copying = 0.65;
  // The flops that the tensor cores miss while a tile's sums go to the finishers.
  const double handing_over = (0.5 + roles.sums / sums_per_step) * 1e6;
  return product.with_other_launches(
      {.groups = groups,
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

class WarpgroupProductWriter {
 public:
  WarpgroupProductWriter(const Problem& problem, const MatrixTile& tile)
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
        is_first_lane_(e_.equal(lane_, 0)) {
    e_.kernel().groups_per_processor = 1;
    product_.bind(e_, true);
  }

  Launches write() {
    initialise_mbarriers();
    // The shuffle tells ptxas that a subgroup agrees on its number, so that descriptors stay in uniform registers.
    const Value own = e_.number(floor_div(e_.thread(), e_.lanes()), i32);
    const Size warp = e_.index(e_.shuffle(own, e_.b.integer(i32, 0)), roles_.warpgroups() * warps_per_warpgroup);
    int first = 0;
    // Gives a role to the next so many warpgroups. `otherwise` writes the code of all that follow them.
    const auto give_role = [&](int warpgroups, int registers, void (WarpgroupProductWriter::*role)(const Size&),
                               FunctionRef<void()> otherwise) {
      const int begin = std::exchange(first, first + warpgroups * warps_per_warpgroup);
      const auto run_role = [&] {
        if (registers != roles_.at_launch) effect(Op::set_registers, {}, {registers, registers > roles_.at_launch});
        (this->*role)(e_.index_here(warp - begin, first - begin));
        return Values{};
      };
      const auto run_later_roles = [&] {
        otherwise();
        return Values{};
      };
      e_.b.cond(e_.less(warp, first), run_role, run_later_roles);
    };
    give_role(roles_.multipliers, roles_.multiplying, &WarpgroupProductWriter::multiply, [&] {
      give_role(1, roles_.producing, &WarpgroupProductWriter::produce, [&] {
        if (roles_.finishers > 0) give_role(roles_.finishers, roles_.finishing, &WarpgroupProductWriter::finish, [] {});
      });
    });
    return product_.with_other_launches(e_.finish(groups_, product_.name("warpgroups")), roles_.finishing_threads());
  }

 private:
  /// A stage, and the parity of the number of times that the ring has wrapped, which tells an mbarrier's phases apart.
  /// The producer and the multipliers each keep their own count.
  struct RingSlot {
    Size stage;
    Value is_odd;
  };

  /// The indices of a stage's two mbarriers.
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
  void wait_until_filled(const RingSlot& slot) { on_mbarrier(Op::mbarrier_wait, filled(slot.stage), slot.is_odd); }
  /// In the first round this passes at once.
  void wait_until_emptied(const RingSlot& slot) {
    on_mbarrier(Op::mbarrier_wait, emptied(slot.stage), e_.b.apply(Op::bit_not, slot.is_odd));
  }
  /// One lane arrives for its subgroup.
  void arrive(const Size& which) {
    effect(Op::subgroup_barrier);
    on_mbarrier(Op::mbarrier_arrive, which, is_first_lane_);
  }

  /// Every thread arrives, so that NVIDIA's race checker can follow the staged sums. That is cheap, since they are
  /// handed over only once for each tile.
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

  /// Loops over this group's tiles. `body` takes the tile, the slot of its staged sums, and the carries.
  void for_each_tile(const Values& carries,
                     FunctionRef<Values(const ProductTile&, const RingSlot&, const Values&)> body) {
    const Size& all = product_.grid.count;
    const auto one_tile = [&](const Size& i, const Values& now) {
      const ProductTile tile(e_, product_.grid, e_.index_here(group_ + i * groups_, all));
      return body(tile, {staging(), e_.equal(mod(i, 2), 1)}, now);
    };
    e_.repeat(groups_ == all ? 1 : ceil_div(all - group_, groups_), carries, one_tile, 1);
  }

  Values initial_ring_state() { return {e_.b.integer(i32, 0), e_.b.truth(false)}; }

  /// Loops over a tile's steps. The first two carries are the ring's stage and parity. `body` takes the step, those two
  /// as a slot, and the other carries.
  Values for_each_step(const ProductTile& tile, const Values& carries,
                       FunctionRef<Values(const Size&, const RingSlot&, const Values&)> body) {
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
    const auto fill = [&](const ProductTile& tile, const Size& step, const RingSlot& slot) {
      wait_until_emptied(slot);
      for (size_t i = 0; i < product_.operands.size(); ++i) {
        const MatrixOperand& operand = product_.operands[i];
        const MatrixOperand::Tile own = product_.tile_of(i, ring_, slot.stage, tile, step);
        if (operand.has_map()) {
          operand.copy_by_map(e_, own, e_.equal(thread, 0), mbarriers_, filled(slot.stage));
        } else {
          operand.copy_by_threads(e_, own, thread, warpgroup_threads);
        }
      }
      if (!roles_.only_maps) on_mbarrier(Op::mbarrier_track, filled(slot.stage), e_.b.truth(true));
      arrive(filled(slot.stage));
    };
    e_.b.when(roles_.only_maps ? e_.equal(warp, 0) : e_.b.truth(true), [&] {
      for_each_tile(initial_ring_state(), [&](const ProductTile& tile, const RingSlot&, const Values& ring_state) {
        return for_each_step(tile, ring_state, [&](const Size& step, const RingSlot& slot, const Values&) {
          fill(tile, step, slot);
          return Values{};
        });
      });
      // A thread must not end while its copies are in flight.
      if (roles_.only_maps) return;
      effect(Op::commit_copies);
      effect(Op::wait_copies, {}, {0});
    });
  }

  Values multiply_stage(const RingSlot& slot, const Size& first_row, const Values& sums) {
    const std::vector<MatrixOperand>& operands = product_.operands;
    const Size start = slot.stage * product_.stage_words();
    wait_until_filled(slot);
    if (!roles_.only_maps) effect(Op::proxy_fence);
    const Values tiles{ring_.value, e_.number(start + first_row * line_words, i32),
                       e_.number(start + product_.start_of(1), i32)};
    const std::vector<int64_t> layout{operands[0].is_depth_major(), operands[1].is_depth_major(),
                                      product_.tile.columns};
    const Values added =
        e_.b.add({.op = Op::warpgroup_mma, .args = joined(tiles, sums), .ints = joined(product_.fields(), layout)},
                 e_.b.types(sums));
    arrive(emptied(slot.stage));
    return added;
  }

  void multiply(const Size& warp) {
    const Size first_row = floor_div(warp, warps_per_warpgroup) * (product_.tile.rows / roles_.multipliers);
    const Values zeros(roles_.sums, e_.b.constant(product_.accumulator, 0));
    for_each_tile(
        initial_ring_state(), [&](const ProductTile& tile, const RingSlot& staging_slot, const Values& ring_state) {
          const Values after = for_each_step(tile, joined(ring_state, zeros),
                                             [&](const Size&, const RingSlot& slot, const Values& sums) {
                                               return multiply_stage(slot, first_row, sums);
                                             });
          const std::vector<SumPair> pairs = in_pairs(first_row + mod(warp, warps_per_warpgroup) * 16, tail(after, 2));
          if (roles_.finishers == 0) {
            product_.store_sums(partial_, tile, pairs);
          } else {
            wait_until_emptied(staging_slot);
            product_.stage_sums(e_, staged_, pairs);
            arrive_each(filled(staging()));
          }
          return head(after, 2);
        });
  }

  /// Gives each sum its place in the tile. A subgroup has 16 rows of each panel of 64, laid out over its lanes as for
  /// `mma`.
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
    for_each_tile({}, [&](const ProductTile& tile, const RingSlot& slot, const Values&) {
      wait_until_filled(slot);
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
  Value is_first_lane_;
};

Launches emit_warpgroup_product(const Problem& problem, const Config& config) {
  return WarpgroupProductWriter(problem, config.as<MatrixTile>()).write();
}

}  // namespace

const Family warpgroup_product_family{"warpgroup_product", matrix_tile_knobs, warpgroup_candidates, warpgroup_usage,
                                      emit_warpgroup_product};

}  // namespace tfc::compiler
