// A step is one `foreach` for the norms, if they are needed, and one for the update, for each dtype of parameter. So
// neither launches nor compile time grow with a model's depth. A table whose rows are updated apart has its own.

#include "stdlib/training/optimizer.h"

#include <algorithm>
#include <set>

#include "stdlib/support.h"
#include "stdlib/training/replicas.h"
#include "tfc/sizes.h"

namespace tfc {
namespace {

using namespace lib;

/// The parameters of one dtype.
struct Group {
  DType dtype;
  /// Its first parameter's place in the vectors that hold something for each parameter, group after group.
  int first = 0;
  std::vector<size_t> members{};  ///< Positions among all parameters.
  /// A variable for each member: the parameters, then each slot of the rule, and for halves their masters.
  std::vector<std::vector<Variable>> lists{};
  std::vector<Sharding> shardings{};  ///< Of each member, if the state is sharded.
};

/// A group's gradients in one step. Members are known by their places in the group.
struct Shares {
  std::vector<int> whole{};  ///< Those that go through one foreach.
  Tensors gradients{};
  /// The others. Where a gradient has no `rows`, it is that of all rows.
  std::vector<std::pair<int, RowGradient>> by_rows{};
};

/// A name may be any text, and "{}" in a check's message would stand for a value.
std::string as_plain_text(std::string name) {
  for (size_t at = name.find("{}"); at != std::string::npos; at = name.find("{}", at)) name.insert(at + 1, " ");
  return name;
}

/// It has no check, since a kernel that can fail must not overwrite the variables before all ranks know how it went.
Tensor member_entry(const Tensor& each, const Tensor& k) { return take(each, k, {.mode = "drop"}); }

Tensor host_scalar(double value, Device device) { return from_host(&value, f64, {}).to(device); }

void validate(const Parameters& parameters, const Settings& settings) {
  require(!parameters.entries().empty(), "an optimizer needs at least one parameter");
  std::set<const void*> seen;
  for (const auto& [name, parameter] : parameters.entries()) {
    require(parameter.defined() && is_float(parameter.dtype()), "parameter {} is not a variable of floats", name);
    require(seen.insert(parameter.identity()).second, "parameter {} is given twice", name);
  }
  require(settings.clip_by == "value" || settings.clip_by == "norm" || settings.clip_by == "global_norm",
          R"(clip_by must be "value", "norm" or "global_norm", but is "{}")", settings.clip_by);
  require(settings.clip.value_or(0) >= 0, "clip must be at least 0, but is {}", settings.clip.value_or(0));
}

}  // namespace

class detail::OptimizerState {
 public:
  OptimizerState(const Parameters& parameters, Rule rule, Settings settings)
      : parameters_(parameters),
        rule_(std::move(rule)),
        settings_(std::move(settings)),
        asks_for_ranks_(settings_.distributed) {
    settings_.distributed = settings_.distributed && distributed::size() > 1;
    settings_.shard_state = settings_.shard_state && settings_.distributed;
    // Ahead of time, every rank starts from the object's state.
    if (settings_.distributed && !distributed::is_size_assumed()) copy_from_first_rank(parameters);
    for (const Parameters::Entry& entry : parameters.entries()) mark_as_parameter(entry.parameter);
    const Device device = parameters.entries()[0].parameter.value().device();
    const size_t count = parameters.entries().size();
    named_["lr"] = variable(host_scalar(settings_.lr, device));
    named_["steps"] = variable(zeros({count}, i64).to(device));
    if (parameters.freezable_) frozen_ = std::make_shared<Variable>(variable(zeros({count}, bool_).to(device)));
    for (const DType dtype : {f32, f64, f16, bf16}) add_group(dtype);
  }
  OptimizerState(const OptimizerState&) = delete;
  OptimizerState& operator=(const OptimizerState&) = delete;
  ~OptimizerState() = default;

  const NamedVariables& named() const { return named_; }
  bool is_distributed() const { return settings_.distributed; }
  const std::map<std::string, std::vector<int64_t>>& whole_shapes() const { return whole_shapes_; }
  void apply(const Tensors& gradients) const { compiled_update_(gradients); }
  Tensor step(const Tensor& x, const Tensor& y) const { return compiled_step_(x, y); }

  Tensor step(const Tensor& loss) const {
    require(is_tracing(), "step(loss) needs a loss that was computed inside the same jit function");
    std::vector<Variable> variables;
    for (const Parameters::Entry& entry : parameters_.entries()) variables.push_back(entry.parameter);
    // Dividing the loss costs no kernel for each gradient.
    update(leaf_grad(own_part_of_mean(loss), variables));
    return loss;
  }

 private:
  Tensor own_part_of_mean(const Tensor& x) const { return settings_.distributed ? x / distributed::size() : x; }

  bool may_update_rows() const { return settings_.sparse || rule_.ignores_zeros; }

  Variable new_slot(const std::string& key, const Tensor& parameter, bool is_per_row) {
    const Tensor zero = zeros({}, accumulator_of(parameter.dtype())).to(parameter.device());
    const Shape whole = is_per_row ? Shape{parameter.size(0)} : parameter.shape();
    if (!settings_.shard_state) return variable(broadcast_to(zero, whole));
    whole_shapes_[key] = is_per_row ? std::vector{parameter.sizes()[0]} : parameter.sizes();
    const std::vector<int64_t> shard = Sharding::of(whole_shapes_[key], may_update_rows()).shard;
    return variable(broadcast_to(zero, Shape(shard.begin(), shard.end())));
  }

  void add_group(DType dtype) {
    std::vector<std::string> slots = rule_.slots;
    if (is_half(dtype)) slots.emplace_back("master");
    Group group{dtype, groups_.empty() ? 0 : groups_.back().first + static_cast<int>(groups_.back().members.size())};
    group.lists.resize(1 + slots.size());
    for (size_t k = 0; k < parameters_.entries().size(); ++k) {
      const auto& [name, parameter] = parameters_.entries()[k];
      if (parameter.dtype() != dtype) continue;
      if (frozen_) parameter.mirror_frozen(frozen_, group.first + static_cast<int>(group.members.size()));
      group.members.push_back(k);
      group.lists[0].push_back(parameter);
      const Tensor value = parameter.value();
      if (settings_.shard_state) group.shardings.push_back(Sharding::of(value.sizes(), may_update_rows()));
      for (size_t s = 0; s < slots.size(); ++s) {
        const bool is_per_row = rule_.is_per_row && s < rule_.slots.size() && parameter.rank() > 1;
        const std::string key = fmt::format("{}.{}", slots[s], name);
        group.lists[1 + s].push_back(named_[key] = new_slot(key, value, is_per_row));
      }
    }
    if (!group.members.empty()) groups_.push_back(std::move(group));
  }

  void check_shapes(const Group& group, int member, const Tensor& gradient) const {
    const auto& [name, parameter] = parameters_.entries()[group.members[member]];
    require(gradient.defined() && gradient.rank() == parameter.rank(), "parameter {} needs a gradient like {}", name,
            describe(parameter.value()));
    for (int axis = 0; axis < parameter.rank(); ++axis) {
      const Variable& state = group.lists.back()[member];
      Dim expected = parameter.size(axis);
      if (axis < state.rank()) expected = state.size(axis);
      if (settings_.shard_state) expected = group.shardings[member].whole[axis];
      check(parameter.size(axis) == expected,
            "parameter " + as_plain_text(name) +
                " has a size of {} where the optimizer's state for it has {}; make a new optimizer for its new shape",
            {parameter.size(axis), expected});
      check(gradient.size(axis) == parameter.size(axis), "a gradient has a size of {} where its parameter has {}",
            {gradient.size(axis), parameter.size(axis)});
    }
  }

  bool has_decay() const { return settings_.l1 != 0 || settings_.l2 != 0; }

  /// Nothing if the whole table is to be updated.
  std::optional<RowGradient> touched_rows(const Tensor& gradient) const {
    if (!settings_.sparse && (!rule_.ignores_zeros || has_decay())) return std::nullopt;
    std::optional<RowGradient> found = as_row_gradient(gradient);
    if (!found) return std::nullopt;
    // Both ways give the same, and a table that is no longer than the batch's list of rows is cheaper to go through.
    // All ranks must choose alike, whatever their batches, so they go by whether sending it takes more than a latency.
    constexpr int64_t most_elements_sent_whole = 1 << 18;
    int64_t elements = 1;
    for (int axis = 0; axis < gradient.rank(); ++axis) elements *= example_size(gradient, axis).value_or(1);
    const bool is_short = settings_.distributed ? elements <= most_elements_sent_whole
                                                : example_size(gradient, 0).value_or(INT64_MAX) <=
                                                      example_size(found->rows, 0).value_or(0);
    return is_short && !settings_.sparse ? std::nullopt : found;
  }

  /// Replaces the gradients of whole tensors by their sums over the ranks, or by this rank's shards of those.
  void sum_dense_gradients(std::vector<Shares>& all) const {
    std::vector<Tensor*> places;
    Tensors sent;
    const auto add = [&](const Group& group, int member, Tensor& gradient) {
      places.push_back(&gradient);
      sent.push_back(settings_.shard_state ? group.shardings[member].padded(gradient) : gradient);
    };
    for (size_t g = 0; g < groups_.size(); ++g) {
      for (size_t k = 0; k < all[g].whole.size(); ++k) add(groups_[g], all[g].whole[k], all[g].gradients[k]);
      for (auto& [member, gradient] : all[g].by_rows)
        if (!gradient.rows.defined()) add(groups_[g], member, gradient.values);
    }
    const Tensors sums = settings_.shard_state ? distributed::reduce_scatter(sent) : distributed::all_reduce(sent);
    for (size_t i = 0; i < places.size(); ++i) *places[i] = sums[i];
  }

  /// Takes in the other ranks' rows, and adds up repeated ones unless the update is a plain sum anyway.
  void complete_row_gradients(const Group& group, Shares& shares) const {
    const bool is_linear = rule_.slots.empty() && !settings_.clip && !has_decay() && !is_half(group.dtype);
    for (auto& [member, gradient] : shares.by_rows) {
      if (!gradient.rows.defined()) continue;
      const Dim length = group.lists[0][member].size(0);
      if (settings_.distributed) gradient = sum_over_ranks(gradient, length);
      if (!is_linear) gradient = with_rows_combined(gradient, length);
    }
  }

  Shares shares_of(const Group& group, const Tensors& all) const {
    Shares shares;
    for (int member = 0; member < std::ssize(group.members); ++member) {
      const Tensor& gradient = all[group.members[member]];
      check_shapes(group, member, gradient);
      const bool needs_rows = gradient.rank() > 1 && (rule_.is_per_row || settings_.sparse);
      const std::optional<RowGradient> rows = gradient.dtype() == group.dtype ? touched_rows(gradient) : std::nullopt;
      if (rows || needs_rows) {
        shares.by_rows.emplace_back(member, rows.value_or(RowGradient{none, gradient}));
      } else {
        shares.whole.push_back(member);
        shares.gradients.push_back(gradient);
      }
    }
    const DType common = shares.whole.empty() ? f32 : result_type(shares.gradients);
    for (Tensor& gradient : shares.gradients) gradient = gradient.astype(common);
    return shares;
  }

  /// What clipping by a norm multiplies each parameter's gradient by.
  Tensor norm_scales(const std::vector<Shares>& all, const Tensor& frozen, double limit) const {
    Tensors parts;
    for (const Shares& shares : all) {
      const auto body = [](const Tensors& member, const Tensor&) { return Tensors{sum(square(widened(member[0])))}; };
      if (!shares.whole.empty())
        parts.push_back(foreach (std::vector<Tensors>{shares.gradients}, body)[0][0].astype(f64));
      for (const auto& [member, gradient] : shares.by_rows) {
        const Tensor length = parameters_.entries()[groups_[&shares - all.data()].members[member]].parameter.size(0);
        const Tensor counts =
            gradient.rows.defined() ? leading(gradient.rows < length, gradient.values.rank()) : Tensor(true);
        const Tensor part = reshape(sum(where(counts, square(widened(gradient.values)), 0)), {1}).astype(f64);
        // Every rank has all the rows, where it has only a shard of another gradient.
        parts.push_back(settings_.shard_state && gradient.rows.defined() ? part / distributed::size() : part);
      }
    }
    Tensor squares = concat(parts);
    if (settings_.shard_state) squares = distributed::all_reduce(squares);
    if (frozen.defined()) squares = where(frozen, 0, squares);
    if (settings_.clip_by == "global_norm") squares = broadcast_to(sum(squares), squares.shape());
    return minimum(limit / maximum(sqrt(squares), 1e-6), 1);
  }

  /// What a step has worked out for each parameter. In each group, those with whole gradients come first.
  struct Factors {
    Tensor lr;
    Tensors of_rule;
    Tensor clip_scales;
    Tensor frozen;
  };

  /// From one member's gradient and variables to the variables' new values.
  Tensors update_member(const Group& group, const Tensors& member, const Tensor& k, const Factors& factors) const {
    const DType wide = accumulator_of(group.dtype);
    const Tensors old(member.begin() + 1, member.end());
    Tensor g = member[0].astype(wide);
    if (factors.clip_scales.defined()) {
      g *= member_entry(factors.clip_scales, k);
    } else if (settings_.clip) {
      g = clip(g, -*settings_.clip, *settings_.clip);
    }

    // A master counts only while it rounds to its parameter, so the user may assign that at any time.
    Tensor p = old[0].astype(wide);
    if (is_half(group.dtype)) p = where(old.back().astype(group.dtype) == old[0], old.back(), p);

    Tensors slots(old.begin() + 1, old.begin() + 1 + static_cast<std::ptrdiff_t>(rule_.slots.size()));
    Tensors own_factors;
    for (const Tensor& factor : factors.of_rule) own_factors.push_back(member_entry(factor, k));
    Tensor direction = rule_.update(g, slots, own_factors);
    if (settings_.l1 != 0) direction += settings_.l1 * sign(p);
    if (settings_.l2 != 0) direction += settings_.l2 * p;
    p -= factors.lr * direction;

    Tensors updated{p.astype(group.dtype)};
    updated.insert(updated.end(), slots.begin(), slots.end());
    if (is_half(group.dtype)) updated.push_back(p);
    return updated;
  }

  void update_whole(const Group& group, const Shares& shares, const Factors& factors) const {
    std::vector<Tensors> lists{shares.gradients};
    for (const std::vector<Variable>& list : group.lists) {
      lists.emplace_back();
      for (const int member : shares.whole) lists.back().push_back(list[member].value());
    }
    const auto body = [&](const Tensors& member, const Tensor& k) {
      Tensors updated = update_member(group, member, k + group.first, factors);
      for (size_t i = 0; factors.frozen.defined() && i < updated.size(); ++i)
        updated[i] = where(member_entry(factors.frozen, k + group.first), member[i + 1], updated[i]);
      return updated;
    };
    const std::vector<Tensors> results = foreach (lists, body);
    for (size_t i = 0; i < group.lists.size(); ++i)
      for (size_t k = 0; k < shares.whole.size(); ++k) group.lists[i][shares.whole[k]].assign(results[i][k]);
  }

  void update_all_rows(const Group& group, int member, const Tensor& gradient, int k, const Factors& factors) const {
    Tensors old{gradient};
    for (const std::vector<Variable>& list : group.lists) old.push_back(list[member].value());
    const Tensors updated = update_member(group, old, k, factors);
    Tensor changes = settings_.sparse ? gradient != 0 : Tensor(true);
    while (changes.rank() > 1) changes = any(changes, {.axis = -1});
    if (factors.frozen.defined()) changes = changes && !factors.frozen[k];
    for (size_t i = 0; i < updated.size(); ++i)
      group.lists[i][member].assign(where(leading(changes, updated[i].rank()), updated[i], old[i + 1]));
  }

  void update_rows(const Group& group, int member, const RowGradient& gradient, int k, const Factors& factors) const {
    const Tensor state_rows = settings_.shard_state ? group.shardings[member].own_rows(gradient.rows) : gradient.rows;
    const auto rows_in = [&](size_t list) { return list == 0 ? gradient.rows : state_rows; };
    Tensors old{gradient.values};
    for (size_t i = 0; i < group.lists.size(); ++i)
      old.push_back(take(group.lists[i][member], rows_in(i), {.mode = "drop"}));
    // Where the step does not depend on the parameter, it is added to it, which spares a copy of the rows.
    const bool adds = !has_decay() && !is_half(group.dtype),
               is_combined = !adds || !rule_.slots.empty() || settings_.clip;
    if (adds) old[1] = zeros_like(old[1]);
    Tensors updated = update_member(group, old, k, factors);
    if (settings_.shard_state) {
      // Only the rank that has a row's state knows its update.
      const Tensor is_own = leading(state_rows < group.shardings[member].shard[0], updated[0].rank());
      updated[0] = distributed::all_reduce(where(is_own, updated[0], 0));
    }
    const Tensor mask = factors.frozen.defined() ? !factors.frozen[k] : none;
    for (size_t i = 0; i < updated.size(); ++i) {
      const Variable& table = group.lists[i][member];
      table.assign(
          scatter(table, rows_in(i), updated[i],
                  {.op = i == 0 && adds ? "add" : "set", .mode = "drop", .mask = mask, .unique = is_combined}));
    }
  }

  void update_group(const Group& group, const Shares& shares, Factors factors) const {
    const DType wide = accumulator_of(group.dtype);
    factors.lr = factors.lr.astype(wide);
    for (Tensor& factor : factors.of_rule) factor = factor.astype(wide);
    if (factors.clip_scales.defined()) factors.clip_scales = factors.clip_scales.astype(wide);

    if (!shares.whole.empty()) update_whole(group, shares, factors);
    int k = group.first + static_cast<int>(shares.whole.size());
    for (const auto& [member, gradient] : shares.by_rows)
      gradient.rows.defined() ? update_rows(group, member, gradient, k++, factors)
                              : update_all_rows(group, member, gradient.values, k++, factors);
  }

  /// Updates this rank's shard of each parameter, in a variable of its own, and then gathers them. Tables that are
  /// updated by rows stay whole.
  void update_shards(const Group& group, const Shares& shares, const Factors& factors) const {
    std::vector<int> members = shares.whole;
    for (const auto& [member, gradient] : shares.by_rows)
      if (!gradient.rows.defined()) members.push_back(member);
    Group own = group;
    for (const int member : members)
      own.lists[0][member] = variable(group.shardings[member].own_shard(group.lists[0][member]));
    update_group(own, shares, factors);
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

  /// On many ranks, the step is for the sum of their gradients.
  void update(const Tensors& gradients) const {
    require(gradients.size() == parameters_.entries().size(), "an optimizer of {} parameters got {} gradients",
            parameters_.entries().size(), gradients.size());
    std::vector<Shares> shares;
    std::vector<int64_t> order;
    for (const Group& group : groups_) {
      shares.push_back(shares_of(group, gradients));
      for (const int member : shares.back().whole) order.push_back(group.first + member);
      for (const auto& entry : shares.back().by_rows) order.push_back(group.first + entry.first);
    }
    // Asking also marks an object that is compiled for one rank as unfit for more.
    if (asks_for_ranks_ && distributed::size() > 1) sum_dense_gradients(shares);
    for (size_t i = 0; i < groups_.size(); ++i) complete_row_gradients(groups_[i], shares[i]);
    const auto in_order = [&](const Tensor& each) {
      return std::ranges::is_sorted(order) ? each : take(each, array(order), {.mode = "drop"});
    };

    const Variable& counter = named_.at("steps");
    const Tensor steps = counter + 1, frozen = frozen_ ? in_order(frozen_->value()) : none;
    counter.assign(frozen_ ? where(*frozen_, counter, steps) : steps);
    const bool by_norm = settings_.clip && settings_.clip_by != "value";
    const Factors factors{named_.at("lr").value(), rule_.factors(in_order(steps).astype(f64)),
                          by_norm ? norm_scales(shares, frozen, settings_.clip.value_or(0)) : none, frozen};
    for (size_t i = 0; i < groups_.size(); ++i)
      settings_.shard_state ? update_shards(groups_[i], shares[i], factors)
                            : update_group(groups_[i], shares[i], factors);
  }

  Tensor module_step(const Tensor& x, const Tensor& y) const {
    require(parameters_.module_ != nullptr, "step(x, y) needs an optimizer that was made for a module");
    return step(parameters_.module_->loss(x, y));
  }

  Parameters parameters_;
  Rule rule_;
  Settings settings_;
  bool asks_for_ranks_;  ///< Also where there is only one, and `settings_.distributed` is false.
  std::map<std::string, std::vector<int64_t>> whole_shapes_;  ///< Of the sharded entries of `named_`.
  std::vector<Group> groups_;
  NamedVariables named_;
  std::shared_ptr<Variable> frozen_;  ///< Null if nothing can be frozen.

  using Update = std::function<void(const Tensors&)>;
  using Step = std::function<Tensor(const Tensor&, const Tensor&)>;
  Jitted<Update> compiled_update_ = jit(Update([this](Tensors gradients) {
    for (Tensor& gradient : gradients)
      if (gradient.defined()) gradient = own_part_of_mean(gradient);
    update(gradients);
  }));
  Jitted<Step> compiled_step_ = jit(Step([this](const Tensor& x, const Tensor& y) { return module_step(x, y); }));
};

// NOLINTNEXTLINE(misc-unconventional-assign-operator): as in the header.
void LearningRate::operator=(const Operand& rate) const {
  const CallSite site(rate.where);
  require(rate.rank() == 0, "a learning rate is one number, but got {}", describe(rate));
  if (is_tracing() || !rate.is_number()) return cell_.assign(rate.astype(f64));
  const Device device = cell_.value().device();
  cell_.assign(host_scalar(rate.item<double>(), device));
}

Optimizer::Optimizer(std::shared_ptr<detail::OptimizerState> state)
    : lr(state->named().at("lr")), state_(std::move(state)) {}

void Optimizer::apply(const Tensors& gradients, Location where) const {
  const CallSite site(where);
  state_->apply(gradients);
}

Tensor Optimizer::step(const Operand& loss) const {
  const CallSite site(loss.where);
  return state_->step(loss);
}

Tensor Optimizer::step(const Operand& x, const Tensor& y) const {
  const CallSite site(x.where);
  return state_->step(x, y);
}

NamedVariables Optimizer::state() const { return state_->named(); }

bool Optimizer::is_distributed() const { return state_->is_distributed(); }

std::map<std::string, std::vector<int64_t>> Optimizer::sharded_state() const { return state_->whole_shapes(); }

Optimizer lib::make_optimizer(const Parameters& parameters, Rule rule, Settings settings) {
  validate(parameters, settings);
  return Optimizer(std::make_shared<detail::OptimizerState>(parameters, std::move(rule), std::move(settings)));
}

}  // namespace tfc
