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

/// The candidates for the clusters with one tuning key.
struct Contest {
  std::vector<Candidate> entrants;
  std::vector<double> seconds;
};

/// The best few by the estimate, and the best of each family. For fitting the machine's figures,
/// `TFC_TUNE=other_candidates=N` adds a sample of the rest.
std::vector<Candidate> entrants_of(const std::vector<Candidate>& ranked) {
  const auto best = std::min<size_t>(tuned("best_candidates", 8), ranked.size());
  std::vector<Candidate> entrants = ir::head(ranked, best);
  // Not the hopeless ones, which can take seconds.
  constexpr double slowest = 6;
  const size_t hopeful = std::ranges::count_if(
      ranked, [&](const Candidate& other) { return other.estimate.seconds <= slowest * ranked[0].estimate.seconds; });
  const size_t rest = std::max(hopeful, best) - best, others = std::min<size_t>(tuned("other_candidates", 0), rest);
  for (size_t i = 0; i < others; ++i) entrants.push_back(ranked[best + i * rest / others]);
  // Estimates err most between families, so each has an entrant.
  for (const Candidate& other : std::span(ranked).first(hopeful)) {
    const auto is_of_its_family = [&](const Candidate& entrant) {
      return entrant.config.family == other.config.family;
    };
    if (std::ranges::none_of(entrants, is_of_its_family)) entrants.push_back(other);
  }
  return entrants;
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
    size_t heats = 0;
    for (const std::shared_ptr<const Choice>& choice : first.choices) {
      if (!choice || choice->alternatives.size() < 2 || recall_winner(choice->key)) continue;
      const auto [contest, is_new] = contests_.try_emplace(choice->key, Contest{entrants_of(choice->alternatives), {}});
      heats = std::max(heats, contest->second.entrants.size());
    }
    // A failure that an earlier call has left on a GPU is that call's, and must not be taken for one of these runs'.
    rt::driver_for(device_).synchronize();
    try {
      run_heats(heats);
    } catch (const Error&) {
      return {.recalls_winners = true};  // The call itself will say what is wrong with its arguments.
    }
    return winners();
  }

 private:
  /// In heat k, each kernel is its k-th entrant.
  void run_heats(size_t heats) {
    std::vector<Compiled> plans;
    ir::SharedKernels kernels;
    for (size_t heat = 0; heat < heats; ++heat) {
      Preferences preferences{.recalls_winners = true, .keeps_alternatives = true};
      for (const auto& [key, contest] : contests_)
        preferences.configs[key] = to_string(contest.entrants[heat < contest.entrants.size() ? heat : 0].config);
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
    // The heats take turns, so that a device which is warming up or is busy for a while favours none.
    // Short kernels need more turns, since the time to launch one varies by as much as they take.
    constexpr int fewest_turns = 4, most_turns = 32;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(150);
    for (int turn = 0; turn < most_turns && (turn < fewest_turns || std::chrono::steady_clock::now() < deadline);
         ++turn)
      for (size_t heat = 0; heat < heats; ++heat) time_heat(heat, plans[heat], *executables[heat]);
    rt::driver_for(device_).synchronize();
  }

  void time_heat(size_t heat, const Compiled& plan, const rt::Executable& executable) {
    const std::vector<double> by_kernel = executable.time_kernels(arguments_);
    std::map<std::string, double> by_key;
    for (size_t i = 0; i < by_kernel.size(); ++i)
      if (plan.choices[i]) by_key[plan.choices[i]->key] += by_kernel[i];
    for (auto& [key, contest] : contests_) {
      contest.seconds.resize(contest.entrants.size(), INFINITY);
      if (heat < contest.seconds.size()) contest.seconds[heat] = std::min(contest.seconds[heat], by_key[key]);
    }
  }

  Preferences winners() const {
    Preferences found{.recalls_winners = true};
    for (const auto& [key, contest] : contests_) {
      // A kernel in a branch that was not taken has no time.
      if (contest.seconds[0] == 0) continue;
      const size_t winner = std::ranges::min_element(contest.seconds) - contest.seconds.begin();
      remember_winner(key, found.configs[key] = to_string(contest.entrants[winner].config));
      for (size_t i = 0; i < contest.seconds.size() && dumps("timings"); ++i)
        fmt::print(stderr, "timed\t{}\t{:.4g}\n", describe_candidate(key, contest.entrants[i]), contest.seconds[i]);
    }
    return found;
  }

  const Program& program_;
  const Facts& facts_;
  Device device_;
  std::vector<rt::Argument> arguments_;
  std::map<std::string, Contest> contests_;
};

}  // namespace

void set_tuning(bool tuning) { tuning_mode = tuning; }
bool is_tuning() { return tuning_mode; }

Preferences tune(const Program& program, const Facts& facts, Device device, std::span<const rt::Argument> arguments) {
  return Tuner(program, facts, device, arguments).run();
}

}  // namespace tfc::compiler
