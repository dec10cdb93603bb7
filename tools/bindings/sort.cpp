#include "tfc/sort.h"

#include "tools/bindings/library.h"

namespace tfc::script {
namespace {

Value keys_or_both(const std::pair<Tensor, Tensor>& sorted) {
  return sorted.second.defined() ? tuple_of({sorted.first, sorted.second}) : Value(sorted.first);
}

const Binding sort_functions[] = {
    {"sort(x, axis=-1, descending=False)", "A stable sort along an axis, in which NaN is the largest value.",
     [](Args a) -> Value { return tfc::sort(a[0].tensor(), {a[1].small_integer(), a[2].truth()}); }},
    {"argsort(x, axis=-1, descending=False)", "The positions that sort x stably.",
     [](Args a) -> Value { return argsort(a[0].tensor(), {a[1].small_integer(), a[2].truth()}); }},
    {"topk(x, k, axis=-1, largest=True)", "The best k values, best first, and their positions.",
     [](Args a) -> Value {
       return keys_or_both(topk(a[0].tensor(), a[1].tensor(), {a[2].small_integer(), a[3].truth()}));
     }},
    {"unique(x)", "The distinct values, ascending.", unary<unique>},
    {"unique_all(x)",
     "The distinct values, where each first occurs, each element's place among them, and their counts.",
     [](Args a) -> Value { return tuple_of(values_of(leaves_of(unique_all(a[0].tensor())))); }},
    {"radix_sort(keys, values=None, bits_per_pass=None, max_bits=None)",
     "A stable sort. Gives keys, or (keys, values).",
     [](Args a) -> Value {
       const RadixSortOptions options{a[2].optional_integer(), a[3].optional_integer()};
       return keys_or_both(radix_sort(a[0].tensor(), a[1].optional_tensor(), options));
     }},
    {"bitonic_sort(keys, values=None)", "A sorting network, which is not stable. Gives keys, or (keys, values).",
     [](Args a) -> Value { return keys_or_both(bitonic_sort(a[0].tensor(), a[1].optional_tensor())); }},
};

}  // namespace

void add_sorting(Library& library) { library.add("sorting", sort_functions); }

}  // namespace tfc::script
