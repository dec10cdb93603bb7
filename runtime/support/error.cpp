#include <mutex>
#include <set>

#include "runtime/support/fail.h"

namespace tfc {
namespace {

thread_local Location call_site;

std::string prefix(Location where) { return place_prefix(where) + "error: "; }

/// `what()` would end at a zero byte, which a name or a file's contents can bring into a message.
std::string with_zeros_escaped(std::string_view message) {
  std::string text;
  for (const char c : message) {
    if (c == '\0') {
      text += "\\0";
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace

std::string place_prefix(Location where) {
  if (!where) return "";
  if (where.column == 0) return fmt::format("{}:{}: ", where.file, where.line);
  return fmt::format("{}:{}:{}: ", where.file, where.line, where.column);
}

Error::Error(const std::string& message) : Error(message, call_site) {}

Error::Error(const std::string& message, Location where)
    : std::runtime_error(prefix(where) + with_zeros_escaped(message)),
      where_(where),
      message_start_(prefix(where).size()) {}

CallSite::CallSite(Location where) : outer_(call_site) {
  if (!outer_) call_site = where;
}

CallSite::CallSite(Location where, Override) : outer_(call_site), float_mode_(false) { call_site = where; }

CallSite::~CallSite() { call_site = outer_; }

Location CallSite::current() { return call_site; }

const char* intern(std::string_view text) {
  static std::mutex mutex;
  static auto& texts = *new std::set<std::string, std::less<>>;
  const std::lock_guard lock(mutex);
  return texts.emplace(text).first->c_str();
}

}  // namespace tfc
