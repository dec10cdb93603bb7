#include "compiler/schedule/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <mutex>
#include <sstream>

#include "compiler/cache.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/product/tile_totals.h"

namespace tfc::compiler {
namespace {

std::vector<const Family*> families_for(const Problem& problem) {
  using enum Cluster::Kind;
  switch (problem.cluster.kind) {
    case reduction:
      // Other families are slow on uneven segments, and the estimate, which knows only their mean length, cannot tell.
      if (reduces_segments(problem.graph, problem.cluster)) return {&segments_family};
      return {&rows_family, &columns_family, &row_batches_family};
    case scan: return {&thread_scan_family, &subgroup_scan_family, &tile_scan_family, &chunk_scan_family};
    case scatter: return {&scatter_family, &private_scatter_family, &ordered_scatter_family};
    case contraction:
      if (!problem.target.is_gpu) return {&cpu_product_family};
      if (has_totals(problem)) return {&warp_product_family, &warpgroup_product_family};
      return {&gpu_product_family, &warp_product_family, &warpgroup_product_family, &library_product_family};
    case chain:
      if (!problem.target.is_gpu) return {&cpu_chain_family};
      return {&gpu_chain_family, &warp_chain_family, &warpgroup_chain_family};
    case launch: return {&user_kernel_family};
    case foreach: return {&foreach_family};
    default: return {&pointwise_family, &strips_family, &transpose_family};
  }
}

double code_of(const Candidate& candidate) {
  double total = 0;
  for (const Usage& usage : candidate.usage) total += usage.code;
  return total;
}

/// A long kernel takes long to compile, so each thousand instructions must gain this share of the time. NVRTC spends
/// most of its time on starting, and LLVM on the code.
double price_of_code(const TargetInfo& target) { return (target.is_gpu ? 0.02 : 0.12) / 1000; }
/// No candidate may have more instructions than this, unless even the shortest is about as long.
constexpr double most_code = 3000;

std::vector<Candidate> fitting_candidates(const Problem& problem) {
  std::vector<Candidate> all;
  for (const Family* family : families_for(problem)) {
    for (const Config& config : family->candidates(problem)) {
      Usages usage = family->usage(problem, config);
      if (!std::ranges::all_of(usage, [&](const Usage& launch) { return fits(launch, problem.target); })) continue;
      const Estimate estimated = estimate(usage, problem.target);
      all.push_back({config, std::move(usage), estimated});
    }
  }
  // A product has one copy of its loop in any candidate, and the library's, which has none, must not rule them out.
  if (problem.cluster.kind == Cluster::Kind::contraction) return all;
  double shortest = INFINITY;
  for (const Candidate& candidate : all) shortest = std::min(shortest, code_of(candidate));
  std::erase_if(all,
                [&](const Candidate& candidate) { return code_of(candidate) > std::max(most_code, 1.5 * shortest); });
  return all;
}

struct Rule {
  std::mutex mutex;
  std::string text;
};

Rule& current_rule() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): tfc never sets a variable.
  static const char* const given = std::getenv("TFC_SCHEDULE");
  static Rule& rule = *new Rule{{}, given ? given : ""};
  return rule;
}

const Candidate* by_rule(const Problem& problem, std::span<const Candidate> ranked, const std::string& rule) {
  if (rule.starts_with("random")) {
    // First a family, so that one with few candidates is tried as often as one with hundreds.
    uint64_t draw = ir::hash_combine(std::hash<std::string>()(rule + tuning_key(problem)), problem.cluster.op());
    std::map<std::string_view, std::vector<const Candidate*>> by_family;
    for (const Candidate& candidate : ranked) by_family[candidate.config.family->name].push_back(&candidate);
    const auto& members = std::next(by_family.begin(), static_cast<ptrdiff_t>((draw >> 32) % by_family.size()))->second;
    draw = ir::hash_combine(draw, 1);
    return members[(draw >> 32) % members.size()];
  }
  std::istringstream patterns(rule);
  for (std::string pattern; std::getline(patterns, pattern, ',');)
    for (const Candidate& candidate : ranked)
      if (matches(candidate.config, pattern)) return &candidate;
  return nullptr;
}

}  // namespace

double score_of(const Candidate& candidate, const TargetInfo& target) {
  return candidate.estimate.seconds * (1 + price_of_code(target) * code_of(candidate));
}

std::vector<Candidate> best_first(std::vector<Candidate> all, const TargetInfo& target) {
  std::vector<std::pair<double, size_t>> order;
  for (size_t i = 0; i < all.size(); ++i) order.emplace_back(score_of(all[i], target), i);
  std::ranges::sort(order);
  std::vector<Candidate> ranked;
  for (const auto& [score, i] : order) ranked.push_back(std::move(all[i]));
  return ranked;
}

std::vector<Candidate> rank_candidates(const Problem& problem) {
  return best_first(fitting_candidates(problem), problem.target);
}

double best_seconds(const Context& context, const Cluster& cluster) {
  const std::vector<Candidate> all = fitting_candidates(Problem(context, cluster, context.target));
  const auto score = [&](const Candidate& candidate) { return score_of(candidate, context.target); };
  return all.empty() ? INFINITY : std::ranges::min_element(all, {}, score)->estimate.seconds;
}

std::string tuning_key(const Problem& problem) {
  const Cluster& cluster = problem.cluster;
  const ir::Node& main = problem.graph[cluster.op()];
  const int64_t depth =
      main.op == ir::Op::contract ? problem.graph.typical(problem.graph.shape(main.args[0]).back()) : 1;
  std::string operands;
  for (const OperandLayout& operand : problem.operands)
    operands += fmt::format(" {}{:d}{:d}{:d}", name_of(operand.exact_dtype), operand.is_row_major,
                            operand.stored.has_value(), operand.comes_in_chunks);
  if (const std::optional<ChainLayout>& chain = problem.chain)
    operands =
        fmt::format(" {} {}/{}/{:.0f}/{:.0f}", name_of(chain->half.value_or(chain->accumulator)), chain->dots.size(),
                    chain->values.size(), chain->instructions, std::log2(chain->steps(1, 1) + 1));
  return fmt::format("{}/{} {}/{:.0f}{} {}", problem.target.architecture, problem.target.processors,
                     static_cast<int>(cluster.kind), std::log2(static_cast<double>(depth + 1)), operands,
                     problem.pattern.signature());
}

std::string describe_candidate(const std::string& key, const Candidate& candidate) {
  std::string usages;
  for (const Usage& usage : candidate.usage) usages += (usages.empty() ? "" : "; ") + to_string(usage);
  return fmt::format("{}\t{}\t{:.4g} {}\t{}", key, to_string(candidate.config), candidate.estimate.seconds,
                     candidate.estimate.limit, usages);
}

const Candidate& choose(const Problem& problem, std::span<const Candidate> ranked, const Preferences& preferences) {
  if (ranked.size() > 1 && (preferences.recalls_winners || !preferences.configs.empty())) {
    const std::string key = tuning_key(problem);
    const auto given = preferences.configs.find(key);
    std::optional<std::string> wanted;
    if (given != preferences.configs.end()) {
      wanted = given->second;
    } else if (preferences.recalls_winners) {
      wanted = recall_winner(key);
    }
    // A key is shared by clusters that only look alike, so what it names may not be legal here.
    for (const Candidate& candidate : ranked)
      if (wanted && to_string(candidate.config) == *wanted) return candidate;
  }
  const Candidate* ruled = by_rule(problem, ranked, schedule_rule());
  return ruled ? *ruled : ranked.front();
}

void remember_winner(const std::string& key, const std::string& config) { remember("winner " + key, config); }
std::optional<std::string> recall_winner(const std::string& key) { return recall("winner " + key); }

void set_schedule_rule(std::string rule) {
  const std::lock_guard lock(current_rule().mutex);
  current_rule().text = std::move(rule);
}

std::string schedule_rule() {
  const std::lock_guard lock(current_rule().mutex);
  return current_rule().text;
}

bool forces_chains() { return schedule_rule().find("chains") != std::string::npos; }
bool forces_one_pass() { return schedule_rule().find("one_pass") != std::string::npos; }

}  // namespace tfc::compiler
