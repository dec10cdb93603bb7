#include "compiler/schedule/partial_totals.h"

#include <algorithm>
#include <cmath>

#include "compiler/cluster/access_pattern.h"

namespace tfc::compiler {

using namespace ir;

namespace {

struct CombiningLayout {
  CombiningLayout(const TargetInfo& target, int64_t parts)
      : threads_each(target.is_gpu ? power_of_two(parts / 4, 1, 32) : 1),
        side_by_side(target.is_gpu ? 256 / threads_each : target.subgroup_size),
        unroll(target.is_gpu ? 8 : 1) {}

  int threads_each;  ///< That share the parts of one total.
  int side_by_side, unroll;
};

}  // namespace

Values results_of(const Graph& graph, const Values& folds) {
  Values all;
  for (Value fold : folds) all = joined(std::move(all), graph.results(fold));
  return all;
}

Usage usage_of_combining(const TargetInfo& target, double count, double parts, double bytes_each) {
  const CombiningLayout layout(target, static_cast<int64_t>(parts));
  const double loads = std::ceil(parts / layout.threads_each);
  return {.groups = std::ceil(count / layout.side_by_side),
          .threads = 1.0 * layout.side_by_side * layout.threads_each,
          .group_bytes = (layout.threads_each + 9) * layout.side_by_side * bytes_each,
          .bytes = parts * count * bytes_each,
          .instructions = loads * bytes_each,
          .waits = std::ceil(loads / layout.unroll),
          .steps = steps_to_combine_apart(layout.threads_each)};
}

Launch combine_parts(const Context& context, const Cluster& cluster, const PartialTotals& totals) {
  const Size &count = totals.count, &parts = totals.parts;
  const CombiningLayout layout(context.target, context.graph.typical(parts));
  const int side_by_side = layout.side_by_side;
  ElementEmitter e(context, side_by_side * layout.threads_each, totals.folds);
  const Folds folds(e, totals.folds);
  const Values results = results_of(e.graph, totals.folds);
  const Size tiles = ceil_div(count, side_by_side), rank = floor_div(e.thread(), side_by_side);
  const Point own = e.bounded(e.group(tiles) * side_by_side + mod(e.thread(), side_by_side), count);
  const auto step = [&](const Points& points, Values total) {
    for (const Point& part : points) {
      Values loaded;
      for (int i = 0; i < std::ssize(results); ++i) {
        const Value buffer = e.argument({KernelArgument::Kind::inherited, totals.first_scratch + i},
                                        Type::buffer(e.graph.dtype(results[i])));
        loaded.push_back(e.load({buffer, parts * count}, part.index * count + own.index, e.both(part.mask, own.mask)));
      }
      total = folds(total, e.select(part.mask, loaded, folds.identities()));
    }
    return total;
  };
  const Value leads = e.equal(rank, 0);
  const Values found =
      sweep(e, {parts, 0, parts, rank, layout.threads_each, 1, layout.unroll}, folds.identities(), step);
  folds.provide(own.index, combine_apart(e, found, side_by_side, leads, folds));
  const Point finished = e.confined({own.index, e.both(own.mask, leads)});
  for (int phase = 0; phase < cluster.phases(); ++phase) emit_items(e, cluster, {finished}, totals.level, phase);
  Launch launch = e.finish(tiles, totals.level == Item::Level::column ? "column totals" : "row totals");
  launch.bytes = 0;
  for (Value v : results) launch.bytes = *launch.bytes + (parts + 1) * count * size_of(e.graph.dtype(v));
  return launch;
}

}  // namespace tfc::compiler
