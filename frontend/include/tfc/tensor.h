#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tfc/device.h"
#include "tfc/dtype.h"
#include "tfc/error.h"
#include "tfc/handle.h"

namespace tfc {

class Dim;
class Index;
class Indices;
class IndexedTensor;
class Variable;

namespace detail {
struct TensorState;
struct Access;
}  // namespace detail

template <class T>
concept Number = std::is_arithmetic_v<T>;
/// What a tensor's elements can be read as.
template <class T>
concept Element = Number<T> || ComplexNumber<T>;

/// f32, or f64 once that is set. It is the dtype of a plain float that meets no tensor, of `sqrt` or `exp` of integers,
/// and of `zeros`, `randn` and their like. It holds for the whole process, and is part of every trace's signature.
DType default_float();
void set_default_float(DType dtype, Location where = Location::current());

/// A value: data outside `jit`, a node of the trace inside. Copies are cheap, and nothing changes one.
///
/// A plain number is a Tensor too. It is "weak": it keeps 64 bits until it meets a tensor, and then takes that type.
class Tensor {
 public:
  /// Undefined, as for an optional argument that is left out.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  ~Tensor() = default;
  /// Only a tensor with a name can be assigned. To a temporary, as in `x.T()[0] = y`, that would have no effect.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;

  template <Number T>
  Tensor(T number) {
    if constexpr (std::is_same_v<T, bool>) {
      set_number(bool_, number);
    } else if constexpr (std::is_same_v<T, float>) {
      set_number(number);
    } else if constexpr (std::is_floating_point_v<T>) {
      set_number(static_cast<double>(number));
    } else {
      const bool exceeds_i64 = std::is_unsigned_v<T> && static_cast<int64_t>(number) < 0;
      set_number(exceeds_i64 ? u64 : i64, static_cast<uint64_t>(number));
    }
  }

  template <ComplexNumber T>
  Tensor(const T& number) {
    set_number(static_cast<double>(number.real()), static_cast<double>(number.imag()));
  }

  bool defined() const { return static_cast<bool>(state_); }
  /// Whether its value is unknown until the compiled function runs.
  bool is_traced() const;
  /// Whether it is a plain number that the host knows now.
  bool is_number() const;
  bool is_weak() const;
  /// Whether one is a copy of the other. Tensors that are merely equal are not.
  bool is(const Tensor& other) const { return state_.get() == other.state_.get(); }

  DType dtype() const;
  int rank() const;
  Device device() const;
  /// A negative axis counts from the end. Inside `jit`, sizes are symbolic.
  Dim size(int axis, Location where = Location::current()) const;
  std::vector<Dim> shape() const;
  Dim numel() const;
  /// The sizes as integers. An error while they are symbolic.
  std::vector<int64_t> sizes(Location where = Location::current()) const;

  Tensor astype(DType dtype, Location where = Location::current()) const;
  Tensor to(Device device, Location where = Location::current()) const;
  /// All axes reversed.
  Tensor T(Location where = Location::current()) const;

  /// NumPy's indexing: `x[i]`, `x[{i, j}]`, `x[{slice(1, none), newaxis}]`, `x[mask]`. Assigning to it rebinds `x`.
  Tensor operator[](const Indices& indices) const&;
  IndexedTensor operator[](const Indices& indices) &;

  /// The only element, converted. These wait for the device.
  template <Element T>
  T item(Location where = Location::current()) const {
    T value;
    read(dtype_of<T>(), &value, 1, where);
    return value;
  }
  /// The elements in row-major order, converted.
  template <Element T>
  std::vector<T> to_vector(Location where = Location::current()) const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> values(count(where));
    read(dtype_of<T>(), values.data(), static_cast<int64_t>(values.size()), where);
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }
  /// Writes exactly `count` elements of type `as` to host memory.
  void read(DType as, void* to, int64_t count, Location where = Location::current()) const;

 private:
  friend struct detail::Access;

  void set_number(DType dtype, uint64_t bits);
  void set_number(float value);
  void set_number(double value);
  void set_number(double real, double imaginary);
  int64_t count(Location where) const;

  detail::Handle<const detail::TensorState> state_;
};

using Tensors = std::vector<Tensor>;

/// A size: an integer, or inside `jit` an expression of the arguments' sizes. Any integer scalar can serve as one.
/// It never converts to a C++ integer by itself; see `static_size`.
class Dim : public Tensor {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T size) : Tensor(static_cast<int64_t>(size)) {}
  Dim(Tensor size) : Tensor(std::move(size)) {}
};

using Shape = std::vector<Dim>;

/// A plain number, known now or at run time.
using Scalar = Tensor;

/// What functions and operators take: a tensor, variable or number, with the place where the user wrote it.
class Operand : public Tensor {
 public:
  Operand(Tensor tensor, Location where = Location::current()) : Tensor(std::move(tensor)), where(where) {}
  template <Element T>
  Operand(T number, Location where = Location::current()) : Tensor(number), where(where) {}
  Operand(const Variable& variable, Location where = Location::current());

  Location where;
};

/// `start:stop:step`, where `none` leaves one out. The bounds may be run-time values.
struct Slice {
  Tensor start{};
  Tensor stop{};
  int64_t step = 1;
};
inline const Tensor none;
inline Slice slice(Tensor start = {}, Tensor stop = {}, int64_t step = 1) {
  return {std::move(start), std::move(stop), step};
}

inline constexpr struct NewAxis {
} newaxis;
inline constexpr struct Ellipsis {
} ellipsis;

/// One entry between the brackets.
class Index {
 public:
  enum class Kind : uint8_t { tensor, slice, newaxis, ellipsis };

  Index(Tensor tensor) : kind(Kind::tensor), tensor(std::move(tensor)) {}
  template <std::integral T>
  Index(T position) : Index(Tensor(position)) {}
  Index(const Variable& variable);
  Index(Slice slice) : kind(Kind::slice), slice(std::move(slice)) {}
  Index(NewAxis) : kind(Kind::newaxis) {}
  Index(Ellipsis) : kind(Kind::ellipsis) {}

  Kind kind;
  Tensor tensor{};
  Slice slice{};
};

/// All that stands between the brackets.
class Indices {
 public:
  template <std::convertible_to<Index> T>
  Indices(const T& index, Location where = Location::current()) : entries{Index(index)}, where(where) {}
  Indices(std::initializer_list<Index> entries, Location where = Location::current())
      : entries(entries), where(where) {}
  Indices(std::vector<Index> entries, Location where = Location::current())
      : entries(std::move(entries)), where(where) {}

  std::vector<Index> entries;
  Location where;
};

/// A copy of `x` with `x[indices]` replaced by `values`, which broadcast.
Tensor with_set(const Tensor& x, const Indices& indices, const Tensor& values);

/// The value of `x[indices]`, which can also be assigned to where it stands.
class IndexedTensor : public Tensor {
 public:
  IndexedTensor(Tensor& whole, const Indices& indices);
  IndexedTensor(const IndexedTensor&) = default;
  ~IndexedTensor() = default;

  // NOLINTBEGIN(misc-unconventional-assign-operator): `x[i] = v` is a statement.
  void operator=(const Tensor& values) &&;
  void operator=(const IndexedTensor& values) && { std::move(*this) = static_cast<const Tensor&>(values); }
  /// Once it has a name it is a plain value.
  void operator=(const Tensor& value) & { Tensor::operator=(value); }
  // NOLINTEND(misc-unconventional-assign-operator)

  using Tensor::operator[];
  /// `x[i][j] = v` rebinds `x` too.
  IndexedTensor operator[](const Indices& indices) &&;

 private:
  Tensor* whole_;
  IndexedTensor* outer_ = nullptr;  ///< `x[i]`, if this is `x[i][j]`. It lives until the end of the statement.
  Indices indices_;
};

namespace detail {
/// Outside `jit`, writes those entries where they lie if nothing else refers to the tensor, and tells whether it did.
bool set_in_place(Tensor& x, const Indices& indices, const Tensor& values);
}  // namespace detail

/// As NumPy prints it, or the type of a traced value.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& stream, const Tensor& x);
/// "f32[128, 64]", with the sizes of this call where they are symbolic.
std::string describe(const Tensor& x);

}  // namespace tfc
