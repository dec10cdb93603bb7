#include "compiler/schedule/stencil_candidates.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/schedule/schedule.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// Rounds are unrolled, so these bound the time to compile.
constexpr int most_stencil_rounds = 16;
constexpr double most_stencil_code = 6000;
/// An instruction takes about 20 us to compile, and a loop is taken to run a thousand times.
constexpr double seconds_for_code = 20e-6 / 1000;
/// For a loop whose limit is data.
constexpr int64_t assumed_rounds = 100;

/// Instructions: of a load or store, of finding where a cell lies in the grid, and of one iteration of a loop.
constexpr double access_cost = 1, cell_cost = 6, iteration_cost = 4;
/// Loads from memory that a thread has under way at once, since compilers unroll these short loops.
constexpr double loads_in_flight = 8;

/// A CPU's stencil may be chosen for the real number of cores, unless the choice could change a result. It could where
/// a stage reduces, since the stage's own kernel may add in another order.
TargetInfo target_of_stencil(const TargetInfo& target, const StencilLoop& loop) {
  const auto reduces = [](const StencilStage& stage) { return stage.cluster->kind == Cluster::Kind::reduction; };
  return std::ranges::any_of(loop.stages, reduces) ? target : with_real_cores(target);
}

/// 1, 2, 3, 4, 6, 8, 12 and so on, times `unit`. The last is the first that holds `enough`.
std::vector<int> extents_up_to(int unit, int64_t enough, bool only_powers_of_two = false) {
  constexpr int64_t longest = 1 << 14;
  std::vector<int> all{unit};
  while (all.back() < std::min(enough, longest)) {
    const auto units = static_cast<unsigned>(all.back() / unit);
    unsigned next = std::has_single_bit(units) ? units * 3 / 2 : std::bit_ceil(units);
    if (only_powers_of_two || units == 1) next = 2 * units;
    all.push_back(static_cast<int>(next) * unit);
  }
  return all;
}

/// What a thread does for one strip of one stage.
struct StripWork {
  double instructions = 0;
  double accesses = 0;  ///< Of fields.
  double words = 0;     ///< That those accesses move, with a narrower element as one.
  double outer_loads = 0;
  double field_bytes = 0;  ///< Of the strip's own cells, in the fields that it reads and stores.
  double outer_bytes = 0;
};

class StencilModel {
 public:
  StencilModel(const Context& context, const StencilLoop& loop)
      : graph_(context.graph),
        loop_(loop),
        target_(target_of_stencil(context.target, loop)),
        lanes_(target_.subgroup_size) {
    for (size_t axis = 0; axis < grid_.size(); ++axis) grid_[axis] = graph_.typical(loop.grid[axis]);
    cells_ = static_cast<double>(graph_.typical(product(loop.grid)));
    double bytes = 0;
    for (const auto& [field, components] : loop.components) bytes += bytes_of_cell(field);
    for (const StencilStage& stage : loop.stages) bytes += stage.outer_bytes;
    stays_in_cache_ = bytes * cells_ <= target_.machine.cache_bytes;
    limit_ = graph_.as_size(graph_[loop.op].args[0]);
    for (const StencilStage& stage : loop.stages) seconds_of_round_ += seconds_alone(context, *stage.cluster);
  }

  double seconds_round_by_round() const { return static_cast<double>(loop_rounds()) * seconds_of_round_; }

  void add_candidates(std::vector<StencilCandidate>& all) const {
    const int64_t most_rounds = std::min<int64_t>(most_stencil_rounds, limit_ ? limit_->range().max : INT64_MAX);
    for (int rounds = 2; rounds <= most_rounds; ++rounds) {
      const StencilPasses plan = plan_passes(graph_, loop_, rounds);
      for (int strip : strips()) {
        std::vector<StripWork> work;
        for (const StencilStage& stage : loop_.stages) work.push_back(work_of(stage, strip));
        if (code_of(plan, work, strip) > most_stencil_code) continue;
        for (const StencilKnobs& knobs : legal_knobs(plan, strip, rounds))
          all.push_back(estimate_candidate(knobs, plan, work));
      }
    }
  }

 private:
  // What is legal.

  /// A CPU's strips have no masks, and an area's rows are sure to be a multiple only of two.
  std::vector<int> strips() const {
    if (loop_.grid[row_axis] == 1) return {1};
    return target_.is_gpu ? std::vector{1, 2, 4, 8} : std::vector{1, 2};
  }

  std::vector<int> extents_along(int axis, int unit, const Cells& margin) const {
    if (loop_.grid[axis] == 1) return {1};
    // A GPU's threads must divide a tile's columns, or be a multiple of them.
    const bool only_powers_of_two = axis == column_axis && target_.is_gpu;
    std::vector<int> all = extents_up_to(unit, grid_[axis] + 2 * margin[axis], only_powers_of_two);
    // Rows that lie a power of two apart would compete for a few sets of a CPU's first cache.
    if (axis == column_axis && !target_.is_gpu)
      for (int& extent : all) extent += extent >= 8 * unit ? unit : 0;
    std::erase_if(all, [&](int extent) { return extent <= 2 * margin[axis]; });
    return all;
  }

  std::vector<StencilKnobs> legal_knobs(const StencilPasses& plan, int strip, int rounds) const {
    const int axes = static_cast<int>(std::ssize(loop_.grid) - std::ranges::count(loop_.grid, Size(1)));
    const int lanes = target_.subgroup_size;
    const std::vector<int> group_sizes = target_.is_gpu ? std::vector{128, 256, 512, 1024} : std::vector{lanes};
    const std::vector<int> all_rows = extents_along(row_axis, strip, plan.margin);
    const std::vector<int> all_columns = extents_along(column_axis, lanes, plan.margin);
    std::vector<StencilKnobs> all;
    for (int planes : extents_along(plane_axis, 1, plan.margin)) {
      for (int rows : all_rows) {
        for (int columns : all_columns) {
          StencilKnobs knobs{axes, planes, rows, columns, lanes, strip, rounds};
          if (group_bytes(knobs, plan) > static_cast<double>(target_.group_memory)) break;
          for (int threads : group_sizes) {
            knobs.threads = threads;
            const bool has_work_for_all = threads <= int64_t{planes} * (rows / strip) * columns;
            if (threads <= target_.max_group_size && (has_work_for_all || threads == group_sizes[0]))
              all.push_back(knobs);
          }
        }
      }
    }
    return all;
  }

  double group_bytes(const StencilKnobs& knobs, const StencilPasses& plan) const {
    int64_t bytes = 0;
    for (const auto& [dtype, components] : plan.buffers)
      bytes += (components * component_stride(target_, knobs, components, plan.margin) * size_of(dtype) + 15) / 16 * 16;
    return static_cast<double>(bytes);
  }

  // What it uses.

  double bytes_of_cell(Value field) const {
    return static_cast<double>(loop_.components.at(field) * size_of(graph_.dtype(field)));
  }

  StripWork work_of(const StencilStage& stage, int strip) const {
    StripWork work{.outer_loads = strip * stage.outer_loads, .outer_bytes = strip * stage.outer_bytes};
    const auto add_accesses = [&](Value field, double count) {
      work.accesses += count;
      work.words += count * std::max(size_of(graph_.dtype(field)) / 4, 1);
    };
    std::set<StencilStage::Read> loads;
    for (StencilStage::Read read : stage.reads) {
      for (int k = 0; k < strip; ++k, ++read.offset[row_axis])
        if (loads.insert(read).second) add_accesses(read.field, 1);
    }
    for (const auto& [field, reach] : stage.reach) work.field_bytes += strip * bytes_of_cell(field);
    for (Value field : stage.cluster->stores) {
      add_accesses(field, static_cast<double>(strip * loop_.components.at(field)));
      work.field_bytes += strip * bytes_of_cell(field);
    }
    work.instructions = strip * stage.instructions + (work.accesses + work.outer_loads) * access_cost + iteration_cost;
    if (stage.outer_loads > 0) work.instructions += strip * cell_cost;
    return work;
  }

  /// Copying one cell of each carry, in or out.
  StripWork work_of_copy() const {
    StripWork work;
    for (Value field : loop_.carries) {
      const auto components = static_cast<double>(loop_.components.at(field));
      work.accesses += 2 * components;
      work.words += 2 * std::max(bytes_of_cell(field) / 4, components);
      work.field_bytes += bytes_of_cell(field);
      if (components > 1) work.instructions += components * cell_cost;
    }
    work.instructions += work.accesses * access_cost + cell_cost + iteration_cost;
    return work;
  }

  double code_of(const StencilPasses& plan, const std::vector<StripWork>& work, int strip) const {
    constexpr double loops_of_pass = 20;
    double code = (strip + 1) * work_of_copy().instructions;
    for (const StencilPasses::Pass& pass : plan.passes) code += work[pass.stage].instructions + loops_of_pass;
    return code;
  }

  /// How many strips of an area the busiest subgroup takes.
  double strips_per_subgroup(const StencilKnobs& knobs, const Cells& margin, int strip) const {
    const Cells tile = knobs.tile();
    const auto area = [&](int axis) { return static_cast<double>(tile[axis] - 2 * margin[axis]); };
    const double strips = area(plane_axis) * std::ceil(area(row_axis) / strip);
    if (!target_.is_gpu)
      return strips * (knobs.columns / lanes_ - 2 * std::floor(static_cast<double>(margin[column_axis]) / lanes_));
    const int across = std::min(knobs.threads, knobs.columns);
    return std::ceil(strips * across / knobs.threads) * knobs.columns / across;
  }

  /// Of a launch that only copies its tiles in and out.
  Usage usage_of_copies(const StencilKnobs& knobs, const StencilPasses& plan) const {
    const Cells tile = knobs.tile();
    Usage usage{.threads = static_cast<double>(knobs.threads), .group_bytes = group_bytes(knobs, plan)};
    for (size_t axis = 0; axis < tile.size(); ++axis)
      usage.groups *=
          std::ceil(static_cast<double>(grid_[axis]) / static_cast<double>(tile[axis] - 2 * plan.margin[axis]));
    const StripWork copy = work_of_copy();
    const double strips_in = strips_per_subgroup(knobs, {}, 1), strips_out = strips_per_subgroup(knobs, plan.margin, 1);
    usage.instructions = (strips_in + strips_out) * copy.instructions;
    usage.transactions = (strips_in + strips_out) * copy.words;
    usage.cache_bytes = (strips_in + strips_out) * lanes_ * copy.field_bytes;
    usage.chains = knobs.strip * copy.accesses / 2;
    usage.waits = std::ceil(strips_in * copy.accesses / 2 / loads_in_flight);
    if (stays_in_cache_) return usage;

    if (!target_.is_gpu) {
      // Each row of a tile starts somewhere new, and a CPU fetches ahead only after its first few lines.
      constexpr double lines_unfetched = 4;
      const double rows = 2.0 * knobs.planes * knobs.rows * static_cast<double>(loop_.carries.size());
      usage.jumps = rows * lines_unfetched;
    }
    usage.bytes = 2 * cells_ * copy.field_bytes;
    for (const StencilStage& stage : loop_.stages) usage.bytes += cells_ * stage.outer_bytes;
    // A GPU's groups find their margins in the cache that they share. A CPU's cores each have their own.
    const double copied_cells = usage.groups * knobs.planes * knobs.rows * knobs.columns;
    const double margin_bytes = std::max(copied_cells - cells_, 0.0) * copy.field_bytes;
    if (target_.is_gpu) {
      usage.reread_bytes += margin_bytes;
    } else {
      usage.bytes += margin_bytes;
    }
    usage.working_set = usage.group_bytes;
    return usage;
  }

  /// Of a launch that only makes its passes.
  Usage usage_of_passes(const StencilKnobs& knobs, const StencilPasses& plan, const std::vector<StripWork>& work,
                        const Usage& copies) const {
    Usage usage{.groups = copies.groups, .threads = copies.threads, .group_bytes = copies.group_bytes};
    const double subgroups = usage.groups * usage.threads / lanes_;
    for (const StencilPasses::Pass& pass : plan.passes) {
      const StripWork& strip = work[pass.stage];
      const double count = strips_per_subgroup(knobs, pass.margin, knobs.strip);
      usage.instructions += count * strip.instructions + 2 * iteration_cost;
      usage.transactions += count * (strip.words + strip.outer_loads);
      // A CPU's group memory is its cache.
      const double cached = count * lanes_ * (strip.outer_bytes + (target_.is_gpu ? 0 : strip.field_bytes));
      usage.cache_bytes += cached;
      if (!stays_in_cache_) usage.reread_bytes += cached * subgroups;
      if (strip.outer_bytes > 0) usage.waits += std::ceil(count * strip.outer_loads / loads_in_flight);
      usage.steps += count + 2;
      usage.registers = std::max(usage.registers, strip.words / 2);
    }
    usage.chains = 2 * knobs.strip;
    usage.working_set = usage.group_bytes;
    for (const StencilStage& stage : loop_.stages)
      usage.working_set += stage.outer_bytes * knobs.planes * knobs.rows * knobs.columns;
    return usage;
  }

  static Usage together(const Usage& copies, Usage passes) {
    for (double Usage::* count : {&Usage::bytes, &Usage::reread_bytes, &Usage::instructions, &Usage::transactions,
                                  &Usage::cache_bytes, &Usage::jumps, &Usage::waits})
      passes.*count += copies.*count;
    return passes;
  }

  // How long it takes.

  double seconds_of(const Usage& usage) const { return estimate(std::span(&usage, 1), target_).seconds; }

  /// Unlike a cluster's own estimate, this knows that small fields stay in the cache from round to round.
  double seconds_alone(const Context& context, const Cluster& stage) const {
    Usages launches = rank_candidates(Problem(context, stage, context.target)).at(0).usage;
    for (Usage& launch : launches)
      if (stays_in_cache_) launch.bytes = launch.reread_bytes = 0;
    return estimate(launches, target_).seconds;
  }

  int64_t loop_rounds() const { return limit_ ? graph_.typical(*limit_) : assumed_rounds; }

  StencilCandidate estimate_candidate(const StencilKnobs& knobs, const StencilPasses& plan,
                                      const std::vector<StripWork>& work) const {
    const Usage copies = usage_of_copies(knobs, plan), passes = usage_of_passes(knobs, plan, work, copies);
    Usage usage = together(copies, passes);
    usage.code = code_of(plan, work, knobs.strip);
    // A group copies and computes in turn, so only the other groups of its processor hide one behind the other.
    const double overlapped = seconds_of(usage);
    const double in_turn = seconds_of(copies) + seconds_of(passes) - target_.machine.launch_seconds;
    const double launch = overlapped + std::max(in_turn - overlapped, 0.0) / resident_groups(usage, target_);

    const bool is_known = limit_ && limit_->is_constant();
    const auto rounds = static_cast<double>(loop_rounds());
    const double left_over = is_known ? std::fmod(rounds, knobs.rounds) : std::min(rounds, (knobs.rounds - 1) / 2.0);
    const double seconds = (rounds - left_over) / knobs.rounds * launch + left_over * seconds_of_round_;
    return {&loop_, knobs, usage, seconds + usage.code * seconds_for_code};
  }

  const Graph& graph_;
  const StencilLoop& loop_;
  TargetInfo target_;
  double lanes_;
  Cells grid_{};  ///< Typical.
  double cells_ = 0;
  bool stays_in_cache_ = false;
  std::optional<Size> limit_;
  double seconds_of_round_ = 0;  ///< Without a stencil.
};

}  // namespace

StencilRanking rank_stencils(const Context& context, std::span<const StencilLoop> forms) {
  StencilRanking ranking;
  for (const StencilLoop& loop : forms) {
    const StencilModel model(context, loop);
    model.add_candidates(ranking.candidates);
    ranking.seconds_round_by_round = model.seconds_round_by_round();
  }
  std::ranges::sort(ranking.candidates, {}, &StencilCandidate::seconds);
  return ranking;
}

}  // namespace tfc::compiler
