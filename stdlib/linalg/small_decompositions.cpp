// QR by reflections, and eigenvalues and singular values by Jacobi's rotations, in one thread's registers.

#include <algorithm>
#include <vector>

#include "stdlib/linalg/algorithms.h"
#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/registers.h"
#include "stdlib/linalg/scalars.h"

namespace tfc::lib::dense {
namespace {

/// Convergence is quadratic, and takes fewer than ten sweeps.
constexpr int most_jacobi_sweeps = 30;
/// Up to this side a whole sweep is unrolled, and beyond it one round of it.
constexpr int longest_unrolled_sweep = 4;

/// Subtracts `tau v v^H` times the columns of `x` from `first` on. v is 1 in row k, and below that `vectors`' column k.
void reflect_columns(const SmallMatrix& vectors, int k, const Tensor& tau, SmallMatrix& x, int first) {
  for (int j = first; j < x.columns(); ++j) {
    Tensor dot = x(k, j);
    for (int i = k + 1; i < x.rows(); ++i) dot = dot + conj(vectors(i, k)) * x(i, j);
    const Tensor amount = tau * dot;
    x(k, j) = x(k, j) - amount;
    for (int i = k + 1; i < x.rows(); ++i) x(i, j) = x(i, j) - amount * vectors(i, k);
  }
}

/// Leaves R in the upper triangle of `a`, which must be scaled, and gives the first columns of Q.
SmallMatrix triangulate(SmallMatrix& a, int columns_of_q) {
  const int steps = std::min(a.rows(), a.columns());
  Tensors taus;
  for (int k = 0; k < steps; ++k) {
    Tensor rest = zeros({}, real_of(a.dtype()));
    for (int i = k + 1; i < a.rows(); ++i) rest = rest + squared_magnitude(a(i, k));
    const Reflection reflection(a(k, k), rest);
    a(k, k) = reflection.beta.astype(a.dtype());
    for (int i = k + 1; i < a.rows(); ++i) a(i, k) = a(i, k) * reflection.factor;
    reflect_columns(a, k, conj(reflection.tau), a, k + 1);
    taus.push_back(reflection.tau);
  }
  SmallMatrix q = SmallMatrix::identity(a.rows(), columns_of_q, a.dtype());
  for (int k = steps - 1; k >= 0; --k) reflect_columns(a, k, taus[k], q, k);
  return q;
}

/// The rotation by at most 45 degrees that makes the Hermitian matrix `[[first, off], [conj(off), second]]` diagonal.
struct JacobiRotation {
  JacobiRotation(const Tensor& first, const Tensor& second, const Tensor& off) {
    const Tensor half_gap = 0.5 * (second - first);
    const Tensor square = half_gap * half_gap + squared_magnitude(off);
    const Tensor divisor = half_gap + copysign(sqrt(square), half_gap);
    const Tensor tangent = where(square < least_exact_square(off.dtype()), 0, off / divisor);
    const Tensor cosine = rsqrt(1 + squared_magnitude(tangent));
    sine = cosine * tangent;
    versine = squared_magnitude(sine) / (1 + cosine);
    shift = real(tangent * conj(off));
  }

  /// A cosine near 1 is rounded with a bias, which would stretch the vectors a little at each rotation. So the change
  /// is computed first, and then added.
  void apply(Tensor& x, Tensor& y) const {
    const Tensor new_x = x - (versine * x + conj(sine) * y);
    y = y + (sine * x - versine * y);
    x = new_x;
  }
  void apply_to_columns(SmallMatrix& matrix, int p, int q) const {
    for (int i = 0; i < matrix.rows(); ++i) apply(matrix(i, p), matrix(i, q));
  }

  Tensor sine;
  Tensor versine;  ///< 1 - cosine
  Tensor shift;    ///< What the second diagonal entry gains, and the first loses.
};

/// A matrix on its way to being diagonal, or to having orthogonal columns, and the product of the rotations so far.
struct JacobiState {
  SmallMatrix a;
  SmallMatrix v;

  template <class F>
  void fields(F&& f) {
    f(a);
    f(v);
  }
};

/// What differs between the method for eigenvalues and that for singular values.
struct JacobiMethod {
  void (*rotate)(JacobiState&, int p, int q);
  Tensor (*needs_rotation)(const SmallMatrix&, int p, int q);
  bool is_two_sided;
};

/// The first `count` columns move one place to the left, in a ring. With `rows_too`, so do the rows.
SmallMatrix cycled(const SmallMatrix& matrix, int count, bool rows_too) {
  const auto source = [&](int place) { return place < count ? (place + 1) % count : place; };
  SmallMatrix result = matrix;
  for (int i = 0; i < matrix.rows(); ++i)
    for (int j = 0; j < matrix.columns(); ++j) result(i, j) = matrix(rows_too ? source(i) : i, source(j));
  return result;
}

/// Rotates each pair of columns once, in round-robin order: the pairs of places are fixed, and an odd number of columns
/// cycle through them. So all rounds have the same code, and a sweep ends with each column back in its place.
JacobiState jacobi_sweep(JacobiState state, const JacobiMethod& method) {
  const int n = state.a.columns();
  const int ring = n % 2 == 1 ? n : n - 1;
  const auto round = [&](JacobiState now) {
    for (int p = 0; p < ring / 2; ++p) method.rotate(now, p, ring - 1 - p);
    if (ring < n) method.rotate(now, ring / 2, ring);
    return JacobiState{cycled(now.a, ring, method.is_two_sided), cycled(now.v, ring, false)};
  };
  if (n > longest_unrolled_sweep)
    return loop(ring, state, [&](const Tensor&, const JacobiState& now) { return round(now); });
  for (int i = 0; i < ring; ++i) state = round(state);
  return state;
}

/// No comparison with NaN asks for a rotation, so such a matrix stops at once.
JacobiState jacobi(const SmallMatrix& a, Vectors vectors, const JacobiMethod& method) {
  const int n = a.columns();
  const JacobiState start{a, SmallMatrix::identity(vectors == Vectors::none ? 0 : n, n, a.dtype())};
  if (n < 2) return start;
  const auto needs_sweep = [&](const JacobiState& state) {
    Tensor needs = zeros({}, bool_);
    for (int p = 0; p < n; ++p)
      for (int q = p + 1; q < n; ++q) needs = needs | method.needs_rotation(state.a, p, q);
    return needs;
  };
  const auto sweep = [&](const JacobiState& state) { return jacobi_sweep(state, method); };
  return while_loop(needs_sweep, start, sweep, {.max_steps = most_jacobi_sweeps});
}

/// Whether entry (p, q) is larger than the rounding error of the smaller of the diagonal entries p and q.
Tensor is_off_diagonal(const SmallMatrix& a, int p, int q) {
  const double epsilon = epsilon_of(a.dtype());
  const Tensor smaller = minimum(abs(real(a(p, p))), abs(real(a(q, q))));
  return rough_magnitude(a(p, q)) > epsilon / 2 * (smaller + epsilon);
}

void rotate_hermitian(JacobiState& state, int p, int q) {
  SmallMatrix& a = state.a;
  // To go on rotating away mere rounding errors would soon make subnormal numbers, which a CPU is slow with.
  const JacobiRotation rotation(real(a(p, p)), real(a(q, q)), where(is_off_diagonal(a, p, q), a(p, q), 0));
  for (int i = 0; i < a.rows(); ++i) {
    if (i == p || i == q) continue;
    rotation.apply(a(i, p), a(i, q));
    a(p, i) = conj(a(i, p));
    a(q, i) = conj(a(i, q));
  }
  a(p, p) = a(p, p) - rotation.shift;
  a(q, q) = a(q, q) + rotation.shift;
  a(p, q) = zeros({}, a.dtype());
  a(q, p) = a(p, q);
  rotation.apply_to_columns(state.v, p, q);
}

Tensor column_dot(const SmallMatrix& a, int p, int q) {
  Tensor dot = conj(a(0, p)) * a(0, q);
  for (int i = 1; i < a.rows(); ++i) dot = dot + conj(a(i, p)) * a(i, q);
  return dot;
}

Tensor column_square(const SmallMatrix& a, int p) { return real(column_dot(a, p, p)); }

void rotate_columns(JacobiState& state, int p, int q) {
  const JacobiRotation rotation(column_square(state.a, p), column_square(state.a, q), column_dot(state.a, p, q));
  rotation.apply_to_columns(state.a, p, q);
  rotation.apply_to_columns(state.v, p, q);
}

/// Whether columns p and q are still not orthogonal.
Tensor are_oblique(const SmallMatrix& a, int p, int q) {
  // The bound on their cosine allows for the dot product's own rounding.
  const double cosine = 2 * epsilon_of(a.dtype());
  const Tensor bound = cosine * cosine * column_square(a, p) * column_square(a, q) + least_exact_square(a.dtype());
  return squared_magnitude(column_dot(a, p, q)) > bound;
}

/// Makes `keys` ascend, and moves the columns with them.
void sort_columns(Tensors& keys, const std::vector<SmallMatrix*>& matrices) {
  const int n = static_cast<int>(keys.size());
  for (int round = 0; round < n; ++round) {
    for (int p = round % 2; p + 1 < n; p += 2) {
      const Tensor is_reversed = keys[p] > keys[p + 1];
      swap_if(is_reversed, keys[p], keys[p + 1]);
      for (SmallMatrix* matrix : matrices) matrix->swap_columns_if(is_reversed, p, p + 1);
    }
  }
}

/// Scales the entries to about 1, and gives the factor that undoes this. If any is not finite, all become NaN.
Tensor normalize_entries(SmallMatrix& a) {
  const Tensor largest = a.largest_magnitude();
  const Tensor scale = nan_unless(isfinite(largest), scale_for(largest));
  a.scale(1 / scale);
  return scale;
}

}  // namespace

std::pair<Tensor, Tensor> small_qr(const Tensor& a, Vectors vectors) {
  const Tensors results = for_each_matrix({a}, [&](std::vector<SmallMatrix>& own) {
    SmallMatrix& matrix = own[0];
    const int m = matrix.rows();
    const int n = matrix.columns();
    // Each column has a scale of its own, which changes nothing in Q.
    Tensors scales;
    for (int j = 0; j < n; ++j) {
      Tensor largest = zeros({}, real_of(a.dtype()));
      for (int i = 0; i < m; ++i) largest = maximum(largest, rough_magnitude(matrix(i, j)));
      scales.push_back(scale_for(largest));
      for (int i = 0; i < m; ++i) matrix(i, j) = matrix(i, j) * (1 / scales[j]);
    }
    const int inner = vectors == Vectors::complete ? m : std::min(m, n);
    const SmallMatrix q = triangulate(matrix, inner);
    SmallMatrix r = SmallMatrix::identity(inner, n, a.dtype());
    for (int i = 0; i < inner; ++i)
      for (int j = i; j < n; ++j) r(i, j) = matrix(i, j) * scales[j];
    return Tensors{q.tensor(), r.tensor()};
  });
  return {results[0], results[1]};
}

Spectrum small_eigh(const Tensor& a, Vectors vectors) {
  const Tensors results = for_each_matrix({a}, [&](std::vector<SmallMatrix>& own) {
    SmallMatrix& matrix = own[0];
    const int n = matrix.rows();
    for (int i = 0; i < n; ++i) {
      matrix(i, i) = real(matrix(i, i)).astype(a.dtype());
      for (int j = 0; j < i; ++j) matrix(j, i) = conj(matrix(i, j));
    }
    const Tensor scale = normalize_entries(matrix);
    JacobiState state =
        jacobi(matrix, vectors, {.rotate = rotate_hermitian, .needs_rotation = is_off_diagonal, .is_two_sided = true});

    Tensors values;
    for (int k = 0; k < n; ++k) values.push_back(real(state.a(k, k)) * scale);
    sort_columns(values, {&state.v});
    Tensors all{vector_of(values, real_of(a.dtype()))};
    if (vectors != Vectors::none) all.push_back(nan_unless(isfinite(scale), state.v.tensor()));
    return all;
  });
  return vectors == Vectors::none ? Spectrum{results[0]} : Spectrum{results[0], results[1]};
}

Spectrum small_svd(const Tensor& a, Vectors vectors) {
  const Tensors results = for_each_matrix({a}, [&](std::vector<SmallMatrix>& own) {
    const int m = own[0].rows();
    const int n = own[0].columns();
    const Tensor scale = normalize_entries(own[0]);
    JacobiState state =
        jacobi(own[0], vectors, {.rotate = rotate_columns, .needs_rotation = are_oblique, .is_two_sided = false});

    Tensors negated_squares;
    for (int k = 0; k < n; ++k) negated_squares.push_back(-column_square(state.a, k));
    sort_columns(negated_squares, {&state.a, &state.v});
    Tensors values;
    for (const Tensor& negated : negated_squares) values.push_back(sqrt(-negated) * scale);
    const Tensor s = vector_of(values, real_of(a.dtype()));
    if (vectors == Vectors::none) return Tensors{s};

    // Dividing the columns by their lengths would fail where those are zero. Reflections always give a basis.
    SmallMatrix u = triangulate(state.a, vectors == Vectors::complete ? m : n);
    for (int k = 0; k < n; ++k)
      for (int i = 0; i < m; ++i) u(i, k) = where(real(state.a(k, k)) < 0, -u(i, k), u(i, k));
    // It is the adjoint of v that `svd` gives, so the thread stores that.
    const Tensor vh = adjoint(state.v.tensor());
    return Tensors{s, nan_unless(isfinite(scale), u.tensor()), nan_unless(isfinite(scale), vh)};
  });
  return vectors == Vectors::none ? Spectrum{results[0]} : Spectrum{results[0], results[1], adjoint(results[2])};
}

}  // namespace tfc::lib::dense
