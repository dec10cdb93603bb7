#include "compiler/schedule/stencil_passes.h"

#include <algorithm>

namespace tfc::compiler {
namespace {

using namespace ir;

class PassPlanner {
 public:
  PassPlanner(const Graph& graph, const StencilLoop& loop) : graph_(graph), loop_(loop) {}

  StencilPasses plan(int rounds) {
    for (Value v : loop_.carries) places_[v] = {new_buffer(v), {}};
    for (int round = 0; round < rounds; ++round) {
      for (int stage = 0; stage < std::ssize(loop_.stages); ++stage) add_pass(stage, round);
      StencilPasses::Places next;
      for (size_t i = 0; i < loop_.carries.size(); ++i) next[loop_.carries[i]] = places_.at(loop_.next_carries[i]);
      places_ = std::move(next);
    }
    for (Value v : loop_.carries) plan_.last_buffers.push_back(places_.at(v).buffer);
    for (const StencilPasses::Pass& pass : plan_.passes) widen(plan_.margin, pass.margin, {});
    return std::move(plan_);
  }

 private:
  static void widen(Cells& margin, const Cells& other, const Cells& reach) {
    for (size_t axis = 0; axis < margin.size(); ++axis)
      margin[axis] = std::max(margin[axis], other[axis] + reach[axis]);
  }

  StencilPasses::BufferType type_of(Value field) const { return {graph_.dtype(field), loop_.components.at(field)}; }

  int new_buffer(Value field) {
    plan_.buffers.push_back(type_of(field));
    return static_cast<int>(plan_.buffers.size()) - 1;
  }

  /// A thread loads all that it needs of its cells before it stores them. So a stage may overwrite a field that it is
  /// the last to read, if it reads no neighbours there.
  bool must_outlast(Value field, int stage) const {
    const std::map<Value, Cells>& reach = loop_.stages[stage].reach;
    if (reach.contains(field) && reach.at(field) != Cells{}) return true;
    for (size_t later = stage + 1; later < loop_.stages.size(); ++later)
      if (loop_.stages[later].reach.contains(field)) return true;
    return std::ranges::count(loop_.next_carries, field) > 0;
  }

  int buffer_for(Value field) {
    for (int buffer = 0; buffer < std::ssize(plan_.buffers); ++buffer) {
      const auto is_there = [&](const auto& entry) { return entry.second.buffer == buffer; };
      if (plan_.buffers[buffer] == type_of(field) && std::ranges::none_of(places_, is_there)) return buffer;
    }
    return new_buffer(field);
  }

  void add_pass(int stage, int round) {
    StencilPasses::Pass pass{stage, round};
    for (const auto& [field, reach] : loop_.stages[stage].reach) {
      pass.sources[field] = places_.at(field);
      widen(pass.margin, places_.at(field).margin, reach);
    }
    std::erase_if(places_, [&](const auto& entry) { return !must_outlast(entry.first, stage); });
    for (Value field : loop_.stages[stage].cluster->stores) {
      const StencilPasses::Place place{buffer_for(field), pass.margin};
      pass.results[field] = place;
      places_[field] = place;
    }
    plan_.passes.push_back(std::move(pass));
  }

  const Graph& graph_;
  const StencilLoop& loop_;
  StencilPasses plan_;
  StencilPasses::Places places_;
};

}  // namespace

StencilPasses plan_passes(const Graph& graph, const StencilLoop& loop, int rounds) {
  return PassPlanner(graph, loop).plan(rounds);
}

}  // namespace tfc::compiler
