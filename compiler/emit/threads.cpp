// Code that a user wrote for one thread: the bodies of kernels, of `tabulate` and of combiners. Effects and small
// tensors run in order. Larger tensors are computed where an element is asked for.

#include <algorithm>

#include "compiler/emit/element_emitter.h"
#include "compiler/ir/op_views.h"
#include "compiler/transform/threads/in_place.h"
#include "runtime/support/fail.h"

namespace tfc::compiler {

using namespace ir;

namespace {

/// Op::match for a CPU: the lanes whose `value` has the same low `bits` as this lane's.
Value match_by_ballots(Builder& b, Value value, int64_t bits) {
  const auto ballot = [&](Value condition) { return b.add({Op::ballot, {u32}, {condition}}); };
  Value peers = ballot(b.truth(true));
  for (int bit = 0; bit < bits; ++bit) {
    const Value is_set =
        b.apply(Op::ne, b.apply(Op::bit_and, value, b.integer(u32, int64_t{1} << bit)), b.integer(u32, 0));
    const Value voters = ballot(is_set);
    peers = b.apply(Op::bit_and, peers, b.select(is_set, voters, b.apply(Op::bit_not, voters)));
  }
  return peers;
}

int64_t count_of(const Graph& graph, Value v) {
  const Size count = graph.type(v).numel();
  if (!count.is_constant() || count.constant() > most_thread_elements)
    throw Error(fmt::format("inside a thread, a tensor that a loop, a branch or a function gives needs a fixed size of "
                            "at most {} elements; use a local_buffer, or `static_size` for a short axis",
                            most_local_elements),
                graph[v].where);
  return count.constant();
}

Values concatenated_lists(const std::vector<Values>& lists) {
  Values all;
  for (const Values& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace

Values ElementEmitter::elements_of(Value v) {
  Values elements;
  for (int64_t i = 0, count = count_of(graph, v); i < count; ++i) elements.push_back(at(v, i));
  return elements;
}

Values ElementEmitter::flat_elements(const Values& tensors) {
  Values all;
  for (Value v : tensors) all = joined(std::move(all), elements_of(v));
  return all;
}

void ElementEmitter::bind_elements(const Values& tensors, const Values& flat) {
  size_t next = 0;
  for (Value v : tensors) {
    elements_[v] = part(flat, next, count_of(graph, v));
    next += elements_[v].size();
  }
}

void ElementEmitter::enter(const Region& region, const std::vector<Buffer>& vectors) {
  if (!region.params.empty() || !region.nodes.empty())
    frames_[graph[region.params.empty() ? region.nodes[0] : region.params[0]].parent] = {++instances_, b.depth()};
  for (size_t i = 0; i < vectors.size(); ++i) buffers_.insert_or_assign(region.params[i], vectors[i]);
}

void ElementEmitter::count_with(Value param, const Size& index) {
  indices_[param] = index;
  elements_[param] = {b.cast(number(index), graph.dtype(param))};
}

std::vector<Values> ElementEmitter::run(const Region& region, const std::vector<Values>& params) {
  enter(region, {});
  for (size_t i = 0; i < params.size(); ++i) elements_[region.params[i]] = params[i];
  const size_t outer_adds = pending_adds_.size();
  for (Value v : region.nodes) {
    const CallSite site(graph[v].where, CallSite::Override{});
    run_node(v);
  }
  add_pending(outer_adds);
  std::vector<Values> results;
  for (Value v : region.results)
    if (graph.type(v).kind == Type::Kind::tensor) results.push_back(elements_of(v));
  return results;
}

void ElementEmitter::tabulate(Value op, const Size& given) {
  const Confinement confinement(*this, given);
  const Size& cell = confinement.position;
  const Region& body = graph.region_of(op);
  const auto run_body = [&] {
    const Sizes index = unflatten(cell, graph[op].sizes);
    for (size_t axis = 0; axis < index.size(); ++axis) count_with(body.params[axis], index[axis]);
    return concatenated_lists(run(body, {}));
  };
  const auto skip = [&] {
    Values zeros;
    for (Value v : body.results) zeros.resize(zeros.size() + count_of(graph, v), b.constant(graph.dtype(v), 0));
    return zeros;
  };
  const Values flat = b.cond(mask_of(cell), run_body, skip);
  size_t next = 0;
  for (int i = 0; i < graph[op].results; ++i)
    for (int64_t k = 0, count = count_of(graph, body.results[i]); k < count; ++k)
      provide(Graph::result(op, i), cell * count + k, flat[next++]);
}

Value ElementEmitter::tabulated(Value v, const Size& position) {
  const Value op = graph.producer(v);
  const int64_t count = count_of(graph, graph.region_of(op).results[v - op - 1]);
  const Size cell = floor_div(position, count);
  tabulate(op, cell);
  Values elements;
  for (int64_t k = 0; k < count; ++k) elements.push_back(recalled(v, cell * count + k));
  return among(elements, mod(position, count));
}

void ElementEmitter::open_launch(Value launch) {
  const Values& refs = graph.region_of(launch).results;
  for (size_t i = 0; i < refs.size(); ++i)
    buffers_.emplace(refs[i], tensor(Graph::result(launch, static_cast<int>(i))));
  groups_ = graph.as_size(graph[launch].args[0]).value_or(INT64_MAX);
}

void ElementEmitter::run_node(Value v) {
  const Node& node = graph[v];
  switch (node.op) {
    case Op::cond: return run_cond(v);
    case Op::loop: return run_loop(v);
    case Op::read:
    case Op::write:
    case Op::update: return run_access(v);
    case Op::put: return run_put(v);
    case Op::contents: buffers_.insert_or_assign(v, buffers_.at(node.args[0])); return;
    case Op::group_id: return count_with(v, group(groups_));
    case Op::thread_id: return count_with(v, thread());
    case Op::lane_id:
    case Op::subgroup_id: {
      const int count = node.op == Op::lane_id ? std::min(lanes(), kernel().group_size)
                                               : (kernel().group_size + lanes() - 1) / lanes();
      return count_with(v, index(b.add({.op = node.op, .type = {i32}}), count));
    }
    case Op::group_buffer:
    case Op::local_buffer:
      buffers_.insert_or_assign(v, new_buffer(node.op, node.type.dtype, node.type.numel().constant()));
      return;
    case Op::barrier:
    case Op::subgroup_barrier: b.add({.op = node.op, .type = node.type}); return;
    case Op::shuffle: {
      const Value value = at(node.args[0], 0), lane = at(node.args[1], 0);
      elements_[v] = {shuffle(
          value, lanes() < target.subgroup_size ? b.apply(Op::bit_and, lane, b.integer(i32, lanes() - 1)) : lane)};
      return;
    }
    case Op::ballot: elements_[v] = {b.add({Op::ballot, node.type, {at(node.args[0], 0)}})}; return;
    case Op::match: {
      const Value value = at(node.args[0], 0);
      elements_[v] = {target.is_gpu ? b.add({Op::match, node.type, {value}, node.ints})
                                    : match_by_ballots(b, value, matched_bits(node))};
      return;
    }
    case Op::read_ahead: {
      const ReadAheadOp ahead(node);
      const Value x = storage_of(graph, ahead.vector());
      if (!context.placement.loaded[x]) return;
      const Point first = bounded(integer_at(ahead.first(), 0), graph.type(x).numel() - (ahead.count() - 1));
      prefetch(tensor(x), first, ahead.count());
      return;
    }
    case Op::check:
      repeat(product(common_shape(graph, node.args)), {}, [&](const Size& i, const Values&) {
        check(v, {i, no_value});
        return Values{};
      });
      return;
    default:
      if (is_read_at_once(graph, v) && graph[node.args[0]].op == Op::contents &&
          has_at_most(node.type, most_thread_elements)) {
        elements_.erase(v);
        elements_[v] = elements_of(v);
      }
      // Small tensors are computed in order, so that a long chain of ops needs no deep recursion.
      constexpr int64_t most_eager_elements = 16;
      if (const Size count = node.type.numel();
          node.type.kind == Type::Kind::tensor && count.is_constant() && count.constant() <= most_eager_elements)
        elements_of(v);
  }
}

void ElementEmitter::run_cond(Value v) {
  const auto side = [&](int which) { return concatenated_lists(run(graph.region_of(v, which), {})); };
  bind_elements(graph.results(v), b.cond(at(graph[v].args[0], 0), [&] { return side(0); }, [&] { return side(1); }));
}

void ElementEmitter::run_loop(Value v) {
  const Node& node = graph[v];
  const Region& body = graph.region_of(v);
  const Size limit = integer_at(node.args[0], 0);
  const Value go = at(LoopOp(node).go(), 0);
  const auto round = [&](Value i, const Values& carries) {
    count_with(body.params[0], index(i, limit));
    bind_elements(tail(body.params, 1), carries);
    return concatenated_lists(run(body, {}));
  };
  const int unroll = LoopOp(node).unroll();
  const Values initial = flat_elements(tail(node.args, 2));
  bind_elements(graph.results(v), b.loop(number(limit), go, initial, round, unroll));
}

void ElementEmitter::run_access(Value v) {
  const Node& node = graph[v];
  // The indices follow the buffer, the value of a write or an update, and the expected value of an update.
  size_t first_index = 1;
  if (node.op != Op::read) first_index = node.op == Op::write ? 2 : 3;
  const Point place = locate(v, first_index, 0, no_value, no_value);
  const auto found = buffers_.find(node.args[0]);
  if (found == buffers_.end()) {
    // Nothing in this kernel writes it, so it is a tensor like any other.
    const Value zero = b.constant(node.type.dtype, 0);
    const bool is_outside = b.graph().constant(place.mask) == Bits{0};
    elements_[v] = {is_outside ? zero : masked(place.mask, at(graph[node.args[0]].args[0], place.index), zero)};
    return;
  }
  const Buffer buffer = found->second;
  if (node.op == Op::read) {
    elements_[v] = {load(buffer, place.index, place.mask, BufferOp(node).order())};
  } else if (node.op == Op::write) {
    store(buffer, place, at(BufferOp(node).value(), 0), BufferOp(node).order());
  } else {
    const Value value = at(BufferOp(node).value(), 0);
    elements_[v] = {atomic(buffer, place, BufferOp(node).how(), value, at(BufferOp(node).expected(), 0))};
  }
}

}  // namespace tfc::compiler
