#include "stdlib/nn/windows.h"

#include "stdlib/support.h"

namespace tfc::lib {
namespace {

/// Each tap of a window along `axis`, as a new axis at `place`.
Tensor slide(const Tensor& x, int axis, int place, const Sliding& sliding) {
  const int64_t reach = sliding.reach();
  const Dim length = x.size(axis);
  check(length > reach, "a window that spans {} does not fit in a padded axis of {}", {reach + 1, length});
  Tensors taps;
  for (int tap = 0; tap < sliding.size; ++tap) taps.push_back(sliced(x, axis, sliding.places_of(tap)));
  return stack(taps, {.axis = place});
}

}  // namespace

Slice Sliding::places_of(int tap) const {
  const int64_t offset = int64_t{tap} * dilation;
  return slice(offset, offset == reach() ? none : Tensor(offset - reach()), stride);
}

Key keyed(Key key, const Slidings& axes) {
  for (const Sliding& axis : axes)
    for (const int number : {axis.size, axis.stride, axis.padding, axis.dilation}) key.add(number);
  return key;
}

void require_valid(const char* function, const Slidings& axes) {
  for (const Sliding& axis : axes) {
    require(axis.size >= 1 && axis.stride >= 1 && axis.dilation >= 1,
            "{} needs sizes, strides and dilations of at least 1", function);
    require(axis.padding >= 0, "{} got a negative padding", function);
  }
}

Tensor windows(const Tensor& x, const Slidings& axes, const Scalar& fill, int later_axes) {
  const int count = static_cast<int>(axes.size());
  std::vector<std::pair<Dim, Dim>> widths(x.rank() - later_axes - count, std::pair<Dim, Dim>(0, 0));
  for (const Sliding& axis : axes) widths.emplace_back(axis.padding, axis.padding);
  widths.resize(x.rank(), std::pair<Dim, Dim>(0, 0));
  Tensor all = pad(x, widths, {.value = fill});
  for (int i = 0; i < count; ++i) {
    const int first_place = all.rank() - later_axes - count;
    all = slide(all, first_place + i, first_place, axes[i]);
  }
  return all;
}

}  // namespace tfc::lib
