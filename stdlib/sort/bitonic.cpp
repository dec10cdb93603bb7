// Batcher's bitonic network, in the form where every comparison puts the smaller key first: stage s merges runs of
// 2^(s-1) by comparing mirrored slots, and then slots 2^step apart for falling steps. Each row is given a power of two
// of slots. Those past its end stand for keys larger than all, which never move, so they are simply skipped.

#include "stdlib/sort/algorithms.h"

namespace tfc::lib {
namespace {

constexpr int threads = 256;
constexpr int tile_bits = 11;
constexpr int tile_size = 1 << tile_bits;

class Network {
 public:
  Network(const Tensors& columns, const Rows& rows, const KeyOrder& order)
      : order_(order),
        length_(rows.length),
        stages_(bit_length(maximum(rows.length, 1) - 1)),
        row_slots_(1 << stages_),
        slots_(rows.count * row_slots_) {
    for (const Tensor& column : columns) data_.push_back(variable(column));
  }

  Tensors run() const {
    // The first round does all the stages that fit in a tile.
    for_(minimum(stages_, tile_bits), stages_ + 1, 1, [&](const Tensor& stage) {
      for_(stage - tile_bits, [&](const Tensor& i) { long_step(stage, stage - 1 - i); });
      short_steps(where(stage <= tile_bits, 1, stage), stage);
    });
    return values_of(data_);
  }

 private:
  Tensor is_real(const Tensor& slot) const { return (slot & (row_slots_ - 1)) < length_; }
  Tensor position(const Tensor& slot) const { return (slot >> stages_) * length_ + (slot & (row_slots_ - 1)); }

  /// The two slots that comparison number `pair` of a step looks at.
  static std::pair<Tensor, Tensor> slots_of(const Tensor& pair, const Tensor& stage, const Tensor& step) {
    const Tensor distance = 1 << step;
    const Tensor low = 2 * pair - (pair & (distance - 1));
    return {low, low ^ where(step + 1 == stage, 2 * distance - 1, distance)};
  }

  void put_in_order(const Buffers& buffers, const Tensor& low, const Tensor& high) const {
    const Tensors a = entry(buffers, low);
    const Tensors b = entry(buffers, high);
    if_(order_.code(b[0]) < order_.code(a[0]), [&] {
      set_entry(buffers, low, b);
      set_entry(buffers, high, a);
    });
  }

  /// A step whose slots lie in different tiles, as a kernel of its own.
  void long_step(const Tensor& stage, const Tensor& step) const {
    const auto body = [&](const Thread& t) {
      const std::pair<Tensor, Tensor> slots = slots_of(t.group * threads + t.thread, stage, step);
      if_(is_real(slots.second), [&] { put_in_order(data_, position(slots.first), position(slots.second)); });
    };
    kernel(floor_divide(slots_, 2 * threads), threads, body, {.name = "bitonic_step", .unchecked = true});
  }

  /// The steps of these stages that stay within a tile, in group memory.
  void short_steps(const Tensor& first_stage, const Tensor& last_stage) const {
    const auto body = [&](const Thread& t) {
      Buffers tile;
      for (const Variable& column : data_) tile.push_back(group_buffer({tile_size}, column.dtype()));
      const Tensor base = t.group * tile_size;
      const Tensor size = minimum(slots_ - base, tile_size).astype(i32);
      const auto each_real_slot = [&](FunctionRef<void(const Tensor&)> visit) {
        for_(t.thread, size, threads, [&](const Tensor& i) { if_(is_real(base + i), [&] { visit(i); }); });
      };

      each_real_slot([&](const Tensor& i) { set_entry(tile, i, entry(data_, position(base + i))); });
      barrier();
      for_(first_stage, last_stage + 1, 1, [&](const Tensor& stage) {
        const Tensor steps = minimum(stage, tile_bits);
        for_(steps, [&](const Tensor& i) {
          for_(t.thread, size >> 1, threads, [&](const Tensor& pair) {
            const std::pair<Tensor, Tensor> slots = slots_of(pair, stage.astype(i32), (steps - 1 - i).astype(i32));
            if_(is_real(base + slots.second), [&] { put_in_order(tile, slots.first, slots.second); });
          });
          barrier();
        });
      });
      each_real_slot([&](const Tensor& i) { set_entry(data_, position(base + i), entry(tile, i)); });
    };
    kernel(ceil_divide(slots_, tile_size), threads, body, {.name = "bitonic_tile", .unchecked = true});
  }

  KeyOrder order_;
  Tensor length_;
  Tensor stages_;
  Tensor row_slots_;
  Tensor slots_;
  Buffers data_;
};

}  // namespace

Tensors bitonic_network(const Tensors& columns, const Rows& rows, const KeyOrder& order) {
  return Network(columns, rows, order).run();
}

}  // namespace tfc::lib
