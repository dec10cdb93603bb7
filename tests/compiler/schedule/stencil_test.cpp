#include "tests/compiler/programs.h"

namespace tfc::test {
namespace {

Tensor neighbours(const Tensor& u) {
  return roll(u, 1, {.axis = 0}) + roll(u, -1, {.axis = 0}) + roll(u, 1, {.axis = 1}) + roll(u, -1, {.axis = 1});
}

/// A CPU takes several rounds at once only on grids that outgrow its cache.
Shape grid() { return on(Device::Kind::cpu) ? Shape{601, 907} : Shape{71, 139}; }

}  // namespace

TEST_CASE("a stencil loop runs several rounds in a launch, and the rest one by one") {
  ON_COMPILED_DEVICES();
  const auto wave = [](const Tensors& in) {
    return loop(19, in, [](const Tensor&, const Tensors& now) {
      return Tensors{2 * now[0] - now[1] + 0.2 * (neighbours(now[0]) - 4 * now[0]), now[0]};
    });
  };
  CHECK(launches_of_checked(wave, {scrambled(grid()), scrambled(grid()) * 0.5}) < 10);
}

TEST_CASE("a stencil may have edges, fields that stay, and work that depends on the round") {
  ON_COMPILED_DEVICES();
  const auto heat = [](const Tensors& in) {
    return Tensors{loop(17, in[0], [&](const Tensor& round, const Tensor& u) {
      const Tensor wide = pad(u, {{1, 1}, {1, 1}});
      const Tensor around = wide[{slice(2), slice(1, -1)}] + wide[{slice(none, -2), slice(1, -1)}] +
                            wide[{slice(1, -1), slice(2)}] + wide[{slice(1, -1), slice(none, -2)}];
      return 0.2 * around + in[1] * round.astype(f32) / 16;
    })};
  };
  CHECK(launches_of_checked(heat, {scrambled(grid()), scrambled(grid()) * 0.25}) < 10);
}

TEST_CASE("a loop that reads far away is no stencil") {
  ON_COMPILED_DEVICES();
  const auto mirror = [](const Tensors& in) {
    return Tensors{loop(5, in[0], [](const Tensor&, const Tensor& u) { return 0.2 * neighbours(u) - flip(u); })};
  };
  CHECK(launches_of_checked(mirror, {scrambled(grid())}) >= 5);
}

}  // namespace tfc::test
