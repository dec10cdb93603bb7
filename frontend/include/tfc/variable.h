#pragma once

#include "tfc/elementwise.h"

namespace tfc {

class IndexedVariable;

namespace detail {
struct Cell;
}

/// A cell that compiled functions capture, read and assign in place. Copies refer to the same cell. One that is made
/// inside a function is local to it, and one made inside a kernel or `tabulate` is local to the thread.
class Variable {
 public:
  Variable() = default;

  bool defined() const { return static_cast<bool>(cell_); }
  /// What it holds now. Later assignments do not change the result.
  Tensor value(Location where = Location::current()) const;
  operator Tensor() const { return value({}); }

  /// The sizes may change, but not the rank or dtype. A plain number fills it.
  void assign(const Operand& value) const;

  DType dtype() const;
  int rank() const;
  Dim size(int axis, Location where = Location::current()) const;
  Shape shape() const;

  /// Reads, or with `= values` writes, those entries. In a kernel these are loads and stores.
  IndexedVariable operator[](const Indices& indices) const;
  void set(const Indices& indices, const Tensor& values) const;

  /// The same for every copy of this variable.
  const void* identity() const { return cell_.get(); }

 private:
  friend struct detail::Access;
  detail::Handle<detail::Cell> cell_;
};

Variable variable(const Operand& initial);

/// The value of `variable[indices]`, which can also be assigned to where it stands.
class IndexedVariable : public Tensor {
 public:
  IndexedVariable(Tensor value, Variable whole, Indices indices)
      : Tensor(std::move(value)), whole_(std::move(whole)), indices_(std::move(indices)) {}
  IndexedVariable(const IndexedVariable&) = default;
  ~IndexedVariable() = default;

  // NOLINTBEGIN(misc-unconventional-assign-operator): `v[i] = x` is a statement.
  void operator=(Tensor values) &&;
  void operator=(const IndexedVariable& values) && { std::move(*this) = Tensor(values); }
  /// Once it has a name it is a plain value.
  void operator=(const Tensor& value) & { Tensor::operator=(value); }
  // NOLINTEND(misc-unconventional-assign-operator)

  using Tensor::operator[];
  /// `v[i][j] = x` writes to `v` too.
  IndexedVariable operator[](const Indices& indices) &&;

 private:
  Variable whole_;
  /// `v[a]`, if this is `v[a][j]` and no one subscript says the same. It lives until the end of the statement.
  IndexedVariable* outer_ = nullptr;
  Indices indices_;
};

// `v += x`, `v[i] += x` and `x[i] += y`. None is atomic.
#define TFC_UPDATE(assignment, name)                                                                               \
  inline void operator assignment(const Variable& v, const Operand& x) { v.assign(name(Operand(v, x.where), x)); } \
  inline void operator assignment(IndexedVariable&& entries, const Operand& x) {                                   \
    const Tensor updated = name(Operand(entries, x.where), x);                                                     \
    std::move(entries) = updated;                                                                                  \
  }                                                                                                                \
  inline void operator assignment(IndexedTensor&& entries, const Operand& x) {                                     \
    const Tensor updated = name(Operand(entries, x.where), x);                                                     \
    std::move(entries) = updated;                                                                                  \
  }
TFC_UPDATE(+=, add)
TFC_UPDATE(-=, subtract)
TFC_UPDATE(*=, multiply)
TFC_UPDATE(/=, divide)
TFC_UPDATE(&=, bitwise_and)
TFC_UPDATE(|=, bitwise_or)
#undef TFC_UPDATE

/// A slot that all copies of a variable share, and that is empty at first. Use it where a type that wraps a variable
/// has host data on which all wrappers of that variable must agree. There is only one slot, and `Parameter` keeps in it
/// whether it is frozen, so leave it alone in a variable that may become a parameter. Access is not synchronised.
std::shared_ptr<void>& attachment_of(const Variable& variable);

}  // namespace tfc
