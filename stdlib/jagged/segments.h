#pragma once

// stdlib/jagged has the functions of jagged tensors, whose rows have unequal lengths. Like all of stdlib, it may use
// only the public DSL and the rest of stdlib. Most of them work on all rows' values at once, through a Segments.

#include "tfc/dsl.h"

namespace tfc::lib {

/// The rows that offsets cut `total` entries into, inside a trace. It caches nothing: the builder merges equal
/// expressions, so a program computes `row()` only once, however many Segments it has for the same offsets.
class Segments {
 public:
  /// Checks the offsets. With no `total`, it is the last offset.
  static Segments checked(const Tensor& offsets, const Dim& total);
  /// For offsets that `checked` gave.
  Segments(Tensor offsets, Dim total) : offsets_(std::move(offsets)), total_(std::move(total)) {}

  /// i64, and within [0, total] even if the check fails, so that nothing goes out of bounds before that is reported.
  const Tensor& offsets() const { return offsets_; }
  const Dim& total() const { return total_; }
  Dim rows() const { return starts().size(0); }
  Tensor starts() const { return offsets_[slice(none, -1)]; }
  Tensor stops() const { return offsets_[slice(1)]; }
  Tensor lengths() const { return stops() - starts(); }

  // These give a value for each entry. For the offsets [1, 3, 4] and a total of 5:

  /// [-1, 0, 0, 1, 2]
  Tensor row() const;
  /// Whether it lies in any row: [false, true, true, true, false].
  Tensor inside() const;
  /// [_, 0, 1, 0, _]
  Tensor position_in_row() const;

  /// From [rows, ...] to [total, ...], with 0 outside all rows. This and `sum` are each other's gradients.
  Tensor spread(const Tensor& per_row) const;
  // From [total, ...] to [rows, ...].
  Tensor sum(const Tensor& values) const;
  Tensor max(const Tensor& values) const { return extreme(values, true); }
  Tensor min(const Tensor& values) const { return extreme(values, false); }

  Tensor running_sum(const Tensor& values, bool reverse) const;

 private:
  Tensor fold(const Tensor& values, const Scalar& identity, Combiner combine) const;
  Tensor extreme(const Tensor& values, bool greatest) const;

  Tensor offsets_;
  Dim total_;
};

/// Checks that there is an axis of entries, and the offsets against it.
Segments segments_of(const Tensor& values, const Tensor& offsets);

}  // namespace tfc::lib
