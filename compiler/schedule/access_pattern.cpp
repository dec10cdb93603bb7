#include "compiler/schedule/access_pattern.h"

#include <algorithm>
#include <bit>

#include "compiler/emit/survey.h"

namespace tfc::compiler {

using namespace ir;

AccessPattern::AccessPattern(const Context& context, const Cluster& cluster) : graph_(context.graph) {
  for (const Item& item : cluster.items) {
    if (item.level == Item::Level::row) continue;
    surveys_.push_back(&item.survey);
    for (Value v : values_of(graph_, item.op))
      if (graph_[item.op].op != Op::reduce && std::ranges::count(cluster.stores, v) > 0) stores_.push_back(v);
  }
}

AccessPattern::AccessPattern(const Context& context, const Survey& survey) : graph_(context.graph), surveys_{&survey} {}

int64_t AccessPattern::cost_of_step(const Size& step, const Size& loop_step) const {
  constexpr int64_t neighbours = 8, scattered = 8;
  const int64_t distance = graph_.typical(step), loop_distance = graph_.typical(loop_step);
  int64_t cost = std::ssize(stores_) * neighbours * std::min(distance, scattered);
  for (const Survey* survey : surveys_) {
    for (const Survey::Read& read : survey->reads) {
      const auto position = [&](int64_t index) {
        return read.position.evaluate(
            [&](int id) { return id < std::ssize(graph_.symbols) ? graph_.symbols[id].typical : index; });
      };
      if (loop_distance != 0 && position(loop_distance) == position(0) &&
          position(neighbours * loop_distance) == position(0))
        continue;
      for (int64_t k = 0; k < neighbours; ++k)
        cost += std::min(std::abs(position((k + 1) * distance) - position(k * distance)), scattered);
    }
  }
  return cost;
}

int AccessPattern::short_axis(const Size& unit) const {
  int64_t longest = 1;
  for (const Survey* survey : surveys_)
    for (const Size& divisor : survey->divisors)
      for (int64_t length = 2; length <= longest_short_axis; ++length)
        if (divisor == unit * length) longest = std::max(longest, length);
  return static_cast<int>(longest);
}

std::optional<Size> AccessPattern::inner_axis(const Size& total, const Size& unit) const {
  std::optional<Size> shortest;
  for (const Survey* survey : surveys_) {
    for (const Size& divisor : survey->divisors) {
      if (!divides(unit, divisor)) continue;
      const Size length = floor_div(divisor, unit);
      if (length.range().max <= longest_short_axis || length == total || !divides(length, total)) continue;
      if (!shortest || graph_.typical(length) < graph_.typical(*shortest)) shortest = length;
    }
  }
  return shortest;
}

bool AccessPattern::is_regular() const {
  return std::ranges::all_of(
      surveys_, [](const Survey* survey) { return std::ranges::all_of(survey->reads, &Survey::Read::is_exact); });
}

bool AccessPattern::reads_off_vectors(int vector) const {
  for (const Survey* survey : surveys_) {
    for (const Survey::Read& read : survey->reads) {
      if (4 * graph_.typical(graph_.type(read.value).numel()) < graph_.typical(survey->domain)) continue;
      const auto position = [&](int k) {
        return read.position.substitute([&](const Atom& symbol) -> std::optional<Size> {
          return symbol.id == survey->index.as_symbol() ? std::optional(survey->index * vector + k) : std::nullopt;
        });
      };
      const Size first = position(0), span = position(vector - 1) - first;
      if (!divides(vector, first) || !span.is_constant() || span.constant() >= vector * longest_short_axis) return true;
    }
  }
  return false;
}

int AccessPattern::wide_elements() const {
  int narrowest = 8, widest_store = 1;
  for (Value v : stores_) {
    narrowest = std::min(narrowest, size_of(graph_.dtype(v)));
    widest_store = std::max(widest_store, size_of(graph_.dtype(v)));
  }
  for (const Survey* survey : surveys_) {
    for (const Survey::Read& read : survey->reads) {
      if (read.position.is_constant()) continue;
      // Two stores side by side fill half a sector each, which pays only where they share the work of finding a row.
      const bool is_per_element = graph_.typical(graph_.type(read.value).numel()) >= graph_.typical(survey->domain);
      narrowest = std::min(narrowest,
                           std::max(size_of(graph_.dtype(read.value)), is_per_element ? std::min(widest_store, 4) : 1));
    }
  }
  return 16 / std::max(narrowest, 2);
}

int64_t AccessPattern::footprint() const {
  int64_t largest = 1;
  for (const Survey* survey : surveys_)
    for (const Survey::Read& read : survey->reads)
      largest = std::max(largest, graph_.typical(graph_.type(read.value).numel()));
  return largest;
}

int64_t AccessPattern::work() const {
  int64_t total = 0;
  for (const Survey* survey : surveys_) total += survey->cost;
  return total;
}

bool is_row_major(const Context& context, Value matrix) {
  const Survey found = survey(context, matrix, true);
  const AccessPattern pattern(context, found);
  return pattern.cost_of_step(1) <= pattern.cost_of_step(context.graph.shape(matrix).back());
}

bool divides(const Size& part, const Size& whole) { return part != 0 && floor_div(whole, part) * part == whole; }

int power_of_two(int64_t value, int low, int high) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(value, low, high))));
}

}  // namespace tfc::compiler
