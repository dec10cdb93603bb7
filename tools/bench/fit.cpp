// tfc-fit TARGET FILE...
//
// Fits a machine's figures to the lines that tuning prints with TFC_DUMP=timings. It reports how well the estimate
// predicts and chooses, with today's figures and with the fitted ones, which it prints for compiler/machine.cpp.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <map>
#include <sstream>

#include "compiler/schedule/schedule.h"
#include "runtime/support/fail.h"

namespace tfc::bench {
namespace {

using namespace compiler;

struct Timing {
  std::string config;
  Usages usage;
  double seconds;
};
/// The timed candidates of each kernel, by its tuning key.
using Kernels = std::map<std::string, std::vector<Timing>>;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

void read_timings(const std::string& path, Kernels& kernels) {
  std::ifstream file(path);
  if (!file) fail("cannot read {}", path);
  for (std::string line; std::getline(file, line);) {
    enum Field : uint8_t { tag, key, config, estimated, usages, seconds, count };
    const std::vector<std::string> fields = split(line, '\t');
    if (fields.size() != count || fields[tag] != "timed" || fields[usages].empty()) continue;
    Timing timing{fields[config], {}, std::stod(fields[seconds])};
    for (const std::string& launch : split(fields[usages], ';')) timing.usage.push_back(parse_usage(launch));
    kernels[fields[key]].push_back(std::move(timing));
  }
}

/// The logarithm of each estimate over its time.
std::vector<double> errors_of(const std::vector<Timing>& timings, const TargetInfo& target) {
  std::vector<double> errors;
  for (const Timing& timing : timings)
    errors.push_back(std::log(estimate(timing.usage, target).seconds / timing.seconds));
  return errors;
}

/// Choosing a schedule needs only the differences among one kernel's candidates, and fusion needs their level too.
double loss_of(const Kernels& kernels, const TargetInfo& target) {
  // It grows as a square for small errors and slowly for large ones, so that a few outliers do not decide the fit.
  const auto penalty = [](double error) { return std::log1p(error * error / 0.02); };
  double loss = 0;
  for (const auto& [key, timings] : kernels) {
    const std::vector<double> errors = errors_of(timings, target);
    const auto count = static_cast<double>(errors.size());
    double level = 0;
    for (const double error : errors) level += error / count;
    loss += penalty(level) / 2;
    for (const double error : errors) loss += penalty(error - level) / count;
  }
  return loss;
}

/// Scales one figure at a time for as long as that helps, in ever smaller steps.
TargetInfo fitted(const Kernels& kernels, TargetInfo target) {
  double best = loss_of(kernels, target);
  for (const double step : {2.0, 1.4, 1.4, 1.2, 1.2, 1.1, 1.1, 1.05, 1.05, 1.02, 1.02}) {
    for (const MachineFigure& figure : fitted_figures()) {
      for (const double factor : {step, 1 / step}) {
        TargetInfo trial = target;
        trial.machine.*figure.member *= factor;
        // A figure that the timings say next to nothing about stays as it is.
        const double loss = loss_of(kernels, trial);
        if (loss > best * 0.9998) continue;
        best = loss;
        target = trial;
      }
    }
  }
  return target;
}

void report(const char* title, const Kernels& kernels, const TargetInfo& target) {
  constexpr double near = 1.15;
  std::vector<double> errors;
  size_t near_best = 0;
  double lost = 0;
  for (const auto& [key, timings] : kernels) {
    for (const double error : errors_of(timings, target)) errors.push_back(std::abs(error));
    const auto score = [&](const Timing& timing) {
      return score_of({{}, timing.usage, estimate(timing.usage, target)}, target);
    };
    const double chosen = std::ranges::min_element(timings, {}, score)->seconds;
    const double best = std::ranges::min_element(timings, {}, &Timing::seconds)->seconds;
    near_best += chosen <= near * best;
    lost += std::log(chosen / best) / static_cast<double>(kernels.size());
  }
  std::ranges::sort(errors);
  fmt::print(
      "{}: the median estimate is off by {:.0f}%. In {} of {} kernels its choice is within 15% of the best, and "
      "on average {:.1f}% slower.\n",
      title, 100 * std::expm1(errors[errors.size() / 2]), near_best, kernels.size(), 100 * std::expm1(lost));
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2) fail("usage: tfc-fit TARGET FILE...");
  TargetInfo target = parse_target(arguments[0]);
  // A CPU's figures are for a nominal number of cores, and its timings are from the real ones.
  const double nominal = target.machine.processors;
  if (!target.is_gpu) target.machine = with_processors(target.machine, target.cores);
  Kernels kernels;
  for (const std::string& path : ir::tail(arguments, 1)) read_timings(path, kernels);
  if (kernels.empty()) fail("no timings found; make them with TFC_DUMP=timings and --tune, from an empty cache");

  report("Today's figures", kernels, target);
  const TargetInfo better = fitted(kernels, target);
  report("Fitted figures", kernels, better);
  const Machine machine = with_processors(better.machine, nominal);
  for (const MachineFigure& figure : fitted_figures())
    fmt::print(".{} = {:.3g},\n", figure.name, machine.*figure.member);
}

}  // namespace
}  // namespace tfc::bench

int main(int argc, char** argv) {
  try {
    tfc::bench::run(std::vector<std::string>(argv + 1, argv + argc));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
