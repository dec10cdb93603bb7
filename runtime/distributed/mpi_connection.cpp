#include "runtime/distributed/mpi_connection.h"

#include <algorithm>
#include <chrono>
#include <climits>
#include <thread>

#include "runtime/distributed/launcher.h"
#include "runtime/support/environment.h"
#include "runtime/support/fail.h"
#include "runtime/threads/threads.h"

namespace tfc::rt {
namespace {

using WaitClock = std::chrono::steady_clock;

constexpr int64_t usual_timeout_seconds = 600;
/// Ranks that keep step meet within the first of these. A rank that waits longer leaves its core to any that is behind,
/// at first by yielding, and then by sleeping.
constexpr std::chrono::microseconds spinning_wait{50}, yielding_wait{20'000}, nap{100};
/// A longer gap between two polls means that this process was suspended, most likely with the whole job.
constexpr WaitClock::duration longest_counted_gap = std::chrono::seconds(1);

void check_mpi(const char* error) {
  if (error) fail("MPI failed: {}", error);
}

MpiPlugin::Place start_mpi(const MpiPlugin& plugin, const int* communicator, void (*on_finalize)()) {
  MpiPlugin::Place place{};
  without_signals([&] { check_mpi(plugin.start(communicator, on_finalize, &place)); });
  // An MPI that does not know its launcher makes each process a world of its own.
  if (!communicator && place.size != launcher().size)
    fail("the launcher started {} processes, but the MPI library sees {}; they must be of the same MPI",
         launcher().size, place.size);
  return place;
}

}  // namespace

MpiConnection::MpiConnection(const int* communicator, void (*on_finalize)())
    : plugin_(load_mpi_plugin()),
      most_seconds_(number_from_environment("TFC_COLLECTIVE_TIMEOUT", 1, INT_MAX).value_or(usual_timeout_seconds)),
      place_(start_mpi(plugin_, communicator, on_finalize)),
      watchdog_(place_.rank, most_seconds_) {}

void MpiConnection::await_maximum(std::span<int64_t> words, FunctionRef<std::string()> activity) {
  if (try_maximum(words, most_seconds_)) return;
  // MPI cannot withdraw a collective, so there is no way to go on.
  watchdog_.report_timeout(activity(), CallSite::current());
  plugin_.abort();
}

void MpiConnection::await_maximum_forever(std::span<int64_t> words) { try_maximum(words, INT64_MAX); }

bool MpiConnection::try_maximum(std::span<int64_t> words, int64_t most_seconds) const {
  check_mpi(plugin_.begin_maximum(words.data(), static_cast<int>(words.size())));
  WaitClock::duration waited{};
  WaitClock::time_point last_poll = WaitClock::now();
  while (std::chrono::floor<std::chrono::seconds>(waited).count() < most_seconds) {
    bool is_done = false;
    check_mpi(plugin_.poll(&is_done));
    if (is_done) return true;

    const WaitClock::time_point now = WaitClock::now();
    waited += std::min(now - last_poll, longest_counted_gap);
    last_poll = now;
    if (waited >= yielding_wait) {
      std::this_thread::sleep_for(nap);
    } else if (waited >= spinning_wait) {
      std::this_thread::yield();
    }
  }
  return false;
}

void MpiConnection::exchange(const MpiPlugin::Message& message) {
  check_mpi(watchdog_.watch(name_of(message.kind), [&] { return plugin_.exchange(message); }));
}

void MpiConnection::gather(const void* own, void* all, int bytes) {
  check_mpi(watchdog_.watch("gather", [&] { return plugin_.gather(own, all, bytes); }));
}

}  // namespace tfc::rt
