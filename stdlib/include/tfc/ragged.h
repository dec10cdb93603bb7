#pragma once

// A batch of vectors, or of matrices, of unequal shapes in one buffer. Work on a batch takes one launch, however many
// members it has, and is split by elements. It has no gradient.

#include <functional>

#include "tfc/function_ref.h"
#include "tfc/variable.h"

namespace tfc {

/// One member of a batch, as a function that is mapped over a batch sees it. A vector is a single row.
struct RaggedMember {
  Tensor rows;
  Tensor columns;
  std::function<Tensor(const Tensor& i, const Tensor& j)> at;

  Tensor operator()(const Tensor& i, const Tensor& j) const { return at(i, j); }
  Tensor operator()(const Tensor& j) const { return at(0, j); }
};

namespace detail {

/// Where a batch's members lie. The tables are i64, and have been checked against a buffer of `capacity` elements.
struct RaggedLayout {
  int rank = 1;
  bool packed = false;  ///< The members fill the buffer, in order and row-major.
  Tensor starts{};
  Tensor rows{};
  Tensor columns{};
  Tensor row_strides{};
  Tensor column_strides{};   ///< Undefined if all are 1.
  Tensor elements_before{};  ///< For each member, and then for all.
  Tensor rows_before{};
  Tensor element_count{};  ///< This and the next two are numbers that the host knows.
  Tensor row_count{};
  Tensor capacity{};

  template <class F>
  void fields(F&& f) {
    f(rank);
    f(packed);
    for (Tensor* table : {&starts, &rows, &columns, &row_strides, &column_strides, &elements_before, &rows_before,
                          &element_count, &row_count, &capacity})
      f(*table);
  }
};

}  // namespace detail

/// It passes through `jit` as a nest.
class Ragged {
 public:
  Ragged() = default;
  Ragged(Tensor buffer, detail::RaggedLayout layout) : data_(std::move(buffer)), layout_(std::move(layout)) {}
  Ragged(const Variable& buffer, detail::RaggedLayout layout) : cell_(buffer), layout_(std::move(layout)) {}

  /// How many members there are.
  Dim size() const { return layout_.starts.size(0); }
  /// Of each member: 1 or 2.
  int rank() const { return layout_.rank; }
  DType dtype() const { return cell_ ? cell_->dtype() : data_.dtype(); }
  Tensor buffer() const { return cell_ ? cell_->value() : data_; }
  Tensor starts() const { return layout_.starts; }
  /// i64[size, rank]
  Tensor shapes() const;
  Tensor strides() const;

  /// Member k.
  Tensor operator[](const Operand& k) const;
  /// These members, as a view of the same buffer.
  Ragged select(const Operand& members) const;
  /// For use inside a mapped function, or any kernel.
  RaggedMember member(const Operand& k) const;

  // These need a buffer that is a variable. Members that overlap get one of the values written to them.
  void set(const Operand& k, const Tensor& values) const;
  void assign(const Ragged& values, Location where = Location::current()) const;

  const detail::RaggedLayout& layout() const { return layout_; }
  /// The variable that holds the buffer, if one does.
  const std::optional<Variable>& cell() const { return cell_; }
  /// What it holds now. Later assignments do not change the result.
  Ragged value() const { return {buffer(), layout_}; }

  template <class F>
  void fields(F&& f) {
    f(data_);
    f(cell_);
    f(layout_);
  }

 private:
  Tensor data_;
  std::optional<Variable> cell_;
  detail::RaggedLayout layout_;
};

/// Packs copies of vectors, or of matrices.
Ragged ragged(const Tensors& members, Location where = Location::current());

/// A view of a vector. `shapes` is [members, rank], or [members] for vectors. `strides` counts elements, and has the
/// same form, or holds just the row strides, or is `none` for row-major members. A member that does not fit is an
/// error.
Ragged ragged(const Tensor& buffer, const Tensor& starts, const Tensor& shapes, const Tensor& strides = {},
              Location where = Location::current());
Ragged ragged(const Variable& buffer, const Tensor& starts, const Tensor& shapes, const Tensor& strides = {},
              Location where = Location::current());

/// The same batch in a new variable, so that it can be assigned.
Ragged variable(const Ragged& initial);

/// Gives the result for column j of a row, from the element there.
using ElementFunction = std::function<Tensor(const Tensor& j, const Tensor& element)>;
/// For row i of member k: does the work that is the same along that row, and gives the function for its elements.
using RowFunction = FunctionRef<ElementFunction(const Tensor& k, const Tensor& i)>;

struct RaggedMapOptions {
  /// Whether member k suits the function. One that does not is skipped, and raises `misfit`, where "{}" stands for k.
  std::function<Tensor(const Tensor& k)> fits{};
  std::string misfit = "member {} does not fit";
  /// A promise that the function reads nothing out of range for a member that fits.
  bool unchecked = false;
};

/// A batch of x's shapes and dtype that holds f's results.
Ragged ragged_map(const Ragged& x, RowFunction f, const RaggedMapOptions& options = {},
                  Location where = Location::current());
/// For each member, the vector of the sums of f's results along its rows.
Ragged ragged_row_sums(const Ragged& x, RowFunction f, const RaggedMapOptions& options = {},
                       Location where = Location::current());

}  // namespace tfc
