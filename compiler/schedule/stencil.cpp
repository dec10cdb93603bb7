#include "compiler/schedule/stencil.h"

#include <algorithm>
#include <sstream>

#include "compiler/schedule/schedule.h"
#include "compiler/schedule/stencil_candidates.h"
#include "compiler/schedule/stencil_writer.h"

namespace tfc::compiler {
namespace {

/// One pointwise cluster with the traffic and the work of a launch.
Cluster summary_of(const ir::Graph& graph, const StencilLoop& loop, int rounds) {
  int64_t components = 1;
  for (ir::Value v : loop.carries) components = std::max(components, loop.components.at(v));
  Cluster summary{.kind = Cluster::Kind::pointwise,
                  .columns = ir::product(loop.grid) * components,
                  .reads = loop.carries,
                  .stores = graph.results(loop.op)};
  for (int round = 0; round < rounds; ++round)
    for (const StencilStage& stage : loop.stages)
      summary.items = ir::joined(std::move(summary.items), stage.cluster->items);
  return summary;
}

/// Only for its Configs' text: a Family's functions take a single cluster, and a stencil is a loop of several.
constexpr const char* stencil_knobs[] = {"axes", "planes", "rows", "columns", "threads", "strip", "rounds"};
constexpr Family stencil_family{.name = "stencil", .knobs = stencil_knobs};

Config config_of(const StencilCandidate& candidate) { return Config::of(stencil_family, candidate.knobs); }

/// The best candidate, unless the schedule rule names another. Null for launching round by round.
const StencilCandidate* choose_stencil(const StencilRanking& ranking) {
  const std::vector<StencilCandidate>& ranked = ranking.candidates;
  const std::string rule = schedule_rule();
  if (ranked.empty() || rule.find("round_by_round") != std::string::npos) return nullptr;
  if (rule.starts_with("random")) {
    const uint64_t draw = ir::hash_combine(std::hash<std::string>()(rule), ranked.size()) >> 16;
    return draw % 4 == 0 ? nullptr : &ranked[draw / 4 % ranked.size()];
  }
  std::istringstream patterns(rule);
  for (std::string pattern; std::getline(patterns, pattern, ',');) {
    if (pattern.find(stencil_family.name) == std::string::npos) continue;
    for (const StencilCandidate& candidate : ranked)
      if (matches(config_of(candidate), pattern)) return &candidate;
  }
  const StencilCandidate& best = ranked.front();
  return best.seconds < ranking.seconds_round_by_round ? &best : nullptr;
}

}  // namespace

std::optional<Stencil> schedule_stencil(const Context& context, const Cluster& loop) {
  const std::vector<StencilLoop> forms = find_stencils(context, loop);
  const StencilRanking ranking = rank_stencils(context, forms);
  const StencilCandidate* chosen = choose_stencil(ranking);
  if (!chosen) return std::nullopt;
  const int rounds = chosen->knobs.rounds;
  return Stencil{emit_stencil(context, *chosen->loop, chosen->knobs), rounds,
                 summary_of(context.graph, *chosen->loop, rounds)};
}

}  // namespace tfc::compiler
