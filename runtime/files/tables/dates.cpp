#include "runtime/files/tables/dates.h"

#include <fmt/core.h>

#include <chrono>
#include <regex>
#include <string>

namespace tfc::files {
namespace {

/// Takes the parts of a date from the front of its text. Once a number is wrong, `is_at_end` stays false.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  bool is_at_end() const { return is_valid_ && rest_.empty(); }
  bool is_at_digit() const { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }

  bool accept(std::string_view wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(wanted.size());
    return true;
  }
  void expect(std::string_view wanted) { is_valid_ &= accept(wanted); }

  int number(int digits, int largest) {
    int value = 0;
    for (; digits > 0 && is_at_digit(); --digits) {
      value = 10 * value + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    is_valid_ &= digits == 0 && value <= largest;
    return value;
  }

 private:
  std::string_view rest_;
  bool is_valid_ = true;
};

/// In seconds ahead of UTC.
int scan_zone(DateScanner& scanner) {
  scanner.accept(" ");
  if (scanner.accept("Z") || scanner.accept("z") || scanner.accept("UTC")) return 0;
  const bool is_behind = scanner.accept("-");
  if (!is_behind && !scanner.accept("+")) return 0;
  int offset = 3600 * scanner.number(2, 23);
  if (scanner.accept(":") || scanner.is_at_digit()) offset += 60 * scanner.number(2, 59);
  return is_behind ? -offset : offset;
}

Instant scan_time_of_day(DateScanner& scanner) {
  Instant time{3600 * scanner.number(2, 23), 0};
  scanner.expect(":");
  time.seconds += 60 * scanner.number(2, 59);
  if (scanner.accept(":")) {
    time.seconds += scanner.number(2, 60);  // With a leap second.
    if (scanner.accept(".") || scanner.accept(","))
      for (double place = 0.1; scanner.is_at_digit(); place /= 10) time.fraction += place * scanner.number(1, 9);
  }
  time.seconds -= scan_zone(scanner);
  return time;
}

}  // namespace

std::optional<Instant> instant_in(std::string_view cell) {
  if (cell.size() < 10 || cell[4] != '-') return std::nullopt;
  DateScanner scanner(cell);
  const std::chrono::year year(scanner.number(4, 9999));
  scanner.expect("-");
  const int month = scanner.number(2, 12);
  scanner.expect("-");
  const std::chrono::year_month_day date = year / month / scanner.number(2, 31);

  Instant instant{0, 0};
  if (scanner.accept("T") || scanner.accept("t") || scanner.accept(" ")) instant = scan_time_of_day(scanner);
  if (!scanner.is_at_end() || !date.ok()) return std::nullopt;
  instant.seconds += std::chrono::sys_seconds(std::chrono::sys_days(date)).time_since_epoch().count();
  return instant;
}

bool looks_like_date(std::string_view cell) {
  constexpr size_t longest = 40;  // The matcher takes stack for each character.
  static const std::regex pattern = [] {
    const std::string in_digits = R"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)";
    const std::string month = R"((jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?)";
    const std::string with_month = fmt::format(R"((\d\d?[- ]{0}|{0}[- ]\d\d?,?)[- ]\d\d(\d\d)?)", month);
    return std::regex(fmt::format("({}|{})([ T].*)?", in_digits, with_month), std::regex::icase);
  }();
  return cell.size() <= longest && std::regex_match(cell.begin(), cell.end(), pattern);
}

}  // namespace tfc::files
