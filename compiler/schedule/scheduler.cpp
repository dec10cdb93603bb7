#include "compiler/schedule/scheduler.h"

#include <algorithm>

#include "runtime/support/fail.h"

namespace tfc::compiler {
namespace {

/// Makes the launches take each value in `to` where they took the one at that place in `from`.
void rebind(Launches& launches, const ir::Values& from, const ir::Values& to) {
  std::unordered_map<ir::Value, ir::Value> replacements;
  for (size_t i = 0; i < from.size(); ++i) replacements[from[i]] = to[i];
  const auto replace = [&](KernelArgument& argument) {
    if (argument.kind == KernelArgument::Kind::tensor || argument.kind == KernelArgument::Kind::host_value)
      argument.value = replacements.at(argument.value);
  };
  for (Launch& launch : launches) {
    std::ranges::for_each(launch.arguments, replace);
    std::ranges::for_each(launch.table, replace);
    std::ranges::for_each(launch.maps, replace, &TensorMapArgument::source);
  }
}

/// Doubles the estimates of the flawed candidates. A flaw costs a kernel less than half of its speed, so such a
/// candidate loses only to one that is really faster, or nearly so.
void demote_flawed(std::vector<Candidate>& ranked, const std::string& key, const Preferences& preferences,
                   const TargetInfo& target) {
  constexpr double cost_of_a_flaw = 2;
  if (preferences.flawed.empty()) return;
  for (Candidate& candidate : ranked)
    if (preferences.flawed.contains({key, to_string(candidate.config)})) candidate.estimate.seconds *= cost_of_a_flaw;
  ranked = best_first(std::move(ranked), target);
}

}  // namespace

double Scheduler::seconds(const Cluster& cluster) {
  const auto [entry, is_new] = seconds_.try_emplace(ClusterKey(context_, cluster));
  if (is_new) entry->second = best_seconds(context_, cluster);
  return entry->second;
}

Scheduler::Scheduled Scheduler::schedule(const Cluster& cluster) {
  ClusterKey key(context_, cluster);
  if (const auto equal = scheduled_.find(key); equal != scheduled_.end()) {
    Scheduled copy = equal->second;
    rebind(copy.launches, equal->first.values(), key.values());
    return copy;
  }
  // A CPU's schedules assume a fixed number of cores, so that results are the same on every machine. A product may use
  // the real number, since all its candidates add in one order, and fusion has decided without it.
  const TargetInfo target =
      cluster.kind == Cluster::Kind::contraction ? with_real_cores(context_.target) : context_.target;
  const Problem problem(context_, cluster, target);
  std::vector<Candidate> ranked = rank_candidates(problem);
  if (ranked.empty())
    fail("no schedule for {} fits {}", ir::info(context_.graph[cluster.op()].op).name, context_.target.architecture);
  const bool is_product = cluster.kind == Cluster::Kind::contraction || cluster.kind == Cluster::Kind::chain;
  const std::string name = is_product || preferences_.keeps_alternatives ? tuning_key(problem) : "";
  if (is_product) demote_flawed(ranked, name, preferences_, target);
  Choice choice{.key = name, .chosen = choose(problem, ranked, preferences_), .is_product = is_product};
  const auto is_generated = [](const Candidate& candidate) { return candidate.config.family->emit != nullptr; };
  const bool prefers_library = !is_generated(choice.chosen);
  const Config config = (prefers_library ? *std::ranges::find_if(ranked, is_generated) : choice.chosen).config;
  if (preferences_.keeps_alternatives) choice.alternatives = std::move(ranked);
  Launches launches = config.family->emit(problem, config);
  // After the library's call, the cluster's other items have a kernel of their own.
  choice.kernels = launches.size() + (prefers_library && cluster.items.size() > 1);
  Scheduled made{std::move(launches), std::make_shared<const Choice>(std::move(choice)), prefers_library};
  return scheduled_.emplace(std::move(key), std::move(made)).first->second;
}

}  // namespace tfc::compiler
