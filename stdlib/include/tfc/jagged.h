#pragma once

// Rows of unequal length, without padding. Row b is `values[offsets[b]:offsets[b + 1]]`. Offsets are i32 or i64; those
// that fall, start below 0 or pass the end are an error that names the row. Entries outside all rows are ignored.

#include "tfc/elementwise.h"
#include "tfc/loss.h"
#include "tfc/nn.h"
#include "tfc/reductions.h"
#include "tfc/sort.h"
#include "tfc/transforms.h"

namespace tfc {

struct PaddedOptions {
  Scalar pad = 0;
};
/// Rows longer than `max_len` are cut, and shorter ones are filled with `pad`.
Tensor jagged_to_padded(const Operand& values, const Tensor& offsets, const Dim& max_len,
                        const PaddedOptions& options = {});
/// With several levels, outermost first: each level's entries are the next one's rows.
Tensor jagged_to_padded(const Operand& values, const Tensors& offsets, const Shape& max_lens,
                        const PaddedOptions& options = {});

struct TotalOption {
  Dim total{};  ///< The result's number of entries. If left out, it is read from the device.
};
/// Entries past the padded length, or outside all rows, are 0.
Tensor padded_to_jagged(const Operand& dense, const Tensor& offsets, const TotalOption& options = {});
Tensor padded_to_jagged(const Operand& dense, const Tensors& offsets, const TotalOption& options = {});

/// Each entry's row, as i64: -1 before the first row, and the number of rows after the last.
Tensor inverse_offsets(const Operand& offsets, const TotalOption& options = {});
/// 0, and then the running sums.
Tensor offsets_from_lengths(const Operand& lengths);

struct Jagged;

namespace detail {
using Binary = Tensor (*)(const Operand&, const Operand&);
Jagged combine(Binary f, const Jagged& a, const Jagged& b);
}  // namespace detail

/// The dense tensor's value at each entry of `x`. Its shape broadcasts to [rows, 1, ...], or is that of the padded x,
/// past whose end it counts as 0.
Jagged spread(const Operand& dense, const Jagged& x);

/// A tensor of shape [rows, *, ...]. It passes through `jit` and `grad` as a nest. Two of them combine if their offsets
/// are equal, and a dense operand is `spread`. For any other function, use `x.with_values(f(x.values))`.
struct Jagged {
  Tensor values;
  Tensor offsets;
  Location site{};  ///< Where it was made, which errors in its use name.

  int rank() const { return values.rank() + 1; }
  DType dtype() const { return values.dtype(); }
  Dim rows() const;
  Tensor lengths() const;
  Jagged with_values(Tensor others) const { return {std::move(others), offsets, site}; }
  Jagged astype(DType to) const { return with_values(values.astype(to, site)); }

  template <class F>
  void fields(F&& f) {
    f(values);
    f(offsets);
  }

  // These are hidden friends, so that names like `maximum` stay single functions, which can be passed as combiners.
#define TFC_UNARY(name, dense) \
  friend Jagged name(const Jagged& x) { return x.with_values(tfc::dense(Operand(x.values, x.site))); }
#define TFC_BINARY(name, dense)                                                                      \
  friend Jagged name(const Jagged& a, const Jagged& b) { return detail::combine(tfc::dense, a, b); } \
  friend Jagged name(const Jagged& a, const Operand& b) { return name(a, spread(b, a)); }            \
  friend Jagged name(const Operand& a, const Jagged& b) { return name(spread(a, b), b); }
  TFC_UNARY(operator-, negative)
  TFC_UNARY(operator!, logical_not)
  TFC_BINARY(operator+, add)
  TFC_BINARY(operator-, subtract)
  TFC_BINARY(operator*, multiply)
  TFC_BINARY(operator/, divide)
  TFC_BINARY(operator%, remainder)
  TFC_BINARY(operator&, bitwise_and)
  TFC_BINARY(operator|, bitwise_or)
  TFC_BINARY(operator==, equal)
  TFC_BINARY(operator!=, not_equal)
  TFC_BINARY(operator<, less)
  TFC_BINARY(operator<=, less_equal)
  TFC_BINARY(operator>, greater)
  TFC_BINARY(operator>=, greater_equal)
  TFC_UNARY(abs, abs)
  TFC_UNARY(square, square)
  TFC_UNARY(sqrt, sqrt)
  TFC_UNARY(rsqrt, rsqrt)
  TFC_UNARY(exp, exp)
  TFC_UNARY(log, log)
  TFC_UNARY(sin, sin)
  TFC_UNARY(cos, cos)
  TFC_UNARY(tanh, tanh)
  TFC_UNARY(sigmoid, sigmoid)
  TFC_BINARY(pow, pow)
  TFC_BINARY(minimum, minimum)
  TFC_BINARY(maximum, maximum)
#undef TFC_UNARY
#undef TFC_BINARY
};

Jagged jagged(const Operand& values, const Tensor& offsets);
/// The values of `b`, once it is checked to have the rows and rank of `a`.
Tensor aligned_values(const Jagged& b, const Jagged& a);

Jagged where(const Jagged& condition, const Jagged& a, const Jagged& b);
/// `axis` is 2 or more.
Jagged expand_dims(const Jagged& x, int axis);
/// Along the last axis, which is not the jagged one.
Jagged vecdot(const Jagged& a, const Jagged& b);
Jagged vecdot(const Jagged& a, const Operand& b);

// The axes of these must include 1, the jagged one. An empty row's sum and mean are 0, its max is the dtype's lowest
// value and its min the highest.
Tensor sum(const Jagged& x, const ReduceOptions& options = {});
Tensor mean(const Jagged& x, const ReduceOptions& options = {});
Tensor max(const Jagged& x, const ReduceOptions& options = {});
Tensor min(const Jagged& x, const ReduceOptions& options = {});

Jagged softmax(const Jagged& x, AxisOption options = {-1});
/// Along axis 1 by default.
Jagged cumsum(const Jagged& x, const CumulativeOptions& options = {});
/// Within each row of a [rows, *] tensor, stably. `argsort` counts from the row's start.
Jagged sort(const Jagged& x, const SortOptions& options = {});
Jagged argsort(const Jagged& x, const SortOptions& options = {});

// Losses count the real entries only. With no reduction they give the values of a jagged tensor with x's offsets.
Tensor mse_loss(const Jagged& x, const Jagged& y, const LossOptions& options = {});
Tensor l1_loss(const Jagged& x, const Jagged& y, const LossOptions& options = {});
Tensor huber_loss(const Jagged& x, const Jagged& y, const HuberOptions& options = {});
Tensor bce_with_logits(const Jagged& logits, const Jagged& targets, const LossOptions& options = {});
Tensor cross_entropy(const Jagged& logits, const Jagged& labels, const CrossEntropyOptions& options = {});
template <std::convertible_to<LossOptions> Options>
Tensor cross_entropy(const Jagged& logits, const Jagged& labels, const Options& options) {
  return cross_entropy(logits, labels, CrossEntropyOptions{.reduction = LossOptions(options).reduction});
}

/// [rows, *, k] times one matrix [k, n] or vector [k], or a matrix for each row, [rows, k, n].
Jagged matmul(const Jagged& x, const Operand& matrix);
/// For each row, the transpose of a's [*, m] times b's [*, n]: [rows, m, n].
Tensor jagged_jagged_bmm(const Jagged& a, const Jagged& b);

/// The rows at these positions.
Jagged select_rows(const Jagged& x, const Operand& index, const TotalOption& options = {});
/// The rows where a vector of bools holds.
Jagged mask_rows(const Jagged& x, const Operand& keep, const TotalOption& options = {});
/// Up to `length` entries of each row, from `start` on. Both are numbers, or have an entry for each row.
Jagged slice_rows(const Jagged& x, const Operand& start, const Tensor& length, const TotalOption& options = {});
/// The entries where a [rows, *] tensor of bools holds.
Jagged mask_entries(const Jagged& x, const Jagged& keep);

/// A result of `map_rows`. It is jagged if the function gave a row's length as its first size, and otherwise dense,
/// with a slice for each row. It converts to whichever it is.
struct MappedRows {
  Tensor values;
  Tensor offsets{};  ///< Only if it is jagged.
  Location site{};

  bool is_jagged() const { return offsets.defined(); }
  operator Jagged() const;
  operator Tensor() const;
};

namespace detail {
std::vector<MappedRows> map_rows(FlatFunction f, const std::vector<MappedRows>& arguments, Location where);
inline MappedRows as_rows(const Jagged& x) { return {x.values, x.offsets, x.site}; }
inline MappedRows as_rows(const Tensor& x) { return {x}; }
inline MappedRows as_rows(const MappedRows& x) { return x; }
}  // namespace detail

/// Calls f on each row of the jagged arguments, as a dense tensor of that row's length, and on each slice of the dense
/// ones. f gives a Tensor, or a list of them. Nothing is padded, and nothing passes from one row to another.
template <class F, class... Args>
auto map_rows(F f, const Args&... args) {
  const std::vector<MappedRows> arguments{detail::as_rows(args)...};
  const auto call = [&]<size_t... place>(const Tensors& rows, std::index_sequence<place...>) {
    return f(rows[place]...);
  };
  using Result = decltype(call({}, std::index_sequence_for<Args...>()));
  const auto flat = [&](const Tensors& rows) { return leaves_of(call(rows, std::index_sequence_for<Args...>())); };
  std::vector<MappedRows> results = detail::map_rows(flat, arguments, arguments[0].site);
  if constexpr (std::is_convertible_v<Result, Tensor>) {
    return results[0];
  } else {
    return results;
  }
}

/// Within each row, on [rows, *, heads, d] or [rows, *, d]. The keys may have other lengths than the queries.
Jagged attention(const Jagged& queries, const Jagged& keys, const Jagged& values, const AttentionOptions& options = {});

/// Each row's entry `index`, which counts from the row's end if it is negative. A row that lacks it is an error.
Tensor entry_of_rows(const Jagged& x, const Operand& index);

struct EmbeddingBagOptions {
  std::string mode = "sum";  ///< Or "mean".
  Tensor weights{};          ///< One for each index.
};
/// For each row of indices, the sum or mean of those rows of the table.
Tensor embedding_bag(const Operand& table, const Tensor& indices, const Tensor& offsets,
                     const EmbeddingBagOptions& options = {});

}  // namespace tfc
