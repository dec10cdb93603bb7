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
int index_or_add(std::vector<T>& all, const T& wanted) {
  if (std::ranges::find(all, wanted) == all.end()) all.push_back(wanted);
  return static_cast<int>(std::ranges::find(all, wanted) - all.begin());
}

class ChainMerger final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  using BundleSet = std::set<size_t>;
  /// Chains of the source that will become one. While a bundle is *open*, more chains may join it, and the nodes that
  /// use its results wait. Closing it writes the joint chain, and then those nodes.
  struct Bundle {
    Values members;
    Values dots;
    Value exponents;    ///< A member that has exponents, or no_value.
    int64_t width;      ///< The widths of all its products, added up.
    BundleSet waits{};  ///< The bundles that it depends on.
  };

  void rewrite(Value old) override {
    if (is_flushing_) return copy(old);
    const Node& node = source_[old];
    BundleSet waits = waits_of(old);
    if (node.op == Op::chain && node.regions.empty()) {
      const size_t bundle = bundle_for(old, waits);
      bundles_[bundle].waits.merge(waits);
      waits_[old] = {bundle};
      // Chains that can merge lie near each other in the program, so the oldest bundle can be closed.
      constexpr size_t most_open = 6;
      if (const BundleSet here = open_in(node.parent); here.size() > most_open) close({*here.begin()});
    } else if (waits.empty() || cannot_move(old)) {
      close(waits);
      copy(old);
    } else {
      waits_[old] = std::move(waits);
      waiting_.push_back(old);
    }
    const bool ends_region = source_.producer(source_.regions[node.parent].nodes.back()) == old;
    if (ends_region) close(open_in(node.parent));
  }

  /// The open bundles of a region. A bundle can be closed only while its own region is being written.
  BundleSet open_in(RegionId region) const {
    BundleSet found;
    for (const size_t bundle : open_)
      if (source_[bundles_[bundle].members[0]].parent == region) found.insert(bundle);
    return found;
  }

  bool cannot_move(Value v) const {
    const Node& node = source_[v];
    return has_trait(node.op, OpInfo::pinned) || !node.regions.empty() || source_.can_fail(v);
  }

  /// The open bundles that it depends on.
  BundleSet waits_of(Value v) const {
    BundleSet all;
    for (Value x : joined(source_[v].args, source_.captures(v)))
      if (const auto found = waits_.find(source_.producer(x)); found != waits_.end())
        std::ranges::copy_if(found->second, std::inserter(all, all.end()),
                             [&](size_t bundle) { return open_.contains(bundle); });
    return all;
  }

  /// Whether the bundle is among `waits`, or one of those depends on it. A chain with such waits cannot join it.
  bool is_awaited_by(size_t bundle, const BundleSet& waits) const {
    return std::ranges::any_of(waits, [&](size_t other) {
      return other == bundle || (open_.contains(other) && is_awaited_by(bundle, bundles_[other].waits));
    });
  }

  /// Adds the chain to the first open bundle that can take it, or to a new one, and gives that bundle's number.
  size_t bundle_for(Value op, const BundleSet& waits) {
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
      const bool fits = bundle.width + width <= longest_chained_row;
      const bool can_share_loop = has_same_columns && shares_dots && has_same_exponents(bundle, chain) && fits;
      if (!can_share_loop || is_awaited_by(number, waits)) continue;
      bundle.members.push_back(op);
      bundle.dots = joined(std::move(bundle.dots), dots);
      if (chain.exponents != no_value) bundle.exponents = op;
      bundle.width += width;
      return number;
    }
    bundles_.push_back({{op}, dots, chain.exponents == no_value ? no_value : op, width});
    open_.insert(bundles_.size() - 1);
    return bundles_.size() - 1;
  }

  bool has_same_exponents(const Bundle& bundle, const Chain& chain) const {
    if (bundle.exponents == no_value || chain.exponents == no_value) return true;
    const Chain theirs(source_[bundle.exponents]);
    return theirs.exponents == chain.exponents && theirs.rate == chain.rate;
  }

  void close(const BundleSet& bundles) {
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
      if (waits) {
        waiting_.push_back(v);
      } else {
        ready.nodes.push_back(v);
      }
    }
    const ScopedChange flushing(is_flushing_, true);
    inline_region(ready, {});
  }

  void add_joint_chain(const Bundle& bundle) {
    const Value leader = bundle.exponents != no_value ? bundle.exponents : bundle.members[0];
    Chain joint(translate(leader));
    joint.totals.clear();
    joint.products.clear();
    constexpr int the_top = -1;                           // It comes just before the first total.
    std::vector<std::pair<Value, int>> totals, products;  // Each result of a member, and its place in the joint chain.
    for (Value member : bundle.members) {
      const Chain chain(translate(member));
      if (chain.exponents != no_value) totals.emplace_back(Graph::result(member, 0), the_top);
      int next = chain.first_total();
      for (const Chain::Total& total : chain.totals) {
        const bool is_top = total.combiner == Op::max && total.terms == joint.exponents;
        totals.emplace_back(Graph::result(member, next++), is_top ? the_top : index_or_add(joint.totals, total));
      }
      for (const Chain::Product& product : chain.products)
        products.emplace_back(Graph::result(member, next++), index_or_add(joint.products, product));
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
  BundleSet open_;
  std::unordered_map<Value, BundleSet> waits_;
  Values waiting_;  ///< In the order of the source.
  bool is_flushing_ = false;
};

}  // namespace

Graph merge_chains(const Graph& graph) { return rewritten<ChainMerger>(graph); }

}  // namespace tfc::ir
