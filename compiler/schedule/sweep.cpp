#include "compiler/schedule/sweep.h"

#include <algorithm>

#include "compiler/cluster/access_pattern.h"

namespace tfc::compiler {

using namespace ir;

Values sweep(ElementEmitter& e, const Sweep& loop, const Values& carries,
             FunctionRef<Values(const Points&, const Values&)> body) {
  // Up to the tail, `extent`, `begin`, `count` and `round` count vectors, and not elements.
  const int64_t round = int64_t{loop.threads} * loop.unroll;
  const bool is_whole = loop.begin == 0 && loop.count == loop.extent;
  const Size extent = floor_div(loop.extent, loop.vector), begin = floor_div(loop.begin, loop.vector),
             count = floor_div(loop.count, loop.vector);
  const auto add_vector = [&](Points& points, const Point& first) {
    for (int k = 0; k < loop.vector; ++k) points.push_back({first.index * loop.vector + k, first.mask});
  };
  const auto masked_rounds = [&](const Size& first, const Size& length, int unroll, const Values& initial) {
    const int64_t step = int64_t{loop.threads} * unroll;
    const bool ends_by_itself = first + length == extent || divides(step, length);
    const Size rounds = length.range().max <= step && e.target.is_gpu ? 1 : ceil_div(length, step);
    return e.repeat(rounds, initial, [&](const Size& i, const Values& now) {
      Points points;
      for (int64_t u = 0; u < unroll; ++u) {
        const Size ahead = i * step + u * loop.threads + loop.thread;
        const bool needs_no_test = ends_by_itself && (first + length == extent || rounds != 1 || length == step);
        const Point point = e.bounded(first + ahead, extent, needs_no_test ? no_value : e.less(ahead, length));
        if (e.b.graph().constant(point.mask) != Bits{0}) add_vector(points, point);
      }
      return points.empty() ? now : body(points, now);
    });
  };

  Values result;
  // In a single round of a known length, all masks but the last are known to hold.
  const bool is_one_known_round = is_whole && extent.is_constant() && extent.constant() <= round;
  if (e.target.is_gpu ? !loop.is_compute_bound : is_one_known_round && !loop.may_repeat) {
    result = masked_rounds(begin, count, loop.unroll, carries);
  } else {
    // Masks are not free here, so whole rounds go without.
    const Size length = is_whole ? extent : clamp(extent - begin, 0, max(count, 0)), rounds = floor_div(length, round);
    result = e.repeat(rounds, carries, [&](const Size& i, const Values& now) {
      const Point first = e.trusted(begin + i * round + loop.thread, extent - (round - loop.threads));
      Points points;
      for (int64_t u = 0; u < loop.unroll; ++u) add_vector(points, {first.index + u * loop.threads, first.mask});
      return body(points, now);
    });
    const auto step_back = [&](const Size& i, const Values& now) {
      Points points;
      add_vector(points,
                 e.trusted(min(rounds * round + i * loop.threads, extent - loop.threads) + loop.thread, extent));
      return body(points, now);
    };
    const bool is_aligned = divides(round, extent) && divides(round, begin) && divides(round, count);
    if (!divides(round, length) && !is_aligned) {
      const bool may_step_back = loop.may_repeat && is_whole && extent.range().min >= loop.threads;
      result = may_step_back ? e.repeat(ceil_div(mod(length, round), loop.threads), result, step_back)
                             : masked_rounds(begin + rounds * round, mod(length, round), 1, result);
    }
  }
  if (divides(loop.vector, loop.extent)) return result;

  // The tail: the elements after the last whole vector, one at a time, in the sweep whose span has them.
  const Size last = extent * loop.vector, rest = mod(loop.extent, loop.vector);
  const Value is_here =
      is_whole ? e.b.truth(true) : e.both(e.less(loop.begin, last + 1), e.less(last, loop.begin + loop.count));
  const auto finish = [&](const Size& i, const Values& now) {
    return body({e.confined(e.bounded(last + i * loop.threads + loop.thread, loop.extent))}, now);
  };
  return e.b.cond(
      is_here, [&] { return e.repeat(ceil_div(rest, loop.threads), result, finish); }, [&] { return result; });
}

void sweep(ElementEmitter& e, const Sweep& loop, FunctionRef<void(const Points&)> body) {
  sweep(e, loop, {}, [&](const Points& points, const Values&) {
    body(points);
    return Values{};
  });
}

void for_each(ElementEmitter& e, const Size& count, FunctionRef<void(const Size&)> body, int unroll) {
  const auto round = [&](const Size& i, const Values&) {
    body(i);
    return Values{};
  };
  e.repeat(count, {}, round, unroll);
}

Points in_row(ElementEmitter& e, const Point& row, const Size& length, const Points& columns) {
  Points points;
  for (const Point& column : columns)
    points.push_back({row.index * length + column.index, e.both(row.mask, column.mask)});
  return points;
}

std::vector<ItemStore> compute_items(ElementEmitter& e, const Cluster& cluster, const Points& points, Item::Level level,
                                     int phase) {
  std::vector<ItemStore> stores;
  for (const Item& item : cluster.items) {
    const Op op = e.graph[item.op].op;
    const bool is_reduced = is_total(e.graph, cluster, item);
    // A reduction along the row visits elements, but its result belongs to the row.
    const Item::Level result_level = is_reduced && item.level == Item::Level::element ? Item::Level::row : item.level;
    if (result_level != level || item.phase != phase || op == Op::chain) continue;
    const CallSite site(e.graph[item.op].where, CallSite::Override{});
    for (const Point& point : points) {
      if (op == Op::check) e.check(item.op, point);
      if (op == Op::tabulate) e.tabulate(item.op, point.index);
    }
    for (Value v : values_of(e.graph, item.op)) {
      const int64_t each =
          op == Op::tabulate ? product(tail(e.graph.shape(v), e.graph[item.op].sizes.size())).constant() : 1;
      for (size_t i = 0; i < points.size(); ++i) {
        for (int64_t k = 0; k < each; ++k) {
          const Point at{points[i].index * each + k, points[i].mask};
          const Value value = e.at(v, at.index);
          if (std::ranges::count(cluster.stores, v) > 0) stores.push_back({v, at, value, i});
        }
      }
    }
  }
  return stores;
}

void write(ElementEmitter& e, const ItemStore& store) {
  const CallSite site(e.graph[store.tensor].where, CallSite::Override{});
  e.store(e.tensor(store.tensor), store.at, store.value);
}

void emit_items(ElementEmitter& e, const Cluster& cluster, const Points& points, Item::Level level, int phase) {
  // Every load comes before the first store, which may be to the same memory.
  for (const ItemStore& store : compute_items(e, cluster, points, level, phase)) write(e, store);
}

}  // namespace tfc::compiler
