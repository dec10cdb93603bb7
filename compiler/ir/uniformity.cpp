#include "compiler/ir/uniformity.h"
#include "compiler/ir/op_views.h"

#include <algorithm>

namespace tfc::ir {
namespace {

using Kind = Variation::Kind;

/// Keeps strides, and their products with each other and with lanes, far from overflow.
constexpr int64_t largest_stride = int64_t{1} << 24;

bool is_small(int64_t number) { return number >= -largest_stride && number <= largest_stride; }

Variation with_stride(Kind kind, int64_t stride) {
  return kind == Kind::varying || !is_small(stride) ? Variation::varying() : Variation{kind, stride};
}

/// What holds for a value that is `a` in all threads or `b` in all.
Variation either(Variation a, Variation b) {
  return a.stride == b.stride ? with_stride(std::max(a.kind, b.kind), a.stride) : Variation::varying();
}

/// The same where each thread chooses for itself. A uniform side is taken to be the rare one: a bound or a fallback.
Variation mixed(Variation a, Variation b) {
  Variation common = either(a, b);
  if (a.is_uniform()) {
    common = b;
  } else if (b.is_uniform()) {
    common = a;
  }
  return with_stride(std::max(common.kind, Kind::piecewise), common.stride);
}

}  // namespace

Uniformity::Uniformity(const Kernel& kernel, Scope scope, Arguments arguments)
    : graph_(kernel.body),
      spans_subgroups_(scope == Scope::group && kernel.group_size > kernel.subgroup_size),
      values_(graph_.size()),
      visited_loops_(graph_.size()) {
  const bool has_one_thread = kernel.group_size == 1 || (scope == Scope::subgroup && kernel.subgroup_size == 1);
  if (has_one_thread) return;
  if (arguments == Arguments::varying)
    for (Value param : graph_.root().params) values_[param] = Variation::varying();
  visit(graph_.root());
}

bool Uniformity::diverges(Value op) const {
  const Node& node = graph_[op];
  if (node.op == Op::cond) return !is_uniform(node.args[0]);
  return !all_uniform({LoopOp(node).limit(), LoopOp(node).go(), graph_.region_of(op).results[0]});
}

bool Uniformity::all_uniform(const Values& values) const {
  return std::ranges::all_of(values, [&](Value v) { return is_uniform(v); });
}

void Uniformity::visit(const Region& region) {
  for (Value v : region.nodes) {
    const Node& node = graph_[v];
    if (node.op == Op::loop) {
      visit_loop(v);
    } else if (node.op == Op::cond) {
      const Region &then = graph_.region_of(v, 0), &otherwise = graph_.region_of(v, 1);
      visit(then);
      visit(otherwise);
      for (int i = 0; i < node.results; ++i)
        values_[Graph::result(v, i)] =
            diverges(v) ? Variation::varying() : either(values_[then.results[i]], values_[otherwise.results[i]]);
    } else if (node.op != Op::result) {
      std::fill_n(values_.begin() + v, 1 + node.results, of_node(v));
    }
  }
}

// The threads that are still in a loop have all run the same rounds, so leaving early makes only its results vary.
void Uniformity::visit_loop(Value v) {
  const Node& node = graph_[v];
  const Region& body = graph_.region_of(v);
  // An inner loop goes on from what it found in earlier rounds of the outer one, or nesting would cost exponentially.
  for (int i = 0; i < node.results; ++i) {
    Variation& carry = values_[body.params[1 + i]];
    carry = visited_loops_[v] ? either(carry, values_[node.args[2 + i]]) : values_[node.args[2 + i]];
  }
  visited_loops_[v] = true;
  for (bool changed = true; changed;) {
    visit(body);
    changed = false;
    for (int i = 0; i < node.results; ++i) {
      Variation& carry = values_[body.params[1 + i]];
      const Variation next = either(carry, values_[body.results[1 + i]]);
      changed |= next != carry;
      carry = next;
    }
  }
  for (int i = 0; i < node.results; ++i)
    values_[Graph::result(v, i)] = diverges(v) ? Variation::varying() : values_[body.params[1 + i]];
}

Variation Uniformity::of_node(Value v) const {
  const Node& node = graph_[v];
  const auto uniform_if = [](bool holds) { return holds ? Variation{} : Variation::varying(); };
  switch (node.op) {
    case Op::thread_id: return {Kind::linear, 1};
    case Op::lane_id: return spans_subgroups_ ? Variation::varying() : Variation{Kind::linear, 1};
    case Op::subgroup_id: return uniform_if(!spans_subgroups_);
    case Op::ballot: return uniform_if(!spans_subgroups_ || is_uniform(node.args[0]));
    case Op::shuffle: return uniform_if(is_uniform(node.args[0]) || (!spans_subgroups_ && is_uniform(node.args[1])));
    case Op::match:
    case Op::pool:
    case Op::elect:
    case Op::load_fragments:
    case Op::mma:
    case Op::warpgroup_mma:
    case Op::warpgroup_dots:
    case Op::warpgroup_weigh:
    case Op::local_buffer:
    case Op::atomic: return Variation::varying();
    default: break;
  }
  if (all_uniform(node.args)) return {};
  const bool is_index =
      node.type.kind == Type::Kind::tensor && is_integer(node.type.dtype) && size_of(node.type.dtype) >= 4;
  if (is_index && node.op == Op::load) return of_loaded_index(node);
  return is_index && is_elementwise(node.op) ? of_arithmetic(node) : Variation::varying();
}

Variation Uniformity::of_loaded_index(const Node& load) const {
  const Variation mostly_equal{Kind::piecewise, 0};
  // An index in a thread's local memory is usually a loop's counter or a node on a tree walk's stack, and neighbouring
  // lanes mostly go through those together.
  if (graph_[load.args[0]].op == Op::local_buffer) return mostly_equal;
  return is_uniform(load.args[0]) && values_[load.args[1]] == mostly_equal ? mostly_equal : Variation::varying();
}

Variation Uniformity::of_arithmetic(const Node& node) const {
  const Variation a = values_[node.args[0]], b = values_[node.args.back()];
  const Kind both = std::max(a.kind, b.kind), in_pieces = std::max(both, Kind::piecewise);
  const std::optional<Bits> bits = graph_.constant(node.args.back());
  const auto constant = static_cast<int64_t>(bits.value_or(0));
  const bool is_scaled = bits && is_small(constant);
  switch (node.op) {
    case Op::neg: return with_stride(a.kind, -a.stride);
    case Op::add: return with_stride(both, a.stride + b.stride);
    case Op::sub: return with_stride(both, a.stride - b.stride);
    case Op::mul:
      if (is_scaled) return with_stride(a.kind, a.stride * constant);
      return with_stride(a.stride == 0 && b.stride == 0 ? in_pieces : Kind::varying, 0);
    case Op::shl: return with_stride(bits && *bits < 32 ? a.kind : Kind::varying, a.stride * (1LL << (constant & 31)));
    case Op::cast:
    case Op::bitcast: {
      const DType from = graph_.dtype(node.args[0]);
      if (!is_integer(from)) return Variation::varying();
      if (size_of(from) >= size_of(node.type.dtype)) return a;
      return with_stride(std::max(a.kind, from == i32 ? Kind::widened : Kind::piecewise), a.stride);
    }
    case Op::select: {
      const Variation first = values_[node.args[1]];
      return a.is_uniform() && first.stride == b.stride ? either(first, b) : mixed(first, b);
    }
    case Op::min:
    case Op::max: return mixed(a, b);
    case Op::rem:
    case Op::bit_and:
    case Op::quot:
    case Op::shr: {
      // `i / n` is constant, and `i % n` is linear, over runs of n threads. Runs that are shorter than a vector of 16
      // lanes are not worth looking for: that is a shift below 4, or a mask or divisor below 15.
      const int64_t shortest = node.op == Op::shr ? 4 : 15;
      if (!b.is_uniform() || (bits && constant < shortest)) return Variation::varying();
      return with_stride(in_pieces, node.op == Op::rem || node.op == Op::bit_and ? a.stride : 0);
    }
    default: return Variation::varying();
  }
}

}  // namespace tfc::ir
