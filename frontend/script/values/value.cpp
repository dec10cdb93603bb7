#include "frontend/script/values/value.h"

#include <bit>
#include <climits>
#include <cmath>

#include "frontend/script/values/bounds.h"
#include "frontend/script/values/containers.h"
#include "frontend/script/values/tensor_value.h"
#include "tfc/jit.h"

namespace tfc::script {
namespace {

/// Destroys an object with bounded recursion, however deeply values nest: objects past `most_depth` are put off until
/// the outermost call. Only such a deep chain allocates, which matters since this also runs when memory has run out.
void dispose(std::shared_ptr<Object> object) {
  constexpr int most_depth = 64;
  thread_local int depth = 0;
  thread_local std::vector<std::shared_ptr<Object>>* postponed = nullptr;
  if (depth == most_depth) return postponed->push_back(std::move(object));
  if (postponed) {
    ++depth;
    object.reset();
    --depth;
    return;
  }
  std::vector<std::shared_ptr<Object>> waiting;
  postponed = &waiting;
  object.reset();
  while (!waiting.empty()) {
    const std::shared_ptr<Object> last = std::move(waiting.back());
    waiting.pop_back();
  }
  postponed = nullptr;
}

/// Also by NumPy's name, such as "float32".
std::optional<DType> dtype_named(std::string_view name) {
  constexpr std::pair<std::string_view, const char*> stems[] = {
      {"float", "f"}, {"bfloat", "bf"}, {"int", "i"}, {"uint", "u"}};
  if (name.starts_with("complex")) return parse_dtype("c" + std::string(name.substr(7)));
  for (const auto& [stem, letters] : stems)
    if (name.starts_with(stem)) return parse_dtype(letters + std::string(name.substr(stem.size())));
  return parse_dtype(name);
}

Value value_of_tensor(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  if (tensor.is_number() && !is_complex(tensor.dtype())) return to_host(tensor);
  return make<TensorValue>(tensor);
}

}  // namespace

const std::shared_ptr<Object> Value::no_object;

Value::Value(std::string text) : Value(std::make_shared<Text>(std::move(text))) {}

Value::Value(const char* text) : Value(std::string(text)) {}

Value::Value(const Tensor& tensor) : Value(value_of_tensor(tensor)) {}

Value::Value(const Variable& variable) : Value(std::make_shared<VariableValue>(variable)) {}

Value::Value(const Tensors& tensors) : Value(list_of(values_of(tensors))) {}

// Out of line, because the tables of bindings would otherwise be made mostly of these.
Value::Value(const Value& other) : kind_(other.kind_) {
  if (kind_ == Kind::object) {
    std::construct_at(&object_, other.object_);
  } else {
    words_ = other.words_;
  }
}

Value::Value(Value&& other) noexcept : kind_(other.kind_) {
  if (kind_ == Kind::object) {
    std::construct_at(&object_, std::move(other.object_));
  } else {
    words_ = other.words_;
  }
}

Value& Value::operator=(const Value& other) { return *this = Value(other); }

Value& Value::operator=(Value&& other) noexcept {
  if (this == &other) return *this;
  // `other` may be a part of the old value, so that goes last.
  const Value old = std::move(*this);
  std::destroy_at(this);
  std::construct_at(this, std::move(other));
  return *this;
}

Value::~Value() {
  if (kind_ != Kind::object) return;
  if (object_.use_count() == 1) dispose(std::move(object_));
  std::destroy_at(&object_);
}

bool Value::is_tensor() const { return as<TensorValue>() || as<VariableValue>(); }

bool Value::is_traced() const {
  if (const TensorValue* value = as<TensorValue>()) return value->tensor().is_traced();
  return as<VariableValue>() && is_tracing();
}

bool Value::is_text() const { return as<Text>() != nullptr; }

bool Value::is_sequence() const { return as<Sequence>() != nullptr; }

bool Value::is_callable() const { return object() ? object_->is_callable() : kind_ == Kind::dtype; }

bool Value::is(const Value& other) const {
  if (is_text() && other.is_text()) return text() == other.text();
  if (kind_ != other.kind_) return false;
  return kind_ == Kind::object ? object_->identity() == other.object_->identity() : words_ == other.words_;
}

bool Value::truth() const {
  if (object()) return object_->truth();
  if (kind_ == Kind::real) return real() != 0;
  if (is_integer()) return bits() != 0;
  return kind_ == Kind::dtype;
}

Integer Value::wide_integer() const {
  if (is_integer()) return bits();
  if (!is_tensor()) mismatch("an integer");
  const Tensor x = tensor();
  if (is_float(x.dtype()) || x.rank() > 0) mismatch("an integer");
  return x.is_traced() ? static_value(x) : to_host(x).bits();
}

int64_t Value::integer() const {
  const Integer number = wide_integer();
  if (number < INT64_MIN || number > INT64_MAX) mismatch("an integer of at most 64 bits");
  return static_cast<int64_t>(number);
}

int Value::small_integer() const {
  const Integer number = wide_integer();
  if (number < INT_MIN || number > INT_MAX) mismatch("an integer of at most 32 bits");
  return static_cast<int>(number);
}

std::optional<int> Value::optional_integer() const { return is_none() ? std::optional<int>() : small_integer(); }

double Value::real() const {
  if (is_integer()) return static_cast<double>(bits());
  if (kind_ == Kind::real) return std::bit_cast<double>(static_cast<uint64_t>(bits()));
  if (!is_tensor() || is_traced()) mismatch("a number that the host knows");
  return tensor().item<double>();
}

const std::string& Value::text() const { return expect<Text>("a string").text(); }

DType Value::dtype() const {
  if (kind_ == Kind::dtype) return static_cast<DType>(bits());
  if (const std::optional<DType> named = is_text() ? dtype_named(text()) : std::nullopt) return *named;
  if (const std::optional<DType> meant = object() ? object_->as_dtype() : std::nullopt) return *meant;
  mismatch("a dtype");
}

std::optional<DType> Value::optional_dtype() const { return is_none() ? std::optional<DType>() : dtype(); }

Tensor Value::tensor() const {
  if (kind_ == Kind::boolean) return bits() != 0;
  if (kind_ == Kind::real) return real();
  if (kind_ == Kind::integer) {
    const bool needs_u64 = bits() > INT64_MAX && bits() <= UINT64_MAX;
    return needs_u64 ? Tensor(static_cast<uint64_t>(bits())) : Tensor(integer());
  }
  if (const TensorValue* value = as<TensorValue>()) return value->tensor();
  if (is_sequence() || as<Range>()) return array(literal_of(*this));
  return expect<VariableValue>("a tensor or a number").tensor();
}

Tensor Value::optional_tensor() const { return is_none() ? Tensor() : tensor(); }

Tensors Value::tensors() const {
  Tensors tensors;
  for (const Value& item : expect<Sequence>("a list of tensors").items()) tensors.push_back(item.tensor());
  return tensors;
}

Variable Value::variable() const { return expect<VariableValue>("a variable").variable; }

Shape Value::shape() const {
  Shape shape;
  for (const Value& size : is_sequence() ? items() : Values{*this}) {
    if (!size.is_integer() && !size.is_tensor()) mismatch("a size or a list of sizes");
    shape.emplace_back(size.tensor());
  }
  return shape;
}

std::vector<int64_t> Value::integers() const {
  if (!is_sequence() && !as<Range>()) return {integer()};
  std::vector<int64_t> numbers;
  for (const Value& item : items()) numbers.push_back(item.integer());
  return numbers;
}

std::vector<int> Value::small_integers() const {
  std::vector<int> numbers;
  for (const int64_t number : integers()) numbers.push_back(Value(number).small_integer());
  return numbers;
}

Axes Value::axes() const { return is_none() ? Axes() : Axes(small_integers()); }

Values Value::items() const {
  if (const Sequence* sequence = as<Sequence>()) return sequence->items();
  Values items;
  if (as<Range>() || is_text()) {
    check_item_count(object_->length().integer());
    items.reserve(object_->length().integer());
  }
  each([&](const Value& item) {
    check_item_count(items.size() + 1);
    items.push_back(item);
    return true;
  });
  return items;
}

Value Value::operator()(Values arguments) const { return (*this)(Call{std::move(arguments)}); }

Value Value::operator()(const Call& call) const {
  if (!is_callable()) mismatch("a function");
  const CallDepth depth;
  // The call may rebind the name that holds this value.
  if (const std::shared_ptr<Object> function = object()) return function->call(call);
  // Calling a dtype converts to it.
  if (call.positional.size() != 1 || !call.keywords.empty()) fail("{} takes one value to convert", repr());
  const Value& x = call.positional[0];
  if (dtype() == bool_ && !x.is_traced()) return x.truth();
  return x.is_sequence() ? array(literal_of(x), dtype()) : x.tensor().astype(dtype());
}

void Value::each(FunctionRef<bool(const Value&)> visit) const {
  if (!object()) mismatch("something to iterate over");
  // The visitor may rebind the name that holds this value.
  const std::shared_ptr<Object> kept = object_;
  kept->each(visit);
}

std::string Value::type_name() const {
  constexpr const char* names[] = {"None", "bool", "int", "float", "dtype"};
  return object() ? object_->type_name() : names[static_cast<int>(kind_)];
}

std::string Value::repr() const {
  switch (kind_) {
    case Kind::none: return "None";
    case Kind::boolean: return bits() ? "True" : "False";
    case Kind::integer: return fmt::format("{}", bits());
    case Kind::dtype: return std::string(name_of(dtype()));
    case Kind::object: return object_->repr();
    case Kind::real: break;
  }
  if (std::isnan(real())) return "nan";
  const std::string digits = fmt::format("{}", real());
  return digits.find_first_of(".ei") == std::string::npos ? digits + ".0" : digits;
}

std::string Value::str() const { return is_text() ? text() : repr(); }

void Value::mismatch(std::string_view wanted) const { throw Mismatch(*this, std::string(wanted)); }

Values values_of(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }

}  // namespace tfc::script
