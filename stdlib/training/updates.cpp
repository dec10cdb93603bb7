// Applies an optimizer's rule: to whole tensors in one `foreach`, and to tables by rows.

#include "stdlib/support.h"
#include "stdlib/training/step.h"

namespace tfc::lib {
namespace {

/// `each[k]` without a bounds check: a kernel that can fail may not overwrite the variables in place until all ranks
/// know that it did not.
Tensor member_entry(const Tensor& each, const Tensor& k) { return take(each, k, {.mode = "drop"}); }

/// The ways to update a group's members. In each, `k` is a member's place in the vectors of `factors`.
struct GroupUpdate {
  const ParameterGroup& group;
  const StepFactors& factors;  ///< In the dtype in which the group is updated.
  const Rule& rule;
  const Settings& settings;

  /// From one member's gradient and variables to the variables' new values.
  Tensors update_member(const Tensors& member, const Tensor& k) const {
    const DType wide = accumulator_of(group.dtype);
    const Tensors old(member.begin() + 1, member.end());
    Tensor g = member[0].astype(wide);
    if (factors.clip_scales.defined()) {
      g *= member_entry(factors.clip_scales, k);
    } else if (settings.clip) {
      g = clip(g, -*settings.clip, *settings.clip);
    }

    // A half's f32 master is used only while it rounds to the parameter, so the user may assign that at any time.
    Tensor p = old[0].astype(wide);
    if (is_half(group.dtype)) p = where(old.back().astype(group.dtype) == old[0], old.back(), p);

    Tensors slots(old.begin() + 1, old.begin() + 1 + static_cast<std::ptrdiff_t>(rule.slots.size()));
    Tensors own_factors;
    for (const Tensor& factor : factors.of_rule) own_factors.push_back(member_entry(factor, k));
    Tensor direction = rule.update(g, slots, own_factors);
    if (settings.l1 != 0) direction += settings.l1 * sign(p);
    if (settings.l2 != 0) direction += settings.l2 * p;
    p -= factors.lr * direction;

    Tensors updated{p.astype(group.dtype)};
    updated.insert(updated.end(), slots.begin(), slots.end());
    if (is_half(group.dtype)) updated.push_back(p);
    return updated;
  }

  void update_dense(const GroupGradients& gradients) const {
    std::vector<Tensors> lists{gradients.dense};
    for (const std::vector<Variable>& list : group.lists) {
      lists.emplace_back();
      for (const int member : gradients.dense_members) lists.back().push_back(list[member].value());
    }
    const auto body = [&](const Tensors& member, const Tensor& k) {
      Tensors updated = update_member(member, k + group.first);
      if (!factors.frozen.defined()) return updated;
      for (size_t i = 0; i < updated.size(); ++i)
        updated[i] = where(member_entry(factors.frozen, k + group.first), member[i + 1], updated[i]);
      return updated;
    };
    const std::vector<Tensors> results = foreach (lists, body);
    for (size_t i = 0; i < group.lists.size(); ++i)
      for (size_t k = 0; k < gradients.dense_members.size(); ++k)
        group.lists[i][gradients.dense_members[k]].assign(results[i][k]);
  }

  /// For a dense gradient, where the rule keeps its state by rows, or `sparse` leaves rows of zeros alone.
  void update_all_rows(int member, const Tensor& gradient, int k) const {
    Tensors old{gradient};
    for (const std::vector<Variable>& list : group.lists) old.push_back(list[member].value());
    const Tensors updated = update_member(old, k);
    Tensor changes = settings.sparse ? gradient != 0 : Tensor(true);
    while (changes.rank() > 1) changes = any(changes, {.axis = -1});
    if (factors.frozen.defined()) changes = changes && !factors.frozen[k];
    for (size_t i = 0; i < updated.size(); ++i)
      group.lists[i][member].assign(where(leading(changes, updated[i].rank()), updated[i], old[i + 1]));
  }

  /// Gathers the gradient's rows from the table and its state, updates them, and scatters them back.
  void update_rows(int member, const RowGradient& gradient, int k) const {
    const Tensor state_rows = settings.shard_state ? group.shardings[member].own_rows(gradient.rows) : gradient.rows;
    const auto rows_in = [&](size_t list) { return list == 0 ? gradient.rows : state_rows; };
    Tensors old{gradient.values};
    for (size_t i = 0; i < group.lists.size(); ++i)
      old.push_back(take(group.lists[i][member], rows_in(i), {.mode = "drop"}));
    // A step that does not depend on the parameter is added to it, which spares a copy of the rows.
    const bool adds = !settings.has_decay() && !is_half(group.dtype);
    const bool are_rows_unique = !is_plain_sum(group, rule, settings);
    if (adds) old[1] = zeros_like(old[1]);
    Tensors updated = update_member(old, k);
    if (settings.shard_state) {
      // Only the rank that has a row's state knows its update.
      const Tensor is_own = leading(state_rows < group.shardings[member].shard[0], updated[0].rank());
      updated[0] = distributed::all_reduce(where(is_own, updated[0], 0));
    }
    const Tensor mask = factors.frozen.defined() ? !factors.frozen[k] : none;
    for (size_t i = 0; i < updated.size(); ++i) {
      const Variable& table = group.lists[i][member];
      const char* const op = i == 0 && adds ? "add" : "set";
      table.assign(
          scatter(table, rows_in(i), updated[i], {.op = op, .mode = "drop", .mask = mask, .unique = are_rows_unique}));
    }
  }
};

}  // namespace

void update_group(const ParameterGroup& group, const GroupGradients& gradients, const StepFactors& factors,
                  const Rule& rule, const Settings& settings) {
  const DType wide = accumulator_of(group.dtype);
  StepFactors converted = factors;
  converted.lr = converted.lr.astype(wide);
  for (Tensor& factor : converted.of_rule) factor = factor.astype(wide);
  if (converted.clip_scales.defined()) converted.clip_scales = converted.clip_scales.astype(wide);

  const GroupUpdate update{group, converted, rule, settings};
  if (!gradients.dense_members.empty()) update.update_dense(gradients);
  int k = group.first + static_cast<int>(gradients.dense_members.size());
  for (const auto& [member, gradient] : gradients.by_rows) {
    if (gradient.rows.defined()) {
      update.update_rows(member, gradient, k);
    } else {
      update.update_all_rows(member, gradient.values, k);
    }
    ++k;
  }
}

void update_shards(const ParameterGroup& group, const GroupGradients& gradients, const StepFactors& factors,
                   const Rule& rule, const Settings& settings) {
  std::vector<int> members = gradients.dense_members;
  for (const auto& [member, gradient] : gradients.by_rows)
    if (!gradient.rows.defined()) members.push_back(member);
  ParameterGroup own = group;
  for (const int member : members)
    own.lists[0][member] = variable(group.shardings[member].own_shard(group.lists[0][member]));
  update_group(own, gradients, factors, rule, settings);
  if (members.empty()) return;

  Tensors shards, before;
  for (const int member : members) shards.push_back(own.lists[0][member]);
  Tensors after = distributed::all_gather(shards);
  for (size_t k = 0; k < members.size(); ++k) {
    after[k] = group.shardings[members[k]].unpadded(after[k]);
    before.push_back(group.lists[0][members[k]]);
  }
  // One launch writes all the parameters, in place.
  after = foreach ({after, before}, [](const Tensors& member, const Tensor&) { return Tensors{member[0]}; })[0];
  for (size_t k = 0; k < members.size(); ++k) group.lists[0][members[k]].assign(after[k]);
}

}  // namespace tfc::lib
