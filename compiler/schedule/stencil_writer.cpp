// Margins wrap around the grid. That is what `roll` reads there, and nothing else reads past an edge.

#include "compiler/schedule/stencil_writer.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/schedule/sweep.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// Elements before and after each component's tile. A CPU's vectors stay aligned, so they compute cells of the margin
/// too, whose neighbours may lie outside the tile.
int64_t padding_of(const TargetInfo& target, const Cells& margin) {
  const int64_t lanes = target.subgroup_size;
  return target.is_gpu ? 0 : (margin[column_axis] + lanes - 1) / lanes * lanes;
}

class StencilWriter {
 public:
  StencilWriter(const Context& context, const StencilLoop& loop, const StencilKnobs& knobs)
      : graph_(context.graph),
        loop_(loop),
        knobs_(knobs),
        tile_(knobs.tile()),
        plan_(plan_passes(graph_, loop, knobs.rounds)),
        padding_(padding_of(context.target, plan_.margin)),
        is_gpu_(context.target.is_gpu),
        e_(context, knobs.threads) {}

  Launch write() {
    const Size groups = find_corner();
    for (const auto& [dtype, components] : plan_.buffers)
      buffers_.push_back(e_.new_buffer(Op::group_buffer, dtype, components * strides_of(components).back().constant()));
    copy_in();
    for (const StencilPasses::Pass& pass : plan_.passes) run(pass);
    copy_out();
    const std::span<const int64_t> tile = std::span(tile_).last(knobs_.axes);
    return e_.finish(groups,
                     fmt::format("stencil: {} rounds a launch, tiles of {}", knobs_.rounds, fmt::join(tile, " by ")));
  }

 private:
  /// A place in the tile, and one of the components there.
  struct Element {
    Sizes place;
    Size component;
  };
  struct Store {
    Buffer buffer;
    Point at;
    Value value;
  };

  /// Gives the number of tiles.
  Size find_corner() {
    Sizes inner, tiles;
    for (size_t axis = 0; axis < tile_.size(); ++axis) {
      inner.emplace_back(tile_[axis] - 2 * plan_.margin[axis]);
      tiles.push_back(ceil_div(loop_.grid[axis], inner[axis]));
    }
    corner_ = unflatten(e_.group(product(tiles)), tiles);
    for (size_t axis = 0; axis < tile_.size(); ++axis)
      corner_[axis] = e_.trusted(corner_[axis], tiles[axis]).index * inner[axis] - plan_.margin[axis];
    return product(tiles);
  }

  Sizes strides_of(int64_t components) const {
    return {tile_[row_axis] * tile_[column_axis], tile_[column_axis], 1,
            component_stride(e_.target, knobs_, components, plan_.margin)};
  }

  Size position_in_tile(const Element& element, int64_t components) const {
    const Sizes strides = strides_of(components);
    Size position = element.component * strides.back() + padding_;
    for (size_t axis = 0; axis < tile_.size(); ++axis) position = position + element.place[axis] * strides[axis];
    return position;
  }

  /// The index in the grid of a place in the tile.
  Sizes cell_at(const Sizes& place) {
    Sizes cell(place.size(), 0);
    for (size_t axis = 0; axis < place.size(); ++axis) {
      const Size& extent = loop_.grid[axis];
      if (extent == 1) continue;
      const Size index = corner_[axis] + place[axis];
      e_.b.outside(e_.depth_of(index), [&] {
        const bool wraps_at_most_once = extent.range().min >= 2 * tile_[axis];
        const Size inside =
            wraps_at_most_once ? e_.wrapped(e_.wrapped(index, extent) - extent, extent) : mod(index, extent);
        // The cell gets a symbol of its own, so that `find_in_tile` can recognise constant offsets from it.
        cell[axis] = e_.index(e_.number(inside), extent);
      });
    }
    return cell;
  }

  static Sizes moved_down(Sizes place, int64_t rows) {
    place[row_axis] = place[row_axis] + rows;
    return place;
  }

  /// Calls `visit` on the first place of each of this thread's strips, from `margin` inwards. A CPU's vectors also take
  /// the margin's cells beside those, which does no harm. A GPU's last strip may run past the area, and needs masks.
  void for_each_strip(const Cells& margin, int64_t height, FunctionRef<void(const Sizes&)> visit) {
    const int64_t across = std::min<int64_t>(knobs_.threads, tile_[column_axis]), down = knobs_.threads / across;
    const Size own_strip = floor_div(e_.thread(), across), own_column = mod(e_.thread(), across);
    const auto area = [&](int axis) { return Size(tile_[axis] - 2 * margin[axis]); };
    const Sizes strips{area(plane_axis), ceil_div(area(row_axis), height)};
    const auto visit_at = [&](const Size& strip, const Size& column) {
      const Sizes index = unflatten(strip, strips);
      const Size first_row = strips[1] == 1 ? 0 : index[1] * height;
      visit({index[0] + margin[plane_axis], first_row + margin[row_axis], column});
    };

    if (!is_gpu_) {
      const int64_t skipped = margin[column_axis] / across, vectors = tile_[column_axis] / across - 2 * skipped;
      return for_each(e_, product(strips), [&](const Size& strip) {
        for_each(e_, vectors, [&](const Size& j) { visit_at(strip, (j + skipped) * across + own_column); });
      });
    }
    for_each(e_, tile_[column_axis] / across, [&](const Size& j) {
      const Size column = j * across + own_column;
      e_.b.when(is_within(column, column_axis, margin), [&] {
        for_each(e_, ceil_div(product(strips) - own_strip, down),
                 [&](const Size& i) { visit_at(i * down + own_strip, column); });
      });
    });
  }

  Value is_within(const Size& place, int axis, const Cells& margin) {
    return e_.both(e_.less(margin[axis] - 1, place), e_.less(place, tile_[axis] - margin[axis]));
  }

  /// What the thread at `place` copies between memory and the tile. A GPU's lanes take neighbouring elements, so that
  /// their accesses coalesce. A CPU's take neighbouring cells, which the back end takes apart in registers.
  std::vector<Element> elements_to_copy(const Sizes& place, int64_t components) const {
    std::vector<Element> elements;
    for (int64_t k = 0; k < components; ++k) {
      Element& element = elements.emplace_back(Element{place, k});
      if (!is_gpu_) continue;
      const Size in_row = k * tile_[column_axis] + place[column_axis];
      element.place[column_axis] = floor_div(in_row, components);
      element.component = mod(in_row, components);
    }
    return elements;
  }

  void store_all(const std::vector<Store>& stores) {
    for (const Store& store : stores) e_.store(store.buffer, store.at, store.value);
  }

  void copy_in() {
    for_each_strip({}, knobs_.strip, [&](const Sizes& first) {
      std::vector<Store> stores;
      for (int64_t k = 0; k < knobs_.strip; ++k) {
        for (size_t i = 0; i < loop_.carries.size(); ++i) {
          const int64_t components = plan_.buffers[i].components;
          Sizes place, cell;
          for (const Element& element : elements_to_copy(moved_down(first, k), components)) {
            // The components of one cell must share its index to become one wide load.
            if (element.place != place) cell = cell_at(element.place);
            place = element.place;
            const Size position = flatten(cell, loop_.grid) * components + element.component;
            const Value value = e_.load(e_.tensor(loop_.carries[i]), position);
            stores.push_back({buffers_[i], {position_in_tile(element, components), no_value}, value});
          }
        }
      }
      store_all(stores);
    });
    e_.barrier();
  }

  void copy_out() {
    // On a GPU a thread's column does not say which cells it copies.
    Cells margin = plan_.margin;
    if (is_gpu_) margin[column_axis] = 0;
    for_each_strip(margin, 1, [&](const Sizes& place) {
      std::vector<Store> stores;
      for (int i = 0; i < std::ssize(loop_.carries); ++i) {
        const int64_t components = plan_.buffers[i].components;
        for (const Element& element : elements_to_copy(place, components)) {
          const Value is_inner = is_within(element.place[column_axis], column_axis, plan_.margin);
          const Value value = e_.load(buffers_[plan_.last_buffers[i]], position_in_tile(element, components),
                                      is_gpu_ ? is_inner : no_value);
          Point cell{0, is_inner};
          for (size_t axis = 0; axis < tile_.size(); ++axis) {
            const Point along = e_.bounded(corner_[axis] + element.place[axis], loop_.grid[axis]);
            cell = {cell.index * loop_.grid[axis] + along.index, e_.both(cell.mask, along.mask)};
          }
          const Point at{cell.index * components + element.component, cell.mask};
          stores.push_back({e_.tensor(Graph::result(loop_.op, i)), at, value});
        }
      }
      store_all(stores);
    });
  }

  void provide_round(int round) {
    const Value param = graph_.region_of(loop_.op).params[0];
    const Value first = e_.argument({KernelArgument::Kind::host_value, param}, graph_.type(param));
    e_.provide(param, 0, e_.b.apply(Op::add, first, e_.b.integer(graph_.dtype(param), round)));
  }

  void hold_sources(const StencilPasses::Pass& pass, const Sizes& cell, const Sizes& place) {
    for (const auto& [field, source] : pass.sources) {
      const Cells& reach = loop_.stages[pass.stage].reach.at(field);
      HeldTile tile{buffers_[source.buffer], padding_, strides_of(loop_.components.at(field))};
      for (size_t axis = 0; axis < tile_.size(); ++axis)
        tile.axes.push_back({loop_.grid[axis], cell[axis], place[axis], reach[axis]});
      // The neighbours of cells past the area hold nothing.
      if (has_masked_rows(pass)) tile.axes[row_axis].end = tile_[row_axis] - source.margin[row_axis];
      e_.hold(field, std::move(tile));
    }
  }

  bool has_masked_rows(const StencilPasses::Pass& pass) const {
    return (tile_[row_axis] - 2 * pass.margin[row_axis]) % knobs_.strip != 0;
  }

  void run(const StencilPasses::Pass& pass) {
    for_each_strip(pass.margin, knobs_.strip, [&](const Sizes& first) {
      e_.enter(graph_.region_of(loop_.op), {});
      e_.own(loop_.stages[pass.stage].cluster->ops());
      provide_round(pass.round);
      // Every load comes before the first store, which may be to the same buffer.
      std::vector<Store> stores;
      for (int64_t k = 0; k < knobs_.strip; ++k) {
        const Sizes place = moved_down(first, k), cell = cell_at(place);
        hold_sources(pass, cell, place);
        const Value mask = has_masked_rows(pass) ? is_within(place[row_axis], row_axis, pass.margin) : no_value;
        for (const auto& [field, result] : pass.results) {
          const int64_t components = loop_.components.at(field);
          for (int64_t component = 0; component < components; ++component) {
            const Value value = e_.at(field, flatten(cell, loop_.grid) * components + component);
            stores.push_back(
                {buffers_[result.buffer], {position_in_tile({place, component}, components), mask}, value});
          }
        }
      }
      store_all(stores);
    });
    e_.barrier();
  }

  const Graph& graph_;
  const StencilLoop& loop_;
  StencilKnobs knobs_;
  Cells tile_;
  StencilPasses plan_;
  int64_t padding_;
  bool is_gpu_;
  ElementEmitter e_;
  Sizes corner_;  ///< The tile's first cell, which may lie before the grid's.
  std::vector<Buffer> buffers_;
};

}  // namespace

int64_t component_stride(const TargetInfo& target, const StencilKnobs& knobs, int64_t components, const Cells& margin) {
  const int64_t cells = int64_t{knobs.planes} * knobs.rows * knobs.columns, lanes = target.subgroup_size;
  // Lanes that copy neighbouring elements then meet different banks.
  const int64_t skew = target.is_gpu && components > 1 ? (lanes + components - 1) / components : 0;
  return cells + 2 * padding_of(target, margin) + skew;
}

Launch emit_stencil(const Context& context, const StencilLoop& loop, const StencilKnobs& knobs) {
  return StencilWriter(context, loop, knobs).write();
}

}  // namespace tfc::compiler
