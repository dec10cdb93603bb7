#pragma once

// Offsets cut an axis into segments, such as the rows of a jagged tensor. One segment may hold most of the entries, so
// a reduction over segments is cut wherever a block of entries starts, and a second one combines the pieces. With
// offsets 0, 3, 10 and blocks of 4:
//
//   y = reduce(x, ranges 0:3, 3:10)     ->     p = reduce(x, ranges 0:3, 3:4, 4:8, 8:10)
//                                              y = reduce(p, ranges 0:1, 1:4)
//
// Where most segments are short, that would cost more than the reduction. Then only those that are longer than a block
// are cut, and the others are reduced once, with the work on their results:
//
//                                              p = reduce(x, ranges 0:0, 3:8, 8:10)       a piece for each block
//                                              t = reduce(p, ranges 0:1, 1:3, 3:3)
//                                              y = select(is_long, t[first block], reduce(x, ranges 0:3, 3:3))
//
// `segment_ids` becomes a search of the offsets, or a running count of them.

#include <optional>

#include "compiler/ir/builder.h"
#include "compiler/target.h"

namespace tfc::ir {

/// The ranges of a reduce that are the segments of one vector of offsets.
struct Segments {
  /// Nothing for other ranges, nor if `vmap` has given each slice its own offsets.
  static std::optional<Segments> of(const Graph& graph, const Node& reduce);

  /// An input, which is the same for all segments, with another number of them.
  Value with_count(Builder& builder, Value input, const Size& count) const;

  Value offsets;
  int axis;  ///< Of the result.
};

bool has_segments(const Graph& graph);
Graph lower_segments(const Graph& graph, const compiler::TargetInfo& target);

}  // namespace tfc::ir
