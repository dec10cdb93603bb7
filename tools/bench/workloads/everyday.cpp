// Plain programs from simulation, imaging, statistics and recommenders, at awkward shapes. They look for cliffs: places
// where a general schedule is far from the best. peers/everyday.py has the same programs.

#include "tfc/nn.h"
#include "tfc/random.h"
#include "tools/bench/workload.h"

namespace tfc::bench {
namespace {

using Program = Tensor (*)(const Tensors&);

/// The CPU is checked against the interpreter, and the GPU, whose sizes that could not take, against the CPU. A
/// program that adds terms of both signs states their rounding error as `cancellation`.
Workload checked(Program program, const Tensors& inputs, double cancellation = 0) {
  const auto verify = [=](const Tensor& result) {
    const Device device = default_device();
    const Device reference(device.kind == Device::Kind::cuda ? "cpu" : "interp");
    Tensors moved;
    for (const Tensor& x : inputs) moved.push_back(x.to(reference));
    expect_same_elements(result, jit(program)(moved), cancellation);
  };
  return pure(std::nullopt, program, verify, inputs);
}

/// The GPU's sizes are 16 times the CPU's.
int64_t many(int64_t count) { return size(16 * count + 1, count); }
int64_t side(int64_t length) { return size(4 * length + 3, length); }
Tensor labels(int64_t count, int64_t classes) { return randint(0, classes, {count}, {.seed = classes}); }
Tensor uniform(const Shape& shape) { return sigmoid(normal(shape)); }
Slice shifted(int offset) { return slice(1 + offset, offset == 1 ? none : Tensor(offset - 1)); }

// Simulation.

Tensor heat_3d(const Tensors& in) {
  const auto at = [&](int i, int j, int k) { return in[0][{shifted(i), shifted(j), shifted(k)}]; };
  const Tensor around = at(-1, 0, 0) + at(1, 0, 0) + at(0, -1, 0) + at(0, 1, 0) + at(0, 0, -1) + at(0, 0, 1);
  return at(0, 0, 0) + 0.1 * (around - 6 * at(0, 0, 0));
}

Tensor unit_vectors(const Tensors& in) { return in[0] / sqrt(sum(in[0] * in[0], {.axis = 1, .keepdims = true})); }

Tensor small_products(const Tensors& in) { return matmul(in[0], in[1]); }

Tensor deposit(const Tensors& in) {
  const Tensor position = in[0] * 65535;
  const Tensor cell = floor(position).astype(i64);
  const Tensor share = position - floor(position);
  return scatter(scatter(zeros({65537}), cell, 1 - share, {.op = "add"}), cell + 1, share, {.op = "add"});
}

Tensor spring_forces(const Tensors& in) {
  const Tensor d = in[0][in[1]] - in[0][in[2]];
  return grad(sum(square(sqrt(sum(d * d, {.axis = 1}) + 1e-3) - 1)), in[0]);
}

Tensor option_prices(const Tensors& in) {
  const Tensor spread = 0.3 * sqrt(in[1]);
  const Tensor d = (log(in[0]) + 0.095 * in[1]) / spread;
  const auto below = [](const Tensor& x) { return 0.5 + 0.5 * erf(x * 0.70710678); };
  return in[0] * below(d) - exp(-0.05 * in[1]) * below(d - spread);
}

// Imaging.

Tensor grey(const Tensors& in) { return sqrt(sum(in[0].astype(f32) * in[1], {.axis = 2})); }

Tensor edges(const Tensors& in) {
  const Tensor padded = pad(in[0], {{1, 1}, {1, 1}});
  const auto at = [&](int i, int j) { return padded[{shifted(i), shifted(j)}]; };
  const Tensor across = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
  const Tensor down = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
  return sqrt(across * across + down * down);
}

Tensor halve(const Tensors& in) {
  return mean(reshape(in[0], {floor_divide(in[0].size(0), 2), 2, floor_divide(in[0].size(1), 2), 2, 3}),
              {.axis = {1, 3}});
}

Tensor to_planes(const Tensors& in) { return (transpose(in[0], {2, 0, 1}) - 0.5) * 4; }

Tensor warp(const Tensors& in) {
  const Tensor y = clip(expand_dims(arange(in[0].size(0)), 1) + 3 * in[1], 0, in[0].size(0) - 2);
  const Tensor x = clip(arange(in[0].size(1)) + 3 * in[2], 0, in[0].size(1) - 2);
  const Tensor i = floor(y).astype(i64);
  const Tensor j = floor(x).astype(i64);
  const auto line = [&](const Tensor& row) { return lerp(in[0][{row, j}], in[0][{row, j + 1}], x - floor(x)); };
  return lerp(line(i), line(i + 1), y - floor(y));
}

Tensor summed_area(const Tensors& in) { return cumsum(cumsum(in[0], {.axis = 1}), {.axis = 0}); }

// Statistics.

Tensor softmax_rows(const Tensors& in) { return softmax(in[0], {.axis = 1}); }

Tensor standardise(const Tensors& in) { return (in[0] - mean(in[0], {.axis = 0})) * rsqrt(var(in[0], {.axis = 0})); }

Tensor wide_logsumexp(const Tensors& in) {
  const Tensor top = max(in[0], {.axis = 1, .keepdims = true});
  return top + log(sum(exp(in[0] - top), {.axis = 1, .keepdims = true}));
}

Tensor covariance(const Tensors& in) {
  const Tensor centred = in[0] - mean(in[0], {.axis = 0});
  return matmul(transpose(centred), centred);
}

Tensor nearest_centre(const Tensors& in) {
  return min(sum(square(expand_dims(in[0], 1) - in[1]), {.axis = 2}), {.axis = 1});
}

Tensor histogram(const Tensors& in) { return scatter(zeros({256}, i32), (in[0] * 255).astype(i64), 1, {.op = "add"}); }

Tensor symmetrise(const Tensors& in) { return (in[0] + transpose(in[0])) * 0.5; }

// Recommenders.

Tensor logistic_grad(const Tensors& in) {
  const Tensor z = matmul(in[0], in[1]);
  return grad(mean(log1p(exp(z)) - in[2] * z), in[1]);
}

Tensor scores(const Tensors& in) { return sigmoid(sum(in[0][in[2]] * in[1][in[3]], {.axis = 1})); }

Tensor scores_grad(const Tensors& in) { return grad(sum(scores(in)), in[0]); }

Tensors ratings() {
  return {normal({many(20011), 48}) * 0.2, normal({many(5003), 48}) * 0.2, labels(many(65521), many(20011)),
          labels(many(65521), many(5003))};
}

Tensors springs() {
  const int64_t nodes = many(100003);
  return {normal({nodes, 3}), labels(4 * nodes, nodes), labels(4 * nodes, nodes - 1)};
}

Tensor image() { return normal({side(1499), side(2001)}); }

const Registration registration{
    {"heat_3d", [] { return checked(heat_3d, {normal({size(385, 129), size(385, 161), size(387, 163)})}, 1e-5); }},
    {"unit_vectors", [] { return checked(unit_vectors, {normal({many(1000003), 3})}); }},
    {"small_products",
     [] { return checked(small_products, {normal({many(250007), 3, 3}), normal({many(250007), 3, 3})}, 1e-5); }},
    {"deposit", [] { return checked(deposit, {uniform({many(1000003)})}); }},
    {"spring_forces", [] { return checked(spring_forces, springs(), 5e-5); }},
    {"option_prices",
     [] { return checked(option_prices, {uniform({many(2000003)}) + 0.5, uniform({many(2000003)})}, 2e-6); }},
    {"grey", [] { return checked(grey, {(uniform({side(1079), side(1921), 3}) * 255).astype(u8), uniform({3})}); }},
    {"edges", [] { return checked(edges, {image()}, 2e-5); }},
    {"halve", [] { return checked(halve, {normal({2 * side(541), 2 * side(959), 3})}, 2e-6); }},
    {"to_planes", [] { return checked(to_planes, {normal({side(1079), side(1001), 3})}); }},
    {"warp", [] { return checked(warp, {uniform({side(1499), side(2001)}) * 0.1 + 1, image(), image()}); }},
    {"summed_area", [] { return checked(summed_area, {uniform({side(1499), side(2001)})}); }},
    {"softmax_rows", [] { return checked(softmax_rows, {normal({many(4001), 1001})}); }},
    {"standardise", [] { return checked(standardise, {normal({many(100003), 37})}, 2e-6); }},
    {"wide_logsumexp", [] { return checked(wide_logsumexp, {normal({7, many(600011)})}); }},
    {"covariance",
     [] { return checked(covariance, {normal({many(100003), 23})}, 2e-7 * static_cast<double>(many(100003))); }},
    {"nearest_centre", [] { return checked(nearest_centre, {normal({many(20011), 17}), normal({61, 17})}); }},
    {"histogram", [] { return checked(histogram, {uniform({many(3000017)})}); }},
    {"symmetrise", [] { return checked(symmetrise, {normal({side(1999), side(1999)})}); }},
    {"logistic_grad",
     [] {
       return checked(logistic_grad, {normal({many(20011), 201}), normal({201}) * 0.1, uniform({many(20011)})}, 2e-7);
     }},
    {"scores", [] { return checked(scores, ratings()); }},
    {"scores_grad", [] { return checked(scores_grad, ratings(), 1e-6); }},
};

}  // namespace
}  // namespace tfc::bench
