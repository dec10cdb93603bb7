// LU and Cholesky factors and triangular solves, a panel at a time. Each step first brings one panel up to date, by a
// product with all that is finished, and then a kernel finishes it. So nearly all work is in products, and unlike an
// update of the whole remainder at each step, they write each entry only once.
//
// A kernel gets its panel transposed, with each column in order in memory, since its threads take a row each.

#include <cstdint>
#include <utility>

#include "stdlib/linalg/algorithms.h"
#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/scalars.h"
#include "stdlib/linalg/team.h"
#include "stdlib/support.h"
#include "tfc/arranging.h"

namespace tfc::lib::dense {
namespace {

Indices block_at(const Tensor& top, const Tensor& bottom, const Tensor& left, const Tensor& right) {
  return {slice(), slice(top, bottom), slice(left, right)};
}

/// `start` minus the sum of `term(k)` for k below `count`.
Tensor minus_sum(const Tensor& start, const Tensor& count, FunctionRef<Tensor(const Tensor&)> term) {
  return loop(count, start, [&](const Tensor& k, const Tensor& left) { return left - term(k); });
}

/// Substitution in a triangle no wider than a panel, with a thread for each right-hand side.
Tensor substitute_by_columns(const Tensor& a, const Tensor& b, Triangle triangle) {
  const Dim n = b.size(1);
  const Dim sides = b.size(2);
  const int size = target().subgroup_size;
  const Variable x = variable(empty_like(b));
  const auto row_at = [&](const Tensor& step) { return triangle.upper ? n - 1 - step : step; };
  launch_teams("substitute", b.size(0), size, maximum(ceil_divide(sides, size), 1), [&](const Team& team) {
    const Tensor& m = team.matrix();
    const Variable known = local_buffer({panel_width()}, b.dtype());
    team.each(0, sides, [&](const Tensor& j) {
      for_(n, [&](const Tensor& step) {
        const Tensor i = row_at(step);
        const Tensor left =
            minus_sum(b[{m, i, j}], step, [&](const Tensor& k) { return a[{m, i, row_at(k)}] * known[k]; });
        const Tensor entry = triangle.unit_diagonal ? left : left / a[{m, i, i}];
        known[step] = entry;
        x[{m, i, j}] = entry;
      });
    });
  });
  return x;
}

/// The same for one right-hand side, where a subgroup shares each row's sum.
Tensor substitute_by_rows(const Tensor& a, const Tensor& b, Triangle triangle) {
  const Dim n = b.size(1);
  const Variable x = variable(empty_like(b));
  launch_teams("substitute_vector", b.size(0), target().subgroup_size, 1, [&](const Team& team) {
    const Tensor& m = team.matrix();
    for_(n, [&](const Tensor& step) {
      const Tensor i = triangle.upper ? n - 1 - step : step;
      const Tensor first = triangle.upper ? i + 1 : Tensor(0);
      const Tensor known =
          team.sum(first, first + step, b.dtype(), [&](const Tensor& k) { return a[{m, i, k}] * x[{m, k, 0}]; });
      const Tensor left = b[{m, i, 0}] - known;
      team.in_first_thread([&] { x[{m, i, 0}] = triangle.unit_diagonal ? left : left / a[{m, i, i}]; });
      barrier();
    });
  });
  return x;
}

/// Elimination with row pivots in the panel `p`, in Crout's order: a column of L, and then a row of U.
class PanelElimination {
 public:
  PanelElimination(const Team& team, Variable p) : team_(team), m_(team.matrix()), p_(std::move(p)) {}

  /// Finishes column and row j, and gives the row that it swapped with.
  Tensor step(const Tensor& j) const {
    const Tensor pivot_row = update_column(j);
    barrier();
    team_.each(0, p_.size(1), [&](const Tensor& column) {
      const Tensor displaced = at(j, column);
      at(j, column) = at(pivot_row, column);
      at(pivot_row, column) = displaced;
    });
    barrier();
    team_.each(j + 1, p_.size(1), [&](const Tensor& column) { at(j, column) = updated(j, column, j); });
    const Tensor pivot = at(j, j);
    // Below a pivot of zero there are only zeros.
    const Tensor divisor = where(pivot == 0, 1, pivot);
    team_.each(j + 1, p_.size(2), [&](const Tensor& i) { at(i, j) = at(i, j) / divisor; });
    barrier();
    return pivot_row;
  }

 private:
  IndexedVariable at(const Tensor& row, const Tensor& column) const { return p_[{m_, column, row}]; }

  Tensor updated(const Tensor& row, const Tensor& column, const Tensor& steps) const {
    return minus_sum(at(row, column), steps, [&](const Tensor& k) { return at(row, k) * at(k, column); });
  }

  /// Gives the first row with the largest entry, or j if all are NaN.
  Tensor update_column(const Tensor& j) const {
    const Variable largest = variable(full({}, -1, real_of(p_.dtype())));
    const Variable place = variable(j.astype(i32));
    team_.each(j, p_.size(2), [&](const Tensor& i) {
      const Tensor entry = updated(i, j, j);
      at(i, j) = entry;
      const Tensor is_larger = rough_magnitude(entry) > largest;
      largest.assign(where(is_larger, rough_magnitude(entry), largest));
      place.assign(where(is_larger, i.astype(i32), place));
    });
    const Tensor has_largest = largest == team_.reduce(largest, "max");
    return team_.reduce(where(has_largest, place, INT32_MAX), "min").astype(i64);
  }

  const Team& team_;
  Tensor m_;
  Variable p_;
};

/// Does a panel's swaps in all columns of `x`. `swaps` count from the panel's first row.
void swap_rows(const Variable& x, const Tensor& swaps, const Panel& panel) {
  const int size = on_gpu() ? 64 : target().subgroup_size;
  const int columns_per_group = on_gpu() ? size : 512;
  const Dim columns = x.size(2);
  launch_teams("swap_rows", x.size(0), size, ceil_divide(columns, columns_per_group), [&](const Team& team) {
    const Tensor& m = team.matrix();
    for_(panel.first, minimum(panel.end, x.size(1)), 1, [&](const Tensor& row) {
      const Tensor other = panel.first + swaps[{m, row}];
      team.each(0, columns, [&](const Tensor& j) {
        const Tensor displaced = x[{m, row, j}];
        x[{m, row, j}] = x[{m, other, j}];
        x[{m, other, j}] = displaced;
      });
    });
  });
}

void cholesky_panel(const Team& team, const Variable& p) {
  const Tensor& m = team.matrix();
  const Dim rows = p.size(2);
  for_(p.size(1), [&](const Tensor& j) {
    team.each(j, rows, [&](const Tensor& i) {
      p[{m, j, i}] = minus_sum(p[{m, j, i}], j, [&](const Tensor& k) { return p[{m, k, i}] * conj(p[{m, k, j}]); });
    });
    barrier();
    const Tensor root = sqrt(real(p[{m, j, j}]));
    barrier();
    team.each(j, rows, [&](const Tensor& i) { p[{m, j, i}] = where(i == j, root, p[{m, j, i}] / root); });
    barrier();
  });
}

}  // namespace

Lu blocked_lu(const Tensor& a) {
  const Dim count = a.size(0);
  const Dim n = a.size(-1);
  const Variable factors = variable(a);
  const Variable swaps = variable(empty({count, n}, i64));
  const Variable order = variable(broadcast_to(arange(n), {count, n}));
  const Variable sign = variable(ones({count}, real_of(a.dtype())));

  for_each_panel(a, n, Direction::forward, [&](const Panel& panel) {
    const Tensor& first = panel.first;
    const Tensor& end = panel.end;
    Tensor columns = factors[block_at(first, n, first, end)];
    if (!panel.is_only)
      columns -= matmul(factors[block_at(first, n, 0, first)], factors[block_at(0, first, first, end)]);

    const Variable p = variable(matrix_transpose(columns));
    launch_teams("lu_panel", count, team_size(a), 1, [&](const Team& team) {
      const Tensor& m = team.matrix();
      const PanelElimination elimination(team, p);
      for_(p.size(1), [&](const Tensor& j) {
        const Tensor other = elimination.step(j);
        team.in_first_thread([&] {
          swaps[{m, first + j}] = other;
          const Tensor displaced = order[{m, first + j}];
          order[{m, first + j}] = order[{m, first + other}];
          order[{m, first + other}] = displaced;
          sign[m] = where(other == j, sign[m], -sign[m]);
        });
      });
    });
    const Tensor finished = matrix_transpose(p);
    if (panel.is_only) {
      factors.assign(finished);
      return;
    }

    swap_rows(factors, swaps, panel);
    factors.set(block_at(first, n, first, end), finished);
    const Tensor known = matmul(factors[block_at(first, end, 0, first)], factors[block_at(0, first, end, n)]);
    const Tensor rows = factors[block_at(first, end, end, n)] - known;
    factors.set(block_at(first, end, end, n), substitute_by_columns(finished, rows, {.unit_diagonal = true}));
  });
  return {factors, order, sign};
}

Tensor solve_panel_triangle(const Tensor& a, const Tensor& b, Triangle triangle) {
  const bool is_vector = is_at_most(b, -1, 1) && static_size(b, -1) == 1;
  return is_vector ? substitute_by_rows(a, b, triangle) : substitute_by_columns(a, b, triangle);
}

Tensor blocked_solve_triangular(const Tensor& a, const Tensor& b, Triangle triangle) {
  if (is_one_panel(a)) return solve_panel_triangle(a, b, triangle);

  const Dim n = a.size(-1);
  const Variable x = variable(b);
  for_each_panel(a, n, triangle.upper ? Direction::backward : Direction::forward, [&](const Panel& panel) {
    const Tensor known_first = triangle.upper ? panel.end : Tensor(0);
    const Tensor known_end = triangle.upper ? n : Dim(panel.first);
    const Tensor known =
        matmul(a[block_at(panel.first, panel.end, known_first, known_end)], rows_of(x, known_first, known_end));
    const Tensor sides = rows_of(x, panel.first, panel.end) - known;
    const Tensor diagonal_block = a[block_at(panel.first, panel.end, panel.first, panel.end)];
    x.set({slice(), slice(panel.first, panel.end)}, solve_panel_triangle(diagonal_block, sides, triangle));
  });
  return x;
}

Tensor blocked_cholesky(const Tensor& a) {
  const Dim n = a.size(-1);
  const Variable low = variable(zeros_like(a));
  for_each_panel(a, n, Direction::forward, [&](const Panel& panel) {
    const Tensor& first = panel.first;
    const Indices own = block_at(first, n, first, panel.end);
    Tensor columns = a[own];
    if (!panel.is_only)
      columns -= matmul(low[block_at(first, n, 0, first)], adjoint(low[block_at(first, panel.end, 0, first)]));

    const Variable p = variable(matrix_transpose(columns));
    launch_teams("cholesky_panel", a.size(0), team_size(a), 1, [&](const Team& team) { cholesky_panel(team, p); });
    const Tensor finished = tril(matrix_transpose(p));
    if (panel.is_only) {
      low.assign(finished);
    } else {
      low.set(own, finished);
    }
  });
  return low;
}

}  // namespace tfc::lib::dense
