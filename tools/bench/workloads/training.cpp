#include <algorithm>
#include <cmath>

#include "tfc/loss.h"
#include "tfc/nn.h"
#include "tfc/optim.h"
#include "tools/bench/workload.h"

namespace tfc::bench {
namespace {

std::vector<Variable> variables(const Tensors& values) {
  std::vector<Variable> cells;
  for (const Tensor& value : values) cells.push_back(variable(value));
  return cells;
}

/// Global-norm clipping, then Adam, over the 148 tensors of a 12-layer transformer.
Workload adam_clip() {
  const int64_t d = size(768, 256);
  std::vector<Shape> shapes{Shape{size(50257, 8192), d}, Shape{1024, d}, Shape{d}, Shape{d}};
  for (int layer = 0; layer < 12; ++layer)
    shapes.insert(shapes.end(), {Shape{d}, Shape{d}, Shape{d, 3 * d}, Shape{3 * d}, Shape{d, d}, Shape{d}, Shape{d},
                                 Shape{d}, Shape{d, 4 * d}, Shape{4 * d}, Shape{4 * d, d}, Shape{d}});
  Tensors start;
  Tensors gradients;
  int64_t bytes = 0;
  for (const Shape& shape : shapes) {
    start.push_back(normal(shape));
    gradients.push_back(normal(shape));
    bytes += 8 * bytes_of(start.back());
  }
  const std::vector<Variable> parameters = variables(start);
  const Optimizer optimizer = adam(parameters, {.clip = 1.0, .clip_by = "global_norm"});

  // With a constant gradient, the corrected moments are g and g² at every step.
  const auto verify = [=](int64_t calls) {
    double squares = 0;
    for (const Tensor& gradient : gradients)
      for (const double g : floats(gradient)) squares += g * g;
    const auto steps = static_cast<double>(calls);
    const double filled = 1 - std::pow(0.9, steps);
    const NamedVariables state = optimizer.state();
    for (size_t k = 0; k < parameters.size(); ++k) {
      const std::vector<float> before = floats(start[k]);
      const std::vector<float> after = floats(parameters[k]);
      const std::vector<float> moment = floats(state.at("m." + std::to_string(k)));
      const std::vector<float> g = floats(gradients[k]);
      const double length = std::sqrt(squares);
      for (size_t i = 0; i < g.size(); ++i) {
        const double direction = g[i] / (std::abs(g[i]) + 1e-8 * length);
        expect_close(after[i], before[i] - 1e-3 * steps * direction, 2e-7 * steps + 1e-6, "a parameter");
        expect_close(moment[i] * length, g[i] * filled, 1e-4, "a first moment times the norm");
      }
    }
  };
  return {bytes, [=] { optimizer.apply(gradients); }, verify};
}

constexpr int batch = 128;
constexpr int inputs = 784;
constexpr int hidden = 256;
constexpr int classes = 10;

struct HostGradients {
  double loss = 0;
  std::vector<std::vector<double>> of{};
};

/// For a net whose biases are still zero.
HostGradients host_backprop(const Tensors& parameters, const Tensor& images, const Tensor& labels) {
  const std::vector<float> w1 = floats(parameters[0]);
  const std::vector<float> w2 = floats(parameters[2]);
  const std::vector<float> x = floats(images);
  const std::vector<int> y = labels.to_vector<int>();
  HostGradients result;
  for (const Tensor& p : parameters) result.of.emplace_back(p.numel().item<size_t>());
  for (int row = 0; row < batch; ++row) {
    std::array<double, hidden> h{};
    std::array<double, hidden> dh{};
    std::array<double, classes> logits{};
    for (int i = 0; i < inputs * hidden; ++i) h[i % hidden] += double{x[row * inputs + i / hidden]} * w1[i];
    for (double& unit : h) unit = std::max(unit, 0.0);
    for (int i = 0; i < hidden * classes; ++i) logits[i % classes] += h[i / classes] * w2[i];
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    result.loss += (std::log(total) - logits[y[row]]) / batch;
    for (int c = 0; c < classes; ++c) {
      const double error = (std::exp(logits[c]) / total - (c == y[row] ? 1 : 0)) / batch;
      result.of[3][c] += error;
      for (int j = 0; j < hidden; ++j) {
        result.of[2][j * classes + c] += h[j] * error;
        if (h[j] > 0) dh[j] += w2[j * classes + c] * error;
      }
    }
    for (int j = 0; j < hidden; ++j) result.of[1][j] += dh[j];
    for (int i = 0; i < inputs * hidden; ++i) result.of[0][i] += x[row * inputs + i / hidden] * dh[i % hidden];
  }
  return result;
}

/// One Adam step of a 784-256-10 ReLU net with cross-entropy, in full f32.
Workload mlp_step() {
  const Tensor images = normal({batch, inputs});
  const Tensor labels = argmax(normal({batch, classes}), {.axis = 1});
  const Tensors start{normal({inputs, hidden}) * 0.03, zeros({hidden}), normal({hidden, classes}) * 0.06,
                      zeros({classes})};
  const std::vector<Variable> p = variables(start);
  const Optimizer optimizer = adam(p);
  const auto step = jit([=](const Tensor& x, const Tensor& y) {
    return optimizer.step(cross_entropy(matmul(relu(matmul(x, p[0]) + p[1]), p[2]) + p[3], y));
  });

  const auto loss = std::make_shared<Tensor>();
  const HostGradients first = host_backprop(start, images, labels);
  const auto verify = [=](int64_t calls) {
    if (calls > 1) return expect(loss->item<double>() < first.loss / 2, "the loss after training");
    expect_close(loss->item<double>(), first.loss, 1e-5, "the first loss");
    for (size_t k = 0; k < p.size(); ++k) {
      const std::vector<float> before = floats(start[k]);
      const std::vector<float> after = floats(p[k]);
      const std::vector<float> moment = floats(optimizer.state().at("m." + std::to_string(k)));
      for (size_t i = 0; i < before.size(); ++i) {
        const double g = 10.0 * moment[i];
        expect_close(g, first.of[k][i], 1e-6, "a gradient");
        expect_close(after[i], before[i] - 1e-3 * g / (std::abs(g) + 1e-8), 1e-6, "a parameter");
      }
    }
  };
  return {std::nullopt, [=] { *loss = step(images, labels); }, verify};
}

constexpr int64_t columns = 1024;

void verify_layernorm(const Tensors& gradients, const Tensor& input, const Tensor& weight, const Tensor& cotangent) {
  const std::vector<float> x = floats(input);
  const std::vector<float> w = floats(weight);
  const std::vector<float> dy = floats(cotangent);
  const std::vector<float> dx = floats(gradients[0]);
  std::vector<double> dw(columns);
  std::vector<double> db(columns);
  for (size_t row = 0; row < x.size(); row += columns) {
    const auto mean_of = [&](auto f) {
      double total = 0;
      for (int64_t j = 0; j < columns; ++j) total += f(j);
      return total / columns;
    };
    const double centre = mean_of([&](int64_t j) { return x[row + j]; });
    const double variance = mean_of([&](int64_t j) { return (x[row + j] - centre) * (x[row + j] - centre); });
    const double scale = 1 / std::sqrt(variance + 1e-5);
    const auto normed = [&](int64_t j) { return (x[row + j] - centre) * scale; };
    const auto g = [&](int64_t j) { return double{dy[row + j]} * w[j]; };
    const double offset = mean_of(g);
    const double slope = mean_of([&](int64_t j) { return g(j) * normed(j); });
    for (int64_t j = 0; j < columns; ++j) {
      expect_close(dx.at(row + j), scale * (g(j) - offset - normed(j) * slope), 1e-4, "a gradient for x");
      dw[j] += dy[row + j] * normed(j);
      db[j] += dy[row + j];
    }
  }
  const std::vector<float> got_dw = floats(gradients[1]);
  const std::vector<float> got_db = floats(gradients[2]);
  for (int64_t j = 0; j < columns; ++j) {
    expect_close(got_dw.at(j), dw[j], 2e-3, "a gradient for w");
    expect_close(got_db.at(j), db[j], 2e-3, "a gradient for b");
  }
}

/// Gradients of sum(layer_norm(x, w, b) * dy) for x, w and b.
Workload layernorm_grad() {
  const int64_t rows = size(32768, 8192);
  const Tensors data{normal({rows, columns}), normal({columns}), normal({columns}), normal({rows, columns})};
  const auto program = [](const Tensor& x, const Tensor& w, const Tensor& b, const Tensor& dy) {
    return grad(sum(layer_norm(x, w, b) * dy), Tensors{x, w, b});
  };
  const auto verify = [=](const Tensors& gradients) { verify_layernorm(gradients, data[0], data[1], data[3]); };
  return pure(3 * bytes_of(data[0]), program, verify, data[0], data[1], data[2], data[3]);
}

const Registration registration{{"adam_clip", adam_clip}, {"mlp_step", mlp_step}, {"layernorm_grad", layernorm_grad}};

}  // namespace
}  // namespace tfc::bench
