// Reductions and scans with a built-in combiner.

#include <algorithm>
#include <cmath>

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc {
namespace {

using namespace detail;

/// Joins the reduced axes into a last one, lets `reduce_rows` remove that, and restores axes if they are to be kept.
Tensor over_axes(const Key& key, const char* name, const Operand& x, const Axes& axes, bool keepdims,
                 FunctionRef<Tensor(const Tensor&)> reduce_rows) {
  Key whole = key;
  whole.add(axes);
  whole.add(keepdims);
  return fused(whole, x.where, {x}, [&](const Tensors& in) {
    const std::vector<bool> chosen = chosen_axes(name, axes, in[0].rank());
    const Tensor result = reduce_rows(wrap(builder().axes_to_last(value_of(settled(in[0])), chosen)));
    if (!keepdims) return result;
    Sizes shape = sizes_of(in[0]);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (chosen[axis]) shape[axis] = 1;
    return reshape_view(result, shape);
  });
}

Tensor over_axes(const char* name, const Operand& x, const ReduceOptions& options,
                 FunctionRef<Tensor(const Tensor&)> rows) {
  return over_axes({name, options.dtype}, name, x, options.axis, options.keepdims,
                   [&](const Tensor& all) { return rows(options.dtype ? all.astype(*options.dtype) : all); });
}

DType total_type(DType dtype, std::optional<DType> given) {
  if (given) return *given;
  if (is_inexact(dtype)) return dtype;
  return is_unsigned(dtype) ? u64 : i64;
}

Op combiner_for(Op op, DType dtype) {
  if (dtype != bool_) return op;
  return op == Op::add || op == Op::max ? Op::bit_or : Op::bit_and;
}

/// Reduces the last axis. The result has the accumulator's dtype, such as f32 for f16.
Tensor fold(Op op, const Tensor& rows) {
  if (is_complex(rows.dtype()) && op == Op::mul) return reduce(rows, 1, multiply, {.commutative = true});
  return wrap(builder().reduce(combiner_for(op, rows.dtype()), value_of(rows.astype(accumulator_of(rows.dtype())))));
}

Tensor total(Op op, const char* name, const Operand& x, const ReduceOptions& options) {
  return over_axes(name, x, options, [&](const Tensor& rows) {
    const DType dtype = total_type(rows.dtype(), options.dtype);
    return fold(op, rows.astype(dtype)).astype(dtype);
  });
}

void require_ordered_elements(const char* name, const Tensor& x, const Tensor& rows) {
  if (is_complex(rows.dtype()))
    fail("{} takes no complex numbers, but got {}; use real, imag or abs", name, describe(x));
  require(1, Relation::at_most, sizes_of(rows).back(),
          [&] { return fmt::format("{} needs at least one element, but got {}", name, describe(x)); });
}

Tensor extreme(Op op, const char* name, const Operand& x, const ReduceOptions& options) {
  return over_axes(name, x, options, [&](const Tensor& rows) {
    require_ordered_elements(name, x, rows);
    return fold(op, rows).astype(rows.dtype());
  });
}

/// `argmin` or `argmax`, as a reduction of (value, position) pairs. NaN beats every number, and of equal values the
/// first wins.
Tensor place_of_extreme(Op op, const char* name, const Operand& x, const ReduceOptions& options) {
  return over_axes({name, options.dtype}, name, x, options.axis, options.keepdims, [&](const Tensor& rows) {
    require_ordered_elements(name, x, rows);
    const Tensor values = stop_gradient(rows.astype(rows.dtype() == bool_ ? u8 : accumulator_of(rows.dtype())));
    const Tensor worst = wrap(builder().constant(values.dtype(), ir::identity_of(op, values.dtype())));
    const auto better = [&](const Tensors& a, const Tensors& b) {
      const auto is_as_good = [&](const Tensor& one, const Tensor& other) {
        return isnan(one) | (op == Op::max ? one >= other : one <= other);
      };
      const Tensor wins = is_as_good(a[0], b[0]) & ((a[1] < b[1]) | !is_as_good(b[0], a[0]));
      return Tensors{where(wins, a[0], b[0]), where(wins, a[1], b[1])};
    };
    const Tensor places = wrap(builder().iota(sizes_of(values), values.rank() - 1));
    return reduce({values, places}, {worst, INT64_MAX}, better, {.commutative = true})[1].astype(
        options.dtype.value_or(i64));
  });
}

DType float_type(DType dtype) { return is_inexact(dtype) ? dtype : default_float(); }
Tensor widened(const Tensor& rows) { return rows.astype(accumulator_of(float_type(rows.dtype()))); }

/// `total ^ (1 / degree)`. A root's gradient at 0 is infinite, and the `where` makes it 0, as a norm's should be.
Tensor root_of(const Tensor& total, double degree) { return where(total == 0, 0, pow(total, 1 / degree)); }

Tensor squared_modulus(const Tensor& x) { return is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : x * x; }

Tensor variance(const Tensor& rows, double correction) {
  const Tensor values = widened(rows), count = rows.size(-1);
  const Tensor deviation = values - expand_dims(fold(Op::add, values) / count, -1);
  return fold(Op::add, squared_modulus(deviation)) / (correction == 0 ? count : maximum(count - correction, 0));
}

/// The norm of each row.
Tensor vector_norm(const Tensor& rows, double ord) {
  if (ord == 0) return fold(Op::add, (rows != 0).astype(real_of(rows.dtype())));
  if (std::isinf(ord)) return reduce(abs(rows), 0, maximum);
  const Tensor powers = ord == 2 ? squared_modulus(rows) : pow(abs(rows), ord);
  return root_of(fold(Op::add, powers), ord);
}

Tensor cumulative(Op op, const char* name, const Operand& x, const CumulativeOptions& options) {
  const Key key(name, options.axis, options.dtype, options.reverse, options.exclusive);
  return fused(key, x.where, {x}, [&](const Tensors& in) {
    ir::Builder& b = builder();
    const Tensor all = options.axis ? in[0] : flatten(in[0]);
    const int axis = checked_axis(name, options.axis.value_or(0), all.rank()), last = all.rank() - 1;
    const DType dtype = total_type(all.dtype(), options.dtype), wide = accumulator_of(dtype);
    const auto directed = [&](const Tensor& y) { return options.reverse ? flip(y, {last}) : y; };
    const Op combiner = combiner_for(op, dtype);
    Value rows = value_of(directed(moveaxis(all, axis, last)).astype(dtype).astype(wide));
    if (options.exclusive) {
      // Shift each row by one, with the identity in front.
      const Size length = b.shape(rows).back();
      const Value identity = b.constant(wide, ir::identity_of(combiner, wide));
      rows = b.slice(b.pad(rows, identity, last, 1, length + 1), last, 0, length);
    }
    const bool is_built_in = !is_complex(dtype) || op == Op::add;
    const Tensor running = is_built_in ? wrap(b.scan(combiner, rows)) : scan(wrap(rows), 1, multiply);
    return moveaxis(directed(running.astype(dtype)), last, axis);
  });
}

}  // namespace

Tensor sum(const Operand& x, const ReduceOptions& options) { return total(Op::add, "sum", x, options); }
Tensor prod(const Operand& x, const ReduceOptions& options) { return total(Op::mul, "prod", x, options); }
Tensor min(const Operand& x, const ReduceOptions& options) { return extreme(Op::min, "min", x, options); }
Tensor max(const Operand& x, const ReduceOptions& options) { return extreme(Op::max, "max", x, options); }
Tensor argmin(const Operand& x, const ReduceOptions& options) {
  return place_of_extreme(Op::min, "argmin", x, options);
}
Tensor argmax(const Operand& x, const ReduceOptions& options) {
  return place_of_extreme(Op::max, "argmax", x, options);
}
Tensor cumsum(const Operand& x, const CumulativeOptions& options) { return cumulative(Op::add, "cumsum", x, options); }
Tensor cumprod(const Operand& x, const CumulativeOptions& options) {
  return cumulative(Op::mul, "cumprod", x, options);
}

Tensor any(const Operand& x, const ReduceOptions& options) {
  return over_axes("any", x, options, [](const Tensor& rows) { return fold(Op::max, rows.astype(bool_)); });
}

Tensor all(const Operand& x, const ReduceOptions& options) {
  return over_axes("all", x, options, [](const Tensor& rows) { return fold(Op::min, rows.astype(bool_)); });
}

Tensor mean(const Operand& x, const ReduceOptions& options) {
  return over_axes("mean", x, options, [](const Tensor& rows) {
    return (fold(Op::add, widened(rows)) / rows.size(-1)).astype(float_type(rows.dtype()));
  });
}

Tensor var(const Operand& x, const VarianceOptions& options) {
  return over_axes({"var", options.correction}, "var", x, options.axis, options.keepdims, [&](const Tensor& rows) {
    return variance(rows, options.correction).astype(real_of(float_type(rows.dtype())));
  });
}

Tensor stddev(const Operand& x, const VarianceOptions& options) {
  return over_axes({"std", options.correction}, "std", x, options.axis, options.keepdims, [&](const Tensor& rows) {
    return root_of(variance(rows, options.correction), 2).astype(real_of(float_type(rows.dtype())));
  });
}

Tensor norm(const Operand& x, const NormOptions& options) {
  return over_axes({"norm", options.ord}, "norm", x, options.axis, options.keepdims, [&](const Tensor& rows) {
    const double ord = options.ord;
    if (!(ord >= 0)) fail("norm needs an order of 0 or more, but got {}", ord);
    return vector_norm(widened(rows), ord).astype(real_of(float_type(rows.dtype())));
  });
}

}  // namespace tfc
