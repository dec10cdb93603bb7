#pragma once

// Cutting and joining the short vectors that operands, shapes and indices are.

#include <cstddef>
#include <vector>

namespace tfc::ir {

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <class T>
std::vector<T> part(const std::vector<T>& all, size_t first, size_t count) {
  return {all.begin() + static_cast<ptrdiff_t>(first), all.begin() + static_cast<ptrdiff_t>(first + count)};
}

template <class T>
std::vector<T> head(const std::vector<T>& all, size_t count) {
  return part(all, 0, count);
}

template <class T>
std::vector<T> tail(const std::vector<T>& all, size_t first) {
  return part(all, first, all.size() - first);
}

}  // namespace tfc::ir
