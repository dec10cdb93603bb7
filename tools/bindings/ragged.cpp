#include "frontend/script/tensor_value.h"
#include "tfc/aml.h"
#include "tools/bindings/library.h"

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
    tfc::detail::append_leaves(batch, key, leaves);
  }

  std::optional<Value> intercept(const Builtin& function, const Call& /*call*/) const override {
    if (function.name() == "variable") return make<RaggedValue>(variable(batch));
    return {};
  }

  const Ragged batch;
};

const Ragged& batch_of(const Value& value) { return value.expect<RaggedValue>("a ragged batch").batch; }

const Binding ragged_methods[] = {
    {"assign(self, values)", "Writes another batch of the same shapes into this one's variable.",
     [](Args a) -> Value {
       batch_of(a[0]).assign(batch_of(a[1]));
       return {};
     }},
    {"at(self, k, i, j=None)", "One element of member k, for use inside a mapped function.",
     [](Args a) -> Value {
       const RaggedMember member = batch_of(a[0]).member(a[1].tensor());
       return a[3].is_none() ? member(a[2].tensor()) : member(a[2].tensor(), a[3].tensor());
     }},
};

std::span<const Binding> RaggedValue::methods() const { return ragged_methods; }

Value call_ragged(Args a) {
  if (a[1].is_none()) return make<RaggedValue>(ragged(a[0].tensors()));
  const auto view = [&](const auto& buffer) {
    return make<RaggedValue>(ragged(buffer, a[1].tensor(), a[2].tensor(), a[3].optional_tensor()));
  };
  return a[0].as<VariableValue>() ? view(a[0].variable()) : view(a[0].tensor());
}

template <Ragged (*F)(const Ragged&, RowFunction, const RaggedMapOptions&, Location)>
Value mapped(Args a) {
  const auto per_row = [&](const Tensor& k, const Tensor& i) -> ElementFunction {
    return [&a, k, i](const Tensor& j, const Tensor& element) { return a[1](Values{k, i, j, element}).tensor(); };
  };
  return make<RaggedValue>(F(batch_of(a[0]), per_row, {}, Location::current()));
}

const Binding ragged_functions[] = {
    {"ragged(members, starts=None, shapes=None, strides=None)",
     "Vectors or matrices of unequal shapes: a list of them, or a buffer and tables that say where they lie.",
     call_ragged},
    {"ragged_map(batch, f)", "f(k, i, j, element) for each element of each member k, in one launch. A vector is row 0.",
     mapped<ragged_map>},
    {"ragged_row_sums(batch, f)", "For each member k and row i, the sum over j of f(k, i, j, element), in one launch.",
     mapped<ragged_row_sums>},
    {"aml_decode(base, pre)", "base @ pre for each rule.",
     [](Args a) -> Value { return make<RaggedValue>(aml_decode(batch_of(a[0]), batch_of(a[1]))); }},
    {"aml_update(decoders, error, decoded, alpha)",
     "error[1] * decoders + alpha[k] * error[0] * outer(error[2:], decoded) for each rule k.",
     [](Args a) -> Value {
       return make<RaggedValue>(aml_update(batch_of(a[0]), batch_of(a[1]), batch_of(a[2]), a[3].tensor()));
     }},
};

}  // namespace

void add_ragged(Library& library) { library.add("ragged", ragged_functions); }

}  // namespace tfc::script
