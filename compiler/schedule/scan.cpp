// A row is scanned by one thread, by one subgroup, or in tiles by many groups.

#include <algorithm>

#include "compiler/schedule/access_pattern.h"
#include "compiler/schedule/look_back.h"
#include "compiler/schedule/schedule.h"

namespace tfc::compiler {
namespace {

using namespace ir;

Size elements_after_axis(const Graph& graph, Value scan) {
  return product(tail(graph.shape(graph[scan].args[0]), scanned_axis(graph, scan) + 1));
}

class ScanWriter {
 public:
  ScanWriter(const Context& context, const Cluster& cluster, int threads, int vector)
      : cluster_(cluster),
        threads_(threads),
        vector_(vector),
        e_(context, threads, cluster.ops()),
        folds_(e_, {cluster.op()}),
        inner_(elements_after_axis(context.graph, cluster.op())) {}

  /// A thread takes `width` rows, and loads `depth` elements of each before it needs the first.
  Launch by_threads(int width, int depth) {
    const Size run = inner_ == 1 || e_.graph.typical(inner_) < threads_ / 2 ? cluster_.rows : inner_;
    const Sizes grid{run == cluster_.rows ? 1 : floor_div(cluster_.rows, run),
                     ceil_div(run, int64_t{threads_} * width)};
    const Sizes index = unflatten(e_.group(product(grid)), grid);
    Points rows;
    Values initial;
    for (int k = 0; k < width; ++k) {
      const Point own = e_.bounded((index[1] * width + k) * threads_ + e_.thread(), run);
      rows.push_back({e_.trusted(index[0], grid[0]).index * run + own.index, own.mask});
      initial = joined(std::move(initial), folds_.identities());
    }
    sweep(e_, {cluster_.columns, 0, cluster_.columns, 0, 1, 1, depth}, initial,
          [&](const Points& columns, const Values& before) {
            const size_t each = before.size() / width;
            Points all;
            std::vector<Values> scanned;
            Values next;
            for (int k = 0; k < width; ++k) {
              Values total = part(before, k * each, each);
              for (const Point& point : positions(rows[k], columns)) {
                all.push_back(point);
                scanned.push_back(total = folds_(total, folds_.inputs({point})));
              }
              next = joined(std::move(next), total);
            }
            emit(all, scanned);
            return next;
          });
    return e_.finish(product(grid), "scan: a thread a row");
  }

  Launch by_subgroups() {
    const int lanes = e_.lanes();
    const Size groups = ceil_div(cluster_.rows, threads_ / lanes);
    scan_span(e_.bounded(e_.group(groups) * (threads_ / lanes) + floor_div(e_.thread(), lanes), cluster_.rows), 0,
              cluster_.columns, folds_.identities());
    return e_.finish(groups, "scan: a subgroup a row");
  }

  /// A tile fits the cache, so reading it twice costs one trip to memory.
  Launch by_cpu_tiles() {
    constexpr int64_t length = 1 << 14;
    const Size in_a_row = ceil_div(cluster_.columns, length), tiles = cluster_.rows * in_a_row;
    LookBack look_back(e_, folds_, tiles, true);
    const Size tile = look_back.take_ticket(), before = mod(tile, in_a_row);
    const Point row = e_.trusted(floor_div(tile, in_a_row), cluster_.rows);
    Values total;
    if (e_.graph[cluster_.op()].regions.empty()) {
      const auto step = [&](const Points& columns, const Values& now) {
        return folds_(now, folds_.inputs(positions(row, columns)));
      };
      total = sweep(e_, {cluster_.columns, before * length, length, e_.thread(), threads_, 1, 4}, folds_.identities(),
                    step);
      total = combine_neighbours(e_, total, threads_, folds_);
    } else {
      total = scan_span(row, before * length, length, {});
    }
    scan_span(row, before * length, length, look_back.prefix(tile, before, total));
    return e_.finish(tiles, "scan: a chain of tiles");
  }

  /// A tile stays in registers while the group finds out what came before it.
  Launch by_gpu_tiles(int rounds, bool is_chain) {
    const int64_t lanes = e_.lanes(), subgroups = threads_ / lanes, length = int64_t{threads_} * vector_ * rounds;
    const Size in_a_row = ceil_div(cluster_.columns, length), tiles = cluster_.rows * in_a_row;
    LookBack look_back(e_, folds_, tiles, is_chain);
    const Size tile = look_back.take_ticket(), before = e_.trusted(mod(tile, in_a_row), in_a_row).index;
    const Point row = e_.trusted(floor_div(tile, in_a_row), cluster_.rows);
    const Size subgroup = floor_div(e_.thread(), lanes), lane = mod(e_.thread(), lanes);
    std::vector<Buffer> totals;
    for (Value v : folds_.identities()) totals.push_back(e_.new_buffer(Op::group_buffer, e_.b.dtype(v), 2 * subgroups));
    const auto exchange = [&](const Point& to, const Values& values) {
      for (size_t i = 0; i < totals.size(); ++i) e_.store(totals[i], to, values[i]);
    };
    const auto fetch = [&](const Point& from) {
      Values values;
      for (const Buffer& buffer : totals) values.push_back(e_.load(buffer, from.index, from.mask));
      return e_.select(e_.both(from.mask, no_value), values, folds_.identities());
    };

    const auto scan_tile = [&](bool is_full) {
      std::vector<Points> points;
      for (int i = 0; i < rounds; ++i) {
        const Size first = ((before * subgroups + subgroup) * rounds + i) * lanes + lane;
        const Point whole = is_full ? e_.trusted(first, floor_div(cluster_.columns, vector_)) : Point{0, no_value};
        Points columns;
        for (int k = 0; k < vector_; ++k)
          columns.push_back(is_full ? Point{whole.index * vector_ + k, whole.mask}
                                    : e_.bounded(first * vector_ + k, cluster_.columns));
        points.push_back(positions(row, columns));
        for (const Point& point : points.back()) folds_.inputs({point});
      }
      std::vector<Values> scanned;
      Values carry = folds_.identities();
      for (const Points& round : points) scanned = joined(std::move(scanned), scan_round(round, carry));
      exchange({subgroup, e_.equal(lane, 0)}, carry);
      e_.barrier();
      e_.b.when(e_.equal(subgroup, 0), [&] {
        const Point own = e_.bounded(lane, subgroups);
        const Values inclusive = scan_lanes(fetch(own));
        const Values prefix = look_back.prefix(tile, before, last_lane(inclusive));
        exchange({own.index + subgroups, own.mask}, folds_(prefix, exclusive(inclusive)));
      });
      e_.barrier();
      const Values prefix = fetch({subgroup + subgroups, no_value});
      for (int i = 0; i < rounds; ++i) emit(points[i], after(prefix, part(scanned, size_t{1} * i * vector_, vector_)));
      return Values{};
    };
    if (divides(vector_, cluster_.columns)) {
      scan_tile(false);
    } else {
      e_.b.cond(
          e_.less((before + 1) * length, cluster_.columns + 1), [&] { return scan_tile(true); },
          [&] { return scan_tile(false); });
    }
    return e_.finish(tiles, is_chain ? "scan: a chain of tiles" : "scan: tiles that look back");
  }

 private:
  Points positions(const Point& row, const Points& columns) {
    Points points;
    for (const Point& column : columns)
      points.push_back(
          {(floor_div(row.index, inner_) * cluster_.columns + column.index) * inner_ + mod(row.index, inner_),
           e_.both(row.mask, column.mask)});
    return points;
  }

  Values scan_lanes(Values values) {
    for (int distance = 1; distance < e_.lanes(); distance *= 2)
      values = folds_(from_lane_before(values, distance), values);
    return values;
  }
  Values from_lane_before(const Values& values, int distance) {
    const Value lane = lane_of(e_), step = e_.b.integer(i32, distance);
    const Value source = e_.b.apply(Op::bit_and, e_.b.apply(Op::sub, lane, step), e_.b.integer(i32, e_.lanes() - 1));
    return e_.select(e_.b.apply(Op::lt, lane, step), folds_.identities(), shuffle_all(e_, values, source));
  }
  Values exclusive(const Values& inclusive) { return from_lane_before(inclusive, 1); }
  Values last_lane(const Values& values) { return shuffle_all(e_, values, e_.b.integer(i32, e_.lanes() - 1)); }

  std::vector<Values> after(const Values& prefix, std::vector<Values> all) {
    for (Values& values : all) values = folds_(prefix, values);
    return all;
  }

  /// Scans each lane's neighbours across the subgroup, after `carry`, which it advances.
  std::vector<Values> scan_round(const Points& points, Values& carry) {
    std::vector<Values> own;
    for (const Point& point : points)
      own.push_back(own.empty() ? folds_.inputs({point}) : folds_(own.back(), folds_.inputs({point})));
    const Values inclusive = scan_lanes(own.back());
    own = own.size() == 1 ? after(carry, {inclusive}) : after(folds_(carry, exclusive(inclusive)), own);
    carry = folds_(carry, last_lane(inclusive));
    return own;
  }

  /// Gives the span's own total. Without a prefix it stores nothing.
  Values scan_span(const Point& row, const Size& begin, const Size& count, const Values& prefix) {
    const auto step = [&](const Points& columns, Values carry) {
      const Points points = positions(row, columns);
      const std::vector<Values> scanned = scan_round(points, carry);
      if (!prefix.empty()) emit(points, prefix == folds_.identities() ? scanned : after(prefix, scanned));
      return carry;
    };
    return sweep(e_, {cluster_.columns, begin, count, mod(e_.thread(), e_.lanes()), e_.lanes(), vector_},
                 folds_.identities(), step);
  }

  void emit(const Points& points, const std::vector<Values>& scanned) {
    for (size_t i = 0; i < points.size(); ++i) folds_.provide(points[i].index, scanned[i]);
    emit_items(e_, cluster_, points);
  }

  const Cluster& cluster_;
  int threads_, vector_;
  Evaluator e_;
  Folds folds_;
  Size inner_;  ///< How far apart a row's elements are.
};

}  // namespace

Launch schedule_scan(const Context& context, const Cluster& cluster) {
  const Graph& graph = context.graph;
  const Target& target = context.target;
  const Node& scan = graph[cluster.op()];
  const AccessPattern pattern(context, cluster), input(context, cluster.items[0].survey);
  const int64_t rows = graph.typical(cluster.rows), columns = graph.typical(cluster.columns);
  const int lanes = target.subgroup_size;
  const Size inner = elements_after_axis(graph, cluster.op());
  const bool runs_down =
      inner == 1 ? input.cost_of_step(cluster.columns, 1) < input.cost_of_step(1) : graph.typical(inner) >= lanes / 2;
  const int64_t many_rows = target.is_gpu ? int64_t{target.processors} * 16 : lanes / 2;
  // A lone row's position has no index to carry a mask, so no thread may be idle beside it.
  const bool is_lone = cluster.rows == 1;
  if (columns < lanes / 2 || (runs_down && rows >= many_rows)) {
    if (is_lone) return ScanWriter(context, cluster, 1, 1).by_threads(1, 1);
    const int copies = power_of_two(128 / (pattern.work() + 1), 1, 16);
    if (target.is_gpu)
      return ScanWriter(context, cluster, 32, 1).by_threads(1, std::min(power_of_two(columns, 1, 32), 2 * copies));
    return ScanWriter(context, cluster, lanes, 1)
        .by_threads(runs_down
                        ? std::min({copies, 8 / scan.results + 1, power_of_two(graph.typical(inner) / lanes / 2, 1, 8)})
                        : 1,
                    1);
  }
  const bool is_short = cluster.columns.range().max <= (target.is_gpu ? 1 << 10 : 1 << 16);
  if (!target.is_gpu)
    return is_short ? ScanWriter(context, cluster, lanes, 1).by_subgroups()
                    : ScanWriter(context, cluster, lanes, 1).by_cpu_tiles();

  // The gradient of a scan over tuples combines matrices. Each copy of that is hundreds of lines for NVRTC.
  const bool is_heavy = scan.results > 4;
  const int wide = is_heavy ? 1 : std::min(pattern.wide_elements(), 4);
  const int vector =
      inner == 1 && (cluster.rows == 1 || divides(wide, cluster.columns)) && columns >= int64_t{lanes} * wide ? wide
                                                                                                              : 1;
  if (is_short || (rows >= many_rows && cluster.columns.range().max <= 1 << 16))
    return ScanWriter(context, cluster, is_lone ? lanes : 128, vector).by_subgroups();
  const bool is_light = scan.results == 1 && pattern.work() <= 64 && columns >= int64_t{target.processors} * 8192;
  const bool may_vary =
      std::ranges::any_of(graph.results(cluster.op()), [&](Value v) { return is_float(graph.dtype(v)); });
  const int threads = is_light ? static_cast<int>(tuned("scan_threads", 256)) : 256;
  const int usual_rounds = is_heavy ? 1 : 2;
  const int rounds = is_light ? static_cast<int>(tuned("scan_rounds", 8)) : usual_rounds;
  return ScanWriter(context, cluster, threads, vector).by_gpu_tiles(rounds, context.deterministic && may_vary);
}

}  // namespace tfc::compiler
