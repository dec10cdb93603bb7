#include "compiler/schedule/cooperation.h"

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "runtime/device/driver.h"

namespace tfc::compiler {

using namespace ir;

bool Folds::has_float_sum() const {
  return std::ranges::any_of(folds_, [&](Value fold) {
    const auto op = FoldOp(e_.graph[fold]).combiner();
    return is_float(e_.graph.dtype(Graph::result(fold, 0))) && (op == Op::add || op == Op::param);
  });
}

Values Folds::identities() const {
  Values all;
  for (Value fold : folds_) all = joined(std::move(all), e_.identities(fold));
  return all;
}

Values Folds::inputs(const Points& points) const {
  std::vector<Values> terms;
  for (const Point& point : points) {
    Values all;
    for (Value fold : folds_) all = joined(std::move(all), e_.inputs(fold, point.index));
    terms.push_back(all);
  }
  // Neighbours often share a mask, which is then applied once.
  std::vector<Value> masks;
  for (const Point& point : points) masks.push_back(e_.both(point.mask, no_value));
  for (size_t distance = 1; distance < terms.size(); distance *= 2) {
    for (size_t i = 0; i + distance < terms.size(); i += 2 * distance) {
      if (masks[i] != masks[i + distance]) {
        for (size_t k : {i, i + distance}) terms[k] = e_.select(masks[k], terms[k], identities());
        masks[i] = e_.b.truth(true);
      }
      terms[i] = (*this)(terms[i], terms[i + distance]);
    }
  }
  return e_.select(masks[0], terms[0], identities());
}

Values Folds::operator()(const Values& earlier, const Values& later) const {
  Values all;
  for (Value fold : folds_) {
    const size_t first = all.size(), count = e_.graph[fold].results;
    all = joined(std::move(all), e_.combine(fold, part(earlier, first, count), part(later, first, count)));
  }
  return all;
}

Values Folds::agree(const Values& totals, int width) const {
  const int lanes = std::min(width, e_.lanes());
  const bool is_built_in = std::ranges::all_of(folds_, [&](Value fold) { return e_.graph[fold].regions.empty(); });
  const bool is_one_scalar = !e_.target.is_gpu && lanes == e_.lanes();
  if (is_built_in || is_one_scalar || lanes == 1) return totals;
  return shuffle_all(e_, totals, e_.b.apply(Op::bit_and, lane_of(e_), e_.b.integer(i32, -lanes)));
}

void Folds::provide(const Size& position, const Values& totals) const {
  size_t next = 0;
  for (Value fold : folds_)
    for (Value result : e_.graph.results(fold)) e_.provide(result, position, totals[next++]);
}

Value lane_of(ElementEmitter& e) { return e.number(mod(e.thread(), e.lanes()), i32); }

Values shuffle_all(ElementEmitter& e, const Values& values, Value lane) {
  Values moved;
  for (Value v : values) moved.push_back(e.shuffle(v, lane));
  return moved;
}

namespace {

/// Each thread whose mask holds stores its values in new buffers of group memory, and all wait at a barrier.
std::vector<Buffer> publish(ElementEmitter& e, const Values& values, int places, const Point& place) {
  std::vector<Buffer> memory;
  for (Value v : values) {
    memory.push_back(e.new_buffer(Op::group_buffer, e.b.dtype(v), places));
    e.store(memory.back(), place, v);
  }
  e.barrier();
  return memory;
}

Values load_all(ElementEmitter& e, const std::vector<Buffer>& memory, const Size& place) {
  Values values;
  for (const Buffer& buffer : memory) values.push_back(e.load(buffer, place));
  return values;
}

}  // namespace

Values combine_neighbours(ElementEmitter& e, Values values, int width, Combiner combine) {
  const int lanes = e.lanes();
  for (int distance = std::min(width, lanes) / 2; distance > 0; distance /= 2)
    values = combine(values, shuffle_all(e, values, e.b.apply(Op::bit_xor, lane_of(e), e.b.integer(i32, distance))));
  // Reading lane 0 tells the CPU's back end that the result is uniform, so it becomes a scalar.
  if (!e.target.is_gpu && width == lanes) return shuffle_all(e, values, e.b.integer(i32, 0));
  if (width <= lanes) return values;
  const Size thread = e.thread();
  const int subgroups = width / lanes;
  const auto memory =
      publish(e, values, e.kernel().group_size / lanes, {floor_div(thread, lanes), e.equal(mod(thread, lanes), 0)});
  return combine_neighbours(e, load_all(e, memory, floor_div(thread, width) * subgroups + mod(thread, subgroups)),
                            subgroups, combine);
}

Values combine_rows_into_lanes(ElementEmitter& e, std::vector<Values> rows, Combiner combine) {
  const Value lane = lane_of(e);
  for (int distance = e.lanes() / 2; distance > 0; distance /= 2) {
    const Value partner = e.b.apply(Op::bit_xor, lane, e.b.integer(i32, distance));
    const Value is_upper = e.b.apply(Op::lt, partner, lane);
    for (int i = 0; i < distance; ++i) {
      const Values &low = rows[i], &high = rows[i + distance];
      rows[i] = combine(e.select(is_upper, high, low), shuffle_all(e, e.select(is_upper, low, high), partner));
    }
  }
  return rows[0];
}

namespace {

/// With more threads than this, some of them first combine a share each.
constexpr int most_in_turn = 8;

/// The combination of `count` published values, `distance` apart, in the threads where `wanted` holds.
Values combine_in_turn(ElementEmitter& e, const std::vector<Buffer>& memory, const Size& first, int distance,
                       const Size& count, Value wanted, const Values& otherwise, Combiner combine) {
  const auto step = [&](const Size& i, const Values& total) {
    return combine(total, load_all(e, memory, first + (i + 1) * distance));
  };
  return e.b.cond(
      wanted, [&] { return e.repeat(count - 1, load_all(e, memory, first), step); }, [&] { return otherwise; });
}

}  // namespace

Values combine_apart(ElementEmitter& e, const Values& values, int distance, Value wanted, Combiner combine) {
  const int threads = e.kernel().group_size;
  if (distance == threads) return values;
  const Size thread = e.thread();
  int count = threads / distance;
  std::vector<Buffer> memory = publish(e, values, threads, {thread, no_value});
  if (count > 2 * most_in_turn) {
    const int gatherers = most_in_turn * distance;
    const Value gathers = e.less(thread, gatherers);
    const Size share = ceil_div(threads - thread, gatherers);
    const Values gathered = combine_in_turn(e, memory, thread, gatherers, share, gathers, values, combine);
    memory = publish(e, gathered, gatherers, {thread, gathers});
    count = most_in_turn;
  }
  return combine_in_turn(e, memory, mod(thread, distance), distance, count, wanted, values, combine);
}

double steps_to_combine_apart(int count) {
  return count > 2 * most_in_turn ? 1.0 * count / most_in_turn + most_in_turn : count;
}

Value from_first_thread(ElementEmitter& e, Value value) {
  if (e.kernel().group_size <= e.lanes()) {
    e.barrier();  // A shuffle alone would not pass on what the first thread has acquired.
    return e.shuffle(value, e.b.integer(i32, 0));
  }
  return load_all(e, publish(e, {value}, 1, {0, e.equal(e.thread(), 0)}), 0)[0];
}

Value arrives_last(ElementEmitter& e, const Size& counter, const Size& count) {
  return arrives_last(e, e.status(i32), counter + rt::first_counter, count);
}

Value arrives_last(ElementEmitter& e, const Buffer& counters, const Size& place, const Size& count) {
  const Value is_first = e.equal(e.thread(), 0);
  e.barrier();
  const Value before =
      e.atomic(counters, {place, is_first}, Atomic::add, e.b.integer(i32, 1), no_value, Order::acquire_release);
  const Value is_last = e.b.apply(Op::eq, before, e.number(count - 1, i32));
  e.store(counters, {place, e.both(is_first, is_last)}, e.b.integer(i32, 0), Order::relaxed);
  return from_first_thread(e, is_last);
}

}  // namespace tfc::compiler
