#include "frontend/script/values/nest.h"

#include <algorithm>

#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "frontend/script/values/tensor_value.h"
#include "tfc/warning.h"

namespace tfc::script {
namespace {

bool is_leaf(const Value& value, LeafKinds kinds) {
  if (value.kind() == Value::Kind::boolean) return kinds.bools;
  if (value.is_number()) return kinds.numbers;
  return value.as<TensorValue>() || (kinds.variables && value.as<VariableValue>());
}

Value take_leaves(const Value& nest, std::span<const Tensor>& leaves, LeafKinds kinds) {
  if (is_leaf(nest, kinds)) {
    if (leaves.empty()) fail("a nest has more tensors than were given for it");
    const Tensor& leaf = leaves.front();
    leaves = leaves.subspan(1);
    return leaf;
  }
  std::optional<Values> parts = parts_of(nest);
  if (!parts) return nest;
  const ValueDepth depth;
  for (Value& part : *parts) part = take_leaves(part, leaves, kinds);
  return nest.object()->with_parts(std::move(*parts));
}

}  // namespace

std::optional<Values> parts_of(const Value& value) { return value.object() ? value.object()->parts() : std::nullopt; }

void flatten(const Value& nest, LeafKinds kinds, Key& key, Tensors& leaves) {
  if (is_leaf(nest, kinds)) {
    key.add('?');
    leaves.push_back(nest.tensor());
    return;
  }
  key.add(nest.kind());
  if (!nest.object()) return key.add(std::string_view(nest.repr()));
  key.add(std::string_view(nest.type_name()));
  nest.object()->add_to_key(key);
  const std::optional<Values> parts = parts_of(nest);
  if (!parts) return;
  const ValueDepth depth;
  key.add(parts->size());
  check_text_size(key.bytes().size());
  for (const Value& part : *parts) flatten(part, kinds, key, leaves);
}

Tensors flatten(const Value& nest, LeafKinds kinds) {
  Key key;
  Tensors leaves;
  flatten(nest, kinds, key, leaves);
  return leaves;
}

Value unflatten(const Value& nest, std::span<const Tensor> leaves, LeafKinds kinds) {
  return take_leaves(nest, leaves, kinds);
}

Value in_order_of(const Value& model, const Value& nest) {
  const std::optional<Values> models = parts_of(model);
  std::optional<Values> parts = parts_of(nest);
  if (!models || !parts) return nest;
  const Dict *wanted = model.as<Dict>(), *given = nest.as<Dict>();
  const Values keys = wanted && given ? model.items() : Values();
  const size_t shared = std::ranges::count_if(keys, [&](const Value& key) { return given->contains(key); });
  // Dicts that share only some keys are an error. Those that share none are paired by position, with a warning.
  if (shared != keys.size() || (shared > 0 && shared != parts->size())) {
    const std::string message = fmt::format("expected a dict with the keys {}, but got one with {}",
                                            list_of(keys).repr(), list_of(nest.items()).repr());
    if (shared > 0) throw Error(message);
    warn(message + "; its entries are taken in their order");
  }
  if (models->size() != parts->size()) return nest;
  const ValueDepth depth;
  for (size_t i = 0; i < parts->size(); ++i)
    (*parts)[i] = in_order_of((*models)[i], shared > 0 ? given->item(keys[i]) : (*parts)[i]);
  return (shared > 0 ? model : nest).object()->with_parts(std::move(*parts));
}

void each_leaf(const Value& nest, FunctionRef<void(const Value&)> visit) {
  const std::optional<Values> parts = parts_of(nest);
  if (!parts) return visit(nest);
  const ValueDepth depth;
  for (const Value& part : *parts) each_leaf(part, visit);
}

void each_with_path(const Value& nest, FunctionRef<void(const std::string&, const Value&)> visit,
                    const std::string& path) {
  const Dict* dict = nest.as<Dict>();
  const std::vector<std::string> fields = nest.object() ? nest.object()->part_names() : std::vector<std::string>();
  if (!dict && !nest.is_sequence() && fields.empty()) return visit(path, nest);
  const ValueDepth depth;
  const std::string prefix = path.empty() ? "" : path + ".";
  if (dict) {
    for (const auto& [key, part] : dict->entries()) each_with_path(part, visit, prefix + key.str());
  } else if (!fields.empty()) {
    // Beside its tensors a record may hold settings, which are no part of them.
    const Values parts = parts_of(nest).value_or(Values());
    for (size_t i = 0; i < parts.size(); ++i)
      if (parts[i].is_tensor() || parts_of(parts[i])) each_with_path(parts[i], visit, prefix + fields[i]);
  } else {
    int position = 0;
    for (const Value& part : nest.items()) each_with_path(part, visit, prefix + std::to_string(position++));
  }
}

std::string form_of(const Value& nest, LeafKinds kinds) {
  Key key;
  Tensors leaves;
  flatten(nest, kinds, key, leaves);
  return key.bytes();
}

FlatCall::FlatCall(Value function, Values arguments) : function_(std::move(function)) {
  Key key;
  for (int i = 0; i < arguments.size(); ++i) {
    flatten(arguments[i], value_leaves, key, leaves_);
    owners_.resize(leaves_.size(), i);
  }
  arguments_ = tuple_of(std::move(arguments));
}

Tensors FlatCall::operator()(const Tensors& leaves) {
  result_ = function_(arguments_with(leaves).items());
  Tensors results = flatten(result_);
  result_count_ = results.size();
  return results;
}

}  // namespace tfc::script
