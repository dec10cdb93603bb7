// Margins wrap around the grid. That is what `roll` reads there, and nothing else reads past an edge.

#include "compiler/schedule/stencil.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "compiler/cluster/access_pattern.h"
#include "compiler/schedule/sweep.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// Along the rows, then the columns.
using Cells = std::array<int64_t, 2>;

constexpr int64_t farthest_read = 4, most_rounds = 16, most_instructions = 6000;

class StencilWriter {
 public:
  StencilWriter(const Context& context, const Cluster& loop)
      : context_(context),
        graph_(context.graph),
        loop_(loop),
        body_(graph_.region_of(loop.op())),
        stages_(loop.blocks[0]),
        is_gpu_(context.target.is_gpu) {}

  std::optional<Stencil> write() {
    if (!has_plain_grids() || !measure_reach() || !choose_tile()) return std::nullopt;
    Evaluator e(context_, is_gpu_ ? static_cast<int>(tuned("stencil_threads", 512)) : context_.target.subgroup_size);
    const Sizes tiles{ceil_div(shape_[0], inner(0)), ceil_div(shape_[1], inner(1))};
    corner_ = unflatten(e.group(product(tiles)), tiles);
    for (int axis : {0, 1}) corner_[axis] = e.trusted(corner_[axis], tiles[axis]).index * inner(axis) - margin_[axis];
    load_tiles(e);
    for (int round = 0; round < rounds_; ++round) run_round(e, round);
    store_tiles(e);
    if (!is_local_ || e.kernel().group_bytes() > context_.target.group_memory) return std::nullopt;

    Cluster summary{.kind = Cluster::Kind::pointwise,
                    .columns = product(shape_),
                    .reads = carries(),
                    .stores = graph_.results(loop_.op())};
    for (int round = 0; round < rounds_; ++round)
      for (const Cluster& stage : stages_) summary.items = joined(std::move(summary.items), stage.items);
    return Stencil{e.finish(product(tiles), fmt::format("stencil: {} rounds a launch", rounds_)), rounds_,
                   std::move(summary)};
  }

 private:
  /// A grid's tile. Its cells hold their values from `margin` inwards.
  struct Tile {
    Buffer memory;
    Cells margin;
  };

  Values carries() const { return tail(body_.params, 1); }
  Values next_carries() const {
    Values next;
    for (Value v : tail(body_.results, 1)) next.push_back(storage_of(graph_, v));
    return next;
  }
  bool is_grid(Value v) const { return graph_[v].parent == graph_[body_.params[0]].parent; }
  int64_t inner(int axis) const { return tile_[axis] - 2 * margin_[axis]; }

  bool has_plain_grids() {
    const Node& node = graph_[loop_.op()];
    if (node.results == 0 || stages_.empty() || graph_.constant(node.args[1]) != Bits{1} ||
        graph_.constant(body_.results[0]) != Bits{1})
      return false;
    shape_ = graph_.shape(body_.params[1]);
    if (shape_.empty() || shape_.size() > 2) return false;
    if (shape_.size() == 1) shape_.insert(shape_.begin(), 1);
    const auto fits = [&](Value v) {
      return is_grid(v) && !context_.placement.on_host[v] && graph_.type(v).numel() == product(shape_);
    };
    for (const Cluster& stage : stages_) {
      const auto is_plain = [&](const Item& item) {
        return graph_.type(item.op).kind == Type::Kind::tensor && fits(item.op);
      };
      if (stage.kind != Cluster::Kind::pointwise || stage.can_fail || stage.needs_health ||
          !std::ranges::all_of(stage.items, is_plain))
        return false;
      instructions_ += stage.cost();
    }
    return std::ranges::all_of(joined(carries(), next_carries()), fits) && shape_[0].range().min > 0 &&
           shape_[1].range().min > 0;
  }

  /// How far from a cell a position is, if that is the same for all cells.
  std::optional<Cells> offset_of(const Evaluator& e, const Size& position, const Sizes& cell) const {
    const Sizes index = unflatten(position, shape_);
    Cells offset{};
    for (int axis : {0, 1}) {
      const std::optional<Size> source = e.unwrapped(index[axis], cell, shape_[axis]);
      if (!source) return std::nullopt;
      std::optional<int64_t> found;
      for (int laps : {1, -1, 0})
        if (const Size distance = *source - cell[axis] + shape_[axis] * laps;
            distance.is_constant() && std::abs(distance.constant()) <= farthest_read)
          found = distance.constant();
      if (!found) return std::nullopt;
      offset[axis] = *found;
    }
    return offset;
  }

  /// Finds how far each stage reads each grid, and from that how much margin a round uses up.
  bool measure_reach() {
    std::map<Value, Cells> margins;
    for (const Cluster& stage : stages_) {
      Evaluator e(context_, 1, stage.ops());
      const Sizes cell{e.any_index(shape_[0]), e.any_index(shape_[1])};
      std::map<Value, Cells>& reach = reaches_.emplace_back();
      const auto record = [&](Value v, const Size& position) {
        if (!is_grid(v)) return no_value;
        const std::optional<Cells> offset = offset_of(e, position, cell);
        is_local_ &= offset.has_value();
        for (int axis : {0, 1}) reach[v][axis] = std::max(reach[v][axis], std::abs(offset.value_or(Cells{})[axis]));
        return no_value;
      };
      e.intercept = record;
      for (Value v : stage.ops()) e.at(v, cell[0] * shape_[1] + cell[1]);
      for (Value v : stage.stores) {
        for (const auto& [read, distance] : reach)
          for (int axis : {0, 1}) margins[v][axis] = std::max(margins[v][axis], margins[read][axis] + distance[axis]);
        for (int axis : {0, 1}) step_[axis] = std::max(step_[axis], margins[v][axis]);
      }
    }
    return is_local_;
  }

  bool choose_tile() {
    const int64_t grids = std::ssize(carries()) + std::ssize(stages_) - 1;
    int64_t bytes = 0;
    for (Value v : carries()) bytes = std::max<int64_t>(bytes, size_of(graph_.dtype(v)));
    const int64_t rows = graph_.typical(shape_[0]), columns = graph_.typical(shape_[1]);
    // A CPU's cache does the same for grids that fit it.
    if (!is_gpu_ && rows * columns * bytes * grids < 1 << 21) return false;
    const bool is_small = bytes * grids > 12 || rows * columns < int64_t{context_.target.processors} * 4096;
    tile_ = shape_[0] == 1 ? Cells{1, is_gpu_ ? 2048 : 8192}
            : is_gpu_      ? Cells{tuned("stencil_rows", 64), is_small ? 64 : tuned("stencil_columns", 128)}
                           : Cells{tuned("stencil_rows", 96), tuned("stencil_columns", 400)};
    rounds_ = std::min(tuned("stencil_rounds", most_rounds), most_instructions / instructions_ / strip());
    for (int axis : {0, 1})
      if (step_[axis] > 0)
        rounds_ = std::min(rounds_, tile_[axis] / tuned("stencil_share", is_gpu_ ? 8 : 12) / step_[axis]);
    if (const auto limit = graph_.as_size(graph_[loop_.op()].args[0])) rounds_ = std::min(rounds_, limit->range().max);
    for (int axis : {0, 1}) margin_[axis] = rounds_ * step_[axis];
    return rounds_ >= 2 && columns >= 32 && (shape_[0] == 1 || rows >= 32);
  }

  /// Cells above each other that a thread takes together, so that it loads the neighbours they share once.
  int64_t strip() const { return shape_[0] == 1 ? 1 : instructions_ <= 64 && is_gpu_ ? 4 : 2; }

  Size wrapped(Evaluator& e, int axis, const Size& local) const {
    const Size &extent = shape_[axis], index = corner_[axis] + local;
    if (extent == 1) return 0;
    Size result;
    e.b.outside(e.depth_of(index), [&] {
      const bool laps_once = extent.range().min >= 2 * tile_[axis];
      result = laps_once ? e.wrapped(e.wrapped(index, extent) - extent, extent) : mod(index, extent);
      // A symbol of its own, so that offsets from it can be told.
      result = e.index(e.number(result), extent);
    });
    return result;
  }

  /// Calls `visit` on the first row and the column of this thread's strips, from `margin` inwards.
  void for_each_strip(Evaluator& e, Cells margin, int64_t height,
                      FunctionRef<void(const Size&, const Size&)> visit) const {
    const int64_t threads = e.kernel().group_size, across = std::min(threads, tile_[1]), down = threads / across;
    const int64_t strips = (tile_[0] - 2 * margin[0] + height - 1) / height, width = tile_[1] - 2 * margin[1];
    const Size own_row = floor_div(e.thread(), across), own_column = mod(e.thread(), across);

    if (!is_gpu_) {
      return for_each(e, strips, [&](const Size& i) {
        const Size row = i * height + margin[0];
        for_each(e, (width + across - 1) / across,
                 [&](const Size& j) { visit(row, j * across + own_column + margin[1]); });
      });
    }
    for_each(e, tile_[1] / across, [&](const Size& j) {
      const Size column = j * across + own_column;
      e.b.when(e.both(e.less(margin[1] - 1, column), e.less(column, tile_[1] - margin[1])), [&] {
        for_each(e, ceil_div(strips - own_row, down),
                 [&](const Size& i) { visit((i * down + own_row) * height + margin[0], column); });
      });
    });
  }

  Buffer new_tile(Evaluator& e, DType dtype) {
    const auto spare =
        std::ranges::find_if(spare_, [&](const Buffer& buffer) { return e.b.dtype(buffer.value) == dtype; });
    // A CPU's strips and vectors run past the last cell, and what they compute there is never used.
    if (spare == spare_.end())
      return e.new_buffer(Op::group_buffer, dtype, (tile_[0] + (is_gpu_ ? 0 : strip() + farthest_read)) * tile_[1]);
    const Buffer buffer = *spare;
    spare_.erase(spare);
    return buffer;
  }

  void load_tiles(Evaluator& e) {
    for (Value v : carries()) tiles_[v] = {new_tile(e, graph_.dtype(v)), {0, 0}};
    for_each_strip(e, {0, 0}, strip(), [&](const Size& first, const Size& column) {
      Values loaded;
      for (int64_t k = 0; k < strip(); ++k)
        for (Value v : carries())
          loaded.push_back(e.load(e.tensor(v), wrapped(e, 0, first + k) * shape_[1] + wrapped(e, 1, column)));
      size_t next = 0;
      for (int64_t k = 0; k < strip(); ++k)
        for (Value v : carries())
          e.store(tiles_[v].memory, {(first + k) * tile_[1] + column, no_value}, loaded[next++]);
    });
    e.barrier();
  }

  void store_tiles(Evaluator& e) {
    for_each_strip(e, margin_, 1, [&](const Size& row, const Size& column) {
      const Point down = e.bounded(corner_[0] + row, shape_[0]),
                  across = e.bounded(corner_[1] + column, shape_[1], e.less(column, tile_[1] - margin_[1]));
      for (int i = 0; i < graph_[loop_.op()].results; ++i)
        e.store(e.tensor(Graph::result(loop_.op(), i)),
                {down.index * shape_[1] + across.index, e.both(down.mask, across.mask)},
                e.load(tiles_[carries()[i]].memory, row * tile_[1] + column));
    });
  }

  bool is_needed_after(Value v, size_t stage) const {
    for (size_t later = stage + 1; later < stages_.size(); ++later)
      if (reaches_[later].contains(v)) return true;
    return std::ranges::count(next_carries(), v) > 0;
  }

  bool is_in_use(const Buffer& buffer) const {
    return std::ranges::any_of(tiles_, [&](const auto& entry) { return entry.second.memory.value == buffer.value; });
  }

  void drop(Value v) {
    const Buffer buffer = tiles_.at(v).memory;
    tiles_.erase(v);
    if (!is_in_use(buffer)) spare_.push_back(buffer);
  }

  void run_stage(Evaluator& e, size_t index, int round) {
    const Cluster& stage = stages_[index];
    const std::map<Value, Tile> sources = tiles_;
    Cells margin{};
    for (const auto& [read, distance] : reaches_[index])
      for (int axis : {0, 1}) margin[axis] = std::max(margin[axis], sources.at(read).margin[axis] + distance[axis]);
    // A grid that is read only cell by cell, and for the last time, can be overwritten.
    const auto drop_unneeded = [&](bool only_local) {
      for (const auto& [v, tile] : sources) {
        const auto is_read_afar = [&, buffer = tile.memory.value](const auto& read) {
          return sources.at(read.first).memory.value == buffer && read.second != Cells{};
        };
        if (tiles_.contains(v) && !is_needed_after(v, index) &&
            !(only_local && std::ranges::any_of(reaches_[index], is_read_afar)))
          drop(v);
      }
    };
    drop_unneeded(true);
    for (Value v : stage.stores) tiles_[v] = {new_tile(e, graph_.dtype(v)), margin};

    const int64_t height = strip();
    for_each_strip(e, margin, height, [&](const Size& first, const Size& column) {
      e.enter(body_, {});
      e.own(stage.ops());
      e.provide(
          body_.params[0], 0,
          e.b.apply(Op::add, e.argument({Binding::Kind::host_value, body_.params[0]}, graph_.type(body_.params[0])),
                    e.b.integer(graph_.dtype(body_.params[0]), round)));
      std::map<std::tuple<Value, int64_t, int64_t>, Value> loaded;
      std::vector<std::tuple<Value, Point, Value>> stores;
      for (int64_t k = 0; k < height; ++k) {
        const Sizes cell{wrapped(e, 0, first + k), wrapped(e, 1, column)};
        const auto fetch = [&](Value v, const Size& position) {
          if (!is_grid(v)) return no_value;
          const std::optional<Cells> found = offset_of(e, position, cell);
          is_local_ &= found && reaches_[index].contains(v);
          if (!is_local_) return no_value;
          const Cells offset = found.value_or(Cells{});
          const auto [entry, is_new] = loaded.try_emplace({v, k + offset[0], offset[1]});
          // A strip's last cells may lie past the area, and their neighbours hold nothing.
          const Value exists = is_gpu_ ? e.less(first + k + offset[0], tile_[0] - sources.at(v).margin[0]) : no_value;
          if (is_new)
            entry->second =
                e.load(sources.at(v).memory, (first + k + offset[0]) * tile_[1] + column + offset[1], exists);
          return entry->second;
        };
        e.intercept = fetch;
        const Point place{(first + k) * tile_[1] + column,
                          is_gpu_ ? e.less(first + k, tile_[0] - margin[0]) : no_value};
        for (Value v : stage.stores) stores.emplace_back(v, place, e.at(v, cell[0] * shape_[1] + cell[1]));
        e.intercept.reset();
      }
      for (const auto& [v, place, value] : stores) e.store(tiles_.at(v).memory, place, value);
    });
    e.barrier();
    drop_unneeded(false);
  }

  void run_round(Evaluator& e, int round) {
    for (size_t stage = 0; stage < stages_.size(); ++stage) run_stage(e, stage, round);
    std::map<Value, Tile> next;
    for (size_t i = 0; i < carries().size(); ++i) next[carries()[i]] = tiles_.at(next_carries()[i]);
    for (const auto& [v, tile] : std::exchange(tiles_, std::move(next)))
      if (!is_in_use(tile.memory) && std::ranges::count(spare_, tile.memory.value, &Buffer::value) == 0)
        spare_.push_back(tile.memory);
  }

  const Context& context_;
  const Graph& graph_;
  const Cluster& loop_;
  const Region& body_;
  const Block& stages_;
  bool is_gpu_;
  bool is_local_ = true;  ///< Whether every read of a grid so far was near its cell.
  Sizes shape_, corner_;
  int64_t instructions_ = 1, rounds_ = 0;
  std::vector<std::map<Value, Cells>> reaches_;  ///< By stage.
  Cells step_{}, tile_{}, margin_{};
  std::map<Value, Tile> tiles_;
  std::vector<Buffer> spare_;
};

}  // namespace

std::optional<Stencil> schedule_stencil(const Context& context, const Cluster& loop) {
  return StencilWriter(context, loop).write();
}

}  // namespace tfc::compiler
