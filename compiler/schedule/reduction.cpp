// Writes the kernels of the families `rows`, `columns` and `row_batches`, which are one schedule with different layouts
// (row_layout.h). Each phase is a pass over the row:
//
//   for each of this thread's columns:   add the terms to its totals, and run the phase's items for that element
//   combine the totals of the threads that share the row
//   if groups share the row too:         store the totals; the last group to arrive combines them, and the others end
//   run the phase's items for the row

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "compiler/schedule/column_totals.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/row_layout.h"
#include "compiler/schedule/row_memo.h"
#include "compiler/schedule/staged_tile.h"
#include "runtime/device/driver.h"

namespace tfc::compiler {
namespace {

using namespace ir;

class ReductionWriter {
 public:
  ReductionWriter(const Problem& problem, const Config& config)
      : problem_(problem),
        cluster_(problem.cluster),
        layout_(config.as<RowLayout>()),
        lanes_along_row_(config.family != &columns_family),
        is_batched_(config.family == &row_batches_family),
        e_(problem.context, layout_.threads, cluster_.ops()),
        run_(layout_.in_runs ? *problem.pattern.row_run : cluster_.rows) {
    constexpr int most_resident_groups = 16;  // Every GPU that tfc supports holds at least so many.
    e_.kernel().groups_per_processor = std::min(layout_.resident / layout_.threads, most_resident_groups);
  }

  Launches write() {
    const bool takes_one_row = lanes_along_row_ && layout_.row_vector == 1;
    const bool revisits_columns = cluster_.phases() > 1 && !has_range(e_.graph, cluster_);
    if (!e_.target.is_gpu && takes_one_row && revisits_columns) memo_.emplace(e_, cluster_);
    if (layout_.staged)
      staged_.emplace(e_, cluster_, problem_.pattern, layout_.rows_of_group() * cluster_.columns.constant());
    const Values down = reductions_of(e_.graph, cluster_, -1, Item::Level::column);
    if (!down.empty()) return write_with_columns(down);
    return one_launch(is_batched_ ? write_batches() : write_tiles());
  }

 private:
  /// Each group goes through many rows, and a second launch combines the totals that they leave.
  Launches write_with_columns(const Values& down) {
    const Size tiles = ceil_div(cluster_.rows, layout_.rows_of_group());
    const Size groups = clamp(floor_div(tiles, fewest_tiles_in_turn), 1, layout_.groups),
               each = ceil_div(tiles, groups);
    const Size group = e_.group(groups);
    rank_ = mod(e_.thread(), layout_.threads_per_row);
    ColumnTotals::Shape shape{
        cluster_.columns, groups, layout_.rows_of_group(), floor_div(e_.thread(), layout_.threads_per_row), {}};
    if (e_.target.is_gpu && takes_one_round(problem_, layout_))
      sweep(e_, columns_from(0, cluster_.columns), [&](const Points& columns) { shape.own_columns = columns; });
    column_totals_.emplace(e_, down, std::move(shape));
    for_each(e_, min(each, tiles - group * each), [&](const Size& i) {
      const Size tile = e_.trusted(group * each + i, tiles).index;
      find_rows(0, tile);
      run_phases(tile);
      if (layout_.threads_per_row > e_.lanes()) e_.barrier();
    });
    column_totals_->publish(group);
    Launch last = column_totals_->finish(cluster_);
    Launches launches =
        one_launch(e_.finish(groups, with_details(fmt::format("row and column reduction: {} threads a row, {} passes",
                                                              layout_.threads_per_row, cluster_.phases()))));
    launches.push_back(std::move(last));
    return launches;
  }

  /// How many groups share a row.
  Size count_splits() const {
    if (layout_.groups <= 1) return 1;
    const Size runs = run_ == cluster_.rows ? 1 : floor_div(cluster_.rows, run_);
    const Size tiles = max(runs * ceil_div(run_, layout_.rows_of_group()), 1);
    // Each tile of a split needs a counter, and a split has at most half as many tiles as groups.
    const int64_t groups = std::min<int64_t>(layout_.groups, 2 * rt::counter_count);
    return max(min(floor_div(groups, tiles), floor_div(cluster_.columns, shortest_part(problem_, layout_))), 1);
  }

  void run_phases(const Size& tile) {
    if (staged_) staged_->load(tile * layout_.rows_of_group() * cluster_.columns);
    for (int phase = 0; phase < cluster_.phases() && cluster_.rows != 0; ++phase) run_phase(phase);
    if (staged_) staged_->store();
  }

  Launch write_tiles() {
    splits_ = count_splits();
    const Size tiles_in_run = ceil_div(run_, layout_.rows_of_group());
    const Size runs = run_ == cluster_.rows ? 1 : floor_div(cluster_.rows, run_);
    const Sizes grid{splits_, ceil_div(runs, layout_.runs_in_turn), tiles_in_run};
    const Size groups = product(grid);
    Sizes index = unflatten(e_.group(groups), grid);
    for (size_t axis = 0; axis < grid.size(); ++axis) index[axis] = e_.trusted(index[axis], grid[axis]).index;
    split_ = index[0];
    tile_ = index[1] * tiles_in_run + index[2];
    find_rows(layout_.runs_in_turn == 1 ? index[1] : 0, index[2]);
    if (layout_.runs_in_turn == 1) {
      run_phases(index[2]);
    } else {
      const Size first = index[1] * layout_.runs_in_turn;
      for_each(e_, min(runs - first, layout_.runs_in_turn), [&](const Size& i) {
        const Size run = e_.trusted(first + i, runs).index;
        for (Point& row : rows_) row.index = row.index + run * run_;
        run_phases(index[2]);
      });
    }
    const std::string name = fmt::format("{}{} reduction: {} threads a row, {} pass{}", splits_ == 1 ? "" : "split ",
                                         lanes_along_row_ ? "row" : "column", layout_.threads_per_row,
                                         cluster_.phases(), cluster_.phases() > 1 ? "es" : "");
    return e_.finish(groups, with_details(name));
  }

  /// Adds the choices that a schedule's name does not show.
  std::string with_details(std::string name) const {
    if (has_range(e_.graph, cluster_)) name += ", over ranges";
    if (memo_ && memo_->keeps_values()) name += ", values kept between passes";
    if (layout_.runs_in_turn > 1) name += ", a table in registers";
    if (staged_) name += ", staged";
    return name;
  }

  /// Sweeps each row with all lanes, and keeps the lanes' totals. Then one transposing tree gives each lane a row's
  /// total.
  Launch write_batches() {
    const int64_t lanes = layout_.threads;
    const Size groups = ceil_div(cluster_.rows, lanes), first = e_.group(groups) * lanes;
    const Size count = min(cluster_.rows - first, lanes);
    const Folds folds(e_, reductions_of(e_.graph, cluster_, 0));
    rank_ = e_.thread();
    std::vector<Buffer> memory;
    for (Value v : folds.identities()) memory.push_back(e_.new_buffer(Op::group_buffer, e_.b.dtype(v), lanes * lanes));
    const auto keep = [&](const Size& row, const Values& totals) {
      const Point place{e_.trusted(row, lanes).index * lanes + rank_, no_value};
      for (size_t i = 0; i < totals.size(); ++i) e_.store(memory[i], place, totals[i]);
    };
    for_each(e_, count, [&](const Size& i) {
      rows_ = {e_.trusted(first + i, cluster_.rows)};
      keep(i, sweep_rows(folds, 0));
    });
    for_each(e_, lanes - count, [&](const Size& i) { keep(count + i, folds.identities()); });

    std::vector<Values> totals(lanes);
    for (int64_t row = 0; row < lanes; ++row)
      for (const Buffer& buffer : memory) totals[row].push_back(e_.load(buffer, row * lanes + rank_));
    const Point own = e_.bounded(first + rank_, cluster_.rows);
    folds.provide(own.index, combine_rows_into_lanes(e_, totals, folds));
    emit_items(e_, cluster_, {own}, Item::Level::row);
    return e_.finish(groups, with_details(fmt::format("row reduction: {} rows at a time", lanes)));
  }

  /// Sets `rank_` and `rows_` for this thread, in one tile of one run of rows.
  void find_rows(const Size& run, const Size& tile) {
    const int64_t side_by_side = layout_.rows_side_by_side();
    rank_ = lanes_along_row_ ? mod(e_.thread(), layout_.threads_per_row) : floor_div(e_.thread(), side_by_side);
    const Size own =
        lanes_along_row_ ? floor_div(e_.thread(), layout_.threads_per_row) : mod(e_.thread(), side_by_side);
    const Size vectors = floor_div(run_, layout_.row_vector), tile_length = layout_.row_unroll * side_by_side;
    // Masks are slow on a CPU. So a tile that would pass the end steps back, and finds some totals a second time.
    const bool may_step_back =
        !e_.target.is_gpu && !lanes_along_row_ && !cluster_.may_work_in_place && !cluster_.nested_axis();
    const auto row_vector = [&](int u) {
      const Size ahead = u * side_by_side;
      if (may_step_back && vectors.range().min >= tile_length.constant())
        return e_.trusted(min(tile * tile_length, vectors - tile_length) + ahead + own, vectors);
      if (may_step_back && vectors.range().min >= side_by_side)
        return e_.trusted(min(tile * tile_length + ahead, vectors - side_by_side) + own, vectors);
      return e_.bounded(tile * tile_length + ahead + own, vectors);
    };
    for (int u = 0; u < layout_.row_unroll; ++u) {
      const Point first = row_vector(u);
      for (int k = 0; k < layout_.row_vector; ++k)
        rows_.push_back({run * run_ + first.index * layout_.row_vector + k, first.mask});
    }
  }

  /// Computes the reductions inside the elements at these points, where all lanes need the same total.
  void provide_nested(const Points& points, int phase) {
    std::vector<std::pair<Value, Size>> done;
    for (const Item& item : cluster_.items) {
      if (item.level != Item::Level::element || item.phase != phase) continue;
      for (const auto& [fold, row_at_index] : item.survey.nested) {
        for (const Point& point : points) {
          const Size row = rejoin(row_at_index.substitute([&](const Atom& symbol) {
            return symbol.id == item.survey.index.as_symbol() ? std::optional(point.index) : std::nullopt;
          }));
          if (std::ranges::count(done, std::pair(fold, row)) > 0 || e_.varies_by_lane(row)) continue;
          done.emplace_back(fold, row);
          Folds(e_, {fold}).provide(row, fold_in_subgroup(fold, row));
        }
      }
    }
  }

  /// Computes a nested reduction with the whole subgroup. A lane's columns here have the same numbers as its rows in
  /// the outer reduction, so the two often share their loads.
  Values fold_in_subgroup(Value fold, const Size& row) {
    const Folds folds(e_, {fold});
    const Size length = e_.graph.shape(e_.graph[fold].args[0]).back();
    const auto step = [&](const Points& columns, const Values& totals) {
      return folds(totals, folds.inputs(in_row(e_, {row, no_value}, length, columns)));
    };
    const Sweep loop{
        length, 0, length, mod(e_.thread(), e_.lanes()), e_.lanes(), layout_.row_vector, layout_.row_unroll};
    const Values own = sweep(e_, loop, folds.identities(), step);
    return folds.agree(combine_neighbours(e_, own, e_.lanes(), folds), e_.lanes());
  }

  /// Applies `step` to each row's share of values that are listed row after row.
  Values by_row(const Values& all, FunctionRef<Values(size_t, const Values&)> step) const {
    const size_t each = all.size() / rows_.size();
    Values result;
    for (size_t row = 0; row < rows_.size(); ++row)
      result = joined(std::move(result), step(row, part(all, row * each, each)));
    return result;
  }

  Values combined(const Folds& folds, const Values& earlier, const Values& later) const {
    return by_row(earlier,
                  [&](size_t row, const Values& own) { return folds(own, part(later, row * own.size(), own.size())); });
  }

  Values identities(const Folds& folds) const {
    Values all;
    for (size_t row = 0; row < rows_.size(); ++row) all = joined(std::move(all), folds.identities());
    return all;
  }

  void run_phase(int phase) {
    const Folds folds(e_, reductions_of(e_.graph, cluster_, phase));
    Values totals = sweep_rows(folds, phase);
    const bool is_last = phase + 1 == cluster_.phases();
    const Value is_leader = e_.equal(rank_, 0);
    const auto combine_threads = [&](const Values& own) {
      const auto combine = [&](const Values& a, const Values& b) { return combined(folds, a, b); };
      return lanes_along_row_
                 ? folds.agree(combine_neighbours(e_, own, layout_.threads_per_row, combine), layout_.threads_per_row)
                 : combine_apart(e_, own, layout_.rows_side_by_side(), is_last ? is_leader : e_.b.truth(true), combine);
    };
    const auto finish = [&](const Values& found) {
      Points points;
      by_row(found, [&](size_t row, const Values& own) {
        folds.provide(rows_[row].index, own);
        // Down the columns, the other threads' totals may be partial, and must not be used as indices.
        const Point point{rows_[row].index, e_.both(rows_[row].mask, is_leader)};
        points.push_back(lanes_along_row_ || layout_.threads_per_row == 1 ? point : e_.confined(point));
        return Values{};
      });
      emit_items(e_, cluster_, points, Item::Level::row, phase);
    };
    if (!folds.empty()) totals = combine_threads(totals);
    if (splits_ == 1) return finish(totals);

    // The row is split among groups. The buffers are empty for sizes at which there is only one split.
    std::vector<Buffer> partial;
    for (Value v : folds.identities())
      partial.push_back(e_.scratch(e_.b.dtype(v), splits_ * cluster_.rows * min(splits_ - 1, 1)));
    const auto place = [&](size_t row, const Size& split) {
      return lanes_along_row_ ? rows_[row].index * splits_ + split : split * cluster_.rows + rows_[row].index;
    };
    const Value is_split = e_.less(1, splits_);
    const auto publish = [&] {
      by_row(totals, [&](size_t row, const Values& own) {
        for (size_t i = 0; i < own.size(); ++i)
          e_.store(partial[i], {place(row, split_), e_.both(rows_[row].mask, is_leader)}, own[i]);
        return Values{};
      });
      return Values{arrives_last(e_, tile_, splits_)};
    };
    const auto collect = [&] {
      const auto step = [&](const Points& splits, const Values& now) {
        return by_row(now, [&](size_t row, Values own) {
          for (const Point& split : splits) {
            const Value mask = e_.both(rows_[row].mask, split.mask);
            Values loaded;
            for (const Buffer& buffer : partial) loaded.push_back(e_.load(buffer, place(row, split.index), mask));
            own = folds(own, e_.select(mask, loaded, folds.identities()));
          }
          return own;
        });
      };
      return combine_threads(sweep(e_,
                                   {splits_, 0, splits_, rank_, layout_.threads_per_row, 1, e_.target.is_gpu ? 4 : 1},
                                   identities(folds), step));
    };
    const Value is_last_group = e_.b.cond(is_split, publish, [&] { return Values{e_.b.truth(true)}; })[0];
    e_.b.when(is_last_group, [&] { finish(e_.b.cond(is_split, collect, [&] { return totals; })); });
  }

  Sweep columns_from(const Size& first, const Size& length) const {
    return {cluster_.columns,     first, length, rank_, layout_.threads_per_row, layout_.vector, layout_.unroll, false,
            layout_.unmasked != 0};
  }

  /// This thread's totals for its rows.
  Values sweep_rows(const Folds& folds, int phase) {
    const int64_t round = layout_.columns_of_round();
    if (!has_range(e_.graph, cluster_)) {
      const Size count = splits_ == 1 ? cluster_.columns : ceil_div(cluster_.columns, splits_ * round) * round;
      return sweep_span(folds, phase, rows_, split_ * count, count);
    }
    // Rows with one range share a loop.
    const Value main = reductions_of(e_.graph, cluster_)[0];
    Values totals;
    for (size_t first = 0, last = 0; first < rows_.size(); first = last) {
      const auto range = e_.range(main, rows_[first].index);
      last = first + 1;
      while (last < rows_.size() && e_.range(main, rows_[last].index) == range) ++last;
      const Value length = e_.b.select(e_.mask_of(range.second - range.first), e_.number(range.second - range.first),
                                       e_.b.constant(e_.b.dtype(e_.number(range.second - range.first)), 0));
      const int64_t longest = cluster_.columns.range().max;
      totals = joined(std::move(totals), sweep_span(folds, phase, part(rows_, first, last - first), range.first,
                                                    max(e_.symbol(length, {-longest, longest}), 0)));
    }
    return totals;
  }

  /// This thread's totals for `count` columns of these rows, from `begin` on.
  Values sweep_span(const Folds& folds, int phase, const Points& rows, const Size& begin, const Size& count) {
    const size_t each = folds.identities().size();
    const auto add = [&](const Values& totals, FunctionRef<Values(size_t)> more) {
      Values next;
      for (size_t row = 0; row < rows.size(); ++row)
        next = joined(std::move(next), folds(part(totals, row * each, each), more(row)));
      return next;
    };
    const auto step = [&](const Points& columns, const Values& totals) {
      if (memo_) memo_->visit(phase, rows[0], columns);

      std::vector<Points> by_row;
      Points all;
      for (const Point& row : rows) {
        // What a row past the end adds up is never used, so it needs no mask of its own there.
        by_row.push_back(in_row(e_, {row.index, no_value}, cluster_.columns, columns));
        all = joined(std::move(all), in_row(e_, row, cluster_.columns, columns));
      }
      Sizes places;
      if (staged_) {
        for (const Point& column : columns)
          places.push_back(floor_div(e_.thread(), layout_.threads_per_row) * cluster_.columns + column.index);
        staged_->provide(all, places);
      }
      provide_nested(all, phase);
      // A thread with several rows adds term by term: the rows hide each other's latency, and each product and sum is
      // one fma. Otherwise the terms of a round are added in a tree.
      const size_t together = rows.size() > 1 && !lanes_along_row_ ? 1 : columns.size();
      Values next = totals;
      for (size_t first = 0; first < columns.size(); first += together)
        next = add(next, [&](size_t row) { return folds.inputs(part(by_row[row], first, together)); });
      if (column_totals_)
        column_totals_->add(reductions_of(e_.graph, cluster_, phase, Item::Level::column), rows[0], columns);
      if (staged_) {
        staged_->emit_items(all, places, phase);
      } else {
        emit_items(e_, cluster_, all, Item::Level::element, phase);
      }
      return next;
    };
    const Values initial = head(identities(folds), each * rows.size());
    const auto span = [&](const Size& first, const Size& length) {
      return sweep(e_, columns_from(first, length), initial, step);
    };
    // A float stops growing once its terms are small beside it, so long sums are sums of blocks.
    constexpr int64_t rounds_of_block = 512;
    const int64_t block = rounds_of_block * layout_.columns_of_round();
    if (!folds.has_float_sum() || count.range().max <= 4 * block) return span(begin, count);
    return e_.repeat(ceil_div(count, block), initial, [&](const Size& i, const Values& totals) {
      const Size rest = count - i * block, round = block / rounds_of_block;
      const bool is_whole = floor_div(rest, round) * round == rest;
      const Size length = is_whole ? min(floor_div(rest, round), rounds_of_block) * round : min(rest, block);
      const Values more = span(begin + i * block, length);
      return add(totals, [&](size_t row) { return part(more, row * each, each); });
    });
  }

  const Problem& problem_;
  const Cluster& cluster_;
  RowLayout layout_;
  bool lanes_along_row_, is_batched_;
  ElementEmitter e_;
  Size run_;           ///< The rows that a group stays within. See RowLayout::in_runs.
  Size splits_ = 1;    ///< The groups that share a row.
  Size split_, tile_;  ///< This group's part of the columns, and its tile of rows.
  Size rank_;          ///< This thread's, among those of its row.
  std::optional<ColumnTotals> column_totals_;
  std::optional<RowMemo> memo_;
  std::optional<StagedTile> staged_;
  Points rows_;  ///< This thread's.
};

Launches emit_reduction(const Problem& problem, const Config& config) {
  return ReductionWriter(problem, config).write();
}

}  // namespace

const Family rows_family{"rows", row_knobs, row_candidates, reduction_usage, emit_reduction};
const Family columns_family{"columns", row_knobs, column_candidates, reduction_usage, emit_reduction};
const Family row_batches_family{"row_batches", std::span(row_knobs, 4), batch_candidates, reduction_usage,
                                emit_reduction};

}  // namespace tfc::compiler
