// Eigenvalues and singular values in three stages. Reflections reduce the matrix to a real band of two diagonals, the
// QR iteration makes that diagonal, and products apply the reflections to its vectors.

#include "stdlib/linalg/algorithms.h"
#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/qr_iteration.h"
#include "stdlib/linalg/reflectors.h"
#include "stdlib/linalg/scalars.h"
#include "stdlib/linalg/team.h"
#include "tfc/arranging.h"

namespace tfc::lib::dense {
namespace {

/// A band that kernels fill.
struct BandBuffers {
  explicit BandBuffers(const Tensor& a)
      : diagonal(variable(zeros({a.size(0), a.size(1)}, real_of(a.dtype())))),
        off_diagonal(variable(diagonal.value())) {}
  Band band() const { return {diagonal, off_diagonal}; }

  Variable diagonal;
  Variable off_diagonal;
};

/// `a == Q T Q^H`. Reflection k + 1 clears column k, and changes the rest of the matrix by `-(w v^H + v w^H)`. That
/// update is put off until the next step multiplies the matrix by its v, so that each step takes one pass over it.
Band tridiagonalize(const Tensor& a, const Reflectors& q) {
  const Dim n = a.size(-1);
  const Variable work = variable(a);
  const Variable image = variable(zeros({a.size(0), n}, a.dtype()));  // The matrix times the latest v.
  const Variable w = variable(image.value());
  const BandBuffers result(a);

  const auto updated = [&](const Team& team, const Tensor& k, const Tensor& i, const Tensor& j) {
    const Tensor& m = team.matrix();
    return work[{m, i, j}] - w[{m, i}] * conj(q.entry(team, k, j)) - q.entry(team, k, i) * conj(w[{m, j}]);
  };
  const auto reflect = [&](const Team& team, const Tensor& k) {
    const Tensor& m = team.matrix();
    const Tensor tau = q.tau(team, k);
    const Tensor energy = team.sum(k, n, real_of(a.dtype()),
                                   [&](const Tensor& i) { return real(conj(q.entry(team, k, i)) * image[{m, i}]); });
    const Tensor correction = 0.5 * squared_magnitude(tau) * energy;
    team.each(k, n, [&](const Tensor& i) { w[{m, i}] = tau * image[{m, i}] - correction * q.entry(team, k, i); });
    barrier();
    team.in_first_thread([&] { result.diagonal[{m, k}] = real(updated(team, k, k, k)); });
    if_(k + 1 < n, [&] {
      const Tensor beta = q.make(team, k + 1, [&](const Tensor& j) { return conj(updated(team, k, k, j)); });
      team.in_first_thread([&] { result.off_diagonal[{m, k}] = beta; });
    });
  };
  const auto multiply = [&](const Team& team, const Tensor& k) {
    const Tensor& m = team.matrix();
    team.each_by_subgroup(k + 1, n, [&](const Tensor& i) {
      const Tensor dot = team.sum_by_lanes(k + 1, n, a.dtype(), [&](const Tensor& j) {
        const Tensor entry = updated(team, k, i, j);
        work[{m, i, j}] = entry;
        return entry * q.entry(team, k + 1, j);
      });
      team.in_first_lane([&] { image[{m, i}] = dot; });
    });
  };
  run_steps("tridiagonalize", a,
            {{"tridiagonal_reflect", Phase::RunsOn::one_group, reflect},
             {"tridiagonal_update", Phase::RunsOn::many_groups, multiply}});
  return result.band();
}

/// `a == Q B P^H`, for square matrices. Q's reflection k clears column k, and P's reflection k + 1 clears row k.
Band bidiagonalize(const Tensor& a, const Reflectors& q, const Reflectors& p) {
  const Dim n = a.size(-1);
  const Variable work = variable(a);
  const Variable amounts = variable(zeros({a.size(0), n}, a.dtype()));  // How much of Q's vector each column loses.
  const BandBuffers result(a);

  const auto reflected = [&](const Team& team, const Tensor& k, const Tensor& i, const Tensor& j) {
    return work[{team.matrix(), i, j}] - q.entry(team, k, i) * amounts[{team.matrix(), j}];
  };
  const auto clear_column = [&](const Team& team, const Tensor& k) {
    const Tensor beta = q.make(team, k, [&](const Tensor& i) -> Tensor { return work[{team.matrix(), i, k}]; });
    team.in_first_thread([&] { result.diagonal[{team.matrix(), k}] = beta; });
  };
  const auto sum_columns = [&](const Team& team, const Tensor& k) {
    const Tensor& m = team.matrix();
    team.each(k + 1, n, [&](const Tensor& j) {
      const Variable dot = variable(zeros({}, a.dtype()));
      for_(k, n, 1, [&](const Tensor& i) { dot += conj(q.entry(team, k, i)) * work[{m, i, j}]; });
      amounts[{m, j}] = conj(q.tau(team, k)) * dot;
    });
  };
  const auto clear_row = [&](const Team& team, const Tensor& k) {
    if_(k + 1 < n, [&] {
      const Tensor beta = p.make(team, k + 1, [&](const Tensor& j) { return conj(reflected(team, k, k, j)); });
      team.in_first_thread([&] { result.off_diagonal[{team.matrix(), k}] = beta; });
    });
  };
  const auto update_rows = [&](const Team& team, const Tensor& k) {
    team.each_by_subgroup(k + 1, n, [&](const Tensor& i) {
      const auto term = [&](const Tensor& j) { return reflected(team, k, i, j) * p.entry(team, k + 1, j); };
      const Tensor amount = p.tau(team, k + 1) * team.sum_by_lanes(k + 1, n, a.dtype(), term);
      team.each_lane(k + 1, n, [&](const Tensor& j) {
        work[{team.matrix(), i, j}] = reflected(team, k, i, j) - amount * conj(p.entry(team, k + 1, j));
      });
    });
  };
  run_steps("bidiagonalize", a,
            {{"bidiagonal_column", Phase::RunsOn::one_group, clear_column},
             {"bidiagonal_sums", Phase::RunsOn::many_groups, sum_columns},
             {"bidiagonal_row", Phase::RunsOn::one_group, clear_row},
             {"bidiagonal_update", Phase::RunsOn::many_groups, update_rows}});
  return result.band();
}

/// For each matrix, a power of two near its largest entry, or NaN if that is not finite.
Tensor scales_of(const Tensor& a) {
  const Tensor largest = reduce(reduce(rough_magnitude(a), 0, maximum), 0, maximum);
  return nan_unless(isfinite(largest), scale_for(largest));
}

/// The spectrum of `a` times `scales`, from that of `a`.
Spectrum scaled_back(Spectrum spectrum, const Tensor& scales) {
  spectrum.values = spectrum.values * as_column(scales);
  for (Tensor* vectors : {&spectrum.u, &spectrum.v})
    if (vectors->defined()) *vectors = nan_unless(isfinite(scales), *vectors);
  return spectrum;
}

Spectrum square_svd(const Tensor& a, Vectors vectors) {
  const Dim n = a.size(-1);
  const Tensor scales = scales_of(a);
  const Reflectors q(a.size(0), n, n, a.dtype());
  const Reflectors p(a.size(0), n, n, a.dtype());
  Spectrum spectrum = bidiagonal_svd(bidiagonalize(a * as_column(as_column(1 / scales)), q, p), vectors);
  if (vectors != Vectors::none) {
    spectrum.u = q.times(spectrum.u);
    spectrum.v = p.times(spectrum.v);
  }
  return scaled_back(spectrum, scales);
}

}  // namespace

Spectrum blocked_eigh(const Tensor& a, Vectors vectors) {
  const Dim n = a.size(-1);
  const Tensor below = tril(a, -1);
  const Tensor whole = where(on_diagonal(n), real(a), below + adjoint(below));
  const Tensor scales = scales_of(whole);
  const Reflectors q(a.size(0), n, n, a.dtype());
  Spectrum spectrum = tridiagonal_eigh(tridiagonalize(whole * as_column(as_column(1 / scales)), q), vectors);
  if (vectors != Vectors::none) spectrum.u = q.times(spectrum.u);
  return scaled_back(spectrum, scales);
}

Spectrum blocked_svd(const Tensor& a, Vectors vectors) {
  if (aspect_of(a) == Aspect::square) return square_svd(a, vectors);
  // A tall matrix has the singular values of its R.
  const Dim n = a.size(-1);
  const auto [q, r] = blocked_qr(a, vectors);
  Spectrum spectrum = square_svd(reshape(rows_of(r, 0, n), {a.size(0), n, n}), vectors);
  if (vectors == Vectors::none) return spectrum;
  spectrum.u = matmul(columns_of(q, 0, n), spectrum.u);
  if (vectors == Vectors::complete) spectrum.u = concat({spectrum.u, columns_of(q, n, none)}, {-1});
  return spectrum;
}

}  // namespace tfc::lib::dense
