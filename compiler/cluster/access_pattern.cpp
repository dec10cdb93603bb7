#include "compiler/cluster/access_pattern.h"
#include "compiler/ir/op_views.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

namespace tfc::compiler {

using namespace ir;

namespace {

/// The code size of a load or store, in instructions.
constexpr int64_t access_code = 3;

/// The units of the axes that the kind of cluster itself has.
Sizes own_boundaries(const Graph& graph, const Cluster& cluster) {
  const Node& main = graph[cluster.op()];
  switch (cluster.kind) {
    case Cluster::Kind::reduction: return {cluster.columns};
    case Cluster::Kind::scan: {
      const Size inner = elements_after_axis(graph, cluster.op());
      return {inner, inner * cluster.columns};
    }
    case Cluster::Kind::scatter: return {IndexedOp(main).block_size(graph)};
    case Cluster::Kind::contraction: return {main.type.shape.back()};
    case Cluster::Kind::chain: return {cluster.columns};
    default: return {};
  }
}

}  // namespace

AccessPattern::AccessPattern(const Context& context, const Cluster& cluster) : graph_(context.graph) {
  rows = std::max(number(cluster.rows), 1.0);
  columns = visited_columns = std::max(number(cluster.columns), 1.0);
  has_long_index = (cluster.rows * cluster.columns).range().max > INT32_MAX;
  std::vector<std::pair<const Survey*, Phases>> surveys;
  for (const Item& item : cluster.items) {
    add_row_item(cluster, item);
    if (item.level == Item::Level::row) continue;
    surveys.emplace_back(&item.survey, Phases{1} << item.phase);
    for (const Size& divisor : item.survey.divisors)
      if (std::ranges::count(divisors_, divisor) == 0) divisors_.push_back(divisor);
  }
  find_axes(own_boundaries(graph_, cluster), cluster.rows * cluster.columns);
  for (Axis& axis : axes) axis.is_reduced = cluster.kind == Cluster::Kind::reduction && axis.step < columns;

  if (cluster.kind == Cluster::Kind::reduction)
    row_run = cluster.nested_axis() ? cluster.nested_axis() : inner_axis(cluster.rows, cluster.columns);

  for (const auto& [survey, phase] : surveys) add_reads(*survey, phase);
  // What the cluster computes itself it does not load. A scatter's read of itself stands for its update.
  const Values own = cluster.ops();
  const auto is_own = [&](const MemoryAccess& access) {
    return std::ranges::count(own, graph_.producer(access.buffer)) > 0;
  };
  if (cluster.kind == Cluster::Kind::scatter) {
    for (MemoryAccess& access : accesses) access.is_store = is_own(access);
  } else {
    std::erase_if(accesses, is_own);
  }
  join_neighbours();
  add_work(surveys);

  for (const Item& item : cluster.items) {
    const bool is_reduced = is_total(graph_, cluster, item);
    if (item.level != Item::Level::element || is_reduced || cluster.kind == Cluster::Kind::scatter) continue;
    for (Value v : values_of(graph_, item.op))
      if (std::ranges::count(cluster.stores, v) > 0)
        add_store(v, Phases{1} << item.phase, number(graph_.type(v).numel()));
  }
  for (const auto& [survey, phase] : surveys) {
    if (!survey->range_start) continue;
    follow_ranges(*survey->range_start);
    break;
  }
}

int64_t AccessPattern::evaluate(const Size& size, int64_t index) const {
  return size.evaluate(
      [&](int id) { return id < std::ssize(graph_.symbols) ? graph_.symbols[id].typical | 1 : index; });
}

/// Axes start at the cluster's own boundaries. A divisor of the index starts one more, if it divides or is a multiple
/// of each step that is there already.
void AccessPattern::find_axes(const Sizes& boundaries, const Size& domain) {
  const double elements = rows * columns;
  std::map<double, Size> units{{1, 1}};
  for (const Size& unit : joined(boundaries, divisors_)) {
    const double step = number(unit);
    const auto nests = [&](const auto& other) {
      return std::fmod(std::max(step, other.first), std::min(step, other.first)) == 0;
    };
    const bool is_inner = step > 1 && step < elements && unit != domain;
    if (is_inner && units.size() < most_axes && std::ranges::all_of(units, nests)) units.emplace(step, unit);
  }
  for (auto unit = units.begin(); unit != units.end(); ++unit) {
    const auto next = std::next(unit);
    axes.push_back({unit->second, unit->first, (next == units.end() ? elements : next->first) / unit->first, false});
  }
}

std::array<double, most_axes> AccessPattern::strides_of(const Size& position) const {
  std::array<double, most_axes> strides{};
  for (size_t k = 0; k < axes.size() && !position.is_constant(); ++k) {
    // Measure one step along the axis, away from the edge, where a clamp would hold the position still.
    constexpr double farthest = 8, largest_index = 1e17;
    const double from = std::clamp(std::floor(axes[k].extent / 2) - 1, 0.0, farthest);
    const auto at = [&](double steps) {
      return static_cast<double>(
          evaluate(position, static_cast<int64_t>(std::min(steps * axes[k].step, largest_index))));
    };
    strides[k] = std::abs(at(from + 1) - at(from));
  }
  return strides;
}

/// A read that an earlier item makes too counts once. Reads of one survey are never merged: they are known to differ,
/// even where their approximate positions are equal.
void AccessPattern::add_reads(const Survey& survey, Phases phase) {
  const auto earlier = std::ssize(accesses);
  for (const Survey::Read& read : survey.reads) {
    if (read.repeats == 0) continue;
    const int bytes = size_of(graph_.dtype(read.value));
    const MemoryAccess access{.buffer = read.value,
                              .element_bytes = bytes,
                              .buffer_bytes = number(graph_.type(read.value).numel()) * bytes,
                              .strides = strides_of(read.position),
                              .offset = evaluate(read.position, 0),
                              .repeats = read.repeats,
                              .phases = phase,
                              .is_store = false,
                              .is_indirect = read.is_indirect,
                              .is_dense = survey.is_at_own_position(read, graph_),
                              .transpose = read.transpose,
                              .is_picked = read.is_picked};
    const auto end = accesses.begin() + earlier;
    const auto same = std::find_if(accesses.begin(), end, [&](const MemoryAccess& other) {
      return other.buffer == access.buffer && other.offset == access.offset && other.strides == access.strides;
    });
    if (same != end) {
      same->phases |= phase;
    } else {
      accesses.push_back(access);
      code_ += access_code;
    }
  }
}

/// Reads that fill the gaps between each other's elements, such as x[3 * i], x[3 * i + 1] and x[3 * i + 2], become one
/// wide read.
void AccessPattern::join_neighbours() {
  for (size_t i = 0; i < accesses.size(); ++i) {
    while (accesses[i].width < accesses[i].strides[0] && accesses[i].strides[0] <= longest_short_axis) {
      const MemoryAccess first = accesses[i];
      const auto next =
          std::find_if(accesses.begin() + static_cast<ptrdiff_t>(i), accesses.end(), [&](const MemoryAccess& other) {
            return other.buffer == first.buffer && other.offset == first.offset + first.width &&
                   other.strides == first.strides && other.phases == first.phases && !other.is_indirect;
          });
      if (next == accesses.end()) break;
      accesses.erase(next);
      accesses[i].width += 1;
    }
  }
}

/// Items that compute one element of one value share that work.
void AccessPattern::add_work(const std::vector<std::pair<const Survey*, Phases>>& surveys) {
  std::unordered_map<uint64_t, Arithmetic> distinct;
  std::unordered_map<uint64_t, uint32_t> axes_by_position;
  for (const auto& [survey, phase] : surveys) {
    for (const Survey::Work& work : survey->work) {
      const auto [varies, is_new] = axes_by_position.try_emplace(work.position.hash());
      if (is_new) {
        const auto strides = strides_of(work.position);
        for (size_t k = 0; k < axes.size(); ++k) varies->second |= uint32_t{strides[k] != 0} << k;
      }
      const uint64_t key = hash_combine(work.position.hash(), work.value);
      Arithmetic& entry = distinct.try_emplace(key, Arithmetic{varies->second, 0, 0}).first->second;
      if (entry.phases == 0 && work.instructions > 0) code_ += std::max<int64_t>(info(graph_[work.value].op).cost, 1);
      entry.phases |= phase;
      entry.instructions = std::max(entry.instructions, work.instructions);
    }
  }
  std::map<std::pair<uint32_t, Phases>, double> totals;
  for (const auto& [key, entry] : distinct) totals[{entry.axes, entry.phases}] += entry.instructions;
  for (const auto& [key, instructions] : totals) arithmetic.push_back({key.first, key.second, instructions});
}

/// A tabulate may give several elements for each of the cluster's.
void AccessPattern::add_store(Value v, Phases phase, double elements) {
  const int bytes = size_of(graph_.dtype(v));
  const double each = std::max(std::round(elements / (rows * columns)), 1.0);
  MemoryAccess store{.buffer = v,
                     .element_bytes = bytes,
                     .buffer_bytes = elements * bytes,
                     .strides = {},
                     .offset = 0,
                     .repeats = each,
                     .phases = phase,
                     .is_store = true,
                     .is_indirect = false,
                     .is_dense = each == 1};
  for (size_t k = 0; k < axes.size(); ++k) store.strides[k] = axes[k].step * each;
  accesses.push_back(store);
  code_ += access_code;
}

void AccessPattern::add_row_item(const Cluster& cluster, const Item& item) {
  const bool is_reduced = is_total(graph_, cluster, item);
  if (item.level == Item::Level::column || (item.level == Item::Level::element && !is_reduced)) return;
  for (Value v : values_of(graph_, item.op))
    if (std::ranges::count(cluster.stores, v) > 0) row_bytes += size_of(graph_.dtype(v));
  if (is_reduced) return;
  row_instructions += static_cast<double>(item.survey.cost);
  for (const Survey::Read& read : item.survey.reads) {
    if (std::ranges::count(cluster.reads, read.value) == 0) continue;
    row_bytes += size_of(graph_.dtype(read.value));
    row_loads = true;
  }
}

/// Adjusts the pattern for a reduction over ranges, where `start` is the first column of a row. The ranges are assumed
/// to partition the largest input, as segments do. That gives their mean length, and the stride from row to row.
void AccessPattern::follow_ranges(const Size& start) {
  const auto moves = strides_of(start);
  // Ranges that start close to each other, such as sliding windows, overlap.
  constexpr double assumed_window = 16;
  const double fewest = std::ranges::max(moves) > longest_short_axis ? 1 : assumed_window;
  double largest = 1;
  for (const MemoryAccess& access : accesses)
    if (access.strides[0] != 0) largest = std::max(largest, access.buffer_bytes / access.element_bytes);
  visited_columns = std::ceil(std::clamp(largest / rows, std::min(columns, fewest), columns));
  for (size_t k = 0; k < axes.size(); ++k) {
    if (moves[k] == 0) continue;
    for (MemoryAccess& access : accesses) access.strides[k] += access.strides[0] * visited_columns;
    for (Arithmetic& work : arithmetic) work.axes |= (work.axes & 1) << k;
  }
}

std::vector<int> AccessPattern::short_axes(const Size& unit, int longest) const {
  std::vector<int> lengths;
  for (int length = 2; length <= longest && !divisors_.empty(); ++length)
    if (std::ranges::count(divisors_, unit * length) > 0) lengths.push_back(length);
  return lengths;
}

std::optional<Size> AccessPattern::inner_axis(const Size& total, const Size& unit) const {
  std::optional<Size> shortest;
  for (const Size& divisor : divisors_) {
    if (!divides(unit, divisor)) continue;
    const Size length = floor_div(divisor, unit);
    if (length.range().max <= longest_short_axis || length == total || !divides(length, total)) continue;
    if (!shortest || graph_.typical(length) < graph_.typical(*shortest)) shortest = length;
  }
  return shortest;
}

std::string AccessPattern::signature() const {
  const auto magnitude = [](double value) { return std::lround(2 * std::log2(value + 1)); };
  std::string text = fmt::format("{}x{}", magnitude(rows), magnitude(visited_columns));
  for (const Axis& axis : axes) text += fmt::format(" {}", magnitude(axis.extent));
  std::vector<std::string> parts;
  for (const MemoryAccess& access : accesses) {
    std::string& part =
        parts.emplace_back(fmt::format(" {}{}@{}", access.is_store ? 's' : 'l', access.element_bytes, access.phases));
    for (size_t k = 0; k < axes.size(); ++k) part += fmt::format(",{}", magnitude(access.strides[k]));
  }
  std::ranges::sort(parts);
  for (const std::string& part : parts) text += part;
  for (const Arithmetic& work : arithmetic)
    text += fmt::format(" w{}@{},{:.0f}", work.axes, work.phases, work.instructions);
  return text;
}

int power_of_two(int64_t value, int low, int high) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(value, low, high))));
}

}  // namespace tfc::compiler
