#pragma once

#include "tfc/dsl.h"

namespace tfc::lib {

/// The rows that offsets cut `total` entries into, inside a trace. Everything here is an expression of the offsets, so
/// equal parts of several Segments merge, and each is computed once a program.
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

  // For each entry.
  Tensor row() const;
  Tensor inside() const;
  /// Its distance from its row's start.
  Tensor step() const;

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
