// runtime/standalone/ is linked only into the static runtime, for programs that were compiled ahead of time.
//
// The few functions of fmt's library that the runtime calls, so that a compiled program needs no libfmt. They are
// inline here, and so give way to those of a program that links fmt itself.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace tfc::rt {

[[gnu::used]] static std::string (*const keep_vformat)(fmt::string_view, fmt::format_args) = &fmt::vformat;
[[gnu::used]] static auto* const keep_assert_fail = &fmt::detail::assert_fail;

}  // namespace tfc::rt
