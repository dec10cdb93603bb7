#include "tfc/sort.h"

#include "bindings/groups.h"
#include "bindings/jagged_rules.h"

namespace tfc::script {
namespace {

/// A tuple of the two tensors, or the first alone if the second is undefined.
Value one_or_both(const std::pair<Tensor, Tensor>& pair) {
  return pair.second.defined() ? tuple_of({pair.first, pair.second}) : Value(pair.first);
}

Jagged sort_rows(const Jagged& x, int axis, bool descending, bool /*stable*/) {
  return tfc::sort(x, {axis, descending});
}
Jagged argsort_rows(const Jagged& x, int axis, bool descending, bool /*stable*/) {
  return argsort(x, {axis, descending});
}

const Binding sort_functions[] = {
    {"sort(x, axis=-1, descending=False, *, stable=True)",
     "Sorts along an axis, with NaN as the largest value. It is always stable.",
     [](const Tensor& x, int axis, bool descending, bool /*stable*/) { return tfc::sort(x, {axis, descending}); },
     along_any_axes<sort_rows>},
    {"argsort(x, axis=-1, descending=False, *, stable=True)", "The positions that sort x. It is always stable.",
     [](const Tensor& x, int axis, bool descending, bool /*stable*/) { return argsort(x, {axis, descending}); },
     along_any_axes<argsort_rows>},
    {"topk(x, k, axis=-1, largest=True) -> tuple[Tensor, Tensor]",
     "The best k values, best first, and their positions.",
     [](const Tensor& x, const Tensor& k, int axis, bool largest) { return one_or_both(topk(x, k, {axis, largest})); }},
    {"unique(x)", "The distinct values, ascending.", unary<unique>},
    {"unique_all(x, *, equal_nan=True) -> tuple[Tensor, Tensor, Tensor, Tensor]",
     "The distinct values, where each first occurs, each element's place among them, and their counts.",
     [](const Tensor& x, bool equal_nan) { return tuple_of(values_of(leaves_of(unique_with(x, {equal_nan})))); }},
    {"unique_values(x)", "The distinct values, ascending, with each NaN as one of its own.", unary<unique_values>},
    {"unique_counts(x) -> tuple[Tensor, Tensor]", "unique_values, and how often each occurs.",
     [](const Tensor& x) { return one_or_both(unique_counts(x)); }},
    {"unique_inverse(x) -> tuple[Tensor, Tensor]", "unique_values, and each element's place among them.",
     [](const Tensor& x) { return one_or_both(unique_inverse(x)); }},
    {"radix_sort(keys, values=None, bits_per_pass=None, max_bits=None)",
     "A stable sort. Gives keys, or (keys, values).",
     [](const Tensor& keys, const OptionalTensor& values, std::optional<int> bits_per_pass,
        std::optional<int> max_bits) {
       const RadixSortOptions options{bits_per_pass, max_bits};
       return one_or_both(radix_sort(keys, values, options));
     }},
    {"bitonic_sort(keys, values=None)", "A sorting network, which is not stable. Gives keys, or (keys, values).",
     [](const Tensor& keys, const OptionalTensor& values) { return one_or_both(bitonic_sort(keys, values)); }},
};

}  // namespace

void add_sorting(Library& library) { library.add("sorting", sort_functions); }

}  // namespace tfc::script
