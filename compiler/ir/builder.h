#pragma once

#include <map>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/node_table.h"

namespace tfc::ir {

/// Adds nodes to a graph. As it goes it folds constants, merges equal nodes, and hoists pure nodes out of the loops and
/// thread bodies that they do not depend on. Nodes get the source location of the current CallSite.
class Builder {
 public:
  struct Options {
    /// Keeps every float value a node of its own. A trace needs that: a gradient may be asked for any of them, and it
    /// would be wrong for one that was merged with its equal.
    bool keep_floats = false;
  };

  explicit Builder(Graph& graph) : graph_(graph) {}
  Builder(Graph& graph, Options options) : graph_(graph), options_(options) {}

  Graph& graph() const { return graph_; }
  const Type& type(Value v) const { return graph_.type(v); }
  const Sizes& shape(Value v) const { return graph_.shape(v); }
  DType dtype(Value v) const { return graph_.dtype(v); }

  std::vector<Type> types(const Values& values) const { return graph_.types(values); }
  /// Whether the value must stay a node of its own.
  bool keeps(Value v) const { return options_.keep_floats && is_inexact(dtype(v)); }

  /// The profiling region that new nodes belong to.
  int label = -1;
  /// The Node::origin of new nodes: that of the node which is being copied. With -1, each new node gets its own.
  int origin = -1;

  /// Adds a node with one result or none. The returned value equals the node's, but may be a simpler or earlier node.
  Value add(Node node);
  /// Adds a node with results of these types, and returns the results.
  Values add(Node node, const std::vector<Type>& results);

  // Regions. The op that owns one is added after it is closed.

  RegionId open(Region::Kind kind);
  /// Makes a closed child of the current region current again, to add nodes at its end. Reopening a region that is
  /// still open is safe only for ops that are never merged: a merge could pick a node of a region within it, which is
  /// out of scope there. Use `outside` for those.
  void reopen(RegionId region);
  RegionId close(Values results);
  /// Closes regions until `depth` are open, as after an exception.
  void unwind(size_t depth) { open_.resize(depth); }
  size_t depth() const { return open_.size(); }
  /// Runs `body` with only the outermost `depth` regions open. What it adds comes before the others.
  void outside(size_t depth, FunctionRef<void()> body);
  /// How many regions are open while this open one is the current one.
  size_t depth_of(RegionId region) const;
  RegionId current() const { return open_.back(); }
  bool is_open(RegionId region) const;
  /// Whether the current region, or one around it, is of this kind.
  bool is_inside(Region::Kind kind) const;
  /// Whether the current region runs once on the host, and not for each thread or member.
  bool is_on_host() const { return !is_inside(Region::Kind::thread) && !is_inside(Region::Kind::member); }
  Value param(Type type) { return param(current(), std::move(type)); }
  Value param(RegionId region, Type type);

  Values cond(Value condition, FunctionRef<Values()> then, FunctionRef<Values()> otherwise);
  void when(Value condition, FunctionRef<void()> then);
  /// `body` takes the round and the carries, and gives the next carries.
  Values repeat(Value count, const Values& initial, FunctionRef<Values(Value, const Values&)> body, int unroll = 0);
  /// A loop that may end early: `body` gives whether to go on, and then the next carries.
  Values loop(Value limit, Value go, const Values& initial, FunctionRef<Values(Value, const Values&)> body,
              int unroll = 0);

  // Scalars and elementwise ops.

  Value constant(DType dtype, Bits bits);
  Value integer(DType dtype, int64_t value) { return constant(dtype, convert(i64, dtype, value)); }
  Value real(DType dtype, double value) { return constant(dtype, from_double(dtype, value)); }
  Value truth(bool value) { return constant(bool_, value); }
  Value apply(Op op, Values args);
  Value apply(Op op, Value a) { return apply(op, Values{a}); }
  Value apply(Op op, Value a, Value b) { return apply(op, Values{a, b}); }
  Value select(Value condition, Value a, Value b) { return apply(Op::select, {condition, a, b}); }
  Value cast(Value x, DType to);
  Value bitcast(Value x, DType to);

  // Tensors. These trust their sizes: the DSL checks them.

  Size new_symbol(Range range, int64_t typical);
  Value size(const Size& size);
  static constexpr int64_t heaviest_unnamed_size = 64;
  /// An integer scalar as a size. It gets a symbol if it comes from data, or if its Size::weight is above that limit.
  Size read_size(Value x, Range range, int64_t typical);
  /// The symbol for an `i64` scalar.
  Size name_size(Value x, Range range, int64_t typical);
  /// Each element's position along `axis`.
  Value iota(const Sizes& shape, int axis, DType dtype = i64);
  Value full(const Type& type, double value) { return broadcast(real(type.dtype, value), type.shape); }
  Value reshape(Value x, Sizes shape);
  Value transpose(Value x, const std::vector<int64_t>& order);
  Value move_axis(Value x, int from, int to);
  /// Adds a new axis of this size.
  Value expand(Value x, int axis, const Size& size);
  /// Adds leading axes as needed.
  Value broadcast(Value x, const Sizes& shape);
  /// The elements of `source` that the view names, as a reshape if that will do.
  Value strided(Value source, const AffineView& view);
  /// Applies the view op `view` to `x`, which has the shape of that op's own operand.
  Value same_view(const Node& view, Value x);
  Value slice(Value x, int axis, const Size& start, const Size& count, int64_t step = 1);
  Value pad(Value x, Value fill, int axis, const Size& start, const Size& total, int64_t step = 1);
  Value concat(const Values& parts, int axis);
  Value gather(Value x, const Values& indices, Value mask, Bounds bounds, int64_t check = -1);
  Value scatter(Value x, Value updates, const Values& indices, Value mask, Atomic how, bool unique, Bounds bounds,
                int64_t check = -1);
  void put(Value buffer, Value updates, const Values& indices, Value mask, Atomic how, Sharing sharing, Bounds bounds,
           int64_t check = -1);
  /// Sets the whole buffer.
  void put(Value buffer, Value x);
  /// Along the last axis, in x's own dtype.
  Value reduce(Op op, Value x);
  Value scan(Op op, Value x);
  /// Joins the chosen axes into one, after the others.
  Value axes_to_last(Value x, const std::vector<bool>& chosen);
  /// Sums the axes that `shape` lacks or has as 1: the reverse of a broadcast.
  Value sum_to(Value x, const Sizes& shape);
  Value contract(Value a, Value b, bool allow_tf32 = false);
  /// Adds an entry to Graph::checks, located at the current call site, and returns its index.
  int64_t new_check(std::string message);

 private:
  Value append(Node&& node, const std::vector<Type>& results);
  RegionId home_of(const Node& node) const;

  Graph& graph_;
  Options options_{};
  std::vector<RegionId> open_{0};
  NodeTable known_;
  /// The symbols that a read_size defines for each value. It covers the graph's first `symbols_seen_` symbols.
  std::multimap<Value, int> symbols_by_value_;
  int symbols_seen_ = 0;
};

/// A simpler value that equals `node`, or no_value. It may also put the node itself into a canonical form.
Value fold(Builder& builder, Node& node);

/// The shape of an elementwise op on these: that of the first that is no scalar.
const Sizes& common_shape(const Graph& graph, std::span<const Value> values);

}  // namespace tfc::ir
