// A function is traced into a region that belongs to no op. Each call then copies that region, with other values in the
// place of its parameters and of what it captured.

#include <algorithm>
#include <set>
#include <unordered_set>

#include "compiler/ir/rewriter.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/transforms.h"

namespace tfc {
namespace {

using namespace detail;

/// What a region uses from outside.
class RegionCaptures {
 public:
  RegionCaptures(const ir::Graph& graph, ir::RegionId region) : graph_(graph) {
    visit(region);
    for (const Value v : used_) {
      if (inside_.contains(graph[v].parent) || graph[v].op == Op::constant) continue;
      Values& list = graph[v].op == Op::size ? sizes : tensors;
      list.push_back(v);
      note_symbols(v);
    }
    for (const int id : symbols_) {
      const ir::Symbol& symbol = graph.symbols[id];
      if (symbol.definition != ir::no_value && !inside_.contains(graph[symbol.definition].parent))
        lengths.push_back(id);
    }
  }

  Values tensors;
  Values sizes;
  /// The symbols that come from data. A copy of the loop or branch around them has others in their place.
  std::vector<int> lengths;

 private:
  void visit(ir::RegionId id) {
    const ir::Region& region = graph_.regions[id];
    inside_.insert(id);
    used_.insert(region.results.begin(), region.results.end());
    for (const Value v : ir::joined(region.params, region.nodes)) {
      used_.insert(graph_[v].args.begin(), graph_[v].args.end());
      note_symbols(v);
      for (const ir::RegionId inner : graph_[v].regions) visit(inner);
    }
  }

  void note_symbols(Value v) {
    for (const Size& size : ir::joined(graph_[v].type.shape, graph_[v].sizes))
      size.any_symbol([&](int id) {
        symbols_.insert(id);
        return false;
      });
  }

  const ir::Graph& graph_;
  std::unordered_set<ir::RegionId> inside_;
  std::set<Value> used_;
  std::set<int> symbols_;
};

}  // namespace

TracedFunction trace_function(FlatFunction f, const Tensors& examples, Location where) {
  const CallingSite site(where);
  Trace& trace = Trace::required("trace_function");
  ir::Builder& b = trace.builder();
  const std::vector<ir::Type> types = b.types(settled_values(examples));
  const auto body = [&] {
    Tensors arguments;
    for (const ir::Type& type : types) arguments.push_back(wrap(b.param(type)));
    return settled_values(site.call(f, arguments));
  };
  const auto [region, assigned] = trace.scopes().function(body, [] { return Tensor(0); });
  if (!assigned.empty()) fail("this function is called any number of times, so it cannot assign an outer variable");

  const RegionCaptures outside(b.graph(), region);
  Tensors captures = wrap(outside.tensors);
  // A length travels as the shape of a tensor without elements, which `vmap` leaves alone.
  for (const int id : outside.lengths) captures.push_back(wrap(b.full({u8, {b.graph().symbols[id].size, 0}}, 0)));

  const auto call = [region, tensors = outside.tensors, sizes = outside.sizes, lengths = outside.lengths](
                        const Tensors& captured, const Tensors& arguments) {
    ir::Builder& now = builder();
    const Values given = values_of(captured);
    ir::Rewriter copier(now.graph(), now);
    copier.bind(tensors, given);
    for (size_t i = 0; i < lengths.size(); ++i) copier.bind_symbol(lengths[i], now.shape(given[tensors.size() + i])[0]);
    for (const Value v : sizes) copier.bind(v, now.size(copier(now.graph()[v].sizes[0])));
    return wrap(copier.inline_region(now.graph().regions[region], values_of(arguments)));
  };
  return {captures, call};
}

}  // namespace tfc
