#include "compiler/schedule/traffic.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tfc::compiler {
namespace {

/// `count` elements of a buffer, `stride` apart.
struct StridedRun {
  double stride, count;
};

/// Positions in a buffer, as the product of some runs: {1, 4} and {100, 2} are 0 to 3 and 100 to 103.
class PositionSet {
 public:
  void add(StridedRun run) {
    if (run.count > 1 && size_ < runs_.size()) runs_[size_++] = run;
  }
  void add(const PositionSet& more) {
    for (const StridedRun& run : more) add(run);
  }
  const StridedRun* begin() const { return runs_.data(); }
  const StridedRun* end() const { return runs_.data() + size_; }

  double distinct() const {
    double count = 1;
    for (const StridedRun& run : *this) count *= run.stride == 0 ? 1 : run.count;
    return count;
  }
  /// How many elements lie side by side.
  double neighbours() const {
    double count = 1;
    for (const StridedRun& run : sorted())
      if (run.stride == count) count *= run.count;
    return count;
  }
  PositionSet sorted() const {
    PositionSet copy = *this;
    std::ranges::sort(copy.runs_.begin(), copy.runs_.begin() + static_cast<ptrdiff_t>(size_), {}, &StridedRun::stride);
    return copy;
  }

  /// Whether their distances are unknown at compile time, as when a vector may straddle two rows.
  bool is_irregular = false;

 private:
  std::array<StridedRun, 12> runs_;
  size_t size_ = 0;
};

/// Separate stretches of memory.
struct Footprint {
  double pieces, piece_bytes;

  /// How many sectors or lines of `granule` bytes it touches. A piece that starts on any multiple of `alignment` may
  /// reach into one more.
  double granules(double granule, double alignment) const {
    const double slack = granule - std::min(alignment, granule);
    return pieces * (slack == 0 ? std::ceil(piece_bytes / granule) : std::max((piece_bytes + slack) / granule, 1.0));
  }
};

/// The memory that `runs` touch, with `first_bytes` at each position. Gaps under `granule` bytes count as touched.
Footprint footprint_of(const PositionSet& runs, double element_bytes, double first_bytes, double granule) {
  Footprint found{1, first_bytes};
  for (const StridedRun& run : runs.sorted()) {
    const double distance = run.stride * element_bytes;
    if (found.pieces == 1 && distance <= std::max(found.piece_bytes, granule)) {
      found.piece_bytes += (run.count - 1) * distance;
    } else {
      found.pieces *= run.count;
    }
  }
  return found;
}

/// The largest power of two, up to `most`, that divides a whole number.
double alignment_of(double value, double most) {
  constexpr double largest = 1e18;
  const auto whole = static_cast<uint64_t>(std::min(std::abs(value), largest));
  return whole == 0 ? most : std::min(static_cast<double>(whole & -whole), most);
}

/// A position as a function of the cluster's index, with neighbouring axes joined where it runs straight through.
class IndexMap {
 public:
  /// `sees_nesting` says whether code that divides an index can tell that a span stays within one step of an axis.
  IndexMap(const std::vector<Axis>& axes, const std::array<double, most_axes>& strides, bool sees_nesting)
      : sees_nesting_(sees_nesting) {
    for (size_t k = 0; k < axes.size(); ++k) {
      Part* last = size_ > 0 ? &parts_[size_ - 1] : nullptr;
      if (last && strides[k] == last->stride * last->extent) {
        last->extent *= axes[k].extent;
      } else {
        parts_[size_++] = {axes[k].step, axes[k].extent, strides[k]};
      }
    }
  }

  PositionSet runs(std::span<const Span> spans) const {
    PositionSet found;
    for (const Span& span : spans) add(found, span);
    return found;
  }

  bool runs_straight() const { return size_ == 1; }

  /// The alignment, in elements, that all the strides beyond the innermost have.
  double alignment(double most) const {
    for (size_t k = 1; k < size_; ++k) most = alignment_of(parts_[k].stride, most);
    return most;
  }

 private:
  struct Part {
    double step, extent, stride;
  };

  void add(PositionSet& found, Span span) const {
    size_t k = size_ - 1;
    while (k > 0 && parts_[k].step > span.step) --k;
    for (; span.count > 1; ++k) {
      const Part& part = parts_[k];
      const double multiple = span.step / part.step, room = part.extent / multiple;
      const bool is_last = k + 1 == size_;
      const auto nests = [&] {
        if (!sees_nesting_) return room == span.count;
        return std::fmod(std::max(room, span.count), std::min(room, span.count)) == 0;
      };
      const bool is_off_axis = multiple != std::floor(multiple);
      found.is_irregular |= is_off_axis || (span.wraps && !is_last && (room != std::floor(room) || !nests()));
      const double count = is_last ? span.count : std::min(span.count, std::ceil(room));
      found.add({is_off_axis ? std::max(std::round(multiple * part.stride), 1.0) : multiple * part.stride, count});
      if (is_last) return;
      span.count /= count;
      span.step = parts_[k + 1].step;
    }
  }

  bool sees_nesting_;
  std::array<Part, most_axes> parts_;
  size_t size_ = 0;
};

class TrafficCounter {
 public:
  TrafficCounter(const AccessPattern& pattern, const TargetInfo& target, const Tiling& tiling)
      : pattern_(pattern), target_(target), machine_(target.machine), tiling_(tiling) {
    for (const Span& span : tiling.own) own_elements_ *= span.count;
    for (const Span& span : tiling.loops) rounds_ *= span.count;
  }

  Usage count() {
    for (const MemoryAccess& access : pattern_.accesses) add_access(access);
    // The instructions for a thread's elements: as they are written, and if the elements shared no work.
    double written = 1, unshared = 1;
    for (const Arithmetic& work : pattern_.arithmetic) {
      written += work.instructions * add_arithmetic(work.axes, work.instructions * passes(work.phases));
      unshared += work.instructions * own_elements_;
    }
    const double code = own_elements_ * static_cast<double>(pattern_.code()) * std::max(written / unshared, 0.25);
    add_divisions();
    add_memory();

    // Finding its place, and then a counter, a test and a branch in each round.
    constexpr double start_cost = 12, round_cost = 4;
    const double passes_made = passes(all_phases_ | 1);
    usage_.instructions += start_cost + (rounds_ > 1 ? round_cost * rounds_ * passes_made : 0);
    // What a later pass needs holds its register. Otherwise a thread has only so many loads under way at a time.
    constexpr double most_under_way = 24;
    const double words = std::ranges::max(registers_by_phase_);
    const bool is_kept = tiling_.keeps_values && !std::has_single_bit(all_phases_);
    const double batches = is_kept ? 1 : std::max(words / most_under_way, 1.0);
    usage_.registers = target_.is_gpu ? std::min(words, 2 * most_under_way) / 2 : 0;
    if (is_kept) usage_.registers = words;
    // The back end's compiler unrolls a short loop that stores nothing, and starts the loads of its rounds together.
    constexpr double short_loop = 160, most_unrolled = 4;
    const bool only_loads =
        std::ranges::none_of(pattern_.accesses, &MemoryAccess::is_store) && tiling_.loops.size() == 1;
    const double unrolled =
        only_loads ? std::clamp(short_loop / code, 1.0, std::clamp(rounds_, 1.0, most_unrolled)) : 1;
    usage_.waits = rounds_ / unrolled * batches * (std::popcount(loading_phases_) + std::popcount(indirect_phases_)) +
                   loads_ahead_;
    usage_.chains = own_elements_;
    usage_.code += code * std::sqrt(passes_made);
    return usage_;
  }

 private:
  double passes(Phases phases) const { return tiling_.keeps_values ? 1 : std::popcount(phases); }

  /// How often a thread meets a new position. What stays the same in the innermost loops moves out of them.
  double rounds_with_change(const IndexMap& map) const {
    double rounds = rounds_;
    for (const Span& loop : tiling_.loops) {
      const PositionSet runs = map.runs({&loop, 1});
      if (runs.distinct() > 1 || runs.is_irregular) break;
      rounds /= loop.count;
    }
    return rounds;
  }

  /// Counts arithmetic that varies along `axes`, and gives how many times a thread does it in one round.
  double add_arithmetic(uint32_t axes, double instructions) {
    std::array<double, most_axes> strides{};
    double dense = 1;
    for (size_t k = 0; k < pattern_.axes.size(); ++k) {
      if (!(axes >> k & 1)) continue;
      strides[k] = dense;
      dense *= pattern_.axes[k].extent;
    }
    const IndexMap map(pattern_.axes, strides, target_.is_gpu);
    const PositionSet own = map.runs(tiling_.own);
    const double copies = own.is_irregular ? own_elements_ : own.distinct();
    usage_.instructions += instructions * copies * rounds_with_change(map);
    return copies;
  }

  /// Counts the divisions that find an element's place on the axes that the schedule does not count along.
  void add_divisions() {
    for (size_t k = 1; k < pattern_.axes.size(); ++k) {
      const Axis& axis = pattern_.axes[k];
      if (std::ranges::count(tiling_.counted, axis.step) > 0) continue;
      const bool is_shift = axis.unit.is_constant() && std::has_single_bit<uint64_t>(axis.unit.constant());
      // A CPU has no division of vectors. A GPU multiplies by a reciprocal, unless the index needs 64 bits.
      const double on_gpu = pattern_.has_long_index ? 28 : 8;
      const double by_variable = target_.is_gpu ? on_gpu : 5.0 * target_.subgroup_size;
      const double by_constant = target_.is_gpu ? 5 : 10;
      constexpr double by_shift = 2;
      double cost = axis.unit.is_constant() ? by_constant : by_variable;
      if (is_shift) cost = by_shift;
      add_arithmetic(~uint32_t{0} << k, cost * passes(all_phases_ | 1));
    }
  }

  void add_access(const MemoryAccess& access) {
    const IndexMap map(pattern_.axes, access.strides, target_.is_gpu);
    const bool is_transposed = !tiling_.transposing_lanes.empty() && access.transpose != ir::no_value;
    const PositionSet lanes = map.runs(is_transposed ? tiling_.transposing_lanes : tiling_.lanes);
    PositionSet own = is_transposed ? PositionSet{} : map.runs(tiling_.own);
    own.add({1, 1.0 * access.width});
    const double rounds = rounds_with_change(map) * (is_transposed ? own_elements_ : 1);
    const double times = rounds * passes(access.phases) * access.repeats * unshared(access, own);
    const double elements = own.is_irregular ? own_elements_ * access.width : own.distinct();
    if (is_transposed) {
      usage_.instructions += times * (target_.is_gpu ? 4 : 3 + 2 * std::log2(target_.subgroup_size));
      usage_.transactions += 2 * times;
    }
    all_phases_ |= access.phases;
    if (!access.is_store) note_load(access, elements, rounds);
    if (tiling_.is_staged && access.is_dense) return add_staged(access, lanes, elements, rounds);

    const double bytes = access.element_bytes;
    const double alignment = map.alignment(alignment_of(static_cast<double>(access.offset), machine_.line_bytes));
    // A gather near the thread's own index, as in warping a picture.
    const bool is_displaced = access.is_indirect && access.is_picked && map.runs_straight();
    Footprint each_instruction{};
    double instructions = elements;
    if (target_.is_gpu) {
      double width = own.is_irregular || is_displaced
                         ? 1
                         : alignment_of(own.neighbours(), std::min(widest_access_bytes / bytes, alignment));
      for (const StridedRun& run : lanes) width = alignment_of(run.stride, width);
      if (width * bytes < 4) width = 1;
      instructions /= width;
      each_instruction = footprint_of(lanes, bytes, width * bytes, machine_.sector_bytes);
      const Footprint lines = footprint_of(lanes, bytes, width * bytes, machine_.line_bytes);
      const double start = start_alignment(lanes, alignment, bytes, lines);
      constexpr double access_cost = 3;  // With its address and its mask.
      usage_.instructions += times * instructions * access_cost;
      usage_.transactions += times * instructions * lines.granules(machine_.line_bytes, start);
    } else {
      usage_.instructions += times * elements * cost_on_cpu(access, lanes, own);
    }

    // A GPU's stores all go through to the shared cache. Other accesses to a small buffer stay in the first cache.
    if (access.is_store && target_.is_gpu) {
      const double start = start_alignment(lanes, alignment, bytes, each_instruction);
      usage_.cache_bytes +=
          times * instructions * each_instruction.granules(machine_.sector_bytes, start) * machine_.sector_bytes;
      usage_.jumps += times * instructions * each_instruction.pieces;
    } else if (access.buffer_bytes > machine_.first_cache_bytes && !shares_lines_with_earlier(access)) {
      const bool is_gathered_apart = is_displaced || (access.is_indirect && pattern_.axes[0].is_reduced);
      if (target_.is_gpu && is_gathered_apart) return add_gathered(each_instruction, times * instructions);
      if (target_.is_gpu) return add_cache_traffic(access, map, lanes, own, times, alignment);
      add_streams(access, alignment, is_transposed);
    }
  }

  /// In bytes, of where the pieces of a footprint start.
  double start_alignment(const PositionSet& runs, double alignment, double bytes, const Footprint& footprint) const {
    for (const StridedRun& run : runs)
      if (run.stride * bytes > footprint.piece_bytes) alignment = alignment_of(run.stride, alignment);
    // Another subgroup's piece may start one row further on.
    for (const double step : tiling_.counted) alignment = alignment_of(step, alignment);
    return std::min(alignment * bytes, alignment_of(footprint.piece_bytes, machine_.line_bytes));
  }

  /// The share of a thread's loads that no earlier access has made for a neighbouring element, as in a stencil.
  double unshared(const MemoryAccess& access, const PositionSet& own) const {
    for (const MemoryAccess* other = pattern_.accesses.data(); other != &access && !own.is_irregular; ++other) {
      if (other->buffer != access.buffer || other->strides != access.strides || access.is_indirect) continue;
      const double distance = std::abs(static_cast<double>(other->offset) - static_cast<double>(access.offset));
      for (const StridedRun& run : own)
        if (run.stride == distance && distance > 1) return 1 / run.count;
    }
    return 1;
  }

  /// Whether an earlier access has brought its cache lines, as with the neighbours along a row in a stencil.
  bool shares_lines_with_earlier(const MemoryAccess& access) const {
    return std::any_of(pattern_.accesses.data(), &access, [&](const MemoryAccess& other) {
      const double distance = std::abs(static_cast<double>(other.offset) - static_cast<double>(access.offset));
      return other.buffer == access.buffer && other.strides == access.strides && distance > 0 &&
             distance * access.element_bytes < machine_.line_bytes;
    });
  }

  /// For gathers of single elements, or of a row in several loads. They are under way together, so none finds its
  /// line in the first cache.
  void add_gathered(const Footprint& each, double instructions) {
    const double sector = machine_.sector_bytes;
    usage_.cache_bytes += instructions * each.granules(sector, alignment_of(each.piece_bytes, sector)) * sector;
    usage_.jumps += instructions * each.pieces;
  }

  void add_cache_traffic(const MemoryAccess& access, const IndexMap& map, const PositionSet& lanes,
                         const PositionSet& own, double times, double alignment) {
    const double bytes = access.element_bytes;
    PositionSet round = lanes;
    round.add(own);
    const Footprint touched = footprint_of(round, bytes, bytes, machine_.sector_bytes);
    const PositionSet loop = map.runs(std::span(tiling_.loops).first(std::min<size_t>(tiling_.loops.size(), 1)));
    const double advance = loop.begin() == loop.end() ? 0 : loop.begin()->stride * bytes;
    constexpr double most_open_lines = 16;  // Of one subgroup, that stay in the first cache until its next round.
    if (advance > 0 && advance <= touched.piece_bytes + machine_.sector_bytes && touched.pieces <= most_open_lines) {
      // Each round goes on where the last one ended.
      usage_.cache_bytes += times * touched.pieces * advance;
      usage_.jumps += times * touched.pieces / loop.distinct();
      return;
    }
    const double start = start_alignment(round, alignment, bytes, touched);
    usage_.cache_bytes += times * touched.granules(machine_.sector_bytes, start) * machine_.sector_bytes;
    usage_.jumps += times * touched.pieces;
  }

  /// A CPU fetches ahead along a few streams, also from one group into the next. What a group touches often enough
  /// stays in its first cache, so all its rounds count together.
  void add_streams(const MemoryAccess& access, double alignment, bool is_transposed) {
    constexpr double most_streams = 8;
    const IndexMap map(pattern_.axes, access.strides, true);
    PositionSet all = map.runs(tiling_.lanes);
    all.add(map.runs(tiling_.own));
    const double bytes = access.element_bytes, line = machine_.line_bytes;
    double times = access.repeats;
    for (const Span& loop : tiling_.loops) {
      // So many lines at a regular distance may well push each other out of the cache before the next round.
      // A transposing copy uses each line up at once.
      constexpr double most_open_lines = 64;
      const bool is_pushed_out = !is_transposed && footprint_of(all, bytes, bytes, line).pieces > most_open_lines;
      if (is_pushed_out) {
        times *= loop.count;
      } else {
        all.add(map.runs({&loop, 1}));
      }
    }
    const Footprint touched = footprint_of(all, bytes, bytes, line);
    const bool jumps = access.is_indirect || touched.pieces > most_streams;
    const double own_bytes = jumps ? touched.granules(line, start_alignment(all, alignment, bytes, touched)) * line
                                   : touched.pieces * touched.piece_bytes;
    if (own_bytes > machine_.first_cache_bytes) times *= passes(access.phases);
    usage_.cache_bytes += times * own_bytes;
    usage_.jumps += jumps ? times * touched.pieces : 0;
  }

  /// The instructions with which a CPU accesses one element in each lane.
  double cost_on_cpu(const MemoryAccess& access, const PositionSet& lanes, const PositionSet& own) const {
    const double vectors = std::max(access.element_bytes / 4.0, 1.0);
    if (!lanes.is_irregular && lanes.distinct() == 1) return 1;
    const bool is_strided = !lanes.is_irregular && lanes.end() - lanes.begin() == 1;
    const double stride = lanes.begin()->stride;
    if (is_strided && stride == 1) return vectors * (access.is_store ? 2 : 1);
    // Whole vectors are loaded and taken apart, where the lanes' own elements fill the gaps.
    // That takes far more shuffles once a lane's elements reach past one vector.
    constexpr double widest = 16;
    const double shuffles = (stride > target_.subgroup_size ? 2 : 1) * stride * stride / own.neighbours();
    if (is_strided && stride <= widest && own.neighbours() > 1) return vectors * (2 + shuffles);
    return target_.subgroup_size * (access.is_store ? 4 : 3);
  }

  /// A staged access is copied once for each tile, and then reads or writes group memory, where banks may conflict.
  void add_staged(const MemoryAccess& access, const PositionSet& lanes, double elements, double tiles) {
    constexpr double vector_bytes = 16, banks = 32, copy_cost = 8, access_cost = 1.5;
    const double vectors = elements * access.element_bytes / vector_bytes;
    const double bytes = vectors * vector_bytes * target_.subgroup_size;
    double conflicts = 1;
    for (const StridedRun& run : lanes)
      conflicts =
          std::max(conflicts, alignment_of(run.stride * access.element_bytes, 4 * banks) / 4 * run.count / banks);
    usage_.instructions += tiles * (vectors * copy_cost + elements * access_cost);
    usage_.transactions += tiles * (2 * bytes / machine_.line_bytes + elements * conflicts);
    usage_.cache_bytes += tiles * bytes;
    usage_.jumps += tiles * vectors;
    usage_.code += vectors * copy_cost;
  }

  /// Records in which phases a thread waits for the load, and the registers that it fills.
  void note_load(const MemoryAccess& access, double elements, double rounds) {
    const Phases first = access.phases & -access.phases;
    const Phases loading = tiling_.keeps_values ? first : access.phases;
    if (rounds < rounds_) {
      loads_ahead_ = 1;
    } else {
      loading_phases_ |= loading;
      if (access.is_indirect) indirect_phases_ |= loading;
    }
    const double words = elements * std::max(access.element_bytes / 4, 1);
    const int last = std::bit_width(access.phases) - 1;
    for (int phase = std::countr_zero(access.phases); phase <= last; ++phase)
      if (tiling_.keeps_values || access.phases >> phase & 1) registers_by_phase_.at(phase) += words;
  }

  /// Each buffer goes through memory once, however many accesses it has, unless data scatter them.
  void add_memory() {
    const auto& accesses = pattern_.accesses;
    usage_.bytes = pattern_.rows * pattern_.row_bytes;
    for (auto access = accesses.begin(); access != accesses.end(); ++access) {
      const auto is_same = [&](const MemoryAccess& other) { return other.buffer == access->buffer; };
      if (std::any_of(accesses.begin(), access, is_same)) continue;
      double bytes = 0;
      Phases phases = 0;
      for (auto other = access; other != accesses.end(); ++other) {
        if (!is_same(*other)) continue;
        bytes += touched_bytes(*other);
        phases |= other->phases;
      }
      const bool stays_near = !access->is_indirect || std::ranges::max(access->strides) <= pattern_.axes.back().step;
      if (stays_near || access->buffer_bytes < machine_.cache_bytes) bytes = std::min(bytes, access->buffer_bytes);
      // An update of scattered elements must fetch them first.
      usage_.bytes += access->is_store && access->is_indirect ? 2 * bytes : bytes;
      usage_.reread_bytes += bytes * (passes(phases) - 1);
      // A CPU's groups take turns along the same streams, unless they transpose.
      const bool transposes = !tiling_.transposing_lanes.empty() || access->transpose != ir::no_value;
      const bool has_runs = !tiling_.tile.empty() && (target_.is_gpu || transposes);
      if (has_runs && !access->is_indirect) usage_.runs += bytes * runs_per_byte(*access);
    }
  }

  /// Usage::runs for each byte of the access. A run that starts within a sector counts more, and most for a store,
  /// which must fetch that sector first.
  double runs_per_byte(const MemoryAccess& access) const {
    const IndexMap map(pattern_.axes, access.strides, true);
    const double bytes = access.element_bytes, sector = machine_.sector_bytes;
    const PositionSet runs = map.runs(tiling_.tile);
    const Footprint touched = footprint_of(runs, bytes, bytes, sector);
    if (touched.pieces == 1) return 0;
    const bool is_aligned = start_alignment(runs, sector, bytes, touched) >= sector;
    const double cost_if_misaligned = access.is_store ? 4 : 2;
    return (is_aligned ? 1 : cost_if_misaligned) / std::max(touched.piece_bytes, 2 * sector);
  }

  double touched_bytes(const MemoryAccess& access) const {
    PositionSet all;
    for (size_t k = 0; k < pattern_.axes.size(); ++k) {
      const Axis& axis = pattern_.axes[k];
      const double share = k == 0 ? pattern_.visited_columns / pattern_.columns : 1;
      all.add({access.strides[k], axis.extent * share});
    }
    // Memory hands out two of a GPU's sectors at a time.
    constexpr double burst = 64;
    const Footprint touched = footprint_of(all, access.element_bytes, access.element_bytes, burst);
    return touched.granules(burst, alignment_of(touched.piece_bytes, burst)) * burst * access.repeats;
  }

  const AccessPattern& pattern_;
  const TargetInfo& target_;
  const Machine& machine_;
  const Tiling& tiling_;
  Usage usage_;
  double own_elements_ = 1, rounds_ = 1, loads_ahead_ = 0;
  Phases all_phases_ = 0, loading_phases_ = 0, indirect_phases_ = 0;
  std::array<double, most_phases> registers_by_phase_{};
};

}  // namespace

Usage traffic(const AccessPattern& pattern, const TargetInfo& target, const Tiling& tiling) {
  return TrafficCounter(pattern, target, tiling).count();
}

}  // namespace tfc::compiler
