#include "compiler/sim/memory.h"

#include <algorithm>
#include <bit>

namespace tfc::sim {

Block& Heap::add(void* data, size_t bytes) {
  Block& block = blocks_[reinterpret_cast<uint64_t>(data)];
  block = {static_cast<std::byte*>(data), static_cast<int64_t>(bytes), std::vector<uint8_t>(bytes)};
  return block;
}

Block* Heap::find(uint64_t address) {
  auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return nullptr;
  auto& [start, block] = *--after;
  return address - start <= static_cast<uint64_t>(block.bytes) ? &block : nullptr;
}

void History::clear() {
  for (auto& page : pages_)
    if (page) std::fill_n(page.get(), page_cells, Cell{});
}

void History::refine(int bytes) {
  History finer;
  finer.shift_ = std::countr_zero(static_cast<unsigned>(bytes));
  for (size_t page = 0; page < pages_.size(); ++page) {
    if (!pages_[page]) continue;
    const auto first = static_cast<int64_t>(page * page_cells) << shift_;
    for (int64_t byte = first; byte < first + (page_cells << shift_); byte += bytes) finer.at(byte) = at(byte);
  }
  *this = std::move(finer);
}

}  // namespace tfc::sim
