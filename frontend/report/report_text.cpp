#include "frontend/report/report_text.h"

#include <fmt/core.h>

#include <map>
#include <set>

namespace tfc::detail {

std::string lines_text(const std::vector<Location>& lines) {
  std::map<std::string_view, std::set<int>> files;
  for (const Location& where : lines)
    if (where) files[where.file].insert(where.line);
  std::string text;
  for (const auto& [path, numbers] : files) {
    text += fmt::format("{}{}", text.empty() ? "" : " ", path.substr(path.rfind('/') + 1));
    for (const int line : numbers) {
      const bool continues = numbers.contains(line - 1);
      const bool is_inside_run = continues && numbers.contains(line + 1);
      if (is_inside_run) continue;
      char separator = continues ? '-' : ',';
      if (line == *numbers.begin()) separator = ':';
      text += fmt::format("{}{}", separator, line);
    }
  }
  return text;
}

std::string quantity_text(double amount, std::string_view unit) {
  constexpr const char* prefixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 3;  // The empty one.
  for (; amount > 0 && amount < 1 && prefix > 0; --prefix) amount *= 1e3;
  for (; amount >= 999.5 && prefix + 1 < std::size(prefixes); ++prefix) amount /= 1e3;
  return fmt::format("{:.3g} {}{}", amount, prefixes[prefix], unit);
}

}  // namespace tfc::detail
