#pragma once

// This folder has what a script computes with. A Value holds numbers and dtypes directly, and all else is an Object.
// The folder is a part of the script language, and may use what frontend/script/session.h says.

#include <array>
#include <bit>

#include "runtime/support/fail.h"
#include "tfc/function_ref.h"
#include "tfc/nest.h"

namespace tfc::script {

/// Wide enough for every i64 and u64. Past it, arithmetic is an error.
using Integer = __int128;

/// Tells objects apart, and is larger for those that were made later.
using Serial = uint64_t;

class Object;
class Value;
struct Binding;
struct Call;
using Values = std::vector<Value>;

class Value {
 public:
  enum class Kind : uint8_t { none, boolean, integer, real, dtype, object };

  Value() : Value(Kind::none, 0) {}
  template <std::integral T>
  Value(T number) : Value(std::is_same_v<T, bool> ? Kind::boolean : Kind::integer, number) {}
  Value(Integer number) : Value(Kind::integer, number) {}
  Value(double number) : Value(Kind::real, std::bit_cast<uint64_t>(number)) {}
  Value(DType dtype) : Value(Kind::dtype, static_cast<int>(dtype)) {}
  Value(std::string text);
  Value(const char* text);
  /// An undefined tensor becomes None, and a plain number that the host knows becomes a host number. A complex one
  /// stays a tensor, which the library computes with.
  Value(const Tensor& tensor);
  Value(const Variable& variable);
  /// A list.
  Value(const Tensors& tensors);
  template <std::derived_from<Object> T>
  Value(std::shared_ptr<T> object) : kind_(Kind::object), object_(std::move(object)) {}

  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::none; }
  /// An int or a bool.
  bool is_integer() const { return kind_ == Kind::boolean || kind_ == Kind::integer; }
  bool is_number() const { return is_integer() || kind_ == Kind::real; }
  /// A tensor or a variable.
  bool is_tensor() const;
  /// Whether its value is unknown until the function that is being traced runs.
  bool is_traced() const;
  bool is_text() const;
  /// A list or a tuple.
  bool is_sequence() const;
  bool is_callable() const;
  /// Python's `is`.
  bool is(const Value& other) const;

  const std::shared_ptr<Object>& object() const { return kind_ == Kind::object ? object_ : no_object; }
  /// Null if it is something else.
  template <class T>
  T* as() const {
    return kind_ == Kind::object ? dynamic_cast<T*>(object_.get()) : nullptr;
  }
  /// Fails if it is something else. `wanted` reads like "a ragged batch".
  template <class T>
  T& expect(std::string_view wanted) const {
    if (T* found = as<T>()) return *found;
    mismatch(wanted);
  }

  // Conversions. Each fails with a message that says what it needed, and for an argument which one it is.

  bool truth() const;
  /// A traced size or integer argument becomes static: each of its values then has a trace of its own.
  Integer wide_integer() const;
  int64_t integer() const;
  int small_integer() const;
  std::optional<int> optional_integer() const;
  double real() const;
  const std::string& text() const;
  DType dtype() const;
  std::optional<DType> optional_dtype() const;
  /// Numbers, variables and nested lists serve too.
  Tensor tensor() const;
  /// None gives an undefined tensor.
  Tensor optional_tensor() const;
  Tensors tensors() const;
  Variable variable() const;
  /// One size, or a sequence of them.
  Shape shape() const;
  /// One integer, or a sequence of them.
  std::vector<int64_t> integers() const;
  std::vector<int> small_integers() const;
  /// None, one axis, or a sequence of them.
  Axes axes() const;
  /// All that iterating gives.
  Values items() const;

  Value operator()(Values arguments) const;
  Value operator()(const Call& call) const;
  /// Visits the items until `visit` returns false.
  void each(FunctionRef<bool(const Value&)> visit) const;

  std::string type_name() const;
  std::string repr() const;
  std::string str() const;

  [[noreturn]] void mismatch(std::string_view wanted) const;

 private:
  /// An Integer without its alignment, which would make a Value a third larger.
  using Words = std::array<uint64_t, 2>;
  static const std::shared_ptr<Object> no_object;

  Value(Kind kind, Integer bits) : kind_(kind), words_(std::bit_cast<Words>(bits)) {}
  Integer bits() const { return std::bit_cast<Integer>(words_); }

  Kind kind_;
  union {
    Words words_;
    std::shared_ptr<Object> object_;
  };
};

/// Arguments that do not fit a function: what Python calls a TypeError.
class WrongArguments : public Error {
 public:
  using Error::Error;
};

/// A value of the wrong type. A library function that was given `value` rewords it with the parameter's name.
class Mismatch : public WrongArguments {
 public:
  Mismatch(const Value& value, std::string wanted);

  const Value* value;
  std::string wanted;
};

/// The arguments at a call, before they are matched with parameters.
struct Call {
  Values positional;
  std::vector<std::pair<std::string, Value>> keywords{};

  /// The same call with other values: first those by position, then those by keyword.
  Call with_values(const Values& values) const;
};

class Builtin;
enum class Operator : uint8_t;
class Scope;

/// A type of script value. What a subclass does not override is an error for it.
class Object {
 public:
  Object();
  virtual ~Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  virtual std::string type_name() const = 0;
  virtual std::string repr() const;
  virtual std::string help() const;
  virtual bool truth() const { return true; }

  /// Empty if there is none of this name.
  virtual std::optional<Value> attribute(std::string_view name) const;
  /// For completion, and for suggesting the nearest.
  virtual std::vector<std::string> attribute_names() const { return {}; }
  virtual void set_attribute(std::string_view name, const Value& value);
  /// Their first parameter is the object.
  virtual std::span<const Binding> methods() const;

  virtual bool is_callable() const { return false; }
  virtual Value call(const Call& call) const;

  virtual Value length() const;
  virtual void each(FunctionRef<bool(const Value&)> visit) const;
  virtual Value item(const Value& index) const;
  virtual void set_item(const Value& index, const Value& value);

  /// `with object as x`: runs `body(x)`.
  virtual void enter(FunctionRef<void(const Value&)> body) const;

  /// An object with parts is a nest: it passes through `jit`, `grad` and traced control flow as its parts do.
  virtual std::optional<Values> parts() const;
  virtual Value with_parts(Values parts) const;
  /// Adds all that a trace may depend on, apart from the parts. By default that is the object's identity.
  virtual void add_to_key(Key& key) const;

  /// Names for its parts, if it is a record. They then name the variables in it, as a dict's keys do.
  virtual std::vector<std::string> part_names() const { return {}; }

  /// `a op b`, where it is one of the two. Empty leaves that to the library, as `multiply(a, b)` for `a * b`.
  virtual std::optional<Value> operate(Operator op, const Value& a, const Value& b) const;
  /// Whether library functions follow their jagged rules for it.
  virtual bool is_jagged() const { return false; }
  /// The dtype that it stands for, as `float` does for f64.
  virtual std::optional<DType> as_dtype() const { return {}; }

  /// How many references to `scope` would be dropped if this object were destroyed. It serves to find cycles.
  virtual int references_to(const Scope& /*scope*/) const { return 0; }

  Serial serial() const { return serial_; }
  /// What `is` compares. Several Objects may wrap the same object of Python's.
  virtual const void* identity() const { return this; }

 private:
  Serial serial_;
};

/// Later than every object made so far.
Serial next_serial();

template <class T, class... Args>
Value make(Args&&... args) {
  return std::make_shared<T>(std::forward<Args>(args)...);
}

/// A few words for a message: "3", "a list", "f32[2, 3]".
std::string summary(const Value& value);

Value ellipsis_value();
Value list_of(Values items);
Value tuple_of(Values items);
Value dict_of(const std::vector<std::pair<Value, Value>>& entries);
Values values_of(const Tensors& tensors);

}  // namespace tfc::script
