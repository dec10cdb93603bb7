#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "frontend/profile_table.h"
#include "frontend/report_text.h"
#include "runtime/fail.h"
#include "runtime/files/disk.h"
#include "runtime/profiler.h"
#include "tfc/diagnose.h"

namespace tfc {
namespace {

using Kernel = rt::Timings::Kernel;

std::string json_text(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// One thread's launches, inside a span for each run of them that is in one region.
class Track {
 public:
  Track(std::string& events, int thread) : events_(events), thread_(thread) {}

  void add(const rt::Timings::Launch& launch, const Kernel& kernel) {
    const std::vector<std::string> regions = rt::enclosing_regions(kernel.info.region);
    const size_t shared = std::ranges::mismatch(open_, regions, {}, &Span::name).in1 - open_.begin();
    close_to(shared);
    const double start = std::max(launch.start, end_);
    for (size_t i = shared; i < regions.size(); ++i) open_.push_back({regions[i], start});
    end_ = start + launch.seconds;
    emit({kernel.info.name, start}, "kernel",
         fmt::format(R"("schedule":{},"lines":{})", json_text(kernel.info.schedule),
                     json_text(detail::lines_text(kernel.info.lines))));
  }

  void close_to(size_t depth) {
    for (; open_.size() > depth; open_.pop_back()) emit(open_.back(), "region", "");
  }

 private:
  struct Span {
    std::string name;
    double start;
  };

  // Both ends are rounded, and not the length, so that spans still nest.
  void emit(const Span& span, std::string_view category, std::string_view arguments) {
    const double start = std::round(span.start * 1e9) / 1e3, end = std::round(end_ * 1e9) / 1e3;
    events_ += fmt::format(
        R"({}{{"ph":"X","pid":1,"tid":{},"cat":"{}","name":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}}}})",
        events_.empty() ? "" : ",\n", thread_ + 1, category, json_text(span.name), start, end - start, arguments);
  }

  std::string& events_;
  int thread_;
  std::vector<Span> open_;
  double end_ = 0;
};

}  // namespace

Profile::Profile(Location where) {
  const CallSite at(where);
  rt::start_timing();
}

Profile::~Profile() { rt::stop_timing(); }

std::string Profile::report() const { return detail::profile_table(rt::timings()); }

void Profile::save_trace(const std::string& path, Location where) const {
  const CallSite at(where);
  const rt::Timings timings = rt::timings();
  std::string events;
  std::map<int, Track> tracks;
  for (const rt::Timings::Launch& launch : timings.launches)
    tracks.try_emplace(launch.thread, events, launch.thread).first->second.add(launch, timings.kernels[launch.kernel]);
  for (auto& [thread, track] : tracks) track.close_to(0);
  files::save_file(path, "{\"traceEvents\":[\n" + events + "\n]}\n");
}

}  // namespace tfc
