#include "frontend/script/nest.h"
#include "tools/bindings/jagged_value.h"
#include "tools/bindings/library.h"

namespace tfc::script {
namespace {

/// One vector of offsets, which may be a list of numbers, or a list of them.
Tensors levels_of(const Value& offsets) {
  const bool several = offsets.is_sequence() && offsets.truth() && !offsets.items()[0].is_number();
  return several ? offsets.tensors() : Tensors{offsets.tensor()};
}

TotalOption total_of(Args a) { return {a.back().optional_tensor()}; }

/// The nest with a jagged tensor in the place of each result that is one.
Value with_jagged_leaves(const Value& nest, const std::vector<MappedRows>& results, size_t& next) {
  if (nest.is_tensor()) {
    const MappedRows& result = results[next++];
    return result.is_jagged() ? jagged_value(result) : nest;
  }
  std::optional<Values> parts = nest.object() ? nest.object()->parts() : std::nullopt;
  if (!parts) return nest;
  for (Value& part : *parts) part = with_jagged_leaves(part, results, next);
  return nest.object()->with_parts(std::move(*parts));
}

/// Dense arguments may be nests.
Value map_rows_of(const Value& function, const Values& arguments) {
  std::vector<MappedRows> leaves;
  Values dense;
  for (const Value& argument : arguments) {
    dense.push_back(argument.as<JaggedValue>() ? Value(jagged_of(argument).values) : argument);
    for (const Tensor& leaf : flatten(dense.back()))
      leaves.push_back(argument.as<JaggedValue>() ? detail::as_rows(jagged_of(argument)) : MappedRows{leaf});
  }
  FlatCall flat(function, dense);
  const std::vector<MappedRows> results = detail::map_rows(flat, leaves, CallSite::current());
  Tensors values;
  for (const MappedRows& result : results) values.push_back(result.values);
  size_t next = 0;
  return with_jagged_leaves(flat.result_with(values), results, next);
}

const Binding jagged_functions[] = {
    {"map_rows(f, *arguments)",
     "Calls f on each row of the jagged arguments, as a dense tensor, and on each slice of the dense ones.",
     [](Args a) -> Value { return map_rows_of(a[0], a[1].items()); }},
    {"jagged(values, offsets)", "Rows of unequal length: row b is values[offsets[b]:offsets[b + 1]].",
     [](Args a) -> Value { return jagged_value(jagged(a[0].tensor(), a[1].tensor())); }},
    {"jagged_to_padded(values, offsets, max_len, pad=0)",
     "Cuts or fills each row to max_len. Lists of offsets and lengths give several levels.",
     [](Args a) -> Value { return jagged_to_padded(a[0].tensor(), levels_of(a[1]), a[2].shape(), {a[3].tensor()}); }},
    {"padded_to_jagged(dense, offsets, total=None)", "The values of the rows, with 0 past the padded length.",
     [](Args a) -> Value { return padded_to_jagged(a[0].tensor(), levels_of(a[1]), total_of(a)); }},
    {"inverse_offsets(offsets, total=None)", "Each entry's row.",
     [](Args a) -> Value { return inverse_offsets(a[0].tensor(), total_of(a)); }},
    {"offsets_from_lengths(lengths)", "0, and then the running sums.", unary<offsets_from_lengths>},
    {"jagged_jagged_bmm(a, b)", "For each row, a.T @ b.",
     [](Args a) -> Value { return jagged_jagged_bmm(jagged_of(a[0]), jagged_of(a[1])); }},
    {"select_rows(x, index, total=None)", "The rows of a jagged tensor at these positions.",
     [](Args a) -> Value { return jagged_value(select_rows(jagged_of(a[0]), a[1].tensor(), total_of(a))); }},
    {"mask_rows(x, keep, total=None)", "The rows of a jagged tensor where a vector of bools holds.",
     [](Args a) -> Value { return jagged_value(mask_rows(jagged_of(a[0]), a[1].tensor(), total_of(a))); }},
    {"slice_rows(x, start, length, total=None)", "Up to length entries of each row, from start on.",
     [](Args a) -> Value {
       return jagged_value(slice_rows(jagged_of(a[0]), a[1].tensor(), a[2].tensor(), total_of(a)));
     }},
    {"mask_entries(x, keep)", "The entries where a jagged tensor of bools holds.",
     [](Args a) -> Value { return jagged_value(mask_entries(jagged_of(a[0]), jagged_of(a[1]))); }},
    {"embedding_bag(table, indices, offsets, mode=\"sum\", weights=None)",
     R"(For each row of indices, the "sum" or "mean" of those rows of the table.)",
     [](Args a) -> Value {
       return embedding_bag(a[0].tensor(), a[1].tensor(), a[2].tensor(), {a[3].text(), a[4].optional_tensor()});
     }},
};

}  // namespace

void add_jagged(Library& library) { library.add("jagged", jagged_functions); }

}  // namespace tfc::script
