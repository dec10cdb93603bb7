// The gradients of conditionals, of threads' code and of functions of rows. All compute their body again.

#include <utility>

#include "compiler/autodiff/backward.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/batch.h"

namespace tfc::autodiff {
namespace {

/// Runs a region again, and goes back through that.
Values pull_region(Backward inner, const Region& region, const Values& params, const Values& seeds,
                   const Values& inputs, const Values& captures, const Values& totals) {
  const Value first = inner.graph.size();
  const Values outputs = Rewriter(inner.graph, inner.b).inline_region(region, params);
  return pull_copy(inner, first, outputs, seeds, inputs, captures, totals);
}

/// Whether the tabulate's gradient is a `thread_sum`, in which each thread goes back through its own loops. That takes
/// a launch, so the tabulate must be on the host, and not inside a thread, a foreach or a map_rows.
bool has_gradient_in_threads(const Backward& pass, Value tabulate) {
  bool has_loop = false;
  pass.graph.for_each_inner(tabulate, [&](Value v) { has_loop |= pass.graph[v].op == Op::loop; });
  return has_loop && !pass.graph[tabulate].sizes.empty() && pass.b.is_on_host();
}

RegionId gradient_of_one_thread(const Backward& pass, Value op, const Values& captures) {
  Builder& b = pass.b;
  b.open(Region::Kind::thread);
  Values index, seeds;
  while (index.size() < pass.graph[op].sizes.size()) index.push_back(b.param({i64}));
  Collectors collectors;
  for (Value v : captures) collectors[v] = b.param(Type::buffer(b.dtype(v), b.shape(v)));
  for (Value result : pass.graph.results(op)) {
    const Value all = pass.cotangent(result);
    seeds.push_back(all == no_value ? no_value : b.gather(all, index, b.truth(true), Bounds::trusted));
  }
  pull_region({b, pass.leaves, collectors}, pass.graph.region_of(op), index, seeds, {}, {}, {});
  return b.close({});
}

}  // namespace

Values pull_copy(Backward& inner, Value first, const Values& outputs, const Values& seeds, const Values& inputs,
                 const Values& captures, const Values& totals) {
  const Values all = joined(inputs, captures);
  Values gradients = inner.run(joined(captures, outputs), joined(totals, seeds), all, first);
  for (size_t i = 0; i < all.size(); ++i)
    if (gradients[i] == no_value) gradients[i] = inner.b.full(inner.b.type(all[i]), 0);
  return gradients;
}

void pull_tabulate(Backward& pass, Value op) {
  Builder& b = pass.b;
  const auto expanded = [&] { return expand_tabulate(b, pass.graph.region_of(op), pass.graph[op].sizes); };
  if (!has_gradient_in_threads(pass, op)) return pass.through(op, expanded);
  const Values captures = pass.wanted_uses(op);
  const RegionId in_threads = gradient_of_one_thread(pass, op, captures);

  b.open(Region::Kind::branch);
  const Value first = pass.graph.size();
  Values seeds;
  for (Value result : pass.graph.results(op)) seeds.push_back(pass.cotangent(result));
  Backward inner = pass.nested();
  const RegionId on_tensors = b.close(pull_copy(inner, first, expanded(), seeds, captures, {}, {}));

  // The forward pass finds every index that is out of range, so the threads need not look again.
  Graph& graph = b.graph();
  const auto drop_check = [&](Value v) {
    const Op kind = graph[v].op;
    if ((kind == Op::gather || kind == Op::scatter || kind == Op::put) && graph.can_fail(v))
      set_bounds(graph.nodes[v], Bounds::drop);
  };
  for (Value v : graph.regions[in_threads].nodes) {
    drop_check(v);
    graph.for_each_inner(v, drop_check);
  }
  Values checked = graph.can_fail(op) ? graph.results(op) : Values{};
  std::erase_if(checked, [&](Value result) { return pass.cotangent(result) == no_value; });

  const Node sum{
      .op = Op::thread_sum, .args = checked, .sizes = pass.graph[op].sizes, .regions = {in_threads, on_tensors}};
  const Values gradients = b.add(sum, b.types(captures));
  for (size_t i = 0; i < captures.size(); ++i) pass.give(captures[i], gradients[i]);
}

void pull_cond(Backward& pass, Value op) {
  Builder& b = pass.b;
  const Values captures = pass.wanted_without_collector(pass.graph.captures(op));
  Values seeds, totals;
  for (Value result : pass.graph.results(op)) seeds.push_back(pass.cotangent(result));
  for (Value v : captures) totals.push_back(pass.cotangent(v));
  Node node{.op = Op::cond, .args = pass.graph[op].args, .ints = pass.graph[op].ints};
  for (int side : {0, 1}) {
    b.open(Region::Kind::branch);
    node.regions.push_back(
        b.close(pull_region(pass.nested(), pass.graph.region_of(op, side), {}, seeds, {}, captures, totals)));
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
  const Values operands = rows.operands(), captures = pass.wanted_without_collector(pass.graph.captures(op));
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
    // The cotangent becomes an operand, and the body is seeded with one row of it.
    node.args.push_back(seeds[i]);
    seeds[i] = b.param(b.type(body.results[i]));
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
  node.regions = {
      b.close(pull_region(pass.nested(), body, params, seeds, inputs, captures, Values(captures.size(), no_value)))};

  wanted = joined(std::move(wanted), captures);
  const Values gradients = b.add(std::move(node), b.types(wanted));
  for (size_t i = 0; i < wanted.size(); ++i) pass.give(wanted[i], gradients[i]);
}

}  // namespace tfc::autodiff
