// `Profile`, and its timeline in the Trace Event Format.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "frontend/report/profile_table.h"
#include "frontend/report/report_text.h"
#include "runtime/distributed/world.h"
#include "runtime/files/disk.h"
#include "runtime/profile/profiler.h"
#include "runtime/support/fail.h"
#include "tfc/diagnose.h"
#include "tfc/distributed.h"

namespace tfc {
namespace {

using Kernel = rt::Timings::Kernel;

std::string json_text(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// One thread's launches, inside a span for each run of them that is in one region.
class Track {
 public:
  /// `delay` is added to every time.
  Track(std::string& events, int rank, int thread, double delay)
      : events_(events), rank_(rank), thread_(thread), delay_(delay) {}

  void add(const rt::Timings::TimedLaunch& launch, const Kernel& kernel) {
    const std::vector<std::string> regions = rt::enclosing_regions(kernel.info.region);
    const size_t shared = std::ranges::mismatch(open_, regions, {}, &Span::name).in1 - open_.begin();
    close_to(shared);
    const double start = std::max(launch.start + delay_, end_);
    for (size_t i = shared; i < regions.size(); ++i) open_.push_back({regions[i], start});
    end_ = start + launch.seconds;
    emit({kernel.info.name, start}, "kernel",
         fmt::format(R"("schedule":{},"lines":{})", json_text(kernel.info.schedule),
                     json_text(detail::lines_text(kernel.info.lines))));
  }

  void close_to(size_t depth) {
    while (open_.size() > depth) {
      emit(open_.back(), "region", "");
      open_.pop_back();
    }
  }

 private:
  struct Span {
    std::string name;
    double start;
  };

  /// Writes a span that ends at `end_`, in microseconds. Both ends are rounded to nanoseconds, and not the length, so
  /// that spans still nest.
  void emit(const Span& span, std::string_view category, std::string_view arguments) {
    const double start = std::round(span.start * 1e9) / 1e3, end = std::round(end_ * 1e9) / 1e3;
    events_ +=
        fmt::format(R"({}{{"ph":"X","pid":{},"tid":{},"cat":"{}","name":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}}}})",
                    events_.empty() ? "" : ",\n", rank_ + 1, thread_ + 1, category, json_text(span.name), start,
                    end - start, arguments);
  }

  std::string& events_;
  int rank_, thread_;
  double delay_;
  std::vector<Span> open_;
  double end_ = 0;
};

std::string events_of(const rt::Timings& timings, int rank, double delay) {
  std::string events;
  std::map<int, Track> tracks;
  for (const rt::Timings::TimedLaunch& launch : timings.launches) {
    Track& track = tracks.try_emplace(launch.thread, events, rank, launch.thread, delay).first->second;
    track.add(launch, timings.kernels[launch.kernel]);
  }
  for (auto& [thread, track] : tracks) track.close_to(0);
  return events;
}

void save_events(const std::string& path, const std::string& events) {
  files::save_file(path, "{\"traceEvents\":[\n" + events + "\n]}\n");
}

/// Machines have different clocks, but all ranks leave a barrier at about the same moment.
void save_events_of_all_ranks(const std::string& path, const rt::Timings& timings) {
  const std::string place = "the saving of a profile";
  distributed::together(place, [] {});
  const double age = rt::seconds_since_timing_began();
  const int64_t oldest = rt::world::maximum(std::llround(age * 1e9), place);
  const int rank = rt::world::rank();
  std::string own =
      fmt::format(R"({{"ph":"M","pid":{},"name":"process_name","args":{{"name":"rank {}"}}}})", rank + 1, rank);
  if (!timings.launches.empty()) own += ",\n" + events_of(timings, rank, 1e-9 * static_cast<double>(oldest) - age);
  const std::vector<std::string> all = rt::world::gather_texts(own, place);
  distributed::together(place, [&] {
    if (rank == 0) save_events(path, fmt::format("{}", fmt::join(all, ",\n")));
  });
}

}  // namespace

Profile::Profile(Location where) {
  const CallSite at(where);
  rt::start_timing();
}

Profile::~Profile() { rt::stop_timing(); }

std::string Profile::report() const { return detail::profile_table(rt::timings()); }

void Profile::save_trace(const std::string& path, Location where) const {
  const CallSite at(where);
  if (rt::world::is_connected()) return save_events_of_all_ranks(path, rt::timings());
  save_events(path, events_of(rt::timings(), 0, 0));
}

}  // namespace tfc
