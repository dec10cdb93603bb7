#include "compiler/ir/node_table.h"

#include <algorithm>
#include <utility>

namespace tfc::ir {

Value NodeTable::find_or_add(uint64_t hash, Value fresh, FunctionRef<Match(Value)> compare) {
  if (2 * count_ >= entries_.size()) grow();
  const Entry added{static_cast<uint32_t>(hash >> 32), fresh};
  Entry* gone = nullptr;
  size_t place = added.hash & (entries_.size() - 1);
  for (; entries_[place].node != no_value; place = next(place)) {
    if (entries_[place].hash != added.hash) continue;
    const Match match = compare(entries_[place].node);
    if (match == Match::same) return entries_[place].node;
    if (match == Match::gone) gone = &entries_[place];
  }
  if (!gone) ++count_;
  (gone ? *gone : entries_[place]) = added;
  return no_value;
}

void NodeTable::grow() {
  for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(std::max<size_t>(2 * entries_.size(), 256)))) {
    if (entry.node == no_value) continue;
    size_t place = entry.hash & (entries_.size() - 1);
    while (entries_[place].node != no_value) place = next(place);
    entries_[place] = entry;
  }
}

}  // namespace tfc::ir
