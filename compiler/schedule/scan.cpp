// Writes the kernels of `thread_scan`, `subgroup_scan` and `tile_scan`. scan_layout.h says what each is for.

#include "compiler/schedule/families.h"
#include "compiler/schedule/look_back.h"
#include "compiler/schedule/scan_layout.h"
#include "compiler/schedule/staged_tile.h"

namespace tfc::compiler {
namespace {

using namespace ir;

class ScanWriter {
 public:
  ScanWriter(const Problem& problem, const ScanLayout& layout)
      : problem_(problem),
        cluster_(problem.cluster),
        layout_(layout),
        threads_(layout.threads),
        vector_(layout.vector),
        e_(problem.context, layout.threads, cluster_.ops()),
        folds_(e_, {cluster_.op()}) {}

  Launch by_threads() {
    const int width = layout_.width;
    const Size run = scan_run(problem_, layout_);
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
    std::optional<StagedTile> staged;
    if (layout_.staged) {
      staged.emplace(e_, cluster_, problem_.pattern, threads_ * cluster_.columns.constant());
      staged->load(e_.trusted(index[1], grid[1]).index * threads_ * cluster_.columns);
    }
    sweep(e_, {cluster_.columns, 0, cluster_.columns, 0, 1, 1, layout_.depth}, initial,
          [&](const Points& columns, const Values& before) {
            const size_t each = before.size() / width;
            Sizes places;
            if (staged) {
              for (const Point& column : columns) places.push_back(e_.thread() * cluster_.columns + column.index);
              staged->provide(positions(rows[0], columns), places);
            }
            Points all;
            std::vector<Values> scanned;
            Values next;
            for (int k = 0; k < width; ++k) {
              Values total = part(before, k * each, each);
              for (const Point& point : positions(rows[k], columns)) {
                all.push_back(point);
                total = folds_(total, folds_.inputs({point}));
                scanned.push_back(total);
              }
              next = joined(std::move(next), total);
            }
            provide(all, scanned);
            if (staged) {
              staged->emit_items(all, places, 0);
            } else {
              emit_items(e_, cluster_, all);
            }
            return next;
          });
    if (staged) staged->store();
    return e_.finish(product(grid), staged ? "scan: a thread a row, staged" : "scan: a thread a row");
  }

  Launch by_subgroups() {
    const int lanes = e_.lanes();
    const Size groups = ceil_div(cluster_.rows, threads_ / lanes);
    scan_span(e_.bounded(e_.group(groups) * (threads_ / lanes) + floor_div(e_.thread(), lanes), cluster_.rows), 0,
              cluster_.columns, folds_.identities());
    return e_.finish(groups, "scan: a subgroup a row");
  }

  /// Reads each tile twice: for its total, and, once the tile before has published its prefix, for the scan.
  Launch by_cpu_tiles() {
    constexpr int64_t length = cpu_scan_tile;
    const Size tiles_per_row = ceil_div(cluster_.columns, length), tiles = cluster_.rows * tiles_per_row;
    LookBack look_back(e_, folds_, tiles, true);
    const Size tile = look_back.take_ticket(), before = mod(tile, tiles_per_row);
    const Point row = e_.trusted(floor_div(tile, tiles_per_row), cluster_.rows);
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
  Launch by_gpu_tiles() {
    const int rounds = layout_.depth;
    const bool is_serial = scans_tiles_serially(problem_);
    const int64_t lanes = e_.lanes(), subgroups = threads_ / lanes, length = int64_t{threads_} * vector_ * rounds;
    const Size tiles_per_row = ceil_div(cluster_.columns, length), tiles = cluster_.rows * tiles_per_row;
    LookBack look_back(e_, folds_, tiles, is_serial);
    const Size tile = look_back.take_ticket(), before = e_.trusted(mod(tile, tiles_per_row), tiles_per_row).index;
    const Point row = e_.trusted(floor_div(tile, tiles_per_row), cluster_.rows);
    const Size subgroup = floor_div(e_.thread(), lanes), lane = mod(e_.thread(), lanes);
    std::vector<Buffer> totals;
    for (Value v : folds_.identities()) totals.push_back(e_.new_buffer(Op::group_buffer, e_.b.dtype(v), 2 * subgroups));
    const auto publish = [&](const Point& to, const Values& values) {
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
        // Only starts the loads, so that all are under way before the first scan needs one.
        for (const Point& point : points.back()) folds_.inputs({point});
      }
      std::vector<Values> scanned;
      Values carry = folds_.identities();
      for (const Points& round : points) scanned = joined(std::move(scanned), scan_round(round, carry));
      publish({subgroup, e_.equal(lane, 0)}, carry);
      e_.barrier();
      e_.b.when(e_.equal(subgroup, 0), [&] {
        const Point own = e_.bounded(lane, subgroups);
        const Values inclusive = scan_lanes(fetch(own));
        const Values prefix = look_back.prefix(tile, before, last_lane(inclusive));
        publish({own.index + subgroups, own.mask}, folds_(prefix, exclusive(inclusive)));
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
    return e_.finish(tiles, is_serial ? "scan: a chain of tiles" : "scan: tiles that look back");
  }

 private:
  Points positions(const Point& row, const Points& columns) { return scan_positions(e_, cluster_, row, columns); }

  /// An inclusive scan across the subgroup.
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

  /// Combines `prefix` with each.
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

  /// A subgroup scans `count` columns of a row, and gives their total. It stores the results, combined with `prefix`,
  /// unless that is empty.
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

  void provide(const Points& points, const std::vector<Values>& scanned) {
    for (size_t i = 0; i < points.size(); ++i) folds_.provide(points[i].index, scanned[i]);
  }
  void emit(const Points& points, const std::vector<Values>& scanned) {
    provide(points, scanned);
    emit_items(e_, cluster_, points);
  }

  const Problem& problem_;
  const Cluster& cluster_;
  ScanLayout layout_;
  int threads_, vector_;
  ElementEmitter e_;
  Folds folds_;
};

Launches emit_scan(const Problem& problem, const Config& config) {
  ScanWriter writer(problem, config.as<ScanLayout>());
  if (config.family == &thread_scan_family) return one_launch(writer.by_threads());
  if (config.family == &subgroup_scan_family) return one_launch(writer.by_subgroups());
  return one_launch(problem.target.is_gpu ? writer.by_gpu_tiles() : writer.by_cpu_tiles());
}

}  // namespace

const Family thread_scan_family{"thread_scan", std::span(scan_knobs, 5), thread_scan_candidates, scan_usage, emit_scan};
const Family subgroup_scan_family{"subgroup_scan", std::span(scan_knobs, 2), subgroup_scan_candidates, scan_usage,
                                  emit_scan};
const Family tile_scan_family{"tile_scan", std::span(scan_knobs, 3), tile_scan_candidates, scan_usage, emit_scan};

}  // namespace tfc::compiler
