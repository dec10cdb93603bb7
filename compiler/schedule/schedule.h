#pragma once

// compiler/schedule decides which thread handles which elements of a cluster, and estimates how long that takes. It may
// use emit/, which writes the code for an element, and the folders below that: cluster/, autodiff/, transform/, ir/,
// shape/ and runtime/.
//
// A cluster is scheduled in four steps:
//
//   1. Each family that suits it (families.h) lists its legal Configs (config.h).
//   2. The family counts what each Config would use, mostly with traffic.h.
//   3. estimate.h turns that into seconds, and the candidates are ranked.
//   4. The family emits the best, unless tuning or the schedule rule names another.
//
// The Scheduler (scheduler.h) does that once for each distinct cluster. sweep.h and cooperation.h have the loops and
// the exchanges between threads that families are written with. A stencil (stencil.h) schedules a whole loop.

#include <map>
#include <set>

#include "compiler/schedule/config.h"

namespace tfc::compiler {

struct Candidate {
  Config config;
  Usages usage;
  Estimate estimate;
};

/// What candidates are ranked by: the estimate, with a price on the time to compile.
double score_of(const Candidate& candidate, const TargetInfo& target);
/// Sorts by score. Candidates with equal scores keep their order.
std::vector<Candidate> best_first(std::vector<Candidate> all, const TargetInfo& target);
/// Those that fit the device, best first. Only a cluster of several items can have none.
std::vector<Candidate> rank_candidates(const Problem& problem);
/// The estimate of the best candidate, and infinity if there is none.
double best_seconds(const Context& context, const Cluster& cluster);

/// Names a Problem in a way that holds in other programs and processes, and at sizes nearby.
std::string tuning_key(const Problem& problem);

/// For tools: the key, the Config, its estimate, and the Usage of each launch, with tabs between them.
std::string describe_candidate(const std::string& key, const Candidate& candidate);

/// What may overrule the estimate.
struct Preferences {
  /// A Config's text for some tuning keys.
  std::map<std::string, std::string> configs{};
  /// Whether the winners that tuning has left on disk count too.
  bool recalls_winners = false;
  /// Whether each Choice lists the other candidates too.
  bool keeps_alternatives = false;
  /// Tuning keys, each with the text of a Config for which NVIDIA's assembler has reported spills or serialised
  /// products.
  std::set<std::pair<std::string, std::string>> flawed{};
};

/// The candidate that the Preferences name, or else the one that the schedule rule names, or else the best.
const Candidate& choose(const Problem& problem, std::span<const Candidate> ranked, const Preferences& preferences);
void remember_winner(const std::string& key, const std::string& config);
std::optional<std::string> recall_winner(const std::string& key);

/// The schedule rule overrules the estimate, for tests and experiments. It starts as the value of TFC_SCHEDULE:
///
///   rows vector=4, strips    patterns for `matches`: a cluster gets the best candidate that matches the first it can
///   random 7                 any candidate, as the seed decides
///   one_pass                 dependent reductions are always merged, and products take in every reduction they can
///   chains                   every legal chain of products is made
void set_schedule_rule(std::string rule);
std::string schedule_rule();
bool forces_one_pass();
bool forces_chains();

}  // namespace tfc::compiler
