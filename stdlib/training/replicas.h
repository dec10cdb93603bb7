#pragma once

// What an optimizer and its checkpoints need in order to work on many ranks.

#include "tfc/module.h"
#include "tfc/transforms.h"

namespace tfc::lib {

/// Gives every rank the parameters and buffers of rank 0.
void copy_from_first_rank(const Parameters& parameters);

/// The sum over the ranks of gradients that each give for their own rows, which may be any number.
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

  std::vector<int64_t> whole, shard;
};

}  // namespace tfc::lib
