#include "compiler/schedule/tile_copy.h"

#include "compiler/schedule/sweep.h"

namespace tfc::compiler {

using namespace ir;

namespace {

/// Element (i, lane) becomes element (lane, i).
Values transposed(ElementEmitter& e, Values rows) {
  const Value lane = e.number(e.thread(), i32);
  for (int distance = 1; distance < e.lanes(); distance *= 2) {
    const Value bit = e.b.integer(i32, distance), partner = e.b.apply(Op::bit_xor, lane, bit);
    const Value is_upper = e.b.apply(Op::lt, partner, lane);
    for (int i = 0; i < e.lanes(); ++i) {
      if (i & distance) continue;
      const Value low = rows[i], high = rows[i + distance];
      rows[i] = e.b.select(is_upper, e.shuffle(high, partner), low);
      rows[i + distance] = e.b.select(is_upper, high, e.shuffle(low, partner));
    }
  }
  return rows;
}

/// Calls `body` on what each lane reads, and on where the first lane's element goes. Both count from the tile's start.
void for_each_vector(ElementEmitter& e, const Size& count, int width, const std::optional<Runs>& runs,
                     FunctionRef<void(const Size&, const Size&)> body) {
  const int64_t lanes = e.lanes();
  const Size lane = e.thread(), blocks = ceil_div(count, lanes * width);
  if (!runs) {
    for_each(e, blocks, [&](const Size& block) {
      for (int k = 0; k < width; ++k) body((block * width + k) * lanes + lane, (block * width + k) * lanes);
    });
    return;
  }
  const Size& length = runs->length;
  const Size end = runs->first + blocks * (lanes * width), first_run = floor_div(runs->first, length);
  for_each(e, ceil_div(end, length) - first_run, [&](const Size& i) {
    const Size start = (first_run + i) * length;
    const Size from = e.index_here(max(runs->first - start, 0), length), to = min(end - start, length);
    const Size run = e.bounded(first_run + i, floor_div(runs->extent, length)).index;
    for_each(e, ceil_div(to - from, lanes), [&](const Size& j) {
      const Size place = e.bounded(from + j * lanes + lane, length).index;
      body(run * length + place - runs->first, start + from + j * lanes - runs->first);
    });
  });
}

}  // namespace

void copy_tile(ElementEmitter& e, const TileCopy& tile, FunctionRef<Value(const Size&, const Size&)> read,
               FunctionRef<void(const Size&, const Size&, Value)> write) {
  const int64_t lanes = e.lanes();
  const Size lane = e.thread();
  if (!tile.transposes) {
    for_each(e, tile.rows, [&](const Size& row) {
      for_each_vector(e, tile.columns, tile.width, tile.runs,
                      [&](const Size& column, const Size& place) { write(row, place + lane, read(row, column)); });
    });
    return;
  }
  for_each(e, ceil_div(tile.columns, lanes * tile.width) * tile.width, [&](const Size& j) {
    for_each_vector(e, tile.rows, 1, tile.runs, [&](const Size& row, const Size& place) {
      Values vectors;
      for (int k = 0; k < lanes; ++k) vectors.push_back(read(row, j * lanes + k));
      vectors = transposed(e, vectors);
      for (int k = 0; k < lanes; ++k) write(place + k, j * lanes + lane, vectors[k]);
    });
  });
}

}  // namespace tfc::compiler
