#include <algorithm>

#include "bindings/groups.h"
#include "bindings/jagged_rules.h"
#include "frontend/script/values/operators.h"
#include "tfc/elementwise.h"
#include "tfc/matrices.h"
#include "tfc/numeric.h"
#include "tfc/reductions.h"

namespace tfc::script {
namespace {

// Python's sum, min, max, any and all share their names with the reductions. Python's meaning applies when the argument
// is no tensor, and no axis is given.

using Reduction = Tensor (*)(const Operand&, const ReduceOptions&);

/// The arguments are (x, axis, keepdims), and for some functions a dtype.
template <Reduction F>
Value reduced(Args a) {
  return F(a[0].tensor(), {a[1].axes(), a[2].truth(), a.size() > 3 ? a[3].optional_dtype() : std::nullopt});
}

/// The items, if `x` is something for Python's function of the same name.
std::optional<Values> python_items(const Value& x, const Value& axis) {
  if (!x.object() || x.is_tensor() || !axis.is_none()) return {};
  return x.items();
}

/// `sum` and `prod`. Nested lists, or a given dtype, make a list a tensor to reduce.
template <Reduction F, Operator Op, int Identity>
Value sum_or_product(Args a) {
  const std::optional<Values> items = python_items(a[0], a[1]);
  if (!items || !a[3].is_none() || std::ranges::any_of(*items, &Value::is_sequence)) return reduced<F>(a);
  Value total = Identity;
  for (const Value& item : *items) total = apply(Op, total, item);
  return total;
}

/// `any` and `all`. One item whose truth is `Decisive` makes that the result.
template <Reduction F, bool Decisive>
Value any_or_all(Args a) {
  const std::optional<Values> items = python_items(a[0], a[1]);
  if (!items || std::ranges::any_of(*items, &Value::is_traced)) return reduced<F>(a);
  return std::ranges::any_of(*items, [](const Value& item) { return item.truth() == Decisive; }) == Decisive;
}

/// `min` and `max`: a reduction of one tensor, elementwise for several, and Python's own for host values.
template <Reduction F, Tensor (*Pairwise)(const Operand&, const Operand&), Operator Better>
Value extreme(const Value& x, const Value& others, const Value& axis, bool keepdims, const Value& key) {
  std::optional<Values> items = others.truth() ? others.items() : python_items(x, axis);
  if (!items) return F(x.tensor(), {axis.axes(), keepdims});
  if (others.truth()) items->insert(items->begin(), x);
  if (!axis.is_none()) fail("an axis goes with one tensor, but got {} values", items->size());
  if (items->empty()) fail("an empty list has no smallest or largest item");

  const auto is_nan = [](const Value& value) { return value.is_number() && !are_equal(value, value); };
  Value best = items->front();
  Value best_key = key.is_none() ? best : key({best});
  for (const Value& item : std::span(*items).subspan(1)) {
    const Value item_key = key.is_none() ? item : key({item});
    if (key.is_none() && (best.is_tensor() || item.is_tensor())) {
      best = Pairwise(best.tensor(), item.tensor());
      best_key = best;
    } else if (apply(Better, item_key, best_key).truth() || is_nan(item_key)) {  // NaN wins, as it does for tensors.
      best = item;
      best_key = item_key;
    }
  }
  return best;
}

template <Tensor (*F)(const Operand&, const VarianceOptions&)>
Tensor dispersion(const Tensor& x, const Axes& axis, bool keepdims, double correction, double ddof) {
  if (correction != 0 && ddof != 0) fail("ddof and correction mean the same, so give only one of them");
  return F(x, {axis, keepdims, correction + ddof});
}

template <Tensor (*F)(const Operand&, const CumulativeOptions&)>
Tensor cumulative(const Tensor& x, std::optional<int> axis, std::optional<DType> dtype, bool reverse, bool exclusive) {
  return F(x, {axis, dtype, reverse, exclusive});
}

/// Calls `reduce` or `scan`, whose arguments start with (x, identity, combine). If `identity` is a sequence, then x and
/// the operands of `combine` are tuples of tensors.
Value with_combiner(Args a, FunctionRef<Tensors(const Tensors&, const Tensors&, TupleCombiner)> run) {
  const bool several = a[1].is_sequence();
  const auto packed = [&](const Tensors& parts) { return several ? tuple_of(values_of(parts)) : parts[0]; };
  const auto unpacked = [&](const Value& value) { return several ? value.tensors() : Tensors{value.tensor()}; };
  const auto combine = [&](const Tensors& earlier, const Tensors& later) {
    return unpacked(a[2]({packed(earlier), packed(later)}));
  };
  return packed(run(unpacked(a[0]), unpacked(a[1]), combine));
}

/// The options are (axis, begin, end, commutative, offsets).
Value call_reduce(Args a) {
  const FoldOptions options{a[3].small_integer(), a[4].optional_tensor(), a[5].optional_tensor(), a[6].truth(),
                            a[7].optional_tensor()};
  return with_combiner(a, [&](const Tensors& x, const Tensors& identity, TupleCombiner combine) {
    return reduce(x, identity, combine, options);
  });
}

/// The options are (axis, reverse, begin).
Value call_scan(Args a) {
  const ScanOptions options{a[3].small_integer(), a[4].truth(), a[5].optional_tensor()};
  return with_combiner(a, [&](const Tensors& x, const Tensors& identity, TupleCombiner combine) {
    return scan(x, identity, combine, options);
  });
}

template <Reduction F>
Tensor extreme_along(const Tensor& x, const Axes& axis, bool keepdims) {
  return F(x, {axis, keepdims});
}

using RowReduction = Tensor (*)(const Jagged&, const ReduceOptions&);

template <RowReduction F>
Tensor reduced_rows(const Jagged& x, const Axes& axis, bool keepdims, std::optional<DType> dtype) {
  return F(x, {axis, keepdims, dtype});
}

template <RowReduction F>
Tensor extreme_of_rows(const Jagged& x, const Axes& axis, bool keepdims) {
  return F(x, {axis, keepdims});
}

Jagged cumsum_rows(const Jagged& x, std::optional<int> axis, std::optional<DType> dtype, bool reverse, bool exclusive) {
  return cumsum(x, {axis, dtype, reverse, exclusive});
}

/// The arguments are (x, others, axis, keepdims, key).
template <RowReduction F, Tensor (*Pairwise)(const Operand&, const Operand&)>
Value jagged_extreme(const Builtin& dense, Values a) {
  if (a[1].truth()) {
    const Jagged& x = first_jagged(a);
    Jagged best = lined_up(a[0], x);
    for (const Value& other : a[1].items()) best = detail::combine(Pairwise, lined_up(other, x), best);
    return jagged_value(best);
  }
  if (std::optional<Value> result = try_later_axes(dense, a)) return *result;
  return F(jagged_of(a[0]), {a[2].axes(), a[3].truth()});
}

Value jagged_matmul(const Builtin&, Values a) { return jagged_value(matmul(jagged_of(a[0]), a[1].tensor())); }

Value jagged_vecdot(const Builtin&, Values a) {
  const Jagged& x = first_jagged(a);
  const int axis = a[2].small_integer();
  if (axis != -1 && axis != x.rank() - 1) fail("vecdot of a jagged tensor needs its last axis, but got axis {}", axis);
  return jagged_value(vecdot(lined_up(a[0], x), lined_up(a[1], x)));
}

const Binding reductions_functions[] = {
    {"sum(x: TensorLike, axis: Integers | None=None, *, keepdims: bool=False, dtype: DTypeLike | None=None) -> Tensor",
     "The sum over these axes, or all; or of a list's items.", sum_or_product<sum, Operator::add, 0>,
     along_any_axes<reduced_rows<sum>>},
    {"prod(x: TensorLike, axis: Integers | None=None, *, keepdims: bool=False, dtype: DTypeLike | None=None) -> Tensor",
     "The product over these axes, or all; or of a list's items.", sum_or_product<prod, Operator::multiply, 1>,
     along_later_axes},
    {"mean(x: TensorLike, axis: Integers | None=None, *, keepdims: bool=False, dtype: DTypeLike | None=None) -> Tensor",
     "The mean over these axes, or all.", reduced<mean>, along_any_axes<reduced_rows<mean>>},
    {"min(x, *others, axis=None, keepdims=False, key=None)",
     "The smallest over these axes, of a list, or elementwise of several.", extreme<min, minimum, Operator::less>,
     jagged_extreme<min, minimum>},
    {"max(x, *others, axis=None, keepdims=False, key=None)",
     "The largest over these axes, of a list, or elementwise of several.", extreme<max, maximum, Operator::greater>,
     jagged_extreme<max, maximum>},
    {"amin(x, axis=None, keepdims=False)", "The smallest over these axes, or all. In Python it is also min.",
     extreme_along<min>, along_any_axes<extreme_of_rows<min>>},
    {"amax(x, axis=None, keepdims=False)", "The largest over these axes, or all. In Python it is also max.",
     extreme_along<max>, along_any_axes<extreme_of_rows<max>>},
    {"argmin(x: TensorLike, axis: Integers | None=None, *, keepdims: bool=False) -> Tensor",
     "The position of the first smallest element, or first NaN.", reduced<argmin>, along_later_axes},
    {"argmax(x: TensorLike, axis: Integers | None=None, *, keepdims: bool=False) -> Tensor",
     "The position of the first largest element, or first NaN.", reduced<argmax>, along_later_axes},
    {"any(x: TensorLike, axis: Integers | None=None, *, keepdims: bool=False) -> Tensor",
     "Whether some element is true.", any_or_all<any, true>, along_later_axes},
    {"all(x: TensorLike, axis: Integers | None=None, *, keepdims: bool=False) -> Tensor",
     "Whether every element is true.", any_or_all<all, false>, along_later_axes},
    {"allclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False)", "Whether isclose holds everywhere.",
     [](const Tensor& a, const Tensor& b, const Tensor& rtol, const Tensor& atol, bool equal_nan) {
       return allclose(a, b, {rtol, atol, equal_nan});
     }},
    {"array_equal(a, b, equal_nan=False)", "Whether the shapes and all elements are equal.",
     [](const Tensor& a, const Tensor& b, bool equal_nan) { return array_equal(a, b, {equal_nan}); }},
    {"var(x, axis=None, *, keepdims=False, correction=0, ddof=0)",
     "The variance; a correction, or ddof, of 1 gives the sample variance.", dispersion<var>, along_later_axes},
    {"std(x, axis=None, *, keepdims=False, correction=0, ddof=0)", "The standard deviation.", dispersion<stddev>,
     along_later_axes},
    {"norm(x, *, axis=None, keepdims=False, ord=2)", "The vector norm over these axes, or all.",
     [](const Tensor& x, const Axes& axis, bool keepdims, double ord) { return norm(x, {axis, keepdims, ord}); },
     along_later_axes},
    {"cumsum(x, axis=None, *, dtype=None, reverse=False, exclusive=False)",
     "Running sums along an axis, or the flattened tensor.", cumulative<cumsum>, along_any_axes<cumsum_rows>},
    {"cumprod(x, axis=None, *, dtype=None, reverse=False, exclusive=False)",
     "Running products along an axis, or the flattened tensor.", cumulative<cumprod>, along_later_axes},
    {"reduce(x, identity, combine: Function, *, axis: int=-1, begin: TensorLike | None=None, end: TensorLike | "
     "None=None, commutative: bool=False, offsets: TensorLike | None=None)",
     "Folds an axis, or ranges of it, or the segments between ascending offsets, with an associative function. x and "
     "identity may be tuples.",
     call_reduce},
    {"scan(x, identity, combine: Function, *, axis: int=-1, reverse: bool=False, begin: TensorLike | None=None)",
     "Running results of an associative function. x and identity may be tuples.", call_scan},
    {"matmul(a, b, *, allow_tf32=False, dtype=None)", "a @ b, perhaps in a wider dtype. Leading axes broadcast.",
     [](const Tensor& a, const Tensor& b, bool allow_tf32, std::optional<DType> dtype) {
       return matmul(a, b, {allow_tf32, dtype});
     },
     jagged_matmul},
    {"outer(a, b)", "The products of all pairs of elements.", binary<outer>},
    {"vecdot(a, b, *, axis=-1)", "The dot product along an axis.",
     [](const Tensor& a, const Tensor& b, int axis) { return vecdot_along(a, b, axis); }, jagged_vecdot},
};

}  // namespace

void add_reductions(Library& library) { library.add("reductions", reductions_functions); }

}  // namespace tfc::script
