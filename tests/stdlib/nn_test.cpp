#include "tfc/nn.h"

#include <cmath>

#include "tests/support/test.h"
#include "tfc/random.h"

namespace tfc::test {
namespace {

constexpr Tolerance rounding{1e-4, 1e-5};

Tensor random_input(const Shape& shape) { return randn(shape, {.seed = shape.back() + shape.size()}); }

/// Straight from the definition, with a gather for each tap.
Tensor naive_conv2d(const Tensor& x, const Tensor& weight, const Conv2dOptions& o, int height, int width) {
  const std::vector<int64_t> w = weight.sizes();
  const Tensors at = indices(Shape{x.size(0), w[0], height, width, w[1], w[2], w[3]});
  const Tensor channel = floor_divide(at[1], w[0] / o.groups) * w[1] + at[4];
  const Tensor row = at[2] * o.stride.height + at[5] * o.dilation.height - o.padding.height;
  const Tensor column = at[3] * o.stride.width + at[6] * o.dilation.width - o.padding.width;
  const Tensor inside = row >= 0 && row < x.size(2) && column >= 0 && column < x.size(3);
  const Tensor pixels = masked_gather(x, Tensors{at[0], channel, row, column}, inside);
  return sum(pixels * weight[{at[1], at[4], at[5], at[6]}], {.axis = {4, 5, 6}});
}

}  // namespace

TEST_CASE("relu, silu and gelu give known values") {
  ON_EACH_DEVICE();
  const Tensor x = array({-1, 0, 2}, f32);
  CHECK_EQUAL(relu(array({-1, 2, NAN}, f32)), array({0, 2, NAN}, f32));
  CHECK_EQUAL(grad([](const Tensor& v) { return relu(v); })(x), array({0, 0, 1}, f32));
  CHECK_CLOSE(silu(x), array({-0.2689414, 0.0, 1.7615942}));
  CHECK_CLOSE(gelu(x), array({-0.1586553, 0.0, 1.9544997}));
  CHECK_CLOSE(gelu(x, {.approximate = "tanh"}), array({-0.1588080, 0.0, 1.9545977}));
}

TEST_CASE("softmax and layer_norm are accurate for large inputs") {
  ON_EACH_DEVICE();
  const Tensor x = array({{1000, 1000}, {0, -1000}}, f32);
  CHECK_CLOSE(softmax(x), array({{0.5, 0.5}, {1.0, 0.0}}));
  CHECK_CLOSE(log_softmax(x, {.axis = 0}), array({{0, 0}, {-1000, -2000}}, f32));
  CHECK_EQUAL(softmax(zeros({2, 0})), zeros({2, 0}));
  CHECK_CLOSE(layer_norm(array({10001, 10003}, f32), array({2, 3}, f32), 1, {.eps = 3}), array({0.0, 2.5}));
  CHECK_THROWS_WITH(softmax(x, {.axis = 2}), mentions("softmax got axis 2"));
}

TEST_CASE("linear and embedding give known values, and embedding refuses a negative index") {
  ON_EACH_DEVICE();
  const Tensor weight = array({{1, 2}, {3, 4}, {5, 6}}, f32);
  CHECK_EQUAL(linear(array({1, 10}, f32), weight, arange(3, f32)), array({21, 44, 67}, f32));
  CHECK_EQUAL(embedding(array({2, 0}), weight), array({{5, 6}, {1, 2}}, f32));
  CHECK_THROWS_WITH(embedding(array({0, -1}), weight).to_vector<float>(), mentions("index -1"));
}

TEST_CASE("conv2d and its gradients agree with the definition") {
  ON_EACH_DEVICE();
  const auto compare = [](const Shape& filters, const Conv2dOptions& options, int height, int width) {
    const Tensor x = random_input({2, 4, 7, 6});
    const Tensor weight = random_input(filters);
    const Tensor bias = arange(filters[0], f32);
    const Tensor cotangent = random_input({2, filters[0], height, width});
    CHECK_CLOSE(conv2d(x, weight, bias, options),
                naive_conv2d(x, weight, options, height, width) + reshape(bias, {-1, 1, 1}), rounding);
    CHECK_CLOSE(grad([&](const Tensor& v) { return conv2d(v, weight, none, options) * cotangent; })(x),
                grad([&](const Tensor& v) { return naive_conv2d(v, weight, options, height, width) * cotangent; })(x),
                rounding);
    // The convolution is linear in the weight, so its gradient there must give back its value.
    const Tensor slope = grad([&](const Tensor& w) { return conv2d(x, w, none, options) * cotangent; })(weight);
    const Tensor other = flip(weight);
    CHECK_CLOSE(sum(slope * other), sum(conv2d(x, other, none, options) * cotangent), {1e-4, 1e-3});
  };
  compare({3, 4, 3, 3}, {}, 5, 4);
  compare({6, 2, 2, 3}, {.stride = {2, 1}, .padding = {1, 2}, .dilation = 2, .groups = 2}, 4, 6);
  CHECK_THROWS_WITH(conv2d(ones({1, 3, 4, 4}), ones({2, 2, 3, 3})),
                    mentions("f32[1, 3, 4, 4]") && mentions("f32[2, 2, 3, 3]"));
  CHECK_THROWS_WITH(conv2d(ones({1, 2, 2, 4}), ones({2, 2, 3, 3})), mentions("does not fit"));
}

TEST_CASE("conv_transpose2d is the gradient of conv2d, and refuses an empty image") {
  ON_EACH_DEVICE();
  const Tensor x = random_input({2, 3, 4, 3}), weight = random_input({3, 2, 3, 3});
  const auto convolved = [&](const Tensor& v) {
    return naive_conv2d(v, weight, {.stride = 2, .padding = 1}, 4, 3) * x;
  };
  CHECK_CLOSE(conv_transpose2d(x, weight, none, {.stride = 2, .padding = 1}), grad(convolved)(zeros({2, 2, 7, 5})),
              rounding);
  CHECK_THROWS_WITH(conv_transpose2d(ones({2, 3, 4, 0}), weight, none, {.stride = 2}), mentions("axis 3 is empty"));
}

TEST_CASE("pooling drops a partial window, and max pooling ignores its padding") {
  ON_EACH_DEVICE();
  const Tensor x = -reshape(arange(15, f32), {3, 5});
  CHECK_EQUAL(max_pool2d(x, 2), reshape(array({0, -2}, f32), {1, 2}));
  CHECK_EQUAL(max_pool2d(x, 3, {.stride = 2, .padding = 1}), array({{0, -1, -3}, {-5, -6, -8}}, f32));
  CHECK_CLOSE(avg_pool2d(x, {3, 2}), reshape(array({-5.5, -7.5}), {1, 2}));
}

TEST_CASE("an empty image that is padded has an empty gradient") {
  ON_EACH_DEVICE();
  const auto padded = [](const Tensor& x) { return conv2d(x, ones({2, 2, 1, 1}), {}, {.padding = 1}); };
  CHECK_EQUAL(grad(padded)(zeros({1, 2, 2, 0})), zeros({1, 2, 2, 0}));
}

TEST_CASE("windows take padded integer images, and refuse a dilation that does not fit") {
  ON_EACH_DEVICE();
  const Tensor x = -reshape(arange(15, i8), {3, 5}), pixels = ones({1, 1, 2, 2}, i32);
  CHECK_EQUAL(max_pool2d(x, 3, {.stride = 2, .padding = 1}), array({{0, -1, -3}, {-5, -6, -8}}, i8));
  CHECK_EQUAL(avg_pool2d(pixels, 2, {.padding = 1}), full({1, 1, 2, 2}, 0.25));
  CHECK_EQUAL(conv2d(pixels, pixels, {}, {.stride = 2, .padding = 1}), pixels);
  CHECK_THROWS_WITH(conv2d(ones({1, 1, 8, 8}), ones({1, 1, 5, 5}), {}, {.dilation = 1 << 30}),
                    mentions("does not fit"));
}

TEST_CASE("einsum promotes before it adds or multiplies") {
  ON_EACH_DEVICE();
  CHECK_EQUAL(einsum("t,d->d", {ones({3}, bool_), array({1, 2}, f32)}), array({3, 6}, f32));
  CHECK_EQUAL(einsum("i,i,j->j", {full({2}, 100, u8), full({2}, 2, u8), ones({1})}), full({1}, 400, f32));
}

TEST_CASE("causal attention lines the last query up with the last key") {
  ON_EACH_DEVICE();
  const Tensor values = reshape(arange(4, f32), {4, 1});
  CHECK_CLOSE(flatten(attention(zeros({2, 3}), ones({4, 3}), values, {.causal = true})), array({1.0, 1.5}));
  const Tensor mask = array({{false, false, false, false}, {true, false, false, true}});
  CHECK_CLOSE(flatten(attention(zeros({2, 3}), ones({4, 3}), values, {.mask = mask})), array({0.0, 1.5}));

  const Tensor q = random_input({2, 5, 4});
  const Tensor k = flip(q);
  CHECK_CLOSE(attention(q, k, q), matmul(softmax(matmul(q, swapaxes(k, 1, 2)) / 2), q), rounding);
}

TEST_CASE("einsum takes NumPy's notation, and names a bad label") {
  ON_EACH_DEVICE();
  const Tensor a = random_input({2, 3, 4});
  const Tensor b = random_input({4, 5});
  const Tensor m = reshape(arange(9), {3, 3});
  CHECK_CLOSE(einsum("bij, jk -> bki", {a, b}), swapaxes(matmul(a, b), 1, 2), rounding);
  CHECK_CLOSE(einsum("...ij,...kj", {a, a}), matmul(a, swapaxes(a, 1, 2)), rounding);
  CHECK_CLOSE(einsum("bij,jk,lk->l", {a, b, b}), sum(matmul(matmul(a, b), b.T()), {.axis = {0, 1}}), {1e-4, 1e-4});
  CHECK_EQUAL(einsum("ii", {m}), 12);
  CHECK_EQUAL(einsum("ii->i", {m}), array({0, 4, 8}));
  CHECK_EQUAL(einsum("i,j->ij", {m[0], m[1]}), outer(m[0], m[1]));
  CHECK_THROWS_WITH(einsum("ij,jk", {b, b}), mentions("sizes 5 and 4"));
  CHECK_THROWS_WITH(einsum("ij->k", {b}), mentions("label k"));
  CHECK_THROWS_WITH(einsum("ijk", {b}), mentions("f32[4, 5]"));
}

}  // namespace tfc::test
