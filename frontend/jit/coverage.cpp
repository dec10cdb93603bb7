#include "frontend/jit/coverage.h"

#include <algorithm>
#include <exception>

#include "runtime/support/interrupt.h"

namespace tfc::detail {
namespace {

using compiler::Guard;

constexpr size_t most_traces_in_range = 16;
constexpr size_t most_attempts_beyond = 8;
/// A trace *pins* a size if it serves only one value of it. That is fine for a function that accepts just one value,
/// and one more at which something broadcasts. A third such trace shows that each value would need its own.
constexpr size_t most_pinned_values = 2;
constexpr SizeRange usual_growth{0, 4096};
/// Boundaries are looked for this far from 0, or as far as a range goes.
constexpr int64_t horizon = int64_t{1} << 31;
constexpr int64_t largest_range_end = int64_t{1} << 48;
/// A guard on a remainder flips back and forth, so the first steps from a point skip no value.
constexpr int64_t single_steps = 64;

/// Which side of its boundary a guard is on: -1 or 1, or 0 for an equality whose sides are equal.
int side_of(const SizedTrace& trace, const Guard& guard, const NamedSizes& sizes) {
  const int64_t a = value_at(trace, guard.a, sizes), b = value_at(trace, guard.b, sizes);
  if (a == b && guard.relation == Relation::equal) return 0;
  return a > b ? 1 : -1;
}

/// Whether `name` stands for an integer argument, which unlike a length may be negative.
bool is_integer_argument(const SizedTrace& trace, const std::string& name) {
  return std::ranges::any_of(trace.program.inputs, [&](const compiler::Input& input) {
    if (!input.is_number || input.symbols.empty()) return false;
    const auto own = trace.names.find(input.symbols[0]);
    return own != trace.names.end() && own->second == name;
  });
}

void check_range(const std::string& name, SizeRange range) {
  if (range.least > range.most)
    fail("the range of '{}' is empty: it goes from {} to {}", name, range.least, range.most);
  if (range.least < -largest_range_end || range.most > largest_range_end)
    fail("the range of '{}' must end within 2^48 of 0", name);
}

/// A worklist search over points, each of which has a value for every named size. A point that no trace serves gets a
/// trace, whose guards' boundaries give further points. Points within the ranges go first.
class Search {
 public:
  Search(Prototype& prototype, const CoverageRequest& request, FunctionRef<SizedTrace(const NamedSizes&)> trace_at)
      : prototype_(prototype), request_(request), trace_at_(trace_at), found_{request.ranges} {}

  Coverage run() {
    trace_first();
    while (!inside_.empty() || !beyond_.empty()) {
      const bool is_inside = !inside_.empty();
      std::deque<NamedSizes>& queue = is_inside ? inside_ : beyond_;
      const NamedSizes sizes = std::move(queue.front());
      queue.pop_front();
      if (std::ranges::any_of(found_.parts, [&](const Coverage::Part& part) { return serves(part.trace, sizes); }))
        continue;
      if (!is_inside) ++attempts_beyond_;
      if (!is_inside && attempts_beyond_ > most_attempts_beyond) break;
      if (std::optional<SizedTrace> trace = attempt(sizes)) add(std::move(*trace), sizes);
    }
    return std::move(found_);
  }

 private:
  /// None if the function rejects these sizes.
  std::optional<SizedTrace> attempt(const NamedSizes& sizes) {
    ++attempts_;
    try {
      return trace_at_(sizes);
    } catch (const Error&) {
      rt::throw_if_interrupted();
      if (!first_error_) first_error_ = std::current_exception();
      return std::nullopt;
    }
  }

  /// Odd and distinct values in the ranges come first, so that nothing is traced which holds only by chance. A function
  /// that needs equal sizes or round ones has them at the ends.
  std::vector<NamedSizes> starting_points() const {
    NamedSizes inner = request_.likely, most = inner, least = inner;
    std::set<int64_t> taken;
    for (const auto& [name, range] : request_.ranges) {
      // About three quarters of the way through the range.
      int64_t size = (range.most - (range.most - range.least) / 4 - 1) | 1;
      while (!taken.insert(size).second) size -= 2;
      inner[name] = size >= std::max<int64_t>(range.least, 2) ? size : range.most;
      most[name] = range.most;
      least[name] = range.least;
    }
    return {prototype_.likely_sizes(inner), prototype_.likely_sizes(most), prototype_.likely_sizes(least)};
  }

  /// Traces at the first starting point that the function accepts. Only that trace shows which axes of variables grow,
  /// so if any do, it is made again with names for them.
  void trace_first() {
    // The function may itself have a size called "growing".
    const bool owns_growing_name = prototype_.likely_sizes({}).contains(growing_name);
    for (NamedSizes sizes : starting_points()) {
      if (!owns_growing_name) sizes.erase(growing_name);
      std::optional<SizedTrace> trace = attempt(sizes);
      if (!trace) continue;
      const NamedSizes growing = prototype_.name_growing_axes(*trace);
      const auto asked = owns_growing_name ? request_.ranges.end() : request_.ranges.find(growing_name);
      if (!owns_growing_name) found_.ranges.erase(growing_name);
      for (const auto& [name, length] : growing) {
        const SizeRange usual{usual_growth.least, std::max(usual_growth.most, length)};
        const SizeRange range = asked == request_.ranges.end() ? usual : asked->second;
        found_.ranges[name] = range;
        // An empty axis and one of length 1 take paths of their own, which the search finds later.
        sizes[name] = std::clamp<int64_t>(length < 2 ? 3 : length, range.least, range.most);
      }
      if (!growing.empty()) trace = attempt(sizes);
      if (trace && prototype_.name_tied_axes(*trace)) trace = attempt(sizes);
      if (!trace) break;
      return add(std::move(*trace), sizes);
    }
    std::rethrow_exception(first_error_);
  }

  bool is_in_range(const NamedSizes& sizes) const {
    return std::ranges::all_of(found_.ranges, [&](const auto& entry) {
      const auto size = sizes.find(entry.first);
      return size == sizes.end() || (entry.second.least <= size->second && size->second <= entry.second.most);
    });
  }

  bool varies(const std::string& name) const {
    const auto range = found_.ranges.find(name);
    return range != found_.ranges.end() && range->second.least < range->second.most;
  }

  /// The nearest value of `name` in this direction that puts the guard on another side.
  std::optional<int64_t> boundary(const SizedTrace& trace, const Guard& guard, NamedSizes sizes,
                                  const std::string& name, int direction) const {
    const auto range = found_.ranges.find(name);
    const SizeRange own = range == found_.ranges.end() ? SizeRange{0, 0} : range->second;
    const int64_t start = sizes.at(name);
    const int64_t lowest = std::min(own.least, is_integer_argument(trace, name) ? -horizon : 0);
    const int64_t reach = direction > 0 ? std::max(own.most, horizon) - start : start - lowest;
    const int side = side_of(trace, guard, sizes);
    const auto has_crossed = [&](int64_t distance) {
      sizes[name] = start + direction * distance;
      return side_of(trace, guard, sizes) != side;
    };
    // Take single steps, then doubling ones, until the boundary is crossed. Then bisect the last step.
    for (int64_t near = 0, far = 0; near < reach; near = far) {
      far = std::min(near < single_steps ? near + 1 : 2 * near, reach);
      if (!has_crossed(far)) continue;
      while (far - near > 1) {
        const int64_t middle = near + (far - near) / 2;
        if (has_crossed(middle)) {
          far = middle;
        } else {
          near = middle;
        }
      }
      return start + direction * far;
    }
    return std::nullopt;
  }

  /// With `name` at `value`, and the names that equalities tie to it moved along, as `m` is for `m == n + 1`.
  NamedSizes moved(const Coverage::Part& part, const std::string& name, int64_t value) const {
    NamedSizes sizes = part.traced_at;
    sizes[name] = value;
    std::set<std::string> placed{name};
    for (const Guard& guard : part.trace.program.guards) {
      if (guard.relation != Relation::equal || !guard.holds || holds_at(part.trace, guard, sizes)) continue;
      for (const std::string& other : names_in(part.trace, guard)) {
        for (const int direction : {1, -1}) {
          if (placed.contains(other) || holds_at(part.trace, guard, sizes)) break;
          NamedSizes mended = sizes;
          mended[other] = boundary(part.trace, guard, sizes, other, direction).value_or(sizes[other]);
          if (!holds_at(part.trace, guard, mended)) continue;
          sizes = std::move(mended);
          placed.insert(other);
        }
      }
    }
    return sizes;
  }

  /// Whether the trace serves this one value of `name`, and neither neighbour. 0 and 1 are often special.
  bool is_pinned(const Coverage::Part& part, const std::string& name) const {
    const int64_t value = part.traced_at.at(name);
    return value != 0 && value != 1 && !serves(part.trace, moved(part, name, value - 1)) &&
           !serves(part.trace, moved(part, name, value + 1));
  }

  void propose(NamedSizes sizes) {
    const bool is_inside = is_in_range(sizes);
    if (!is_inside && !request_.goes_beyond) return;
    const bool is_new = proposed_.insert(sizes).second;
    std::deque<NamedSizes>& queue = is_inside ? inside_ : beyond_;
    if (is_new) queue.push_back(std::move(sizes));
  }

  /// Keeps the trace, and proposes the points next to it: the ends of each range, and those across each guard.
  void add(SizedTrace trace, const NamedSizes& sizes) {
    const Coverage::Part& part =
        found_.parts.emplace_back(Coverage::Part{std::move(trace), sizes, attempts_ - 1, is_in_range(sizes)});
    if (part.is_in_range) ++traces_in_range_;
    if (traces_in_range_ > most_traces_in_range)
      fail("{} decides so much by its sizes that these ranges need more than {} traces, the last for {}; narrow them",
           request_.function, most_traces_in_range, sizes_text(sizes));
    for (const auto& [name, size] : sizes) {
      if (is_pinned(part, name)) {
        if (!varies(name)) continue;
        pins_[name].insert(size);
        if (pins_[name].size() > most_pinned_values) refuse(name);
      }
      if (varies(name)) {
        propose(moved(part, name, found_.ranges.at(name).least));
        propose(moved(part, name, found_.ranges.at(name).most));
      }
      for (const Guard& guard : part.trace.program.guards) {
        if (!names_in(part.trace, guard).contains(name)) continue;
        for (const int direction : {1, -1})
          if (const auto value = boundary(part.trace, guard, sizes, name, direction))
            propose(moved(part, name, *value));
      }
    }
  }

  [[noreturn]] void refuse(const std::string& name) const {
    fail(
        "{} reads {} while it is traced, as `range` and `static_value` do, so one trace cannot serve a range of it; "
        "keep the size traced, as `loop` does",
        request_.function, is_growing(name) ? "the length of a growing variable" : fmt::format("the size '{}'", name));
  }

  Prototype& prototype_;
  const CoverageRequest& request_;
  FunctionRef<SizedTrace(const NamedSizes&)> trace_at_;
  Coverage found_;
  std::deque<NamedSizes> inside_, beyond_;  ///< The points still to visit, within the ranges and outside them.
  std::set<NamedSizes> proposed_;
  std::map<std::string, std::set<int64_t>> pins_;  ///< For each name, the values to which traces have pinned it.
  std::exception_ptr first_error_;
  size_t attempts_ = 0, attempts_beyond_ = 0, traces_in_range_ = 0;
};

}  // namespace

int64_t value_at(const SizedTrace& trace, const Size& size, const NamedSizes& sizes) {
  return size.evaluate([&](int id) {
    const auto name = trace.names.find(id);
    const auto given = name == trace.names.end() ? sizes.end() : sizes.find(name->second);
    return given == sizes.end() ? trace.symbols[id] : given->second;
  });
}

bool serves(const SizedTrace& trace, const NamedSizes& sizes) {
  return std::ranges::all_of(trace.program.guards, [&](const Guard& guard) { return holds_at(trace, guard, sizes); });
}

bool holds_at(const SizedTrace& trace, const Guard& guard, const NamedSizes& sizes) {
  return Guard::compare(value_at(trace, guard.a, sizes), guard.relation, value_at(trace, guard.b, sizes)) ==
         guard.holds;
}

std::set<std::string> names_in(const SizedTrace& trace, const Guard& guard) {
  std::set<std::string> names;
  for (const Size& side : {guard.a, guard.b}) {
    side.any_symbol([&](int id) {
      if (const auto name = trace.names.find(id); name != trace.names.end()) names.insert(name->second);
      return false;
    });
  }
  return names;
}

bool is_growing(const std::string& name) { return name.substr(0, name.find('\'')) == growing_name; }

Coverage cover(Prototype& prototype, const CoverageRequest& request,
               FunctionRef<SizedTrace(const NamedSizes&)> trace_at) {
  for (const auto& [name, range] : request.ranges) check_range(name, range);
  return Search(prototype, request, trace_at).run();
}

}  // namespace tfc::detail
