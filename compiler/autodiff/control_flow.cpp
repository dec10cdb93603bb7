// The gradients of conditionals, loops and functions of rows. All compute their body again, a loop from a tape of its
// carries. A tape that the gradient never reads is dead code, so an accumulator has none.

#include <algorithm>

#include <utility>
#include "compiler/autodiff/backward.h"
#include "compiler/autodiff/invariant_products.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "runtime/fail.h"

namespace tfc::autodiff {
namespace {

Values wanted_captures(const Backward& pass, Value op) {
  Values captures = pass.graph.captures(op);
  std::erase_if(captures, [&](Value v) { return !pass.wants(v); });
  return captures;
}

/// Runs a region again, and gives the cotangents of `inputs`. Those of `captures` come after, added to their `totals`.
Values pull_region(Backward& pass, const Region& region, const Values& params, const Values& seeds,
                   const Values& inputs, const Values& captures, const Values& totals) {
  Builder& b = pass.b;
  const Value first = b.graph().size();
  const Values outputs = Rewriter(b.graph(), b).inline_region(region, params), all = joined(inputs, captures);
  Values gradients = vjp(b, joined(captures, outputs), joined(totals, seeds), all, first, pass.leaves);
  for (size_t i = 0; i < all.size(); ++i)
    if (gradients[i] == no_value) gradients[i] = b.full(b.type(all[i]), 0);
  return gradients;
}

class LoopGradient {
 public:
  LoopGradient(Backward& pass, Value op)
      : pass_(pass),
        b_(pass.b),
        op_(op),
        node_(pass.graph[op]),
        body_(pass.graph.region_of(op)),
        initial_(tail(node_.args, 2)) {}

  void run() {
    const Value rounds = count_rounds();
    const Size length = tape_length(rounds);
    const Values tapes = record(rounds, length), captures = wanted_captures(pass_, op_);
    Values floats, state;
    for (int i = 0; i < node_.results; ++i) {
      if (!is_float(b_.dtype(initial_[i]))) continue;
      floats.push_back(i);
      state.push_back(pass_.cotangent_or_zeros(Graph::result(op_, i)));
    }
    for (Value v : captures) state.push_back(pass_.cotangent_or_zeros(v));

    const auto round = [&](Value done, const Values& carried) {
      const Value i = b_.apply(Op::sub, b_.apply(Op::sub, rounds, b_.integer(b_.dtype(rounds), 1)), done);
      Values params{i}, inputs, seeds(body_.results.size(), no_value);
      for (int k = 0; k < node_.results; ++k)
        params.push_back(changes(k) ? b_.gather(tapes[k], {b_.cast(i, i64)}, b_.truth(true), Bounds::trusted)
                                    : b_.apply(Op::copy, initial_[k]));
      for (size_t k = 0; k < floats.size(); ++k) {
        inputs.push_back(params[floats[k] + 1]);
        seeds[floats[k] + 1] = carried[k];
      }
      return pull_region(pass_, body_, params, seeds, inputs, captures, tail(carried, floats.size()));
    };
    state = b_.repeat(rounds, state, round);
    // In a batch, a tape may be longer than a member's own loop.
    if (!b_.is_inside(Region::Kind::member))
      state = gather_invariant_products(b_, state, static_cast<int>(floats.size()), length);
    for (size_t k = 0; k < captures.size(); ++k) pass_.replace(captures[k], state[floats.size() + k]);
    for (size_t k = 0; k < floats.size(); ++k) pass_.give(initial_[floats[k]], state[k]);
  }

 private:
  bool changes(int carry) const { return body_.results[carry + 1] != body_.params[carry + 1]; }
  bool is_counted() const {
    return pass_.graph.constant(LoopOp(node_).go()) == Bits{1} && pass_.graph.constant(body_.results[0]) == Bits{1};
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

  Size tape_length(Value rounds) {
    // Where each thread or element of a batch has its own number of rounds, only the limit can be a size.
    const bool in_thread = b_.is_inside(Region::Kind::thread);
    const auto limit = pass_.graph.as_size(b_.cast(node_.args[0], i64));
    if (limit && *limit != INT64_MAX && (in_thread || b_.is_inside(Region::Kind::member))) return max(*limit, 0);
    if (in_thread) fail("the gradient of a thread's loop of unknown length needs `max_steps`");
    return b_.read_size(rounds, {0, Range::highest}, 64);
  }

  Values record(Value rounds, const Size& length) {
    Values state = initial_;
    for (Value v : initial_) state.push_back(b_.add({Op::empty, {b_.dtype(v), joined({length}, b_.shape(v))}}));
    const auto round = [&](Value i, const Values& carried) {
      Values tapes = tail(carried, node_.results);
      for (int k = 0; k < node_.results; ++k)
        tapes[k] = b_.scatter(tapes[k], carried[k], {b_.cast(i, i64)}, b_.truth(true), Atomic::exchange, true,
                              Bounds::trusted);
      return joined(tail(run_body(i, carried), 1), tapes);
    };
    return tail(b_.repeat(rounds, state, round), node_.results);
  }

  Backward& pass_;
  Builder& b_;
  Value op_;
  const Node& node_;
  const Region& body_;
  Values initial_;
};

}  // namespace

void pull_cond(Backward& pass, Value op) {
  Builder& b = pass.b;
  const Values captures = wanted_captures(pass, op);
  Values seeds, totals;
  for (Value result : pass.graph.results(op)) seeds.push_back(pass.cotangent(result));
  for (Value v : captures) totals.push_back(pass.cotangent(v));
  Node node{.op = Op::cond, .args = pass.graph[op].args, .ints = pass.graph[op].ints};
  for (int side : {0, 1}) {
    b.open(Region::Kind::branch);
    node.regions.push_back(b.close(pull_region(pass, pass.graph.region_of(op, side), {}, seeds, {}, captures, totals)));
  }
  totals = b.add(std::move(node), b.types(captures));
  for (size_t i = 0; i < captures.size(); ++i) pass.replace(captures[i], totals[i]);
}

/// Another map_rows, which also takes the rows of the cotangents.
void pull_map_rows(Backward& pass, Value op) {
  Builder& b = pass.b;
  const Node& forward = pass.graph[op];
  const MapRowsOp rows(forward);
  const Region& body = pass.graph.region_of(op);
  const Values operands = rows.operands(), captures = wanted_captures(pass, op);
  Node node{.op = Op::map_rows,
            .args = forward.args,
            .ints = head(forward.ints, 1 + operands.size()),
            .sizes = forward.sizes};

  b.open(Region::Kind::member);
  Values params, seeds, inputs, wanted;
  for (Value v : head(body.params, operands.size())) params.push_back(b.param(b.type(v)));
  for (int i = 0; i < forward.results; ++i) {
    seeds.push_back(pass.cotangent(Graph::result(op, i)));
    if (seeds[i] == no_value || rows.result_kind(i) == MapRowsOp::summed) continue;
    node.args.push_back(std::exchange(seeds[i], b.param(b.type(body.results[i]))));
    node.ints.push_back(rows.result_kind(i));
  }
  params.push_back(b.param({i64}));
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!pass.wants(operands[i])) continue;
    inputs.push_back(params[i]);
    wanted.push_back(operands[i]);
    node.ints.push_back(rows.operand_kind(i));
  }
  node.ints.resize(node.ints.size() + captures.size(), MapRowsOp::summed);
  node.regions = {b.close(pull_region(pass, body, params, seeds, inputs, captures, Values(captures.size(), no_value)))};

  wanted = joined(std::move(wanted), captures);
  const Values gradients = b.add(std::move(node), b.types(wanted));
  for (size_t i = 0; i < wanted.size(); ++i) pass.give(wanted[i], gradients[i]);
}

void pull_loop(Backward& pass, Value op) { LoopGradient(pass, op).run(); }

}  // namespace tfc::autodiff
