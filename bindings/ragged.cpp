#include "bindings/groups.h"
#include "frontend/script/values/tensor_value.h"
#include "tfc/aml.h"

namespace tfc::script {
namespace {

const Ragged& batch_of(const Value& value);

class RaggedValue final : public Object {
 public:
  explicit RaggedValue(Ragged batch) : batch(std::move(batch)) {}

  std::string type_name() const override { return "ragged batch"; }
  std::vector<std::string> attribute_names() const override {
    return {"buffer", "dtype", "shapes", "starts", "strides"};
  }
  std::span<const Binding> methods() const override;
  Value length() const override { return Tensor(batch.size()); }

  std::optional<Value> attribute(std::string_view name) const override {
    if (name == "buffer") return batch.cell() ? Value(batch.cell().value()) : Value(batch.buffer());
    if (name == "dtype") return Value(batch.dtype());
    if (name == "shapes") return Value(batch.shapes());
    if (name == "starts") return Value(batch.starts());
    if (name == "strides") return Value(batch.strides());
    return {};
  }

  void each(FunctionRef<bool(const Value&)> visit) const override {
    const int64_t count = length().integer();
    for (int64_t k = 0; k < count; ++k)
      if (!visit(batch[k])) return;
  }

  Value item(const Value& index) const override {
    const Tensor k = index.tensor();
    return k.rank() == 0 ? Value(batch[k]) : make<RaggedValue>(batch.select(k));
  }

  void set_item(const Value& index, const Value& value) override {
    const Tensor k = index.tensor();
    if (k.rank() == 0) return batch.set(k, value.tensor());
    batch.select(k).assign(value.is_sequence() ? ragged(value.tensors()) : batch_of(value));
  }

  std::optional<Values> parts() const override { return values_of(leaves_of(batch)); }

  Value with_parts(Values parts) const override {
    Tensors leaves;
    for (const Value& part : parts) leaves.push_back(part.optional_tensor());
    return make<RaggedValue>(with_leaves(batch, leaves));
  }

  void add_to_key(Key& key) const override {
    Tensors leaves;
    append_leaves(batch, key, leaves);
  }

  const Ragged batch;
};

const Ragged& batch_of(const Value& value) { return value.expect<RaggedValue>("a ragged batch").batch; }

const Binding ragged_methods[] = {
    {"assign(self, values)", "Writes another batch of the same shapes into this one's variable.",
     [](const Value& self, const Value& values) { batch_of(self).assign(batch_of(values)); }},
    {"at(self, k, i, j=None)", "One element of member k, for use inside a mapped function.",
     [](const Value& self, const Tensor& k, const Tensor& i, const Value& j) {
       const RaggedMember member = batch_of(self).member(k);
       return j.is_none() ? member(i) : member(i, j.tensor());
     }},
};

std::span<const Binding> RaggedValue::methods() const { return ragged_methods; }

Value call_ragged(const Value& members, const Value& starts, const Value& shapes, const OptionalTensor& strides) {
  if (starts.is_none()) return make<RaggedValue>(ragged(members.tensors()));
  const auto view = [&](const auto& buffer) {
    return make<RaggedValue>(ragged(buffer, starts.tensor(), shapes.tensor(), strides));
  };
  return members.as<VariableValue>() ? view(members.variable()) : view(members.tensor());
}

template <Ragged (*F)(const Ragged&, RowFunction, const RaggedMapOptions&, Location)>
Value map_elements(Args a) {
  const auto per_row = [&](const Tensor& k, const Tensor& i) -> ElementFunction {
    return [&a, k, i](const Tensor& j, const Tensor& element) { return a[1](Values{k, i, j, element}).tensor(); };
  };
  return make<RaggedValue>(F(batch_of(a[0]), per_row, {}, Location::current()));
}

const Binding ragged_functions[] = {
    {"ragged(members: TensorLike, starts: TensorLike | None=None, shapes: TensorLike | None=None, strides=None) -> "
     "Ragged",
     "Vectors or matrices of unequal shapes: a list of them, or a buffer and tables that say where they lie.",
     call_ragged},
    {"ragged_map(batch: Ragged, f: Function) -> Ragged",
     "f(k, i, j, element) for each element of each member k, in one launch. A vector is row 0.",
     map_elements<ragged_map>},
    {"ragged_row_sums(batch: Ragged, f: Function) -> Ragged",
     "For each member k and row i, the sum over j of f(k, i, j, element), in one launch.",
     map_elements<ragged_row_sums>},
    {"aml_decode(base: Ragged, pre: Ragged) -> Ragged", "base @ pre for each rule.",
     [](const Value& base, const Value& pre) { return make<RaggedValue>(aml_decode(batch_of(base), batch_of(pre))); }},
    {"aml_update(decoders: Ragged, error: Ragged, decoded: Ragged, alpha) -> Ragged",
     "error[1] * decoders + alpha[k] * error[0] * outer(error[2:], decoded) for each rule k.",
     [](const Value& decoders, const Value& error, const Value& decoded, const Tensor& alpha) {
       return make<RaggedValue>(aml_update(batch_of(decoders), batch_of(error), batch_of(decoded), alpha));
     }},
};

}  // namespace

Value variable_of(const Value& initial) {
  const RaggedValue* members = initial.as<RaggedValue>();
  return members ? make<RaggedValue>(variable(members->batch)) : variable(initial.tensor());
}

void add_ragged(Library& library) { library.add("ragged", ragged_functions); }

}  // namespace tfc::script
