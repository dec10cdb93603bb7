#include "compiler/transform/threads/serial_loops.h"

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/threads/in_place.h"

namespace tfc::ir {
namespace {

class SerialLauncher final : public Rewriter {
 public:
  SerialLauncher(const Graph& source, Builder& builder) : Rewriter(source, builder), versions_(source) {}

  bool has_changed = false;

 private:
  void rewrite(Value old) override {
    if (b_.is_on_host() && source_[old].op == Op::loop && is_serial(old)) return launch(old);
    copy(old);
  }

  bool is_small(Value v) const { return has_at_most(source_.type(v), most_thread_elements); }

  bool carries_in_place(Value loop) const {
    for (int i = 0; i < source_[loop].results; ++i)
      if (!is_small(Graph::result(loop, i)) && !versions_.is_carried_in_place(loop, i)) return false;
    return true;
  }

  /// Whether one thread can run it in a time that does not depend on the large tensors.
  bool suits_one_thread(Value v) const {
    const Node& node = source_[v];
    switch (node.op) {
      case Op::param: return true;
      case Op::loop: return carries_in_place(v) && source_.as_size(LoopOp(node).limit()) != Size(INT64_MAX);
      case Op::cond: return node.sizes.empty();
      case Op::result: return is_small(v) || versions_.predecessor(v) != no_value;
      case Op::scatter: return is_small(node.args[1]) && (is_small(v) || versions_.predecessor(v) != no_value);
      case Op::gather:
      case Op::slice: return is_small(v);
      case Op::check:
      case Op::guard:
      case Op::reduce:
      case Op::size:
      case Op::iota: break;
      default:
        if (!is_elementwise(node.op) && !is_view(node.op)) return false;
    }
    return is_small(v) && std::ranges::all_of(node.args, [&](Value x) { return is_small(x); });
  }

  /// Whether the loop is better as a kernel of one thread: a round does little work, and some of it is on the device.
  bool is_serial(Value loop) const {
    // About what one thread of a GPU does in the time of a launch.
    constexpr int64_t most_work = 1000;
    bool suits = carries_in_place(loop), needs_device = false;
    int64_t work = 0;
    source_.for_each_inner(loop, [&](Value v) {
      const Node& node = source_[v];
      suits = suits && suits_one_thread(v);
      needs_device |= node.type.rank() > 0 || node.op == Op::gather || is_float(node.type.dtype);
      if (suits && is_elementwise(node.op)) work += node.type.numel().constant();
    });
    return suits && needs_device && work <= most_work;
  }

  /// Up to `count` rounds from `first` on. The state is `go`, and then the carries.
  Values some_rounds(Value old, Value first, Value count, const Values& state) {
    b_.open(Region::Kind::thread);
    Values refs, held;
    for (Value x : state) {
      refs.push_back(b_.add({Op::ref, Type::buffer(b_.dtype(x), b_.shape(x)), {x}}));
      held.push_back(b_.add({Op::contents, b_.type(x), {refs.back()}}));
      // A gather with no index takes it all into registers.
      if (has_at_most(b_.type(x), most_thread_elements))
        held.back() = b_.gather(held.back(), {}, b_.truth(true), Bounds::trusted);
    }
    const auto round = [&](Value i, const Values& now) {
      const Values next = inline_region(source_.region_of(old), joined({b_.apply(Op::add, first, i)}, tail(now, 1)));
      return joined({next[0]}, next);
    };
    held = b_.loop(count, held[0], held, round);
    for (size_t i = 0; i < refs.size(); ++i) b_.put(refs[i], held[i]);
    const Node node{.op = Op::launch,
                    .args = joined({b_.size(1)}, state),
                    .ints = {1, 0, b_.graph().texts.intern("serial loop")},
                    .regions = {b_.close(refs)}};
    return b_.add(node, b_.types(state));
  }

  void launch(Value old) {
    has_changed = true;
    Node node = translate(old);
    // A small carry is loaded into registers whole, so it must not start as uninitialised memory.
    for (Value& x : node.args)
      if (b_.graph()[x].op == Op::empty && has_at_most(b_.type(x), most_thread_elements)) x = b_.full(b_.type(x), 0);
    const LoopOp loop(node);
    const DType counter = b_.dtype(loop.limit());
    constexpr int64_t most_rounds_per_launch = 1 << 20;
    const Value limit = b_.cast(loop.limit(), i64);
    const Value per_launch = b_.size(most_rounds_per_launch);
    const bool is_counted = source_.constant(source_.region_of(old).results[0]) == Bits{1};
    const auto one_launch = [&](Value number, const Values& state) {
      const Value first = b_.apply(Op::mul, number, per_launch);
      const Value count = b_.apply(Op::min, b_.apply(Op::sub, limit, first), per_launch);
      const Values next = some_rounds(old, b_.cast(first, counter), b_.cast(count, counter), state);
      return joined({is_counted ? b_.truth(true) : next[0]}, next);
    };
    const Value last = b_.apply(Op::sub, b_.apply(Op::max, limit, b_.size(0)), b_.size(1));
    const Value launches = b_.apply(Op::add, b_.apply(Op::floor_div, last, per_launch), b_.size(1));
    bind(source_.results(old), tail(b_.loop(launches, b_.truth(true), tail(node.args, 1), one_launch), 1));
  }

  Versions versions_;
};

}  // namespace

std::optional<Graph> launch_serial_loops(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::loop, &Node::op) == 0) return std::nullopt;
  return rewritten_if_changed<SerialLauncher>(graph);
}

}  // namespace tfc::ir
