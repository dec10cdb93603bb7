#include "compiler/schedule/product.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/op_views.h"
#include "compiler/schedule/traffic.h"

namespace tfc::compiler {

using namespace ir;

ProductSizes::ProductSizes(const Graph& graph, Value contract)
    : batch(product(head(graph.shape(contract), graph.rank(contract) - 2))),
      m(graph.shape(contract)[graph.rank(contract) - 2]),
      n(graph.shape(contract).back()),
      k(graph.shape(graph[contract].args[0]).back()),
      accumulator(accumulator_of(graph.dtype(contract))) {}

Usage usage_of_tiles(const Problem& problem, int threads, double rows, double columns) {
  const AccessPattern& pattern = problem.pattern;
  const ProductSizes sizes(problem.graph, problem.cluster.op());
  const double m = std::max(pattern.number(sizes.m), 1.0), n = std::max(pattern.number(sizes.n), 1.0);
  const double across = std::min<double>(problem.target.subgroup_size, n);
  Usage usage = traffic(pattern, problem.target,
                        {.lanes = {{1, across}},
                         .own = {},
                         .loops = {{across, std::ceil(std::min(rows, m) * std::min(columns, n) / threads)}},
                         .counted = {n, m * n}});
  usage.groups = std::max(pattern.number(sizes.batch), 1.0) * std::ceil(m / rows) * std::ceil(n / columns);
  usage.threads = threads;
  usage.waits = std::min(usage.waits, 2.0);
  for (const Survey::Read& read : problem.cluster.items[0].survey.reads)
    usage.bytes += pattern.number(problem.graph.type(read.value).numel()) * size_of(problem.graph.dtype(read.value));
  return usage;
}

double operand_cost(const Problem& problem) {
  return 3 + static_cast<double>(problem.cluster.items[0].survey.instructions) / 2;
}

ProductTile::ProductTile(Evaluator& evaluator, const Cluster& cluster, int64_t rows, int64_t columns)
    : sizes(evaluator.graph, cluster.op()), e_(evaluator), cluster_(cluster) {
  const Sizes grid{sizes.batch, ceil_div(sizes.m, rows), ceil_div(sizes.n, columns)};
  groups = product(grid);
  const Sizes index = unflatten(e_.group(groups), grid);
  member_ = e_.trusted(index[0], grid[0]).index;
  first_row = e_.trusted(index[1], grid[1]).index * rows;
  first_column = e_.trusted(index[2], grid[2]).index * columns;
}

Value ProductTile::element(Value matrix, const Size& row, const Size& column) {
  const Sizes shape = tail(e_.graph.shape(matrix), e_.graph.rank(matrix) - 2);
  Point down{0, no_value}, across{0, no_value};
  e_.b.outside(e_.depth_of(row), [&] { down = e_.bounded(row, shape[0]); });
  e_.b.outside(e_.depth_of(column), [&] { across = e_.bounded(column, shape[1]); });
  const Value inside = e_.both(down.mask, across.mask), zero = e_.b.constant(e_.graph.dtype(matrix), 0);
  if (e_.b.graph().constant(inside) == Bits{0}) return e_.b.constant(sizes.accumulator, 0);
  const Value value = e_.at(matrix, (member_ * shape[0] + down.index) * shape[1] + across.index);
  return e_.b.cast(e_.masked(inside, value, zero), sizes.accumulator);
}

Value ProductTile::left(const Size& row, const Size& depth) {
  return element(ContractOp(e_.graph[cluster_.op()]).left(), first_row + row, depth);
}

Value ProductTile::right(const Size& depth, const Size& column) {
  return element(ContractOp(e_.graph[cluster_.op()]).right(), depth, first_column + column);
}

Value ProductTile::multiply_add(Value a, Value b, Value sum) {
  return is_float(sizes.accumulator) ? e_.b.apply(Op::fma, {a, b, sum})
                                     : e_.b.apply(Op::add, e_.b.apply(Op::mul, a, b), sum);
}

Point ProductTile::result(const Size& row, const Size& column) {
  const Point across = e_.bounded(first_column + column, sizes.n);
  const Point down = e_.bounded(first_row + row, sizes.m);
  return {(member_ * sizes.m + down.index) * sizes.n + across.index, e_.both(down.mask, across.mask)};
}

Size ProductTile::start_of_row(const Size& row) {
  return (member_ * sizes.m + e_.trusted(first_row + row, sizes.m).index) * sizes.n;
}

void ProductTile::finish(const Points& points, const Values& sums) {
  for (size_t i = 0; i < points.size(); ++i)
    e_.provide(cluster_.op(), points[i].index, e_.b.cast(sums[i], e_.graph.dtype(cluster_.op())));
  emit_items(e_, cluster_, points);
}

}  // namespace tfc::compiler
