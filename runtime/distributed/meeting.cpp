#include "runtime/distributed/meeting.h"

#include <algorithm>

#include "runtime/support/fail.h"
#include "runtime/support/text_reader.h"

namespace tfc::rt {
namespace {

std::string with_line(const Arrival& arrival) {
  return arrival.where ? fmt::format("{} ({}:{})", arrival.text, arrival.where.file, arrival.where.line) : arrival.text;
}

}  // namespace

std::vector<Arrival> Meetings::attend(int64_t hash, FunctionRef<Arrival()> describe) const {
  // One maximum gives both the largest hash and the smallest.
  int64_t words[] = {hash, -hash};
  if (hash == Arrival::ended) {
    // The others may have any amount of work left.
    mpi_.await_maximum_forever(words);
  } else {
    mpi_.await_maximum(words, [&] { return describe().text; });
  }
  const bool all_agree = words[0] == -words[1];
  return all_agree ? std::vector<Arrival>() : exchange(describe());
}

std::vector<Arrival> Meetings::exchange(const Arrival& own) const {
  std::string line = fmt::format("{} {} {}", own.hash, quote(own.text), own.where ? location_text(own.where) : "");
  int64_t longest = std::ssize(line);
  mpi_.exchange({CollectiveKind::all_reduce, &longest, &longest, 1, i64, Reduction::max});
  line.resize(longest, ' ');
  std::string lines(longest * mpi_.size(), ' ');
  mpi_.exchange({CollectiveKind::all_gather, line.data(), lines.data(), static_cast<int>(longest), u8});

  std::vector<Arrival> all;
  for (int rank = 0; rank < mpi_.size(); ++rank) {
    TextReader in(std::string_view(lines).substr(rank * longest, longest), "message of another rank");
    all.push_back({in.integer(), in.quoted(), in.location()});
  }
  return all;
}

SharedError Meetings::error_for(const std::vector<Arrival>& all) const {
  const Arrival& own = all[mpi_.rank()];
  if (const auto failed = std::ranges::find(all, Arrival::failed, &Arrival::hash); failed != all.end())
    return {fmt::format("{} (on rank {})", failed->text, failed - all.begin()),
            failed->where ? failed->where : own.where};
  if (const auto ended = std::ranges::find(all, Arrival::ended, &Arrival::hash); ended != all.end())
    return {fmt::format("rank {} has ended, while rank {} is at {}", ended - all.begin(), mpi_.rank(), own.text),
            own.where};
  const auto other = std::ranges::find_if(all, [&](const Arrival& arrival) { return arrival.hash != own.hash; });
  return {fmt::format("the ranks disagree: rank {} is at {}, but rank {} is at {}{}", mpi_.rank(), own.text,
                      other - all.begin(), with_line(*other),
                      other->text == own.text ? ", with other tensors, another order or another kind of device" : ""),
          own.where};
}

}  // namespace tfc::rt
