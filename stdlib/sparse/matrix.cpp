// Making sparse matrices, and taking them apart.

#include <fmt/core.h>

#include <cstdint>

#include "stdlib/jagged/segments.h"
#include "stdlib/sparse/row_sums.h"
#include "stdlib/support.h"
#include "tfc/files.h"
#include "tfc/sizes.h"
#include "tfc/sort.h"
#include "tfc/sparse.h"

namespace tfc::sparse {
namespace {

using namespace lib;
using tfc::describe;

void require_shape(const char* function, const Shape& shape) {
  require(shape.size() == 2, "{} needs a shape of two sizes, but got {}", function, shape.size());
}

void require_indices(const char* function, const char* name, const Tensor& indices, const Tensor& values) {
  require(values.rank() == 1, "{} needs a vector of values, but got {}", function, describe(values));
  require(indices.rank() == 1 && (indices.dtype() == i32 || indices.dtype() == i64),
          "{} needs {} as a vector of i32 or i64, but got {}", function, name, describe(indices));
  check_equal_sizes(indices.size(0), values.size(0), [&] {
    return fmt::format("{} needs as many {} as values, but got {} and {}", function, name, describe(indices),
                       describe(values));
  });
}

void check_indices(const char* name, const Tensor& indices, const Dim& size) {
  const Tensor wide = indices.astype(i64);
  check(wide >= 0 && wide < size,
        fmt::format("entry {{}} of a sparse matrix has the {} {{}}, which is out of range", name),
        {arange(wide.size(0)), wide});
}

/// A Matrix's `width`.
Tensor width_of(const Dim& columns) { return zeros({columns, 0}, u8); }

Tensor rows_of_entries(const Matrix& a) { return segment_ids(a.offsets, a.values.size(0)); }

/// The row and the column of each entry, in the matrix as its user sees it.
std::pair<Tensor, Tensor> places_of(const Matrix& a) {
  const Tensor rows = rows_of_entries(a);
  const Tensor columns = a.columns.astype(i64);
  return a.is_transposed ? std::pair(columns, rows) : std::pair(rows, columns);
}

/// The fields of a Matrix with these entries, sorted, and with those at one place added up. The indices must be in
/// range.
Tensors compress(const Tensor& rows, const Tensor& columns, const Tensor& values, const Dim& height, const Dim& width) {
  const Dim count = values.size(0);
  check(height <= INT32_MAX && width <= INT32_MAX && count <= INT32_MAX,
        "a sparse matrix that is made from entries has fewer than 2^31 rows, columns and entries");
  const Tensor places = rows.astype(i64) * width + columns.astype(i64);
  const Tensor order = argsort(places);
  const Tensor sorted = take(places, order);
  const Tensor firsts = nonzero(arange(count) == 0 || sorted != roll(sorted, 1))[0];
  const Tensor distinct = take(sorted, firsts);

  const Tensor sums = sums_of_segments(take(values, order), concat({firsts, full({1}, count, i64)}));
  const Tensor offsets = searchsorted(distinct, arange(height + 1) * width);
  return {sums, (distinct % maximum(width, 1)).astype(i32), offsets.astype(i32), width_of(width)};
}

Matrix matrix_of(const Tensors& fields, Location site) {
  return {fields[0], fields[1], fields[2], fields[3], false, site};
}

}  // namespace

Matrix csr(const Operand& values, const Tensor& columns, const Tensor& offsets, const Shape& shape) {
  const CallSite site(values.where);
  require_shape("sparse.csr", shape);
  const auto validate = [](const Tensors& in) {
    const Tensor& entries = in[0];
    const Tensor& indices = in[1];
    const Tensor& bounds = in[2];
    const Dim height = as_size(in[3]);
    const Dim width = as_size(in[4]);
    require_indices("sparse.csr", "columns", indices, entries);
    const Segments rows = segments_of(entries, bounds);
    check_equal_sizes(bounds.size(0), height + 1, [&] {
      return fmt::format("sparse.csr needs an offset more than its shape has rows, but got {}", describe(bounds));
    });
    check(bounds[0] == 0, "the offsets of a sparse matrix start at {}, and not at 0", {bounds[0]});
    check(bounds[-1] == rows.total(), "the offsets of a sparse matrix end at {}, but it has {} values",
          {bounds[-1], rows.total()});
    check_indices("column", indices, width);
    return width_of(width);
  };
  const Tensor width = fused("sparse.csr", values.where, with_sizes({values, columns, offsets}, shape), validate);
  return {values, columns, offsets, width, false, values.where};
}

Matrix from_entries(const Operand& rows, const Tensor& columns, const Tensor& values, const Shape& shape) {
  const CallSite site(rows.where);
  require_shape("sparse.from_entries", shape);
  const auto body = [](const Tensors& in) {
    const Dim height = as_size(in[3]);
    const Dim width = as_size(in[4]);
    require_indices("sparse.from_entries", "rows", in[0], in[2]);
    require_indices("sparse.from_entries", "columns", in[1], in[2]);
    check_indices("row", in[0], height);
    check_indices("column", in[1], width);
    return compress(in[0], in[1], in[2], height, width);
  };
  return matrix_of(fused_many("sparse.from_entries", rows.where, with_sizes({rows, columns, values}, shape), body),
                   rows.where);
}

Matrix load(const std::string& path, std::optional<DType> dtype, Location where) {
  const CallSite site(where);
  const MatrixFile file = load_matrix_market(path, dtype, where);
  require(file.is_sparse(), "cannot load '{}' as a sparse matrix: it holds a dense array, which `load` reads", path);
  return from_entries({file.rows, where}, file.columns, file.values, file.shape);
}

Shape Matrix::shape() const {
  const Dim height = offsets.size(0) - 1;
  return is_transposed ? Shape{width.size(0), height} : Shape{height, width.size(0)};
}

Matrix Matrix::T() const { return {values, columns, offsets, width, !is_transposed, site}; }

Matrix Matrix::to_csr() const {
  if (!is_transposed) return *this;
  const auto body = [](const Matrix& a) {
    const auto [rows, places] = places_of(a);
    return compress(rows, places, a.values, a.shape()[0], a.shape()[1]);
  };
  return matrix_of(fused_on("sparse to_csr", site, *this, body), site);
}

Matrix Matrix::with_values(const Operand& others) const {
  const CallSite at(others.where);
  const auto complaint = [&] {
    return fmt::format("with_values needs a vector like the matrix's {}, but got {}", tfc::describe(values),
                       tfc::describe(others));
  };
  if (others.rank() != 1) throw Error(complaint());
  check_equal_sizes(others.size(0), values.size(0), complaint, others.where);
  return {others, columns, offsets, width, is_transposed, site};
}

Tensor Matrix::diagonal() const {
  return fused_on("sparse diagonal", site, *this, [](const Matrix& a) {
    const Tensor kept = where(a.columns == rows_of_entries(a), a.values, zeros({}, a.dtype()));
    return Tensor(sums_of_segments(kept, a.offsets)[slice(none, a.width.size(0))]);
  })[0];
}

Tensor Matrix::to_dense() const {
  return fused_on("sparse to_dense", site, *this, [](const Matrix& a) {
    const auto [rows, places] = places_of(a);
    const char* op = a.dtype() == bool_ ? "max" : "add";
    return scatter(zeros(a.shape(), a.dtype()), Tensors{rows, places}, a.values, {.op = op, .mode = "drop"});
  })[0];
}

Matrix add(const Matrix& a, const Matrix& b, Location where) {
  const auto body = [](const std::pair<Matrix, Matrix>& both) {
    const Matrix& left = both.first;
    const Matrix& right = both.second;
    for (const int axis : {0, 1})
      check_equal_sizes(left.shape()[axis], right.shape()[axis], [&] {
        return fmt::format("a sum of sparse matrices needs equal shapes, but got {} and {}", describe(left),
                           describe(right));
      });
    const auto [left_rows, left_columns] = places_of(left);
    const auto [right_rows, right_columns] = places_of(right);
    return compress(concat({left_rows, right_rows}), concat({left_columns, right_columns}),
                    concat({left.values, right.values}), left.shape()[0], left.shape()[1]);
  };
  return matrix_of(fused_on("sparse add", where, std::pair(a, b), body), where);
}

std::string describe(const Matrix& a) {
  return "sparse " + tfc::describe(broadcast_to(zeros({}, a.dtype()), a.shape()));
}

}  // namespace tfc::sparse
