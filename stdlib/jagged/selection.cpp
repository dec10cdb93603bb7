// Jagged tensors made of parts of another.

#include "stdlib/jagged/segments.h"
#include "stdlib/support.h"
#include "tfc/jagged.h"

namespace tfc {
namespace {

using namespace lib;

/// For each new row, where it starts among the old entries, and its length.
struct Ranges {
  Tensor starts;
  Tensor lengths;
};

/// A jagged tensor whose rows are copies of the ranges that `choose(rows, first, second)` gives. `first` and `second`
/// are the public function's own arguments.
Jagged packed(const char* name, const Jagged& x, const Operand& first, const Tensor& second, const Dim& total,
              FunctionRef<Ranges(const Segments&, const Tensor&, const Tensor&)> choose) {
  const Tensors parts =
      fused_many(Key(name), first.where, {x.values, x.offsets, first, second, total}, [&](const Tensors& in) {
        const Ranges ranges = choose(segments_of(in[0], in[1]), in[2], in[3]);
        const Tensor offsets = offsets_from_lengths(ranges.lengths.astype(in[1].dtype()));
        const Segments rows = Segments::checked(offsets, in[4]);
        return Tensors{masked_gather(in[0], rows.spread(ranges.starts) + rows.position_in_row(), rows.inside()),
                       offsets};
      });
  return {parts[0], parts[1], first.where};
}

Ranges rows_at(const Segments& rows, const Tensor& index) {
  return {take(rows.starts(), index), take(rows.lengths(), index)};
}

}  // namespace

Jagged select_rows(const Jagged& x, const Operand& index, const TotalOption& options) {
  return packed("select_rows", x, index, none, options.total,
                [](const Segments& rows, const Tensor& at, const Tensor&) {
                  require(at.rank() == 1 && is_integer(at.dtype()), "select_rows needs a vector of indices, but got {}",
                          describe(at));
                  return rows_at(rows, at);
                });
}

Jagged mask_rows(const Jagged& x, const Operand& keep, const TotalOption& options) {
  return packed("mask_rows", x, keep, none, options.total, [](const Segments& rows, const Tensor& mask, const Tensor&) {
    require(mask.rank() == 1 && mask.dtype() == bool_, "mask_rows needs a vector of bools, but got {}", describe(mask));
    check(mask.size(0) == rows.rows(), "mask_rows got {} bools for {} rows", {mask.size(0), rows.rows()});
    return rows_at(rows, nonzero(mask)[0]);
  });
}

Jagged slice_rows(const Jagged& x, const Operand& start, const Tensor& length, const TotalOption& options) {
  const auto choose = [](const Segments& rows, const Tensor& skip, const Tensor& count) {
    require(is_integer(skip.dtype()) && is_integer(count.dtype()) && skip.rank() <= 1 && count.rank() <= 1,
            "slice_rows needs integers or vectors of them, but got {} and {}", describe(skip), describe(count));
    check(skip >= 0 && count >= 0, "slice_rows got a negative start or length for row {}", {arange(rows.rows())});
    const Tensor skipped = clip(skip.astype(i64), 0, rows.lengths());
    return Ranges{rows.starts() + skipped, clip(count.astype(i64), 0, rows.lengths() - skipped)};
  };
  return packed("slice_rows", x, start, length, options.total, choose);
}

Tensor entry_of_rows(const Jagged& x, const Operand& index) {
  return fused(Key("entry_of_rows"), index.where, {x.values, x.offsets, index}, [](const Tensors& in) {
    require(is_integer(in[2].dtype()) && in[2].rank() == 0, "an entry of each row needs one integer, but got {}",
            describe(in[2]));
    const Segments rows = segments_of(in[0], in[1]);
    const Tensor wanted = in[2].astype(i64);
    const Tensor place = where(wanted < 0, wanted + rows.lengths(), wanted);
    check(place >= 0 && place < rows.lengths(), "row {} has no entry {}", {arange(rows.rows()), wanted});
    return take(in[0], rows.starts() + place, {.axis = 0, .mode = "drop"});
  });
}

Jagged mask_entries(const Jagged& x, const Jagged& keep) {
  const Tensors arguments{x.values, x.offsets, aligned_values(keep, x.with_values(keep.values))};
  const Tensors parts = fused_many(Key("mask_entries"), x.site, arguments, [](const Tensors& in) {
    require(in[2].rank() == 1 && in[2].dtype() == bool_, "mask_entries needs one bool for each entry, but got {}",
            describe(in[2]));
    const Segments rows = segments_of(in[0], in[1]);
    const Tensor kept = in[2] && rows.inside();
    return Tensors{take(in[0], nonzero(kept)[0]), offsets_from_lengths(rows.sum(kept.astype(in[1].dtype())))};
  });
  return {parts[0], parts[1], x.site};
}

}  // namespace tfc
