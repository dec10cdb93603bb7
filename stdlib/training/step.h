#pragma once

// The stages of an optimizer's step, in the order in which they run. gradients.cpp prepares the gradients, and
// updates.cpp writes the parameters and their state.
//
// A step is one `foreach` for the norms, if they are needed, and one for the update, for each dtype of parameter. So
// neither launches nor compile time grow with a model's depth. A table that is updated by rows has kernels of its own.

#include "stdlib/training/optimizer.h"
#include "stdlib/training/replicas.h"

namespace tfc::lib {

/// The parameters of one dtype, which are its *members*, and the optimizer's state for them.
struct ParameterGroup {
  DType dtype;
  /// Where its members start in the vectors that hold an entry for each parameter, group after group.
  int first = 0;
  std::vector<size_t> members{};  ///< Their positions among all parameters.
  /// Lists with a variable for each member: the parameters, then each slot of the rule, and for halves the f32 masters.
  std::vector<std::vector<Variable>> lists{};
  std::vector<Sharding> shardings{};  ///< Of each member, if the state is sharded.
};

/// A group's gradients in one step. Members are known by their indices in the group.
struct GroupGradients {
  std::vector<int> dense_members{};  ///< Those that one `foreach` updates.
  Tensors dense{};                   ///< Their gradients.
  /// The other members, which are updated by rows. A gradient without `rows` is that of all rows.
  std::vector<std::pair<int, RowGradient>> by_rows{};
};

/// What a step has worked out before it updates anything. All but `lr` are vectors with an entry for each parameter.
/// In each group, the dense members come first.
struct StepFactors {
  Tensor lr;
  Tensors of_rule;     ///< From `Rule::factors`.
  Tensor clip_scales;  ///< Undefined unless gradients are clipped by a norm.
  Tensor frozen;       ///< Undefined if nothing can be frozen.
};

/// Whether the update only adds a multiple of the gradient, so that a repeated row may simply be added twice.
inline bool is_plain_sum(const ParameterGroup& group, const Rule& rule, const Settings& settings) {
  return rule.slots.empty() && !settings.clip && !settings.has_decay() && !is_half(group.dtype);
}

/// Picks a group's gradients from those of `all` parameters, checks their shapes, and decides which go by rows.
GroupGradients gradients_of(const ParameterGroup& group, const Tensors& all, const Parameters& parameters,
                            const Rule& rule, const Settings& settings);

/// Replaces the gradients of whole tensors by their sums over the ranks, or by this rank's shards of those.
void sum_dense_gradients(const std::vector<ParameterGroup>& groups, std::vector<GroupGradients>& all,
                         const Settings& settings);

/// Takes in the other ranks' rows, and adds up repeated rows unless the update is a plain sum anyway.
void complete_row_gradients(const ParameterGroup& group, GroupGradients& gradients, const Rule& rule,
                            const Settings& settings);

/// What clipping by a norm multiplies each parameter's gradient by.
Tensor norm_scales(const std::vector<ParameterGroup>& groups, const std::vector<GroupGradients>& all,
                   const Tensor& frozen, const Settings& settings);

/// Assigns the new values of a group's parameters and state.
void update_group(const ParameterGroup& group, const GroupGradients& gradients, const StepFactors& factors,
                  const Rule& rule, const Settings& settings);

/// The same for sharded state. It updates this rank's shard of each parameter, in a temporary variable, and then
/// gathers the shards of all ranks. Tables of which only some rows change stay whole.
void update_shards(const ParameterGroup& group, const GroupGradients& gradients, const StepFactors& factors,
                   const Rule& rule, const Settings& settings);

}  // namespace tfc::lib
