#include "stdlib/arrays/axes.h"

#include <algorithm>

#include "stdlib/support.h"

namespace tfc::lib {

std::vector<int> checked_axes(const char* function, const Tensor& x, const Axes& axes) {
  if (!axes.list) return other_axes(x, {});
  std::vector<int> checked;
  for (const int given : *axes.list) {
    const int axis = checked_axis(function, x, given);
    require(std::ranges::count(checked, axis) == 0, "{} got axis {} twice", function, axis);
    checked.push_back(axis);
  }
  return checked;
}

std::vector<int> other_axes(const Tensor& x, const std::vector<int>& axes) {
  std::vector<int> others;
  for (int axis = 0; axis < x.rank(); ++axis)
    if (std::ranges::count(axes, axis) == 0) others.push_back(axis);
  return others;
}

Shape sizes_along(const Tensor& x, const std::vector<int>& axes) {
  Shape sizes;
  for (const int axis : axes) sizes.push_back(x.size(axis));
  return sizes;
}

Tensor joined_at_end(const Tensor& x, const std::vector<int>& axes) {
  std::vector<int> order = other_axes(x, axes);
  Shape shape = sizes_along(x, order);
  order.insert(order.end(), axes.begin(), axes.end());
  shape.emplace_back(product(sizes_along(x, axes)));
  return reshape(transpose(x, order), shape);
}

}  // namespace tfc::lib
