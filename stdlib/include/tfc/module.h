#pragma once

// struct Net : Module {
//   Linear& hidden = child<Linear>("hidden", 784, 256);
//   Linear& output = child<Linear>("output", 256, 10);
//
//   Tensor operator()(const Tensor& x) const { return output(relu(hidden(x))); }
//   Tensor loss(const Tensor& x, const Tensor& y) const override { return cross_entropy((*this)(x), y); }
// };

#include <map>
#include <tuple>

#include "tfc/nn.h"
#include "tfc/variable.h"

namespace tfc {

namespace detail {
class OptimizerState;
}

using NamedVariables = std::map<std::string, Variable>;

/// A module's variable. Optimizers leave it, and their state for it, alone while it is frozen.
class Parameter : public Variable {
 public:
  Parameter() = default;
  explicit Parameter(const Variable& variable);

  /// Takes effect at once, also in steps that are already compiled.
  void freeze(bool frozen = true) const;
  void unfreeze() const { freeze(false); }
  bool frozen() const { return freezing_->frozen; }

 private:
  friend class detail::OptimizerState;

  /// Keeps element `position` of a vector of bools equal to `frozen()`, while that vector lives.
  void mirror_frozen(const std::shared_ptr<Variable>& flags, int position) const;

  struct Freezing {
    bool frozen = false;
    std::vector<std::pair<std::weak_ptr<Variable>, int>> mirrors;
  };
  std::shared_ptr<Freezing> freezing_;
};

struct ParameterOptions {
  DType dtype = default_float();
  /// It starts uniform within ±scale, which by default is sqrt(6 / the sum of its sizes).
  std::optional<double> scale{};
  Tensor initial{};  ///< Or with this value, which broadcasts.
};

/// Names parameters and buffers, and owns child modules. Names are unique within a module, and have no dots.
class Module {
 public:
  Module();
  virtual ~Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  Parameter parameter(const std::string& name, const std::vector<int64_t>& shape, const ParameterOptions& options = {},
                      Location where = Location::current());
  /// `count` of them, named "name.0", "name.1" and so on.
  std::vector<Parameter> parameter_array(const std::string& name, int count, const std::vector<int64_t>& shape,
                                         const ParameterOptions& options = {}, Location where = Location::current());

  /// State that checkpoints hold and optimizers leave alone, such as a running mean.
  Variable buffer(const std::string& name, const Operand& initial);

  template <std::derived_from<Module> M, class... Args>
  M& child(const std::string& name, Args&&... args) {
    return static_cast<M&>(adopt(name, std::make_unique<M>(std::forward<Args>(args)...)));
  }

  /// Its own in order of creation, and then its children's, named as in "hidden.weight".
  std::vector<std::pair<std::string, Parameter>> parameters() const;
  /// In the same order, and named in the same way.
  std::vector<std::pair<std::string, Variable>> buffers() const;
  /// All of `parameters()`.
  void freeze(bool frozen = true) const;
  void unfreeze() const { freeze(false); }

  /// Switches it and its children between training, in which they start, and evaluation.
  void set_training(bool training) const;
  /// A compiled function that asks this gets a trace for each answer, and each call runs the one that is right then.
  bool is_training() const;

  /// What `Optimizer::step(x, y)` minimises.
  virtual Tensor loss(const Tensor& x, const Tensor& y) const;

 private:
  void claim(const std::string& name);
  Parameter add_parameter(const std::string& name, const std::vector<int64_t>& shape, const ParameterOptions& options);
  Module& adopt(const std::string& name, std::unique_ptr<Module> module);

  std::vector<std::string> names_;
  std::vector<std::pair<std::string, Parameter>> parameters_;
  std::vector<std::pair<std::string, Variable>> buffers_;
  std::vector<std::pair<std::string, std::unique_ptr<Module>>> children_;
  Variable mode_;  ///< Its length says whether the module is training.
};

struct Linear : Module {
  Linear(int64_t inputs, int64_t outputs, DType dtype = default_float());
  Tensor operator()(const Operand& x) const { return linear(x, weight, bias); }

  Parameter weight;
  Parameter bias;
};

struct Conv2d : Module {
  Conv2d(int64_t channels, int64_t outputs, Extent2 size, const Conv2dOptions& options = {},
         DType dtype = default_float());
  Tensor operator()(const Operand& x) const { return conv2d(x, weight, bias, options); }

  Parameter weight;
  Parameter bias;
  Conv2dOptions options;
};

struct Embedding : Module {
  Embedding(int64_t rows, int64_t features, DType dtype = default_float());
  /// The row at `padding_idx` starts as zeros.
  Embedding(int64_t rows, int64_t features, const EmbeddingOptions& options, DType dtype = default_float());
  Tensor operator()(const Operand& indices) const { return embedding(indices, weight, options_); }

  Parameter weight;

 private:
  EmbeddingOptions options_;
};

struct LayerNorm : Module {
  explicit LayerNorm(int64_t features, DType dtype = default_float());
  Tensor operator()(const Operand& x) const { return layer_norm(x, weight, bias); }

  Parameter weight;
  Parameter bias;
};

struct RMSNorm : Module {
  explicit RMSNorm(int64_t features, RmsNormOptions options = {}, DType dtype = default_float());
  Tensor operator()(const Operand& x) const { return rms_norm(x, weight, options); }

  Parameter weight;
  RmsNormOptions options;
};

struct GroupNorm : Module {
  GroupNorm(int num_groups, int64_t channels, GroupNormOptions options = {}, DType dtype = default_float());
  Tensor operator()(const Operand& x) const { return group_norm(x, num_groups, weight, bias, options); }

  Parameter weight;
  Parameter bias;
  int num_groups;
  GroupNormOptions options;
};

struct BatchNormModuleOptions {
  double momentum = 0.1;
  double eps = 1e-5;
};

/// For [batch, channels, ...] of any rank. Its parts have PyTorch's names, so that its files load. The running
/// statistics are at least f32, since a half would round their small steps away.
struct BatchNorm : Module {
  explicit BatchNorm(int64_t channels, const BatchNormModuleOptions& options = {}, DType dtype = default_float());
  Tensor operator()(const Operand& x) const;

  Parameter weight;
  Parameter bias;
  Variable running_mean;
  Variable running_var;
  Variable num_batches_tracked;  ///< The calls in training so far, as an i64.
  BatchNormModuleOptions options;
};

/// Variables with names, in order: those of a module, or of any nest, where they are named by their paths.
class Parameters {
 public:
  struct Entry {
    std::string name;
    Parameter parameter;
  };

  Parameters() = default;
  Parameters(std::initializer_list<Variable> variables) { add("", variables); }
  template <class Nest>
  Parameters(const Nest& nest) {
    if constexpr (std::is_base_of_v<Module, Nest>) module_ = &nest;
    add("", nest);
  }

  const std::vector<Entry>& entries() const { return entries_; }
  /// Those of the modules among them. They are saved and loaded with the entries, but never optimized.
  const std::vector<std::pair<std::string, Variable>>& buffers() const { return buffers_; }

  /// Adds the variables of a nest under a name, or with "" at the top.
  template <class Nest>
  void add(const std::string& path, const Nest& nest) {
    int position = 0;
    const auto path_to = [&](const std::string& name) { return path.empty() ? name : path + "." + name; };
    const auto named = [&](const std::string& name, const auto& part) { add(path_to(name), part); };
    [[maybe_unused]] const auto numbered = [&](const auto& part) { named(std::to_string(position++), part); };
    if constexpr (std::is_base_of_v<Variable, Nest>) {
      freezable_ = freezable_ || std::is_same_v<Nest, Parameter>;
      entries_.push_back({path.empty() ? "0" : path, Parameter(nest)});
    } else if constexpr (std::is_base_of_v<Module, Nest>) {
      for (const auto& entry : nest.parameters()) named(entry.first, entry.second);
      // A derived class may have a `buffers` of its own.
      for (const auto& entry : static_cast<const Module&>(nest).buffers())
        buffers_.emplace_back(path_to(entry.first), entry.second);
    } else if constexpr (requires { std::string(nest.begin()->first); }) {
      for (const auto& entry : nest) named(entry.first, entry.second);
    } else if constexpr (requires { nest.begin(); }) {
      for (const auto& part : nest) numbered(part);
    } else if constexpr (requires { std::tuple_size<Nest>::value; }) {
      std::apply([&](const auto&... parts) { (numbered(parts), ...); }, nest);
    } else {
      const_cast<Nest&>(nest).fields(numbered);
    }
  }

 private:
  friend class detail::OptimizerState;

  std::vector<Entry> entries_;
  std::vector<std::pair<std::string, Variable>> buffers_;
  const Module* module_ = nullptr;  ///< Null unless they are those of one module.
  bool freezable_ = false;          ///< Whether any of them is a module's, and so may be frozen.
};

}  // namespace tfc
