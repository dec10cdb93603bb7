// Goes through a region in order. Each realised op joins the earlier cluster with which it saves the most time, or
// starts one. If that cluster now reads the results of another over the same rows, the two may merge.

#include "compiler/fusion/fuse.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>
#include <utility>

#include "compiler/fusion/joining.h"
#include "compiler/fusion/placement.h"
#include "compiler/fusion/running_order.h"
#include "compiler/fusion/single_clusters.h"
#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"

namespace tfc::compiler {
namespace {

using namespace ir;
using Kind = Cluster::Kind;

/// A larger kernel takes longer to compile, so an op must save this share of its own time by joining one.
constexpr double least_gain = 0.1;

void sort_unique(std::vector<int>& list) {
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

class Fuser {
 public:
  Fuser(const Context& context, Scheduler& scheduler, RegionId region)
      : context_(context),
        scheduler_(scheduler),
        graph_(context.graph),
        placement_(context.placement),
        region_(region),
        singles_(context, [&](RegionId inner) { return Fuser(context, scheduler, inner).run(); }) {}

  Block run() {
    for (Value v : graph_.regions[region_].nodes) {
      if (graph_[v].op != Op::collective) continue;
      for (Value x : graph_[v].args) sent_.insert(storage_of(graph_, x));
    }
    store_host_values(graph_.regions[region_].params);
    for (Value v : graph_.regions[region_].nodes) {
      const Node& node = graph_[v];
      if (node.op == Op::result) continue;
      const bool is_host_check =
          node.op == Op::check && std::ranges::all_of(node.args, [&](Value x) { return placement_.on_host[x]; });
      if (is_host_check || node.op == Op::read_size || (placement_.on_host[v] && is_elementwise(node.op)))
        add_or_defer(singles_.of_host_step(v));
      if (placement_.realised[v] && !is_host_check && node.op != Op::read_size) add_or_defer(singles_.of_op(v));
    }
    add_deferred([](Value) { return true; });

    choose_stores();
    return in_running_order(context_, std::move(clusters_), dependences_);
  }

 private:
  /// The clusters that must run before this one, in ascending order.
  std::vector<int> needs_of(const Cluster& cluster) const {
    std::vector<int> needs;
    for (Value v : joined(cluster.reads, cluster.overwrites))
      if (const auto found = buffer_producers_.find(v); found != buffer_producers_.end())
        needs.push_back(found->second);
    for (Value v : cluster.uses)
      if (const auto found = register_producers_.find(v); found != register_producers_.end())
        needs.push_back(found->second);
    // The host's checks may be all that keeps a kernel in bounds.
    if (last_host_check_ >= 0) needs.push_back(last_host_check_);
    // A user's check comes first, since its message says more than that of a failed access.
    const bool follows_checks = cluster.kind == Kind::host ? !cluster.reads.empty() : cluster.can_fail;
    if (last_check_ >= 0 && follows_checks) needs.push_back(last_check_);
    if (cluster.communicates && last_collective_ >= 0) needs.push_back(last_collective_);
    if (cluster.needs_health) needs.insert(needs.end(), fallible_.begin(), fallible_.end());
    sort_unique(needs);
    return needs;
  }

  /// The clusters that `single` might join: first the producers of what it reads, then other readers of that, and
  /// recent clusters. Each list has the latest first.
  std::vector<int> candidates_for(const Cluster& single) const {
    constexpr int recent = 12;
    std::vector<int> producers, neighbours;
    for (Value v : single.reads) {
      if (const auto found = buffer_producers_.find(v); found != buffer_producers_.end())
        producers.push_back(found->second);
      if (const auto found = last_readers_.find(v); found != last_readers_.end()) neighbours.push_back(found->second);
    }
    for (int i = std::max(0, static_cast<int>(clusters_.size()) - recent); i < std::ssize(clusters_); ++i)
      neighbours.push_back(i);
    sort_unique(producers);
    sort_unique(neighbours);

    std::erase_if(neighbours, [&](int index) { return std::ranges::binary_search(producers, index); });
    std::erase_if(neighbours, [&](int index) { return clusters_[index].items.empty(); });
    std::vector<int> all = joined(neighbours, producers);
    std::ranges::reverse(all);
    return all;
  }

  /// A column sum waits for its first user, since the kernel that it could join may come after it.
  void add_or_defer(Cluster single) {
    const Values needed = joined(single.reads, single.overwrites);
    add_deferred(
        [&](Value op) { return std::ranges::any_of(needed, [&](Value v) { return graph_.producer(v) == op; }); });
    const auto is_out_of_order = [&](const Survey::Read& read) {
      const Survey& own = single.items[0].survey;
      return graph_.type(read.value).numel() == own.domain && read.position != own.index;
    };
    const bool is_column_sum = single.kind == Kind::reduction && !single.can_fail &&
                               std::ranges::any_of(single.items[0].survey.reads, is_out_of_order);
    if (!is_column_sum) return add(std::move(single));
    deferred_.push_back(std::move(single));
    constexpr size_t most_deferred = 4;
    if (deferred_.size() > most_deferred) add_deferred([oldest = deferred_[0].op()](Value op) { return op == oldest; });
  }

  void add_deferred(FunctionRef<bool(Value)> is_due) {
    for (Cluster& cluster : std::exchange(deferred_, {})) {
      if (is_due(cluster.op())) {
        add(std::move(cluster));
      } else {
        deferred_.push_back(std::move(cluster));
      }
    }
  }

  struct Offer {
    int cluster;
    Fit fit;
    double gain;  ///< In seconds.
  };

  /// What joining would gain, or why it is not done.
  std::variant<Offer, std::string> weigh(int index, const Cluster& single, const std::vector<int>& needs) {
    Cluster& cluster = clusters_[index];
    Legality legality = legality_of_joining(context_, cluster, single);
    if (const char** reason = std::get_if<const char*>(&legality)) return *reason;
    if (dependences_.leads_to(index, needs)) return "its user also waits for a kernel that comes after this one";
    Offer offer{index, std::move(std::get<Fit>(legality)), 0};
    // Always join a chain: the extra work is little beside its loop, and saves storing its results in f32.
    if (cluster.kind == Kind::chain) {
      offer.gain = INFINITY;
      return offer;
    }
    const double alone = scheduler_.seconds(single), apart = scheduler_.seconds(cluster) + alone;
    double together = 0;
    with_joined(graph_, cluster, single, offer.fit, [&] {
      together = scheduler_.seconds(cluster);
      return false;
    });
    if (std::isinf(together)) return "one kernel for both would not fit the group memory";
    offer.gain = apart - together;
    if (cluster.kind == Kind::contraction && single.kind == Kind::reduction && forces_one_pass()) return offer;
    // Two products in one kernel have less code than in two.
    if (offer.gain >= (single.kind == Kind::contraction ? 0 : least_gain * alone)) return offer;
    return fmt::format("one kernel with its user would take {:.3g} us, and two take {:.3g}", together * 1e6,
                       apart * 1e6);
  }

  /// The cluster that takes the op in, or -1.
  int join(const Cluster& single, const std::vector<int>& needs) {
    const bool can_join = single.kind == Kind::pointwise || single.kind == Kind::reduction;
    // Joining a cluster with which it shares no memory saves only a launch, so that is tried only for a small op. It is
    // never tried for the operand of a collective, which would then wait for the rest of that kernel.
    const bool is_small = can_join && !sent_.contains(single.op()) &&
                          context_.target.machine.launch_seconds >= least_gain * scheduler_.seconds(single);
    std::optional<Offer> best;
    std::vector<std::pair<int, std::string>> refusals;
    for (const int index : candidates_for(single)) {
      const bool may_share_launch =
          !best && is_small && single.kind == Kind::pointwise && clusters_[index].kind != Kind::contraction;
      if (!may_share_launch && !shares_memory(graph_, clusters_[index], single)) continue;
      auto answer = weigh(index, single, needs);
      Offer* offer = std::get_if<Offer>(&answer);
      refusals.emplace_back(index, offer ? "its user gains more in another kernel" : std::get<std::string>(answer));
      if (offer && (!best || offer->gain > best->gain)) best = std::move(*offer);
    }
    for (const auto& [index, reason] : refusals) {
      if (best && best->cluster == index) continue;
      for (Value v : single.reads) {
        const auto producer = buffer_producers_.find(v);
        if (producer != buffer_producers_.end() && producer->second == index)
          clusters_[index].refusals.emplace_back(v, reason);
      }
    }
    if (!best) return -1;
    with_joined(graph_, clusters_[best->cluster], single, best->fit, [] { return true; });
    return best->cluster;
  }

  /// Puts the op into an earlier cluster or a new one, and records what later ops must know to depend on it.
  void add(Cluster single) {
    sort_unique(single.reads);
    sort_unique(single.uses);
    const Value op = single.op();
    const std::vector<int> needs = needs_of(single);
    const Values reads = single.reads;
    const Kind kind = single.kind;
    int home = join(single, needs);
    if (home < 0) {
      home = static_cast<int>(clusters_.size());
      clusters_.push_back(std::move(single));
      dependences_.add_cluster();
    }

    dependences_.add(home, needs);
    for (Value v : reads) last_readers_[v] = home;
    const bool fills_registers = kind == Kind::host || kind == Kind::cond || kind == Kind::loop;
    const Values results = graph_[op].op == Op::read_size ? Values{op} : values_of(graph_, op);
    for (Value v : results) {
      const bool is_register = fills_registers && (placement_.on_host[v] || kind == Kind::host);
      auto& producers = is_register ? register_producers_ : buffer_producers_;
      producers[v] = home;
    }
    if (graph_[op].op == Op::check) {
      int& last = kind == Kind::host ? last_host_check_ : last_check_;
      last = home;
    }
    if (clusters_[home].communicates) last_collective_ = home;
    if (clusters_[home].can_fail) fallible_.insert(home);
    if (kind == Kind::cond || kind == Kind::loop) store_host_values(graph_.results(op));
    if (clusters_[home].items.size() == 1) return;
    // The latest first, since an earlier one cannot merge while a later one stands between it and `home`.
    for (auto need = needs.rbegin(); need != needs.rend(); ++need)
      if (*need != home) merge_if_faster(*need, home);
  }

  /// An op joins only one cluster. So in `softmax(x) * softmax(y)` the product joins the passes along y, and would read
  /// x again, unless the passes along x come into its kernel too.
  void merge_if_faster(int producer, int user) {
    const Cluster &first = clusters_[producer], &second = clusters_[user];
    const bool has_same_rows = first.kind == Kind::reduction && second.kind == Kind::reduction &&
                               first.rows == second.rows && first.columns == second.columns;
    if (!has_same_rows || !shares_memory(graph_, first, second)) return;
    std::vector<int> needs = dependences_.needs(user);
    sort_unique(needs);
    if (dependences_.leads_to(producer, needs)) return;

    std::optional<Cluster> both = merged(first, second);
    if (!both) return;
    const double first_alone = scheduler_.seconds(first), second_alone = scheduler_.seconds(second);
    const double gain = first_alone + second_alone - scheduler_.seconds(*both);
    if (gain < least_gain * std::min(first_alone, second_alone)) return;

    move_records(producer, user);
    clusters_[user] = std::move(*both);
    clusters_[producer] = {.kind = Kind::allocation};
  }

  /// `first` after each op of `second` has joined it, or nothing if one may not.
  std::optional<Cluster> merged(Cluster first, const Cluster& second) const {
    for (const Item& item : second.items) {
      const Cluster single = singles_.of_op(item.op);
      const Legality legality = legality_of_joining(context_, first, single);
      const Fit* fit = std::get_if<Fit>(&legality);
      if (!fit) return std::nullopt;
      with_joined(graph_, first, single, *fit, [] { return true; });
    }
    first.refusals = joined(std::move(first.refusals), second.refusals);
    return first;
  }

  /// Has later ops find, at `to`, all that `add` recorded for the cluster `from`.
  void move_records(int from, int to) {
    dependences_.move(from, to);
    for (Value op : clusters_[from].ops())
      for (Value v : values_of(graph_, op)) buffer_producers_[v] = to;
    for (Value v : clusters_[from].reads)
      if (last_readers_[v] == from) last_readers_[v] = to;
    if (last_check_ == from) last_check_ = to;
    if (fallible_.erase(from) > 0) fallible_.insert(to);
  }

  /// A value in a register has no buffer until something needs one.
  void store_host_values(const Values& values) {
    for (Value v : values)
      if (placement_.on_host[v] && placement_.pinned[v]) add(singles_.of_op(v));
  }

  /// Now that all users are known, drops the stores of values that only their own kernel reads.
  void choose_stores() {
    std::unordered_set<Value> read;
    for (const Cluster& cluster : clusters_) read.insert(cluster.reads.begin(), cluster.reads.end());
    for (Cluster& cluster : clusters_) {
      const bool can_forward = cluster.kind == Kind::pointwise || cluster.kind == Kind::reduction ||
                               cluster.kind == Kind::scan || cluster.kind == Kind::contraction ||
                               cluster.kind == Kind::chain;
      const bool is_control = cluster.kind == Kind::host || cluster.kind == Kind::cond || cluster.kind == Kind::loop;
      cluster.stores.clear();
      for (const Item& item : cluster.items) {
        for (Value v : values_of(graph_, item.op)) {
          const bool is_needed_outside = placement_.pinned[v] || read.contains(v);
          const bool is_register = is_control && placement_.on_host[v];
          if (can_forward ? is_needed_outside : !is_register) cluster.stores.push_back(v);
        }
      }
    }
  }

  const Context& context_;
  Scheduler& scheduler_;
  const Graph& graph_;
  const Placement& placement_;
  RegionId region_;
  SingleClusters singles_;
  Block clusters_;  ///< One that has merged into another keeps its index, but has no items.
  Block deferred_;
  Dependences dependences_;
  std::unordered_map<Value, int> buffer_producers_, register_producers_, last_readers_;
  std::set<int> fallible_;
  std::unordered_set<Value> sent_;  ///< The operands of collectives.
  int last_host_check_ = -1, last_check_ = -1, last_collective_ = -1;
};

double rounds_of(const Graph& graph, const Cluster& cluster) {
  if (cluster.kind != Kind::loop) return 1;
  const LoopOp loop(graph[cluster.op()]);
  const std::optional<Size> limit = graph.as_size(loop.limit());
  const bool runs_to_limit = limit && graph.constant(graph.region_of(cluster.op()).results[0]) == Bits{1};
  return runs_to_limit ? static_cast<double>(std::max<int64_t>(graph.typical(*limit), 1)) : typical_rounds;
}

}  // namespace

Block fuse(const Context& context, Scheduler& scheduler) { return Fuser(context, scheduler, 0).run(); }

void add_agreement(Block& block) {
  const auto last_fallible = std::ranges::find_if(block.rbegin(), block.rend(), &Cluster::can_fail);
  block.insert(last_fallible.base(), {.kind = Kind::agreement, .can_fail = true, .communicates = true});
}

double estimated_seconds(const Graph& graph, const Block& block, Scheduler& scheduler) {
  double total = 0;
  for (const Cluster& cluster : block) {
    const bool is_kernel = cluster.blocks.empty() && cluster.kind != Kind::host && cluster.kind != Kind::allocation &&
                           cluster.kind != Kind::collective;
    total += is_kernel ? scheduler.seconds(cluster) : 0;
    for (const Block& inner : cluster.blocks)
      total += estimated_seconds(graph, inner, scheduler) * rounds_of(graph, cluster);
  }
  return total;
}

}  // namespace tfc::compiler
