#include "compiler/schedule/row_memo.h"

#include <algorithm>

namespace tfc::compiler {

using namespace ir;

RowMemo::RowMemo(ElementEmitter& emitter, const Cluster& cluster) : e_(emitter), cluster_(cluster) {
  constexpr int64_t longest_row = 1 << 12;
  constexpr size_t most_entries = 4;
  if (cluster.columns.range().max > longest_row) return;
  for (int phase = 0; phase < cluster.phases(); ++phase) {
    std::unordered_set<Value> seen;
    for (const Item& item : cluster.items) {
      const Node& node = e_.graph[item.op];
      if (item.phase != phase || item.level != Item::Level::element) continue;
      for (Value x : node.op == Op::reduce ? node.args : Values{item.op}) collect(x, phase, seen);
    }
  }
  std::erase_if(entries_, [](const Entry& entry) { return entry.first_phase == entry.last_phase; });
  if (entries_.size() > most_entries) entries_.clear();
  for (Entry& entry : entries_)
    entry.memory =
        e_.new_buffer(Op::group_buffer, e_.graph.dtype(entry.value), std::max<int64_t>(cluster.columns.range().max, 1));
}

/// Follows the ops that keep an element's position.
void RowMemo::collect(Value v, int phase, std::unordered_set<Value>& seen) {
  constexpr int least_cost = 8;
  const Node& node = e_.graph[v];
  const bool is_loaded = e_.context.placement.loaded[v] && std::ranges::count(cluster_.items, v, &Item::op) == 0;
  const bool keeps_position = is_elementwise(node.op) || node.op == Op::reshape;
  if (!keeps_position || is_loaded || node.type.numel() != cluster_.rows * cluster_.columns) return;
  if (!seen.insert(v).second) return;
  if (info(node.op).cost < least_cost) {
    for (Value x : node.args) collect(x, phase, seen);
  } else if (const auto found = std::ranges::find(entries_, v, &Entry::value); found != entries_.end()) {
    found->last_phase = phase;
  } else {
    entries_.push_back({v, phase, phase});
  }
}

void RowMemo::visit(int phase, const Point& row, const Points& columns) {
  const auto position = [&](const Point& column) { return row.index * cluster_.columns + column.index; };
  for (const Entry& entry : entries_)
    if (entry.first_phase < phase && phase <= entry.last_phase)
      for (const Point& column : columns)
        e_.provide(entry.value, position(column), e_.load(entry.memory, column.index, column.mask));
  for (const Entry& entry : entries_) {
    if (entry.first_phase != phase) continue;
    Values values;
    for (const Point& column : columns) values.push_back(e_.at(entry.value, position(column)));
    for (size_t i = 0; i < columns.size(); ++i) e_.store(entry.memory, columns[i], values[i]);
  }
}

}  // namespace tfc::compiler
