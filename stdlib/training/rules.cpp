#include "stdlib/support.h"
#include "stdlib/training/optimizer.h"

namespace tfc {
namespace {

using namespace lib;

template <class Options>
Settings settings_of(const Options& options) {
  return {options.lr,
          options.clip,
          options.clip_by,
          options.l1,
          options.l2,
          options.sparse,
          options.distributed || options.shard_state,
          options.shard_state};
}

void require_decay(const char* name, double value) {
  require(value >= 0 && value < 1, "{} must be at least 0 and below 1, but is {}", name, value);
}

/// `1 - decay` is taken on the host: in f32, it would lose three digits for a decay of 0.999.
Tensor moving_average(const Tensor& average, const Tensor& latest, double decay) {
  return decay * average + (1 - decay) * latest;
}

Tensors no_factors(const Tensor& /*steps*/) { return {}; }

}  // namespace

Optimizer adam(const Parameters& parameters, const AdamOptions& options, Location where) {
  const CallSite site(where);
  require_decay("beta1", options.beta1);
  require_decay("beta2", options.beta2);
  const auto corrections = [options](const Tensor& steps) {
    return Tensors{1 / (1 - pow(options.beta1, steps)), 1 / (1 - pow(options.beta2, steps))};
  };
  const auto update = [options](const Tensor& g, Tensors& slots, const Tensors& unbias) {
    Tensor& m = slots[0];
    Tensor& v = slots[1];
    m = moving_average(m, g, options.beta1);
    v = moving_average(v, square(g), options.beta2);
    // PyTorch's SparseAdam adds eps before it corrects the bias, and its Adam after.
    if (options.sparse) return m * unbias[0] / (sqrt(unbias[1]) * (sqrt(v) + options.eps));
    return m * unbias[0] / (sqrt(v * unbias[1]) + options.eps);
  };
  return make_optimizer(parameters, {std::vector<std::string>{"m", "v"}, corrections, update}, settings_of(options));
}

Optimizer sgd(const Parameters& parameters, const SgdOptions& options, Location where) {
  const CallSite site(where);
  require(options.momentum >= 0, "momentum must be at least 0, but is {}", options.momentum);
  const auto update = [options](const Tensor& g, Tensors& slots, const Tensors&) -> Tensor {
    if (slots.empty()) return g;
    slots[0] = options.momentum * slots[0] + g;
    return slots[0];
  };
  const std::vector<std::string> slots(options.momentum > 0 ? 1 : 0, "momentum");
  const Rule rule{.slots = slots, .factors = no_factors, .update = update, .ignores_zeros = slots.empty()};
  return make_optimizer(parameters, rule, settings_of(options));
}

Optimizer adagrad(const Parameters& parameters, const AdagradOptions& options, Location where) {
  const CallSite site(where);
  const auto update = [options](const Tensor& g, Tensors& slots, const Tensors&) {
    Tensor squares = square(g);
    while (squares.rank() > slots[0].rank()) squares = mean(squares, {.axis = -1});
    slots[0] += squares;
    // Without eps, an entry that has never had a gradient would get 0 / 0.
    return tfc::where(g == 0, 0, g / (sqrt(leading(slots[0], g.rank())) + options.eps));
  };
  const Rule rule{.slots = std::vector<std::string>{"sum"},
                  .factors = no_factors,
                  .update = update,
                  .ignores_zeros = true,
                  .is_per_row = options.rowwise};
  return make_optimizer(parameters, rule, settings_of(options));
}

Optimizer rmsprop(const Parameters& parameters, const RmspropOptions& options, Location where) {
  const CallSite site(where);
  require_decay("decay", options.decay);
  const auto update = [options](const Tensor& g, Tensors& slots, const Tensors&) {
    Tensor& v = slots[0];
    v = moving_average(v, square(g), options.decay);
    return g / (sqrt(v) + options.eps);
  };
  return make_optimizer(parameters, {std::vector<std::string>{"v"}, no_factors, update}, settings_of(options));
}

}  // namespace tfc
