#include "compiler/schedule/scheduler.h"

#include "runtime/fail.h"

namespace tfc::compiler {
namespace {

/// Makes the launches take each value in `to` where they took the one at that place in `from`.
void rebind(Launches& launches, const ir::Values& from, const ir::Values& to) {
  std::unordered_map<ir::Value, ir::Value> replacements;
  for (size_t i = 0; i < from.size(); ++i) replacements[from[i]] = to[i];
  for (Launch& launch : launches)
    for (std::vector<Binding>* bindings : {&launch.arguments, &launch.table})
      for (Binding& binding : *bindings)
        if (binding.kind == Binding::Kind::tensor || binding.kind == Binding::Kind::host_value)
          binding.value = replacements.at(binding.value);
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
  const Problem problem(context_, cluster);
  std::vector<Candidate> ranked = rank_candidates(problem);
  if (ranked.empty())
    fail("no schedule for {} fits {}", ir::info(context_.graph[cluster.op()].op).name, context_.target.architecture);
  Choice choice{.chosen = choose(problem, ranked, preferences_)};
  if (preferences_.keeps_alternatives) {
    choice.key = tuning_key(problem);
    choice.alternatives = std::move(ranked);
  }
  const Config config = choice.chosen.config;
  Scheduled made{config.family->emit(problem, config), std::make_shared<const Choice>(std::move(choice))};
  return scheduled_.emplace(std::move(key), std::move(made)).first->second;
}

}  // namespace tfc::compiler
