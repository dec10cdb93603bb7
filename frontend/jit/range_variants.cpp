#include "frontend/jit/range_variants.h"

#include <algorithm>

namespace tfc::detail {
namespace {

using compiler::Facts;
using compiler::Guard;
using compiler::SizeFact;

/// Each combination of classes takes about as long to compile as a first call does.
constexpr size_t most_combinations = 24;
/// The factor that a class spans, until `coarsen` widens it. A growing axis gets wider classes, since it is seldom a
/// side of a product.
constexpr int64_t finest_factor = 4, growing_factor = 16;
/// Rows of such a multiple all start on a whole vector.
constexpr int64_t aligning_divisor = 16;
/// How many values at each end of a class are tried against a guard.
constexpr int64_t sampled_values = 64;

/// The range of one named size, divided into classes.
struct Partition {
  std::string name;
  SizeRange range;
  std::vector<int> symbols;
  bool is_row_length;  ///< The last axis of a matrix of floats.
  int64_t factor = is_growing(name) ? growing_factor : finest_factor;
  std::vector<SizeFact> classes{};

  void divide() {
    classes.clear();
    int64_t least = range.least;
    int64_t end =
        is_growing(name) ? 16 * factor : 1;  // The next class ends here, and each end is `factor` times the last.
    while (least <= range.most) {
      const int64_t most = std::min(end, range.most);
      end = end > range.most / factor ? range.most : end * factor;
      if (most < least) continue;
      // The class 0..1 becomes the constant 1. Nothing is computed for 0, so general code serves it as well.
      add(most == 1 && least == 0 ? 1 : least, most);
      least = most + 1;
    }
  }

  void add(int64_t least, int64_t most) {
    // Tiles that were cut for a smaller value would leave the largest ones a last tile that is nearly empty.
    const int64_t typical = most;
    const bool has_aligned_value = most - most % aligning_divisor >= least;
    const bool is_worth_aligning = is_row_length && least < most && most >= 2 * aligning_divisor;
    if (is_worth_aligning && has_aligned_value) classes.push_back({{least, most}, aligning_divisor, typical});
    classes.push_back({{least, most}, 1, typical});
  }
};

bool is_row_length(const SizedTrace& trace, int symbol) {
  const ir::Graph& graph = trace.program.graph;
  return std::ranges::any_of(graph.root().params, [&](Value v) {
    return graph.rank(v) > 1 && is_float(graph.dtype(v)) && graph.shape(v).back().as_symbol() == symbol;
  });
}

std::vector<Partition> partitions_of(const SizedTrace& trace, const SizeRanges& ranges, const Facts& outside) {
  const compiler::SizeClassifier classifier(trace.program);
  std::vector<Partition> partitions;
  for (const auto& [name, range] : ranges) {
    Partition partition{name, range, {}, false};
    for (const int symbol : classifier.symbols()) {
      const auto own = trace.names.find(symbol);
      if (own == trace.names.end() || own->second != name || outside.sizes[symbol].is_constant()) continue;
      partition.symbols.push_back(symbol);
      partition.is_row_length |= is_row_length(trace, symbol);
    }
    // Facts describe lengths, so a negative integer runs general code.
    partition.range.least = std::max<int64_t>(range.least, 0);
    partition.divide();
    if (!partition.symbols.empty() && !partition.classes.empty()) partitions.push_back(std::move(partition));
  }
  return partitions;
}

/// Widens the classes of the name that has most, until there are few enough combinations.
void coarsen(std::vector<Partition>& partitions) {
  const auto count = [](const Partition& partition) { return partition.classes.size(); };
  for (;;) {
    size_t combinations = 1;
    for (const Partition& partition : partitions)
      combinations = std::min(combinations * count(partition), most_combinations + 1);
    if (combinations <= most_combinations) return;
    Partition& finest = *std::ranges::max_element(partitions, {}, count);
    if (finest.factor <= finest.range.most) {
      finest.factor *= 2;
      finest.divide();
    } else {
      finest.classes = {{{finest.range.least, finest.range.most}}};
    }
  }
}

/// Whether some values in these ranges meet the guard. Names from `next` on are still to be chosen.
bool can_hold(const SizedTrace& trace, const Guard& guard, NamedSizes sizes, SizeRanges::const_iterator next,
              const SizeRanges& ranges) {
  if (next == ranges.end()) return holds_at(trace, guard, sizes);
  const auto& [name, range] = *next++;
  const auto holds_with = [&](int64_t value) {
    sizes[name] = value;
    return can_hold(trace, guard, sizes, next, ranges);
  };
  if (holds_with(std::clamp(sizes.at(name), range.least, range.most))) return true;
  const int64_t samples = ranges.size() > 1 ? 1 : std::min(sampled_values, range.most - range.least + 1);
  for (int64_t i = 0; i < samples; ++i)
    if (holds_with(range.least + i) || holds_with(range.most - i)) return true;
  return false;
}

/// A Plan for sizes that break a guard would never run, and its sizes might make no sense.
bool can_serve(const Coverage::Part& part, const SizeRanges& classes) {
  return std::ranges::all_of(part.trace.program.guards, [&](const Guard& guard) {
    const std::set<std::string> names = names_in(part.trace, guard);
    // Sampling would miss the values that meet a guard such as `m == n + 1`, so it counts as met.
    const bool ties_names = guard.relation == Relation::equal && names.size() > 1;
    SizeRanges own;
    for (const std::string& name : names)
      if (classes.contains(name)) own[name] = classes.at(name);
    return ties_names || can_hold(part.trace, guard, part.traced_at, own.begin(), own);
  });
}

}  // namespace

std::vector<Facts> range_variants(const Coverage::Part& part, const SizeRanges& ranges, const Facts& outside) {
  if (!part.is_in_range) return {};
  std::vector<Partition> partitions = partitions_of(part.trace, ranges, outside);
  coarsen(partitions);

  std::vector<std::pair<Facts, SizeRanges>> combinations{{outside, ranges}};
  for (const Partition& partition : partitions) {
    decltype(combinations) longer;
    for (const auto& combination : combinations) {
      for (const SizeFact& fact : partition.classes) {
        auto& [facts, classes] = longer.emplace_back(combination);
        for (const int symbol : partition.symbols) facts.sizes[symbol] = fact;
        classes[partition.name] = {fact.range.min, fact.range.max};
      }
    }
    combinations = std::move(longer);
  }
  std::vector<Facts> variants;
  for (auto& [facts, classes] : combinations)
    if (can_serve(part, classes)) variants.push_back(std::move(facts));
  return variants;
}

Facts invariant_facts(const SizedTrace& trace, const std::vector<bool>& invariant) {
  Facts facts = compiler::dense_facts(trace.program);
  const compiler::SizeClassifier classifier(trace.program);
  for (const int symbol : classifier.symbols())
    if (invariant[symbol]) facts.sizes[symbol] = {{trace.symbols[symbol], trace.symbols[symbol]}};
  return facts;
}

}  // namespace tfc::detail
