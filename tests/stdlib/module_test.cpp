// Buffers, the training switch, files of weights, and the modules that have options.

#include "tfc/module.h"

#include <unistd.h>

#include <filesystem>

#include "tests/support/test.h"
#include "tfc/export.h"
#include "tfc/files.h"
#include "tfc/loss.h"
#include "tfc/optim.h"

namespace tfc::test {
namespace {

struct Normalized : Module {
  Parameter gain = parameter("gain", {2}, {.initial = 1});
  Variable offset = buffer("offset", ones({2}));
  BatchNorm& norm = child<BatchNorm>("norm", 2, BatchNormModuleOptions{.momentum = 0.5, .eps = 0});

  Tensor operator()(const Tensor& x) const { return norm(x) * gain + offset; }
  Tensor loss(const Tensor& x, const Tensor& y) const override { return mse_loss((*this)(x), y); }
};

/// Its columns have the means 2 and 6, and the unbiased variances 2 and 8.
Tensor two_rows() { return array({{1, 4}, {3, 8}}, f32); }

struct WeightsFile {
  std::string path =
      std::filesystem::temp_directory_path() / ("tfc-weights-" + std::to_string(getpid()) + ".safetensors");
  ~WeightsFile() {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  }
};

/// What PyTorch's `state_dict` would hold for a Normalized.
NamedTensors published_weights() {
  return {{"gain", array({2, 3}, bf16)},
          {"offset", array({0, 1}, f64)},
          {"norm.weight", ones({2})},
          {"norm.bias", zeros({2})},
          {"norm.running_mean", array({1, 4}, f32)},
          {"norm.running_var", array({4, 16}, f32)},
          {"norm.num_batches_tracked", full({}, 7)}};
}

}  // namespace

TEST_CASE("an optimizer leaves buffers alone, and a checkpoint holds them") {
  ON_EACH_DEVICE();
  const Normalized net;
  const Optimizer optimizer = sgd(net, {.lr = 0.1, .l2 = 1});
  optimizer.step(two_rows(), zeros({2, 2}));
  CHECK(all(net.gain != 1).item<bool>());
  CHECK_EQUAL(net.offset, 1);
  CHECK_CLOSE(net.norm.running_mean, array({1, 3}, f32));
  CHECK_CLOSE(net.norm.running_var, array({1.5, 4.5}));

  const WeightsFile file;
  net.offset.assign(5);
  save_checkpoint(file.path, net, {optimizer});
  const Normalized resumed;
  load_checkpoint(file.path, resumed, {sgd(resumed)});
  CHECK_EQUAL(resumed.offset, 5);
  CHECK_EQUAL(resumed.norm.running_var, net.norm.running_var);
  CHECK_EQUAL(resumed.norm.num_batches_tracked, 1);
  CHECK_THROWS_WITH(load_weights(file.path, resumed), mentions("read it with load_checkpoint"));

  Normalized twice;
  CHECK_THROWS_WITH(twice.buffer("gain", 0), mentions("two parts named \"gain\""));
}

TEST_CASE("a compiled function follows the training switch, with one trace for each side") {
  ON_EACH_DEVICE();
  const Normalized net;
  const auto forward = jit([&](const Tensor& x) { return net(x); });
  const Tensor x = two_rows();
  const Tensor by_batch = array({{0, 0}, {2, 2}}, f32);
  CHECK_CLOSE(forward(x), by_batch);

  net.set_training(false);
  CHECK(!net.norm.is_training());
  const Tensor by_running = (x - array({1, 3}, f32)) * rsqrt(array({1.5, 4.5})) + 1;
  CHECK_CLOSE(forward(x), by_running);
  CHECK_CLOSE(net(x), by_running);
  CHECK_EQUAL(net.norm.num_batches_tracked, 1);

  const int64_t traces = counters().traces;
  net.set_training(true);
  const Tensor trained_again = forward(x);
  net.norm.set_training(false);
  forward(x);
  CHECK(counters().traces == traces);
  CHECK(net.is_training());
  CHECK_CLOSE(trained_again, by_batch);
  CHECK_CLOSE(net.norm.running_mean, array({1.5, 4.5}));

  // The step is compiled inside the optimizer.
  const Optimizer optimizer = sgd(net);
  for (const bool training : {false, true, false}) {
    net.set_training(training);
    optimizer.step(x, x);
  }
  CHECK_EQUAL(net.norm.num_batches_tracked, 3);
  CHECK_THROWS_WITH(jit([&] { net.set_training(true); })(), mentions("inside jit"));
}

TEST_CASE("a module is compiled ahead of time in the mode that it is in") {
  const DeviceScope cpu("cpu");
  const Normalized net;
  const Entry forward = entry("forward", [&](const Tensor& x) { return net(x); }, {spec(f32, {"n", 2})});
  CHECK_THAT(emit(forward, "graph"), mentions("reduce"));
  const WeightsFile object{.path = WeightsFile().path + ".o"};
  const WeightsFile header{.path = WeightsFile().path + ".h"};
  CHECK_NOTHROW(save_compiled(object.path, {forward}));
  net.set_training(false);
  CHECK_THAT(emit(forward, "graph"), !mentions("reduce"));
}

TEST_CASE("load_weights sets parameters and buffers by name, or changes nothing") {
  ON_EACH_DEVICE();
  const WeightsFile file;
  const Normalized net;
  NamedTensors wrong = published_weights();
  wrong.erase("norm.running_var");
  wrong["norm.bias"] = zeros({3}, f16);
  wrong["offset"] = zeros({2}, i32);
  wrong["head.weight"] = zeros({1});
  save(file.path, wrong);
  for (const char* line : {"missing: norm.running_var", "misshapen: norm.bias is f16[3], but should be f32[2]",
                           "misshapen: offset is i32[2]", "extra: head.weight"})
    CHECK_THROWS_WITH(load_weights(file.path, net), mentions(line));
  CHECK_EQUAL(net.gain, 1);
  CHECK_EQUAL(net.norm.running_mean, 0);

  save(file.path, published_weights());
  load_weights(file.path, net);
  net.set_training(false);
  CHECK_CLOSE(net(two_rows()), array({{0, 1}, {2, 4}}, f32));
  CHECK_EQUAL(net.norm.num_batches_tracked, 7);
}

TEST_CASE("modules pass on their parameters and options") {
  ON_EACH_DEVICE();
  const RMSNorm rms(2, {.eps = 11});
  rms.weight.assign(array({6, 12}, f32));
  CHECK_CLOSE(rms(array({1, 7}, f32)), array({1, 14}, f32));

  const GroupNorm groups(2, 4, {.eps = 3});
  groups.weight.assign(4);
  groups.bias.assign(1);
  CHECK_CLOSE(groups(reshape(array({1, 3, 12, 10}, f32), {1, 4}))[0], array({-1, 3, 3, -1}, f32));
  CHECK_THROWS_WITH(GroupNorm(3, 4), mentions("4 channels into 3"));

  const BatchNorm of_halves(2, {}, bf16);
  CHECK(of_halves(two_rows().astype(bf16)).dtype() == bf16);
  CHECK_CLOSE(of_halves.running_var, array({1.1, 1.7}));

  const Embedding table(3, 2, {.padding_idx = -1});
  const auto slope = jit([&](const Tensor& ids) { return grad(table(ids), table.weight); });
  CHECK_EQUAL(table(array({2, 2})), 0);
  CHECK_EQUAL(slope(array({0, 2})), array({{1, 1}, {0, 0}, {0, 0}}, f32));
}

}  // namespace tfc::test
