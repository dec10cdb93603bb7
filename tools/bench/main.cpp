// tfc-bench cpu|cuda [--profile] [--no-check] [--tune] [WORKLOAD...]
//
// Prints one JSON line for each workload, measured as peers/peers.py measures. Results are checked after the first call
// and after the last.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "runtime/profile/counters.h"
#include "tfc/diagnose.h"
#include "tools/bench/workload.h"

namespace tfc::bench {
namespace {

/// Gives the compiler an empty cache while it lives, so that first calls include compilation.
class EmptyCache {
 public:
  EmptyCache() { setenv("TFC_CACHE_DIR", folder_.c_str(), 1); }
  ~EmptyCache() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }
  EmptyCache(const EmptyCache&) = delete;
  EmptyCache& operator=(const EmptyCache&) = delete;

 private:
  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / fmt::format("tfc-bench-{}", getpid());
};

struct Options {
  bool profile = false;  ///< Adds a table of each workload's kernels to the standard error stream.
  bool check = true;     ///< The host's references take longer than a sweep over many settings can wait.
  bool tune = false;
};

/// The line's fields for the first call: its time, the time of tfc's own passes for each kernel, the bytes of tensors
/// held afterwards, and the most at any moment. `idle_bytes` were in use before the workload was made.
std::string measure_first_call(int64_t idle_bytes, FunctionRef<double()> timed_call) {
  rt::LiveCounters& live = rt::live_counters;
  synchronize();
  reset_peak_bytes();
  live.planned_kernels = 0;
  live.pass_nanoseconds = 0;
  const double seconds = timed_call();
  return fmt::format(R"("first_s": {:.3f}, "passes_ms_per_kernel": {:.2f}, "held_bytes": {}, "peak_bytes": {})",
                     seconds,
                     1e-6 * static_cast<double>(live.pass_nanoseconds) /
                         static_cast<double>(std::max<int64_t>(live.planned_kernels, 1)),
                     live.bytes_in_use - idle_bytes, live.peak_bytes - idle_bytes);
}

/// The line's fields after the peer's name.
std::string measure(const Entry& entry, Options options) {
  const int64_t idle_bytes = counters().bytes_in_use;
  const Workload workload = entry.make();
  int64_t calls = 0;
  const auto seconds_per_call = [&](int count) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) workload.call();
    synchronize();
    calls += count;
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count;
  };

  set_tuning(options.tune);
  const std::string first_call = measure_first_call(idle_bytes, [&] { return seconds_per_call(1); });
  set_tuning(false);
  if (options.check) workload.verify(calls);
  // After warming up, report the median of nine rounds, each of as many calls as fill `round_seconds`.
  constexpr int warm_up_calls = 3;
  constexpr double round_seconds = 0.03, most_calls_per_round = 500;
  seconds_per_call(warm_up_calls);
  const int count = static_cast<int>(std::clamp(round_seconds / seconds_per_call(1), 1.0, most_calls_per_round));
  std::array<double, 9> rounds{};
  for (double& seconds : rounds) seconds = seconds_per_call(count);
  std::sort(rounds.begin(), rounds.end());
  if (options.check) workload.verify(calls);
  if (options.profile) {
    const Profile profile;
    seconds_per_call(10);
    fmt::print(stderr, "{}", profile.report());
  }
  return fmt::format(R"("bytes": {}, "us": {:.1f}, {})",
                     workload.bytes ? std::to_string(*workload.bytes) : std::string("null"),
                     rounds[rounds.size() / 2] * 1e6, first_call);
}

/// One workload's failure must not hide the others' figures.
bool report(const Entry& entry, Options options) {
  std::string fields = R"("error": "failed; see the standard error stream")";
  bool passed = false;
  try {
    fields = measure(entry, options);
    passed = true;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", entry.name, error.what());
  }
  fmt::print("{{\"workload\": \"{}\", \"peer\": \"tfc\", {}}}\n", entry.name, fields);
  std::fflush(stdout);
  return passed;
}

int usage() {
  fmt::print(stderr, "usage: tfc-bench cpu|cuda [--profile] [--no-check] [--tune] [WORKLOAD...]\nworkloads:");
  for (const Entry& entry : all_workloads()) fmt::print(stderr, " {}", entry.name);
  fmt::print(stderr, "\n");
  return 2;
}

int run(const std::vector<std::string>& arguments) {
  if (arguments.empty() || (arguments[0] != "cpu" && arguments[0] != "cuda")) return usage();
  const std::vector<Entry>& known = all_workloads();
  std::vector<Entry> chosen;
  Options options;
  for (size_t i = 1; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    if (word == "--profile") {
      options.profile = true;
    } else if (word == "--no-check") {
      options.check = false;
    } else if (word == "--tune") {
      options.tune = true;
    } else {
      const auto found = std::ranges::find(known, word, &Entry::name);
      if (found == known.end()) return usage();
      chosen.push_back(*found);
    }
  }
  if (chosen.empty()) chosen = known;

  const EmptyCache cache;
  set_default_device(Device(arguments[0].c_str()));
  bool passed = true;
  for (const Entry& entry : chosen) passed = report(entry, options) && passed;
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace tfc::bench

int main(int argc, char** argv) {
  try {
    return tfc::bench::run(std::vector<std::string>(argv + 1, argv + argc));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
