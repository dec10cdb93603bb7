#include "compiler/emit/peephole.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/ir/kernel_access.h"
#include "compiler/ir/rewriter.h"
#include "compiler/ir/uniformity.h"

namespace tfc::compiler {
namespace {

using namespace ir;

class Peephole final : public Rewriter {
 public:
  Peephole(const Kernel& kernel, Builder& builder, const TargetInfo& target)
      : Rewriter(kernel.body, builder), target_(target), uniformity_(kernel, Uniformity::Scope::subgroup) {
    for (const Region& region : source_.regions) {
      find_neighbours(region);
      if (target.is_gpu) put_off_failures(region);
    }
  }

 private:
  /// Accesses with one buffer, index and mask, by their offsets.
  using Candidates = std::map<std::tuple<Value, Value, Value>, std::map<int64_t, Value>>;

  /// A wide load stands where its first part did, and a wide store where its last did. So loads may not be joined
  /// across a write, nor stores across any other access.
  void find_neighbours(const Region& region) {
    Candidates loads, stores;
    for (Value v : region.nodes) {
      const Node& node = source_[v];
      const bool is_plain = (node.op == Op::load || node.op == Op::store) && Access(source_, v).order == Order::plain;
      if (is_plain && source_[node.args[0]].op != Op::local_buffer) {
        const Access access(source_, v);
        const std::tuple key(access.buffer, access.index, access.mask);
        join(node.op == Op::load ? stores : loads);
        if (node.op == Op::store && (!stores.contains(key) || stores[key].contains(access.offset))) join(stores);
        (node.op == Op::load ? loads : stores)[key].emplace(access.offset, v);
      } else if (node.op != Op::fail && node.op != Op::shuffle && source_.has_effect(v)) {
        join(loads);
        join(stores);
      } else if (node.op == Op::load || !node.regions.empty()) {
        join(stores);
      }
    }
    join(loads);
    join(stores);
  }

  /// A GPU starts no load beyond a branch that waits for data. So checks are reported together, before the next effect.
  void put_off_failures(const Region& region) {
    constexpr size_t most_waiting = 16;
    Values waiting;
    for (size_t i = 0; i < region.nodes.size(); ++i) {
      if (source_[region.nodes[i]].op == Op::fail) waiting.push_back(region.nodes[i]);
      const Value next = i + 1 < region.nodes.size() ? region.nodes[i + 1] : no_value;
      const bool is_due = next == no_value || waiting.size() == most_waiting || !source_[next].regions.empty() ||
                          (source_[next].op != Op::fail && source_.has_effect(next));
      if (is_due && !waiting.empty()) failures_after_[region.nodes[i]] = std::exchange(waiting, {});
    }
  }

  /// How many of `available` neighbours one access can take.
  int64_t width(const Access& first, int64_t available) const {
    if (!target_.is_gpu) {
      // Lanes whose neighbours fill the gaps between them are served by whole vectors.
      const Variation index = uniformity_[first.index];
      return index.kind == Variation::Kind::varying || index.stride < 2
                 ? 1
                 : std::min({available, index.stride, int64_t{16}});
    }
    for (int64_t count = 16 / size_of(first.dtype); count * size_of(first.dtype) >= 4 && count > 1; count /= 2)
      if (count <= available && first.alignment % count == 0 && first.offset % count == 0) return count;
    return 1;
  }

  void join(Candidates& candidates) {
    for (const auto& [key, by_offset] : candidates) {
      for (auto first = by_offset.begin(); first != by_offset.end();) {
        Values run;
        for (auto next = first;
             next != by_offset.end() && next->first == first->first + std::ssize(run) && run.size() < 16; ++next)
          run.push_back(next->second);
        run.resize(width(Access(source_, run[0]), std::ssize(run)));
        std::advance(first, run.size());
        if (run.size() == 1) continue;
        for (Value v : run) wide_[v] = {};
        wide_[source_[run[0]].op == Op::load ? std::ranges::min(run) : std::ranges::max(run)] = run;
      }
    }
    candidates.clear();
  }

  void rewrite(Value old) override {
    if (source_[old].op != Op::fail || !target_.is_gpu) improve(old);
    const auto due = failures_after_.find(old);
    if (due == failures_after_.end()) return;
    if (due->second.size() == 1) return copy(due->second[0]);
    Value any = b_.truth(false);
    for (Value v : due->second) any = b_.apply(Op::bit_or, any, (*this)(source_[v].args[2]));
    b_.when(any, [&] {
      for (Value v : due->second) copy(v);
    });
  }

  void improve(Value old) {
    const Node& node = source_[old];
    if (const auto found = wide_.find(old); found != wide_.end()) return add_wide(found->second);
    // No sum has taken this one in.
    if (node.op == Op::summand) return bind(old, b_.apply(Op::mul, (*this)(node.args)));
    copy(old);
  }

  void add_wide(const Values& run) {
    if (run.empty()) return;
    Node node = translate(run[0]);
    if (node.op == Op::store) {
      for (Value v : tail(run, 1)) node.args.push_back((*this)(Access(source_, v).value));
      b_.add(std::move(node));
      return;
    }
    const std::vector types(run.size(), node.type);
    node.op = Op::load_wide;
    bind(run, b_.add(std::move(node), types));
  }

  const TargetInfo& target_;
  Uniformity uniformity_;
  std::unordered_map<Value, Values> failures_after_;
  std::unordered_map<Value, Values> wide_;  ///< Empty for a part that another stands for.
};

}  // namespace

Graph peephole(const Kernel& kernel, const TargetInfo& target) {
  Graph improved{.level = Level::kernel};
  Builder builder(improved);
  Peephole(kernel, builder, target).rewrite_graph();
  return improved;
}

}  // namespace tfc::compiler
