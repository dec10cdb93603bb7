// The gradients of reductions and scans.

#include "compiler/autodiff/backward.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/batch.h"

namespace tfc::autodiff {
namespace {

int last_axis(Builder& b, Value x) { return b.graph().rank(x) - 1; }
Value along_rows(Builder& b, Value per_row, Value rows) {
  return b.graph().rank(per_row) == 0 ? per_row : b.expand(per_row, last_axis(b, rows), b.shape(rows).back());
}
Value reversed(Builder& b, Value x) {
  return b.slice(x, last_axis(b, x), b.shape(x).back() - 1, b.shape(x).back(), -1);
}
Value with_first(Builder& b, Value x, Value first) {
  return b.pad(x, first, last_axis(b, x), 1, b.shape(x).back() + 1);
}
/// Each entry gets the value of the one before it.
Value delayed(Builder& b, Value x, Value first) {
  return b.slice(with_first(b, x, first), last_axis(b, x), 0, b.shape(x).back());
}

/// `x` within the reduction's range, and `otherwise` outside.
Value within_range(Builder& b, const Node& reduce, Value x, Value otherwise) {
  if (!FoldOp(reduce).is_ranged()) return x;
  const Value rows = reduce.args[0], k = b.iota(b.shape(rows), last_axis(b, rows));
  const Value begin = along_rows(b, FoldOp(reduce).begin(), rows), end = along_rows(b, FoldOp(reduce).end(), rows);
  return b.select(b.apply(Op::bit_and, b.apply(Op::le, begin, k), b.apply(Op::lt, k, end)), x, otherwise);
}

/// A reduce as the last entry of a scan. The identity is put in front, so that an empty row has a last entry too.
Values reduce_by_scan(Builder& b, const Node& reduce) {
  const Values identities = FoldOp(reduce).identities();
  Node scan{.op = Op::scan, .ints = {static_cast<int64_t>(FoldOp(reduce).combiner())}};
  for (int i = 0; i < reduce.results; ++i)
    scan.args.push_back(with_first(b, within_range(b, reduce, reduce.args[i], identities[i]), identities[i]));
  const std::vector<Type> types = b.types(scan.args);
  scan.args = joined(scan.args, identities);
  for (RegionId id : reduce.regions) {
    const Region& combiner = b.graph().regions[id];
    b.open(Region::Kind::thread);
    Values params;
    for (Value v : combiner.params) params.push_back(b.param(b.type(v)));
    scan.regions = {b.close(Rewriter(b.graph(), b).inline_region(combiner, params))};
  }
  Values results = b.add(std::move(scan), types);
  for (Value& y : results) {
    const int axis = last_axis(b, y);
    y = b.reshape(b.slice(y, axis, b.shape(y).back() - 1, 1), head(b.shape(y), axis));
  }
  return results;
}

/// Solves g[i] = offset[i] + slope[i] g[i - 1] along the last axis, for k offsets and k * k slopes in row-major order.
Values linear_recurrence(Builder& b, const Values& slopes, const Values& offsets) {
  const size_t k = offsets.size();
  const Values inputs = joined(slopes, offsets);
  const DType dtype = b.dtype(offsets[0]);
  b.open(Region::Kind::thread);
  Values earlier, later, combined;
  for (Values* side : {&earlier, &later})
    while (side->size() < inputs.size()) side->push_back(b.param({dtype}));
  // The combiner composes two affine maps. This adds a row of the later matrix times a column of the earlier map.
  const auto product = [&](size_t row, size_t first, size_t stride, Value total) {
    for (size_t j = 0; j < k; ++j) {
      const Value term = b.apply(Op::mul_zero, earlier[first + j * stride], later[row * k + j]);
      total = total == no_value ? term : b.apply(Op::add, total, term);
    }
    return total;
  };
  Values identities;
  for (size_t i = 0; i < k * k; ++i) combined.push_back(product(i / k, i % k, k, no_value));
  for (size_t row = 0; row < k; ++row) combined.push_back(product(row, k * k, 1, later[k * k + row]));
  const RegionId region = b.close(combined);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_on_diagonal = i < k * k && i / k == i % k;
    identities.push_back(b.real(dtype, is_on_diagonal ? 1 : 0));
  }
  const Node scan{.op = Op::scan,
                  .args = joined(inputs, identities),
                  .ints = {static_cast<int64_t>(Op::param)},
                  .regions = {region}};
  return tail(b.add(scan, b.types(inputs)), k * k);
}

}  // namespace

void pull_reduce(Backward& pass, Value op) {
  Builder& b = pass.b;
  const Node& node = pass.graph[op];
  const auto combiner = FoldOp(node).combiner();
  if (combiner != Op::add && combiner != Op::min && combiner != Op::max)
    return pass.through(op, [&] { return reduce_by_scan(b, node); });
  const Value x = node.args[0], y = Graph::result(op, 0), zero = b.real(b.dtype(x), 0);
  if (combiner == Op::add) return pass.give(x, within_range(b, node, along_rows(b, pass.cotangent(y), x), zero));
  // The elements that tie for the minimum or maximum share its cotangent equally. A NaN always wins.
  const Value is_best = b.apply(Op::bit_or, b.apply(Op::eq, x, along_rows(b, y, x)), b.apply(Op::ne, x, x));
  const Value wins = within_range(b, node, is_best, b.truth(false));
  const Value share = b.apply(Op::div, pass.cotangent(y), b.reduce(Op::add, b.cast(wins, b.dtype(x))));
  pass.give(x, b.select(wins, along_rows(b, share, x), zero));
}

/// With y[i] = f(y[i - 1], x[i]), the whole cotangent of y[i] is its own plus what y[i + 1] passes back through f. That
/// is a linear recurrence, and so another scan. Nothing is divided, so zeros in a product do no harm.
void pull_scan(Backward& pass, Value op) {
  Builder& b = pass.b;
  const Node& node = pass.graph[op];
  const Values results = pass.graph.results(op);
  const auto combiner = FoldOp(node).combiner();
  if (combiner == Op::add)
    return pass.give(node.args[0], reversed(b, b.scan(Op::add, reversed(b, pass.cotangent(results[0])))));

  Values before;            // y[i - 1]
  std::vector<int> floats;  // Which results have cotangents.
  DType widest = f32;
  for (int i = 0; i < node.results; ++i) {
    before.push_back(delayed(b, results[i], FoldOp(node).identity(i)));
    if (is_inexact(b.dtype(results[i]))) floats.push_back(i);
    if (b.dtype(results[i]) == f64) widest = f64;
  }
  const Value first = pass.graph.size();
  const Sizes& shape = b.shape(results[0]);
  Values steps;
  if (node.regions.empty()) {
    steps = {b.apply(combiner, before[0], node.args[0])};
  } else {
    for (Batched y : batch(b, pass.graph.region_of(op), shape, joined(before, FoldOp(node).inputs())))
      steps.push_back(spread(b, y, shape));
  }

  const size_t k = floats.size();
  Values earlier, outputs, slopes(k * k), offsets;
  for (const int i : floats) {
    earlier.push_back(before[i]);
    outputs.push_back(steps[i]);
    offsets.push_back(reversed(b, b.cast(pass.cotangent_or_zeros(results[i]), widest)));
  }
  // The slopes are the Jacobian of f with respect to y[i - 1].
  for (size_t column = 0; column < k; ++column) {
    const Values pulled = vjp(b, {outputs[column]}, {b.full(b.type(outputs[column]), 1)}, earlier, first, pass.leaves);
    for (size_t row = 0; row < k; ++row) {
      const Value slope = pulled[row] == no_value ? b.full({widest, shape}, 0) : b.cast(pulled[row], widest);
      slopes[row * k + column] = delayed(b, reversed(b, slope), b.real(widest, 0));
    }
  }
  Values seeds = linear_recurrence(b, slopes, offsets);
  for (size_t i = 0; i < k; ++i) seeds[i] = b.cast(reversed(b, seeds[i]), b.dtype(outputs[i]));
  const Values inputs = pass.wanted_uses(op), gradients = vjp(b, outputs, seeds, inputs, first, pass.leaves);
  for (size_t i = 0; i < inputs.size(); ++i) pass.give(inputs[i], gradients[i]);
}

}  // namespace tfc::autodiff
