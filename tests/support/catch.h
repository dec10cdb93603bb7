#pragma once

// Catch2, in the version that the distribution has.

#if TFC_CATCH_MAJOR >= 3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#else
#define CATCH_CONFIG_FAST_COMPILE
#include <catch2/catch.hpp>
#endif

#include <string>

namespace tfc::test {

/// For `CHECK_THROWS_WITH(f(), mentions("out of range"))`.
inline auto mentions(const std::string& text) {
#if TFC_CATCH_MAJOR >= 3
  return Catch::Matchers::ContainsSubstring(text);
#else
  return Catch::Matchers::Contains(text);
#endif
}

}  // namespace tfc::test
