#include "tfc/loss.h"

#include <cmath>

#include "tests/support/test.h"

namespace tfc::test {

TEST_CASE("mse_loss reduces, broadcasts and differentiates") {
  ON_EACH_DEVICE();
  const Tensor x = array({1, 2, 3, 4}, f32);
  CHECK_CLOSE(mse_loss(x, zeros({4})), 7.5);
  CHECK_CLOSE(mse_loss(x, 0, {.reduction = "sum"}), 30);
  CHECK_CLOSE(mse_loss(x, ones({2, 1}), {.reduction = "none"}), array({{0, 1, 4, 9}, {0, 1, 4, 9}}, f32));
  CHECK_CLOSE(grad([](const Tensor& p) { return mse_loss(p, 0); })(x), array({0.5, 1.0, 1.5, 2.0}));
  const Tensor matrix = reshape(x, {2, 2});
  CHECK_CLOSE(mse_loss(matrix.T(), matrix), 0.5);
  CHECK(std::isnan(mse_loss(zeros({0, 3}), zeros({0, 3})).item<float>()));
}

TEST_CASE("a loss computes in f32 and returns its operands' dtype") {
  ON_EACH_DEVICE();
  // The square of 300 is beyond f16, but the mean is not.
  const Tensor loss = mse_loss(array({300, 0, 0, 0, 0, 0, 0, 0, 0}, f16), zeros({9}, f16));
  CHECK(loss.dtype() == f16);
  CHECK_EQUAL(loss, 10000);
  CHECK(mse_loss(ones({2}, f32), ones({2}, f64)).dtype() == f64);
  CHECK_CLOSE(mse_loss(array({0, 1}, u8), array({3, 1}, u8)), 4.5);
}

TEST_CASE("the L1 and Huber losses give known values") {
  ON_EACH_DEVICE();
  const Tensor x = array({-3.0, 0.5, 2.0});
  CHECK_CLOSE(l1_loss(x, 0, {.reduction = "sum"}), 5.5);
  CHECK_CLOSE(huber_loss(x, 0, {.reduction = "none"}), array({2.5, 0.125, 1.5}));
  CHECK_CLOSE(huber_loss(x, 0, {.reduction = "none", .delta = 2}), array({4.0, 0.125, 2.0}));
  CHECK_CLOSE(grad([](const Tensor& p) { return huber_loss(p, 0, {.reduction = "sum"}); })(x), array({-1.0, 0.5, 1.0}));
}

TEST_CASE("cross-entropies are exact for large logits") {
  ON_EACH_DEVICE();
  const Tensor logits = array({{1000, 1000}, {0, -1000}}, f32);
  const Tensor labels = array({0, 1});
  const Tensor want = array({std::log(2.0), 1000.0});
  CHECK_CLOSE(cross_entropy(logits, labels, {.reduction = "none"}), want);
  CHECK_CLOSE(cross_entropy(logits, eye(2), {.reduction = "none"}), want);
  CHECK_CLOSE(grad([&](const Tensor& x) { return cross_entropy(x, labels); })(logits),
              array({{-0.25, 0.25}, {0.5, -0.5}}));

  const Tensor scores = array({0, -1000, 1000}, f32);
  CHECK_CLOSE(bce_with_logits(scores, 1, {.reduction = "none"}), array({std::log(2.0), 1000.0, 0.0}));
  CHECK_CLOSE(grad([](const Tensor& x) { return bce_with_logits(x, 1, {.reduction = "sum"}); })(scores),
              array({-0.5, -1.0, 0.0}));
}

TEST_CASE("cross_entropy takes its own options, and those of any loss") {
  const Tensor logits = zeros({3, 2});
  const Tensor labels = array({0, 1, 1});
  const LossOptions summed{"sum"};
  Tensor (*const any_loss)(const Operand&, const Tensor&, const LossOptions&) = cross_entropy;
  CHECK_CLOSE(cross_entropy(logits, labels, summed), 3 * std::log(2.0));
  CHECK_CLOSE(any_loss(logits, labels, summed), 3 * std::log(2.0));
  CHECK_CLOSE(cross_entropy(logits, labels, {"sum"}), 3 * std::log(2.0));
  CHECK_CLOSE(cross_entropy(logits, labels, {.reduction = "sum", .ignore_index = 1}), std::log(2.0));
}

TEST_CASE("cross_entropy checks its labels in the kernel of its rows") {
  const DeviceScope cpu("cpu");
  const Tensor logits = zeros({200, 1000});
  const Tensor labels = arange(200);
  const int64_t before = counters().launches;
  cross_entropy(logits, labels, {.reduction = "none"});
  CHECK(counters().launches - before == 1);
}

TEST_CASE("a loss refuses bad input at the caller's line") {
  ON_EACH_DEVICE();
  CHECK_THROWS_WITH(mse_loss(ones({2}), ones({3})), mentions("loss_test.cpp"));
  CHECK_THROWS_WITH(mse_loss(ones({2}), 0, {.reduction = "average"}), mentions("average"));
  CHECK_THROWS_WITH(cross_entropy(ones({2, 3}), ones({1}, i64)), mentions("1 labels for 2 rows"));
  CHECK_THROWS_WITH(cross_entropy(ones({2, 3}), array({0, 3})).item<float>(), mentions("label 3 is out of range"));
  CHECK_THROWS_WITH(cross_entropy(ones({2, 3}), array({-1, 0})).item<float>(), mentions("label -1 is out of range"));
}

}  // namespace tfc::test
