// QR by reflections. A group triangulates one panel, and products apply its reflections to the columns after it.

#include "stdlib/linalg/algorithms.h"
#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/reflectors.h"
#include "stdlib/linalg/scalars.h"
#include "stdlib/linalg/team.h"
#include "tfc/arranging.h"

namespace tfc::lib::dense {
namespace {

/// `p` has the panel's columns as rows, from the matrix's row `first` on. It keeps their part of R.
void triangulate_panel(const Team& team, const Variable& p, const Tensor& first, const Reflectors& reflectors) {
  const Tensor& m = team.matrix();
  const Tensor end = first + p.size(2);
  // The last panel of a wide matrix may have more columns than rows.
  for_(minimum(p.size(1), p.size(2)), [&](const Tensor& j) {
    const Tensor k = first + j;
    const Tensor beta = reflectors.make(team, k, [&](const Tensor& i) -> Tensor { return p[{m, j, i - first}]; });
    team.in_first_thread([&] { p[{m, j, j}] = beta.astype(p.dtype()); });
    team.each_by_subgroup(j + 1, p.size(1), [&](const Tensor& column) {
      const auto term = [&](const Tensor& i) { return conj(reflectors.entry(team, k, i)) * p[{m, column, i - first}]; };
      const Tensor amount = conj(reflectors.tau(team, k)) * team.sum_by_lanes(k, end, p.dtype(), term);
      team.each_lane(k, end,
                     [&](const Tensor& i) { p[{m, column, i - first}] -= amount * reflectors.entry(team, k, i); });
    });
    barrier();
  });
}

}  // namespace

std::pair<Tensor, Tensor> blocked_qr(const Tensor& a, Vectors vectors) {
  const Dim count = a.size(0);
  const Dim m = a.size(1);
  const bool is_wide = aspect_of(a) == Aspect::wide;
  const Dim steps = is_wide ? m : a.size(2);
  // Each column has a scale of its own, which changes nothing in Q.
  const Tensor scales = as_row(scale_for(reduce(rough_magnitude(a), 0, maximum, {.axis = 1})));
  const Variable work = variable(a * (1 / scales));
  const Reflectors reflectors(count, steps, m, a.dtype());

  for_each_panel(a, steps, Direction::forward, [&](const Panel& panel) {
    const Indices own{slice(), slice(panel.first), slice(panel.first, panel.end)};
    const Variable p = variable(matrix_transpose(work[own]));
    launch_teams("qr_panel", count, team_size(a), 1,
                 [&](const Team& team) { triangulate_panel(team, p, panel.first, reflectors); });
    work.set(own, matrix_transpose(p));
    if (panel.is_only && !is_wide) return;
    reflectors.apply(panel, Reflectors::Form::adjoint, work, panel.end);
  });

  const Dim inner = vectors == Vectors::complete ? m : steps;
  const Tensor r = triu(rows_of(work, 0, inner) * scales);
  return {vectors == Vectors::none ? none : reflectors.first_columns(inner), r};
}

}  // namespace tfc::lib::dense
