#pragma once

// A schedule decides which thread handles which elements of a cluster. The ElementEmitter says what an element is. Each
// family that suits the cluster gives its candidates, and the one with the best estimate is written.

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
/// Equals keep their order.
std::vector<Candidate> best_first(std::vector<Candidate> all, const TargetInfo& target);
/// Those that fit the device, best first. Only a cluster of several items can have none.
std::vector<Candidate> rank_candidates(const Problem& problem);
/// That of the best candidate, and infinite if there is none.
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
  /// Tuning keys, each with the text of a Config whose code has come out flawed.
  std::set<std::pair<std::string, std::string>> flawed{};
};

const Candidate& choose(const Problem& problem, std::span<const Candidate> ranked, const Preferences& preferences);
void remember_winner(const std::string& key, const std::string& config);
std::optional<std::string> recall_winner(const std::string& key);

/// For tests and experiments, and at first the value of TFC_SCHEDULE. It has patterns for `matches`, separated by
/// commas, and a cluster gets the best candidate that matches one. With "random N", it gets any, as the seed N decides.
/// With the word "one_pass", dependent reductions are merged, and products take in reductions, whatever the estimate.
/// With the word "chains", every chain of products that can be made is.
void set_schedule_rule(std::string rule);
std::string schedule_rule();
bool forces_one_pass();
bool forces_chains();

}  // namespace tfc::compiler
