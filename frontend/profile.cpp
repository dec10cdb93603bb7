#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "frontend/report_text.h"
#include "runtime/fail.h"
#include "runtime/files/disk.h"
#include "runtime/profiler.h"
#include "tfc/diagnose.h"

namespace tfc {
namespace {

using Kernel = rt::Timings::Kernel;

std::string heading(std::string_view subject) {
  return fmt::format("{:>9} {:>6} {:>9} {:>9} {:>8} {:>8}  {}\n", "time", "share", "launches", "each", "GB/s",
                     "GFLOP/s", subject);
}

std::string row(const Kernel& sums, double total_seconds, std::string_view subject) {
  const double seconds = std::max(sums.seconds, 1e-9);
  return fmt::format("{:>9} {:>5.1f}% {:>9} {:>9} {:>8.1f} {:>8.1f}  {}\n", detail::quantity_text(sums.seconds, "s"),
                     100 * seconds / std::max(total_seconds, seconds), sums.launches,
                     detail::quantity_text(sums.seconds / static_cast<double>(sums.launches), "s"),
                     sums.bytes / seconds / 1e9, sums.flops / seconds / 1e9, subject);
}

void add_to(Kernel& sums, const Kernel& part) {
  sums.launches += part.launches;
  sums.seconds += part.seconds;
  sums.bytes += part.bytes;
  sums.flops += part.flops;
}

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

std::string Profile::report() const {
  std::vector<Kernel> kernels = rt::timings().kernels;
  if (kernels.empty()) return "No kernel was launched.\n";
  std::ranges::sort(kernels, std::greater(), &Kernel::seconds);
  Kernel total;
  std::map<std::string, Kernel> regions;
  for (const Kernel& kernel : kernels) {
    add_to(total, kernel);
    for (const std::string& region : rt::enclosing_regions(kernel.info.region)) add_to(regions[region], kernel);
  }

  std::string text = heading("kernel");
  for (const Kernel& kernel : kernels) {
    const rt::KernelInfo& info = kernel.info;
    text += row(kernel, total.seconds,
                fmt::format("{}  {}{}{}", info.name, detail::lines_text(info.lines), info.region.empty() ? "" : "  in ",
                            info.region));
  }
  text += row(total, total.seconds, "(all)");
  if (!regions.empty()) text += "\n" + heading("region");
  for (const auto& [name, sums] : regions) text += row(sums, total.seconds, name);
  return text;
}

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
