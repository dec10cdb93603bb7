// Functions that find positions.

#include "frontend/dsl/ops/gather.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc {
namespace {

using namespace detail;

Tensor in_order_of(const Tensor& sorter, const Tensor& vector) {
  const auto message = [&] {
    return "searchsorted needs a sorter with an integer for each entry, but got " + describe({vector, sorter});
  };
  if (sorter.rank() != 1 || !is_integer(sorter.dtype())) throw Error(message());
  require(sizes_of(sorter)[0], Relation::equal, sizes_of(vector)[0], message);
  return take(vector, sorter);
}

}  // namespace

Tensors nonzero(const Operand& x) {
  return fused_many("nonzero", x.where, {x}, [](const Tensors& in) {
    if (in[0].rank() == 0) fail("nonzero needs at least one axis, but got {}", describe(in[0]));
    if (Trace::current()->scopes().innermost_thread()) fail("a thread cannot make a tensor whose size depends on data");
    const Tensor found = flatten(in[0]).astype(bool_);
    ir::Builder& b = builder();
    const Size count =
        b.read_size(value_of(sum(found)), {0, ir::Range::highest}, b.graph().typical(ir::product(sizes_of(found))) / 2);
    // Stream compaction: each element that is found writes its position at its rank among those.
    const Tensor flat = scatter_values(empty({to_dim(count)}, i64), {cumsum(found) - 1}, found, arange(found.size(0)),
                                       ir::Atomic::exchange, true, {ir::Bounds::drop});
    return unravel(flat, in[0].shape());
  });
}

Tensor searchsorted(const Operand& sorted, const Tensor& values, const SearchOptions& options) {
  return fused({"searchsorted", options.side}, sorted.where, {sorted, values, options.sorter}, [&](const Tensors& in) {
    if (options.side != "left" && options.side != "right")
      fail("the side must be left or right, but got \"{}\"", options.side);
    if (in[0].rank() != 1) fail("searchsorted needs a vector, but got {}", describe(in[0]));
    const auto below = [](const Tensor& a, const Tensor& b) { return (a < b) | (isnan(b) & !isnan(a)); };
    const Tensor ascending = in[2].defined() ? in_order_of(in[2], in[0]) : in[0];
    const Dim length = ascending.size(0);
    const auto search = [&](const Tensors& index) {
      const Tensor wanted = index.empty() ? in[1] : gather(in[1], index, {}, {ir::Bounds::trusted});
      const auto lies_after = [&](const Tensor& position, const Tensor& exists) {
        const Tensor entry = gather(ascending, {position}, exists, {ir::Bounds::trusted});
        return exists & (options.side == "left" ? below(entry, wanted) : !below(wanted, entry));
      };
      // A binary search on (first, count). The count halves whichever side is taken, so all threads take the same
      // steps.
      const Tensor first =
          while_loop([](const Tensors& range) { return range[1] > 1; }, Tensors{zeros({}, i64), length},
                     [&](const Tensors& range) {
                       const Tensor half = range[1] >> 1, middle = range[0] + half;
                       return Tensors{where(lies_after(middle - 1, true), middle, range[0]), range[1] - half};
                     })[0];
      return Tensors{first + lies_after(first, length > 0)};
    };
    return tabulate_many(in[1].shape(), search)[0];
  });
}

Tensor bincount(const Operand& x, const BincountOptions& options) {
  return fused("bincount", x.where, {x, options.weights, options.minlength, options.length}, [](const Tensors& in) {
    if (in[0].rank() != 1) fail("bincount needs a vector, but got {}", describe(in[0]));
    const Tensor bins = in[0].dtype() == bool_ ? in[0].astype(i64) : as_index(in[0]);
    const Tensor weights = in[1].defined() ? settled(in[1]) : ones({}, i64);
    check(bins >= 0, "bincount needs values that are not negative, but got {}", {bins});
    const Dim length = in[3].defined() ? in[3] : maximum(reduce(bins, -1, maximum) + 1, in[2]);
    const DType dtype = is_float(weights.dtype()) ? weights.dtype() : i64;
    return scatter(zeros({length}, accumulator_of(dtype)), bins, weights, {.op = "add"}).astype(dtype);
  });
}

}  // namespace tfc
