#include "tfc/module.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stdlib/support.h"
#include "tfc/random.h"

namespace tfc {

using namespace lib;

namespace {

// A module's mode is the length of a variable. A host bool would be fixed in the trace, and a branch on a variable's
// value would make the host wait for the device in each layer. But a size that `static_value` has read is compared
// before each call, and so picks the right trace.
constexpr int64_t length_in_evaluation = 1;
constexpr int64_t length_in_training = 2;

Tensor mode_marker(bool training) {
  const std::array<bool, length_in_training> unread{};
  return from_host(unread.data(), bool_, {training ? length_in_training : length_in_evaluation});
}

}  // namespace

Parameter::Parameter(const Variable& variable) : Variable(variable), freezing_(std::make_shared<Freezing>()) {
  if (!defined()) return;
  // All Parameters of one variable share one Freezing, which the variable keeps.
  std::shared_ptr<void>& shared = attachment_of(variable);
  if (!shared) shared = freezing_;
  freezing_ = std::static_pointer_cast<Freezing>(shared);
}

void Parameter::freeze(bool frozen) const {
  require(!is_tracing(), "a parameter cannot be frozen or thawed inside jit");
  freezing_->frozen = frozen;
  for (const auto& [mirror, position] : freezing_->mirrors)
    if (const std::shared_ptr<Variable> flags = mirror.lock()) flags->set(position, frozen);
}

void Parameter::mirror_frozen(const std::shared_ptr<Variable>& flags, int position) const {
  std::erase_if(freezing_->mirrors, [](const auto& mirror) { return mirror.first.expired(); });
  freezing_->mirrors.emplace_back(flags, position);
  if (frozen()) flags->set(position, true);
}

Module::Module() : mode_(variable(mode_marker(true))) {}

void Module::claim(const std::string& name) {
  require(!name.empty() && name.find('.') == std::string::npos,
          R"(a name in a module must have no dots and not be empty, but got "{}")", name);
  require(std::find(names_.begin(), names_.end(), name) == names_.end(), R"(a module has two parts named "{}")", name);
  names_.push_back(name);
}

Parameter Module::add_parameter(const std::string& name, const std::vector<int64_t>& shape,
                                const ParameterOptions& options) {
  const Shape sizes(shape.begin(), shape.end());
  const auto fan = static_cast<double>(std::accumulate(shape.begin(), shape.end(), int64_t{0}));
  const double scale = options.scale.value_or(std::sqrt(6 / std::max(fan, 1.0)));
  const Tensor start = options.initial.defined() ? options.initial : (2 * rand(sizes) - 1) * scale;
  parameters_.emplace_back(name, Parameter(variable(broadcast_to(start.astype(options.dtype), sizes))));
  return parameters_.back().second;
}

Parameter Module::parameter(const std::string& name, const std::vector<int64_t>& shape, const ParameterOptions& options,
                            Location where) {
  const CallSite site(where);
  claim(name);
  return add_parameter(name, shape, options);
}

std::vector<Parameter> Module::parameter_array(const std::string& name, int count, const std::vector<int64_t>& shape,
                                               const ParameterOptions& options, Location where) {
  const CallSite site(where);
  claim(name);
  std::vector<Parameter> made;
  for (int i = 0; i < count; ++i) made.push_back(add_parameter(name + "." + std::to_string(i), shape, options));
  return made;
}

Variable Module::buffer(const std::string& name, const Operand& initial) {
  const CallSite site(initial.where);
  claim(name);
  return buffers_.emplace_back(name, variable(initial)).second;
}

Module& Module::adopt(const std::string& name, std::unique_ptr<Module> module) {
  claim(name);
  return *children_.emplace_back(name, std::move(module)).second;
}

std::vector<std::pair<std::string, Parameter>> Module::parameters() const {
  std::vector<std::pair<std::string, Parameter>> all = parameters_;
  for (const auto& [name, part] : children_)
    for (const auto& [path, inner] : part->parameters()) all.emplace_back(fmt::format("{}.{}", name, path), inner);
  return all;
}

std::vector<std::pair<std::string, Variable>> Module::buffers() const {
  std::vector<std::pair<std::string, Variable>> all = buffers_;
  for (const auto& [name, part] : children_)
    for (const auto& [path, inner] : part->buffers()) all.emplace_back(fmt::format("{}.{}", name, path), inner);
  return all;
}

void Module::set_training(bool training) const {
  require(!is_tracing(), "set_training cannot be called inside jit; call it before the compiled function");
  if (training != is_training()) mode_.assign(mode_marker(training).to(mode_.value().device()));
  for (const auto& entry : children_) entry.second->set_training(training);
}

bool Module::is_training() const { return static_value(mode_.size(0)) == length_in_training; }

void Module::freeze(bool frozen) const {
  for (const auto& entry : parameters()) entry.second.freeze(frozen);
}

Tensor Module::loss(const Tensor& /*x*/, const Tensor& /*y*/) const {
  throw Error("step(x, y) needs a module that overrides loss(x, y)");
}

Linear::Linear(int64_t inputs, int64_t outputs, DType dtype)
    : weight(parameter("weight", {outputs, inputs}, {.dtype = dtype})),
      bias(parameter("bias", {outputs}, {.dtype = dtype, .initial = 0})) {}

Conv2d::Conv2d(int64_t channels, int64_t outputs, Extent2 size, const Conv2dOptions& options, DType dtype)
    : options(options) {
  require(options.groups >= 1 && channels % options.groups == 0, "Conv2d cannot split {} channels into {} groups",
          channels, options.groups);
  const int64_t inputs = channels / options.groups;
  // Glorot's bound, in which every tap counts as an input and an output.
  const double scale = std::sqrt(6 / static_cast<double>((inputs + outputs) * size.height * size.width));
  weight = parameter("weight", {outputs, inputs, size.height, size.width}, {.dtype = dtype, .scale = scale});
  bias = parameter("bias", {outputs}, {.dtype = dtype, .initial = 0});
}

Embedding::Embedding(int64_t rows, int64_t features, DType dtype)
    : weight(parameter("weight", {rows, features}, {.dtype = dtype})) {}

Embedding::Embedding(int64_t rows, int64_t features, const EmbeddingOptions& options, DType dtype)
    : weight(parameter("weight", {rows, features}, {.dtype = dtype})), options_(options) {
  if (options.padding_idx.defined()) weight.set(options.padding_idx, 0);
}

LayerNorm::LayerNorm(int64_t features, DType dtype)
    : weight(parameter("weight", {features}, {.dtype = dtype, .initial = 1})),
      bias(parameter("bias", {features}, {.dtype = dtype, .initial = 0})) {}

RMSNorm::RMSNorm(int64_t features, RmsNormOptions options, DType dtype)
    : weight(parameter("weight", {features}, {.dtype = dtype, .initial = 1})), options(std::move(options)) {}

GroupNorm::GroupNorm(int num_groups, int64_t channels, GroupNormOptions options, DType dtype)
    : weight(parameter("weight", {channels}, {.dtype = dtype, .initial = 1})),
      bias(parameter("bias", {channels}, {.dtype = dtype, .initial = 0})),
      num_groups(num_groups),
      options(std::move(options)) {
  require(num_groups >= 1 && channels % num_groups == 0, "GroupNorm cannot split {} channels into {} equal groups",
          channels, num_groups);
}

BatchNorm::BatchNorm(int64_t channels, const BatchNormModuleOptions& options, DType dtype)
    : weight(parameter("weight", {channels}, {.dtype = dtype, .initial = 1})),
      bias(parameter("bias", {channels}, {.dtype = dtype, .initial = 0})),
      running_mean(buffer("running_mean", zeros({channels}, accumulator_of(dtype)))),
      running_var(buffer("running_var", ones({channels}, accumulator_of(dtype)))),
      num_batches_tracked(buffer("num_batches_tracked", zeros({}, i64))),
      options(options) {}

Tensor BatchNorm::operator()(const Operand& x) const {
  const CallSite site(x.where);
  const bool training = is_training();
  Tensor y = batch_norm(x, running_mean, running_var, weight, bias, {training, options.momentum, options.eps});
  if (training) num_batches_tracked.assign(num_batches_tracked + 1);
  return y;
}

}  // namespace tfc
