#include "compiler/transform/chain/chains.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "compiler/ir/op_views.h"
#include "compiler/ir/text.h"
#include "compiler/transform/chain/excerpt.h"
#include "compiler/transform/chain/merge.h"
#include "compiler/transform/chain/pair_copy.h"
#include "compiler/transform/chain/row_blocks.h"
#include "compiler/transform/chain/sinks.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/variance.h"

namespace tfc::ir {
namespace {

/// The bodies of `map_rows`, each a function of one jagged row, and the values in them that differ from row to row.
struct JaggedRegions {
  explicit JaggedRegions(const Graph& graph) {
    for (Value v = 0; v < graph.size(); ++v) {
      if (graph[v].op != Op::map_rows) continue;
      regions.insert(graph[v].regions[0]);
      varying.merge(varying_values(graph, graph.region_of(v)));
    }
  }

  /// The innermost region around a node that is no branch or loop.
  static RegionId enclosing_body(const Graph& graph, Value v) {
    RegionId region = graph[v].parent;
    while (graph.regions[region].kind == Region::Kind::branch || graph.regions[region].kind == Region::Kind::loop)
      region = graph.regions[region].parent;
    return region;
  }
  bool has(const Graph& graph, Value v) const { return regions.contains(enclosing_body(graph, v)); }

  std::set<RegionId> regions;
  std::unordered_set<Value> varying;
};

/// Leaves out the pair values, and writes a chain for each sink.
class ChainWriter final : public Rewriter {
 public:
  ChainWriter(const Graph& source, Builder& builder, std::vector<PairSpace> spaces, const compiler::TargetInfo& target)
      : Rewriter(source, builder), spaces_(std::move(spaces)), target_(target), jagged_(source), sink_writer_(builder) {
    for (PairSpace& space : spaces_) {
      for (const auto& [v, layout] : space.layouts) pair_ops_.insert(source.producer(v));
      for (const PairSpace::Sink& sink : space.sinks) sinks_[sink.op] = {&space, &sink};
    }
  }

 private:
  void rewrite(Value old) override {
    if (pair_ops_.contains(old)) return;
    const auto found = sinks_.find(old);
    if (found == sinks_.end()) return copy(old);
    PairSpace& space = *found->second.first;
    const PairSpace::Sink& sink = *found->second.second;
    const bool on_tensor_cores = space.half && target_.matrix_units != compiler::TargetInfo::MatrixUnits::none;
    if (sink.is_in_blocks) {
      const bool is_in_one_row = jagged_.has(source_, old);
      const Value result = sink_in_row_blocks(source_, *this, b_, space, sink, on_tensor_cores, is_in_one_row);
      return bind(source_.outputs(old)[0], result);
    }
    PairCopier copier(source_, *this, b_, space, sink.orientation, on_tensor_cores);
    const bool has_product =
        std::ranges::any_of(space.sinks, [&](const auto& any) { return source_[any.op].op == Op::contract; });
    const SinkWriter::Setting setting{copier.shape_of(concatenated(sink.orientation.groups())),
                                      on_tensor_cores && has_product};
    if (source_[old].op == Op::contract) {
      write_product(space, sink, copier, setting);
    } else {
      write_totals(space, sink, copier, setting);
    }
  }

  /// A chain reduces only along its columns, but a sink may reduce batch axes too. This takes a chain's result, with
  /// the axes [batch..., rows, more], and gives it two axes: `wanted`, and all that the sink still has to reduce.
  Value with_unreduced_axes_last(PairSpace& space, const PairSpace::Sink& sink, Value x, const Axes& more,
                                 const Axes& wanted) {
    const Axes own = concatenated({concatenated(sink.orientation.batch), sink.orientation.rows, more});
    return space.axes.arranged(b_, *this, x, own, {wanted, space.axes.common(own, sink.reduced)});
  }

  void write_product(PairSpace& space, const PairSpace::Sink& sink, PairCopier& copier,
                     const SinkWriter::Setting& setting) {
    const Node& node = source_[sink.op];
    const auto [weights, values] = space.weights_and_values(source_, sink.op);
    const bool is_left = weights == ContractOp(node).left();
    const Axes layout = space.layouts.at(weights);
    const Axes batch = space.axes.without(layout, joined(sink.reduced, sink.free));
    const Axes width = space.axes.add({node.type.shape[node.type.rank() - (is_left ? 1 : 2)]});
    const Axes of_values = concatenated({batch, is_left ? sink.reduced : width, is_left ? width : sink.reduced});
    const Axes of_result = concatenated({batch, is_left ? sink.free : width, is_left ? width : sink.free});

    const bool is_whole = space.axes.without(sink.reduced, sink.orientation.columns).empty();
    const DType dtype = node.type.dtype;
    const Value sums = sink_writer_.product(setting, copier.copy(weights, layout),
                                            copier.operand(values, of_values, sink.orientation.columns, width),
                                            is_whole ? dtype : accumulator_of(dtype));
    const Value arranged = with_unreduced_axes_last(space, sink, sums, width, of_result);
    const Value result = is_whole ? arranged : b_.cast(b_.reduce(Op::add, arranged), dtype);
    bind(sink.op, b_.reshape(result, (*this)(node.type.shape)));
  }

  void write_totals(PairSpace& space, const PairSpace::Sink& sink, PairCopier& copier,
                    const SinkWriter::Setting& setting) {
    const Node& node = source_[sink.op];
    const FoldOp fold(node);
    const Values inputs = fold.inputs();
    const Axes layout = space.layouts.at(*std::ranges::find_if(inputs, [&](Value x) { return space.has(x); }));
    Values terms;
    for (Value x : inputs) terms.push_back(copier.copy(x, layout));

    Values found;
    if (node.regions.empty()) {
      found = {sink_writer_.total(setting, terms[0], fold.combiner())};
    } else {
      for (size_t i = 0; i < terms.size(); ++i) terms[i] = b_.cast(terms[i], source_.dtype(inputs[i]));
      found = sink_writer_.totals(setting, terms, (*this)(fold.identities()), copy_region(node.regions[0]));
    }

    // A plain reduce with the same combiner does the rest: it reduces the remaining axes, and takes in the initial
    // value. It is left out if there are no such axes and that value changes nothing.
    Node rest = translate(sink.op);
    std::vector<Type> types;
    for (size_t i = 0; i < found.size(); ++i) {
      const Value own = b_.cast(found[i], source_.dtype(inputs[i]));
      found[i] = with_unreduced_axes_last(space, sink, own, {}, space.axes.without(layout, sink.reduced));
      rest.args[i] = found[i];
      types.push_back({b_.dtype(own), head(b_.shape(found[i]), 1)});
    }
    const bool is_neutral =
        !node.regions.empty() || source_.constant(fold.identity()) == identity_of(fold.combiner(), types[0].dtype);
    if (!is_neutral || b_.shape(found[0]).back() != 1) {
      for (RegionId region : node.regions) rest.regions.push_back(copy_region(region));
      found = b_.add(std::move(rest), types);
    }
    for (size_t i = 0; i < found.size(); ++i) {
      const Value old = Graph::result(sink.op, static_cast<int>(i));
      bind(old, b_.reshape(found[i], (*this)(source_.shape(old))));
    }
  }

  std::vector<PairSpace> spaces_;
  const compiler::TargetInfo& target_;
  JaggedRegions jagged_;
  SinkWriter sink_writer_;
  std::set<Value> pair_ops_;
  std::map<Value, std::pair<PairSpace*, const PairSpace::Sink*>> sinks_;
};

Graph with_chains(const Graph& graph, std::vector<PairSpace> spaces, const compiler::TargetInfo& target) {
  const Graph chained = rewritten<ChainWriter>(graph, std::move(spaces), target);
  return simplify(merge_chains(simplify(chained)));
}

/// Decides which spaces become chains.
class SpaceChooser {
 public:
  SpaceChooser(const Graph& graph, const ChainPolicy& policy) : graph_(graph), policy_(policy), jagged_(graph) {}

  std::vector<PairSpace> chosen;
  std::map<int, std::string> refusals;

  void run() {
    // The largest go first. A small product may compute an operand of a large one, and its own space would claim the
    // large one as a sink.
    std::vector<std::pair<int64_t, Value>> products;
    for (Value v = 0; v < graph_.size(); ++v)
      if (may_start_chain(v)) products.emplace_back(-elements(v), v);
    std::ranges::sort(products);
    if (!products.empty()) users_ = users_in(graph_);
    for (const auto& [size, product] : products)
      if (!chained_ops_.contains(product) && !refused_products_.contains(product)) consider(product);
  }

 private:
  int64_t elements(Value v) const { return graph_.typical(graph_.type(v).numel()); }

  /// Inside `map_rows` every legal chain is made, since only a chain can use tensor cores there.
  bool is_eager_for(Value v) const { return policy_.is_eager || jagged_.has(graph_, v); }
  /// Whether the result is so much larger than the operands that a user should be told why it is stored.
  bool is_large(Value product) const {
    return elements(product) >= 4 * (elements(graph_[product].args[0]) + elements(graph_[product].args[1]));
  }

  bool may_start_chain(Value v) const {
    if (graph_[v].op != Op::contract || !is_float(graph_.dtype(v)) || elements(v) == 0) return false;
    const Values& operands = graph_[v].args;
    const int64_t depth = graph_.shape(operands[0]).back().range().max;
    // If all jagged rows share one operand, their products are one tall product, which needs no chain.
    if (jagged_.has(graph_, v))
      return depth <= longest_chained_row &&
             std::ranges::all_of(operands, [&](Value x) { return jagged_.varying.contains(x); });
    // A product of a few terms is elementwise work, which fuses as it is.
    constexpr int64_t few = 4;
    return JaggedRegions::enclosing_body(graph_, v) == 0 && depth > few &&
           (depth <= longest_chained_row || is_large(v));
  }

  bool has_long_loops(const PairSpace& space) const {
    constexpr int64_t shortest_loop = 32;
    return std::ranges::all_of(space.sinks, [&](const PairSpace::Sink& sink) {
      return graph_.typical(space.axes.extent(sink.orientation.columns)) >= shortest_loop;
    });
  }

  void consider(Value product) {
    PairSpace space = PairSpace::around(graph_, users_, product);
    Values ops;
    for (const auto& [v, layout] : space.layouts) ops.push_back(v);
    for (const PairSpace::Sink& sink : space.sinks) ops.push_back(sink.op);
    std::string reason = space.refusal;
    if (reason.empty() && std::ranges::any_of(ops, [&](Value op) { return chained_ops_.contains(op); }))
      reason = "a larger chain of products needs it";
    if (reason.empty() && !is_eager_for(product) && !has_long_loops(space)) reason = "it is summed along a short axis";
    if (reason.empty()) reason = refusal_by_estimate(space, is_eager_for(product));
    if (reason.empty()) {
      chained_ops_.insert(ops.begin(), ops.end());
      chosen.push_back(std::move(space));
      return;
    }
    for (const auto& [op, axes] : space.products) refused_products_.insert(op);
    if (is_large(product) && (!space.sinks.empty() || !space.is_needed_whole))
      refusals[graph_[product].origin] = reason;
  }

  /// Why the space stays stored, or nothing if chains are faster. Equal layers have equal excerpts, and share the
  /// answer.
  std::string refusal_by_estimate(const PairSpace& space, bool is_eager) {
    const Excerpt excerpt(graph_, users_, space);
    const auto [known, is_new] =
        known_refusals_.try_emplace({to_string(excerpt.graph, {.locations = false}), is_eager});
    if (is_new) known->second = refusal_for(excerpt, is_eager);
    return known->second;
  }

  std::string refusal_for(const Excerpt& excerpt, bool is_eager) const {
    PairSpace own = PairSpace::around(excerpt.graph, users_in(excerpt.graph), excerpt.product);
    if (!own.refusal.empty()) return own.refusal;
    const double chained = policy_.estimate(with_chains(excerpt.graph, {std::move(own)}, policy_.target));
    if (std::isinf(chained)) return "the tiles of a chain of products would not fit the group memory";
    if (is_eager) return "";
    const double stored = policy_.estimate(excerpt.graph);
    if (chained < stored) return "";
    return fmt::format("computing it again in chains of products would take {:.3g} us, and this takes {:.3g}",
                       chained * 1e6, stored * 1e6);
  }

  const Graph& graph_;
  const ChainPolicy& policy_;
  JaggedRegions jagged_;
  std::vector<Values> users_;
  std::set<Value> chained_ops_, refused_products_;
  std::map<std::pair<std::string, bool>, std::string> known_refusals_;
};

}  // namespace

Chained form_chains(const Graph& graph, const ChainPolicy& policy) {
  SpaceChooser chooser(graph, policy);
  chooser.run();
  if (chooser.chosen.empty()) return {std::nullopt, std::move(chooser.refusals)};
  return {with_chains(graph, std::move(chooser.chosen), policy.target), std::move(chooser.refusals)};
}

}  // namespace tfc::ir
