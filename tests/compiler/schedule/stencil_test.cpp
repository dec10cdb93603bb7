// Stencil loops, which run several rounds in one launch on overlapping tiles (temporal blocking).

#include <fmt/core.h>

#include "compiler/ir/text.h"
#include "compiler/target.h"
#include "tests/compiler/schedule/work.h"
#include "tfc/export.h"

namespace tfc::test {
namespace {

/// The sum of each element's two neighbours along each of the first `axes` axes, wrapping at the edges.
Tensor neighbours(const Tensor& u, int axes = 2) {
  Tensor total = roll(u, 1, {.axis = 0}) + roll(u, -1, {.axis = 0});
  for (int axis = 1; axis < axes; ++axis) total = total + roll(u, 1, {.axis = axis}) + roll(u, -1, {.axis = axis});
  return total;
}

Program wave_of(int rounds) {
  return [=](const Tensors& in) {
    return loop(rounds, in, [](const Tensor&, const Tensors& now) {
      return Tensors{2 * now[0] - now[1] + 0.2 * (neighbours(now[0]) - 4 * now[0]), now[0]};
    });
  };
}

Program blur_of(int rounds, int axes) {
  return [=](const Tensors& in) {
    return Tensors{
        loop(rounds, in[0], [=](const Tensor&, const Tensor& u) { return 0.4 * u + 0.1 * neighbours(u, axes); })};
  };
}

}  // namespace

TEST_CASE("a stencil loop runs several rounds in a launch, and the rest one by one") {
  ON_COMPILED_DEVICES();
  const int strip = GENERATE(1, 2, 4);
  if (strip == 4 && on(Device::Kind::cpu)) return;
  const ScheduleRule rule(fmt::format("stencil rounds=5 rows=24 columns=32 strip={}", strip));
  const Tensor u = scrambled({37, 139});
  const Work work = run_checked(wave_of(13), {u, u * 0.5});
  CHECK_SCHEDULES(work, "stencil: 5 rounds a launch, tiles of 24 by 32", "*");
  CHECK(work.launches == 2 + 3);  // 13 rounds are two launches of five, and three of one.
  // A stencil's launch reads and writes both fields, and a single round writes only the new one.
  CHECK(work.bytes == (2 * 4 + 3 * 3) * bytes_of({u}));
}

TEST_CASE("a stencil may have padded edges, constant fields, and work that depends on the round") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("stencil rounds=4 rows=24 columns=32");
  const auto heat = [](const Tensors& in) {
    return Tensors{loop(9, in[0], [&](const Tensor& round, const Tensor& u) {
      const Tensor wide = pad(u, {{1, 1}, {1, 1}});
      const Tensor around = wide[{slice(2), slice(1, -1)}] + wide[{slice(none, -2), slice(1, -1)}] +
                            wide[{slice(1, -1), slice(2)}] + wide[{slice(1, -1), slice(none, -2)}];
      return 0.2 * around + in[1] * round.astype(f32) / 16;
    })};
  };
  const Tensor u = scrambled({37, 139});
  const Work work = run_checked(heat, {u, u * 0.25});
  CHECK_SCHEDULES(work, "stencil: 4 rounds a launch*", "*");
  CHECK(work.launches == 2 + 1);
  CHECK(work.bytes <= 3 * 3 * bytes_of({u}));  // Each launch reads two fields and writes one.
}

TEST_CASE("a stencil may have three axes") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("stencil rounds=2 planes=8 rows=12 columns=32");
  const Work work = run_checked(blur_of(4, 3), {scrambled({7, 13, 35})});
  CHECK_SCHEDULES(work, "stencil: 2 rounds a launch, tiles of 8 by 12 by 32");
}

TEST_CASE("a stencil's tiles hold a short last axis whole") {
  ON_COMPILED_DEVICES();
  SECTION("which it does not read along") {
    const ScheduleRule rule("stencil axes=2 rounds=3 rows=16 columns=32");
    CHECK_SCHEDULES(run_checked(blur_of(6, 2), {scrambled({19, 37, 3})}),
                    "stencil: 3 rounds a launch, tiles of 16 by 32");
  }
  SECTION("which it wraps around") {
    const ScheduleRule rule("stencil axes=1 rounds=3 columns=32");
    CHECK_SCHEDULES(run_checked(blur_of(6, 2), {scrambled({250, 7})}), "stencil: 3 rounds a launch, tiles of 32");
  }
}

TEST_CASE("a stencil may move each component its own way, and sum over them") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("stencil axes=2 rounds=2 rows=12 columns=32");
  const auto lattice = [](const Tensors& in) {
    return Tensors{loop(4, in[0], [&](const Tensor&, const Tensor& f) {
      Tensors moved;
      for (int k = 0; k < 9; ++k)
        moved.push_back(roll(roll(f[{slice(), slice(), k}], k / 3 - 1, {.axis = 0}), k % 3 - 1, {.axis = 1}));
      const Tensor streamed = stack(moved, {.axis = 2});
      const Tensor density = sum(streamed, {.axis = 2, .keepdims = true});
      return streamed + 0.8 * (in[1] * density - streamed);
    })};
  };
  const Work work = run_checked(lattice, {scrambled({11, 35, 9}), scrambled({9}) / 4});
  CHECK_SCHEDULES(work, "stencil: 2 rounds a launch, tiles of 12 by 32");
}

TEST_CASE("a stencil may roll along an axis whose size is no constant") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("stencil rounds=4");
  CHECK_SCHEDULES(run_checked(blur_of(4, 1), {scrambled({4099})}), "stencil: 4 rounds a launch*");
}

TEST_CASE("a loop that reads far away is no stencil") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("stencil ");
  const auto mirror = [](const Tensors& in) {
    return Tensors{loop(5, in[0], [](const Tensor&, const Tensor& u) { return 0.2 * neighbours(u) - flip(u); })};
  };
  const Work work = run_checked(mirror, {scrambled({37, 139})});
  CHECK(work.launches == 5);
  CHECK(work.bytes == 5 * work.least_bytes);
}

TEST_CASE("the estimate takes a stencil where it saves traffic, within each GPU's group memory") {
  const auto kernels_of = [](const Program& program, const std::vector<Spec>& grids, const std::string& target) {
    return emit({"f", grids, program}, "kernel", {.target = target});
  };
  const Spec plane = spec(f32, {4096, 4096});
  for (const char* target : {"cuda:sm_75", "cuda:sm_86", "cuda:sm_90"}) {
    CAPTURE(target);
    const std::string text = kernels_of(wave_of(100), {plane, plane}, target);
    const ir::Kernel first =
        ir::parse_kernel(text.substr(0, text.find("\nkernel version", text.find("kernel version"))));
    CHECK(first.group_bytes() >= 16 << 10);
    CHECK(first.group_bytes() <= compiler::parse_target(target).group_memory);
  }
  // A tile would be nearly all halo.
  const auto wide = [](const Tensors& in) {
    return Tensors{loop(100, in[0], [](const Tensor&, const Tensor& u) {
      return roll(u, 20, {.axis = 0}) - roll(u, 25, {.axis = 1});
    })};
  };
  CHECK_THAT(kernels_of(wide, {plane}, "cuda:sm_90"), !mentions("group_buffer"));
}

}  // namespace tfc::test
