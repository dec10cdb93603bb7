// An optimizer's state, and the order of a step's stages, which step.h declares.

#include "stdlib/training/optimizer.h"

#include <algorithm>
#include <set>

#include "stdlib/support.h"
#include "stdlib/training/step.h"

namespace tfc {
namespace {

using namespace lib;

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
    // Compiled ahead of time, there are no other ranks yet. Each will start from the state in the compiled object.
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
    // The mean over the ranks divides the loss, since to divide each gradient would take a kernel for each.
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
    ParameterGroup group{dtype};
    if (!groups_.empty()) group.first = groups_.back().first + static_cast<int>(groups_.back().members.size());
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
        const Variable slot = new_slot(key, value, is_per_row);
        named_[key] = slot;
        group.lists[1 + s].push_back(slot);
      }
    }
    if (!group.members.empty()) groups_.push_back(std::move(group));
  }

  /// On many ranks, the step is for the sum of their gradients.
  void update(const Tensors& gradients) const {
    require(gradients.size() == parameters_.entries().size(), "an optimizer of {} parameters got {} gradients",
            parameters_.entries().size(), gradients.size());
    std::vector<GroupGradients> by_group;
    std::vector<int64_t> order;  // The parameters in the order of StepFactors.
    for (const ParameterGroup& group : groups_) {
      by_group.push_back(gradients_of(group, gradients, parameters_, rule_, settings_));
      for (const int member : by_group.back().dense_members) order.push_back(group.first + member);
      for (const auto& entry : by_group.back().by_rows) order.push_back(group.first + entry.first);
    }
    // To call `size()` here also marks an object that is compiled for one rank as unfit for more.
    if (asks_for_ranks_ && distributed::size() > 1) sum_dense_gradients(groups_, by_group, settings_);
    for (size_t i = 0; i < groups_.size(); ++i) complete_row_gradients(groups_[i], by_group[i], rule_, settings_);
    const auto in_order = [&](const Tensor& each) {
      return std::ranges::is_sorted(order) ? each : take(each, array(order), {.mode = "drop"});
    };

    const Variable& counter = named_.at("steps");
    const Tensor steps = counter + 1;
    const Tensor frozen = frozen_ ? in_order(frozen_->value()) : none;
    counter.assign(frozen_ ? where(*frozen_, counter, steps) : steps);
    const bool clips_by_norm = settings_.clip && settings_.clip_by != "value";
    const StepFactors factors{.lr = named_.at("lr").value(),
                              .of_rule = rule_.factors(in_order(steps).astype(f64)),
                              .clip_scales = clips_by_norm ? norm_scales(groups_, by_group, frozen, settings_) : none,
                              .frozen = frozen};
    for (size_t i = 0; i < groups_.size(); ++i) {
      if (settings_.shard_state) {
        update_shards(groups_[i], by_group[i], factors, rule_, settings_);
      } else {
        update_group(groups_[i], by_group[i], factors, rule_, settings_);
      }
    }
  }

  Tensor module_step(const Tensor& x, const Tensor& y) const {
    require(parameters_.module_ != nullptr, "step(x, y) needs an optimizer that was made for a module");
    return step(parameters_.module_->loss(x, y));
  }

  Parameters parameters_;
  Rule rule_;
  Settings settings_;
  bool asks_for_ranks_;  ///< The user's `distributed`. That of `settings_` is false if there is only one rank.
  std::map<std::string, std::vector<int64_t>> whole_shapes_;  ///< Of the sharded entries of `named_`.
  std::vector<ParameterGroup> groups_;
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
  if (is_tracing() || !rate.is_number()) {
    cell_.assign(rate.astype(f64));
    return;
  }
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
