// Indexed updates.
//
//   scatter          a thread for each update, with atomics unless the indices are unique
//   private_scatter  groups update copies of a small destination, and then combine those
//   ordered_scatter  each group owns some of the destinations, and goes through all updates in order

#include <algorithm>
#include <cmath>

#include "compiler/ir/op_views.h"
#include "compiler/schedule/cooperation.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/sweep.h"
#include "compiler/schedule/traffic.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct ScatterLayout {
  int threads = 1;
  int vector = 1, unroll = 1;  ///< As in a Sweep.
  int rounds = 1;              ///< Of a group, or in a `private_scatter` the fewest that pay for its copy.
  int groups = 0;              ///< The most, where their number does not follow from the updates.
};
constexpr const char* scatter_knobs[] = {"threads", "vector", "unroll", "rounds", "groups"};

/// How many private copies of its destination a CPU's scatter can afford. It may be 0.
Size affordable_copies(const Graph& graph, const Node& scatter) {
  constexpr int64_t most_bytes_together = 1 << 25;
  // A copy must be cleared and combined, so each needs this many updates beyond one for each of its elements.
  constexpr int64_t least_updates = 1 << 14;
  const DType dtype = scatter.type.dtype;
  // These depend on the order of the updates: the last one stays, and halves are rounded after each.
  if (ScatterOp(scatter).how() == Atomic::exchange || is_half(dtype)) return 0;
  const Size count = graph.type(ScatterOp(scatter).updates()).numel();
  return floor_div(min(count, most_bytes_together / size_of(dtype)), scatter.type.numel() + least_updates);
}

/// How many picks ahead a CPU prefetches, and how much of that pick's block.
constexpr int64_t picks_ahead = 8, prefetched_bytes = 256;

/// Who else may update the same element meanwhile.
enum class Contention : uint8_t { none, own_lanes, any_thread };

class ScatterWriter {
 public:
  ScatterWriter(const Context& context, const Cluster& cluster, int threads)
      : op_(cluster.op()),
        node_(context.graph[op_]),
        scatter_(node_),
        how_(scatter_.how()),
        threads_(threads),
        e_(context, threads),
        block_(e_.block_size(op_)) {}

  /// A thread for each update. Unless indices are unique, updates to one element may then come in any order.
  Launch all_at_once(int vector, int unroll, int64_t rounds) {
    const Size count = e_.graph.type(scatter_.updates()).numel();
    const int64_t tile = rounds * threads_ * vector * unroll;
    const Size groups = ceil_div(count, tile);
    sweep(e_, {count, e_.group(groups) * tile, tile, e_.thread(), threads_, vector, unroll}, [&](const Points& points) {
      update(e_.tensor(op_), points, scatter_.is_unique() ? Contention::none : Contention::any_thread);
    });
    return e_.finish(groups, scatter_.is_unique() ? "scatter: unique indices" : "scatter: atomics");
  }

  /// Many updates of few elements would queue up for them, so each group first combines its own in group memory.
  Launch in_private_copies(int vector, int64_t fewest_rounds, int64_t most_groups) {
    const DType dtype = node_.type.dtype;
    const Size count = e_.graph.type(scatter_.updates()).numel(), length = node_.type.numel();
    const int64_t round = int64_t{threads_} * vector;
    const Size groups = clamp(floor_div(count, fewest_rounds * round), 1, most_groups),
               share = ceil_div(count, groups * round) * round;
    const Buffer copy = e_.new_buffer(Op::group_buffer, dtype, length.range().max);
    const Value identity = e_.b.constant(dtype, identity_of(op_of(how_), dtype));
    each_element([&](const Point& at) { e_.store(copy, at, identity); });
    e_.barrier();
    sweep(e_, {count, e_.group(groups) * share, share, e_.thread(), threads_, vector},
          [&](const Points& points) { update(copy, points, Contention::any_thread); });
    e_.barrier();
    each_element([&](const Point& at) {
      const Value total = e_.load(copy, at.index, at.mask);
      e_.atomic(e_.tensor(op_), {at.index, e_.both(at.mask, e_.b.apply(Op::ne, total, identity))}, how_, total);
    });
    return e_.finish(groups, "scatter: a copy for each group");
  }

  /// A CPU finds a vector of updates at a time, and applies them lane after lane. Where there are many for each
  /// element, parts of them go to copies, and the last part to finish combines those in order.
  Launch in_parts(int64_t most_parts) {
    const DType dtype = node_.type.dtype;
    const Size count = e_.graph.type(scatter_.updates()).numel(), length = node_.type.numel();
    const Size parts = clamp(affordable_copies(e_.graph, node_), 1, most_parts);
    const Size share = ceil_div(count, parts * threads_) * threads_, own = e_.group(parts);
    const Buffer result = e_.tensor(op_);
    const auto update_share = [&](const Buffer& buffer, const Size& offset) {
      sweep(e_, {count, own * share, share, e_.thread(), threads_},
            [&](const Points& points) { update(buffer, points, Contention::own_lanes, offset); });
    };
    if (parts == 1) {
      update_share(result, 0);
      return e_.finish(1, "scatter: in order");
    }

    const Size pitch = ceil_div(length, threads_) * threads_;
    const Buffer copies = e_.scratch(dtype, parts * pitch * min(parts - 1, 1));
    const auto through_copies = [&] {
      // Adding -0 changes nothing, while adding 0 turns -0 into 0.
      const bool sums_floats = how_ == Atomic::add && is_float(dtype);
      const Value identity =
          e_.b.constant(dtype, sums_floats ? Bits{1} << (8 * size_of(dtype) - 1) : identity_of(op_of(how_), dtype));
      each_element([&](const Point& at) { e_.store(copies, {own * pitch + at.index, at.mask}, identity); });
      update_share(copies, own * pitch);
      e_.b.when(arrives_last(e_, 0, parts), [&] {
        for_each(e_, parts, [&](const Size& part) {
          each_element([&](const Point& at) {
            const Values both{e_.load(result, at.index, at.mask), e_.load(copies, part * pitch + at.index, at.mask)};
            e_.store(result, at, lower_elementwise(e_.b, op_of(how_), dtype, both));
          });
        });
      });
      return Values{};
    };
    const auto directly = [&] {
      update_share(result, 0);
      return Values{};
    };
    e_.b.cond(e_.less(1, parts), through_copies, directly);
    return e_.finish(parts, "scatter: a copy for each part");
  }

  /// Each group owns some of the destinations, and goes through all picks in order.
  Launch by_owners(int64_t owners) {
    const Size own = e_.group(owners);
    // On a CPU, neighbouring blocks share an owner, so that two cores seldom write to one line.
    constexpr int64_t stripe_bytes = 1 << 10;
    const int64_t block_bytes = std::max<int64_t>(e_.graph.typical(block_), 1) * size_of(node_.type.dtype);
    const int stripe = e_.target.is_gpu ? 1 : power_of_two(stripe_bytes / block_bytes, 1, stripe_bytes);
    const auto owner_of = [&](const Size& block) { return mod(floor_div(block, stripe), owners); };
    for_each(e_, product(scatter_.pick_shape(e_.graph)), [&](const Size& pick) {
      if (!e_.target.is_gpu)
        prefetch_block(pick + picks_ahead, [&](const Size& block) { return e_.equal(owner_of(block), own); });
      // A pick that is out of range goes to the first owner, which looks at its updates to see whether that is an
      // error.
      const Point found = e_.block(op_, pick, excuses_zeros() ? e_.b.truth(true) : no_value);
      const Value owner = e_.b.select(found.mask, e_.number(owner_of(found.index), i32), e_.b.integer(i32, 0));
      e_.b.when(e_.both(e_.b.apply(Op::eq, owner, e_.number(own, i32)), excuses_zeros() ? no_value : found.mask), [&] {
        sweep(e_, {block_, 0, block_, e_.thread(), threads_}, [&](const Points& columns) {
          update(e_.tensor(op_), in_row(e_, {pick, no_value}, block_, columns), Contention::none);
        });
      });
    });
    return e_.finish(block_ == 0 ? 0 : owners, "scatter: in order");
  }

 private:
  /// Whether an index out of range is an error only if its update is not 0.
  bool excuses_zeros() const { return scatter_.bounds() == Bounds::error_unless_zero; }

  /// A CPU cannot guess where a later pick leads, and would wait for memory at each.
  void prefetch_block(const Size& later, FunctionRef<Value(const Size&)> is_own) {
    const int64_t count = std::min<int64_t>(block_.range().min, prefetched_bytes / size_of(node_.type.dtype));
    const Size picks = product(scatter_.pick_shape(e_.graph));
    if (count < 1) return;
    const Point pick = e_.trusted(min(later, picks - 1), picks);
    const Point found = e_.block(op_, pick.index, e_.b.truth(true));
    // Fetching another owner's block would take it from that one's cache, so the first block stands in for it.
    const Value first = e_.number(found.index * block_, i64);
    const Value place = e_.b.select(e_.both(found.mask, is_own(found.index)), first, e_.b.integer(i64, 0));
    const Size length = node_.type.numel();
    e_.prefetch(e_.tensor(op_), {e_.index(place, length), e_.less(0, length)}, count);
  }

  /// Goes through the result with this group's threads.
  void each_element(FunctionRef<void(const Point&)> body) {
    const Size length = node_.type.numel();
    sweep(e_, {length, 0, length, e_.thread(), threads_}, [&](const Points& points) { body(points[0]); });
  }

  void update(const Buffer& buffer, const Points& points, Contention contention, const Size& offset = 0) {
    const bool may_collide = contention != Contention::none;
    const DType dtype = node_.type.dtype;
    std::vector<std::pair<Point, Value>> updates;
    for (const Point& point : points) {
      const Value value = e_.at(scatter_.updates(), point.index);
      const Size pick = floor_div(point.index, block_);
      const Point found = e_.block(op_, pick, excuses_zeros() ? e_.b.truth(true) : no_value);
      if (excuses_zeros())
        e_.block(op_, pick,
                 e_.b.apply(Op::bit_or, lower_elementwise(e_.b, Op::eq, bool_, {value, e_.b.constant(dtype, 0)}),
                            e_.b.apply(Op::bit_not, e_.both(point.mask, no_value))));
      const Point at{offset + found.index * block_ + mod(point.index, block_), e_.both(found.mask, point.mask)};
      const bool is_combined_here = how_ != Atomic::exchange && !may_collide;
      updates.emplace_back(at, is_combined_here ? lower_elementwise(e_.b, op_of(how_), dtype,
                                                                    {e_.load(buffer, at.index, at.mask), value})
                                                : value);
    }
    for (const auto& [at, value] : updates) {
      if (contention == Contention::own_lanes) {
        e_.atomic(buffer, at, how_, value, no_value, Order::plain);
      } else if (may_collide && how_ != Atomic::exchange) {
        e_.atomic(buffer, at, how_, value);
      } else {
        e_.store(buffer, at, value, may_collide ? Order::relaxed : Order::plain);
      }
    }
  }

  Value op_;
  const Node& node_;
  ScatterOp scatter_;
  Atomic how_;
  int threads_;
  ElementEmitter e_;
  Size block_;
};

/// What a scatter is, as far as its schedules care.
struct Scatter {
  explicit Scatter(const Problem& problem)
      : node(problem.graph[problem.cluster.op()]),
        how(ScatterOp(node).how()),
        is_unique(ScatterOp(node).is_unique()),
        block(ScatterOp(node).block_size(problem.graph)),
        element_bytes(size_of(node.type.dtype)) {
    const bool order_matters = !is_unique && (is_float(node.type.dtype) || how == Atomic::exchange);
    // All of a CPU's families are deterministic.
    is_ordered = problem.target.is_gpu ? order_matters && problem.context.deterministic : suits_owners(problem);
  }

  /// On a CPU, an owner updates a block with one vector, but reads every index. Without owners, updates that may
  /// collide go one element at a time, which is faster only if many cores share them, each with a copy of its own.
  bool suits_owners(const Problem& problem) const {
    constexpr int64_t many_copies = 16;
    const int64_t width = problem.graph.typical(block);
    if (width >= problem.target.subgroup_size) return true;
    return width > 1 && !is_unique && problem.graph.typical(affordable_copies(problem.graph, node)) < many_copies;
  }

  const Node& node;
  Atomic how;
  bool is_unique, is_ordered;
  Size block;  ///< The elements that one index picks.
  int element_bytes;
};

Configs scatter_candidates(const Problem& problem) {
  const Scatter scatter(problem);
  const TargetInfo& target = problem.target;
  if (scatter.is_ordered || (!target.is_gpu && !scatter.is_unique)) return {};
  if (!target.is_gpu)
    return {Config::of(scatter_family, ScatterLayout{.threads = target.subgroup_size, .rounds = 512})};
  const bool adds_vectors = scatter.node.type.dtype == f32 && scatter.how == Atomic::add && target.has_wide_atomics;
  const int wide = widest_access_bytes / std::max(scatter.element_bytes, 4);
  Configs all;
  for (const int vector : {wide, 1})
    if (vector == 1 || ((scatter.is_unique || adds_vectors) && divides(vector, scatter.block)))
      for (const int unroll : {1, 2, 4}) all.push_back(Config::of(scatter_family, ScatterLayout{256, vector, unroll}));
  return all;
}

Configs private_scatter_candidates(const Problem& problem) {
  const Scatter scatter(problem);
  const TargetInfo& target = problem.target;
  if (scatter.is_ordered || scatter.is_unique) return {};
  if (!target.is_gpu)
    return {Config::of(private_scatter_family,
                       ScatterLayout{.threads = target.subgroup_size, .groups = target.processors})};
  if (scatter.how == Atomic::exchange || scatter.element_bytes < 4) return {};
  Configs all;
  for (const int each : {4, 2})
    all.push_back(
        Config::of(private_scatter_family, ScatterLayout{.threads = 512,
                                                         .vector = widest_access_bytes / scatter.element_bytes,
                                                         .rounds = 8,
                                                         .groups = each * target.processors}));
  return all;
}

Configs ordered_scatter_candidates(const Problem& problem) {
  const Scatter scatter(problem);
  const TargetInfo& target = problem.target;
  if (!scatter.is_ordered) return {};
  const int64_t width = problem.graph.typical(scatter.block);
  ScatterLayout layout{.threads = scatter.block == 1 ? 1 : power_of_two(width, 32, 256),
                       .groups = 4 * target.processors};
  if (!target.is_gpu)
    layout = {.threads = target.subgroup_size,
              .groups = std::min(power_of_two(target.cores, 1, 64), power_of_two(width / 16, 1, 64))};
  return {Config::of(ordered_scatter_family, layout)};
}

Usages scatter_usage(const Problem& problem, const Config& config) {
  const auto layout = config.as<ScatterLayout>();
  const AccessPattern& pattern = problem.pattern;
  const TargetInfo& target = problem.target;
  const Scatter scatter(problem);
  const double updates = pattern.columns, vector = layout.vector, across = layout.threads * vector;
  const double lanes = std::min(layout.threads, target.subgroup_size), round = across * layout.unroll;
  double groups = std::ceil(updates / (round * layout.rounds));
  if (config.family == &ordered_scatter_family) groups = layout.groups;
  if (config.family == &private_scatter_family) groups = std::min<double>(groups, layout.groups);
  Usage usage = traffic(pattern, target,
                        {.lanes = {{vector, lanes, true}},
                         .own = {{1, vector, true}, {across, 1.0 * layout.unroll, true}},
                         .loops = {{round, std::ceil(updates / (groups * round)), true}}});
  usage.groups = groups;
  usage.threads = layout.threads;
  if (config.family == &ordered_scatter_family) usage.waits += updates / std::max(pattern.number(scatter.block), 1.0);
  if (!target.is_gpu || scatter.is_unique || scatter.is_ordered) return {usage};

  const double sector = target.machine.sector_bytes;
  const double sectors = std::ceil(pattern.number(scatter.node.type.numel()) * scatter.element_bytes / sector);
  if (config.family == &private_scatter_family) {
    usage.group_bytes = static_cast<double>(scatter.node.type.numel().range().max) * scatter.element_bytes;
    usage.cache_bytes /= 8;  // The updates stay in the group.
    usage.jumps = 0;
    usage.transactions /= 4;
    usage.instructions += 2 * 4 * sectors * sector / scatter.element_bytes / layout.threads;
    usage.atomics = groups * sectors;
  } else {
    const double in_a_sector = std::min(pattern.number(scatter.block), sector / scatter.element_bytes);
    usage.atomics = updates / std::max(in_a_sector, 1.0) * (layout.vector > 1 ? 0.75 : 1);
  }
  // The cache has about this many units for atomics, and each sector belongs to one.
  constexpr double units = 128;
  usage.atomics *= std::max(units / std::max(sectors, 1.0), 1.0);
  return {usage};
}

Launches emit_scatter(const Problem& problem, const Config& config) {
  const auto layout = config.as<ScatterLayout>();
  ScatterWriter writer(problem.context, problem.cluster, layout.threads);
  if (config.family == &scatter_family)
    return one_launch(writer.all_at_once(layout.vector, layout.unroll, layout.rounds));
  if (config.family == &ordered_scatter_family) return one_launch(writer.by_owners(layout.groups));
  return one_launch(problem.target.is_gpu ? writer.in_private_copies(layout.vector, layout.rounds, layout.groups)
                                          : writer.in_parts(layout.groups));
}

}  // namespace

const Family scatter_family{"scatter", std::span(scatter_knobs, 4), scatter_candidates, scatter_usage, emit_scatter};
const Family private_scatter_family{"private_scatter", scatter_knobs, private_scatter_candidates, scatter_usage,
                                    emit_scatter};
const Family ordered_scatter_family{"ordered_scatter", scatter_knobs, ordered_scatter_candidates, scatter_usage,
                                    emit_scatter};

}  // namespace tfc::compiler
