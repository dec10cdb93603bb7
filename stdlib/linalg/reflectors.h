#pragma once

// Householder reflections in memory: a team makes them one by one, and products apply them a panel at a time.

#include "stdlib/linalg/team.h"

namespace tfc::lib::dense {

/// For each matrix of a batch, `Q = H[0] H[1] ...` with `H[k] = I - taus[k] v v^H`. Its v is row k of `vectors`, which
/// has zeros before entry k.
class Reflectors {
 public:
  /// All are the identity at first.
  Reflectors(const Dim& batch, const Dim& count, const Dim& length, DType dtype);

  /// In a kernel: makes reflection k from the entries `x(k)`, `x(k + 1)` and so on, and gives the one that remains of
  /// them. All threads of the group must call it. They wait for each other at its end.
  Tensor make(const Team& team, const Tensor& k, FunctionRef<Tensor(const Tensor&)> x) const;
  Tensor entry(const Team& team, const Tensor& k, const Tensor& i) const { return vectors_[{team.matrix(), k, i}]; }
  Tensor tau(const Team& team, const Tensor& k) const { return taus_[{team.matrix(), k}]; }

  /// Multiplies the columns of `x` from `left` on by the product of the panel's reflections, or by its adjoint.
  enum class Form : bool { plain, adjoint };
  void apply(const Panel& panel, Form form, const Variable& x, const Tensor& left) const;
  /// `Q @ x`
  Tensor times(const Tensor& x) const;
  Tensor first_columns(const Dim& count) const;

 private:
  Variable vectors_;
  Variable taus_;
};

}  // namespace tfc::lib::dense
