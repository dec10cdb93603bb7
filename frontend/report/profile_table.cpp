#include "frontend/report/profile_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/target.h"
#include "frontend/report/report_text.h"

namespace tfc::detail {
namespace {

/// A CPU's figures are for a nominal number of cores, so they are scaled to the threads that run kernels here.
compiler::Machine machine_of(Device device) {
  const compiler::TargetInfo& target = compiler::target_for(device);
  return target.is_gpu ? target.machine : with_processors(target.machine, std::min(thread_count(), target.cores));
}

/// The totals of one row.
struct Sums {
  int64_t launches = 0;
  double seconds = 0, bytes = 0, flops = 0;
  /// The least time that the machine allows, for the kernels that its memory limits and for those that its peak does.
  double memory_seconds = 0, peak_seconds = 0;

  void add(const rt::Timings::Kernel& kernel) {
    launches += kernel.launches;
    seconds += kernel.seconds;
    bytes += kernel.bytes;
    flops += kernel.flops;
    const compiler::Machine machine = machine_of(kernel.device);
    const double moving = kernel.bytes / machine.memory_rate;
    // A generated kernel's schedule says whether it uses tensor cores. One of cuBLASLt must, if it beats the peak of
    // the other units.
    const bool has_tensor_cores = kernel.info.schedule.find(", by warp") != std::string::npos ||
                                  kernel.flops > machine.flop_rate * kernel.seconds;
    const double computing = kernel.flops / (has_tensor_cores ? machine.matrix_rate : machine.flop_rate);
    if (moving >= computing) {
      memory_seconds += moving;
    } else {
      peak_seconds += computing;
    }
  }
};

struct EqualKernels {
  Sums sums;
  std::string name;
  std::vector<Location> lines;
  std::set<std::string> regions;
};

/// The slowest first.
std::vector<EqualKernels> add_up_equal(const std::vector<rt::Timings::Kernel>& kernels) {
  std::vector<EqualKernels> rows;
  std::map<std::pair<int, std::string>, size_t> places;
  for (const rt::Timings::Kernel& kernel : kernels) {
    const auto [place, is_new] = places.try_emplace({kernel.code, kernel.info.name}, rows.size());
    if (is_new) rows.push_back({.name = kernel.info.name});
    EqualKernels& equal = rows[place->second];
    equal.sums.add(kernel);
    equal.lines.insert(equal.lines.end(), kernel.info.lines.begin(), kernel.info.lines.end());
    if (!kernel.info.region.empty()) equal.regions.insert(kernel.info.region);
  }
  std::ranges::sort(rows, std::greater(), [](const EqualKernels& equal) { return equal.sums.seconds; });
  return rows;
}

std::string subject_of(const EqualKernels& equal) {
  std::string text = fmt::format("{}  {}", equal.name, lines_text(equal.lines));
  if (!equal.regions.empty()) text += "  in " + *equal.regions.begin();
  if (equal.regions.size() > 1) text += fmt::format(" and {} more", equal.regions.size() - 1);
  return text;
}

std::string table_heading(std::string_view subject) {
  return fmt::format("{:>9} {:>6} {:>9} {:>9} {:>8} {:>8} {:>12}  {}\n", "time", "share", "launches", "each", "GB/s",
                     "GFLOP/s", "limit", subject);
}

std::string table_row(const Sums& sums, double total_seconds, std::string_view subject) {
  const double seconds = std::max(sums.seconds, 1e-9);
  const double share_of_time = seconds / std::max(total_seconds, seconds);
  const double share_of_limit = (sums.memory_seconds + sums.peak_seconds) / seconds;
  const char* resource = sums.memory_seconds >= sums.peak_seconds ? "memory" : "peak";
  return fmt::format("{:>9} {:>5.1f}% {:>9} {:>9} {:>8.1f} {:>8.1f} {:>4.0f}% {:<6}  {}\n",
                     quantity_text(sums.seconds, "s"), 100 * share_of_time, sums.launches,
                     quantity_text(sums.seconds / static_cast<double>(sums.launches), "s"), sums.bytes / seconds / 1e9,
                     sums.flops / seconds / 1e9, 100 * share_of_limit, resource, subject);
}

}  // namespace

std::string profile_table(const rt::Timings& timings) {
  if (timings.kernels.empty()) return "No kernel was launched.\n";
  Sums total;
  std::map<std::string, Sums> regions;
  for (const rt::Timings::Kernel& kernel : timings.kernels) {
    total.add(kernel);
    for (const std::string& region : rt::enclosing_regions(kernel.info.region)) regions[region].add(kernel);
  }

  std::string text = table_heading("kernel");
  for (const EqualKernels& equal : add_up_equal(timings.kernels))
    text += table_row(equal.sums, total.seconds, subject_of(equal));
  text += table_row(total, total.seconds, "(all)");
  if (!regions.empty()) text += "\n" + table_heading("region");
  for (const auto& [name, sums] : regions) text += table_row(sums, total.seconds, name);
  return text;
}

}  // namespace tfc::detail
