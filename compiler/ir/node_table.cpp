#include "compiler/ir/node_table.h"

#include <algorithm>
#include <utility>

namespace tfc::ir {

Value NodeTable::find_or_add(uint64_t hash, Value fresh, FunctionRef<Match(Value)> compare) {
  if (2 * count_ >= entries_.size()) grow();
  const Entry added{static_cast<uint32_t>(hash >> 32), fresh};
  Entry* gone = nullptr;
  size_t slot = added.hash & (entries_.size() - 1);
  for (; entries_[slot].node != no_value; slot = next(slot)) {
    if (entries_[slot].hash != added.hash) continue;
    const Match match = compare(entries_[slot].node);
    if (match == Match::same) return entries_[slot].node;
    if (match == Match::gone) gone = &entries_[slot];
  }
  if (gone) {
    *gone = added;
  } else {
    entries_[slot] = added;
    ++count_;
  }
  return no_value;
}

void NodeTable::grow() {
  constexpr size_t fewest_entries = 256;
  const size_t capacity = std::max(2 * entries_.size(), fewest_entries);
  const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(capacity));
  for (const Entry& entry : old) {
    if (entry.node == no_value) continue;
    size_t slot = entry.hash & (entries_.size() - 1);
    while (entries_[slot].node != no_value) slot = next(slot);
    entries_[slot] = entry;
  }
}

}  // namespace tfc::ir
