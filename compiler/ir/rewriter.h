#pragma once

#include <memory_resource>
#include <optional>
#include <unordered_map>

#include "compiler/ir/builder.h"

namespace tfc::ir {

/// Copies nodes through a Builder, into another graph or further down their own. A pass overrides `rewrite`.
class Rewriter {
 public:
  Rewriter(const Graph& source, Builder& builder) : source_(source), b_(builder) {}
  Rewriter(const Rewriter& other)
      : source_(other.source_), b_(other.b_), values_(other.values_, &memory_), symbols_(other.symbols_) {}
  virtual ~Rewriter() = default;

  /// What has replaced a value of the source. Within one graph, a value that was not copied stands for itself.
  Value operator()(Value old) const;
  Values operator()(const Values& old) const;
  Size operator()(const Size& old) const;
  Sizes operator()(const Sizes& old) const;
  Type operator()(const Type& old) const { return {old.dtype, (*this)(old.shape), old.kind}; }

  void bind(Value old, Value replacement) { values_[old] = replacement; }
  void bind(const Values& old, const Values& replacements);
  void bind_symbol(int old, Size replacement) { symbols_[old] = std::move(replacement); }

  /// Copies a region's nodes into the current one, and gives its results.
  Values inline_region(const Region& region, const Values& params);
  /// Copies the whole source into the builder's empty graph.
  void rewrite_graph();

 protected:
  /// Binds the op's value or results. It is not called for `result` nodes.
  virtual void rewrite(Value old) { copy(old); }
  void copy(Value old);
  RegionId copy_region(RegionId old);
  /// The node with its operands and sizes replaced, but not its regions.
  Node translate(Value old) const;
  /// A new symbol in the place of one that a cond defines.
  Size renew_symbol(const Size& old);
  /// Replaces a symbol that a cond defines, where the cond is not copied and its results are bound to other values.
  void bind_to_result(const Size& old);
  /// The values' types with their sizes replaced.
  std::vector<Type> translate_types(const Values& old) const;

  const Graph& source_;
  Builder& b_;

 private:
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<Value, Value> values_{&memory_};
  std::unordered_map<int, Size> symbols_;
};

/// A graph without nodes that has the other's symbols, checks, texts and rules.
Graph with_tables_of(const Graph& graph);

/// The graph as a pass rewrites it. `Pass` is a Rewriter whose constructor takes `arguments` after the builder.
template <class Pass, class... Arguments>
Graph rewritten(const Graph& graph, Arguments&&... arguments) {
  Graph result = with_tables_of(graph);
  Builder builder(result);
  Pass(graph, builder, std::forward<Arguments>(arguments)...).rewrite_graph();
  return result;
}

/// The same, or nothing if the pass has left its member `has_changed` false.
template <class Pass, class... Arguments>
std::optional<Graph> rewritten_if_changed(const Graph& graph, Arguments&&... arguments) {
  Graph result = with_tables_of(graph);
  Builder builder(result);
  Pass pass(graph, builder, std::forward<Arguments>(arguments)...);
  pass.rewrite_graph();
  if (!pass.has_changed) return std::nullopt;
  return result;
}

}  // namespace tfc::ir
