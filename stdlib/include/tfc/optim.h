#pragma once

// One step clips the gradient g, lets the optimizer's rule make an update u of it, and sets
// `p = p - lr * (l1 * sign(p) + l2 * p) - u`. State is at least f32, and half-precision parameters keep an f32 master.
// `clip_by` is "value", "norm" (of each tensor) or "global_norm".
//
// SGD without momentum and Adagrad, with l1 and l2 at 0, do not change the rows of a table that the loss did not
// gather, so their step costs only the gathered rows. `sparse` asks the same of any optimizer: the other rows, and
// their state, stay as they are.
//
// With `distributed`, every rank starts from rank 0's parameters, and g is the mean of their gradients. `shard_state`
// implies that, and has each rank keep the state for one shard of each parameter, and update that shard.

#include "tfc/module.h"

namespace tfc {

/// Setting it compiles nothing. Inside `jit` it may be set to a traced value.
class LearningRate {
 public:
  explicit LearningRate(Variable cell) : cell_(std::move(cell)) {}

  // NOLINTNEXTLINE(misc-unconventional-assign-operator): `opt.lr = x` is a statement, also on a const optimizer.
  void operator=(const Operand& rate) const;
  /// An f64 scalar.
  Tensor value() const { return cell_.value(); }

 private:
  Variable cell_;
};

/// Copies share their state.
class Optimizer {
 public:
  explicit Optimizer(std::shared_ptr<detail::OptimizerState> state);

  /// Takes a step with one gradient for each parameter, in their order.
  void apply(const Tensors& gradients, Location where = Location::current()) const;
  /// Inside `jit`: takes a step down the gradient of `loss`, and returns that. The gradient is for the values of
  /// each parameter that `loss` read, also if the parameter has been assigned since: see `leaf_grad`.
  Tensor step(const Operand& loss) const;
  /// The same for the module's `loss(x, y)`, as one compiled program. The module must still exist.
  Tensor step(const Operand& x, const Tensor& y) const;

  /// "lr", "steps", and for each parameter entries such as "m.hidden.weight".
  NamedVariables state() const;
  /// Whether it takes its steps together with other ranks.
  bool is_distributed() const;
  /// The entries of `state()` of which this rank has only a shard, with their shapes in a checkpoint.
  std::map<std::string, std::vector<int64_t>> sharded_state() const;

  LearningRate lr;

 private:
  std::shared_ptr<detail::OptimizerState> state_;
};

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  std::optional<double> clip{};
  std::string clip_by = "value";
  double l1 = 0;
  double l2 = 0;
  bool sparse = false;
  bool distributed = false;
  bool shard_state = false;
};
Optimizer adam(const Parameters& parameters, const AdamOptions& options = {}, Location where = Location::current());

struct SgdOptions {
  double lr = 1e-3;
  double momentum = 0;
  std::optional<double> clip{};
  std::string clip_by = "value";
  double l1 = 0;
  double l2 = 0;
  bool sparse = false;
  bool distributed = false;
  bool shard_state = false;
};
Optimizer sgd(const Parameters& parameters, const SgdOptions& options = {}, Location where = Location::current());

struct RmspropOptions {
  double lr = 1e-3;
  double decay = 0.9;
  double eps = 1e-8;
  std::optional<double> clip{};
  std::string clip_by = "value";
  double l1 = 0;
  double l2 = 0;
  bool sparse = false;
  bool distributed = false;
  bool shard_state = false;
};
Optimizer rmsprop(const Parameters& parameters, const RmspropOptions& options = {},
                  Location where = Location::current());

struct AdagradOptions {
  double lr = 0.01;
  double eps = 1e-10;
  bool rowwise = false;  ///< Keeps one sum for each row, of the row's mean squared gradient.
  std::optional<double> clip{};
  std::string clip_by = "value";
  double l1 = 0;
  double l2 = 0;
  bool sparse = false;
  bool distributed = false;
  bool shard_state = false;
};
Optimizer adagrad(const Parameters& parameters, const AdagradOptions& options = {},
                  Location where = Location::current());

struct CheckpointOptions {
  std::optional<Optimizer> optimizer{};
  std::vector<Optimizer> optimizers{};  ///< More of them, which load in the order in which they were saved.
};
/// Writes the parameters, modules' buffers, the optimizer's state and the random generator to a .safetensors or .npz
/// file. With a distributed optimizer every rank calls this and `load_checkpoint`, and the file is the one that a
/// single process would write.
void save_checkpoint(const std::string& path, const Parameters& parameters, const CheckpointOptions& options = {},
                     Location where = Location::current());
/// If entries are missing, extra or misshapen, the error lists them all, and nothing changes. With no optimizer given,
/// one in the file is ignored.
void load_checkpoint(const std::string& path, const Parameters& parameters, const CheckpointOptions& options = {},
                     Location where = Location::current());

/// Sets parameters and buffers from a plain .safetensors or .npz file, such as PyTorch's `state_dict`, whose names are
/// theirs: "hidden.weight". Floats of another dtype are converted. If entries are missing, extra or misshapen, the
/// error lists them all, and nothing changes.
void load_weights(const std::string& path, const Parameters& parameters, Location where = Location::current());

}  // namespace tfc
