// The Tensor handle.

#include <atomic>
#include <bit>

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/views.h"

namespace tfc {
namespace detail {

uint64_t next_serial() {
  static std::atomic<uint64_t> serial{1};
  return serial.fetch_add(1, std::memory_order_relaxed);
}

const TensorState& Access::state(const Tensor& x) {
  if (!x.state_) fail("a tensor is needed here, but got none");
  const TensorState& state = *x.state_.use();
  if (state.refusal) fail("{}", state.refusal);
  return state;
}

Tensor Access::tensor(TensorState state) {
  Tensor x;
  x.state_ = Handle(std::make_shared<const TensorState>(std::move(state)));
  return x;
}

Tensor make_number(DType dtype, Bits bits) {
  return Access::tensor({.kind = TensorState::Kind::number, .dtype = dtype, .weak = true, .number = bits});
}

Tensor make_complex_number(Bits real, Bits imaginary) {
  return Access::tensor(
      {.kind = TensorState::Kind::number, .dtype = c128, .weak = true, .number = real, .imaginary = imaginary});
}

Tensor make_tensor(rt::Array array) {
  return Access::tensor({.kind = TensorState::Kind::array, .dtype = array.dtype, .array = std::move(array)});
}

const rt::Array& array_of(const Tensor& x) {
  const TensorState& state = Access::state(x);
  if (state.kind == TensorState::Kind::traced)
    fail("a traced value has no data until its compiled function runs; return it, or use control flow of the DSL");
  if (!state.array.storage) fail("a tensor is used after it was donated");
  return state.array;
}

}  // namespace detail

using namespace detail;

void Tensor::set_number(DType dtype, uint64_t bits) { *this = make_number(dtype, bits); }
void Tensor::set_number(double value) { set_number(f64, std::bit_cast<Bits>(value)); }

void Tensor::set_number(double real, double imaginary) {
  *this = make_complex_number(std::bit_cast<Bits>(real), std::bit_cast<Bits>(imaginary));
}

void Tensor::set_number(float value) {
  const StandardFloatMode mode;  // Flush-to-zero would lose a subnormal number as it is widened.
  set_number(to_double(f32, std::bit_cast<uint32_t>(value)));
}

bool Tensor::is_traced() const { return state_ && state_->kind == TensorState::Kind::traced; }
bool Tensor::is_number() const { return state_ && state_->kind == TensorState::Kind::number; }
bool Tensor::is_weak() const { return state_ && state_->weak; }
DType Tensor::dtype() const { return Access::state(*this).dtype; }

int Tensor::rank() const {
  const TensorState& state = Access::state(*this);
  return is_traced() ? Trace::of_traced_value().type_of(state).rank() : state.array.rank();
}

Device Tensor::device() const {
  if (!is_traced() && !is_number()) return array_of(*this).driver().device();
  return is_tracing() ? Trace::current()->device() : default_device();
}

Dim Tensor::size(int axis, Location where) const {
  const CallSite at(where);
  return to_dim(sizes_of(*this)[checked_axis("size", axis, rank())]);
}

Shape Tensor::shape() const { return to_shape(sizes_of(*this)); }
Dim Tensor::numel() const { return to_dim(ir::product(sizes_of(*this))); }

std::vector<int64_t> Tensor::sizes(Location where) const {
  const CallSite at(where);
  std::vector<int64_t> values;
  for (const Size& size : sizes_of(*this)) {
    if (!size.is_constant()) fail("sizes are symbolic inside a compiled function; use `shape` or `static_size`");
    values.push_back(size.constant());
  }
  return values;
}

Tensor Tensor::astype(DType to, Location where) const {
  const CallSite at(where);
  if (element_type(*this) == ElementType{to}) return *this;
  return fused({"astype", to}, where, {*this}, [&](const Tensors& in) { return converted(in[0], {to}); });
}

Tensor Tensor::to(Device target, Location where) const {
  const CallSite at(where);
  if (is_number() || device() == target) return *this;
  if (is_traced()) fail("a compiled function runs on one device, so `to` cannot move a traced value");
  Tensor packed;
  outside_trace([&] { packed = contiguous(*this); });
  return make_tensor(array_of(packed).copy_to(rt::driver_for(target)));
}

Tensor Tensor::T(Location where) const { return transpose(Operand(*this, where)); }

int64_t Tensor::count(Location where) const {
  const CallSite at(where);
  return is_number() ? 1 : array_of(*this).numel();
}

void Tensor::read(DType as, void* to, int64_t wanted, Location where) const {
  const CallSite at(where);
  if (count(where) != wanted)
    fail("expected a tensor of {} element{}, but got {}", wanted, wanted == 1 ? "" : "s", describe(*this));
  if (is_complex(dtype()) && !is_complex(as))
    fail("{} cannot be read as {}; take its real part, or its abs", describe(*this), name_of(as));
  if (as == dtype() && !is_number()) return array_of(*this).download(to);
  // Convert on the host. A complex element is two real parts.
  std::vector<std::byte> bytes(wanted * size_of(dtype()));
  const DType from = real_of(dtype()), part = real_of(as);
  if (is_number()) {
    write_element(from, bytes.data(), 0, state_->number);
    if (is_complex(dtype())) write_element(from, bytes.data(), 1, state_->imaginary);
  } else {
    array_of(*this).download(bytes.data());
  }
  const int own_parts = is_complex(dtype()) ? 2 : 1, wanted_parts = is_complex(as) ? 2 : 1;
  for (int64_t i = 0; i < wanted; ++i) {
    for (int k = 0; k < wanted_parts; ++k) {
      const Bits bits = k < own_parts ? read_element(from, bytes.data(), i * own_parts + k) : 0;
      write_element(part, to, i * wanted_parts + k, convert(from, part, bits));
    }
  }
}

Tensor donate(Tensor x) {
  if (x.is_traced() || x.is_number()) return x;
  // A parameter may live until its caller's statement ends, and would count as another owner during the call.
  const Tensor given = std::move(x);
  return Access::tensor(
      {.kind = TensorState::Kind::array, .dtype = given.dtype(), .donated = true, .array = array_of(given)});
}

std::string describe(const Tensor& x) {
  if (!x.defined()) return "none";
  if (!x.is_weak()) return std::string(name_of(x.dtype())) + detail::describe(sizes_of(x));
  if (is_complex(x.dtype())) return "a complex number";
  if (x.dtype() == bool_) return "a bool";
  return is_float(x.dtype()) ? "a float" : "an integer";
}

}  // namespace tfc
