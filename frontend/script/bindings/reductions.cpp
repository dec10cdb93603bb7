#include <algorithm>

#include "frontend/script/bindings/groups.h"
#include "frontend/script/operators.h"
#include "tfc/elementwise.h"
#include "tfc/reductions.h"

namespace tfc::script {
namespace {

// Python's sum, min, max, any and all share their names with the reductions. They apply to a list with no axis given.

using Reduction = Tensor (*)(const Operand&, const ReduceOptions&);

template <Reduction F>
Value reduced(Args a) {
  return F(a[0].tensor(), {a[1].axes(), a[2].truth(), a.size() > 3 ? a[3].optional_dtype() : std::nullopt});
}

/// The items, if `x` is something for Python's function of the same name.
std::optional<Values> python_items(const Value& x, const Value& axis) {
  if (!x.object() || x.is_tensor() || !axis.is_none()) return {};
  return x.items();
}

template <Reduction F, Operator Op, int Identity>
Value folded(Args a) {
  const std::optional<Values> items = python_items(a[0], a[1]);
  if (!items || !a[3].is_none() || std::ranges::any_of(*items, &Value::is_sequence)) return reduced<F>(a);
  Value total = Identity;
  for (const Value& item : *items) total = apply(Op, total, item);
  return total;
}

template <Reduction F, bool Decisive>
Value quantified(Args a) {
  const std::optional<Values> items = python_items(a[0], a[1]);
  if (!items || std::ranges::any_of(*items, &Value::is_traced)) return reduced<F>(a);
  return std::ranges::any_of(*items, [](const Value& item) { return item.truth() == Decisive; }) == Decisive;
}

template <Reduction F, Tensor (*Pairwise)(const Operand&, const Operand&), Operator Better>
Value extreme(Args a) {
  const Value &others = a[1], &axis = a[2], &key = a[4];
  std::optional<Values> items = others.truth() ? others.items() : python_items(a[0], axis);
  if (!items) return F(a[0].tensor(), {axis.axes(), a[3].truth()});
  if (others.truth()) items->insert(items->begin(), a[0]);
  if (!axis.is_none()) fail("an axis goes with one tensor, but got {} values", items->size());
  if (items->empty()) fail("an empty list has no smallest or largest item");

  Value best = items->front(), best_key = key.is_none() ? best : key({best});
  for (const Value& item : std::span(*items).subspan(1)) {
    const Value item_key = key.is_none() ? item : key({item});
    if (key.is_none() && (best.is_tensor() || item.is_tensor())) {
      best = best_key = Pairwise(best.tensor(), item.tensor());
    } else if (apply(Better, item_key, best_key).truth() || (item_key.is_number() && !are_equal(item_key, item_key))) {
      best = item;
      best_key = item_key;
    }
  }
  return best;
}

template <Tensor (*F)(const Operand&, const VarianceOptions&)>
Value spread(Args a) {
  return F(a[0].tensor(), {a[1].axes(), a[2].truth(), a[3].real()});
}

template <Tensor (*F)(const Operand&, const CumulativeOptions&)>
Value cumulative(Args a) {
  return F(a[0].tensor(), {a[1].optional_integer(), a[2].optional_dtype(), a[3].truth(), a[4].truth()});
}

/// Calls `reduce` or `scan` on one tensor, or with a list of identities on a tuple of them.
Value with_combiner(Args a, FunctionRef<Tensors(const Tensors&, const Tensors&, TupleCombiner)> run) {
  const bool several = a[1].is_sequence();
  const auto packed = [&](const Tensors& parts) { return several ? tuple_of(values_of(parts)) : parts[0]; };
  const auto unpacked = [&](const Value& value) { return several ? value.tensors() : Tensors{value.tensor()}; };
  const auto combine = [&](const Tensors& earlier, const Tensors& later) {
    return unpacked(a[2]({packed(earlier), packed(later)}));
  };
  return packed(run(unpacked(a[0]), unpacked(a[1]), combine));
}

Value call_reduce(Args a) {
  const FoldOptions options{a[3].small_integer(), a[4].optional_tensor(), a[5].optional_tensor(), a[6].truth(),
                            a[7].optional_tensor()};
  return with_combiner(a, [&](const Tensors& x, const Tensors& identity, TupleCombiner combine) {
    return reduce(x, identity, combine, options);
  });
}

Value call_scan(Args a) {
  const ScanOptions options{a[3].small_integer(), a[4].truth(), a[5].optional_tensor()};
  return with_combiner(a, [&](const Tensors& x, const Tensors& identity, TupleCombiner combine) {
    return scan(x, identity, combine, options);
  });
}

const Binding reductions_functions[] = {
    {"sum(x, *, axis=None, keepdims=False, dtype=None)", "The sum over these axes, or all; or of a list's items.",
     folded<sum, Operator::add, 0>},
    {"prod(x, *, axis=None, keepdims=False, dtype=None)", "The product over these axes, or all; or of a list's items.",
     folded<prod, Operator::multiply, 1>},
    {"mean(x, *, axis=None, keepdims=False, dtype=None)", "The mean over these axes, or all.", reduced<mean>},
    {"min(x, *others, axis=None, keepdims=False, key=None)",
     "The smallest over these axes, of a list, or elementwise of several.", extreme<min, minimum, Operator::less>},
    {"max(x, *others, axis=None, keepdims=False, key=None)",
     "The largest over these axes, of a list, or elementwise of several.", extreme<max, maximum, Operator::greater>},
    {"argmin(x, *, axis=None, keepdims=False)", "The position of the first smallest element, or first NaN.",
     reduced<argmin>},
    {"argmax(x, *, axis=None, keepdims=False)", "The position of the first largest element, or first NaN.",
     reduced<argmax>},
    {"any(x, *, axis=None, keepdims=False)", "Whether some element is true.", quantified<any, true>},
    {"all(x, *, axis=None, keepdims=False)", "Whether every element is true.", quantified<all, false>},
    {"var(x, *, axis=None, keepdims=False, correction=0)", "The variance; a correction of 1 gives the sample variance.",
     spread<var>},
    {"std(x, *, axis=None, keepdims=False, correction=0)", "The standard deviation.", spread<stddev>},
    {"norm(x, *, axis=None, keepdims=False, ord=2)", "The vector norm over these axes, or all.",
     [](Args a) -> Value { return norm(a[0].tensor(), {a[1].axes(), a[2].truth(), a[3].real()}); }},
    {"cumsum(x, *, axis=None, dtype=None, reverse=False, exclusive=False)",
     "Running sums along an axis, or the flattened tensor.", cumulative<cumsum>},
    {"cumprod(x, *, axis=None, dtype=None, reverse=False, exclusive=False)",
     "Running products along an axis, or the flattened tensor.", cumulative<cumprod>},
    {"reduce(x, identity, combine, *, axis=-1, begin=None, end=None, commutative=False, offsets=None)",
     "Folds an axis, or ranges of it, or the segments between ascending offsets, with an associative function. x and "
     "identity may be tuples.",
     call_reduce},
    {"scan(x, identity, combine, *, axis=-1, reverse=False, begin=None)",
     "Running results of an associative function. x and identity may be tuples.", call_scan},
    {"matmul(a, b, *, allow_tf32=False, dtype=None)", "a @ b, perhaps in a wider dtype. Leading axes broadcast.",
     [](Args a) -> Value { return matmul(a[0].tensor(), a[1].tensor(), {a[2].truth(), a[3].optional_dtype()}); }},
    {"outer(a, b)", "The products of all pairs of elements.", binary<outer>},
    {"vecdot(a, b)", "The dot product along the last axis.", binary<vecdot>},
    {"result_type(*operands)", "The dtype that an elementwise op on all of these has.",
     [](Args a) -> Value { return result_type(a[0].tensors()); }},
};

}  // namespace

void add_reductions(Library& library) { library.add("reductions", reductions_functions); }

}  // namespace tfc::script
