#pragma once

// What an optimizer and its checkpoints need in order to work on many ranks.

#include "tfc/module.h"
#include "tfc/transforms.h"

namespace tfc::lib {

/// Gives every rank the parameters and buffers of rank 0.
void copy_from_first_rank(const Parameters& parameters);

/// The sum of all ranks' row gradients, as their entries end to end. Ranks may have different numbers of rows, so each
/// is padded to the longest with the row `table_length`, which scatters drop.
RowGradient sum_over_ranks(const RowGradient& gradient, const Dim& table_length);

/// A tensor's elements, in order, as an equal *shard* for each rank. Zeros fill the last ones up.
struct Sharding {
  /// Shards are vectors, unless they must have whole rows.
  static Sharding of(const std::vector<int64_t>& whole, bool keeps_rows);

  /// All shards, joined along axis 0, as `reduce_scatter` takes them.
  Tensor padded(const Tensor& x) const;
  /// The reverse, for what `all_gather` gives.
  Tensor unpadded(const Tensor& all) const;
  Tensor own_shard(const Tensor& x) const;
  /// For shards of whole rows: the rows' places in this rank's, and the shard's length for those that it lacks.
  Tensor own_rows(const Tensor& rows) const;

  std::vector<int64_t> whole;  ///< The tensor's shape.
  std::vector<int64_t> shard;  ///< Each shard's shape.
};

}  // namespace tfc::lib
