#include <algorithm>

#include "compiler/schedule/access_pattern.h"
#include "compiler/schedule/cooperation.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/sweep.h"

namespace tfc::compiler {
namespace {

using namespace ir;

constexpr int64_t most_private_bytes = 1 << 15, most_bytes_of_parts = 1 << 25;

/// Who else may update the same element meanwhile.
enum class Rivals : uint8_t { none, own_lanes, any };

class ScatterWriter {
 public:
  ScatterWriter(const Context& context, const Cluster& cluster, int threads)
      : op_(cluster.op()),
        node_(context.graph[op_]),
        how_(static_cast<Atomic>(node_.ints[2])),
        threads_(threads),
        e_(context, threads),
        block_(e_.block_size(op_)) {}

  /// A thread for each update. Unless indices are unique, updates to one element may then come in any order.
  Launch all_at_once(int vector, int unroll, int64_t rounds) {
    const Size count = e_.graph.type(node_.args[1]).numel();
    const int64_t tile = rounds * threads_ * vector * unroll;
    const Size groups = ceil_div(count, tile);
    sweep(e_, {count, e_.group(groups) * tile, tile, e_.thread(), threads_, vector, unroll},
          [&](const Points& points) { update(e_.tensor(op_), points, node_.ints[3] ? Rivals::none : Rivals::any); });
    return e_.finish(groups, node_.ints[3] ? "scatter: unique indices" : "scatter: atomics");
  }

  /// Many updates of few elements would queue up for them, so each group first combines its own in group memory.
  Launch in_private_copies(int vector) {
    const DType dtype = node_.type.dtype;
    const Size count = e_.graph.type(node_.args[1]).numel(), length = node_.type.numel();
    const int64_t round = int64_t{threads_} * vector;
    const Size groups = clamp(floor_div(count, 8 * round), 1, tuned("scatter_groups", 4) * e_.target.processors),
               share = ceil_div(count, groups * round) * round;
    const Buffer copy = e_.new_buffer(Op::group_buffer, dtype, length.range().max);
    const Value identity = e_.b.constant(dtype, identity_of(op_of(how_), dtype));
    each_element([&](const Point& at) { e_.store(copy, at, identity); });
    e_.barrier();
    sweep(e_, {count, e_.group(groups) * share, share, e_.thread(), threads_, vector},
          [&](const Points& points) { update(copy, points, Rivals::any); });
    e_.barrier();
    each_element([&](const Point& at) {
      const Value total = e_.load(copy, at.index, at.mask);
      e_.atomic(e_.tensor(op_), {at.index, e_.both(at.mask, e_.b.apply(Op::ne, total, identity))}, how_, total);
    });
    return e_.finish(groups, "scatter: a copy for each group");
  }

  /// A CPU finds a vector of updates at a time, and applies them lane after lane. Where there are many for each
  /// element, parts of them go to copies, and the last part to finish combines those in order.
  Launch in_parts() {
    const DType dtype = node_.type.dtype;
    const Size count = e_.graph.type(node_.args[1]).numel(), length = node_.type.numel();
    const Size affordable = floor_div(min(count, most_bytes_of_parts / size_of(dtype)), length + (1 << 14));
    const Size parts = how_ == Atomic::exchange || is_half(dtype) ? 1 : clamp(affordable, 1, e_.target.processors);
    const Size share = ceil_div(count, parts * threads_) * threads_, own = e_.group(parts);
    const Buffer result = e_.tensor(op_);
    const auto update_share = [&](const Buffer& buffer, const Size& offset) {
      sweep(e_, {count, own * share, share, e_.thread(), threads_},
            [&](const Points& points) { update(buffer, points, Rivals::own_lanes, offset); });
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
    e_.b.cond(e_.less(1, parts), through_copies, [&] { return update_share(result, 0), Values{}; });
    return e_.finish(parts, "scatter: a copy for each part");
  }

  /// Each group owns some of the destinations, and goes through all picks in order.
  Launch by_owners(int64_t owners) {
    const Size own = e_.group(owners);
    for_each(e_, product(common_shape(e_.graph, tail(node_.args, 2))), [&](const Size& pick) {
      // A pick that is out of range goes to the first owner, which looks at its updates to see whether that is an
      // error.
      const Point found = e_.block(op_, pick, excuses_zeros() ? e_.b.truth(true) : no_value);
      const Value owner = e_.b.select(found.mask, e_.number(mod(found.index, owners), i32), e_.b.integer(i32, 0));
      e_.b.when(e_.both(e_.b.apply(Op::eq, owner, e_.number(own, i32)), excuses_zeros() ? no_value : found.mask), [&] {
        sweep(e_, {block_, 0, block_, e_.thread(), threads_}, [&](const Points& columns) {
          update(e_.tensor(op_), in_row(e_, {pick, no_value}, block_, columns), Rivals::none);
        });
      });
    });
    return e_.finish(block_ == 0 ? 0 : owners, "scatter: in order");
  }

 private:
  bool excuses_zeros() const { return static_cast<Bounds>(node_.ints[0]) == Bounds::error_unless_zero; }

  /// Goes through the result with this group's threads.
  void each_element(FunctionRef<void(const Point&)> body) {
    const Size length = node_.type.numel();
    sweep(e_, {length, 0, length, e_.thread(), threads_}, [&](const Points& points) { body(points[0]); });
  }

  void update(const Buffer& buffer, const Points& points, Rivals rivals, const Size& offset = 0) {
    const bool may_collide = rivals != Rivals::none;
    const DType dtype = node_.type.dtype;
    std::vector<std::pair<Point, Value>> updates;
    for (const Point& point : points) {
      const Value value = e_.at(node_.args[1], point.index);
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
      if (rivals == Rivals::own_lanes) {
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
  Atomic how_;
  int threads_;
  Evaluator e_;
  Size block_;
};

}  // namespace

Launch schedule_scatter(const Context& context, const Cluster& cluster) {
  const Graph& graph = context.graph;
  const Target& target = context.target;
  const Node& node = graph[cluster.op()];
  const Size block = product(tail(node.type.shape, node.args.size() - 3));
  const int64_t width = graph.typical(block);
  const bool is_unique = node.ints[3] != 0;
  if (target.is_gpu) {
    const bool order_matters = is_float(node.type.dtype) || static_cast<Atomic>(node.ints[2]) == Atomic::exchange;
    if (!is_unique && context.deterministic && order_matters)
      return ScatterWriter(context, cluster, block == 1 ? 1 : power_of_two(width, 32, 256))
          .by_owners(int64_t{4} * target.processors);
    const int wide = 16 / std::max(size_of(node.type.dtype), 4);
    const Size length = node.type.numel();
    if (!is_unique && static_cast<Atomic>(node.ints[2]) != Atomic::exchange && size_of(node.type.dtype) >= 4 &&
        length.range().max <= most_private_bytes / size_of(node.type.dtype) &&
        graph.typical(graph.type(node.args[1]).numel()) > 16 * (graph.typical(length) + 1024))
      return ScatterWriter(context, cluster, 512).in_private_copies(wide);
    // An update waits for its index and often for a gather too, so a thread keeps several on their way.
    const bool adds_vectors =
        node.type.dtype == f32 && static_cast<Atomic>(node.ints[2]) == Atomic::add && target.has_wide_atomics;
    const int vector = (is_unique || adds_vectors) && divides(wide, block) ? wide : 1;
    const bool is_light = vector == 1 && AccessPattern(context, cluster).work() <= 200 &&
                          graph.typical(graph.type(node.args[1]).numel()) >= int64_t{target.processors} * 8192;
    return ScatterWriter(context, cluster, 256)
        .all_at_once(vector, is_light ? static_cast<int>(tuned("scatter_unroll", 4)) : 1, 1);
  }
  const int lanes = target.subgroup_size;
  if (is_unique && width < lanes) return ScatterWriter(context, cluster, lanes).all_at_once(1, 1, 512);
  if (width < lanes) return ScatterWriter(context, cluster, lanes).in_parts();
  // Every owner reads every index, which only wide rows pay for.
  const int64_t owners = std::min(power_of_two(target.cores, 1, 64), power_of_two(width / 16, 1, 64));
  return ScatterWriter(context, cluster, lanes).by_owners(owners);
}

}  // namespace tfc::compiler
