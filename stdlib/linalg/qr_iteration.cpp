// A sweep over the band is sequential, but takes time in proportion to n, while rotating the vectors with it takes n^2.
// So one thread for each matrix makes a number of sweeps and logs their rotations. A second kernel then replays the
// log, with a thread for each row of the vectors. The band is kept in f64, which costs a sequential thread nothing.

#include "stdlib/linalg/qr_iteration.h"

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <vector>

#include "stdlib/linalg/batches.h"
#include "stdlib/linalg/scalars.h"
#include "stdlib/linalg/team.h"
#include "stdlib/support.h"
#include "tfc/arranging.h"

namespace tfc::lib::dense {
namespace {

constexpr int logged_sweeps = 32;
/// A limit that is far above the two or so sweeps that a value usually takes.
constexpr int most_sweeps_per_value = 30;

/// The rotation that takes (x, y) to (length, 0).
struct Givens {
  Givens(const Tensor& x, const Tensor& y) {
    const Tensor square = x * x + y * y;
    const Tensor is_tiny = square < least_exact_square(f64);
    const Tensor root = sqrt(square);
    cosine = where(is_tiny, 1, x / root);
    sine = where(is_tiny, 0, y / root);
    length = where(is_tiny, x, root);
  }

  Tensor cosine;
  Tensor sine;
  Tensor length;
};

/// One thread's view of its band, during a sweep over the entries `low` to `high`, both included.
struct Sweep {
  IndexedVariable d(const Tensor& k) const { return diagonal[{matrix, k}]; }
  IndexedVariable e(const Tensor& k) const { return off_diagonal[{matrix, k}]; }

  Variable diagonal;
  Variable off_diagonal;
  Tensor matrix;
  Tensor low;
  Tensor high;
  /// Notes a rotation of columns k and k + 1 of u, for side 0, or of v.
  std::function<void(int side, const Tensor& k, const Givens&)> log;
};

/// An entry below this is lost in the rounding of the matrix's largest, which is about 1.
double negligible_entry() { return epsilon_of(f64) / 4; }

void tridiagonal_sweep(const Sweep& s) {
  // Wilkinson's shift: the eigenvalue of the last 2 by 2 block that is nearer to its last entry.
  const Tensor half_gap = 0.5 * (s.d(s.high - 1) - s.d(s.high));
  const Tensor corner = square(s.e(s.high - 1));
  const Tensor shift = s.d(s.high) - corner / (half_gap + copysign(sqrt(half_gap * half_gap + corner), half_gap));

  const Variable lead = variable(s.d(s.low) - shift);
  const Variable bulge = variable(Tensor(s.e(s.low)));
  for_(s.low, s.high, 1, [&](const Tensor& k) {
    const Givens g(lead, bulge);
    s.log(0, k, g);
    if_(k > s.low, [&] { s.e(k - 1) = g.length; });
    const Tensor mixed = (s.d(k + 1) - s.d(k)) * g.sine + 2 * g.cosine * s.e(k);
    s.d(k) += g.sine * mixed;
    s.d(k + 1) -= g.sine * mixed;
    lead.assign(g.cosine * mixed - s.e(k));
    bulge.assign(g.sine * s.e(k + 1));
    s.e(k + 1) *= g.cosine;
  });
  s.e(s.high - 1) = lead;
}

void shifted_bidiagonal_sweep(const Sweep& s) {
  // The shift is the smaller singular value of the last 2 by 2 block.
  const Tensor upper = abs(s.d(s.high - 1));
  const Tensor lower = abs(s.d(s.high));
  const Tensor corner = square(s.e(s.high - 1));
  const Tensor larger = 0.5 * (sqrt(square(upper + lower) + corner) + sqrt(square(upper - lower) + corner));
  const Tensor shift = upper * lower / larger;

  const Tensor top = s.d(s.low);
  const Variable lead = variable((abs(top) - shift) * (sign(top) + shift / top));
  const Variable bulge = variable(Tensor(s.e(s.low)));
  for_(s.low, s.high, 1, [&](const Tensor& k) {
    const Givens right(lead, bulge);
    s.log(1, k, right);
    if_(k > s.low, [&] { s.e(k - 1) = right.length; });
    const Tensor above = right.cosine * s.e(k) - right.sine * s.d(k);
    const Tensor next = right.cosine * s.d(k + 1);
    const Givens left(right.cosine * s.d(k) + right.sine * s.e(k), right.sine * s.d(k + 1));
    s.log(0, k, left);
    s.d(k) = left.length;
    s.d(k + 1) = left.cosine * next - left.sine * above;
    lead.assign(left.cosine * above + left.sine * next);
    bulge.assign(left.sine * s.e(k + 1));
    s.e(k + 1) *= left.cosine;
  });
  s.e(s.high - 1) = lead;
}

/// Demmel and Kahan's sweep without a shift. It moves a zero on the diagonal to the end, where it splits off.
void unshifted_bidiagonal_sweep(const Sweep& s) {
  const Variable right_cosine = variable(ones({}, f64));
  const Variable left_cosine = variable(ones({}, f64));
  const Variable left_sine = variable(zeros({}, f64));
  for_(s.low, s.high, 1, [&](const Tensor& k) {
    const Givens right(s.d(k) * right_cosine, s.e(k));
    s.log(1, k, right);
    if_(k > s.low, [&] { s.e(k - 1) = left_sine * right.length; });
    const Givens left(left_cosine * right.length, s.d(k + 1) * right.sine);
    s.log(0, k, left);
    s.d(k) = left.length;
    right_cosine.assign(right.cosine);
    left_cosine.assign(left.cosine);
    left_sine.assign(left.sine);
  });
  const Tensor last = s.d(s.high) * right_cosine;
  s.d(s.high) = last * left_cosine;
  s.e(s.high - 1) = last * left_sine;
}

void bidiagonal_sweep(const Sweep& s) {
  const Variable has_zero = variable(zeros({}, bool_));
  for_(s.low, s.high + 1, 1, [&](const Tensor& k) {
    if_(abs(s.d(k)) <= negligible_entry(), [&] {
      s.d(k) = 0;
      has_zero.assign(true);
    });
  });
  if_(has_zero, [&] { unshifted_bidiagonal_sweep(s); }, [&] { shifted_bidiagonal_sweep(s); });
}

class QrIteration {
 public:
  /// `sides` is how many matrices of vectors it keeps: 0, 1 for u, or 2 for u and v. An off-diagonal entry is dropped
  /// once it is below `roundings` epsilons of its neighbours on the diagonal, or too small for the results' dtype to
  /// show.
  QrIteration(const Band& band, int sides, double roundings)
      : count_(band.diagonal.size(0)),
        n_(band.diagonal.size(1)),
        dtype_(band.diagonal.dtype()),
        tolerance_(std::max(roundings * epsilon_of(f64), epsilon_of(dtype_) / 16)),
        sides_(sides),
        lanes_(target().subgroup_size),
        diagonal_(variable(band.diagonal.astype(f64))),
        off_diagonal_(variable(band.off_diagonal.astype(f64))),
        high_(variable(full({count_}, n_ - 1, i64))) {
    if (sides == 0) return;
    ranges_ = variable(empty({count_, logged_sweeps, 2}, i64));
    rotations_ = variable(empty({count_, sides, logged_sweeps, n_, 2}, dtype_));
    const Tensors place = indices({count_, sides, ceil_divide(n_, lanes_), n_, lanes_});
    strips_ = variable((place[2] * lanes_ + place[4] == place[3]).astype(dtype_));
  }

  void run(const char* function, void (*sweep)(const Sweep&)) const {
    const Tensor most_sweeps = most_sweeps_per_value * n_;
    if (sides_ == 0) {
      make_sweeps(most_sweeps, sweep);
    } else {
      const auto round = [&] {
        make_sweeps(logged_sweeps, sweep);
        replay();
      };
      while_([&] { return any(high_ > 0); }, round, {.max_steps = ceil_divide(most_sweeps, logged_sweeps)});
    }
    check_each(high_ <= 0, std::string(function) + " iterates", "did not converge");
  }

  Tensor values() const { return diagonal_.value().astype(dtype_); }

  /// Those columns of u or v.
  Tensor vectors(int side, const Tensor& columns) const {
    const Tensor strips = strips_;
    return tabulate({count_, n_, n_}, [&](const Tensor& m, const Tensor& i, const Tensor& j) {
      return strips[{m, side, floor_divide(i, lanes_), columns[{m, j}], i % lanes_}];
    });
  }

 private:
  /// NaN splits the band too, so that such a matrix is done at once.
  Tensor splits_after(const Tensor& m, const Tensor& k) const {
    const Tensor neighbours = abs(diagonal_[{m, k}]) + abs(diagonal_[{m, k + 1}]);
    return !(abs(off_diagonal_[{m, k}]) > tolerance_ * neighbours + negligible_entry());
  }

  /// Going down from `start`, the first k at which the band does or does not split between k - 1 and k, or else 0.
  Tensor first_below(const Tensor& m, const Tensor& start, bool splits) const {
    const Variable k = variable(start);
    while_([&] { return k > 0; },
           [&] {
             const Tensor is_split = splits_after(m, k - 1);
             if_(is_split, [&] { off_diagonal_[{m, k - 1}] = 0; });
             if_(is_split == splits, [] { break_(); });
             k -= 1;
           });
    return k;
  }

  /// A kernel with a thread for each matrix, which makes up to that many sweeps and logs their rotations.
  void make_sweeps(const Tensor& sweeps, void (*sweep)(const Sweep&)) const {
    const int size = on_gpu() ? lanes_ : 1;
    const auto for_matrix = [&](const Tensor& m) {
      const Variable high = variable(first_below(m, high_[m], false));
      for_(sweeps, [&](const Tensor& number) {
        const Tensor low = first_below(m, high, true);
        const auto log = [&](int side, const Tensor& k, const Givens& rotation) {
          if (side >= sides_) return;
          rotations_[{m, side, number, k, 0}] = rotation.cosine.astype(dtype_);
          rotations_[{m, side, number, k, 1}] = rotation.sine.astype(dtype_);
        };
        if (sides_ > 0) {
          ranges_[{m, number, 0}] = low;
          ranges_[{m, number, 1}] = high;
        } else {
          if_(high <= 0, [] { break_(); });
        }
        if_(low < high, [&] { sweep({diagonal_, off_diagonal_, m, low, high, log}); });
        high.assign(first_below(m, high, false));
      });
      high_[m] = high;
    };
    const auto body = [&](const Thread& t) {
      const Tensor m = t.group * size + t.thread;
      if_(m < count_, [&] { for_matrix(m); });
    };
    kernel(ceil_divide(count_, size), size, body, {.name = "qr_sweeps", .unchecked = true});
  }

  /// A kernel that applies the logged rotations to the vectors, with a thread for each row.
  void replay() const {
    const auto body = [&](const Thread& t) {
      const Tensor& m = t.group_index[0];
      const Tensor& side = t.group_index[1];
      const auto column = [&](const Tensor& k) { return strips_[{m, side, t.group_index[2], k, t.thread}]; };
      for_(logged_sweeps, [&](const Tensor& number) {
        const Tensor low = ranges_[{m, number, 0}];
        const Tensor high = ranges_[{m, number, 1}];
        const Variable carried = variable(Tensor(column(low)));
        // No compiler moves a load above a store to the same buffer. So all of a run's loads are written first, which
        // lets their latencies overlap.
        const auto rotate_run = [&](const Tensor& first, int length) {
          std::vector<std::array<Tensor, 3>> loaded;
          for (int i = 0; i < length; ++i) {
            const Tensor k = first + i;
            loaded.push_back({rotations_[{m, side, number, k, 0}], rotations_[{m, side, number, k, 1}], column(k + 1)});
          }
          for (int i = 0; i < length; ++i) {
            const auto& [cosine, sine, next] = loaded[i];
            column(first + i) = fma(cosine, carried, sine * next);
            carried.assign(fma(-sine, carried, cosine * next));
          }
        };
        const int run = on_gpu() ? 16 : 4;
        const Tensor rest = high - (high - low) % run;
        for_(low, rest, run, [&](const Tensor& k) { rotate_run(k, run); });
        for_(rest, high, 1, [&](const Tensor& k) { rotate_run(k, 1); });
        column(high) = carried;
      });
    };
    kernel({count_, sides_, ceil_divide(n_, lanes_)}, {lanes_}, body, {.name = "qr_rotations", .unchecked = true});
  }

  Dim count_;
  Dim n_;
  DType dtype_;
  double tolerance_;
  int sides_;
  int lanes_;
  Variable diagonal_;
  Variable off_diagonal_;
  Variable high_;       ///< The entries after this one have split off.
  Variable ranges_;     ///< The low and high of each logged sweep.
  Variable rotations_;  ///< Cosines and sines.
  Variable strips_;     ///< u and v as [batch, side, strip, column, lane], so that a subgroup's rows lie together.
};

/// The positions that make each row ascend. Comparing all pairs is little work here, and far less code than a sort.
Tensor ascending_order(const Tensor& keys) {
  const Tensor places = arange(keys.size(-1));
  const Tensor comes_before =
      where(places < as_column(places), as_row(keys) <= as_column(keys), as_row(keys) < as_column(keys));
  const Tensor ranks = sum(comes_before, {.axis = -1});
  // With NaN the ranks repeat, and the result must still be in range.
  return reduce(where(as_row(ranks) == as_column(places), places, 0), 0, maximum);
}

}  // namespace

Spectrum tridiagonal_eigh(const Band& band, Vectors vectors) {
  constexpr double roundings = 0.5;
  const QrIteration iteration(band, vectors == Vectors::none ? 0 : 1, roundings);
  iteration.run("eigh", tridiagonal_sweep);
  const Tensor order = ascending_order(iteration.values());
  const Tensor values = take_along_axis(iteration.values(), order);
  return vectors == Vectors::none ? Spectrum{values} : Spectrum{values, iteration.vectors(0, order)};
}

Spectrum bidiagonal_svd(const Band& band, Vectors vectors) {
  // The shift is off by a few roundings, so it cannot tell apart values that are closer than that.
  constexpr double roundings = 4;
  const QrIteration iteration(band, vectors == Vectors::none ? 0 : 2, roundings);
  iteration.run("svd", bidiagonal_sweep);
  const Tensor order = ascending_order(-abs(iteration.values()));
  const Tensor signed_values = take_along_axis(iteration.values(), order);
  if (vectors == Vectors::none) return {abs(signed_values)};
  const Tensor v = iteration.vectors(1, order);
  return {abs(signed_values), iteration.vectors(0, order), where(as_row(signed_values) < 0, -v, v)};
}

}  // namespace tfc::lib::dense
