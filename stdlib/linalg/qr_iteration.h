#pragma once

// The shifted QR iteration, which makes a real tridiagonal or bidiagonal matrix diagonal by plane rotations.

#include "stdlib/linalg/algorithms.h"

namespace tfc::lib::dense {

/// A batch of matrices with two diagonals, each [batch, n]. `off_diagonal[k]` joins k and k + 1, so its last entry is
/// 0. They must come from matrices whose largest entries are about 1.
struct Band {
  Tensor diagonal;
  Tensor off_diagonal;
};

/// Of the symmetric matrix that has `off_diagonal` on both sides. The values ascend.
Spectrum tridiagonal_eigh(const Band& band, Vectors vectors);
/// Of the matrix that has `off_diagonal` above its diagonal. The values descend.
Spectrum bidiagonal_svd(const Band& band, Vectors vectors);

}  // namespace tfc::lib::dense
