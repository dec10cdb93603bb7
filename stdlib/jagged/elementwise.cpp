// Lines up the operands of elementwise functions, which then work on the values alone.

#include "stdlib/jagged/segments.h"
#include "stdlib/support.h"
#include "tfc/jagged.h"

namespace tfc {

using namespace lib;

Jagged jagged(const Operand& values, const Tensor& offsets) {
  fused_many(Key("jagged"), values.where, {values, offsets}, [](const Tensors& in) {
    segments_of(in[0], in[1]);
    return Tensors{};
  });
  return {static_cast<const Tensor&>(values), offsets, values.where};
}

Dim Jagged::rows() const { return offsets.size(0, site) - 1; }

Tensor Jagged::lengths() const { return diff(Operand(offsets, site)); }

Tensor aligned_values(const Jagged& b, const Jagged& a) {
  const CallSite site(a.site);
  // A plain number that has been spread has no axis of entries.
  require(a.rank() == b.rank() || a.values.rank() == 0 || b.values.rank() == 0,
          "jagged operands need equal ranks, but got values {} and {}", describe(a.values), describe(b.values));
  fused_many(Key("aligned_values"), a.site, {a.offsets, b.offsets}, [](const Tensors& in) {
    check(in[0].size(0) == in[1].size(0), "jagged operands have {} and {} rows",
          {in[0].size(0) - 1, in[1].size(0) - 1});
    check(in[0] == in[1], "jagged operands differ in row {}", {maximum(arange(in[0].size(0)) - 1, 0)});
    return Tensors{};
  });
  return b.values;
}

Jagged spread(const Operand& dense, const Jagged& x) {
  if (dense.rank() == 0) return x.with_values(dense);
  return x.with_values(fused(Key("spread"), dense.where, {dense, x.values, x.offsets}, [](const Tensors& in) {
    const int rank = in[1].rank() + 1;
    require(in[0].rank() <= rank, "{} has more axes than a jagged tensor with values {}", describe(in[0]),
            describe(in[1]));
    Tensor wide = in[0];
    while (wide.rank() < rank) wide = expand_dims(wide, 0);
    const Segments rows = segments_of(in[1], in[2]);
    check(wide.size(0) == 1 || wide.size(0) == rows.rows(), "a dense operand has {} rows, but the jagged one {}",
          {wide.size(0), rows.rows()});

    // Only whether a size is 0, 1 or more joins the signature, so one trace serves all sizes above 1.
    const bool same_for_rows = static_value(minimum(wide.size(0), 2)) == 1;
    const bool same_along_row = static_value(minimum(wide.size(1), 2)) == 1;
    if (same_along_row) {
      const Tensor per_row = squeeze(wide, {.axis = 1});
      if (same_for_rows) return broadcast_to(per_row, followed_by({rows.total()}, per_row, 1));
      return rows.spread(per_row);
    }
    if (same_for_rows) wide = broadcast_to(wide, followed_by({rows.rows()}, wide, 1));
    return padded_to_jagged(wide, in[2], {.total = rows.total()});
  }));
}

Jagged detail::combine(Binary f, const Jagged& a, const Jagged& b) {
  return a.with_values(f(Operand(a.values, a.site), aligned_values(b, a)));
}

Jagged where(const Jagged& condition, const Jagged& a, const Jagged& b) {
  return condition.with_values(
      where(Operand(condition.values, condition.site), aligned_values(a, condition), aligned_values(b, condition)));
}

Jagged expand_dims(const Jagged& x, int axis) {
  const CallSite site(x.site);
  const int position = axis < 0 ? axis + x.rank() + 1 : axis;
  require(position >= 2 && position <= x.rank(), "a jagged tensor of rank {} takes no new axis at {}", x.rank(), axis);
  return x.with_values(expand_dims(x.values, position - 1));
}

Jagged vecdot(const Jagged& a, const Jagged& b) {
  const CallSite site(a.site);
  require(a.rank() > 2, "vecdot needs an axis after the jagged one, but got values {}", describe(a.values));
  return a.with_values(vecdot(a.values, aligned_values(b, a)));
}

Jagged vecdot(const Jagged& a, const Operand& b) { return vecdot(a, spread(b, a)); }

}  // namespace tfc
