#include "compiler/schedule/chain/chain_results.h"

#include <algorithm>
#include <cmath>

#include "compiler/schedule/product/product.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// How threads share out the results: `per_row` threads take each row, in `rounds` of `vector` columns each.
struct ResultThreads {
  ResultThreads(const Problem& problem, int threads, int longest_vector) {
    const ChainLayout& layout = *problem.chain;
    vector = problem.target.is_gpu ? longest_vector : 1;
    for (const size_t operand : layout.values)
      while (!divides(vector, problem.graph.shape(layout.streamed[operand].value).back())) vector /= 2;
    per_row = problem.target.is_gpu
                  ? power_of_two((layout.widest() + vector - 1) / vector, 1, problem.target.subgroup_size)
                  : threads;
    rounds = (layout.widest() + per_row * vector - 1) / (per_row * vector);
  }

  /// Calls `body` on the columns of this thread.
  void for_each_vector(ElementEmitter& e, FunctionRef<void(const Sizes&)> body) const {
    for_each(e, rounds, [&](const Size& round) {
      Sizes columns;
      for (int64_t k = 0; k < vector; ++k) columns.push_back((round * per_row + mod(e.thread(), per_row)) * vector + k);
      body(columns);
    });
  }

  int64_t vector, per_row, rounds;
};

int combining_threads(const TargetInfo& target) { return target.is_gpu ? 128 : target.subgroup_size; }

void provide_row(ElementEmitter& e, const ChainLayout& layout, const Point& row, const Values& state) {
  for (size_t i = 0; i < state.size(); ++i)
    e.provide(Graph::result(layout.op, static_cast<int>(i)), row.index, state[i]);
}

void store_if_wanted(ElementEmitter& e, const Cluster& cluster, Value result, const Point& at, Value value) {
  if (std::ranges::count(cluster.stores, result) > 0) e.store(e.tensor(result), at, value);
}

/// The same row with a symbol for each of its axes. The emitter then still recognises its position after the epilogue
/// has transposed those axes and a view has transposed them back.
Point with_named_axes(ElementEmitter& e, const Problem& problem, const Point& row) {
  if (std::ranges::all_of(problem.cluster.items, [](const Item& item) { return item.axes_after_rows == 0; }))
    return row;
  const Sizes& pairs = problem.chain->chain.pair_shape(problem.graph);
  const Sizes shape = head(pairs, pairs.size() - 1);
  Sizes index = unflatten(row.index, shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != 1) index[axis] = e.named(index[axis], shape[axis]);
  return {flatten(index, shape), row.mask};
}

/// The epilogue's items may order the batch's axes and the rows differently, as when attention's heads move behind its
/// positions. This calls `body` for each order, with the items that have it and the row's position in it.
void for_each_order(const Problem& problem, const Point& row, FunctionRef<void(const Cluster&, const Point&)> body) {
  const Sizes& shape = problem.chain->chain.pair_shape(problem.graph);
  for (int moved = 0; moved + 2 <= std::ssize(shape); ++moved) {
    Cluster some = problem.cluster;
    std::erase_if(some.items, [&](const Item& item) { return item.axes_after_rows != moved; });
    if (!some.items.empty()) body(some, {row_in_order(shape, moved, row.index), row.mask});
  }
}

void finish_row(ElementEmitter& e, const Problem& problem, const Point& at, const Values& state) {
  const Point row = with_named_axes(e, problem, at);
  provide_row(e, *problem.chain, row, state);
  for (size_t i = 0; i < state.size(); ++i)
    store_if_wanted(e, problem.cluster, Graph::result(problem.chain->op, static_cast<int>(i)), row, state[i]);
  for_each_order(problem, row,
                 [&](const Cluster& items, const Point& own) { emit_items(e, items, {own}, Item::Level::row); });
}

Value result_of_product(const ChainLayout& layout, size_t product) {
  return Graph::result(layout.op, layout.chain.first_product() + static_cast<int>(product));
}

Points points_in(ElementEmitter& e, const Point& row, const Size& width, const Sizes& columns) {
  Points along;
  for (const Size& column : columns) along.push_back(e.bounded(column, width));
  return in_row(e, row, width, along);
}

/// Runs the epilogue on some columns of one row. `sums` has a list of their sums for each product.
void finish_elements(ElementEmitter& e, const Problem& problem, const Point& at, const Sizes& columns,
                     const Values& state, const std::vector<Values>& sums) {
  const Point row = with_named_axes(e, problem, at);
  const ChainLayout& layout = *problem.chain;
  provide_row(e, layout, row, state);
  for (size_t product = 0; product < sums.size(); ++product) {
    const Value result = result_of_product(layout, product);
    const Points points = points_in(e, row, e.graph.shape(result).back(), columns);
    for (size_t i = 0; i < points.size(); ++i) e.provide(result, points[i].index, sums[product][i]);
    for (size_t i = 0; i < points.size(); ++i) store_if_wanted(e, problem.cluster, result, points[i], sums[product][i]);
  }
  for_each_order(problem, row, [&](const Cluster& items, const Point& own) {
    emit_items(e, items, points_in(e, own, items.columns, columns));
  });
}

/// The place of an element of a result among those of all parts.
Point in_part(const Graph& graph, Value result, const Size& part, const Point& at) {
  return {part * graph.type(result).numel() + at.index, at.mask};
}

double part_bytes(const Problem& problem, const ChainTiling& tiling) {
  double bytes = 0;
  for (Value result : problem.graph.results(problem.chain->op))
    bytes += problem.pattern.number(problem.graph.type(result).numel()) * size_of(problem.graph.dtype(result));
  return bytes * static_cast<double>(tiling.parts);
}

/// Each thread combines the parts in their order, for one column of each product.
class PartCombiner {
 public:
  PartCombiner(const Problem& problem, int64_t parts)
      : problem_(problem),
        layout_(*problem.chain),
        parts_(parts),
        threads_(combining_threads(problem.target)),
        e_(problem.context, threads_, problem.cluster.ops()),
        fold_(e_, layout_),
        results_(problem.graph.results(layout_.op)) {
    for (int i = 0; i < std::ssize(results_); ++i) {
      const Type& type = problem.graph.type(results_[i]);
      buffers_.push_back(
          {e_.argument({KernelArgument::Kind::inherited, i}, Type::buffer(type.dtype)), type.numel() * parts});
    }
  }

  Launch write() {
    const int64_t per_row = e_.target.is_gpu ? power_of_two(layout_.widest(), 1, threads_) : threads_;
    const Size rounds = std::max<int64_t>((layout_.widest() + per_row - 1) / per_row, 1);
    const Size all_rows = layout_.members * layout_.rows, groups = ceil_div(all_rows, threads_ / per_row) * rounds;
    const Size group = e_.group(groups), column = mod(group, rounds) * per_row + mod(e_.thread(), per_row);
    const Point row =
        e_.bounded(floor_div(group, rounds) * (threads_ / per_row) + floor_div(e_.thread(), per_row), all_rows);
    const Values initial =
        joined(fold_.initial(), Values(layout_.values.size(), e_.b.constant(layout_.accumulator, 0)));
    constexpr int unroll = 8;
    const Values all = e_.repeat(
        parts_, initial,
        [&](const Size& part, const Values& so_far) { return combined(so_far, load(part, row, column)); }, unroll);

    const Values state = head(all, layout_.chain.first_product());
    if (!layout_.values.empty())
      finish_elements(e_, problem_, row, {column}, state, split_evenly(tail(all, state.size()), layout_.values.size()));
    e_.b.when(e_.equal(column, 0), [&] { finish_row(e_, problem_, e_.confined(row), state); });
    Launch launch = e_.finish(groups, "chain: sum of its parts");
    launch.bytes = 0;
    for (const Buffer& buffer : buffers_) launch.bytes = *launch.bytes + buffer.length * size_of(layout_.accumulator);
    return launch;
  }

 private:
  Values load(const Size& part, const Point& row, const Size& column) {
    Values all;
    for (int i = 0; i < std::ssize(results_); ++i) {
      const bool is_product = i >= layout_.chain.first_product();
      const Point at = is_product ? points_in(e_, row, e_.graph.shape(results_[i]).back(), {column})[0] : row;
      all.push_back(e_.load(buffers_[i], in_part(e_.graph, results_[i], part, at).index, at.mask));
    }
    return all;
  }

  /// Each side is a state, and then one sum for each product.
  Values combined(Values earlier, Values later) {
    const Chain& chain = layout_.chain;
    const size_t first_product = chain.first_product();
    if (chain.exponents != no_value) {
      const Value top = e_.b.apply(Op::max, earlier[0], later[0]);
      for (Values* side : {&earlier, &later}) {
        const Value scale = fold_.power(side->front(), top);
        *side = fold_.with_top(*side, top, scale);
        for (size_t i = 0; i < chain.products.size(); ++i) {
          Value& sum = (*side)[first_product + i];
          if (chain.products[i].is_exponential) sum = e_.b.apply(Op::mul, sum, scale);
        }
      }
    }
    Values both = fold_.combined(head(earlier, first_product), head(later, first_product));
    for (size_t i = first_product; i < earlier.size(); ++i) both.push_back(e_.b.apply(Op::add, earlier[i], later[i]));
    return both;
  }

  const Problem& problem_;
  const ChainLayout& layout_;
  int64_t parts_;
  int threads_;
  ElementEmitter e_;
  RowFold fold_;
  Values results_;
  std::vector<Buffer> buffers_;
};

}  // namespace

StagedSums::StagedSums(const ChainLayout& layout, int64_t multiple, int64_t gap) {
  for (size_t product = 0; product < layout.values.size(); ++product) {
    starts.push_back(pitch);
    pitch += round_up(layout.width_of(product), multiple);
  }
  if (pitch > 0) pitch += gap;
}

ChainResults::ChainResults(ElementEmitter& e, const Problem& problem, const ChainTiling& tiling)
    : e_(e), problem_(problem), tiling_(tiling) {
  const Values results = e.graph.results(problem.chain->op);
  for (Value result : head(results, problem.chain->chain.first_product()))
    staged_rows_.push_back(e.new_buffer(Op::group_buffer, e.graph.dtype(result), tiling.rows));
  if (tiling.parts == 1) return;
  for (Value result : results)
    of_parts_.push_back(e.scratch(e.graph.dtype(result), e.graph.type(result).numel() * tiling.parts));
}

void ChainResults::stage_row(const Point& row, const Values& state) const {
  for (size_t i = 0; i < state.size(); ++i) e_.store(staged_rows_[i], row, state[i]);
}

void ChainResults::finish(const ChainTile& tile, SumLoader sum) const {
  const ChainLayout& layout = *problem_.chain;
  const int threads = e_.kernel().group_size;
  const Values results = e_.graph.results(layout.op);
  const auto state_of = [&](const Size& row) {
    Values state;
    for (const Buffer& staged : staged_rows_) state.push_back(e_.load(staged, row));
    return state;
  };
  // In each round, calls `body` on this thread's row: its index in the tile, and its point among all rows.
  const auto for_each_row = [&](int64_t per_row, FunctionRef<void(const Size&, const Point&)> body) {
    const int64_t together = threads / per_row;
    const bool is_full = !layout.chain.segments && divides(tiling_.rows, layout.rows);
    const Size count = is_full ? tiling_.rows : clamp(tile.row_limit - tile.first_row, 0, tiling_.rows);
    for_each(
        e_, ceil_div(count, together),
        [&](const Size& round) {
          const Point own = e_.bounded(round * together + floor_div(e_.thread(), per_row), tiling_.rows);
          const Point row = tile.row(own.index);
          body(own.index, {row.index, e_.both(own.mask, row.mask)});
        },
        e_.target.is_gpu ? 2 : 0);
  };

  constexpr int longest_vector = 8;
  const ResultThreads result_threads(problem_, threads, longest_vector);
  const auto finish_products = [&](const Size& in_tile, const Point& row) {
    result_threads.for_each_vector(e_, [&](const Sizes& columns) {
      std::vector<Values> sums(layout.values.size());
      for (size_t product = 0; product < sums.size(); ++product)
        for (const Size& column : columns)
          sums[product].push_back(sum(
              product, in_tile, e_.bounded(column, round_up(layout.width_of(product), result_threads.vector)).index));
      if (tiling_.parts == 1) return finish_elements(e_, problem_, row, columns, state_of(in_tile), sums);
      for (size_t product = 0; product < sums.size(); ++product) {
        const size_t which = staged_rows_.size() + product;
        const Points points = points_in(e_, row, e_.graph.shape(results[which]).back(), columns);
        for (size_t i = 0; i < points.size(); ++i)
          e_.store(of_parts_[which], in_part(e_.graph, results[which], tile.part, points[i]), sums[product][i]);
      }
    });
  };
  if (!layout.values.empty()) for_each_row(result_threads.per_row, finish_products);
  for_each_row(1, [&](const Size& in_tile, const Point& row) {
    const Values state = state_of(in_tile);
    if (tiling_.parts == 1) return finish_row(e_, problem_, row, state);
    for (size_t i = 0; i < state.size(); ++i)
      e_.store(of_parts_[i], in_part(e_.graph, results[i], tile.part, row), state[i]);
  });
}

int64_t staged_row_bytes(const Problem& problem, int64_t rows) {
  int64_t bytes = 0;
  for (Value result : head(problem.graph.results(problem.chain->op), problem.chain->chain.first_product()))
    bytes += round_up(rows * size_of(problem.graph.dtype(result)), 16);
  return bytes;
}

Usage chain_usage(const Problem& problem, const ChainTiling& tiling, int threads) {
  const ChainLayout& layout = *problem.chain;
  const Graph& graph = problem.graph;
  double bytes = layout.operand_bytes, per_element = 2;
  for (const Item& item : tail(problem.cluster.items, 1)) per_element += static_cast<double>(item.survey.cost) / 8;
  for (Value v : problem.cluster.stores)
    bytes += problem.pattern.number(graph.type(v).numel()) * size_of(graph.dtype(v));
  if (tiling.parts > 1) bytes = layout.operand_bytes + part_bytes(problem, tiling);
  const double elements = static_cast<double>(tiling.rows * layout.widest()) / threads;
  return {.groups = layout.row_tiles(tiling.rows) * static_cast<double>(tiling.parts),
          .threads = static_cast<double>(threads),
          .group_bytes = static_cast<double>(staged_row_bytes(problem, tiling.rows)),
          .bytes = bytes,
          .code = 8 * per_element,
          .instructions = 100 + elements * per_element,
          .chains = 4,
          .waits = layout.chain.segments ? 12.0 : 3.0};
}

Usages with_parts(const Problem& problem, const ChainTiling& tiling, const Usage& usage) {
  if (tiling.parts == 1) return {usage};
  const double threads = combining_threads(problem.target), parts = static_cast<double>(tiling.parts);
  const double elements = problem.pattern.rows * static_cast<double>(std::max<int64_t>(problem.chain->widest(), 1));
  return {usage,
          {.groups = std::ceil(elements / threads),
           .threads = threads,
           .bytes = part_bytes(problem, tiling),
           .instructions = 30 * parts,
           .chains = 2,
           .waits = 1 + std::ceil(parts / 8)}};
}

Launches with_parts(const Problem& problem, const ChainTiling& tiling, Launch launch) {
  Launches launches = one_launch(std::move(launch));
  if (tiling.parts > 1) launches.push_back(PartCombiner(problem, tiling.parts).write());
  return launches;
}

}  // namespace tfc::compiler
