#include "stdlib/nn/convolver.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "stdlib/support.h"
#include "tfc/sizes.h"

namespace tfc::lib {
namespace {

constexpr int first_spatial_axis = 2;

Shape spatial_sizes(const Tensor& x) { return followed_by({}, x, first_spatial_axis); }

Tensor channels_last(const Tensor& x) { return moveaxis(x, 1, x.rank() - 1); }

/// The windows of [batch, lengths..., channels], as [batch, groups, places..., taps..., channels of a group]. With the
/// channels innermost, each tap of a window is one run of neighbours in memory.
Tensor grouped_windows(const Tensor& images, const Slidings& axes, int groups) {
  const int count = static_cast<int>(axes.size());
  const Tensor all = windows(images, axes, 0, 1);
  Shape shape = all.shape();
  shape.back() = groups;
  shape.emplace_back(floor_divide(images.size(-1), groups));
  std::vector<int> order{0, 2 * count + 1};
  for (const int first : {1 + count, 1})
    for (int i = 0; i < count; ++i) order.push_back(first + i);
  order.push_back(2 * count + 2);
  return transpose(reshape(all, shape), order);
}

Shape places_of(const Tensor& grouped) {
  const Shape shape = grouped.shape();
  return {shape.begin() + 2, shape.begin() + 2 + (grouped.rank() - 3) / 2};
}

/// As [batch, groups, places, depth].
Tensor as_matrices(const Tensor& grouped) {
  const Shape places = places_of(grouped);
  const Dim depth = product(followed_by({}, grouped, 2 + static_cast<int>(places.size())));
  return reshape(grouped, {grouped.size(0), grouped.size(1), product(places), depth});
}

/// `filters` is [groups, outputs of a group, channels of a group, taps...], and the result [batch, groups, outputs of a
/// group, places].
Tensor times_windows(const Tensor& filters, const Tensor& grouped) {
  const Tensor matrices = as_matrices(grouped);
  const Tensor by_tap = moveaxis(filters, 2, filters.rank() - 1);
  return matmul(reshape(by_tap, {filters.size(0), filters.size(1), matrices.size(3)}), swapaxes(matrices, 2, 3));
}

Tensor in_groups(const Tensor& filters, int groups) {
  return reshape(filters, followed_by({groups, floor_divide(filters.size(0), groups)}, filters, 1));
}

/// With a stride s, entry `s * v + phase` of an image meets only some of the taps. So the gradient of each phase is a
/// convolution with stride 1 and those taps alone, and no work is spent on zeros. With 3 taps, stride 2 and padding 1:
///
///   phase 0   image[2v]     = filter[1] * result[v]
///   phase 1   image[2v + 1] = filter[2] * result[v] + filter[0] * result[v + 1]
///
/// Neighbouring phases that read the same results are one product, as all are when the stride is the filter's size.
struct Phases {
  int count;
  int first_tap;         ///< Of the first phase. Each further phase starts one later.
  int taps;              ///< Of each phase.
  int64_t first_result;  ///< The result that entry v = 0 reads with its last tap. It may be negative.
};

/// From one tap of a phase to its next, and the distance between the results that those two read.
int tap_step(const Sliding& axis) { return axis.stride / std::gcd(axis.stride, axis.dilation); }
int result_step(const Sliding& axis) { return axis.dilation / std::gcd(axis.stride, axis.dilation); }

Phases one_phase(const Sliding& axis, int phase) {
  for (int tap = 0; tap < std::min(axis.size, tap_step(axis)); ++tap) {
    const int64_t distance = int64_t{phase} + axis.padding - int64_t{tap} * axis.dilation;
    if (distance % axis.stride != 0) continue;
    const int taps = (axis.size - 1 - tap) / tap_step(axis) + 1;
    return {1, tap, taps, distance / axis.stride - int64_t{taps - 1} * result_step(axis)};
  }
  return {1, 0, 0, 0};
}

std::vector<Phases> phases_of(const Sliding& axis) {
  std::vector<Phases> all{one_phase(axis, 0)};
  for (int phase = 1; phase < axis.stride; ++phase) {
    const Phases next = one_phase(axis, phase);
    Phases& last = all.back();
    const bool follows = next.first_result == last.first_result && next.first_tap == last.first_tap + last.count;
    if (next.taps == last.taps && (next.taps == 0 || follows)) {
      ++last.count;
    } else {
      all.push_back(next);
    }
  }
  return all;
}

/// Computes the images phase by phase, and interleaves the phases.
class TransposedConvolution {
 public:
  TransposedConvolution(const Convolver& convolver, const Tensor& results, const Tensor& filters, Shape lengths)
      : axes_(convolver.axes),
        count_(static_cast<int>(axes_.size())),
        groups_(convolver.groups),
        results_(results),
        filters_(swapaxes(in_groups(filters, convolver.groups), 1, 2)),
        lengths_(std::move(lengths)) {
    // A window needs at least one place, also where the image is empty and all of it is padding.
    for (int i = 0; i < count_; ++i)
      steps_.push_back(maximum(floor_divide(lengths_[i] + (axes_[i].stride - 1), axes_[i].stride), 1));
  }

  Tensor images() const {
    // From [batch, channels, phases..., steps...] to each axis's steps and then its phases.
    std::vector<int> order{0, 1};
    Shape whole = leading_sizes();
    for (int i = 0; i < count_; ++i) {
      order.insert(order.end(), {first_spatial_axis + count_ + i, first_spatial_axis + i});
      whole.emplace_back(steps_[i] * axes_[i].stride);
    }
    Tensor images = reshape(transpose(all_phases({}), order), whole);
    Shape wanted = leading_sizes();
    for (int i = 0; i < count_; ++i) {
      images = sliced(images, first_spatial_axis + i, slice(none, lengths_[i]));
      wanted.push_back(lengths_[i]);
    }
    return reshape(images, wanted);
  }

 private:
  Shape leading_sizes() const { return {results_.size(0), filters_.size(0) * filters_.size(1)}; }

  /// With these phases on the first axes, and all on the others.
  Tensor all_phases(std::vector<Phases> chosen) const {
    const int axis = static_cast<int>(chosen.size());
    if (axis == count_) return some_phases(chosen);
    Tensors parts;
    chosen.emplace_back();
    for (const Phases& phases : phases_of(axes_[axis])) {
      chosen.back() = phases;
      parts.push_back(all_phases(chosen));
    }
    return concat(parts, {.axis = first_spatial_axis + axis});
  }

  Tensor some_phases(const std::vector<Phases>& chosen) const {
    Shape shape = leading_sizes();
    for (const Phases& phases : chosen) shape.emplace_back(phases.count);
    shape.insert(shape.end(), steps_.begin(), steps_.end());
    if (std::ranges::count(chosen, 0, &Phases::taps) > 0) return zeros(shape, results_.dtype());
    return reshape(times_windows(filters_for(chosen), windows_for(chosen)), shape);
  }

  /// [groups, channels of a group and phases, outputs of a group, taps...], with the taps reversed.
  Tensor filters_for(const std::vector<Phases>& chosen) const {
    Tensor filters = filters_;
    Dim rows = filters.size(1);
    for (int i = 0; i < count_; ++i) {
      const Phases& phases = chosen[i];
      const int axis = filters.rank() - count_ + i;
      const int step = tap_step(axes_[i]);
      Tensors each;
      for (int first = phases.first_tap; first < phases.first_tap + phases.count; ++first)
        each.push_back(flip(sliced(filters, axis, slice(first, none, step)), {.axis = axis}));
      filters = stack(each, {.axis = 2 + i});
      rows = rows * phases.count;
    }
    return reshape(filters, followed_by({filters.size(0), rows}, filters, 2 + count_));
  }

  Tensor windows_for(const std::vector<Phases>& chosen) const {
    // All phases pad alike, and so share one copy of the results.
    std::vector<std::pair<Dim, Dim>> widths{{0, 0}};
    std::vector<Slice> ranges;
    Slidings slidings;
    for (int i = 0; i < count_; ++i) {
      const auto [before, beyond] = margins(axes_[i]);
      const Dim after = maximum(steps_[i] + beyond - results_.size(first_spatial_axis + i), 0);
      widths.emplace_back(before, after);
      slidings.push_back({.size = chosen[i].taps, .dilation = result_step(axes_[i])});
      const int64_t start = before + chosen[i].first_result;
      ranges.push_back(slice(start, steps_[i] + (start + slidings[i].reach())));
    }
    widths.emplace_back(0, 0);
    Tensor read = pad(channels_last(results_), widths);
    for (int i = 0; i < count_; ++i) read = sliced(read, 1 + i, ranges[i]);
    return grouped_windows(read, slidings, groups_);
  }

  /// How far any phase reads before the first step, and beyond the last.
  static std::pair<int64_t, int64_t> margins(const Sliding& axis) {
    int64_t before = 0;
    int64_t beyond = 0;
    for (const Phases& phases : phases_of(axis)) {
      if (phases.taps == 0) continue;
      before = std::max(before, -phases.first_result);
      beyond = std::max(beyond, phases.first_result + int64_t{phases.taps - 1} * result_step(axis));
    }
    return {before, beyond};
  }

  const Slidings& axes_;
  int count_;  ///< Of the spatial axes.
  int groups_;
  Tensor results_;
  Tensor filters_;  ///< [groups, channels of a group, outputs of a group, taps...]
  Shape lengths_;
  Shape steps_;  ///< The entries of one phase, along each axis.
};

/// Whether each group has one channel, and a window is small enough to write out.
bool is_depthwise(const Convolver& convolver, const Tensor& filters) {
  constexpr int64_t most_taps = 64;
  int64_t taps = 1;
  for (const Sliding& axis : convolver.axes) taps = std::min(taps * axis.size, most_taps + 1);
  if (convolver.groups == 1 || taps > most_taps || example_size(filters, 1) != 1) return false;
  check_equal_sizes(filters.size(1), 1, [] { return "a depthwise filter has one channel"; });
  return true;
}

/// Such a convolution has nothing to multiply as matrices. It is a stencil: a sum of shifted images, each scaled by
/// one tap. Its gradients are those of that sum.
Tensor depthwise(const Convolver& convolver, const Tensor& images, const Tensor& filters) {
  const int count = static_cast<int>(convolver.axes.size());
  const DType wide = accumulator_of(images.dtype());
  std::vector<std::pair<Dim, Dim>> widths(first_spatial_axis, std::pair<Dim, Dim>(0, 0));
  for (const Sliding& axis : convolver.axes) widths.emplace_back(axis.padding, axis.padding);

  // Each term has [batch, groups, 1, places...] and [groups, outputs of a group, 1...].
  std::vector<std::pair<Tensor, Tensor>> terms{{expand_dims(pad(images.astype(wide), widths), 2),
                                                squeeze(in_groups(filters.astype(wide), convolver.groups), {2})}};
  for (int i = 0; i < count; ++i) {
    const Sliding& axis = convolver.axes[i];
    for (const auto& [shifted, weights] : std::exchange(terms, {}))
      for (int tap = 0; tap < axis.size; ++tap)
        terms.emplace_back(sliced(shifted, 3 + i, axis.places_of(tap)), sliced(weights, 2 + i, slice(tap, tap + 1)));
  }
  Tensor total;
  for (const auto& [shifted, weights] : terms) total = total.defined() ? total + shifted * weights : shifted * weights;
  return reshape(total, followed_by({images.size(0), filters.size(0)}, total, 3)).astype(images.dtype());
}

}  // namespace

Tensor Convolver::convolve(const Tensor& images, const Tensor& filters) const {
  if (is_depthwise(*this, filters)) return depthwise(*this, images, filters);
  const auto forward = [&](const Tensors& in) {
    const Tensor all = grouped_windows(channels_last(in[0]), axes, groups);
    Shape shape{in[0].size(0), in[1].size(0)};
    for (const Dim& length : places_of(all)) shape.push_back(length);
    return Tensors{reshape(times_windows(in_groups(in[1], groups), all), shape)};
  };
  const auto backward = [*this](const Tensors& in, const Tensors&, const Tensors& cotangents) {
    return Tensors{convolve_transposed(cotangents[0], in[1], spatial_sizes(in[0])), correlate(in[0], cotangents[0])};
  };
  return custom_grad(forward, backward, Tensors{images, filters}, CallSite::current())[0];
}

Tensor Convolver::convolve_transposed(const Tensor& results, const Tensor& filters, const Shape& lengths) const {
  const auto forward = [&](const Tensors& in) {
    return Tensors{TransposedConvolution(*this, in[0], in[1], lengths).images()};
  };
  const auto backward = [*this](const Tensors& in, const Tensors&, const Tensors& cotangents) {
    return Tensors{convolve(cotangents[0], in[1]), correlate(cotangents[0], in[0])};
  };
  return custom_grad(forward, backward, Tensors{results, filters}, CallSite::current())[0];
}

Tensor Convolver::correlate(const Tensor& images, const Tensor& results) const {
  const auto forward = [&](const Tensors& in) {
    const Tensor seen = as_matrices(grouped_windows(channels_last(in[0]), axes, groups));
    const Dim batch = seen.size(0);
    const Dim places = seen.size(2);
    const Dim outputs = in[1].size(1);
    // One product whose sum runs over the batch too.
    const auto by_place = [&](const Tensor& x) {
      return reshape(swapaxes(x, 0, 1), {groups, batch * places, x.size(3)});
    };
    const Tensor by_group = swapaxes(reshape(in[1], {batch, groups, floor_divide(outputs, groups), places}), 2, 3);
    Shape by_tap{outputs};
    for (const Sliding& axis : axes) by_tap.emplace_back(axis.size);
    by_tap.emplace_back(floor_divide(in[0].size(1), groups));
    const Tensor sums = reshape(matmul(swapaxes(by_place(by_group), 1, 2), by_place(seen)), by_tap);
    return Tensors{moveaxis(sums, sums.rank() - 1, 1)};
  };
  const auto backward = [*this](const Tensors& in, const Tensors&, const Tensors& cotangents) {
    return Tensors{convolve_transposed(in[1], cotangents[0], spatial_sizes(in[0])), convolve(in[0], cotangents[0])};
  };
  return custom_grad(forward, backward, Tensors{images, results}, CallSite::current())[0];
}

}  // namespace tfc::lib
