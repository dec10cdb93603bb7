#pragma once

// Tensors and variables as script values.

#include "frontend/script/values/value.h"
#include "tfc/creation.h"

namespace tfc::script {

/// What both offer: `shape`, `T`, indexing, `x.sum()` and so on.
class TensorLike : public Object {
 public:
  virtual Tensor tensor() const = 0;

  std::string repr() const override;
  bool truth() const override;
  std::optional<Value> attribute(std::string_view name) const override;
  std::vector<std::string> attribute_names() const override;
  std::span<const Binding> methods() const override;
  Value length() const override;
  void each(FunctionRef<bool(const Value&)> visit) const override;

 protected:
  /// Unlike `tensor()`, these do not read a variable. A kernel that writes a variable may not read it as a whole.
  virtual Shape shape() const = 0;
  virtual DType dtype() const = 0;
};

class TensorValue final : public TensorLike {
 public:
  explicit TensorValue(Tensor tensor) : tensor_(std::move(tensor)) {}

  Tensor tensor() const override { return tensor_; }
  bool is_number() const { return tensor_.is_number(); }
  std::string type_name() const override { return is_number() ? "complex" : "tensor"; }
  Value item(const Value& index) const override;
  bool set_in_place(const Indices& indices, const Tensor& values) {
    return detail::set_in_place(tensor_, indices, values);
  }

 private:
  Shape shape() const override { return tensor_.shape(); }
  DType dtype() const override { return tensor_.dtype(); }

  Tensor tensor_;
};

class VariableValue final : public TensorLike {
 public:
  explicit VariableValue(Variable variable) : variable(std::move(variable)) {}

  Tensor tensor() const override { return variable.value(); }
  std::string type_name() const override { return "variable"; }
  Value item(const Value& index) const override;
  void set_item(const Value& index, const Value& value) override;
  std::optional<Value> attribute(std::string_view name) const override;
  void add_to_key(Key& key) const override { key.add(variable); }

  const Variable variable;

 private:
  Shape shape() const override { return variable.shape(); }
  DType dtype() const override { return variable.dtype(); }
};

/// What stands between a tensor's brackets.
Indices indices_of(const Value& index);
/// A number, a tensor, or nested sequences of them.
Literal literal_of(const Value& value);
/// Host numbers in nested lists.
Value to_host(const Tensor& tensor);

}  // namespace tfc::script
