// Optimizers, and the training and checkpoints of a module.

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "tests/support/test.h"
#include "tfc/files.h"
#include "tfc/loss.h"
#include "tfc/optim.h"
#include "tfc/random.h"

namespace tfc::test {
namespace {

struct Net : Module {
  Linear& hidden = child<Linear>("hidden", 3, 8);
  Linear& output = child<Linear>("output", 8, 2);
  std::vector<Parameter> shifts = parameter_array("shifts", 2, {2}, {.scale = 0.1});

  Tensor loss(const Tensor& x, const Tensor& y) const override {
    return cross_entropy(output(dropout(tanh(hidden(x)), 0.1)) + shifts[0] - shifts[1], y);
  }
};

Tensor inputs() { return randn({16, 3}, {.seed = 1}); }
Tensor labels() { return (inputs()[{slice(), 0}] > 0).astype(i64); }

/// The documented step in doubles, for two tensors of two elements each. Its numbers are the options of
/// `make_optimizer`, and the defaults of the others.
struct Reference {
  std::string rule;
  std::string clip_by;
  std::array<double, 4> p{1, -2, 0.5, 3};
  std::array<double, 4> m{};
  std::array<double, 4> v{};

  void step(int t, const std::array<double, 4>& gradient) {
    const std::array norms{std::hypot(gradient[0], gradient[1]), std::hypot(gradient[2], gradient[3])};
    for (int i = 0; i < 4; ++i) {
      const double length = clip_by == "norm" ? norms[i / 2] : std::hypot(norms[0], norms[1]);
      const double g = clip_by == "value" ? std::clamp(gradient[i], -0.7, 0.7)
                                          : gradient[i] * std::min(1.0, 0.7 / std::max(1e-6, length));
      double u = 0;
      if (rule == "adam") {
        m[i] = 0.9 * m[i] + 0.1 * g;
        v[i] = 0.999 * v[i] + 0.001 * g * g;
        u = m[i] / (1 - std::pow(0.9, t)) / (std::sqrt(v[i] / (1 - std::pow(0.999, t))) + 1e-8);
      } else if (rule == "rmsprop") {
        v[i] = 0.9 * v[i] + 0.1 * g * g;
        u = g / (std::sqrt(v[i]) + 1e-8);
      } else {
        m[i] = 0.5 * m[i] + g;
        u = m[i];
      }
      p[i] -= 0.01 * (0.02 * std::copysign(1.0, p[i]) + 0.03 * p[i] + u);
    }
  }
};

Optimizer make_optimizer(const std::string& rule, const std::string& by, const Parameters& p) {
  if (rule == "adam") return adam(p, {.lr = 0.01, .clip = 0.7, .clip_by = by, .l1 = 0.02, .l2 = 0.03});
  if (rule == "rmsprop") return rmsprop(p, {.lr = 0.01, .clip = 0.7, .clip_by = by, .l1 = 0.02, .l2 = 0.03});
  return sgd(p, {.lr = 0.01, .momentum = 0.5, .clip = 0.7, .clip_by = by, .l1 = 0.02, .l2 = 0.03});
}

struct TemporaryFile {
  std::string path = (std::filesystem::temp_directory_path() / ("tfc-" + std::to_string(getpid()) + ".safetensors"));
  ~TemporaryFile() {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  }
};

}  // namespace

TEST_CASE("each optimizer, with each clipping, follows its rule for 100 steps") {
  ON_EACH_DEVICE();
  for (const std::string rule : {"adam", "sgd", "rmsprop"}) {
    for (const std::string by : {"value", "norm", "global_norm"}) {
      CAPTURE(rule, by);
      Reference want{rule, by};
      const Variable a = variable(array({1, -2}, f32));
      const Variable b = variable(array({0.5, 3.0}, f64));
      const Optimizer optimizer = make_optimizer(rule, by, {a, b});
      for (int t = 1; t <= 100; ++t) {
        const std::array<double, 4> g{std::sin(t), std::cos(3.0 * t), 0.1 * std::sin(2.0 * t), std::cos(t) - 0.2};
        optimizer.apply({array({g[0], g[1]}, f32), array({g[2], g[3]}, f64)});
        want.step(t, g);
      }
      CHECK_CLOSE(a, array({want.p[0], want.p[1]}, f32), {0, 1e-5});
      CHECK_CLOSE(b, array({want.p[2], want.p[3]}, f64), {0, 1e-5});
    }
  }
}

TEST_CASE("half-precision parameters keep an f32 master") {
  ON_EACH_DEVICE();
  const Variable p = variable(ones({2}, bf16));
  const Optimizer optimizer = sgd(p, {.lr = 1.0 / 1024});
  for (int i = 0; i < 64; ++i) optimizer.apply({ones({2}, bf16)});
  CHECK_EQUAL(p, 0.9375);
  p.assign(8);
  optimizer.apply({zeros({2}, bf16)});
  CHECK_EQUAL(p, 8);
}

TEST_CASE("a module trains, and a new rate or a frozen part needs no new trace") {
  ON_EACH_DEVICE();
  manual_seed(0);
  const Net net;
  const Tensor x = inputs();
  const Tensor y = labels();
  const Optimizer optimizer = adam(net);
  const double first = optimizer.step(x, y).item<double>();
  net.hidden.freeze();
  const Tensor held = net.hidden.weight;
  optimizer.lr = 0.05;

  const Counters before = counters();
  optimizer.step(x, y);
  CHECK(counters().traces == before.traces);
  CHECK(counters().compiles == before.compiles);
  CHECK_EQUAL(net.hidden.weight, held);

  net.hidden.freeze(false);
  for (int i = 0; i < 40; ++i) optimizer.step(x, y);
  CHECK(any(net.hidden.weight != held).item<bool>());
  CHECK(optimizer.step(x, y).item<double>() < first / 2);
}

TEST_CASE("parameters have names, bounded initial values, and random streams of their own") {
  const Net net;
  std::string names;
  for (const auto& entry : net.parameters()) names += entry.first + " ";
  CHECK(names == "shifts.0 shifts.1 hidden.weight hidden.bias output.weight output.bias ");
  CHECK(max(abs(net.hidden.weight)).item<double>() <= std::sqrt(6.0 / (3 + 8)));  // Glorot's bound.
  CHECK(any(net.shifts[0] != net.shifts[1]).item<bool>());
  const NamedVariables nest{{"w", variable(ones({2}))}};
  CHECK(adam(std::tuple{nest, variable(ones({1}))}).state().contains("m.0.w"));
}

TEST_CASE("a label out of range leaves the weights as they were") {
  ON_EACH_DEVICE();
  const Net net;
  const Optimizer optimizer = adam(net);
  const std::vector<float> before = net.output.weight.value().to_vector<float>();
  CHECK_THROWS_WITH(optimizer.step(inputs(), labels() * 2).item<float>(), mentions("label 2"));
  CHECK(net.output.weight.value().to_vector<float>() == before);
  CHECK_THROWS_WITH(optimizer.apply({ones({2})}), mentions("6 parameters got 1"));
}

TEST_CASE("launches do not grow with the number of parameters") {
  const DeviceScope cpu("cpu");
  std::vector<Variable> parameters;
  for (int k = 0; k < 50; ++k) parameters.push_back(variable(ones({100 + k})));
  const Optimizer optimizer = adam(parameters, {.clip = 1.0, .clip_by = "global_norm"});
  Tensors gradients;
  for (const Variable& p : parameters) gradients.push_back(ones_like(p));
  const int64_t before = counters().launches;
  optimizer.apply(gradients);
  CHECK(counters().launches - before <= 3);
}

TEST_CASE("memory is flat over 100,000 steps, and a warm step asks the system for none") {
  ON_EACH_DEVICE();
  if (on(Device::Kind::interp) || on(Device::Kind::sim)) return;
  const Net net;
  const Optimizer optimizer = adam(net, {.clip = 1.0, .clip_by = "norm"});
  const Tensor x = inputs(), y = labels();
  for (int i = 0; i < 10; ++i) optimizer.step(x, y);
  synchronize();
  const Counters before = counters();
  const size_t heap = mallinfo2().uordblks;
  for (int i = 0; i < 100'000; ++i) optimizer.step(x, y);
  synchronize();
  CHECK(counters().system_allocations == before.system_allocations);
  CHECK(counters().bytes_in_use == before.bytes_in_use);
  CHECK(mallinfo2().uordblks < heap + 100'000);
}

TEST_CASE("a checkpoint holds several optimizers") {
  const TemporaryFile file;
  const auto optimizers_for = [](const Net& net) {
    return std::vector{adam({net.hidden.weight}, {.lr = 0.1}), adagrad({net.hidden.bias}, {.lr = 0.1})};
  };
  const auto step = [](const Net& net, const std::vector<Optimizer>& optimizers) {
    jit([&] {
      optimizers[0].step(sum(sin(net.hidden.weight)));
      optimizers[1].step(sum(cos(net.hidden.bias + 1)));
    })();
  };
  const Net net, resumed;
  const auto first = optimizers_for(net), second = optimizers_for(resumed);
  step(net, first);
  save_checkpoint(file.path, net, {.optimizers = first});
  CHECK_THROWS_WITH(load_checkpoint(file.path, resumed, {second[0]}), mentions("extra: optimizer2."));
  load_checkpoint(file.path, resumed, {.optimizers = second});
  step(net, first);
  step(resumed, second);
  CHECK_EQUAL(resumed.hidden.weight, net.hidden.weight);
  CHECK_EQUAL(resumed.hidden.bias, net.hidden.bias);
}

TEST_CASE("a checkpoint resumes to the same bits, or changes nothing") {
  ON_EACH_DEVICE();
  const TemporaryFile file;
  const Net net;
  const Optimizer optimizer = adam(net, {.lr = 0.1});
  optimizer.step(inputs(), labels());
  save_checkpoint(file.path, net, {optimizer});
  optimizer.step(inputs(), labels());

  const Net resumed;
  const Optimizer resumed_optimizer = adam(resumed);
  load_checkpoint(file.path, resumed, {resumed_optimizer});
  resumed_optimizer.step(inputs(), labels());
  CHECK_EQUAL(resumed.hidden.weight, net.hidden.weight);

  NamedTensors entries = load_named(file.path);
  entries.erase("parameters.output.bias");
  entries["parameters.shifts.0"] = zeros({3});
  entries["stray"] = zeros({1});
  save(file.path, entries);
  for (const char* line : {"missing: parameters.output.bias", "misshapen: parameters.shifts.0", "extra: stray"})
    CHECK_THROWS_WITH(load_checkpoint(file.path, resumed), mentions(line));
  CHECK_EQUAL(resumed.hidden.weight, net.hidden.weight);
}

}  // namespace tfc::test
