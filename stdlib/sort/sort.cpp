// Picks an algorithm, and gives it axes, values of any rank, and a gradient.

#include "tfc/sort.h"

#include <memory>

#include "stdlib/sort/short_rows.h"
#include "stdlib/support.h"

namespace tfc {
namespace {

using namespace lib;

using Algorithm = std::function<Tensors(const Tensors& columns, const Rows& rows)>;

Algorithm radix(const KeyOrder& order, std::optional<int> digit_bits) {
  return [=](const Tensors& columns, const Rows& rows) {
    return on_gpu() ? onesweep_sort(columns, rows, order, digit_bits) : bucket_sort(columns, rows, order, digit_bits);
  };
}

/// Whether the words must decode to positions. If there are no values, and the code keeps all of a key's bits, they can
/// decode to the keys instead.
bool needs_positions(const Tensors& columns, const KeyOrder& order) {
  return columns.size() > 1 || order.ignores_bits();
}

std::unique_ptr<WordFormat> choose_format(const Tensors& columns, const KeyOrder& order) {
  if (needs_positions(columns, order)) return std::make_unique<PositionWords>(order, sorted_position_bits);
  if (is_float(order.key_type())) return std::make_unique<FloatWords>(order);
  return std::make_unique<IntegerWords>(order);
}

/// Gathers each column at the sorted positions. That happens outside the sort's kernel, so a column that is never used,
/// such as argsort's keys, costs nothing.
Tensors permute_rows(Tensors columns, const Rows& rows, const Tensor& positions) {
  const Shape shape{rows.count, rows.length};
  for (Tensor& column : columns) {
    const Tensor moved =
        take_along_axis(reshape(column, shape), reshape(positions, shape), {.axis = 1, .mode = "drop"});
    column = reshape(moved, column.shape());
  }
  return columns;
}

/// The best stable algorithm.
Algorithm stable(const KeyOrder& order, std::optional<int> digit_bits = {}) {
  return [=](const Tensors& columns, const Rows& rows) {
    const std::unique_ptr<WordFormat> format = choose_format(columns, order);
    const auto for_short_rows = [&] {
      const auto sort_words = on_gpu() ? group_merge_sort : row_per_lane_sort;
      const Tensor decoded = sort_words(columns[0], rows, *format);
      return needs_positions(columns, order) ? permute_rows(columns, rows, decoded) : Tensors{decoded};
    };
    const Tensor are_short = on_gpu() ? suit_group_merge(rows, *format) : suit_row_per_lane(rows);
    return cond(are_short, for_short_rows, [&] { return radix(order, digit_bits)(columns, rows); });
  };
}

/// Sorts tensors of one shape along their last axis.
Tensors sort_rows(const Algorithm& algorithm, Tensors columns) {
  const Shape shape = columns[0].shape();
  for (Tensor& column : columns) column = flatten(stop_gradient(column));
  columns = algorithm(columns, {product(Shape(shape.begin(), shape.end() - 1)), shape.back()});
  for (Tensor& column : columns) column = reshape(column, shape);
  return columns;
}

/// For each sorted key, its position in the flattened keys.
Tensor origins(const Algorithm& algorithm, const Tensor& keys) {
  return sort_rows(algorithm, {keys, reshape(arange(keys.numel()), keys.shape())})[1];
}

/// The gradient sorts again for the positions, so that a sort that is not differentiated carries none.
Tensors differentiable_sort(const Algorithm& algorithm, const Tensors& columns) {
  const GradientRule rule = [algorithm](const Tensors& inputs, const Tensors&, const Tensors& cotangents) {
    const Tensor from = flatten(origins(algorithm, inputs[0]));
    Tensors gradients(inputs.size());
    for (size_t c = 0; c < inputs.size(); ++c) {
      if (!is_float(inputs[c].dtype()) || !cotangents[c].defined()) continue;
      const Tensor flat = flatten(cotangents[c]);
      gradients[c] = reshape(scatter(zeros_like(flat), from, flat, {.unique = true}), inputs[c].shape());
    }
    return gradients;
  };
  return custom_grad([&](const Tensors& in) { return sort_rows(algorithm, in); }, rule, columns);
}

/// Keys, and values if there are any, for the algorithms that users call by name.
Tensors sort_pairs(const char* name, const Algorithm& algorithm, const Tensor& keys, const Tensor& values) {
  require(keys.rank() > 0, "{} needs keys with an axis, but got {}", name, describe(keys));
  if (!values.defined()) return differentiable_sort(algorithm, {keys});

  require(values.rank() >= keys.rank(), "{} needs a value for each key, but got keys {} and values {}", name,
          describe(keys), describe(values));
  for (int axis = 0; axis < keys.rank(); ++axis)
    check(keys.size(axis) == values.size(axis), std::string(name) + " got {} keys but {} values along an axis",
          {keys.size(axis), values.size(axis)});
  const Tensor paired = reshape(values, followed_by(keys.shape(), values, keys.rank()));
  if (values.rank() == keys.rank()) return differentiable_sort(algorithm, {keys, paired});

  const Tensor from = origins(algorithm, keys);
  const Tensor rows = reshape(paired, followed_by({keys.numel()}, values, keys.rank()));
  return Tensors{take(flatten(keys), from), take(rows, from)};
}

Tensors radix_pairs(const Operand& keys, const Tensor& values, const RadixSortOptions& options) {
  const Key key("radix_sort", options.bits_per_pass, options.max_bits);
  return fused_many(key, keys.where, {keys, values}, [&](const Tensors& in) {
    const int bits = options.bits_per_pass.value_or(1);
    require(bits >= 1 && bits <= 11, "radix_sort takes 1 to 11 bits a pass, but got {}", bits);
    const KeyOrder order(in[0].dtype(), false, options.max_bits);
    // Many short rows would leave a radix sort's tiles empty, so only a vector always gets the algorithm it asks for.
    const Algorithm algorithm =
        in[0].rank() == 1 ? radix(order, options.bits_per_pass) : stable(order, options.bits_per_pass);
    return sort_pairs("radix_sort", algorithm, in[0], in[1]);
  });
}

Tensors bitonic_pairs(const Operand& keys, const Tensor& values) {
  return fused_many(Key("bitonic_sort"), keys.where, {keys, values}, [](const Tensors& in) {
    const Algorithm network = [order = KeyOrder(in[0].dtype())](const Tensors& columns, const Rows& rows) {
      return bitonic_network(columns, rows, order);
    };
    return sort_pairs("bitonic_sort", network, in[0], in[1]);
  });
}

/// For a thread's few keys: each one's rank is the number of those that come before it, which needs no memory.
Tensor positions_by_rank(const Tensor& keys, const KeyOrder& order) {
  const Tensor codes = order.code(stop_gradient(keys));
  const Tensor places = arange(keys.size(-1));
  const Tensor own = expand_dims(codes, -1);
  const Tensor others = expand_dims(codes, -2);
  const Tensor ranks = sum(where(places < expand_dims(places, 1), others <= own, others < own), {.axis = -1});
  return sum(where(expand_dims(ranks, -2) == expand_dims(places, 1), places, 0), {.axis = -1});
}

enum class Sorted : bool { keys, positions };

Tensor sorted_along_last_axis(const Tensor& keys, const KeyOrder& order, Sorted wanted) {
  if (is_in_thread()) {
    const Tensor positions = positions_by_rank(keys, order);
    return wanted == Sorted::positions ? positions : take_along_axis(keys, positions, {.axis = -1, .mode = "drop"});
  }
  if (wanted == Sorted::keys) return differentiable_sort(stable(order), {keys})[0];
  return sort_rows(stable(order), {keys, broadcast_to(arange(keys.size(-1)), keys.shape())})[1];
}

/// As in NumPy, by real parts, and where those tie by imaginary parts.
Tensor sorted_by_parts(const Tensor& z, const SortOptions& options, Sorted wanted) {
  const TakeOptions along{.axis = options.axis, .mode = "drop"};
  const Tensor by_imaginary = argsort(imag(z), options);
  const Tensor by_real = argsort(take_along_axis(real(z), by_imaginary, along), options);
  const Tensor positions = take_along_axis(by_imaginary, by_real, along);
  return wanted == Sorted::positions ? positions : take_along_axis(z, positions, along);
}

Tensor along_axis(const char* name, const Operand& x, const SortOptions& options, Sorted wanted) {
  return fused(Key(name, options.axis, options.descending), x.where, {x}, [&](const Tensors& in) {
    const int axis = checked_axis(name, in[0], options.axis);
    if (is_complex(in[0].dtype())) return sorted_by_parts(in[0], options, wanted);
    const KeyOrder order(in[0].dtype(), options.descending);
    return moveaxis(sorted_along_last_axis(moveaxis(in[0], axis, -1), order, wanted), -1, axis);
  });
}

}  // namespace

Tensor sort(const Operand& x, const SortOptions& options) { return along_axis("sort", x, options, Sorted::keys); }

Tensor argsort(const Operand& x, const SortOptions& options) {
  return along_axis("argsort", x, options, Sorted::positions);
}

Tensor radix_sort(const Operand& keys, const RadixSortOptions& options) { return radix_pairs(keys, none, options)[0]; }

std::pair<Tensor, Tensor> radix_sort(const Operand& keys, const Tensor& values, const RadixSortOptions& options) {
  const Tensors sorted = radix_pairs(keys, values, options);
  return {sorted[0], values.defined() ? sorted[1] : none};
}

Tensor bitonic_sort(const Operand& keys) { return bitonic_pairs(keys, none)[0]; }

std::pair<Tensor, Tensor> bitonic_sort(const Operand& keys, const Tensor& values) {
  const Tensors sorted = bitonic_pairs(keys, values);
  return {sorted[0], values.defined() ? sorted[1] : none};
}

}  // namespace tfc
