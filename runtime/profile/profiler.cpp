#include "runtime/profile/profiler.h"

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <tuple>

#include "runtime/cuda/cuda_driver.h"
#include "runtime/cuda/nvtx.h"
#include "runtime/support/fail.h"
#include "runtime/support/per_thread.h"

namespace tfc::rt {
namespace {

using Clock = std::chrono::steady_clock;

struct Recording {
  Clock::time_point start = Clock::now();
  Timings timings;
  /// By plan, kernel, region and the place of the call.
  std::map<std::tuple<uint64_t, int64_t, std::string, uintptr_t, int>, int> places;
  /// By device, code, and a product's bytes and FLOPs. Holding the code keeps its address from being used again.
  std::map<std::tuple<std::string, std::shared_ptr<const LoadedKernel>, int64_t, int64_t>, int> codes;
};

std::atomic<bool> is_timing{false};
std::mutex recording_mutex;

std::string& host_region() { return per_thread<std::string, HostRegion>(); }

Recording& recording() {
  static auto& current = *new Recording;
  return current;
}

double seconds_between(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

int number_of_code(Device device, const ObservedLaunch& launch) {
  auto& codes = recording().codes;
  const int next = static_cast<int>(codes.size());
  if (launch.code) return codes.try_emplace({device.name(), *launch.code, 0, 0}, next).first->second;
  return codes.try_emplace({device.name(), nullptr, launch.bytes, launch.flops}, next).first->second;
}

void record(Device device, const ObservedLaunch& launch, Clock::time_point start, double seconds) {
  static std::atomic<int> threads{0};
  thread_local const int thread = threads++;
  const std::string& inner = launch.info.region;
  const std::string region = host_region() + (host_region().empty() || inner.empty() ? "" : "/") + inner;
  // A library function's kernels serve many callers, so they have no lines of their own.
  const Location call = launch.info.lines.empty() ? CallSite::current() : Location{};

  const std::lock_guard lock(recording_mutex);
  Timings& all = recording().timings;
  const auto [place, is_new] = recording().places.try_emplace(
      {launch.plan, launch.kernel, region, reinterpret_cast<uintptr_t>(call.file), call.line},
      static_cast<int>(all.kernels.size()));
  Timings::Kernel& kernel =
      is_new ? all.kernels.emplace_back(Timings::Kernel{launch.info}) : all.kernels[place->second];
  if (is_new) {
    kernel.info.region = region;
    if (call) kernel.info.lines = {call};
    kernel.device = device;
    kernel.code = number_of_code(device, launch);
  }
  kernel.launches += 1;
  kernel.seconds += seconds;
  kernel.bytes += static_cast<double>(launch.bytes);
  kernel.flops += static_cast<double>(launch.flops);
  if (all.launches.size() < Timings::most_launches)
    all.launches.push_back({place->second, thread, seconds_between(recording().start, start), seconds});
}

}  // namespace

double seconds_of(Device device, FunctionRef<void()> run) {
  if (device.kind == Device::Kind::cuda) return gpu_seconds(device.index, run);
  const Clock::time_point start = Clock::now();
  run();
  return seconds_between(start, Clock::now());
}

void start_timing() {
  const std::lock_guard lock(recording_mutex);
  if (is_timing.exchange(true)) fail("a profile is already being taken");
  recording() = {};
}

void stop_timing() {
  const std::lock_guard lock(recording_mutex);
  is_timing = false;
  recording().codes.clear();
}

Timings timings() {
  const std::lock_guard lock(recording_mutex);
  return recording().timings;
}

double seconds_since_timing_began() {
  const std::lock_guard lock(recording_mutex);
  return seconds_between(recording().start, Clock::now());
}

bool is_observed() { return is_timing.load(std::memory_order_relaxed) || nvtx::is_attached(); }

void observe(Driver& driver, const ObservedLaunch& launch, FunctionRef<bool()> run) {
  const nvtx::Ranges ranges(enclosing_regions(launch.info.region));
  const nvtx::Ranges own({launch.info.name});
  if (!is_timing) {
    run();
    return;
  }
  bool has_run = false;
  const Clock::time_point start = Clock::now();
  const double seconds = seconds_of(driver.device(), [&] { has_run = run(); });
  if (has_run) record(driver.device(), launch, start, seconds);
}

HostRegion::HostRegion(const std::string& name) : outer_length_(host_region().size()) {
  host_region() += (host_region().empty() ? "" : "/") + name;
  nvtx::push(name);
}

HostRegion::~HostRegion() {
  nvtx::pop();
  host_region().resize(outer_length_);
}

std::vector<std::string> enclosing_regions(const std::string& region) {
  std::vector<std::string> all;
  for (size_t end = 1; end <= region.size(); ++end)
    if (end == region.size() || region[end] == '/') all.push_back(region.substr(0, end));
  return all;
}

}  // namespace tfc::rt
