// Goes through a region in order. Each realised op joins the earlier cluster with which it saves the most time, or
// starts one.

#include "compiler/fusion/fuse.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <unordered_set>
#include <utility>

#include "compiler/fusion/joining.h"
#include "compiler/fusion/placement.h"
#include "compiler/ir/affine_view.h"
#include "compiler/ir/chain_op.h"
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
        region_(region) {}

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
        add_or_defer(on_host(v));
      if (placement_.realised[v] && !is_host_check && node.op != Op::read_size) add_or_defer(cluster_of(v));
    }
    add_deferred([](Value) { return true; });

    choose_stores();
    return in_order();
  }

 private:
  /// A cluster's place in the dependence graph, as indices into `clusters_`.
  struct Edges {
    std::vector<int> needs, users;
  };

  Cluster on_host(Value v) {
    Cluster cluster{.kind = Kind::host, .items = {{v}}, .can_fail = graph_[v].op == Op::check};
    if (graph_[v].op == Op::read_size) {
      add_operand(cluster, graph_[v].args[0], graph_[v].args[0]);
    } else {
      collect(cluster, graph_[v].args);
    }
    return cluster;
  }

  /// Records an operand that goes to `receiver`: in a register if that is on the host, and otherwise in a buffer.
  void add_operand(Cluster& cluster, Value x, Value receiver) {
    if (placement_.on_host[receiver]) return collect(cluster, {x});
    cluster.reads.push_back(storage_of(graph_, x));
  }

  /// Follows inlined values down to buffers and host values.
  void collect(Cluster& cluster, Values pending) {
    std::unordered_set<Value> seen;
    while (!pending.empty()) {
      const Value v = pending.back();
      pending.pop_back();
      const Op op = graph_[v].op;
      if (!seen.insert(v).second) continue;
      if (op == Op::read_size || (placement_.on_host[v] && op != Op::size && op != Op::constant)) {
        cluster.uses.push_back(v);
      } else if (placement_.loaded[v]) {
        cluster.reads.push_back(v);
      } else {
        cluster.can_fail |= graph_.can_fail(v);
        graph_.for_each_use(v, [&](Value x) { pending.push_back(x); });
        for (Value x : graph_.captures(v)) pending.push_back(x);
      }
    }
  }

  bool defines_size(Value v) const {
    const Node& op = graph_[graph_.producer(v)];
    return op.op == Op::read_size || (op.op == Op::cond && v - graph_.producer(v) <= std::ssize(op.sizes));
  }

  /// What an op's code depends on: its operands after the first `skipped`, its captures, and the definitions of its
  /// sizes.
  Values inlined_operands(Value v, size_t skipped) const {
    Values operands = joined(tail(graph_[v].args, skipped), graph_.captures(v));
    for (Value x : joined({v}, graph_.results(v)))
      graph_.for_each_use(x, [&](Value use) {
        if (defines_size(use) && graph_.producer(use) != v) operands.push_back(use);
      });
    return operands;
  }

  /// A cluster with this one op.
  Cluster cluster_of(Value v) {
    const Node& node = graph_[v];
    switch (node.op) {
      case Op::cond:
      case Op::loop: return control_flow(v);
      case Op::launch: return user_kernel(v);
      case Op::collective: return collective(v);
      case Op::empty:
      case Op::foreach: {
        Cluster cluster{.kind = node.op == Op::empty ? Kind::allocation : Kind::foreach,
                        .items = {{v}},
                        .can_fail = graph_.can_fail(v)};
        for (Value x : node.args) cluster.reads.push_back(storage_of(graph_, x));
        const Values operands = inlined_operands(v, node.args.size());
        collect(cluster, operands);
        std::ranges::sort(cluster.reads);
        for (size_t i = 1; i < cluster.reads.size(); ++i)
          if (cluster.reads[i] == cluster.reads[i - 1]) cluster.shared_reads.push_back(cluster.reads[i]);
        cluster.needs_health = std::ranges::any_of(operands, [&](Value x) { return graph_[x].op == Op::healthy; });
        return cluster;
      }
      case Op::reduce: {
        const Size length = graph_.shape(node.args[0]).back();
        return surveyed_cluster(v, Kind::reduction, graph_.type(Graph::result(v, 0)).numel(), length);
      }
      case Op::scan: {
        const Sizes& shape = graph_.shape(node.args[0]);
        const size_t axis = scanned_axis(graph_, v);
        return surveyed_cluster(v, Kind::scan, product(joined(head(shape, axis), tail(shape, axis + 1))), shape[axis]);
      }
      case Op::scatter: return surveyed_cluster(v, Kind::scatter);
      case Op::contract: return surveyed_cluster(v, Kind::contraction);
      case Op::chain: {
        const Chain chain(node);
        const Sizes& shape = chain.pair_shape(graph_);
        const Size width = chain.products.empty() ? 1 : graph_.shape(chain.products[0].values).back();
        return surveyed_cluster(v, Kind::chain, product(head(shape, shape.size() - 1)), width);
      }
      default: return surveyed_cluster(v, Kind::pointwise);
    }
  }

  Cluster surveyed_cluster(Value v, Kind kind, const Size& rows = 1,
                           const std::optional<Size>& columns = std::nullopt) {
    Cluster cluster{.kind = kind, .items = {{v, survey(context_, v)}}, .rows = rows};
    const Survey& found = cluster.items[0].survey;
    cluster.columns = columns.value_or(found.domain);
    if (kind == Kind::scatter) cluster.overwrites = {storage_of(graph_, graph_[v].args[0])};
    collect(cluster, placement_.on_host[v] ? Values{v} : inlined_operands(v, kind == Kind::scatter));
    // Until all its users are known, it is taken to be stored.
    cluster.stores = values_of(graph_, v);
    cluster.can_fail = found.can_fail;
    cluster.needs_health = found.needs_health;
    return cluster;
  }

  /// A collective fails if another rank has failed.
  Cluster collective(Value v) {
    Cluster cluster{.kind = Kind::collective, .items = {{v}}, .can_fail = true, .communicates = true};
    for (Value x : graph_[v].args) cluster.reads.push_back(storage_of(graph_, x));
    collect(cluster, inlined_operands(v, graph_[v].args.size()));
    return cluster;
  }

  Cluster user_kernel(Value v) {
    const Node& node = graph_[v];
    Cluster cluster{.kind = Kind::launch,
                    .items = {{v}},
                    .can_fail = graph_.can_fail(v),
                    .needs_health = LaunchOp(node).needs_health()};
    for (Value x : LaunchOp(node).written()) cluster.overwrites.push_back(storage_of(graph_, x));
    // What it captures only to write is not read from the old buffer.
    const Values& written = graph_.region_of(v).results;
    std::unordered_set<Value> read;
    graph_.for_each_inner(v, [&](Value inner) {
      if (std::ranges::count(written, inner) == 0) graph_.for_each_use(inner, [&](Value x) { read.insert(x); });
      for (RegionId id : graph_[inner].regions)
        read.insert(graph_.regions[id].results.begin(), graph_.regions[id].results.end());
    });
    Values operands = inlined_operands(v, node.args.size());
    std::erase_if(operands, [&](Value x) { return !read.contains(x) && !defines_size(x); });
    collect(cluster, joined(operands, {LaunchOp(node).groups()}));
    return cluster;
  }

  Cluster control_flow(Value v) {
    const Node& node = graph_[v];
    const bool is_loop = node.op == Op::loop;
    // A loop can fail, since the user can interrupt it.
    Cluster cluster{.kind = is_loop ? Kind::loop : Kind::cond, .items = {{v}}, .can_fail = is_loop};
    // A loop's carries follow its limit and its condition. A cond has only a condition.
    constexpr int first_carry = 2;
    for (int i = 0; i < std::ssize(node.args); ++i)
      add_operand(cluster, node.args[i], i < first_carry ? node.args[i] : Graph::result(v, i - first_carry));
    for (RegionId id : node.regions) {
      const Region& region = graph_.regions[id];
      cluster.blocks.push_back(Fuser(context_, scheduler_, id).run());
      for (const Cluster& inner : cluster.blocks.back()) {
        cluster.reads = joined(joined(std::move(cluster.reads), inner.reads), inner.overwrites);
        cluster.uses = joined(std::move(cluster.uses), inner.uses);
        cluster.can_fail |= inner.can_fail;
        cluster.communicates |= inner.communicates;
      }
      for (int i = 0; i < std::ssize(region.results); ++i) {
        // A loop's body gives the next condition before the carries.
        const bool is_condition = is_loop && i == 0;
        const Value receiver = is_condition ? region.results[0] : Graph::result(v, is_loop ? i - 1 : i);
        add_operand(cluster, region.results[i], receiver);
      }
    }
    // Another cond may define the sizes of its results.
    Values sizes = inlined_operands(v, node.args.size());
    std::erase_if(sizes, [&](Value x) { return !defines_size(x); });
    collect(cluster, sizes);
    const auto is_inside = [&](Value x) { return std::ranges::count(node.regions, graph_[x].parent) > 0; };
    std::erase_if(cluster.reads, is_inside);
    std::erase_if(cluster.uses, is_inside);
    return cluster;
  }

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

  /// Whether one of `needs` depends on the cluster, so that joining it would make a cycle. A search that takes too long
  /// gives true, which is the safe answer.
  bool leads_to(int cluster, const std::vector<int>& needs) const {
    constexpr size_t most_visited = 256;
    std::unordered_set<int> seen;
    for (std::vector<int> pending = edges_[cluster].users; !pending.empty();) {
      const int next = pending.back();
      pending.pop_back();
      if (!seen.insert(next).second) continue;
      if (seen.size() > most_visited || edges_[next].users.size() > most_visited ||
          std::ranges::binary_search(needs, next))
        return true;
      pending.insert(pending.end(), edges_[next].users.begin(), edges_[next].users.end());
    }
    return false;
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
    if (leads_to(index, needs)) return "its user also waits for a kernel that comes after this one";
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
      edges_.emplace_back();
    }

    for (int need : needs) {
      if (need == home || (!edges_[need].users.empty() && edges_[need].users.back() == home)) continue;
      edges_[home].needs.push_back(need);
      edges_[need].users.push_back(home);
    }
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
  }

  /// A value in a register has no buffer until something needs one.
  void store_host_values(const Values& values) {
    for (Value v : values)
      if (placement_.on_host[v] && placement_.pinned[v]) add(surveyed_cluster(v, Kind::pointwise));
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

  /// For each cluster, the one at whose place in the order it runs. Most stay at their own. A collective moves up to
  /// the last kernel that it depends on, not counting host steps and pointwise kernels that serve only collectives.
  std::vector<int> anchors() const {
    std::vector<int> anchor(clusters_.size());
    std::iota(anchor.begin(), anchor.end(), 0);
    const auto is_collective = [&](int index) { return clusters_[index].kind == Kind::collective; };
    std::vector<int> ready = anchor;
    for (int i = 0; i < std::ssize(clusters_); ++i) {
      const std::vector<int>& users = edges_[i].users;
      const bool prepares =
          clusters_[i].kind == Kind::pointwise && !users.empty() && std::ranges::all_of(users, is_collective);
      if (!is_collective(i) && !prepares && clusters_[i].kind != Kind::host) continue;
      ready[i] = -1;
      for (const int need : edges_[i].needs) ready[i] = std::max(ready[i], ready[need]);
      if (is_collective(i)) anchor[i] = ready[i];
    }
    return anchor;
  }

  /// In the program's order, but fills wait for their first user, and variables are written once nothing needs the old
  /// value. A collective starts as soon as it can, so that a bucket of gradients travels while the next is computed.
  Block in_order() {
    Block block;
    std::vector<bool> is_placed(clusters_.size());
    const auto place_with_needs = [&](int first) {
      for (std::vector<std::pair<int, size_t>> path{{first, 0}}; !path.empty();) {
        auto& [cluster, next] = path.back();
        if (!is_placed[cluster] && next < edges_[cluster].needs.size()) {
          path.emplace_back(edges_[cluster].needs[next++], 0);
          continue;
        }
        if (!is_placed[cluster]) block.push_back(std::move(clusters_[cluster]));
        is_placed[cluster] = true;
        path.pop_back();
      }
    };
    std::unordered_set<Value> new_values;
    for (const Parameter& parameter : context_.program.parameters)
      if (parameter.new_value >= 0) new_values.insert(storage_of(graph_, graph_.root().results[parameter.new_value]));
    std::vector<int> early, late;
    for (int i = 0; i < std::ssize(clusters_); ++i) {
      const Cluster& cluster = clusters_[i];
      const bool is_fill = (cluster.kind == Kind::pointwise || cluster.kind == Kind::allocation) &&
                           cluster.reads.empty() && !cluster.can_fail;
      const bool updates =
          cluster.needs_health || std::ranges::any_of(cluster.stores, [&](Value v) { return new_values.contains(v); });
      std::vector<int>& list = is_fill || updates ? late : early;
      list.push_back(i);
    }
    const std::vector<int> anchor = anchors();
    std::ranges::sort(early, {}, [&](int i) { return std::pair(anchor[i], i); });
    for (int i : joined(early, late)) place_with_needs(i);
    return block;
  }

  const Context& context_;
  Scheduler& scheduler_;
  const Graph& graph_;
  const Placement& placement_;
  RegionId region_;
  Block clusters_, deferred_;
  std::vector<Edges> edges_;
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
