// A step is one `foreach` for the norms, if they are needed, and one for the update, for each dtype of parameter. So
// neither launches nor compile time grow with a model's depth. A table whose rows are updated apart has its own.

#include "stdlib/training/optimizer.h"

#include <algorithm>
#include <set>

#include "stdlib/support.h"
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
      : parameters_(parameters), rule_(std::move(rule)), settings_(std::move(settings)) {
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
  void apply(const Tensors& gradients) const { compiled_update_(gradients); }
  Tensor step(const Tensor& x, const Tensor& y) const { return compiled_step_(x, y); }

  Tensor step(const Tensor& loss) const {
    require(is_tracing(), "step(loss) needs a loss that was computed inside the same jit function");
    std::vector<Variable> variables;
    for (const Parameters::Entry& entry : parameters_.entries()) variables.push_back(entry.parameter);
    update(leaf_grad(loss, variables));
    return loss;
  }

 private:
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
      for (size_t s = 0; s < slots.size(); ++s) {
        const bool is_per_row = rule_.is_per_row && s < rule_.slots.size() && parameter.rank() > 1;
        const Tensor value = parameter.value(), wide = zeros({}, accumulator_of(dtype)).to(value.device());
        group.lists[1 + s].push_back(
            variable(is_per_row ? broadcast_to(wide, {value.size(0)}) : zeros_like(value, wide.dtype())));
        named_[fmt::format("{}.{}", slots[s], name)] = group.lists[1 + s].back();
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
      if (axis < state.rank())
        check(parameter.size(axis) == state.size(axis),
              "parameter " + as_plain_text(name) +
                  " has a size of {} where the optimizer's state for it has {}; make a new optimizer for its new shape",
              {parameter.size(axis), state.size(axis)});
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
    const bool is_short = example_size(gradient, 0).value_or(INT64_MAX) <= example_size(found->rows, 0).value_or(0);
    if (is_short && !settings_.sparse) return std::nullopt;
    const bool is_linear = rule_.slots.empty() && !settings_.clip && !has_decay() && !is_half(gradient.dtype());
    return is_linear ? found : with_rows_combined(*found, gradient.size(0));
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
        parts.push_back(reshape(sum(where(counts, square(widened(gradient.values)), 0)), {1}).astype(f64));
      }
    }
    Tensor squares = concat(parts);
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
      g *= factors.clip_scales[k];
    } else if (settings_.clip) {
      g = clip(g, -*settings_.clip, *settings_.clip);
    }

    // A master counts only while it rounds to its parameter, so the user may assign that at any time.
    Tensor p = old[0].astype(wide);
    if (is_half(group.dtype)) p = where(old.back().astype(group.dtype) == old[0], old.back(), p);

    Tensors slots(old.begin() + 1, old.begin() + 1 + static_cast<std::ptrdiff_t>(rule_.slots.size()));
    Tensors own_factors;
    for (const Tensor& factor : factors.of_rule) own_factors.push_back(factor[k]);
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
        updated[i] = where(factors.frozen[k + group.first], member[i + 1], updated[i]);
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
    Tensors old{gradient.values};
    for (const std::vector<Variable>& list : group.lists)
      old.push_back(take(list[member], gradient.rows, {.mode = "drop"}));
    // Where the step does not depend on the parameter, it is added to it, which spares a copy of the rows.
    const bool adds = !has_decay() && !is_half(group.dtype),
               is_combined = !adds || !rule_.slots.empty() || settings_.clip;
    if (adds) old[1] = zeros_like(old[1]);
    const Tensors updated = update_member(group, old, k, factors);
    const Tensor mask = factors.frozen.defined() ? !factors.frozen[k] : none;
    for (size_t i = 0; i < updated.size(); ++i) {
      const Variable& table = group.lists[i][member];
      table.assign(
          scatter(table, gradient.rows, updated[i],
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
    const auto in_order = [&](const Tensor& each) {
      return std::ranges::is_sorted(order) ? each : take(each, array(order), {.mode = "drop"});
    };

    const Variable& counter = named_.at("steps");
    const Tensor steps = counter + 1, frozen = frozen_ ? in_order(frozen_->value()) : none;
    counter.assign(frozen_ ? where(*frozen_, counter, steps) : steps);
    const bool by_norm = settings_.clip && settings_.clip_by != "value";
    const Factors factors{named_.at("lr").value(), rule_.factors(in_order(steps).astype(f64)),
                          by_norm ? norm_scales(shares, frozen, settings_.clip.value_or(0)) : none, frozen};
    for (size_t i = 0; i < groups_.size(); ++i) update_group(groups_[i], shares[i], factors);
  }

  Tensor module_step(const Tensor& x, const Tensor& y) const {
    require(parameters_.module_ != nullptr, "step(x, y) needs an optimizer that was made for a module");
    return step(parameters_.module_->loss(x, y));
  }

  Parameters parameters_;
  Rule rule_;
  Settings settings_;
  std::vector<Group> groups_;
  NamedVariables named_;
  std::shared_ptr<Variable> frozen_;  ///< Null if nothing can be frozen.

  using Update = std::function<void(const Tensors&)>;
  using Step = std::function<Tensor(const Tensor&, const Tensor&)>;
  Jitted<Update> compiled_update_ = jit(Update([this](const Tensors& gradients) { update(gradients); }));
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

Optimizer lib::make_optimizer(const Parameters& parameters, Rule rule, Settings settings) {
  validate(parameters, settings);
  return Optimizer(std::make_shared<detail::OptimizerState>(parameters, std::move(rule), std::move(settings)));
}

}  // namespace tfc
