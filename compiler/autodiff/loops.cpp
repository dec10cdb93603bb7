// The gradient of a loop goes through its rounds backwards, and computes each again. It needs each round's carries for
// that, and has three ways to them:
//
//   a tape of the carries      The loop runs once more and keeps them all.
//   a tape of the reads        For a large carry that a round only reads and writes here and there: what was read.
//   a stack of checkpoints     In a thread, which has no memory that could grow with its rounds.
//
// Whatever the gradient never reads is dead code, so an accumulator costs nothing.

#include <algorithm>
#include <set>

#include "compiler/autodiff/backward.h"
#include "compiler/autodiff/checkpoints.h"
#include "compiler/autodiff/invariant_products.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/threads/in_place.h"

namespace tfc::autodiff {
namespace {

/// The reads to tape in the place of a whole carry: the gathers and slices of its *versions*, which are the carry, its
/// views, and the results of scatters into it. Nothing if the body uses a version in another way, or if the reads
/// together are not smaller than the carry.
std::optional<Values> reads_of_carry(const Graph& graph, Value loop, int carry) {
  const Region& body = graph.region_of(loop);
  const Value param = body.params[carry + 1];
  std::set<Value> versions{param};
  const auto is_version = [&](Value v) { return versions.contains(v); };
  const auto has_invariant_shape = [&](Value v) {
    return graph.home_of(graph.type(v).numel()) != graph[loop].regions[0];
  };
  Values reads;
  int64_t left = graph.typical(graph.type(param).numel());
  for (Value v : body.nodes) {
    const Node& node = graph[v];
    if (std::ranges::none_of(joined(node.args, graph.captures(v)), is_version)) continue;
    if (node.args.empty() || std::ranges::any_of(tail(node.args, 1), is_version)) return std::nullopt;
    const bool is_linear =
        node.op == Op::scatter && (ScatterOp(node).how() == Atomic::add || ScatterOp(node).how() == Atomic::exchange);
    const int64_t elements = graph.typical(node.type.numel());
    if ((node.op == Op::gather || node.op == Op::slice) && has_invariant_shape(v) && elements < left) {
      reads.push_back(v);
      left -= elements;
    } else if (is_linear || is_affine_view(node.op)) {
      versions.insert(v);
    } else {
      return std::nullopt;
    }
  }
  const bool feeds_only_itself =
      std::ranges::count_if(body.results, is_version) == 1 && is_version(body.results[carry + 1]);
  return feeds_only_itself ? std::optional(reads) : std::nullopt;
}

/// Gathers of the same entries stay apart only so that each can report its own line. One tape serves them all.
bool read_alike(const Graph& graph, Value a, Value b) {
  return a == b || (graph[a].op == Op::gather && graph[b].op == Op::gather && graph[a].args == graph[b].args &&
                    bounds_of(graph[a]) == bounds_of(graph[b]));
}

/// Copies a round's body, and replaces each taped read by its value from the tape.
class Replay final : public Rewriter {
 public:
  Replay(Backward& pass, std::map<Value, Value> taped)
      : Rewriter(pass.graph, pass.b), pass_(pass), taped_(std::move(taped)) {}

 private:
  void rewrite(Value old) override {
    copy(old);
    if (!taped_.contains(old)) return;
    const Value read = b_.apply(Op::copy, taped_[old]);
    if (is_inexact(b_.dtype(read))) pass_.redirect_cotangent(read, (*this)(old));
    bind(old, read);
  }

  Backward& pass_;
  std::map<Value, Value> taped_;
};

class LoopGradient {
 public:
  LoopGradient(Backward& pass, Value op)
      : pass_(pass),
        b_(pass.b),
        op_(op),
        node_(pass.graph[op]),
        body_(pass.graph.region_of(op)),
        initial_(LoopOp(node_).initials()),
        captures_(pass.wanted_without_collector(pass.graph.captures(op))),
        rounds_(count_rounds()) {
    for (int i = 0; i < node_.results; ++i)
      if (is_inexact(b_.dtype(initial_[i]))) floats_.push_back(i);
  }

  void run() {
    Values state;
    for (const int i : floats_) state.push_back(pass_.cotangent_or_zeros(Graph::result(op_, i)));
    for (Value v : captures_) state.push_back(pass_.cotangent_or_zeros(v));
    const bool is_short = limit() && limit()->range().max <= most_thread_elements;
    state = b_.is_inside(Region::Kind::thread) && !is_short ? from_checkpoints(state) : from_tapes(state);
    for (size_t k = 0; k < captures_.size(); ++k) pass_.replace(captures_[k], state[floats_.size() + k]);
    for (size_t k = 0; k < floats_.size(); ++k) pass_.give(initial_[floats_[k]], state[k]);
  }

 private:
  bool changes(int carry) const { return body_.results[carry + 1] != body_.params[carry + 1]; }
  /// Whether the loop always runs up to its limit.
  bool is_counted() const {
    return pass_.graph.constant(LoopOp(node_).go()) == Bits{1} && pass_.graph.constant(body_.results[0]) == Bits{1};
  }
  std::optional<Size> limit() const {
    const auto known = pass_.graph.as_size(b_.cast(LoopOp(node_).limit(), i64));
    return known == Size(INT64_MAX) ? std::nullopt : known;
  }
  Values run_body(Value i, const Values& state) {
    return Rewriter(pass_.graph, b_).inline_region(body_, joined({i}, head(state, node_.results)));
  }

  Value count_rounds() {
    const Value limit = node_.args[0], zero = b_.integer(b_.dtype(limit), 0);
    if (is_counted()) return b_.apply(Op::max, limit, zero);
    const auto round = [&](Value i, const Values& state) {
      return joined(run_body(i, state), {b_.apply(Op::add, i, b_.integer(b_.dtype(i), 1))});
    };
    return b_.loop(limit, LoopOp(node_).go(), joined(initial_, {zero}), round).back();
  }

  /// The round that the backward loop undoes after `done` others: the last one first.
  Value round_before(Value done) {
    return b_.apply(Op::sub, b_.apply(Op::sub, rounds_, b_.integer(b_.dtype(rounds_), 1)), done);
  }

  /// From the cotangents after round `i` to those before it. `taped` has values for some of the body's nodes.
  Values pull_round(Value i, const Values& carries, const Values& state, std::map<Value, Value> taped = {}) {
    Values params{i}, inputs, seeds(body_.results.size(), no_value);
    for (Value carry : carries) params.push_back(b_.apply(Op::copy, carry));
    for (size_t k = 0; k < floats_.size(); ++k) {
      inputs.push_back(params[floats_[k] + 1]);
      seeds[floats_[k] + 1] = state[k];
    }
    Backward inner = pass_.nested();
    const Value first = pass_.graph.size();
    const Values outputs = Replay(inner, std::move(taped)).inline_region(body_, params);
    return pull_copy(inner, first, outputs, seeds, inputs, captures_, tail(state, floats_.size()));
  }

  Values from_checkpoints(const Values& state) {
    const Checkpoints checkpoints(b_, initial_, b_.dtype(rounds_));
    const auto round = [&](Value done, const Values& carried) {
      const Value i = round_before(done);
      Values stack = tail(carried, state.size());
      const Values carries =
          checkpoints.pop(stack, i, [&](Value j, const Values& now) { return tail(run_body(j, now), 1); });
      return joined(pull_round(i, carries, head(carried, state.size())), stack);
    };
    return head(b_.repeat(rounds_, joined(state, checkpoints.first_stack()), round), state.size());
  }

  Size tape_length() {
    // Where each thread or element of a batch has its own number of rounds, only the limit can be a size.
    const bool is_one_of_many = !b_.is_on_host();
    const std::optional<Size> most = limit();
    if (most && is_one_of_many) return max(*most, 0);
    constexpr int64_t typical_length = 64;
    return b_.read_size(rounds_, {0, Range::highest}, typical_length);
  }

  /// The body's parameters and reads that get a tape.
  Values values_to_tape() const {
    Values taped;
    for (int k = 0; k < node_.results; ++k)
      if (changes(k))
        taped = joined(std::move(taped), reads_of_carry(pass_.graph, op_, k).value_or(Values{body_.params[k + 1]}));
    return taped;
  }

  /// Runs the loop again, and returns a tape of each value in `taped`.
  Values record(const Values& taped, const Size& length) {
    const int64_t advice = b_.new_check(
        "out of memory: the gradient of this loop keeps {} bytes for its rounds; to keep fewer, make it a loop "
        "over stretches of rounds, and put each stretch in a `checkpoint`");
    Values state = initial_;
    for (Value v : taped)
      state.push_back(b_.add({Op::empty, {b_.dtype(v), joined({length}, b_.shape(v))}, {}, {advice}}));
    const auto round = [&](Value i, const Values& carried) {
      Rewriter copy(pass_.graph, b_);
      const Values next = tail(copy.inline_region(body_, joined({i}, head(carried, node_.results))), 1);
      Values tapes = tail(carried, node_.results);
      for (size_t k = 0; k < tapes.size(); ++k)
        tapes[k] = b_.scatter(tapes[k], copy(taped[k]), {b_.cast(i, i64)}, b_.truth(true), Atomic::exchange, true,
                              Bounds::trusted);
      return joined(next, tapes);
    };
    return tail(b_.repeat(rounds_, state, round), node_.results);
  }

  Values from_tapes(Values state) {
    const Size length = tape_length();
    const Values taped = values_to_tape(), tapes = record(taped, length);
    const auto round = [&](Value done, const Values& carried) {
      const Value i = round_before(done);
      std::map<Value, Value> found;
      for (Value v : taped) {
        const auto first = std::ranges::find_if(taped, [&](Value other) { return read_alike(pass_.graph, v, other); });
        found[v] = b_.gather(tapes[first - taped.begin()], {b_.cast(i, i64)}, b_.truth(true), Bounds::trusted);
      }
      Values carries = initial_;
      for (int k = 0; k < node_.results; ++k)
        if (found.contains(body_.params[k + 1])) carries[k] = found[body_.params[k + 1]];
      return pull_round(i, carries, carried, std::move(found));
    };
    state = b_.repeat(rounds_, state, round);
    // In a batch, a tape may be longer than a member's own loop.
    if (b_.is_inside(Region::Kind::member)) return state;
    return hoist_invariant_products(b_, state, static_cast<int>(floats_.size()), length);
  }

  Backward& pass_;
  Builder& b_;
  Value op_;
  const Node& node_;
  const Region& body_;
  Values initial_, captures_;
  Value rounds_;
  std::vector<int> floats_;  ///< The carries that have cotangents.
};

}  // namespace

void pull_loop(Backward& pass, Value op) { LoopGradient(pass, op).run(); }

}  // namespace tfc::autodiff
