#include "compiler/transform/chain/factors.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/transform/chain/compact.h"

namespace tfc::ir {

Factors::Factors(const Graph& graph, Value term) { split(graph, term, false); }

void Factors::split(const Graph& graph, Value given, bool divides) {
  constexpr size_t most_factors = 24;
  const Value v = compact(graph, given);
  const Node& node = graph[v];
  if (const std::optional<double> known = real_constant(graph, v)) {
    const double scaled = divides ? coefficient / *known : coefficient * *known;
    if (std::isnormal(static_cast<float>(scaled))) {
      coefficient = scaled;
      return;
    }
  }
  if (entries.size() + masks.size() >= most_factors) return entries.push_back({v, divides});
  if (const std::optional<Masked> masked = divides ? std::nullopt : as_masked(graph, v, 0)) {
    masks.insert(masked->condition);
    return split(graph, masked->shown, false);
  }
  switch (node.op) {
    case Op::neg:
      coefficient = -coefficient;
      split(graph, node.args[0], divides);
      break;
    case Op::mul:
    case Op::div:
      split(graph, node.args[0], divides);
      split(graph, node.args[1], node.op == Op::div ? !divides : divides);
      break;
    default: entries.push_back({v, divides});
  }
}

Factors Factors::take_per_row(const Graph& graph) {
  Factors taken;
  taken.coefficient = std::exchange(coefficient, 1);
  for (const Entry& entry : std::exchange(entries, {})) {
    Factors& owner = is_per_row(graph, entry.value) ? taken : *this;
    owner.entries.push_back(entry);
  }
  return taken;
}

std::optional<Factors> Factors::divided_by(const Factors& other) const {
  if (masks != other.masks) return std::nullopt;
  Factors rest;
  rest.coefficient = coefficient / other.coefficient;
  rest.entries = entries;
  for (const Entry& entry : other.entries) {
    const auto found = std::ranges::find(rest.entries, entry);
    if (found == rest.entries.end()) return std::nullopt;
    rest.entries.erase(found);
  }
  return rest;
}

Value Factors::multiplied(Builder& b, DType dtype) const {
  const Value one = b.real(dtype, 1), zero = b.real(dtype, 0);
  Value product = b.real(dtype, coefficient);
  for (const auto& [value, divides] : entries) {
    // A divisor that many elements share is inverted once, and they multiply by that.
    const bool is_shared = divides && b.shape(value) != b.shape(apply_compact(b, Op::mul, {product, value}));
    const Value factor = is_shared ? apply_compact(b, Op::div, {one, value}) : value;
    product = apply_compact(b, divides && !is_shared ? Op::div : Op::mul, {product, factor});
  }
  for (const auto& [condition, holds] : masks)
    product = apply_compact(b, Op::select, {condition, holds ? product : zero, holds ? zero : product});
  return product;
}

}  // namespace tfc::ir
