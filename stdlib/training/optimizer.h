#pragma once

// stdlib/training has modules, optimizers and checkpoints. Like all of stdlib, it may use only the public DSL and the
// rest of stdlib.
//
// An optimizer is a Rule (rules.cpp), which sees one parameter, and Settings. optimizer.cpp keeps the state, and runs
// the stages of step.h around the rule.

#include <functional>

#include "tfc/optim.h"
#include "tfc/transforms.h"

namespace tfc::lib {

/// What sets one optimizer apart from the others.
struct Rule {
  /// The tensors that it keeps for each parameter, which start at zero.
  std::vector<std::string> slots;
  /// Factors that are the same for all elements of a parameter, such as Adam's bias corrections. `steps` is an f64
  /// vector of how many steps each parameter has taken, this one included.
  std::function<Tensors(const Tensor& steps)> factors;
  /// Advances the slots, and gives the update before the learning rate.
  std::function<Tensor(const Tensor& gradient, Tensors& slots, const Tensors& factors)> update;
  bool ignores_zeros = false;  ///< Whether a gradient of 0 changes nothing.
  bool is_per_row = false;     ///< Whether its slots have one entry for each row of a matrix.
};

/// What all optimizers take.
struct Settings {
  double lr;
  std::optional<double> clip;
  std::string clip_by;
  double l1;
  double l2;
  bool sparse;
  bool distributed;
  bool shard_state;

  bool has_decay() const { return l1 != 0 || l2 != 0; }
};

/// The same gradient with each row only once. It keeps its length, so the host need not wait for a GPU to learn that:
/// the entries of repeats get the row `table_length`, which scatters drop.
RowGradient with_rows_combined(const RowGradient& gradient, const Dim& table_length);

Optimizer make_optimizer(const Parameters& parameters, Rule rule, Settings settings);

}  // namespace tfc::lib
