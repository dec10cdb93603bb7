#include "compiler/schedule/tile_copy.h"

#include "compiler/schedule/sweep.h"

namespace tfc::compiler {

using namespace ir;

namespace {

/// Element (i, lane) becomes element (lane, i).
Values transposed(Evaluator& e, Values rows) {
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

}  // namespace

void copy_tile(Evaluator& e, const TileCopy& tile, FunctionRef<Value(const Size&, const Size&)> read,
               FunctionRef<void(const Size&, const Size&, Value)> write) {
  const int64_t lanes = e.lanes();
  const Size lane = e.thread(), blocks = ceil_div(tile.columns, lanes * tile.width);
  if (tile.transposes) {
    for_each(e, blocks * tile.width, [&](const Size& j) {
      for_each(e, ceil_div(tile.rows, lanes), [&](const Size& i) {
        Values vectors;
        for (int k = 0; k < lanes; ++k) vectors.push_back(read(i * lanes + lane, j * lanes + k));
        vectors = transposed(e, vectors);
        for (int k = 0; k < lanes; ++k) write(i * lanes + k, j * lanes + lane, vectors[k]);
      });
    });
    return;
  }
  const auto copy = [&](const Size& row, const Size& block) {
    for (int k = 0; k < tile.width; ++k) {
      const Size column = (block * tile.width + k) * lanes + lane;
      write(row, column, read(row, column));
    }
  };
  for_each(e, tile.columns_first ? blocks : tile.rows, [&](const Size& outer) {
    for_each(e, tile.columns_first ? tile.rows : blocks,
             [&](const Size& inner) { tile.columns_first ? copy(inner, outer) : copy(outer, inner); });
  });
}

}  // namespace tfc::compiler
