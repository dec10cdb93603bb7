#include "runtime/distributed/watchdog.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "runtime/support/fail.h"
#include "runtime/threads/threads.h"

namespace tfc::rt {

Watchdog::Watchdog(int rank, int64_t most_seconds) : rank_(rank), most_seconds_(most_seconds) {
  // It counts its own sleeps and reads no clock, so the time for which a whole job is suspended does not count.
  const bool has_started = start_background_thread([this] {
    while (true) {
      std::this_thread::sleep_for(std::chrono::seconds(1));
      count_second();
    }
  });
  if (!has_started) fail("cannot start the thread that times collectives");
}

const char* Watchdog::watch(std::string_view name, FunctionRef<const char*()> call) {
  set_current(Call{name, CallSite::current()});
  const char* result = call();
  set_current(std::nullopt);
  return result;
}

void Watchdog::report_timeout(std::string_view activity, Location where) const {
  const std::string message = fmt::format(
      "{}error: rank {} has waited {} s for the others, so it ends the job; TFC_COLLECTIVE_TIMEOUT sets that time. It "
      "was at: {}\n",
      place_prefix(where), rank_, most_seconds_, activity);
  std::fputs(message.c_str(), stderr);
}

void Watchdog::set_current(std::optional<Call> call) {
  const std::lock_guard lock(mutex_);
  current_ = call;
}

void Watchdog::count_second() {
  const std::lock_guard lock(mutex_);
  if (!current_) return;
  // The call began during the first second that is counted.
  if (++current_->seconds <= most_seconds_) return;
  report_timeout(fmt::format("{}, in the middle of its transfer", current_->name), current_->where);
  // MPI_Abort is not allowed while another thread is inside MPI, and exit handlers would wait for the others too.
  std::_Exit(EXIT_FAILURE);
}

}  // namespace tfc::rt
