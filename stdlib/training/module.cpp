#include "tfc/module.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stdlib/support.h"
#include "tfc/random.h"

namespace tfc {

using namespace lib;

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

LayerNorm::LayerNorm(int64_t features, DType dtype)
    : weight(parameter("weight", {features}, {.dtype = dtype, .initial = 1})),
      bias(parameter("bias", {features}, {.dtype = dtype, .initial = 0})) {}

}  // namespace tfc
