#include "frontend/jit/range_variants.h"

#include <algorithm>

namespace tfc::detail {
namespace {

using compiler::Facts;
using compiler::Guard;
using compiler::SizeFact;

/// Each takes about as long to compile as a first call does.
constexpr size_t most_combinations = 24;
/// The most that the ends of a class differ by, at first, and for a growing axis, which is seldom a product's side.
constexpr int64_t finest_factor = 4, growing_factor = 16;
/// Rows of such a multiple all start on a whole vector.
constexpr int64_t aligning_divisor = 16;
/// How many values at each end of a class are tried against a guard.
constexpr int64_t sampled_values = 64;

/// The classes of one name.
struct Cut {
  std::string name;
  SizeRange range;
  std::vector<int> symbols;
  bool is_row_length;  ///< The last axis of a matrix of floats.
  int64_t factor = is_growing(name) ? growing_factor : finest_factor;
  std::vector<SizeFact> classes{};

  void divide() {
    classes.clear();
    for (int64_t least = range.least, end = is_growing(name) ? 16 * factor : 1; least <= range.most;) {
      const int64_t most = std::min(end, range.most);
      end = end > range.most / factor ? range.most : end * factor;
      if (most < least) continue;
      // Nothing is computed for 0, so it is not worth taking the place of a constant 1.
      add(most == 1 && least == 0 ? 1 : least, most);
      least = most + 1;
    }
  }

  void add(int64_t least, int64_t most) {
    // Tiles that were cut for a smaller value would leave the largest ones a last tile that is nearly empty.
    const int64_t typical = most;
    if (is_row_length && least < most && most >= 2 * aligning_divisor && most - most % aligning_divisor >= least)
      classes.push_back({{least, most}, aligning_divisor, typical});
    classes.push_back({{least, most}, 1, typical});
  }
};

bool is_row_length(const SizedTrace& trace, int symbol) {
  const ir::Graph& graph = trace.program.graph;
  return std::ranges::any_of(graph.root().params, [&](Value v) {
    return graph.rank(v) > 1 && is_float(graph.dtype(v)) && graph.shape(v).back().as_symbol() == symbol;
  });
}

std::vector<Cut> cuts_of(const SizedTrace& trace, const SizeRanges& ranges, const Facts& outside) {
  const compiler::SizeClassifier classifier(trace.program);
  std::vector<Cut> cuts;
  for (const auto& [name, range] : ranges) {
    Cut cut{name, range, {}, false};
    for (const int symbol : classifier.symbols()) {
      const auto own = trace.names.find(symbol);
      if (own == trace.names.end() || own->second != name || outside.sizes[symbol].is_constant()) continue;
      cut.symbols.push_back(symbol);
      cut.is_row_length |= is_row_length(trace, symbol);
    }
    // Facts describe lengths, so a negative integer runs general code.
    cut.range.least = std::max<int64_t>(range.least, 0);
    cut.divide();
    if (!cut.symbols.empty() && !cut.classes.empty()) cuts.push_back(std::move(cut));
  }
  return cuts;
}

/// Widens the classes of the name that has most, until there are few enough combinations.
void coarsen(std::vector<Cut>& cuts) {
  const auto count = [](const Cut& cut) { return cut.classes.size(); };
  for (;;) {
    size_t combinations = 1;
    for (const Cut& cut : cuts) combinations = std::min(combinations * count(cut), most_combinations + 1);
    if (combinations <= most_combinations) return;
    Cut& finest = *std::ranges::max_element(cuts, {}, count);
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
  std::vector<Cut> cuts = cuts_of(part.trace, ranges, outside);
  coarsen(cuts);

  std::vector<std::pair<Facts, SizeRanges>> combinations{{outside, ranges}};
  for (const Cut& cut : cuts) {
    decltype(combinations) longer;
    for (const auto& combination : combinations) {
      for (const SizeFact& fact : cut.classes) {
        auto& [facts, classes] = longer.emplace_back(combination);
        for (const int symbol : cut.symbols) facts.sizes[symbol] = fact;
        classes[cut.name] = {fact.range.min, fact.range.max};
      }
    }
    combinations = std::move(longer);
  }
  std::vector<Facts> variants;
  for (auto& [facts, classes] : combinations)
    if (can_serve(part, classes)) variants.push_back(std::move(facts));
  return variants;
}

Facts settled_facts(const SizedTrace& trace, const std::vector<bool>& settled) {
  Facts facts = compiler::dense_facts(trace.program);
  const compiler::SizeClassifier classifier(trace.program);
  for (const int symbol : classifier.symbols())
    if (settled[symbol]) facts.sizes[symbol] = {{trace.symbols[symbol], trace.symbols[symbol]}};
  return facts;
}

}  // namespace tfc::detail
