#include "tfc/optim.h"

#include "bindings/groups.h"
#include "frontend/script/values/nest.h"
#include "tfc/jit.h"

namespace tfc::script {
namespace {

class OptimizerValue final : public Object {
 public:
  OptimizerValue(const Value& params, Optimizer optimizer)
      : params(unflatten(params, {}, {})), optimizer(std::move(optimizer)) {}

  std::string type_name() const override { return "optimizer"; }
  std::vector<std::string> attribute_names() const override { return {"lr", "state"}; }
  std::span<const Binding> methods() const override;

  std::optional<Value> attribute(std::string_view name) const override {
    if (name == "lr") return is_tracing() ? Value(optimizer.lr.value()) : Value(optimizer.lr.value().item<double>());
    if (name != "state") return {};
    std::vector<std::pair<Value, Value>> entries;
    for (const auto& [key, cell] : optimizer.state()) entries.emplace_back(key, cell);
    return dict_of(entries);
  }

  void set_attribute(std::string_view name, const Value& value) override {
    if (name != "lr") return Object::set_attribute(name, value);
    optimizer.lr = value.tensor();
  }

  const Value params;  ///< A copy of the parameters' nest, by whose keys `apply` orders the gradients.
  const Optimizer optimizer;
};

const Optimizer& optimizer_of(const Value& value) { return value.expect<OptimizerValue>("an optimizer").optimizer; }

const Binding optimizer_methods[] = {
    {"apply(self, gradients: Nest)", "Takes a step with a nest of gradients, in the form of the parameters.",
     [](const Value& self, const Value& gradients) {
       const OptimizerValue& own = self.expect<OptimizerValue>("an optimizer");
       own.optimizer.apply(script::flatten(in_order_of(own.params, gradients)));
     }},
    {"step(self, loss)", "Inside jit: takes a step down the gradient of the loss, and returns that.",
     [](const Value& self, const Tensor& loss) { return optimizer_of(self).step(loss); }},
};

std::span<const Binding> OptimizerValue::methods() const { return optimizer_methods; }

/// The variables of a nest, each named by its path, such as "layers.0.weight".
Parameters parameters_of(const Value& nest) {
  Parameters found;
  each_with_path(nest,
                 [&](const std::string& path, const Value& leaf) { found.add(path, Parameter(leaf.variable())); });
  return found;
}

/// Fills in the options from the parameters that every optimizer's signature ends with.
template <class Options>
Options with_common(Options options, Args a) {
  constexpr size_t common_count = 7;
  const size_t first = a.size() - common_count;
  if (!a[first].is_none()) options.clip = a[first].real();
  options.clip_by = a[first + 1].text();
  options.l1 = a[first + 2].real();
  options.l2 = a[first + 3].real();
  options.sparse = a[first + 4].truth();
  options.distributed = a[first + 5].truth();
  options.shard_state = a[first + 6].truth();
  return options;
}

template <void (*F)(const std::string&, const Parameters&, const CheckpointOptions&, Location)>
void on_checkpoint(const std::string& path, const Value& params, const Value& optimizer) {
  CheckpointOptions options;
  if (optimizer.is_sequence()) {
    for (const Value& each : optimizer.items()) options.optimizers.push_back(optimizer_of(each));
  } else if (!optimizer.is_none()) {
    options.optimizers.push_back(optimizer_of(optimizer));
  }
  F(path, parameters_of(params), options, Location::current());
}

template <bool frozen>
void call_freeze(const Value& params) {
  const Parameters parameters = parameters_of(params);
  for (const Parameters::Entry& entry : parameters.entries()) entry.parameter.freeze(frozen);
}

const Binding optim_functions[] = {
    {"adam(params: Nest, lr: float=1e-3, beta1: float=0.9, beta2: float=0.999, eps: float=1e-8, clip: float | "
     "None=None, clip_by: str=\"value\", l1: float=0, l2: float=0, sparse: bool=False, distributed: bool=False, "
     "shard_state: bool=False) -> Optimizer",
     R"(Adam, for a nest of variables. clip_by may also be "norm" or "global_norm".)",
     [](Args a) -> Value {
       const AdamOptions options{a[1].real(), a[2].real(), a[3].real(), a[4].real()};
       return make<OptimizerValue>(a[0], adam(parameters_of(a[0]), with_common(options, a)));
     }},
    {"sgd(params: Nest, lr: float=1e-3, momentum: float=0, clip: float | None=None, clip_by: str=\"value\", l1: "
     "float=0, l2: float=0, sparse: bool=False, distributed: bool=False, shard_state: bool=False) -> Optimizer",
     "Gradient descent, for a nest of variables.",
     [](Args a) -> Value {
       const SgdOptions options{a[1].real(), a[2].real()};
       return make<OptimizerValue>(a[0], sgd(parameters_of(a[0]), with_common(options, a)));
     }},
    {"rmsprop(params: Nest, lr: float=1e-3, decay: float=0.9, eps: float=1e-8, clip: float | None=None, clip_by: "
     "str=\"value\", l1: float=0, l2: float=0, sparse: bool=False, distributed: bool=False, shard_state: bool=False) "
     "-> Optimizer",
     "RMSProp, for a nest of variables.",
     [](Args a) -> Value {
       const RmspropOptions options{a[1].real(), a[2].real(), a[3].real()};
       return make<OptimizerValue>(a[0], rmsprop(parameters_of(a[0]), with_common(options, a)));
     }},
    {"adagrad(params: Nest, lr: float=0.01, eps: float=1e-10, rowwise: bool=False, clip: float | None=None, clip_by: "
     "str=\"value\", l1: float=0, l2: float=0, sparse: bool=False, distributed: bool=False, shard_state: bool=False) "
     "-> Optimizer",
     "Adagrad, for a nest of variables. With rowwise, it keeps one number for each row.",
     [](Args a) -> Value {
       const AdagradOptions options{a[1].real(), a[2].real(), a[3].truth()};
       return make<OptimizerValue>(a[0], adagrad(parameters_of(a[0]), with_common(options, a)));
     }},
    {"freeze(params: Nest)",
     "Makes optimizers leave a nest of variables alone, also in steps that are already compiled.", call_freeze<true>},
    {"unfreeze(params: Nest)", "Undoes freeze.", call_freeze<false>},
    {"save_checkpoint(path, params: Nest, optimizer: Optimizer | Sequence[Optimizer] | None=None)",
     "Writes a nest of variables, the state of an optimizer or a list of them, and the random generator to a "
     ".safetensors or .npz file.",
     on_checkpoint<save_checkpoint>},
    {"load_checkpoint(path, params: Nest, optimizer: Optimizer | Sequence[Optimizer] | None=None)",
     "Restores them, or lists what does not match and changes nothing.", on_checkpoint<load_checkpoint>},
    {"load_weights(path, params: Nest)",
     "Sets a nest of variables by their paths from a plain .safetensors or .npz file, or lists what does not match.",
     [](const std::string& path, const Value& params) { load_weights(path, parameters_of(params)); }},
};

}  // namespace

void add_training(Library& library) { library.add("training", optim_functions); }

}  // namespace tfc::script
