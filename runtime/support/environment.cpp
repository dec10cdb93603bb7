#include "runtime/support/environment.h"

#include <cstdlib>

#include "runtime/support/fail.h"

namespace tfc {

std::optional<int64_t> number_from_environment(const char* variable, int64_t least, int64_t most) {
  const char* text = std::getenv(variable);
  if (!text || !*text) return std::nullopt;
  char* rest = nullptr;
  const int64_t number = std::strtoll(text, &rest, 10);
  if (*rest || number < least || number > most)
    fail("{} must be a whole number from {} to {}, but is '{}'", variable, least, most, text);
  return number;
}

}  // namespace tfc
