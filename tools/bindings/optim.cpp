#include "tfc/optim.h"

#include "frontend/script/nest.h"
#include "tfc/jit.h"
#include "tools/bindings/library.h"

namespace tfc::script {
namespace {

class OptimizerValue final : public Object {
 public:
  explicit OptimizerValue(Optimizer optimizer) : optimizer(std::move(optimizer)) {}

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

  const Optimizer optimizer;
};

const Optimizer& optimizer_of(const Value& value) { return value.expect<OptimizerValue>("an optimizer").optimizer; }

const Binding optimizer_methods[] = {
    {"apply(self, gradients)", "Takes a step with a nest of gradients, in the order of the parameters.",
     [](Args a) -> Value {
       optimizer_of(a[0]).apply(script::flatten(a[1]));
       return {};
     }},
    {"step(self, loss)", "Inside jit: takes a step down the gradient of the loss, and returns that.",
     [](Args a) -> Value { return optimizer_of(a[0]).step(a[1].tensor()); }},
};

std::span<const Binding> OptimizerValue::methods() const { return optimizer_methods; }

/// A variable's name is its path.
Parameters parameters_of(const Value& nest) {
  Parameters found;
  each_with_path(nest,
                 [&](const std::string& path, const Value& leaf) { found.add(path, Parameter(leaf.variable())); });
  return found;
}

/// Fills in the five parameters that every optimizer ends with.
template <class Options>
Options with_common(Options options, Args a) {
  const size_t first = a.size() - 5;
  if (!a[first].is_none()) options.clip = a[first].real();
  options.clip_by = a[first + 1].text();
  options.l1 = a[first + 2].real();
  options.l2 = a[first + 3].real();
  options.sparse = a[first + 4].truth();
  return options;
}

template <void (*F)(const std::string&, const Parameters&, const CheckpointOptions&, Location)>
Value on_checkpoint(Args a) {
  CheckpointOptions options;
  for (const Value& each : a[2].is_sequence() ? a[2].items() : a[2].is_none() ? Values{} : Values{a[2]})
    options.optimizers.push_back(optimizer_of(each));
  F(a[0].text(), parameters_of(a[1]), options, Location::current());
  return {};
}

template <bool frozen>
Value call_freeze(Args a) {
  const Parameters parameters = parameters_of(a[0]);
  for (const Parameters::Entry& entry : parameters.entries()) entry.parameter.freeze(frozen);
  return {};
}

const Binding optim_functions[] = {
    {"adam(params, lr=1e-3, beta1=0.9, beta2=0.999, eps=1e-8, clip=None, clip_by=\"value\", l1=0, l2=0, sparse=False)",
     R"(Adam, for a nest of variables. clip_by may also be "norm" or "global_norm".)",
     [](Args a) -> Value {
       const AdamOptions options{a[1].real(), a[2].real(), a[3].real(), a[4].real()};
       return make<OptimizerValue>(adam(parameters_of(a[0]), with_common(options, a)));
     }},
    {"sgd(params, lr=1e-3, momentum=0, clip=None, clip_by=\"value\", l1=0, l2=0, sparse=False)",
     "Gradient descent, for a nest of variables.",
     [](Args a) -> Value {
       const SgdOptions options{a[1].real(), a[2].real()};
       return make<OptimizerValue>(sgd(parameters_of(a[0]), with_common(options, a)));
     }},
    {"rmsprop(params, lr=1e-3, decay=0.9, eps=1e-8, clip=None, clip_by=\"value\", l1=0, l2=0, sparse=False)",
     "RMSProp, for a nest of variables.",
     [](Args a) -> Value {
       const RmspropOptions options{a[1].real(), a[2].real(), a[3].real()};
       return make<OptimizerValue>(rmsprop(parameters_of(a[0]), with_common(options, a)));
     }},
    {"adagrad(params, lr=0.01, eps=1e-10, rowwise=False, clip=None, clip_by=\"value\", l1=0, l2=0, sparse=False)",
     "Adagrad, for a nest of variables. With rowwise, it keeps one number for each row.",
     [](Args a) -> Value {
       const AdagradOptions options{a[1].real(), a[2].real(), a[3].truth()};
       return make<OptimizerValue>(adagrad(parameters_of(a[0]), with_common(options, a)));
     }},
    {"freeze(params)", "Makes optimizers leave a nest of variables alone, also in steps that are already compiled.",
     call_freeze<true>},
    {"unfreeze(params)", "Undoes freeze.", call_freeze<false>},
    {"save_checkpoint(path, params, optimizer=None)",
     "Writes a nest of variables, the state of an optimizer or a list of them, and the random generator to a "
     ".safetensors or .npz file.",
     on_checkpoint<save_checkpoint>},
    {"load_checkpoint(path, params, optimizer=None)",
     "Restores them, or lists what does not match and changes nothing.", on_checkpoint<load_checkpoint>},
    {"load_weights(path, params)",
     "Sets a nest of variables by their paths from a plain .safetensors or .npz file, or lists what does not match.",
     [](Args a) -> Value {
       load_weights(a[0].text(), parameters_of(a[1]));
       return {};
     }},
};

}  // namespace

void add_training(Library& library) { library.add("training", optim_functions); }

}  // namespace tfc::script
