// Padding and unpadding are both gathers, and each is the other's gradient.

#include "stdlib/jagged/segments.h"
#include "stdlib/support.h"
#include "tfc/jagged.h"

namespace tfc {
namespace {

using namespace lib;

using Levels = std::vector<Segments>;

/// Builds the levels from the inside out, as each one's rows are the entries of the one around it.
Levels levels_of(const Tensors& offsets, Dim total, Segments (*make)(const Tensor&, const Dim&)) {
  require(!offsets.empty(), "a jagged tensor needs at least one level of offsets");
  Levels levels;
  for (size_t i = offsets.size(); i-- > 0;) {
    levels.insert(levels.begin(), make(offsets[i], total));
    total = levels.front().rows();
  }
  return levels;
}

/// A custom gradient's inputs are a tensor and then the levels' offsets.
Tensors with_offsets(const Tensor& x, const Levels& levels) {
  Tensors inputs{x};
  for (const Segments& level : levels) inputs.push_back(level.offsets());
  return inputs;
}
Levels levels_among(const Tensors& inputs, const Dim& total) {
  return levels_of(Tensors(inputs.begin() + 1, inputs.end()), total,
                   [](const Tensor& offsets, const Dim& count) { return Segments(offsets, count); });
}
Tensors for_first_input(const Tensor& gradient, const Tensors& inputs) {
  Tensors gradients(inputs.size());
  gradients[0] = reshape(gradient, inputs[0].shape());
  return gradients;
}

/// For each cell of the padded tensor, the entry that it shows, if it is real.
struct Cells {
  Tensor entry;
  Tensor real;
};

Cells cells_of(const Levels& levels, const Shape& max_lens) {
  Tensor start = levels[0].starts();
  Tensor stop = levels[0].stops();
  for (size_t i = 0;; ++i) {
    const Tensor entry = expand_dims(start, -1) + arange(max_lens[i]);
    const Tensor real = entry < expand_dims(stop, -1);
    if (i + 1 == levels.size()) return {entry, real};
    start = masked_gather(levels[i + 1].starts(), entry, real);
    stop = masked_gather(levels[i + 1].stops(), entry, real);
  }
}

Tensor unpadded(const Tensor& dense, const Levels& levels);

Tensor zero_padded(const Tensor& values, const Levels& levels, const Cells& cells) {
  // Real entries are known to be in range, so dropping the others spares a check.
  const auto forward = [&](const Tensors& in) {
    return Tensors{take(in[0], where(cells.real, cells.entry, in[0].size(0)), {.axis = 0, .mode = "drop"})};
  };
  const auto backward = [](const Tensors& in, const Tensors&, const Tensors& cotangents) {
    return for_first_input(unpadded(cotangents[0], levels_among(in, in[0].size(0))), in);
  };
  return custom_grad(forward, backward, with_offsets(values, levels))[0];
}

Tensor unpadded(const Tensor& dense, const Levels& levels) {
  const int depth = static_cast<int>(levels.size());
  const auto forward = [&](const Tensors& in) {
    Tensors cell(depth + 1);
    Tensor row = levels.back().row();
    Tensor real = levels.back().inside();
    cell[depth] = levels.back().position_in_row();
    for (int level = depth - 1; level > 0; --level) {
      const Segments& outer = levels[level - 1];
      cell[level] = masked_gather(outer.position_in_row(), row, real);
      row = masked_gather(outer.row(), row, real, -1);
      real = row >= 0 && row < outer.rows();
    }
    cell[0] = row;
    for (int axis = 1; axis <= depth; ++axis) real &= cell[axis] < dense.size(axis);
    return Tensors{masked_gather(in[0], cell, real)};
  };
  const auto backward = [depth](const Tensors& in, const Tensors&, const Tensors& cotangents) {
    const Levels same = levels_among(in, cotangents[0].size(0));
    const Shape shape = in[0].shape();
    const Cells cells = cells_of(same, Shape(shape.begin() + 1, shape.begin() + 1 + depth));
    return for_first_input(zero_padded(cotangents[0], same, cells), in);
  };
  return custom_grad(forward, backward, with_offsets(dense, levels))[0];
}

}  // namespace

Tensor jagged_to_padded(const Operand& values, const Tensor& offsets, const Dim& max_len,
                        const PaddedOptions& options) {
  return jagged_to_padded(values, Tensors{offsets}, Shape{max_len}, options);
}

Tensor jagged_to_padded(const Operand& values, const Tensors& offsets, const Shape& max_lens,
                        const PaddedOptions& options) {
  const std::tuple<Tensor, Tensors, Shape, Tensor> arguments(values, offsets, max_lens, options.pad);
  return fused_on(Key("jagged_to_padded"), values.where, arguments, [](const auto& in) {
    const auto& [entries, all_offsets, lengths, pad] = in;
    require(entries.rank() > 0, "jagged values need an axis of entries, but got {}", describe(entries));
    require(all_offsets.size() == lengths.size(), "jagged_to_padded got {} levels of offsets but {} lengths",
            all_offsets.size(), lengths.size());
    for (const Dim& length : lengths) check(length >= 0, "jagged_to_padded got a max_len of {}", {length});
    const Levels levels = levels_of(all_offsets, entries.size(0), Segments::checked);
    const Cells cells = cells_of(levels, lengths);
    const Tensor dense = zero_padded(entries, levels, cells);
    if (is_float(pad.dtype()) && !is_float(dense.dtype()))
      check(all(pad == trunc(pad)), "jagged_to_padded cannot pad integers with a fraction or NaN");
    return where(leading(cells.real, dense.rank()), dense, pad.astype(dense.dtype()));
  })[0];
}

Tensor padded_to_jagged(const Operand& dense, const Tensor& offsets, const TotalOption& options) {
  return padded_to_jagged(dense, Tensors{offsets}, options);
}

Tensor padded_to_jagged(const Operand& dense, const Tensors& offsets, const TotalOption& options) {
  const std::tuple<Tensor, Tensors, Tensor> arguments(dense, offsets, options.total);
  return fused_on(Key("padded_to_jagged"), dense.where, arguments, [](const auto& in) {
    const auto& [padded, all_offsets, total] = in;
    require(padded.rank() > static_cast<int>(all_offsets.size()),
            "padded_to_jagged needs an axis of rows and one for each level of offsets, but got {}", describe(padded));
    const Levels levels = levels_of(all_offsets, total, Segments::checked);
    check(padded.size(0) == levels[0].rows(), "padded_to_jagged got {} padded rows, but offsets for {}",
          {padded.size(0), levels[0].rows()});
    return unpadded(padded, levels);
  })[0];
}

Tensor inverse_offsets(const Operand& offsets, const TotalOption& options) {
  return fused(Key("inverse_offsets"), offsets.where, {offsets, options.total},
               [](const Tensors& in) { return Segments::checked(in[0], in[1]).row(); });
}

Tensor offsets_from_lengths(const Operand& lengths) {
  return fused(Key("offsets_from_lengths"), lengths.where, {lengths}, [](const Tensors& in) {
    require(in[0].rank() == 1 && is_integer(in[0].dtype()), "lengths must be a vector of integers, but got {}",
            describe(in[0]));
    const Tensor wide = in[0].astype(i64);
    const Tensor row = arange(wide.size(0));
    check(wide >= 0, "row {} has the negative length {}", {row, wide});
    const Tensor stops = cumsum(wide);
    const DType dtype = in[0].dtype() == i32 ? i32 : i64;
    if (dtype == i32) check(stops <= INT32_MAX, "row {} ends at {}, which i32 offsets cannot hold", {row, stops});
    return concat({zeros({1}, dtype), stops.astype(dtype)});
  });
}

}  // namespace tfc
