#include "bindings/groups.h"
#include "bindings/jagged_value.h"
#include "frontend/script/values/nest.h"

namespace tfc::script {
namespace {

/// The offsets of each jagged level. `offsets` is one vector, which may be a list of numbers, or a list of vectors.
Tensors levels_of(const Value& offsets) {
  const bool several = offsets.is_sequence() && offsets.truth() && !offsets.items()[0].is_number();
  return several ? offsets.tensors() : Tensors{offsets.tensor()};
}

/// The nest with a jagged tensor in the place of each result that is one.
Value with_jagged_leaves(const Value& nest, const std::vector<MappedRows>& results, size_t& next) {
  if (nest.is_tensor()) {
    const MappedRows& result = results[next++];
    return result.is_jagged() ? jagged_value(result) : nest;
  }
  std::optional<Values> parts = parts_of(nest);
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
    {"map_rows(f: Function, *arguments)",
     "Calls f on each row of the jagged arguments, as a dense tensor, and on each slice of the dense ones.",
     [](const Value& f, const Value& arguments) { return map_rows_of(f, arguments.items()); }},
    {"jagged(values, offsets)", "Rows of unequal length: row b is values[offsets[b]:offsets[b + 1]].",
     [](const Tensor& values, const Tensor& offsets) { return jagged(values, offsets); }},
    {"jagged_to_padded(values, offsets: TensorLike, max_len, pad=0)",
     "Cuts or fills each row to max_len. Lists of offsets and lengths give several levels.",
     [](const Tensor& values, const Value& offsets, const Shape& max_len, const Tensor& pad) {
       return jagged_to_padded(values, levels_of(offsets), max_len, {pad});
     }},
    {"padded_to_jagged(dense, offsets: TensorLike, total=None)",
     "The values of the rows, with 0 past the padded length.",
     [](const Tensor& dense, const Value& offsets, const OptionalTensor& total) {
       return padded_to_jagged(dense, levels_of(offsets), {total});
     }},
    {"inverse_offsets(offsets, total=None)", "Each entry's row.",
     [](const Tensor& offsets, const OptionalTensor& total) { return inverse_offsets(offsets, {total}); }},
    {"offsets_from_lengths(lengths)", "0, and then the running sums.", unary<offsets_from_lengths>},
    {"jagged_jagged_bmm(a, b)", "For each row, a.T @ b.",
     [](const Jagged& a, const Jagged& b) { return jagged_jagged_bmm(a, b); }},
    {"select_rows(x, index, total=None)", "The rows of a jagged tensor at these positions.",
     [](const Jagged& x, const Tensor& index, const OptionalTensor& total) { return select_rows(x, index, {total}); }},
    {"mask_rows(x, keep, total=None)", "The rows of a jagged tensor where a vector of bools holds.",
     [](const Jagged& x, const Tensor& keep, const OptionalTensor& total) { return mask_rows(x, keep, {total}); }},
    {"slice_rows(x, start, length, total=None)", "Up to length entries of each row, from start on.",
     [](const Jagged& x, const Tensor& start, const Tensor& length, const OptionalTensor& total) {
       return slice_rows(x, start, length, {total});
     }},
    {"mask_entries(x, keep)", "The entries where a jagged tensor of bools holds.",
     [](const Jagged& x, const Jagged& keep) { return mask_entries(x, keep); }},
    {"embedding_bag(table, indices, offsets, mode=\"sum\", weights=None)",
     R"(For each row of indices, the "sum" or "mean" of those rows of the table.)",
     [](const Tensor& table, const Tensor& indices, const Tensor& offsets, const std::string& mode,
        const OptionalTensor& weights) { return embedding_bag(table, indices, offsets, {mode, weights}); }},
};

}  // namespace

void add_jagged(Library& library) { library.add("jagged", jagged_functions); }

}  // namespace tfc::script
