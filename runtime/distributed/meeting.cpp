#include "runtime/distributed/meeting.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "runtime/support/fail.h"
#include "runtime/support/text_reader.h"

namespace tfc::rt {
namespace {

constexpr double usual_timeout_seconds = 600;
/// Ranks that keep step meet within the first of these. A rank that waits longer leaves its core to any that is behind,
/// at first by yielding, and then by sleeping.
constexpr std::chrono::microseconds spinning_wait{50}, yielding_wait{20'000}, nap{100};

double timeout_from_environment() {
  const char* text = std::getenv("TFC_COLLECTIVE_TIMEOUT");
  if (!text || !*text) return usual_timeout_seconds;
  char* rest = nullptr;
  const long seconds = std::strtol(text, &rest, 10);
  if (*rest || seconds < 1) fail("TFC_COLLECTIVE_TIMEOUT must be a whole number of seconds, but is '{}'", text);
  return static_cast<double>(seconds);
}

std::string with_line(const Arrival& arrival) {
  return arrival.where ? fmt::format("{} ({}:{})", arrival.text, arrival.where.file, arrival.where.line) : arrival.text;
}

}  // namespace

Meetings::Meetings(const MpiPlugin& mpi, MpiPlugin::Place place)
    : mpi_(mpi), place_(place), most_seconds_(timeout_from_environment()) {}

std::vector<Arrival> Meetings::attend(int64_t hash, FunctionRef<Arrival()> describe) const {
  // The largest hash, and the smallest.
  int64_t words[] = {hash, -hash};
  check_mpi(mpi_.begin_maximum(words, 2));
  // A rank that has ended waits for as long as the others work on.
  await(hash != Arrival::ended, describe);
  return words[0] == -words[1] ? std::vector<Arrival>() : exchange(describe());
}

void Meetings::await(bool has_deadline, FunctionRef<Arrival()> describe) const {
  const auto start = std::chrono::steady_clock::now();
  for (bool is_done = false;;) {
    check_mpi(mpi_.poll(&is_done));
    if (is_done) return;
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited < spinning_wait) continue;
    waited < yielding_wait ? std::this_thread::yield() : std::this_thread::sleep_for(nap);
    if (!has_deadline || std::chrono::duration<double>(waited).count() < most_seconds_) continue;
    // MPI cannot withdraw a collective, so there is no way to go on.
    const std::string message = fmt::format(
        "error: rank {} has waited {} s for the others, so it ends the job; TFC_COLLECTIVE_TIMEOUT sets that "
        "time. It was at: {}\n",
        place_.rank, static_cast<int64_t>(most_seconds_), with_line(describe()));
    std::fputs(message.c_str(), stderr);
    mpi_.abort();
  }
}

std::vector<Arrival> Meetings::exchange(const Arrival& own) const {
  std::string line = fmt::format("{} {} {}", own.hash, quote(own.text), own.where ? location_text(own.where) : "");
  int64_t longest = std::ssize(line);
  check_mpi(mpi_.exchange({CollectiveKind::all_reduce, &longest, &longest, 1, i64, Reduction::max}));
  line.resize(longest, ' ');
  std::string lines(longest * place_.size, ' ');
  check_mpi(mpi_.exchange({CollectiveKind::all_gather, line.data(), lines.data(), static_cast<int>(longest), u8}));

  std::vector<Arrival> all;
  for (int rank = 0; rank < place_.size; ++rank) {
    TextReader in(std::string_view(lines).substr(rank * longest, longest), "message of another rank");
    all.push_back({in.integer(), in.quoted(), in.location()});
  }
  return all;
}

SharedError Meetings::complaint(const std::vector<Arrival>& all) const {
  const Arrival& own = all[place_.rank];
  if (const auto failed = std::ranges::find(all, Arrival::failed, &Arrival::hash); failed != all.end())
    return {fmt::format("{} (on rank {})", failed->text, failed - all.begin()),
            failed->where ? failed->where : own.where};
  if (const auto ended = std::ranges::find(all, Arrival::ended, &Arrival::hash); ended != all.end())
    return {fmt::format("rank {} has ended, while rank {} is at {}", ended - all.begin(), place_.rank, own.text),
            own.where};
  const auto other = std::ranges::find_if(all, [&](const Arrival& arrival) { return arrival.hash != own.hash; });
  return {fmt::format("the ranks disagree: rank {} is at {}, but rank {} is at {}{}", place_.rank, own.text,
                      other - all.begin(), with_line(*other),
                      other->text == own.text ? ", with other tensors, another order or another kind of device" : ""),
          own.where};
}

}  // namespace tfc::rt
