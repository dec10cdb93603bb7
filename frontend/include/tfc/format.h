#pragma once

// Lets fmt print tensors, variables and dtypes, in programs that have fmt.

#include "tfc/variable.h"

#if __has_include(<fmt/core.h>)
#include <fmt/core.h>

namespace tfc::detail {

struct TextFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

  auto format(const Tensor& x, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", tfc::to_string(x));
  }
  auto format(DType dtype, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", name_of(dtype));
  }
};

}  // namespace tfc::detail

template <class T>
struct fmt::formatter<T, char,
                      std::enable_if_t<std::is_base_of_v<tfc::Tensor, T> || std::is_same_v<T, tfc::Variable> ||
                                       std::is_same_v<T, tfc::DType>>> : tfc::detail::TextFormatter {};
#endif
