#include "compiler/schedule/chain/column_values.h"

#include "compiler/schedule/product/product.h"

namespace tfc::compiler {

using namespace ir;

ColumnValues::ColumnValues(ElementEmitter& e, const ChainLayout& layout, const ChainTile& tile, int64_t columns)
    : e_(e), layout_(layout), tile_(tile), columns_(columns) {
  for (Value v : layout.costly_column_values)
    buffers_.push_back(e.new_buffer(Op::group_buffer, e.graph.dtype(v), 2 * columns));
}

int64_t ColumnValues::group_bytes(const Problem& problem, int64_t columns) {
  int64_t bytes = 0;
  for (Value v : problem.chain->costly_column_values)
    bytes += round_up(2 * columns * size_of(problem.graph.dtype(v)), 16);
  return bytes;
}

Points ColumnValues::own_columns() const {
  Points all;
  for (int64_t first = 0; first < columns_; first += e_.kernel().group_size)
    all.push_back(e_.bounded(first + e_.thread(), columns_));
  return all;
}

Values ColumnValues::fetch(const Size& start) const {
  if (buffers_.empty()) return {};
  Values fetched;
  for (const Point& own : own_columns()) {
    const Size position = tile_.member * layout_.rows * layout_.columns + tile_.column(start + own.index).index;
    for (Value v : layout_.costly_column_values) fetched.push_back(e_.at(v, position));
  }
  return fetched;
}

void ColumnValues::store(const Size& slot, const Values& fetched) const {
  if (buffers_.empty()) return;
  size_t next = 0;
  for (const Point& own : own_columns())
    for (const Buffer& buffer : buffers_) e_.store(buffer, {slot * columns_ + own.index, own.mask}, fetched[next++]);
}

void ColumnValues::provide(ChainRows& rows, const Size& slot, const std::vector<ChainRows::Cell>& cells) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    std::unordered_map<Size, Value, SizeHash> loaded;
    Values elements;
    for (const ChainRows::Cell& cell : cells) {
      const auto [entry, is_new] = loaded.try_emplace(cell.column);
      if (is_new) entry->second = e_.load(buffers_[i], slot * columns_ + cell.column);
      elements.push_back(entry->second);
    }
    rows.provide(layout_.costly_column_values[i], elements);
  }
}

}  // namespace tfc::compiler
