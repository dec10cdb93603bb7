// tfc-trajectories DEVICE FILE.npz trains a nested module with each optimizer and clipping, and saves its parameters
// after every step. with_pytorch.py repeats the runs.

#include <cstdio>

#include "tfc/tfc.h"

namespace {

using namespace tfc;

struct Block : Module {
  Linear& linear = child<Linear>("linear", 8, 8);
  LayerNorm& norm = child<LayerNorm>("norm", 8);
};

struct Net : Module {
  Linear& input = child<Linear>("input", 5, 8);
  Block& block = child<Block>("block");
  Linear& output = child<Linear>("output", 8, 3);

  Tensor loss(const Tensor& x, const Tensor& y) const override {
    return cross_entropy(output(tanh(block.norm(block.linear(tanh(input(x)))))), y);
  }
};

Optimizer optimizer_for(const Net& net, const std::string& rule, const std::string& clipping) {
  const std::optional<double> clip = clipping == "none" ? std::nullopt : std::optional(0.1);
  const std::string by = clip ? clipping : "value";
  if (rule == "adam") return adam(net, {.clip = clip, .clip_by = by, .l2 = 0.01});
  if (rule == "rmsprop") return rmsprop(net, {.clip = clip, .clip_by = by, .l2 = 0.01});
  return sgd(net, {.lr = 0.01, .momentum = 0.9, .clip = clip, .clip_by = by, .l2 = 0.01});
}

void record(const std::string& rule, const std::string& clipping, NamedTensors& file) {
  const Net net;
  const Optimizer optimizer = optimizer_for(net, rule, clipping);
  std::map<std::string, Tensors> history;
  for (int step = 0;; ++step) {
    for (const auto& [name, parameter] : net.parameters()) history[name].push_back(parameter);
    if (step == 100) break;
    net.block.freeze(step >= 30 && step < 60);
    optimizer.step(file["x"][step], file["y"][step]);
  }
  for (const auto& [name, values] : history) file[rule + "/" + clipping + "/" + name] = stack(values);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fputs("usage: tfc-trajectories DEVICE FILE.npz\n", stderr);
    return 2;
  }
  set_default_device(argv[1]);
  NamedTensors file{{"x", randn({100, 16, 5})}};
  file["y"] = argmax(file["x"][{ellipsis, slice(0, 3)}], {.axis = -1});
  for (const char* rule : {"adam", "sgd", "rmsprop"})
    for (const char* clipping : {"none", "value", "norm", "global_norm"}) record(rule, clipping, file);
  save(argv[2], file);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
