// Functions that work along the jagged axis.

#include <algorithm>

#include "stdlib/jagged/segments.h"
#include "stdlib/support.h"
#include "tfc/jagged.h"
#include "tfc/nn.h"

namespace tfc {
namespace {

using namespace lib;

/// `body(values, rows)` as one program.
Tensor on_rows(const Key& key, const Jagged& x, FunctionRef<Tensor(const Tensor&, const Segments&)> body) {
  return fused(key, x.site, {x.values, x.offsets},
               [&](const Tensors& in) { return body(in[0], segments_of(in[0], in[1])); });
}

int jagged_axis(const char* function, const Jagged& x, int axis) {
  const CallSite site(x.site);
  require(axis >= -x.rank() && axis < x.rank(), "{} got axis {} for a jagged tensor of rank {}", function, axis,
          x.rank());
  return axis < 0 ? axis + x.rank() : axis;
}

/// Sums of bools and small integers are wider than their terms.
Tensor as_summed(const Tensor& values, std::optional<DType> dtype) {
  if (dtype) return values.astype(*dtype);
  return is_float(values.dtype()) ? values : values.astype(is_unsigned(values.dtype()) ? u64 : i64);
}

/// The axes to reduce once each row has become a dense [rows, 1, ...].
ReduceOptions dense_axes(const char* name, const Jagged& x, const ReduceOptions& options) {
  std::vector<int> axes;
  if (options.axis.list) {
    for (const int axis : *options.axis.list) axes.push_back(jagged_axis(name, x, axis));
  } else {
    for (int axis = 0; axis < x.rank(); ++axis) axes.push_back(axis);
  }
  require(std::count(axes.begin(), axes.end(), 1) > 0,
          "{} of a jagged tensor must include axis 1; for later axes alone, reduce its values", name);
  return {.axis = axes, .keepdims = options.keepdims};
}

Tensor reduction(const char* name, const Jagged& x, const ReduceOptions& options,
                 FunctionRef<Tensor(const Tensor&, const Segments&, const ReduceOptions&)> body) {
  return on_rows(
      Key(name, options.axis, options.keepdims, options.dtype), x,
      [&](const Tensor& values, const Segments& rows) { return body(values, rows, dense_axes(name, x, options)); });
}

Tensor row_sums(const Tensor& values, const Segments& rows, const ReduceOptions& axes) {
  return sum(expand_dims(rows.sum(values), 1), axes);
}

/// For each entry, the position of the one that sorting within rows brings there.
Tensor order_within_rows(const Tensor& values, const Segments& rows, const SortOptions& options) {
  require(values.rank() == 1 && (options.axis == 1 || options.axis == -1),
          "a jagged sort needs a [rows, *] tensor and axis 1, but got values {} and axis {}", describe(values),
          options.axis);
  // Sort all entries by value, and then stably by row.
  const Tensor by_value = argsort(values, {.descending = options.descending});
  return radix_sort(take(rows.row(), by_value), by_value).second;
}

/// Applies a dense loss to the values, and reduces it over the real entries.
Tensor jagged_loss(const Jagged& x, const Tensor& y, const std::string& reduction,
                   FunctionRef<Tensor(const Tensor&, const Tensor&)> losses) {
  const CallSite site(x.site);
  const DType dtype = float_type({x.values, y});
  const Jagged each = x.with_values(losses(x.values.astype(accumulator_of(dtype)), y));
  if (reduction == "mean") return mean(each).astype(dtype);
  if (reduction == "sum") return sum(each).astype(dtype);
  require(reduction == "none", R"(a loss needs the reduction "mean", "sum" or "none", but got "{}")", reduction);
  return each.values.astype(dtype);
}

}  // namespace

Tensor sum(const Jagged& x, const ReduceOptions& options) {
  return reduction("jagged sum", x, options,
                   [&](const Tensor& values, const Segments& rows, const ReduceOptions& axes) {
                     const Tensor terms = as_summed(values, options.dtype);
                     return row_sums(terms.astype(accumulator_of(terms.dtype())), rows, axes).astype(terms.dtype());
                   });
}

Tensor mean(const Jagged& x, const ReduceOptions& options) {
  return reduction(
      "jagged mean", x, options, [&](const Tensor& values, const Segments& rows, const ReduceOptions& axes) {
        const DType dtype = options.dtype.value_or(float_type({values}));
        const Shape shape = followed_by({rows.rows(), 1}, values, 1);
        const Tensor counts = sum(broadcast_to(leading(rows.lengths(), values.rank() + 1), shape), axes);
        return (row_sums(values.astype(accumulator_of(dtype)), rows, axes) / maximum(counts, 1)).astype(dtype);
      });
}

Tensor max(const Jagged& x, const ReduceOptions& options) {
  return reduction("jagged max", x, options, [](const Tensor& values, const Segments& rows, const ReduceOptions& axes) {
    return max(expand_dims(rows.max(values), 1), axes);
  });
}

Tensor min(const Jagged& x, const ReduceOptions& options) {
  return reduction("jagged min", x, options, [](const Tensor& values, const Segments& rows, const ReduceOptions& axes) {
    return min(expand_dims(rows.min(values), 1), axes);
  });
}

Jagged softmax(const Jagged& x, AxisOption options) {
  const CallSite site(x.site);
  const int axis = jagged_axis("softmax", x, options.axis);
  require(axis > 0, "softmax cannot run across the rows of a jagged tensor");
  if (axis > 1) return x.with_values(softmax(x.values, {.axis = axis - 1}));
  return x.with_values(on_rows(Key("jagged softmax"), x, [](const Tensor& values, const Segments& rows) {
    const Tensor wide = widened(values);
    const Tensor inside = leading(rows.row() >= 0 && rows.row() < rows.rows(), wide.rank());
    const Tensor weight = exp(wide - stop_gradient(rows.spread(rows.max(wide))));
    return where(inside, weight / rows.spread(rows.sum(weight)), 0).astype(float_type({values}));
  }));
}

Jagged cumsum(const Jagged& x, const CumulativeOptions& options) {
  const CallSite site(x.site);
  const int axis = jagged_axis("cumsum", x, options.axis.value_or(1));
  require(axis > 0, "cumsum cannot run across the rows of a jagged tensor");
  if (axis > 1) return x.with_values(cumsum(x.values, {axis - 1, options.dtype, options.reverse, options.exclusive}));
  const Key key("jagged cumsum", options.dtype, options.reverse, options.exclusive);
  return x.with_values(on_rows(key, x, [&](const Tensor& values, const Segments& rows) {
    Tensor terms = as_summed(values, options.dtype);
    if (options.exclusive) {
      const int shift = options.reverse ? -1 : 1;
      const Tensor neighbour = arange(rows.total()) - shift;
      const Tensor same_row = neighbour >= 0 && neighbour < rows.total() && roll(rows.row(), shift) == rows.row();
      terms = where(leading(same_row, terms.rank()), roll(terms, shift, {.axis = 0}), 0);
    }
    return rows.running_sum(terms, options.reverse);
  }));
}

Jagged sort(const Jagged& x, const SortOptions& options) {
  const Key key("jagged sort", options.axis, options.descending);
  return x.with_values(on_rows(key, x, [&](const Tensor& values, const Segments& rows) {
    return take(values, order_within_rows(values, rows, options));
  }));
}

Jagged argsort(const Jagged& x, const SortOptions& options) {
  const Key key("jagged argsort", options.axis, options.descending);
  return x.with_values(on_rows(key, x, [&](const Tensor& values, const Segments& rows) {
    return where(rows.inside(), order_within_rows(values, rows, options) - rows.spread(rows.starts()), 0);
  }));
}

Tensor mse_loss(const Jagged& x, const Jagged& y, const LossOptions& options) {
  return jagged_loss(x, aligned_values(y, x), options.reduction,
                     [](const Tensor& a, const Tensor& b) { return mse_loss(a, b, {"none"}); });
}

Tensor l1_loss(const Jagged& x, const Jagged& y, const LossOptions& options) {
  return jagged_loss(x, aligned_values(y, x), options.reduction,
                     [](const Tensor& a, const Tensor& b) { return l1_loss(a, b, {"none"}); });
}

Tensor huber_loss(const Jagged& x, const Jagged& y, const HuberOptions& options) {
  return jagged_loss(x, aligned_values(y, x), options.reduction,
                     [&](const Tensor& a, const Tensor& b) { return huber_loss(a, b, {"none", options.delta}); });
}

Tensor bce_with_logits(const Jagged& logits, const Jagged& targets, const LossOptions& options) {
  return jagged_loss(logits, aligned_values(targets, logits), options.reduction,
                     [](const Tensor& a, const Tensor& b) { return bce_with_logits(a, b, {"none"}); });
}

Tensor cross_entropy(const Jagged& logits, const Jagged& labels, const CrossEntropyOptions& options) {
  // Labels may lack the logits' last axis, so only the rows are compared.
  const Tensor aligned = aligned_values(labels, logits.with_values(labels.values));
  // Entries outside all rows may hold anything, even a label that is out of range.
  const Tensor valid = fused(Key("jagged labels"), logits.site, {aligned, logits.offsets}, [](const Tensors& in) {
    return where(leading(segments_of(in[0], in[1]).inside(), in[0].rank()), in[0], zeros({}, in[0].dtype()));
  });
  const auto of_entries = [&](const Tensor& a, const Tensor& b) {
    return cross_entropy(a, b, {"none", options.ignore_index, options.label_smoothing});
  };
  if (options.reduction != "mean" || !options.ignore_index.defined())
    return jagged_loss(logits, valid, options.reduction, of_entries);

  // As for any jagged mean, that of no entries is 0.
  const CallSite site(logits.site);
  const Tensor total = jagged_loss(logits.with_values(widened(logits.values)), valid, "sum", of_entries);
  const Tensor counted = sum(logits.with_values(valid.astype(i64) != options.ignore_index));
  return (total / maximum(counted, 1)).astype(float_type({logits.values}));
}

}  // namespace tfc
