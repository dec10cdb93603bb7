#include "frontend/jit/trace_table.h"

#include <algorithm>
#include <map>

namespace tfc::detail {
namespace {

constexpr size_t most_traces_tried_in_turn = 4;

/// The size expressions that the guards pin to one value: by an equality, as `n == 5`, or by a bound on each side, as
/// `n <= 5` and `n > 4`.
Sizes pinned_sizes(const std::vector<compiler::Guard>& guards) {
  struct Bound {
    Size sum;
    int64_t most;
  };
  Sizes pinned;
  std::vector<Bound> bounds;
  for (const auto& [a, relation, b, holds] : guards) {
    // Either a - b <= 0, or b - a + 1 <= 0.
    const Size excess = holds ? a - b : b - a + 1;
    const Size sum = excess - excess.constant();
    if (relation == Relation::equal) {
      if (holds && (a.is_constant() || b.is_constant())) pinned.push_back(sum);
      continue;
    }
    const auto meets = [&](const Bound& other) { return other.sum + sum == 0 && other.most == excess.constant(); };
    if (const auto other = std::ranges::find_if(bounds, meets); other != bounds.end()) pinned.push_back(other->sum);
    bounds.push_back({sum, -excess.constant()});
  }
  return pinned;
}

}  // namespace

/// The pinned sizes of a trace, and where a call has their symbols.
class TraceTable::Pins {
 public:
  Pins(const Traced& traced, const Tensors& arguments) : sizes_(pinned_sizes(traced.program().guards)) {
    const std::vector<compiler::Input>& inputs = traced.program().inputs;
    const auto note = [&](size_t input, Place place) {
      for (const int symbol : inputs[input].symbols) {
        const auto mentions = [&](const Size& size) { return size.has_symbol(symbol); };
        if (symbol != compiler::Input::no_symbol && std::ranges::any_of(sizes_, mentions)) places_[symbol] = place;
        ++place.axis;
      }
    };
    size_t input = 0;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!arguments[i].defined()) continue;
      note(input, {.argument = i});
      input += arguments[i].is_number() && is_complex(arguments[i].dtype()) ? 2 : 1;
    }
    for (const Traced::VariableUse& use : traced.variables())
      if (const auto cell = use.cell.lock()) note(use.input, {.variable = cell, .birth = cell->birth});
  }

  bool operator==(const Pins&) const = default;

  size_t hash_of_values(const Tensors& arguments) const {
    size_t hash = 0;
    for (const Size& size : sizes_)
      hash = ir::hash_combine(hash, size.evaluate([&](int symbol) { return places_.at(symbol).value(arguments); }));
    return hash;
  }

 private:
  struct Place {
    size_t argument = 0;
    std::weak_ptr<Cell> variable{};
    std::optional<uint64_t> birth{};  ///< Of the variable, if it is one.
    size_t axis = 0;

    bool operator==(const Place& other) const {
      return argument == other.argument && birth == other.birth && axis == other.axis;
    }

    int64_t value(const Tensors& arguments) const {
      if (!birth) {
        const Tensor& x = arguments[argument];
        return x.is_number() ? static_cast<int64_t>(Access::state(x).number) : array_of(x).shape[axis];
      }
      const std::shared_ptr<Cell> cell = variable.lock();
      if (!cell) return 0;
      const std::shared_lock lock(cell->mutex);
      return cell->array.shape[axis];
    }
  };

  Sizes sizes_;
  std::map<int, Place> places_;
};

std::optional<Results> TraceTable::run(const std::string& signature, const Tensors& arguments) const {
  Shared<Entry> entry;
  {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(signature);
    if (found == entries_.end()) return std::nullopt;
    entry = found->second;
  }
  for (const auto& traced : entry->first)
    if (auto results = traced->run(arguments)) return results;
  for (const auto& bucket : entry->buckets)
    if (const Shared<Traces> traces = candidates(*bucket, arguments))
      for (const auto& traced : *traces)
        if (auto results = traced->run(arguments)) return results;
  return std::nullopt;
}

TraceTable::Shared<TraceTable::Traces> TraceTable::candidates(const Bucket& bucket, const Tensors& arguments) const {
  const size_t hash = bucket.pins->hash_of_values(arguments);
  const std::lock_guard lock(mutex_);
  const auto found = bucket.by_values.find(hash);
  return found == bucket.by_values.end() ? nullptr : found->second;
}

void TraceTable::add(const std::string& signature, const Tensors& arguments, std::shared_ptr<const Traced> traced) {
  const auto pins = std::make_shared<const Pins>(*traced, arguments);
  const size_t hash = pins->hash_of_values(arguments);
  const std::lock_guard lock(mutex_);
  if (++added_ >= next_sweep_) drop_stale_traces();

  Shared<Entry>& known = entries_[signature];
  Entry entry = known ? *known : Entry();
  std::erase_if(entry.first, [](const auto& old) { return old->is_stale(); });
  if (entry.first.size() < most_traces_tried_in_turn) {
    entry.first.push_back(std::move(traced));
  } else {
    auto bucket = std::ranges::find_if(entry.buckets, [&](const auto& other) { return *other->pins == *pins; });
    if (bucket == entry.buckets.end()) bucket = entry.buckets.insert(bucket, std::make_shared<Bucket>(Bucket{pins}));
    Shared<Traces>& list = (*bucket)->by_values[hash];
    Traces longer = list ? *list : Traces();
    longer.push_back(std::move(traced));
    list = std::make_shared<const Traces>(std::move(longer));
  }
  known = std::make_shared<const Entry>(std::move(entry));
}

void TraceTable::drop_stale_traces() {
  const auto is_stale = [](const auto& traced) { return traced->is_stale(); };
  added_ = 0;
  for (auto known = entries_.begin(); known != entries_.end();) {
    Entry entry = *known->second;
    std::erase_if(entry.first, is_stale);
    added_ += entry.first.size();
    for (const auto& bucket : entry.buckets) {
      std::erase_if(bucket->by_values, [&](const auto& list) { return std::ranges::all_of(*list.second, is_stale); });
      added_ += bucket->by_values.size();
    }
    std::erase_if(entry.buckets, [](const auto& bucket) { return bucket->by_values.empty(); });
    if (entry.first.empty() && entry.buckets.empty()) {
      known = entries_.erase(known);
    } else {
      known->second = std::make_shared<const Entry>(std::move(entry));
      ++known;
    }
  }
  next_sweep_ = 2 * added_ + 16;
}

void TraceTable::clear() {
  const std::lock_guard lock(mutex_);
  entries_.clear();
}

}  // namespace tfc::detail
