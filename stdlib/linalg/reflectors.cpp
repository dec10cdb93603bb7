#include "stdlib/linalg/reflectors.h"

#include "stdlib/linalg/algorithms.h"
#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/scalars.h"
#include "tfc/arranging.h"

namespace tfc::lib::dense {
namespace {

/// Subtracts `change` from the last rows and columns of `x`, in place. Assigning the difference to a slice would first
/// copy that slice.
void subtract_from_corner(const Variable& x, const Tensor& change) {
  const Dim rows = change.size(1);
  const Dim columns = change.size(2);
  const TeamShape groups = groups_for_rows(rows);
  launch_teams("subtract_corner", x.size(0), groups.size, groups.parts, [&](const Team& team) {
    const Tensor& m = team.matrix();
    team.each_by_subgroup(0, rows, [&](const Tensor& i) {
      team.each_lane(0, columns, [&](const Tensor& j) {
        x[{m, x.size(1) - rows + i, x.size(2) - columns + j}] -= change[{m, i, j}];
      });
    });
  });
}

}  // namespace

Reflectors::Reflectors(const Dim& batch, const Dim& count, const Dim& length, DType dtype)
    : vectors_(variable(zeros({batch, count, length}, dtype))), taus_(variable(zeros({batch, count}, dtype))) {}

Tensor Reflectors::make(const Team& team, const Tensor& k, FunctionRef<Tensor(const Tensor&)> x) const {
  const Dim length = vectors_.size(2);
  const Tensor rest =
      team.sum(k + 1, length, real_of(vectors_.dtype()), [&](const Tensor& i) { return squared_magnitude(x(i)); });
  const Reflection reflection(x(k), rest);
  team.each(k, length,
            [&](const Tensor& i) { vectors_[{team.matrix(), k, i}] = where(i == k, 1, x(i) * reflection.factor); });
  team.in_first_thread([&] { taus_[{team.matrix(), k}] = reflection.tau; });
  barrier();
  return reflection.beta;
}

/// With the vectors as the columns of V, the panel's product is `I - V T V^H`. The triangle T is the inverse of
/// `diag(1 / tau) + triu(V^H V, 1)`, whose rows are scaled here so that a tau of 0 does no harm.
void Reflectors::apply(const Panel& panel, Form form, const Variable& x, const Tensor& left) const {
  const bool is_adjoint = form == Form::adjoint;
  const Tensor rows = vectors_[{slice(), slice(panel.first, panel.end), slice(panel.first)}];
  const Tensor taus = taus_[{slice(), slice(panel.first, panel.end)}];
  const Tensor weights = as_column(is_adjoint ? conj(taus) : taus);
  const Tensor v = matrix_transpose(rows);
  const Tensor overlaps = weights * matmul(conj(rows), v);
  const Tensor dots = weights * matmul(conj(rows), x[{slice(), slice(panel.first), slice(left)}]);
  const Tensor amounts = solve_panel_triangle(overlaps, dots, {.upper = !is_adjoint, .unit_diagonal = true});
  subtract_from_corner(x, matmul(v, amounts));
}

Tensor Reflectors::times(const Tensor& x) const {
  const Variable result = variable(x.astype(vectors_.dtype()));
  for_each_panel(vectors_, vectors_.size(1), Direction::backward,
                 [&](const Panel& panel) { apply(panel, Form::plain, result, 0); });
  return result;
}

Tensor Reflectors::first_columns(const Dim& count) const {
  const Tensor identity = eye(vectors_.size(2), {.columns = count, .dtype = vectors_.dtype()});
  const Variable q = variable(with_batch(identity, {vectors_.size(0)}));
  // The columns before a panel are still zero in its rows.
  for_each_panel(vectors_, vectors_.size(1), Direction::backward,
                 [&](const Panel& panel) { apply(panel, Form::plain, q, panel.first); });
  return q;
}

}  // namespace tfc::lib::dense
