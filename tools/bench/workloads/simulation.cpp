#include <cmath>

#include "tools/bench/workload.h"

namespace tfc::bench {
namespace {

/// All-pairs softened gravity, written with broadcasting.
Workload nbody() {
  const int64_t n = size(16384, 4096);
  const Tensor x = normal({n, 3});
  const auto force = [](const Tensor& p) {
    const Tensor d = expand_dims(p, 0) - expand_dims(p, 1);
    const Tensor r = rsqrt(sum(d * d, {.axis = -1}) + 1e-2);
    return sum(d * expand_dims(r * r * r, 2), {.axis = 1});
  };
  const auto verify = [=](const Tensor& result) {
    const std::vector<float> p = floats(x);
    const std::vector<float> got = floats(result);
    for (int64_t i = n - 1; i >= 0; i -= 37) {
      std::array<double, 3> want{};
      for (int64_t j = 0; j < n; ++j) {
        const std::array<double, 3> d{p[3 * j] - p[3 * i], p[3 * j + 1] - p[3 * i + 1], p[3 * j + 2] - p[3 * i + 2]};
        const double weight = std::pow(d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 1e-2, -1.5);
        for (int c = 0; c < 3; ++c) want[c] += d[c] * weight;
      }
      const auto bodies = static_cast<double>(n);
      for (int c = 0; c < 3; ++c) expect_close(got.at(3 * i + c) / bodies, want[c] / bodies, 1e-5, "a mean force");
    }
  };
  return pure(std::nullopt, force, verify, x);
}

constexpr int wave_steps = 100;
using Grids = std::pair<Tensor, Tensor>;

/// Checks the cells around the corner, where both axes wrap, on the patch that can reach them in `wave_steps`.
void verify_wave(const Grids& start, const Grids& end, int64_t n) {
  constexpr int64_t checked = 96;
  constexpr int64_t side = checked + int64_t{2} * wave_steps;
  const auto patch = [n](const Tensor& grid) {
    const std::vector<float> all = floats(grid);
    const auto wrapped = [n](int64_t i) { return (i - side / 2 + n) % n; };
    std::vector<double> cells(side * side);
    for (int64_t i = 0; i < side * side; ++i) cells[i] = all.at(wrapped(i / side) * n + wrapped(i % side));
    return cells;
  };
  std::vector<double> u = patch(start.first);
  std::vector<double> previous = patch(start.second);
  for (int step = 0; step < wave_steps; ++step) {
    for (int64_t i = side; i < side * (side - 1); ++i)
      previous[i] = 2 * u[i] - previous[i] + 0.2 * (u[i - side] + u[i + side] + u[i - 1] + u[i + 1] - 4 * u[i]);
    u.swap(previous);
  }
  const std::vector<double> got = patch(end.first);
  const std::vector<double> got_previous = patch(end.second);
  for (int64_t cell = 0; cell < checked * checked; ++cell) {
    const int64_t i = (wave_steps + cell / checked) * side + wave_steps + cell % checked;
    expect_close(got[i], u[i], 1e-3, "a cell");
    expect_close(got_previous[i], previous[i], 1e-3, "a cell of the step before");
  }
}

/// Leapfrog steps of the wave equation on a periodic square grid.
Workload wave() {
  const int64_t n = size(4096, 1024);
  const Grids start{normal({n, n}), normal({n, n})};
  const auto program = [](const Grids& grids) {
    return loop(wave_steps, grids, [](const Tensor&, const Grids& state) {
      const Tensor& u = state.first;
      const Tensor around =
          roll(u, 1, {.axis = 0}) + roll(u, -1, {.axis = 0}) + roll(u, 1, {.axis = 1}) + roll(u, -1, {.axis = 1});
      return Grids{2 * u - state.second + 0.2 * (around - 4 * u), u};
    });
  };
  return pure(
      bytes_of(start.first) * 3 * wave_steps, program, [=](const Grids& end) { verify_wave(start, end, n); }, start);
}

const Registration registration{{"nbody", nbody}, {"wave", wave}};

}  // namespace
}  // namespace tfc::bench
