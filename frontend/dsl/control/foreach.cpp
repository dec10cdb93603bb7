// `foreach`: one elementwise body over lists of tensors, as one op. The body is traced once, on flat vectors whose
// length is a new symbol.

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc {

using namespace detail;

std::vector<Tensors> foreach (const std::vector<Tensors>& lists,
                              FunctionRef<Tensors(const Tensors&, const Tensor&)> body, Location where) {
  const CallingSite site(where);
  if (lists.empty() || lists[0].empty()) fail("foreach needs at least one list with a member");
  const size_t count = lists[0].size();
  for (const Tensors& list : lists)
    if (list.size() != count) fail("foreach needs lists of one length, but got {} and {}", count, list.size());

  std::vector<size_t> lengths;  // Of the list that each of the body's results becomes.
  // `in` has the lists one after another.
  const auto trace = [&](const Tensors& in) {
    ir::Builder& b = builder();
    Values members;
    int64_t elements = 0;
    for (size_t i = 0; i < in.size(); ++i) {
      const Tensor& x = in[i];
      const Tensor& first_of_list = in[i - i % count];
      const Tensor& in_first_list = in[i % count];
      if (x.dtype() != first_of_list.dtype())
        fail("the members of a list in foreach need one dtype, but got {}", describe({first_of_list, x}));
      require_shape(sizes_of(x), sizes_of(in_first_list), [&] {
        return fmt::format("member {} of foreach has unequal shapes: {}", i % count, describe({in_first_list, x}));
      });
      members.push_back(value_of(flatten(x)));
      elements += b.graph().typical(b.shape(members.back())[0]);
    }
    const Size length = b.new_symbol(any_size, elements / static_cast<int64_t>(in.size()));
    Tensor number;
    const auto trace_member = [&] {
      Tensors vectors;
      for (size_t i = 0; i < in.size(); i += count) vectors.push_back(wrap(b.param({in[i].dtype(), {length}})));
      number = wrap(b.param({i64}));
      return settled_values(site.call(body, vectors, number));
    };
    const auto [region, assigned] = Trace::current()->scopes().function(trace_member, [&] { return number; });
    if (!assigned.empty()) fail("the body of foreach cannot assign a variable");

    std::vector<ir::Type> types;
    for (Value result : b.graph().regions[region].results) {
      if (b.graph().rank(result) > 0 && b.shape(result) != Sizes{length})
        fail("the body of foreach must give scalars, or vectors as long as the members");
      if (b.graph().rank(result) == 0) {
        // The scalars of all members form one vector.
        lengths.push_back(1);
        types.push_back({b.dtype(result), Sizes{static_cast<int64_t>(count)}});
      } else {
        lengths.push_back(count);
        for (size_t k = 0; k < count; ++k) types.push_back({b.dtype(result), b.shape(members[k])});
      }
    }
    Tensors results = wrap(b.add({Op::foreach, {}, members, {static_cast<int64_t>(count)}, {length}, {region}}, types));
    // Give the flat results the shapes of their members.
    size_t next = 0;
    for (Value result : b.graph().regions[region].results) {
      if (b.graph().rank(result) == 0) {
        ++next;
        continue;
      }
      for (size_t k = 0; k < count; ++k, ++next) results[next] = reshape_view(results[next], sizes_of(in[k]));
    }
    return results;
  };
  const Tensors flat = traced_call(leaves_of(lists), trace, where);
  std::vector<Tensors> results;
  for (size_t first = 0; size_t length : lengths) {
    results.push_back(ir::part(flat, first, length));
    first += length;
  }
  return results;
}

}  // namespace tfc
