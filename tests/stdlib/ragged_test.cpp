// Ragged batches, whose members have shapes of their own, and the associative memory learning (AML) rule on them.

#include "tests/support/test.h"
#include "tfc/aml.h"
#include "tfc/random.h"

namespace tfc::test {
namespace {

/// The second member has a padded row stride, and the third is transposed.
Ragged views_of(const Variable& buffer) {
  return ragged(buffer, array({0, 2, 8}), array({{1, 2}, {2, 2}, {2, 2}}), array({{2, 1}, {3, 1}, {1, 2}}));
}

/// Adds 100 k + 10 i + j to element (i, j) of member k.
ElementFunction number_cells(const Tensor& k, const Tensor& i) {
  return [=](const Tensor& j, const Tensor& element) { return element + 100 * k + 10 * i + j; };
}

}  // namespace

TEST_CASE("members of a ragged batch are views that can be assigned") {
  ON_EACH_DEVICE();
  const Variable buffer = variable(arange(12, f32));
  const Ragged batch = views_of(buffer);
  CHECK_EQUAL(batch[1], array({{2, 3}, {5, 6}}, f32));
  CHECK_EQUAL(batch[-1], array({{8, 10}, {9, 11}}, f32));
  CHECK_EQUAL(batch.select(array({2, 0})).shapes(), array({{2, 2}, {1, 2}}));

  batch.set(0, -1);
  batch.select(array({2, 1})).assign(ragged({array({{1, 2}, {3, 4}}, f32), zeros({2, 2})}));
  CHECK_EQUAL(buffer, array({-1, -1, 0, 0, 4, 0, 0, 7, 1, 3, 2, 4}, f32));
}

TEST_CASE("a function maps over members of any shape") {
  ON_EACH_DEVICE();
  const Tensors members{ones({3, 700}), ones({0, 4}), ones({2, 0}), ones({11, 1}), ones({9, 131})};
  const Ragged mapped = ragged_map(ragged(members), number_cells);
  const Ragged sums = ragged_row_sums(ragged(members), number_cells);
  for (int k = 0; k < 5; ++k) {
    const Tensors index = indices(members[k].shape());
    const Tensor want = members[k] + 100 * k + 10 * index[0] + index[1];
    CHECK_EQUAL(mapped[k], want);
    CHECK_EQUAL(sums[k], sum(want, {.axis = 1}));
  }
  CHECK_EQUAL(ragged_map(views_of(variable(arange(12, f32))), number_cells)[2], array({{208, 211}, {219, 222}}, f32));
}

TEST_CASE("members that do not fit are named") {
  ON_EACH_DEVICE();
  CHECK_THROWS_WITH(ragged(zeros({4}), array({0, 2}), array({2, 3})), mentions("member 1 does not fit"));
  CHECK_THROWS_WITH(ragged(zeros({4}), array({0, 2}), array({-2, 1})), mentions("member 0"));
  CHECK_THROWS_WITH(ragged({ones({2}), ones({2, 2})}), mentions("member 1 is f32[2, 2]"));
  const Ragged base = ragged({ones({3, 2}), ones({2, 4})});
  CHECK_THROWS_WITH(aml_decode(base, ragged({ones({2}), ones({3})})).buffer().to_vector<float>(), mentions("member 1"));
  CHECK_THROWS_WITH(aml_decode(base, ragged(Tensors{ones({2})})), mentions("2 and 1 rules"));
  CHECK_THROWS_WITH(base.assign(base), mentions("variable"));
}

TEST_CASE("AML follows a plain loop while scale and decay change") {
  ON_EACH_DEVICE();
  const int steps = on(Device::Kind::interp) || on(Device::Kind::sim) ? 5 : 1000;
  for (const DType dtype : {f32, f64}) {
    const auto draw = [&](const Shape& shape) { return randn(shape, {.dtype = dtype}); };
    const Tensors bases{draw({37, 3}), draw({150, 5})};
    Tensors want{draw({3, 37}), draw({5, 150})};
    const Tensor alpha = array({0.01, 0.02}, dtype);
    const Ragged base = ragged(bases);
    const Ragged decoders = variable(ragged(want));
    const auto learn = jit([&](const Ragged& pre, const Ragged& error) {
      decoders.assign(aml_update(decoders, error, aml_decode(base, pre), alpha));
    });

    for (int step = 0; step < steps; ++step) {
      const Tensor factors = array({1.0 + step % 3, 1 - 0.01 * (step % 5)}, dtype);
      const Tensors pres{draw({3}), draw({5})};
      const Tensors errors{concat({factors, draw({3})}), concat({factors, draw({5})})};
      learn(ragged(pres), ragged(errors));
      for (int k = 0; k < 2; ++k)
        want[k] = factors[1] * want[k] + alpha[k] * factors[0] * outer(errors[k][slice(2)], matmul(bases[k], pres[k]));
    }
    for (int k = 0; k < 2; ++k)
      CHECK_CLOSE(decoders[k], want[k], dtype == f32 ? Tolerance{1e-4, 1e-5} : Tolerance{1e-11, 1e-12});
  }
}

TEST_CASE("an AML step takes two launches and runs in place") {
  const DeviceScope cpu("cpu");
  const Ragged decoders = variable(ragged(Tensors(20, zeros({16, 800}))));
  const Ragged base = ragged(Tensors(20, ones({800, 16})));
  const Ragged pre = ragged(Tensors(20, ones({16})));
  const Ragged error = ragged(Tensors(20, ones({18})));
  const auto learn = jit([&] { decoders.assign(aml_update(decoders, error, aml_decode(base, pre), 0.5)); });
  learn();
  reset_peak_bytes();
  const Counters before = counters();
  learn();
  CHECK(counters().launches - before.launches <= 2);
  CHECK(counters().peak_bytes - before.bytes_in_use < 20 * 16 * 800);
  CHECK_EQUAL(decoders.buffer(), 16);
}

}  // namespace tfc::test
