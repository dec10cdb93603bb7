#pragma once

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// The hash table by which a Builder finds equal nodes. It uses open addressing in one flat array, since in a large
/// graph each pointer that a look-up follows is a cache miss.
class NodeTable {
 public:
  enum class Match : uint8_t {
    different,
    same,
    gone,  ///< The node's region is closed, so its entry may be reused.
  };

  /// Returns the node with this hash that `compare` finds the same. If there is none, enters `fresh` and returns
  /// no_value.
  Value find_or_add(uint64_t hash, Value fresh, FunctionRef<Match(Value)> compare);

 private:
  struct Entry {
    uint32_t hash = 0;
    Value node = no_value;
  };

  size_t next(size_t slot) const { return (slot + 1) & (entries_.size() - 1); }
  void grow();

  std::vector<Entry> entries_;
  size_t count_ = 0;
};

}  // namespace tfc::ir
