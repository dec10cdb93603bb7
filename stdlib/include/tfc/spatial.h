#pragma once

#include "tfc/jagged.h"

namespace tfc::spatial {

struct NeighbourOptions {
  /// Makes space periodic, with this length along every axis, or with one for each. An axis of infinite length is open.
  Tensor box{};
};

/// For each of the points, [n, d] with d from 1 to 3, the i64 indices of the others that are at most `radius` away.
/// Their order within a row is not specified, but is the same on every device. Their number is read from the device.
Jagged neighbours(const Operand& points, const Scalar& radius, const NeighbourOptions& options = {});

}  // namespace tfc::spatial
