#include "tests/support/test.h"

namespace tfc::test {

TEST_CASE("Jacobians and Hessians have the output's axes first") {
  ON_EACH_DEVICE();
  const auto f = [](const Tensor& x) { return stack({x[0] * x[1], x[1] * x[1], 3 * x[0]}); };
  const Tensor x = array({2.0, 5.0}), jacobian = array({{5.0, 2.0}, {0.0, 10.0}, {3.0, 0.0}});
  CHECK_EQUAL(jit(jacfwd(f))(x), jacobian);
  CHECK_EQUAL(jit(jacrev(f))(x), jacobian);
  CHECK_EQUAL(jit(hessian([&](const Tensor& v) { return sum(f(v)); }))(x), array({{0.0, 1.0}, {1.0, 2.0}}));
}

TEST_CASE("a tangent rule serves both modes") {
  ON_EACH_DEVICE();
  const auto rule = [](const Tensors& in, const Tensors&, const Tensors& tangents) {
    return Tensors{7 * in[0] * tangents[0]};
  };
  const auto f = custom_jvp([](const Tensor& x) { return floor(x); }, rule);
  const Tensor x = array({1.5, 2.0});
  CHECK_EQUAL(jvp([&](const Tensor& v) { return f(v); }, x, array({1.0, 2.0})).second, array({10.5, 28.0}));
  CHECK_EQUAL(grad([&](const Tensor& v) { return sum(f(v)); })(x), array({10.5, 14.0}));
}

}  // namespace tfc::test
