#include "frontend/script/syntax/source.h"

#include <algorithm>
#include <cctype>
#include <list>
#include <mutex>

#include "frontend/script/values/bounds.h"
#include "runtime/files/disk.h"
#include "runtime/support/fail.h"

namespace tfc::script {
namespace {

std::mutex sources_mutex;
std::list<Source> sources;  // The newest first.

/// Counts a swap of neighbours as one edit, and a change of case as none.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& best = cost[i][j];
      best = i + j;
      if (i == 0 || j == 0) continue;
      best = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1])});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
        best = std::min(best, cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string with_plain_lines(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string clean;
  for (size_t i = 0; i < text.size(); ++i)
    if (!text.substr(i).starts_with("\r\n")) clean += text[i] == '\r' ? '\n' : text[i];
  return clean;
}

const Source& add_source(std::string_view name, std::string_view text) {
  if (text.size() > most_source_bytes)
    fail("'{}' is larger than the {} MiB that a script may be", name, most_source_bytes >> 20);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) fail("'{}' is UTF-16; save it as UTF-8", name);
  std::string clean = with_plain_lines(text);
  if (!clean.ends_with('\n')) clean += '\n';
  const std::lock_guard lock(sources_mutex);
  return sources.emplace_front(Source{intern(name), std::move(clean)});
}

const Source& read_source(const std::string& path) {
  std::string text;
  try {
    text = files::read_file(path, most_source_bytes);
  } catch (const Error& error) {
    fail("cannot read '{}': {}", path, error.message());
  }
  return add_source(path, text);
}

std::string source_line(Location where) {
  if (!where) return "";
  const std::lock_guard lock(sources_mutex);
  const auto source = std::ranges::find(sources, std::string_view(where.file), &Source::name);
  if (source == sources.end()) return "";
  size_t begin = 0;
  for (int line = 1; line < where.line && begin < source->text.size(); ++line)
    begin = source->text.find('\n', begin) + 1;
  return source->text.substr(begin, source->text.find('\n', begin) - begin);
}

std::string show_error(const Error& error) {
  const Location where = error.where();
  const std::string line = source_line(where);
  if (line.empty() || where.column == 0) return error.what();

  // Of a very long line, only the part around the caret.
  constexpr int most_before_caret = 160, most_shown = 240;
  const int length = static_cast<int>(line.size());
  const int first = std::clamp(where.column - most_before_caret, 1, length);
  const int last = std::min(first + most_shown, length);
  std::string shown, marks;
  for (int column = first; column <= last + 1; ++column) {
    const char c = line.c_str()[column - 1];
    const bool is_control = c >= 0 && c < ' ' && c != '\t';
    if (column <= last) shown += is_control ? '?' : c;
    const bool is_utf8_continuation = (c & 0xC0) == 0x80;
    if (is_utf8_continuation) continue;
    if (column == where.column) {
      marks += '^';
    } else if (column >= where.begin && column < where.end && column <= last) {
      marks += '~';
    } else {
      marks += c == '\t' ? '\t' : ' ';
    }
  }
  marks.erase(marks.find_last_not_of(" \t") + 1);
  return fmt::format("{}\n{}\n{}", error.what(), shown, marks);
}

std::string suggestion(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t longest_compared = 64;
  const std::string* nearest = nullptr;
  size_t least = 1 + (name.size() + 1) / 3;  // About a third of the letters may be wrong.
  for (const std::string& candidate : candidates) {
    if (candidate == name || std::max(name.size(), candidate.size()) > longest_compared) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance >= least) continue;
    least = distance;
    nearest = &candidate;
  }
  return nearest ? fmt::format("; did you mean '{}'?", *nearest) : "";
}

}  // namespace tfc::script
