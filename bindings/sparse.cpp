// Sparse matrices, the solvers that suit them, and the search for neighbours that often gives their pattern.

#include "bindings/groups.h"
#include "bindings/jagged_value.h"
#include "bindings/sparse_value.h"
#include "tfc/iterative.h"
#include "tfc/spatial.h"

namespace tfc::script {
namespace {

linalg::LinearMap linear_map_of(const Value& value) {
  if (value.is_none()) return {};
  if (value.as<SparseValue>()) return sparse_of(value);
  if (value.is_callable()) return [value](const Tensor& x) { return value({x}).tensor(); };
  return value.tensor();
}

template <auto solver>
Tensor call_iterative(const Value& a, const Tensor& b, const OptionalTensor& x0, const Tensor& rtol,
                      const OptionalTensor& max_steps, const Value& precondition, bool check) {
  return solver(linear_map_of(a), b, {x0, rtol, max_steps, linear_map_of(precondition), check});
}

const Binding sparse_functions[] = {
    {"csr(values, columns, offsets, shape)",
     "A sparse matrix whose row r has the values and columns at offsets[r]:offsets[r + 1].",
     [](const Tensor& values, const Tensor& columns, const Tensor& offsets, const Shape& shape) {
       return sparse::csr(values, columns, offsets, shape);
     }},
    {"from_entries(rows, columns, values, shape)", "A sparse matrix from entries in any order. Repeats add up.",
     [](const Tensor& rows, const Tensor& columns, const Tensor& values, const Shape& shape) {
       return sparse::from_entries(rows, columns, values, shape);
     }},
};

const Binding iterative_solvers[] = {
    {"cg(a, b, x0=None, rtol=1e-5, max_steps=None, precondition=None, check=True)",
     "Solves a @ x == b by conjugate gradients, for a positive definite matrix, sparse matrix or function.",
     call_iterative<linalg::cg>},
    {"bicgstab(a, b, x0=None, rtol=1e-5, max_steps=None, precondition=None, check=True)",
     "Solves a @ x == b by BiCGSTAB, for any square matrix, sparse matrix or function.",
     call_iterative<linalg::bicgstab>},
};

const Binding spatial_functions[] = {
    {"neighbours(points, radius, box=None)",
     "For each point, the indices of the others within radius, as a jagged tensor. A box makes space periodic.",
     [](const Tensor& points, const Tensor& radius, const OptionalTensor& box) {
       return spatial::neighbours(points, radius, {box});
     }},
};

}  // namespace

void add_sparse(Library& library) {
  library.add_namespace("sparse", sparse_functions);
  library.add_namespace("linalg", iterative_solvers);
  library.add_namespace("spatial", spatial_functions);
}

}  // namespace tfc::script
