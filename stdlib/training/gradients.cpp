// Prepares the gradients of an optimizer's step: checks them, sums them over the ranks, and measures their norms.

#include "stdlib/support.h"
#include "stdlib/training/step.h"
#include "tfc/sizes.h"

namespace tfc::lib {
namespace {

/// A name may be any text, and "{}" in a check's message would stand for a value.
std::string as_plain_text(std::string name) {
  for (size_t at = name.find("{}"); at != std::string::npos; at = name.find("{}", at)) name.insert(at + 1, " ");
  return name;
}

void check_shapes(const ParameterGroup& group, int member, const Tensor& gradient, const Parameters& parameters,
                  const Settings& settings) {
  const auto& [name, parameter] = parameters.entries()[group.members[member]];
  require(gradient.defined() && gradient.rank() == parameter.rank(), "parameter {} needs a gradient like {}", name,
          describe(parameter.value()));
  for (int axis = 0; axis < parameter.rank(); ++axis) {
    const Variable& state = group.lists.back()[member];
    Dim expected = parameter.size(axis);
    if (axis < state.rank()) expected = state.size(axis);
    if (settings.shard_state) expected = group.shardings[member].whole[axis];
    check(parameter.size(axis) == expected,
          "parameter " + as_plain_text(name) +
              " has a size of {} where the optimizer's state for it has {}; make a new optimizer for its new shape",
          {parameter.size(axis), expected});
    check(gradient.size(axis) == parameter.size(axis), "a gradient has a size of {} where its parameter has {}",
          {gradient.size(axis), parameter.size(axis)});
  }
}

/// Whether to go through a whole table is cheaper than to update only these rows of it.
bool is_short_table(const Tensor& gradient, const Tensor& rows, const Settings& settings) {
  // All ranks must choose alike, whatever their batches. So they ask only whether the table is so small that the time
  // to send it is mostly latency.
  constexpr int64_t most_elements_sent_whole = 1 << 18;
  int64_t elements = 1;
  for (int axis = 0; axis < gradient.rank(); ++axis) elements *= example_size(gradient, axis).value_or(1);
  if (settings.distributed) return elements <= most_elements_sent_whole;
  return example_size(gradient, 0).value_or(INT64_MAX) <= example_size(rows, 0).value_or(0);
}

/// The rows of a table that the loss gathered, with their gradients, or nothing if the whole table is to be updated.
std::optional<RowGradient> touched_rows(const Tensor& gradient, const Rule& rule, const Settings& settings) {
  const bool other_rows_stay = settings.sparse || (rule.ignores_zeros && !settings.has_decay());
  if (!other_rows_stay) return std::nullopt;
  std::optional<RowGradient> found = as_row_gradient(gradient);
  if (!found) return std::nullopt;
  // Without `sparse`, both ways give the same result.
  if (is_short_table(gradient, found->rows, settings) && !settings.sparse) return std::nullopt;
  return found;
}

}  // namespace

GroupGradients gradients_of(const ParameterGroup& group, const Tensors& all, const Parameters& parameters,
                            const Rule& rule, const Settings& settings) {
  GroupGradients gradients;
  for (int member = 0; member < std::ssize(group.members); ++member) {
    const Tensor& gradient = all[group.members[member]];
    check_shapes(group, member, gradient, parameters, settings);
    const bool needs_rows = gradient.rank() > 1 && (rule.is_per_row || settings.sparse);
    std::optional<RowGradient> rows;
    if (gradient.dtype() == group.dtype) rows = touched_rows(gradient, rule, settings);
    if (rows || needs_rows) {
      gradients.by_rows.emplace_back(member, rows.value_or(RowGradient{none, gradient}));
    } else {
      gradients.dense_members.push_back(member);
      gradients.dense.push_back(gradient);
    }
  }
  const DType common = gradients.dense_members.empty() ? f32 : result_type(gradients.dense);
  for (Tensor& gradient : gradients.dense) gradient = gradient.astype(common);
  return gradients;
}

void sum_dense_gradients(const std::vector<ParameterGroup>& groups, std::vector<GroupGradients>& all,
                         const Settings& settings) {
  std::vector<Tensor*> places;
  Tensors sent;
  distributed::ReduceOp sum;
  const auto add = [&](const ParameterGroup& group, int member, Tensor& gradient) {
    places.push_back(&gradient);
    sum.order.push_back(-distributed::first_read(group.lists[0][member]));
    sent.push_back(settings.shard_state ? group.shardings[member].padded(gradient) : gradient);
  };
  for (size_t g = 0; g < groups.size(); ++g) {
    for (size_t k = 0; k < all[g].dense_members.size(); ++k) add(groups[g], all[g].dense_members[k], all[g].dense[k]);
    for (auto& [member, gradient] : all[g].by_rows)
      if (!gradient.rows.defined()) add(groups[g], member, gradient.values);
  }
  const Tensors sums =
      settings.shard_state ? distributed::reduce_scatter(sent, sum) : distributed::all_reduce(sent, sum);
  for (size_t i = 0; i < places.size(); ++i) *places[i] = sums[i];
}

void complete_row_gradients(const ParameterGroup& group, GroupGradients& gradients, const Rule& rule,
                            const Settings& settings) {
  for (auto& [member, gradient] : gradients.by_rows) {
    if (!gradient.rows.defined()) continue;
    const Dim length = group.lists[0][member].size(0);
    if (settings.distributed) gradient = sum_over_ranks(gradient, length);
    if (!is_plain_sum(group, rule, settings)) gradient = with_rows_combined(gradient, length);
  }
}

Tensor norm_scales(const std::vector<ParameterGroup>& groups, const std::vector<GroupGradients>& all,
                   const Tensor& frozen, const Settings& settings) {
  const auto squared_norm = [](const Tensors& member, const Tensor&) {
    return Tensors{sum(square(widened(member[0])))};
  };
  Tensors parts;
  for (size_t g = 0; g < groups.size(); ++g) {
    if (!all[g].dense.empty())
      parts.push_back(foreach (std::vector<Tensors>{all[g].dense}, squared_norm)[0][0].astype(f64));
    for (const auto& [member, gradient] : all[g].by_rows) {
      const Tensor length = groups[g].lists[0][member].size(0);
      const Tensor is_row =
          gradient.rows.defined() ? leading(gradient.rows < length, gradient.values.rank()) : Tensor(true);
      const Tensor part = reshape(sum(where(is_row, square(widened(gradient.values)), 0)), {1}).astype(f64);
      // Every rank has all of a row gradient, but only a shard of a dense one. The sum below must count each once.
      parts.push_back(settings.shard_state && gradient.rows.defined() ? part / distributed::size() : part);
    }
  }
  Tensor squares = concat(parts);
  if (settings.shard_state) squares = distributed::all_reduce(squares);
  if (frozen.defined()) squares = where(frozen, 0, squares);
  if (settings.clip_by == "global_norm") squares = broadcast_to(sum(squares), squares.shape());
  constexpr double least_norm = 1e-6;
  const double limit = settings.clip.value_or(0);
  return minimum(limit / maximum(sqrt(squares), least_norm), 1);
}

}  // namespace tfc::lib
