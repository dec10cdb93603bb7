#include "tfc/matrices.h"

#include "bindings/groups.h"

namespace tfc::script {

Tensor call_tensordot(const Tensor& a, const Tensor& b, const Value& axes) {
  if (!axes.is_sequence()) return tensordot(a, b, axes.small_integer());
  const Values sides = axes.items();
  if (sides.size() != 2) axes.mismatch("a count, or a pair with the axes of each operand");
  return tensordot(a, b, sides[0].small_integers(), sides[1].small_integers());
}

namespace {

const Binding matrix_functions[] = {
    {"diag(x, k=0)", "Diagonal k of a matrix, or the square matrix with a vector there.",
     [](const Tensor& x, int64_t k) { return diag(x, k); }},
    {"diagonal(x, offset=0, axis1=0, axis2=1)", "The entries [i, i + offset] of two axes, as a last axis.",
     [](const Tensor& x, int64_t offset, int axis1, int axis2) { return diagonal(x, {offset, axis1, axis2}); }},
    {"trace(x, offset=0, axis1=0, axis2=1, dtype=None)", "The sum of a diagonal.",
     [](const Tensor& x, int64_t offset, int axis1, int axis2, std::optional<DType> dtype) {
       return trace(x, {offset, axis1, axis2, dtype});
     }},
    {"dot(a, b)", "Sums products over a's last axis and b's last but one, or its only one.", binary<dot>},
    {"tensordot(a, b, axes: Integer | Sequence[Integers]=2)",
     "Sums products over so many of a's last and b's first axes, or over a pair of lists of axes.", call_tensordot},
    {"cross(a, b, *, axis=-1)", "The cross product of vectors of three entries.",
     [](const Tensor& a, const Tensor& b, int axis) { return cross(a, b, {axis}); }},
};

}  // namespace

void add_matrices(Library& library) { library.add("matrices", matrix_functions); }

}  // namespace tfc::script
