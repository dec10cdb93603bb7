#include "compiler/transform/chain/merge.h"

#include <algorithm>
#include <set>

#include "compiler/ir/chain_op.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/chain/chains.h"
#include "runtime/support/scoped_change.h"

namespace tfc::ir {
namespace {

template <class T>
int place_in(std::vector<T>& all, const T& wanted) {
  if (std::ranges::find(all, wanted) == all.end()) all.push_back(wanted);
  return static_cast<int>(std::ranges::find(all, wanted) - all.begin());
}

class ChainMerger final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  using Waits = std::set<size_t>;
  /// Chains of the source that will be one. While it is open, more may join, and their users wait.
  struct Bundle {
    Values members;
    Values dots;
    Value exponents;  ///< A member that has any.
    int64_t width;
    Waits waits{};
  };

  void rewrite(Value old) override {
    if (is_flushing_) return copy(old);
    const Node& node = source_[old];
    Waits waits = waits_of(old);
    if (node.op == Op::chain && node.regions.empty()) {
      const size_t bundle = bundle_for(old, waits);
      bundles_[bundle].waits.merge(waits);
      waits_[old] = {bundle};
      // Chains that belong together are near each other.
      constexpr size_t most_open = 6;
      if (const Waits here = open_in(node.parent); here.size() > most_open) close({*here.begin()});
    } else if (waits.empty() || has_its_place(old)) {
      close(waits);
      copy(old);
    } else {
      waits_[old] = std::move(waits);
      waiting_.push_back(old);
    }
    if (source_.producer(source_.regions[node.parent].nodes.back()) == old) close(open_in(node.parent));
  }

  /// Only those of the region that is being written can be closed.
  Waits open_in(RegionId region) const {
    Waits found;
    for (const size_t bundle : open_)
      if (source_[bundles_[bundle].members[0]].parent == region) found.insert(bundle);
    return found;
  }

  bool has_its_place(Value v) const {
    const Node& node = source_[v];
    return has_trait(node.op, OpInfo::pinned) || !node.regions.empty() || source_.can_fail(v);
  }

  /// The open bundles that it depends on.
  Waits waits_of(Value v) const {
    Waits all;
    for (Value x : joined(source_[v].args, source_.captures(v)))
      if (const auto found = waits_.find(source_.producer(x)); found != waits_.end())
        std::ranges::copy_if(found->second, std::inserter(all, all.end()),
                             [&](size_t bundle) { return open_.contains(bundle); });
    return all;
  }

  bool leads_to(size_t bundle, const Waits& waits) const {
    return std::ranges::any_of(waits, [&](size_t other) {
      return other == bundle || (open_.contains(other) && leads_to(bundle, bundles_[other].waits));
    });
  }

  size_t bundle_for(Value op, const Waits& waits) {
    const Chain chain(source_[op]);
    const Values dots = ChainParts(source_, chain).dots;
    int64_t width = 0;
    for (const Chain::Product& product : chain.products) width += source_.shape(product.values).back().range().max;
    for (const size_t number : open_) {
      Bundle& bundle = bundles_[number];
      const Node& first = source_[bundle.members[0]];
      const Chain theirs(first);
      const bool has_same_columns = first.parent == source_[op].parent && theirs.begin == chain.begin &&
                                    theirs.end == chain.end && theirs.pair_shape(source_) == chain.pair_shape(source_);
      const bool shares_dots = std::ranges::find_first_of(dots, bundle.dots) != dots.end();
      if (!has_same_columns || !shares_dots || !has_same_exponents(bundle, chain) ||
          bundle.width + width > longest_chained_row || leads_to(number, waits))
        continue;
      bundle.members.push_back(op);
      bundle.dots = joined(std::move(bundle.dots), dots);
      if (chain.exponents != no_value) bundle.exponents = op;
      bundle.width += width;
      return number;
    }
    bundles_.push_back({{op}, dots, chain.exponents == no_value ? no_value : op, width});
    return *open_.insert(bundles_.size() - 1).first;
  }

  bool has_same_exponents(const Bundle& bundle, const Chain& chain) const {
    if (bundle.exponents == no_value || chain.exponents == no_value) return true;
    const Chain theirs(source_[bundle.exponents]);
    return theirs.exponents == chain.exponents && theirs.rate == chain.rate;
  }

  void close(const Waits& bundles) {
    for (const size_t number : bundles) {
      if (!open_.contains(number)) continue;
      close(bundles_[number].waits);
      open_.erase(number);
      add_joint_chain(bundles_[number]);
      copy_what_is_ready();
    }
  }

  void copy_what_is_ready() {
    Region ready;
    for (Value v : std::exchange(waiting_, {})) {
      const bool waits = std::ranges::any_of(waits_[v], [&](size_t bundle) { return open_.contains(bundle); });
      (waits ? waiting_ : ready.nodes).push_back(v);
    }
    const ScopedChange flushing(is_flushing_, true);
    inline_region(ready, {});
  }

  void add_joint_chain(const Bundle& bundle) {
    const Value leader = bundle.exponents != no_value ? bundle.exponents : bundle.members[0];
    Chain joint(translate(leader));
    joint.totals.clear();
    joint.products.clear();
    constexpr int the_top = -1;
    std::vector<std::pair<Value, int>> totals, products;  // Each result of a member, and its place in the joint chain.
    for (Value member : bundle.members) {
      const Chain chain(translate(member));
      if (chain.exponents != no_value) totals.emplace_back(Graph::result(member, 0), the_top);
      int next = chain.first_total();
      for (const Chain::Total& total : chain.totals) {
        const bool is_top = total.combiner == Op::max && total.terms == joint.exponents;
        totals.emplace_back(Graph::result(member, next++), is_top ? the_top : place_in(joint.totals, total));
      }
      for (const Chain::Product& product : chain.products)
        products.emplace_back(Graph::result(member, next++), place_in(joint.products, product));
    }
    const Node& last = source_[bundle.members.back()];
    const CallSite site(last.where, CallSite::Override{});
    const int label = std::exchange(b_.label, last.label);
    const Values results = b_.add(joint.node(), joint.result_types(b_.graph()));
    b_.label = label;
    for (const auto& [old, place] : totals) bind(old, results[joint.first_total() + place]);
    for (const auto& [old, place] : products) bind(old, results[joint.first_product() + place]);
  }

  std::vector<Bundle> bundles_;
  Waits open_;
  std::unordered_map<Value, Waits> waits_;
  Values waiting_;  ///< In the order of the source.
  bool is_flushing_ = false;
};

}  // namespace

Graph merge_chains(const Graph& graph) {
  Graph merged = with_tables_of(graph);
  Builder builder(merged);
  ChainMerger(graph, builder).rewrite_graph();
  return merged;
}

}  // namespace tfc::ir
