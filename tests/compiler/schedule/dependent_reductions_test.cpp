// Sums whose terms depend on another reduction along the same axis, as in a softmax or a variance. The compiler may
// merge the two passes into one (online softmax).

#include <cmath>

#include "tests/compiler/schedule/work.h"
#include "tfc/export.h"
#include "tfc/jagged.h"
#include "tfc/nn.h"

namespace tfc::test {

TEST_CASE("a log-sum-exp and a variance down the columns read their input once") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("one_pass");
  const Tensor x = scrambled({403, 37}) * 30;
  const auto log_sum_exp = [](const Tensors& in) {
    const Tensor top = max(in[0], {.axis = 0});
    return Tensors{top + log(sum(exp(in[0] - top), {.axis = 0}))};
  };
  check_one_pass(log_sum_exp, {x}, "* reduction: *, 1 pass");
  check_one_pass([](const Tensors& in) { return Tensors{var(in[0], {.axis = 0})}; }, {x}, "* reduction: *, 1 pass");
}

TEST_CASE("a row's sum that is read through views which cancel is not computed again") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    const Tensor mixed = reshape(transpose(in[0]), in[0].shape());
    const Tensor spread = mean(in[1] * mixed, {.axis = 1, .keepdims = true});
    const Tensor y = loop(2, in[0], [&](const Tensor&, const Tensor& t) { return 0.3 * t + spread; });
    return grad(sum(y * sin(reshape(arange(y.numel()), y.shape()).astype(f32))), in);
  };
  // The second call makes the length a symbol.
  const auto compiled = jit(program);
  compiled(Tensors{scrambled({2, 2}), scrambled({2, 2})});
  const Tensors inputs{scrambled({2, 103}), -scrambled({2, 103})};
  CHECK_CLOSE(compiled(inputs)[1], jit(program)(inputs)[1], {1e-5, 1e-6});
}

TEST_CASE("a variance's terms may hold one element of a vector") {
  ON_COMPILED_DEVICES();
  run_checked([](const Tensors& in) { return Tensors{var(in[0] * in[0] + in[0][1])}; }, {scrambled({3})});
}

TEST_CASE("one pass keeps a variance's digits beside a large mean") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("one_pass");
  const Tensor x = broadcast_to(expand_dims(arange(1000) % 2, 1).astype(f32) + 10000, {1000, 20}) + zeros({1000, 20});
  CHECK_CLOSE(jit([](const Tensor& v) { return var(v, {.axis = 0}); })(x), full({20}, 0.25), {1e-3, 0});
}

TEST_CASE("one pass gives a softmax's infinities and NaNs as two do") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("one_pass");
  const double inf = INFINITY, nan = NAN;
  const Tensor firsts = array({{-inf, -inf, inf, nan, 1e30}, {0.0, -inf, 0.0, 1.0, -1e30}}, f32);
  const Tensor scores = concat({firsts, full({38, 5}, -inf)}, {.axis = 0});
  const auto weighted = [](const Tensor& c) {
    return sum(softmax(c, {.axis = 0}) * expand_dims(arange(40) + 2, 1), {.axis = 0});
  };
  CHECK_CLOSE(jit(weighted)(scores), array({3.0, nan, nan, nan, 2.0}, f32));
}

TEST_CASE("pooling finds its softmax's maximum and total in its own pass") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("one_pass");
  const auto program = [](const Tensors& in) {
    const Tensor scores = sum(in[0] * expand_dims(in[1], 1), {.axis = 2});
    return Tensors{sum(in[0] * expand_dims(softmax(scores), 2) * 3, {.axis = 1})};
  };
  check_one_pass(program, {scrambled({5, 43, 64}), scrambled({5, 64})}, "*column reduction: *, 1 pass");
}

TEST_CASE("another softmax's maximum or total is not taken for a sum's own") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("one_pass");
  const auto program = [](const Tensors& in) {
    const ReduceOptions down{.axis = 0, .keepdims = true};
    const Tensor own = exp(in[0] - max(in[0], down)), other = exp(in[1] - max(in[1], down));
    const Tensor by_other_total = own / sum(other, down);
    const Tensor by_mirrored_total = own / flip(sum(own, down), {.axis = 1});
    const Tensor by_other_maximum = exp(in[0] - max(in[0].T(), down));
    return Tensors{sum(by_other_total * in[1], down), sum(by_mirrored_total * in[1], down),
                   sum(by_other_maximum, down)};
  };
  run_checked(program, {scrambled({41, 41}), scrambled({41, 41}).T() * 3});
}

TEST_CASE("jagged pooling reads its entries once, whatever factors lie between") {
  const auto pooling = [](double factor) {
    const auto program = [=](const Tensor& values, const Tensor& offsets, const Tensor& queries) {
      const Jagged rows = jagged(values, offsets);
      const Jagged weights = softmax(vecdot(rows, expand_dims(queries, 1)), {.axis = 1});
      return sum(rows * expand_dims(weights * factor, 2), {.axis = 1});
    };
    return entry("pool", program, {spec(f32, {1 << 19, 128}), spec(i64, {4097}), spec(f32, {4096, 128})});
  };
  for (const char* target : {"cpu", "cuda"}) {
    for (const double factor : {1.0, 0.5}) {
      CAPTURE(target, factor);
      const std::string kernels = explain(pooling(factor), {.target = target});
      CHECK_THAT(kernels, !mentions("row reduction"));
      // The last line gives the launches, and then the traffic in MB.
      const std::string before_traffic = "launches, ";
      const double megabytes = std::stod(kernels.substr(kernels.rfind(before_traffic) + before_traffic.size()));
      constexpr double megabytes_of_values = 268;
      CHECK(megabytes < 1.25 * megabytes_of_values);
    }
  }
}

TEST_CASE("a variance within jagged rows takes one pass, and is 0 for an empty row") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("one_pass");
  const auto program = [](const Tensors& in) {
    const Jagged rows = jagged(in[0], in[1]);
    const Jagged deviation = rows - mean(rows, {.axis = 1, .keepdims = true});
    return Tensors{sum(deviation * deviation, {.axis = 1})};
  };
  const Work work = run_checked(program, {scrambled({403, 5}) + 3, array({1, 4, 4, 300, 401})});
  // A GPU cuts long rows into pieces, and a second reduction merges those.
  const int reductions = on(Device::Kind::cpu) ? 1 : 2;
  CHECK(work.launches_of("*reduction*") == reductions);
  CHECK(work.launches_of("*reduction: *, 1 pass*") == reductions);
}

}  // namespace tfc::test
