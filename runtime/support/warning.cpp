#include "tfc/warning.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string_view>

#include "runtime/support/fail.h"

namespace tfc {
namespace {

struct Warnings {
  Warnings() {
    const char* setting = std::getenv("TFC_STRICT");
    is_strict = setting && *setting && setting != std::string_view("0");
  }

  std::atomic<bool> is_strict;
  std::mutex mutex;
  WarningHandler handler;
  std::set<std::string> reported;
};

Warnings& warnings() {
  static auto& all = *new Warnings;
  return all;
}

}  // namespace

void set_strict(bool strict) { warnings().is_strict = strict; }

bool is_strict() { return warnings().is_strict; }

void set_warning_handler(WarningHandler handler) {
  const std::lock_guard lock(warnings().mutex);
  warnings().handler.swap(handler);
}

void warn(const std::string& message) {
  if (is_strict()) throw Error(message);
  const std::string place = place_prefix(CallSite::current());
  std::unique_lock lock(warnings().mutex);
  if (!warnings().reported.insert(place.empty() ? message : place).second) return;
  const WarningHandler handler = warnings().handler;
  lock.unlock();  // The handler may use tfc.

  const std::string text = place + "warning: " + message;
  if (handler) {
    handler(text);
  } else {
    std::fprintf(stderr, "%s\n", text.c_str());
  }
}

}  // namespace tfc
