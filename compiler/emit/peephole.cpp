#include "compiler/emit/peephole.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/cluster/access_pattern.h"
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
      if (target.is_gpu) defer_failures(region);
    }
  }

 private:
  /// The most elements of one wide access.
  static constexpr int64_t most_joined = 16;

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
        if (node.op == Op::load) {
          join(stores);
          loads[key].emplace(access.offset, v);
        } else {
          join(loads);
          const bool extends_run = stores.contains(key) && !stores[key].contains(access.offset);
          if (!extends_run) join(stores);
          stores[key].emplace(access.offset, v);
        }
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

  /// A GPU starts no load beyond a branch that waits for data, and each check is such a branch. So checks are deferred
  /// to just before the next effect, where one branch serves them all.
  void defer_failures(const Region& region) {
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
      // If lanes lie `stride` apart and each takes that many neighbours, whole vectors and shuffles serve them.
      const Variation index = uniformity_[first.index];
      if (index.kind == Variation::Kind::varying || index.stride < 2) return 1;
      return std::min({available, index.stride, most_joined});
    }
    for (int64_t count = widest_access_bytes / size_of(first.dtype); count * size_of(first.dtype) >= 4 && count > 1;
         count /= 2)
      if (count <= available && first.alignment % count == 0 && first.offset % count == 0) return count;
    return 1;
  }

  /// Cuts each run of neighbouring offsets into wide accesses, and forgets the candidates.
  void join(Candidates& candidates) {
    for (const auto& [key, by_offset] : candidates) {
      for (auto first = by_offset.begin(); first != by_offset.end();) {
        Values run;
        for (auto next = first;
             next != by_offset.end() && next->first == first->first + std::ssize(run) && std::ssize(run) < most_joined;
             ++next)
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
    // A product that was not fused into a sum is a plain one.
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
