// A step is one `foreach` for the norms, if they are needed, and one for the update, for each dtype of parameter. So
// neither launches nor compile time grow with a model's depth.

#include "stdlib/training/optimizer.h"

#include <set>

#include "stdlib/support.h"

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
        group.lists[1 + s].push_back(variable(zeros_like(parameter.value(), accumulator_of(dtype))));
        named_[fmt::format("{}.{}", slots[s], name)] = group.lists[1 + s].back();
      }
    }
    if (!group.members.empty()) groups_.push_back(std::move(group));
  }

  /// The group's gradients, checked, and all of one dtype.
  Tensors gradients_of(const Group& group, const Tensors& all) const {
    Tensors own;
    for (const size_t k : group.members) {
      const auto& [name, parameter] = parameters_.entries()[k];
      require(all[k].defined() && all[k].rank() == parameter.rank(), "parameter {} needs a gradient like {}", name,
              describe(parameter.value()));
      for (int axis = 0; axis < parameter.rank(); ++axis)
        check(all[k].size(axis) == parameter.size(axis), "a gradient has a size of {} where its parameter has {}",
              {all[k].size(axis), parameter.size(axis)});
      own.push_back(all[k]);
    }
    const DType common = result_type(own);
    for (Tensor& gradient : own) gradient = gradient.astype(common);
    return own;
  }

  /// What clipping by a norm multiplies each parameter's gradient by.
  Tensor norm_scales(const std::vector<Tensors>& gradients, double limit) const {
    Tensors parts;
    for (const Tensors& list : gradients) {
      const auto body = [](const Tensors& member, const Tensor&) { return Tensors{sum(square(widened(member[0])))}; };
      const std::vector<Tensors> sums = foreach (std::vector<Tensors>{list}, body);
      parts.push_back(sums[0][0].astype(f64));
    }
    Tensor squares = concat(parts);
    if (frozen_) squares = where(*frozen_, 0, squares);
    if (settings_.clip_by == "global_norm") squares = broadcast_to(sum(squares), squares.shape());
    return minimum(limit / maximum(sqrt(squares), 1e-6), 1);
  }

  /// What a step has worked out for each parameter, in f64.
  struct Factors {
    Tensor lr;
    Tensors of_rule;
    Tensor clip_scales;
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

  void update_group(const Group& group, const Tensors& gradients, Factors factors, const Tensor& frozen) const {
    const DType wide = accumulator_of(group.dtype);
    factors.lr = factors.lr.astype(wide);
    for (Tensor& factor : factors.of_rule) factor = factor.astype(wide);
    if (factors.clip_scales.defined()) factors.clip_scales = factors.clip_scales.astype(wide);

    std::vector<Tensors> lists{gradients};
    for (const std::vector<Variable>& list : group.lists) {
      lists.emplace_back();
      for (const Variable& cell : list) lists.back().push_back(cell.value());
    }
    const auto body = [&](const Tensors& member, const Tensor& k) {
      Tensors updated = update_member(group, member, k + group.first, factors);
      for (size_t i = 0; frozen.defined() && i < updated.size(); ++i)
        updated[i] = where(frozen[k + group.first], member[i + 1], updated[i]);
      return updated;
    };
    const std::vector<Tensors> results = foreach (lists, body);
    for (size_t i = 0; i < group.lists.size(); ++i)
      for (size_t k = 0; k < group.members.size(); ++k) group.lists[i][k].assign(results[i][k]);
  }

  void update(const Tensors& gradients) const {
    require(gradients.size() == parameters_.entries().size(), "an optimizer of {} parameters got {} gradients",
            parameters_.entries().size(), gradients.size());
    std::vector<Tensors> grouped;
    for (const Group& group : groups_) grouped.push_back(gradients_of(group, gradients));

    const Tensor frozen = frozen_ ? frozen_->value() : none;
    const Variable& counter = named_.at("steps");
    const Tensor steps = counter + 1;
    counter.assign(frozen_ ? where(frozen, counter, steps) : steps);
    const bool by_norm = settings_.clip && settings_.clip_by != "value";
    const Factors factors{named_.at("lr").value(), rule_.factors(steps.astype(f64)),
                          by_norm ? norm_scales(grouped, settings_.clip.value_or(0)) : none};
    for (size_t i = 0; i < groups_.size(); ++i) update_group(groups_[i], grouped[i], factors, frozen);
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
