#include "compiler/schedule/product/matrix_operand.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "compiler/ir/tile_ops.h"
#include "runtime/device/driver.h"

namespace tfc::compiler {

using namespace ir;

namespace {

constexpr int64_t chunks_per_line = line_words / chunk_words;
/// A thread that packs writes a whole sector.
constexpr int64_t packed_words_each = 8;
constexpr int packing_threads = 256;

}  // namespace

Size swizzled_chunk(ElementEmitter& e, const Size& line, const Size& chunk) {
  const Value place = e.b.apply(Op::bit_xor, e.number(chunk, i32), e.number(mod(line, chunks_per_line), i32));
  return line * line_words + e.symbol(place, {0, chunks_per_line - 1}) * chunk_words;
}

MatrixOperand::MatrixOperand(const Problem& problem, const OperandLayout& layout, DType fields, bool is_packed)
    : problem_(problem), layout_(layout), fields_(fields), is_packed_(is_packed) {
  const Sizes& shape = problem.graph.shape(layout.value);
  batch_ = packed_batch_ = head(shape, shape.size() - 2);
  extent_ = layout.is_left ? shape[batch_.size()] : shape.back();
  depth_ = layout.is_left ? shape.back() : shape[batch_.size()];
  const Sizes strides = view_chain(problem.graph, layout.value).view.strides;
  for (size_t axis = 0; axis < batch_.size(); ++axis)
    if (strides[axis] == 0 && batch_[axis].range().min > 0) packed_batch_[axis] = 1;
}

bool MatrixOperand::is_worth_trying() const {
  if (!is_packed_) return !needs_transpose();
  const bool is_copied_as_it_is = layout_.comes_in_chunks && layout_.exact_dtype == fields_;
  return needs_transpose() || (!is_copied_as_it_is && windows_behind(problem_.graph, layout_.value) == no_value);
}

Size MatrixOperand::packed_pitch() const {
  return ceil_div(line_length(), packed_words_each * per_word()) * packed_words_each;
}

std::vector<MatrixOperand::MapAxis> MatrixOperand::map_axes() const {
  const size_t rank = batch_.size();
  Sizes strides = dense_strides(joined(packed_batch_, {line_count(), packed_pitch() * per_word()}));
  if (!is_packed_) {
    strides = layout_.stored->view.strides;
    if (!layout_.is_row_major) std::swap(strides[rank], strides[rank + 1]);
  }
  std::vector<MapAxis> axes{{line_length(), 1}, {line_count(), strides[rank]}};
  for (size_t axis = rank; axis-- > 0;)
    if (packed_batch_[axis] != 1 && strides[axis] != 0) axes.push_back({batch_[axis], strides[axis], axis});
  return axes;
}

bool MatrixOperand::has_map() const {
  const int64_t per_chunk = chunk_words * per_word();
  if (!is_packed_) {
    const std::optional<ViewChain>& stored = layout_.stored;
    if (!stored || problem_.graph.dtype(stored->source) != fields_ || !divides(per_chunk, stored->view.offset))
      return false;
    if (const Parameter* parameter = problem_.context.parameter(stored->source); parameter && !parameter->is_aligned)
      return false;
  }
  const std::vector<MapAxis> axes = map_axes();
  // A copy's coordinates are i32, and its tile may reach past the end of the tensor.
  constexpr int64_t longest_axis = 1 << 30;
  const auto is_short = [](const MapAxis& axis) { return axis.extent.range().max <= longest_axis; };
  const auto is_aligned = [&](const MapAxis& axis) {
    return divides(per_chunk, axis.stride) && axis.stride != 0 && axis.stride.range().min >= 0;
  };
  return axes.size() <= rt::TensorMap::most_axes && std::ranges::all_of(axes, is_short) &&
         std::all_of(axes.begin() + 1, axes.end(), is_aligned);
}

double MatrixOperand::chunk_instructions() const {
  // The instructions for an address, and those that finding a place in a convolution's window adds.
  constexpr double address = 6, window = 8;
  const double placing = address + (layout_.run ? window : 0);
  if (!passes_registers()) return placing;
  const double each = layout_.instructions + (layout_.run && !layout_.comes_in_chunks ? window : 0);
  return placing + static_cast<double>(chunk_words * per_word()) * each;
}

Values MatrixOperand::elements(ElementEmitter& e, const Size& member, const Size& line, const Size& first,
                               int64_t count) const {
  Values all;
  for (int64_t i = 0; i < count; ++i)
    all.push_back(is_depth_major() ? operand_element(e, layout_, member, line, first + i, fields_)
                                   : operand_element(e, layout_, member, first + i, line, fields_));
  return all;
}

Usage MatrixOperand::packing_usage() const {
  const double words = problem_.pattern.number(packed_words());
  const auto each = static_cast<double>(packed_words_each * per_word());
  const double source_bytes = static_cast<double>(per_word()) * size_of(layout_.exact_dtype);
  return {.groups = std::ceil(words / (packing_threads * packed_words_each)),
          .threads = packing_threads,
          .registers = each,
          .bytes = words * (4 + source_bytes),
          .code = each * layout_.instructions,
          .instructions = each * (layout_.instructions + 3),
          .chains = 4,
          .transactions = 2 * each,
          .waits = 1};
}

Launch MatrixOperand::pack() const {
  ElementEmitter e(problem_.context, packing_threads);
  const Buffer packed = e.scratch(u32, packed_words());
  // Neighbouring threads read neighbours. Where those belong to different lines, each thread writes a whole sector.
  const bool transposes = needs_transpose();
  const Size per_line = floor_div(packed_pitch(), packed_words_each), members = product(packed_batch_);
  const Size all = members * line_count() * per_line, groups = ceil_div(all, packing_threads);
  const Point own = e.bounded(e.group(groups) * packing_threads + e.thread(), all);
  const Sizes index = unflatten(
      own.index, transposes ? Sizes{members, per_line, line_count()} : Sizes{members, line_count(), per_line});
  const Size &line = index[transposes ? 2 : 1], &place = index[transposes ? 1 : 2];
  const Size member = flatten(unflatten(index[0], packed_batch_), batch_);

  std::vector<std::pair<Size, Value>> words;
  for (int64_t i = 0; i < packed_words_each; ++i) {
    const Size word = transposes ? place * packed_words_each + i : place + per_line * i;
    words.emplace_back(word, packed_word(e.b, elements(e, member, line, word * per_word(), per_word())));
  }
  for (const auto& [word, value] : words)
    e.store(packed, {(index[0] * line_count() + line) * packed_pitch() + word, own.mask}, value);
  Launch launch = e.finish(groups, fmt::format("packing: a product's {} operand", layout_.is_left ? "left" : "right"));
  launch.bytes = packed_words() * 8;
  return launch;
}

void MatrixOperand::bind(ElementEmitter& e, int scratch, int64_t lines, bool by_map) {
  lines_ = lines;
  const KernelArgument source =
      is_packed_ ? KernelArgument{KernelArgument::Kind::inherited, scratch}
                 : KernelArgument{KernelArgument::Kind::tensor, by_map ? layout_.stored->source : no_value};
  if (!by_map) {
    if (is_packed_) packed_ = {e.argument(source, Type::buffer(u32)), packed_words()};
    return;
  }
  const int64_t bytes = size_of(fields_);
  TensorMapArgument map{source, is_packed_ ? 0 : layout_.stored->view.offset * bytes, bytes,
                        is_depth_major() ? lines : panel_lines};
  for (const MapAxis& axis : map_axes()) {
    map.extents.push_back(axis.extent);
    map.strides.push_back(axis.stride * bytes);
  }
  map_ = e.tensor_map(std::move(map));
}

/// The elements of a line's chunk with this number, or its words if they are packed.
Values MatrixOperand::chunk(ElementEmitter& e, const Size& member, const Size& line, const Size& number) const {
  const int64_t count = chunk_words * per_word();
  if (!is_packed_) return elements(e, member, line, in_runs(e, layout_, number, count) * count, count);
  Sizes index = unflatten(member, batch_);
  for (size_t axis = 0; axis < index.size(); ++axis)
    if (packed_batch_[axis] == 1) index[axis] = 0;
  const Point across = e.bounded(line, line_count());
  const Point along = e.bounded(number, floor_div(packed_pitch(), chunk_words));
  const Size start = (flatten(index, packed_batch_) * line_count() + across.index) * packed_pitch();
  Values words;
  for (int64_t i = 0; i < chunk_words; ++i)
    words.push_back(e.load(packed_, start + along.index * chunk_words + i, e.both(across.mask, along.mask)));
  return words;
}

void MatrixOperand::copy_by_threads(ElementEmitter& e, const Tile& tile, const Size& thread, int threads) const {
  // What passes through registers is stored a few chunks at a time, so that their loads are in flight together.
  const size_t most_waiting = layout_.comes_in_chunks ? 8 : 4;
  std::vector<std::pair<Size, Values>> waiting;
  const auto store_waiting = [&] {
    for (const auto& [place, values] : std::exchange(waiting, {})) {
      const size_t each = values.size() / chunk_words;
      Values words;
      for (int64_t i = 0; i < chunk_words; ++i) words.push_back(packed_word(e.b, part(values, i * each, each)));
      for (int64_t i = 0; i < chunk_words; ++i) e.store(tile.ring, {place + i, no_value}, words[i]);
    }
  };

  const auto [own_line, own_chunk] = CopyingThread(e, thread, threads, chunks_per_line);
  for (int64_t line = 0; line < lines_; line += threads / chunks_per_line) {
    const Size place = tile.start + swizzled_chunk(e, own_line, own_chunk) + line * line_words;
    const int64_t in_panel = line % panel_lines;
    Size index = tile.first_index + own_line + line;
    if (tile.limit) index = e.trusted(index, extent_, e.less(index, *tile.limit)).index;
    Values values;
    if (is_depth_major()) {
      values = chunk(e, tile.member, index, tile.step * chunks_per_line + own_chunk);
    } else {
      // A line is one place along the depth, and each panel has the next 64 rows or columns.
      const Size depth = tile.step * panel_lines + own_line + in_panel;
      const Size first_chunk = floor_div(tile.first_index + (line - in_panel), chunk_words * per_word());
      values = chunk(e, tile.member, depth, first_chunk + own_chunk);
    }
    if (const std::optional<Access> from = as_chunk(e.b.graph(), values)) {
      e.b.add({Op::copy_async,
               Type::nothing(),
               {tile.ring.value, e.number(place, i32), from->mask, from->buffer, from->index},
               {from->offset}});
      continue;
    }
    waiting.emplace_back(place, values);
    if (waiting.size() == most_waiting) store_waiting();
  }
  store_waiting();
}

void MatrixOperand::copy_by_map(ElementEmitter& e, const Tile& tile, Value mask, const Buffer& mbarriers,
                                const Size& which) const {
  const Sizes member = unflatten(tile.member, batch_);
  const Size depth = tile.step * line_words * per_word();
  const int64_t box = is_depth_major() ? lines_ : panel_lines;
  for (int64_t line = 0; line < lines_; line += box) {
    Sizes corner = is_depth_major() ? Sizes{depth, tile.first_index} : Sizes{tile.first_index + line, depth};
    for (const MapAxis& axis : tail(map_axes(), 2)) corner.push_back(member[axis.batch_axis]);
    Values operands{tile.ring.value,     e.number(tile.start + line * line_words, i32), mask, map_, mbarriers.value,
                    e.number(which, i32)};
    for (const Size& coordinate : corner) operands.push_back(e.number(coordinate, i32));
    e.b.add({Op::tensor_copy, Type::nothing(), std::move(operands), {box}});
  }
}

}  // namespace tfc::compiler
