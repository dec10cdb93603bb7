#pragma once

// The simulated device's memory, and what is known about each byte of it.

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "compiler/sim/ordering.h"

namespace tfc::sim {

/// What fills memory that nothing has written yet.
inline constexpr uint8_t poison_byte = 0xcd;

/// One allocation.
struct Block {
  std::byte* data = nullptr;
  int64_t bytes = 0;
  std::vector<uint8_t> written;  ///< For each byte.
};

/// The live allocations, by address.
class Heap {
 public:
  Block& add(void* data, size_t bytes);
  void remove(void* data) { blocks_.erase(reinterpret_cast<uint64_t>(data)); }
  /// The block that holds the address or ends at it, or null.
  Block* find(uint64_t address);

 private:
  std::map<uint64_t, Block> blocks_;
};

/// The time of a write by a copy that nothing has waited for yet.
inline constexpr Time in_flight = ~Time{0};

/// One access by one thread.
struct Touch {
  Time time = 0;  ///< 0 for none.
  ThreadId thread = 0;
  int32_t instruction : 31 = 0;
  uint32_t is_atomic : 1 = 0;
};

/// The shadow state of one element: the accesses that a later one could race with. Only two reads are kept, so a race
/// may be missed, but none is reported falsely.
struct Cell {
  Touch write;
  Touch reads[2];
};

/// A block's cells during one launch. Each covers as many bytes as the narrowest element so far.
class History {
 public:
  /// To be called before the cells of an element of `bytes` are asked for.
  void admit(int bytes) {
    if (bytes < cell_bytes()) refine(bytes);
  }
  int cell_bytes() const { return 1 << shift_; }
  Cell& at(int64_t byte);
  /// Keeps its memory.
  void clear();

 private:
  static constexpr int page_cells = 256;

  void refine(int bytes);

  int shift_ = 3;  ///< A cell covers 2^shift_ bytes.
  std::vector<std::unique_ptr<Cell[]>> pages_;
};

inline Cell& History::at(int64_t byte) {
  const auto cell = static_cast<size_t>(byte >> shift_);
  if (cell / page_cells >= pages_.size()) pages_.resize(cell / page_cells + 1);
  auto& page = pages_[cell / page_cells];
  if (!page) page = std::make_unique<Cell[]>(page_cells);
  return page[cell % page_cells];
}

}  // namespace tfc::sim
