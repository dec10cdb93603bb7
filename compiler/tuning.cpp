#include "compiler/tuning.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>

#include "compiler/kernel_cache.h"
#include "tfc/error.h"

namespace tfc::compiler {
namespace {

std::atomic<bool> tuning_mode{false};

/// The candidates that are timed for the clusters with one tuning key.
struct Shortlist {
  std::vector<Candidate> candidates;
  std::vector<double> seconds;  ///< The least time of each so far.
};

/// The best few by the estimate, and the best of each family. For fitting the machine's figures,
/// `TFC_TUNE=other_candidates=N` adds a sample of the rest.
std::vector<Candidate> candidates_to_time(const std::vector<Candidate>& ranked) {
  const auto best = std::min<size_t>(tuned("best_candidates", 8), ranked.size());
  std::vector<Candidate> chosen = ir::head(ranked, best);
  // Beyond those, none is timed whose estimate is this many times the best, since it could run for seconds.
  constexpr double largest_slowdown = 6;
  const size_t plausible = std::ranges::count_if(ranked, [&](const Candidate& other) {
    return other.estimate.seconds <= largest_slowdown * ranked[0].estimate.seconds;
  });
  const size_t rest = std::max(plausible, best) - best;
  const size_t sampled = std::min<size_t>(tuned("other_candidates", 0), rest);
  for (size_t i = 0; i < sampled; ++i) chosen.push_back(ranked[best + i * rest / sampled]);
  // Estimates err most between families, so the best of each is timed.
  for (const Candidate& other : std::span(ranked).first(plausible)) {
    const auto is_of_its_family = [&](const Candidate& one) { return one.config.family == other.config.family; };
    if (std::ranges::none_of(chosen, is_of_its_family)) chosen.push_back(other);
  }
  return chosen;
}

class Tuner {
 public:
  Tuner(const Program& program, const Facts& facts, Device device, std::span<const rt::Argument> arguments)
      : program_(program), facts_(facts), device_(device) {
    for (const rt::Argument& argument : arguments.first(program.inputs.size()))
      arguments_.push_back({argument.array, argument.number});
  }

  Preferences run() {
    const Compiled first = compile(program_, facts_, target_for(device_), {.keeps_alternatives = true});
    size_t trials = 0;
    for (const std::shared_ptr<const Choice>& choice : first.choices) {
      if (!choice || choice->alternatives.size() < 2 || recall_winner(choice->key)) continue;
      const auto entry =
          shortlists_.try_emplace(choice->key, Shortlist{candidates_to_time(choice->alternatives), {}}).first;
      trials = std::max(trials, entry->second.candidates.size());
    }
    // A failure that an earlier call has left on a GPU is that call's, and must not be taken for one of these runs'.
    rt::driver_for(device_).synchronize();
    try {
      run_trials(trials);
    } catch (const Error&) {
      return {.recalls_winners = true};  // The call itself will say what is wrong with its arguments.
    }
    return winners();
  }

 private:
  /// In trial k, each cluster uses the k-th of its shortlist, or the first if the list is too short.
  void run_trials(size_t trials) {
    std::vector<Compiled> plans;
    ir::SharedKernels kernels;
    for (size_t trial = 0; trial < trials; ++trial) {
      Preferences preferences{.recalls_winners = true, .keeps_alternatives = true};
      for (const auto& [key, shortlist] : shortlists_)
        preferences.configs[key] =
            to_string(shortlist.candidates[trial < shortlist.candidates.size() ? trial : 0].config);
      Compiled& plan = plans.emplace_back(compile(program_, facts_, target_for(device_), preferences));
      std::ranges::move(plan.kernels, std::back_inserter(kernels));
    }
    // All at once, so that every core has something to compile.
    const auto loaded = load_kernels(kernels, device_);
    std::vector<std::unique_ptr<rt::Executable>> executables;
    size_t next = 0;
    for (Compiled& plan : plans) {
      const auto own = ir::part(loaded, next, plan.choices.size());
      executables.push_back(std::make_unique<rt::Executable>(std::move(plan.plan), own, rt::driver_for(device_)));
      next += own.size();
    }
    // The trials take turns, so that a device which is warming up or is busy for a while favours none.
    // Short kernels need more turns, since the time to launch one varies by as much as they take.
    constexpr int fewest_turns = 4, most_turns = 32;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(150);
    for (int turn = 0; turn < most_turns; ++turn) {
      if (turn >= fewest_turns && std::chrono::steady_clock::now() >= deadline) break;
      for (size_t trial = 0; trial < trials; ++trial) time_trial(trial, plans[trial], *executables[trial]);
    }
    rt::driver_for(device_).synchronize();
  }

  void time_trial(size_t trial, const Compiled& plan, const rt::Executable& executable) {
    const std::vector<double> by_kernel = executable.time_kernels(arguments_);
    std::map<std::string, double> by_key;
    for (size_t i = 0; i < by_kernel.size(); ++i)
      if (plan.choices[i]) by_key[plan.choices[i]->key] += by_kernel[i];
    for (auto& [key, shortlist] : shortlists_) {
      shortlist.seconds.resize(shortlist.candidates.size(), INFINITY);
      if (trial < shortlist.seconds.size()) shortlist.seconds[trial] = std::min(shortlist.seconds[trial], by_key[key]);
    }
  }

  Preferences winners() const {
    Preferences found{.recalls_winners = true};
    for (const auto& [key, shortlist] : shortlists_) {
      // A kernel in a branch that was not taken has no time.
      if (shortlist.seconds[0] == 0) continue;
      const size_t winner = std::ranges::min_element(shortlist.seconds) - shortlist.seconds.begin();
      found.configs[key] = to_string(shortlist.candidates[winner].config);
      remember_winner(key, found.configs[key]);
      if (!dumps("timings")) continue;
      for (size_t i = 0; i < shortlist.seconds.size(); ++i)
        fmt::print(stderr, "timed\t{}\t{:.4g}\n", describe_candidate(key, shortlist.candidates[i]),
                   shortlist.seconds[i]);
    }
    return found;
  }

  const Program& program_;
  const Facts& facts_;
  Device device_;
  std::vector<rt::Argument> arguments_;
  std::map<std::string, Shortlist> shortlists_;
};

}  // namespace

void set_tuning(bool tuning) { tuning_mode = tuning; }
bool is_tuning() { return tuning_mode; }

Preferences tune(const Program& program, const Facts& facts, Device device, std::span<const rt::Argument> arguments) {
  return Tuner(program, facts, device, arguments).run();
}

}  // namespace tfc::compiler
