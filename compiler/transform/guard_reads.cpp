#include "compiler/transform/guard_reads.h"

#include <algorithm>
#include <array>
#include <map>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::ir {
namespace {

bool is_checked_read(const Node& node) {
  return (node.op == Op::gather || node.op == Op::read) && bounds_of(node) == Bounds::error;
}

bool only_moves(Op op) { return is_affine_view(op) || op == Op::roll; }

/// Whether a failure in this operand can travel on with the result.
bool passes_on(const Node& node, size_t operand) {
  if (node.op == Op::gather || node.op == Op::read) return operand > 0 && is_checked_read(node);
  return is_elementwise(node.op) || only_moves(node.op);
}

/// Whether the op may ignore this operand's value: a side of a select, or the second factor of a mul_zero.
bool may_discard(const Node& node, size_t operand) {
  return operand > 0 && (node.op == Op::select || node.op == Op::mul_zero);
}

/// For each checked read, whether some use might do without its value. One that is needed on both sides of a select,
/// as in `lerp`, can fail on the spot.
std::vector<bool> discardable_reads(const Graph& graph, const std::vector<bool>& reaches_select) {
  constexpr size_t most_followed = 16;
  std::vector<bool> is_discardable(graph.size());
  // For an elementwise expression: its reads, and whether each is sure to be needed.
  std::unordered_map<Value, std::map<Value, bool>> reads_of;
  const auto settle = [&](Value v) {
    if (!reads_of.contains(v)) return;
    for (const auto& [read, is_needed] : reads_of[v]) is_discardable[read] = is_discardable[read] || !is_needed;
  };
  const auto needs = [&](Value v, Value read) {
    return reads_of.contains(v) && reads_of[v].contains(read) && reads_of[v][read];
  };
  for (Value v = 0; v < graph.size(); ++v) {
    const Node& node = graph[v];
    std::map<Value, bool> own;
    for (size_t i = 0; i < node.args.size(); ++i) {
      if (!reads_of.contains(node.args[i])) continue;
      if (!is_elementwise(node.op) && !(passes_on(node, i) && reaches_select[v])) {
        settle(node.args[i]);
        continue;
      }
      for (const auto& [read, is_needed] : reads_of[node.args[i]]) {
        const bool other_side_needs_it = node.op == Op::select && i > 0 && needs(node.args[i == 1 ? 2 : 1], read);
        const bool is_kept = !may_discard(node, i) || other_side_needs_it;
        if (is_elementwise(node.op) && own.size() < most_followed) {
          own[read] |= is_needed && is_kept;
        } else {
          is_discardable[read] = true;
        }
      }
    }
    if (is_checked_read(node) && reaches_select[v]) own[v] = true;
    if (!own.empty()) reads_of[v] = std::move(own);
  }
  for (const Region& region : graph.regions)
    for (Value result : region.results) settle(result);
  return is_discardable;
}

class ReadGuarder final : public Rewriter {
 public:
  ReadGuarder(const Graph& source, Builder& builder) : Rewriter(source, builder), reaches_select_(source.size()) {
    for (Value v = source.size(); v-- > 0;) {
      const Node& node = source[v];
      for (size_t i = 0; i < node.args.size(); ++i)
        if (may_discard(node, i) || (reaches_select_[v] && passes_on(node, i))) reaches_select_[node.args[i]] = true;
    }
    is_discardable_read_ = discardable_reads(source, reaches_select_);
  }

 private:
  /// A check or -1, an index and a size. Each is a scalar or has the value's shape.
  using Failure = std::array<Value, 3>;
  struct Unguarded {
    Value value;
    Failure failure;
  };

  void rewrite(Value old) override {
    const Node& original = source_[old];
    std::vector<std::optional<Failure>> failures(original.args.size());
    Node node = translate(old);
    for (size_t i = 0; i < failures.size(); ++i) {
      const auto found = unguarded_.find(original.args[i]);
      const bool is_wanted = reaches_select_[old] || may_discard(original, 1);
      if (found == unguarded_.end() || !is_wanted || !passes_on(original, i)) continue;
      node.args[i] = found->second.value;
      failures[i] = found->second.failure;
    }
    const bool has_failing_operand = std::ranges::any_of(failures, &std::optional<Failure>::has_value);
    const bool defers_own =
        is_checked_read(original) && reaches_select_[old] && (is_discardable_read_[old] || has_failing_operand);
    if (!defers_own && !has_failing_operand) return copy(old);

    Failure failure{};
    if (defers_own) {
      failure = of_read(node, failures);
    } else if (only_moves(node.op)) {
      failure = of_view(node, failures[0].value_or(none()));
    } else {
      failure = of_elementwise(node, failures);
    }
    if (defers_own) set_bounds(node, Bounds::drop);
    const Type type = node.type;
    const Value value = b_.add(std::move(node));
    unguarded_[old] = {value, failure};
    bind(old, b_.add({.op = Op::guard, .type = type, .args = {value, failure[0], failure[1], failure[2]}}));
  }

  Failure none() { return {b_.integer(i32, -1), b_.integer(i64, 0), b_.integer(i64, 0)}; }

  Failure choose(Value condition, const std::optional<Failure>& then, const std::optional<Failure>& otherwise) {
    // The index and size matter only where there is a check, so with one failing side only the check is selected.
    Failure chosen = then ? *then : otherwise.value_or(none());
    for (size_t i = 0; i < (then && otherwise ? chosen.size() : 1); ++i)
      chosen[i] = b_.select(condition, then.value_or(none())[i], otherwise.value_or(none())[i]);
    return chosen;
  }

  Failure first_of(const std::vector<std::optional<Failure>>& failures) {
    std::optional<Failure> first;
    for (const auto& next : failures) {
      if (!next) continue;
      first = first ? choose(b_.apply(Op::lt, (*first)[0], b_.integer(i32, 0)), next, first) : *next;
    }
    return first.value_or(none());
  }

  Failure of_elementwise(const Node& node, std::vector<std::optional<Failure>> failures) {
    if (node.op == Op::select && (failures[1] || failures[2]))
      return first_of({failures[0], choose(node.args[0], failures[1], failures[2])});
    if (node.op == Op::mul_zero && failures[1])
      failures[1] = choose(b_.apply(Op::ne, node.args[0], b_.real(node.type.dtype, 0)), failures[1], std::nullopt);
    return first_of(failures);
  }

  Failure of_view(Node view, Failure failure) {
    for (Value& part : failure) {
      if (b_.graph().rank(part) == 0) continue;
      view.args = {part};
      view.type.dtype = b_.dtype(part);
      part = b_.add(view);
    }
    return failure;
  }

  Failure of_read(const Node& node, std::vector<std::optional<Failure>> failures) {
    const size_t first_index = node.op == Op::gather ? 2 : 1;
    const Value mask = node.op == Op::gather ? IndexedOp(node).mask() : b_.truth(true);
    for (size_t i = first_index; i < failures.size(); ++i)
      if (failures[i]) failures[i] = choose(mask, failures[i], std::nullopt);
    const OutOfRange own = out_of_range(b_, b_.shape(node.args[0]), tail(node.args, first_index), mask);
    failures.emplace_back(
        choose(own.fails, Failure{b_.integer(i32, check_of(node)), own.index, own.size}, std::nullopt));
    Failure failure = first_of(failures);
    for (Value& part : failure) {
      Sizes aligned = b_.shape(part);
      if (aligned.empty()) continue;
      aligned.resize(node.type.rank(), 1);
      part = b_.broadcast(b_.reshape(part, aligned), node.type.shape);
    }
    return failure;
  }

  /// Whether a failure in the value could travel to an operand that `may_discard` accepts.
  std::vector<bool> reaches_select_;
  std::vector<bool> is_discardable_read_;
  std::unordered_map<Value, Unguarded> unguarded_;
};

}  // namespace

OutOfRange out_of_range(Builder& b, const Sizes& extents, const Values& indices, Value mask) {
  OutOfRange first{b.truth(false), b.integer(i64, 0), b.integer(i64, 0)};
  for (size_t axis = indices.size(); axis-- > 0;) {
    const Value index = b.cast(indices[axis], i64), size = b.size(extents[axis]);
    const Value fails =
        b.apply(Op::bit_or, b.apply(Op::lt, index, b.size(-extents[axis])), b.apply(Op::le, size, index));
    const Value shows = axis + 1 == indices.size() ? b.truth(true) : fails;
    first = {b.apply(Op::bit_or, fails, first.fails), b.select(shows, index, first.index),
             b.select(shows, size, first.size)};
  }
  first.fails = b.apply(Op::bit_and, first.fails, mask);
  return first;
}

Graph guard_reads(const Graph& graph) { return rewritten<ReadGuarder>(graph); }

}  // namespace tfc::ir
