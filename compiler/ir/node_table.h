#pragma once

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// Finds a builder's nodes by their hashes. It is one flat array, since in a large graph each pointer that a look-up
/// follows is a miss in the cache.
class NodeTable {
 public:
  enum class Match : uint8_t {
    different,
    same,
    gone,  ///< Its region is closed, so its place may be taken.
  };

  /// The node with this hash that is the same, or else no_value, after which `fresh` has that hash.
  Value find_or_add(uint64_t hash, Value fresh, FunctionRef<Match(Value)> compare);

 private:
  struct Entry {
    uint32_t hash = 0;
    Value node = no_value;
  };

  size_t next(size_t place) const { return (place + 1) & (entries_.size() - 1); }
  void grow();

  std::vector<Entry> entries_;
  size_t count_ = 0;
};

}  // namespace tfc::ir
