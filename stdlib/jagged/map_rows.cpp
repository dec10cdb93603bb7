// `map_rows`, which applies a function of dense tensors to each row, and jagged attention, which is one use of it.

#include <algorithm>

#include "stdlib/jagged/segments.h"
#include "stdlib/support.h"
#include "tfc/jagged.h"

namespace tfc {

using namespace lib;

MappedRows::operator Jagged() const {
  const CallSite at(site);
  require(is_jagged(), "map_rows gave the dense {}, where a jagged tensor is needed", describe(values));
  return {values, offsets, site};
}

MappedRows::operator Tensor() const {
  const CallSite at(site);
  require(!is_jagged(), "map_rows gave a jagged tensor, where a dense one is needed");
  return values;
}

std::vector<MappedRows> detail::map_rows(FlatFunction f, const std::vector<MappedRows>& arguments, Location where) {
  Tensors leaves;
  for (const MappedRows& x : arguments) leaves.push_back(x.values);
  // Offsets that several arguments share must stay one tensor inside the trace.
  std::vector<size_t> places;  // Of each jagged argument's offsets among the leaves.
  for (const MappedRows& x : arguments) {
    const auto is_same = [&](const Tensor& leaf) { return x.is_jagged() && leaf.is(x.offsets); };
    places.push_back(std::ranges::find_if(leaves, is_same) - leaves.begin());
    if (x.is_jagged() && places.back() == leaves.size()) leaves.push_back(x.offsets);
  }

  std::vector<std::optional<size_t>> like;  // For each jagged result, the argument whose offsets it has.
  const auto body = [&](const Tensors& in) {
    const Tensors values(in.begin(), in.begin() + std::ssize(arguments));
    Tensors offsets;
    for (size_t i = 0; i < values.size(); ++i)
      offsets.push_back(arguments[i].is_jagged() ? segments_of(values[i], in[places[i]]).offsets() : Tensor());
    MappedSegments mapped = map_segments(f, values, offsets, where);
    like = std::move(mapped.like);
    return mapped.values;
  };
  std::vector<MappedRows> results;
  for (const Tensor& values : traced_call(leaves, body, where)) {
    const std::optional<size_t> argument = like[results.size()];
    results.push_back({values, argument ? arguments[*argument].offsets : Tensor(), where});
  }
  return results;
}

Jagged attention(const Jagged& queries, const Jagged& keys, const Jagged& values, const AttentionOptions& options) {
  const CallSite site(queries.site);
  const int rank = queries.rank();
  require((rank == 3 || rank == 4) && keys.rank() == rank && values.rank() == rank,
          "jagged attention needs [rows, *, heads, d] or [rows, *, d] three times, but got values {}, {} and {}",
          describe(queries.values), describe(keys.values), describe(values.values));
  require(!options.mask.defined(), "jagged attention takes no mask; build one for each row inside `map_rows`");
  const Tensors arguments{queries.values, queries.offsets, keys.values,  keys.offsets,
                          values.values,  values.offsets,  options.scale};
  return queries.with_values(
      fused(Key("jagged_attention", options.causal), queries.site, arguments, [&](const Tensors& in) {
        const auto heads_first = [&](const Tensor& x) { return swapaxes(x, 0, x.rank() - 2); };
        const auto attend = [&](const Tensor& q, const Tensor& k, const Tensor& v) {
          return heads_first(
              attention(heads_first(q), heads_first(k), heads_first(v), {.causal = options.causal, .scale = in[6]}));
        };
        return map_rows(attend, Jagged{in[0], in[1], queries.site}, Jagged{in[2], in[3]}, Jagged{in[4], in[5]}).values;
      }));
}

}  // namespace tfc
