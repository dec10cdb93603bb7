#include "compiler/transform/threads/thread_sums.h"

#include <algorithm>
#include <set>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/threads/in_place.h"

namespace tfc::ir {
namespace {

class ThreadSumLowerer final : public Rewriter {
 public:
  ThreadSumLowerer(const Graph& source, Builder& builder, const compiler::TargetInfo& target, bool deterministic)
      : Rewriter(source, builder), target_(target), is_allowed_(!target.is_gpu || !deterministic) {}

 private:
  void rewrite(Value old) override {
    const Node& node = source_[old];
    if (node.op == Op::put) return put(old);
    if (node.op == Op::loop && b_.is_inside(Region::Kind::thread)) return loop(old);
    if (node.op != Op::thread_sum) return copy(old);
    bind(source_.results(old), runs_in_threads(old) ? launch(old) : inline_region(source_.region_of(old, 1), {}));
  }

  bool runs_in_threads(Value op) const {
    bool fits = is_allowed_ && fits_one_thread(source_, source_.region_of(op));
    for (Value result : source_.results(op)) fits &= !is_half(source_.dtype(result));
    // An inner tabulate becomes ops on tensors, which the thread may have to carry.
    const auto look = [&](Value v) {
      if (source_[v].op == Op::tabulate) fits &= has_at_most({i64, source_[v].sizes}, most_thread_elements);
    };
    for (Value v : source_.region_of(op).nodes) {
      look(v);
      source_.for_each_inner(v, look);
    }
    return fits;
  }

  /// The number of a CPU's parts: as many as the work pays for, since each part's copy must be cleared and summed.
  Size part_count(const Size& threads, const std::vector<Type>& results) const {
    constexpr int64_t elements_per_thread = 32, most_elements = 1 << 23, overhead = 1 << 12;
    Size elements = overhead;
    for (const Type& type : results) elements = elements + type.numel();
    return clamp(floor_div(min(threads * elements_per_thread, most_elements), elements), 1, target_.processors);
  }

  void run_thread(Value op, Value cell, const Sizes& shape, const Values& buffers) {
    b_.when(b_.apply(Op::lt, cell, b_.size(product(shape))), [&] {
      Values index(shape.size());
      for (size_t axis = shape.size(); axis-- > 0;) {
        index[axis] = axis == 0 ? cell : b_.apply(Op::mod, cell, b_.size(shape[axis]));
        cell = b_.apply(Op::floor_div, cell, b_.size(shape[axis]));
      }
      inline_region(source_.region_of(op), joined(index, buffers));
    });
  }

  /// A check that always holds keeps a value from being dead code.
  void require_computed(Value x) {
    const Value holds = b_.apply(Op::bit_or, b_.apply(Op::eq, x, x), b_.apply(Op::ne, x, x));
    b_.add({Op::check, Type::nothing(), {holds}, {b_.new_check("a number is neither equal nor unequal to itself")}});
  }

  Values launch(Value op) {
    for (Value x : (*this)(source_[op].args)) require_computed(x);
    const Sizes shape = (*this)(source_[op].sizes);
    const std::vector<Type> types = translate_types(source_.results(op));
    constexpr int gpu_group_size = 128;
    const int group_size = target_.is_gpu ? gpu_group_size : target_.subgroup_size;
    const Size chunks = ceil_div(product(shape), group_size);
    const Size groups = target_.is_gpu ? chunks : part_count(product(shape), types);
    Values zeros, buffers;
    for (const Type& type : types)
      zeros.push_back(b_.full({type.dtype, target_.is_gpu ? type.shape : joined({groups}, type.shape)}, 0));

    b_.open(Region::Kind::thread);
    for (Value x : zeros) buffers.push_back(b_.add({Op::ref, Type::buffer(b_.dtype(x), b_.shape(x)), {x}}));
    const Value group = b_.add({Op::group_id, {i64}}), thread = b_.cast(b_.add({Op::thread_id, {i32}}), i64);
    const Value chunks_per_group = b_.size(target_.is_gpu ? 1 : ceil_div(chunks, groups));
    part_ = target_.is_gpu ? Values{} : Values{group};
    b_.repeat(chunks_per_group, {}, [&](Value round, const Values&) {
      const Value chunk = b_.apply(Op::add, b_.apply(Op::mul, group, chunks_per_group), round);
      run_thread(op, b_.apply(Op::add, b_.apply(Op::mul, chunk, b_.size(group_size)), thread), shape, buffers);
      return Values{};
    });
    const Node node{.op = Op::launch,
                    .args = joined({b_.size(groups)}, zeros),
                    .ints = {group_size, 0, b_.graph().texts.intern("gradient of tabulate")},
                    .regions = {b_.close(buffers)}};
    Values sums = b_.add(node, b_.types(zeros));
    if (!target_.is_gpu)
      for (Value& sum : sums) sum = b_.reduce(Op::add, b_.move_axis(sum, 0, b_.graph().rank(sum) - 1));
    return sums;
  }

  void add_shared(Value old, Value updates) {
    const Node node = translate(old);
    const PutOp op(node);
    b_.put(op.table(), updates, joined(part_, op.indices()), op.mask(), Atomic::add,
           target_.is_gpu ? Sharing::all : Sharing::subgroup, op.bounds(), op.check());
  }

  void put(Value old) {
    const Value updates = (*this)(PutOp(source_[old]).updates());
    const auto total = totals_.find(old);
    if (total == totals_.end()) return add_shared(old, updates);
    b_.put(total->second, updates, {}, b_.truth(true), Atomic::add, Sharing::none, Bounds::trusted);
  }

  /// What each round adds to the same place, such as a particle's own position, is first added up in the thread.
  void loop(Value old) {
    std::set<Value> inner;
    source_.for_each_inner(old, [&](Value v) { inner.insert(v); });
    Values hoisted;
    for (Value v : inner) {
      const Node& node = source_[v];
      if (node.op != Op::put || totals_.contains(v)) continue;
      const Type& type = source_.type(PutOp(node).updates());
      const bool depends_on_round = std::ranges::any_of(tail(node.args, 2), [&](Value x) { return inner.contains(x); });
      if (depends_on_round || !has_at_most(type, most_thread_elements)) continue;
      totals_[v] = b_.add({.op = Op::local_buffer, .type = Type::buffer(type.dtype, type.shape)});
      b_.put(totals_[v], b_.full(type, 0));
      hoisted.push_back(v);
    }
    copy(old);
    for (Value v : hoisted) {
      const CallSite site(source_[v].where, CallSite::Override{});
      add_shared(v, b_.add({Op::contents, source_.type(PutOp(source_[v]).updates()), {totals_[v]}}));
    }
  }

  const compiler::TargetInfo& target_;
  bool is_allowed_;
  Values part_;                    ///< The index of a CPU's copy.
  std::map<Value, Value> totals_;  ///< The thread's own buffer for a put.
};

}  // namespace

Graph lower_thread_sums(const Graph& graph, const compiler::TargetInfo& target, bool deterministic) {
  return rewritten<ThreadSumLowerer>(graph, target, deterministic);
}

}  // namespace tfc::ir
