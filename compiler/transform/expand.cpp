#include "compiler/transform/expand.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_set>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/batch.h"
#include "compiler/transform/ranges.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/threads/in_place.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// A thread that reads a concat tests each of its parts, so a longer concat becomes a tree.
constexpr size_t most_parts = 8;
/// A foreach of up to this many members is expanded. An optimizer's update of each member can then join the kernel
/// that makes its gradient.
constexpr int64_t most_expanded_members = 4;

/// Whether a tabulate is one thread's code for each element. As ops on whole tensors, control flow would become masks,
/// and a long body would be cut into many kernels. So would one that computes the entries of a matrix one by one and
/// stacks them, since each thread of the stack's kernel would need the work of all.
bool runs_per_thread(const Graph& graph, Value op) {
  constexpr int64_t longest_fused = 300, fewest_entries = 4, least_work_per_entry = 2;
  bool has_control_flow = false, is_all_small = true;
  int64_t length = 0, stacked = 0;
  graph.for_each_inner(op, [&](Value v) {
    has_control_flow |= graph[v].op == Op::cond || graph[v].op == Op::loop;
    is_all_small &= has_at_most(graph.type(v), most_thread_elements);
    if (is_elementwise(graph[v].op) || graph[v].op == Op::scatter) length += graph.typical(graph.type(v).numel());
    if (graph[v].op == Op::concat) stacked = std::max<int64_t>(stacked, std::ssize(graph[v].args));
  });
  const bool stacks_shared_work = stacked >= fewest_entries && length > least_work_per_entry * stacked;
  const auto fits_registers = [&](Value v) { return has_at_most(graph.type(v), most_thread_elements); };
  const bool gains = has_control_flow || (is_all_small && (length > longest_fused || stacks_shared_work));
  const Region& body = graph.region_of(op);
  return gains && fits_one_thread(graph, body) && std::ranges::all_of(body.results, fits_registers);
}

/// Whether one kernel can run a foreach for all its members. Its body must work element by element, apart from
/// reductions of whole members to its scalar results.
bool runs_as_one_kernel(const Graph& graph, Value op) {
  const Region& body = graph.region_of(op);
  const Sizes member{graph[op].sizes[0]};
  std::unordered_set<Value> after_reduction;
  for (Value v : body.nodes) {
    const Node& node = graph[v];
    const auto any_operand = [&](FunctionRef<bool(Value)> test) { return std::ranges::any_of(node.args, test); };
    const auto is_member = [&](Value x) { return graph.shape(x) == member; };
    const bool follows_reduction = any_operand([&](Value x) { return after_reduction.contains(x); });
    if (follows_reduction || node.op == Op::reduce) after_reduction.insert(v);
    if (node.op == Op::reduce) {
      if (follows_reduction || !is_member(node.args[0]) || FoldOp(node).is_ranged()) return false;
    } else if (is_member(v)) {
      if (follows_reduction ||
          (!is_elementwise(node.op) && node.op != Op::guard && node.op != Op::broadcast && node.op != Op::iota))
        return false;
    } else {
      const bool is_plain = is_elementwise(node.op) || node.op == Op::gather || node.op == Op::size ||
                            node.op == Op::result || node.op == Op::constant || node.op == Op::guard;
      if (!is_plain || node.type.rank() > 0 || any_operand(is_member)) return false;
    }
  }
  return true;
}

class Expander final : public Rewriter {
 public:
  Expander(const Graph& source, Builder& builder) : Rewriter(source, builder), graph_(builder.graph()) {}

  bool has_expanded_regions = false;

 private:
  void rewrite(Value old) override {
    const Node& original = source_[old];
    if (is_copying_) return copy(old);
    switch (original.op) {
      case Op::tabulate:
        if (runs_per_thread(source_, old) && !is_in_thread()) return copy(old);
        return bind(source_.results(old),
                    expand_tabulate(b_, graph_.regions[with_region(old).regions[0]], (*this)(original.sizes)));
      case Op::foreach:
        if (ForeachOp(original).members() > most_expanded_members && !is_in_thread() &&
            runs_as_one_kernel(source_, old)) {
          member_counts_[source_.region_of(old).params.back()] = ForeachOp(original).members();
          return copy(old);
        }
        return bind(source_.results(old), expand_foreach(b_, with_region(old)));
      case Op::contract:
        if (is_in_thread()) return bind(old, as_reduction((*this)(original.args[0]), (*this)(original.args[1])));
        return bind(old,
                    product((*this)(original.args[0]), (*this)(original.args[1]), ContractOp(original).allows_tf32()));
      case Op::scan:
        if (!is_in_thread() && scan_along_stored_axis(old)) return;
        return copy(old);
      case Op::segment_ids:
        if (is_in_thread()) return bind(old, counted_segment_ids(translate(old)));
        return copy(old);
      case Op::guard:
        if (graph_.constant((*this)(GuardOp(original).failed())) == normalize(i32, -1))
          return bind(old, (*this)(original.args[0]));
        return copy(old);
      case Op::pow: return bind(old, power(translate(old)));
      case Op::sigmoid: return bind(old, sigmoid((*this)(original.args[0])));
      case Op::gather: return bind(old, b_.add(without_needless_check(old)));
      case Op::concat: return bind(old, concat((*this)(original.args), axis_of(original)));
      case Op::reduce:
        if (const Value only = of_one_element(old); only != no_value) return bind(Graph::result(old, 0), only);
        if (const Value total = without_padding(old); total != no_value) return bind(Graph::result(old, 0), total);
        if (const Value ranged = as_ranged_reduction(b_, translate(old)); ranged != no_value)
          return bind(Graph::result(old, 0), ranged);
        return copy(old);
      default: copy(old);
    }
  }

  bool is_in_thread() const { return b_.is_inside(Region::Kind::thread); }

  /// The node with a copy of its region as it was. What becomes of that is expanded in the next round.
  Node with_region(Value old) {
    has_expanded_regions = true;
    Node node = translate(old);
    is_copying_ = true;
    node.regions = {copy_region(source_[old].regions[0])};
    is_copying_ = false;
    return node;
  }

  /// Whether its last axis is likely not the one that is innermost in memory.
  bool comes_transposed(Value v, int depth = 0) const {
    const Node& node = source_[source_.producer(v)];
    if (node.op == Op::transpose) return axis_order(node).back() + 1 != node.type.rank();
    if (node.op == Op::strided) return true;
    constexpr int deepest = 6;
    return depth < deepest && std::ranges::any_of(node.args, [&](Value x) { return comes_transposed(x, depth + 1); });
  }

  /// The transpose that soon moves the last axis of a scan's results elsewhere, after flips and elementwise work.
  const Node* transpose_after(Value scan) const {
    constexpr Value farthest = 64;
    std::unordered_set<Value> followers{scan};
    for (Value v = scan + 1; v < std::min(scan + farthest, source_.size()); ++v) {
      const Node& user = source_[v];
      if (std::ranges::none_of(user.args, [&](Value x) { return followers.contains(x); })) continue;
      if (user.op == Op::transpose && axis_order(user).back() + 1 != user.type.rank()) return &user;
      if (user.op == Op::result || user.op == Op::slice || is_elementwise(user.op)) followers.insert(v);
    }
    return nullptr;
  }

  /// `cumsum(x, axis=0)` is traced as transpose, scan and transpose back. This makes the scan run along the original
  /// axis instead, so that it stores its result in the order of memory. Returns whether it did.
  bool scan_along_stored_axis(Value old) {
    const Node& scan = source_[old];
    const Node* back = scan.ints.size() == 1 && comes_transposed(old) ? transpose_after(old) : nullptr;
    if (!back || back->type.rank() != source_.rank(scan.args[0])) return false;
    const std::vector<int64_t> forth = inverse_order(*back);
    Node node = translate(old);
    for (int i = 0; i < scan.results; ++i) node.args[i] = b_.transpose(node.args[i], axis_order(*back));
    node.ints.push_back(forth.back());
    for (RegionId region : scan.regions) node.regions.push_back(copy_region(region));
    const std::vector<Type> types = b_.types(head(node.args, scan.results));
    Values results = b_.add(std::move(node), types);
    for (Value& result : results) result = b_.transpose(result, forth);
    bind(source_.results(old), results);
    return true;
  }

  /// The sum of a row that is padded with zeros, as the gradient of a slice is, need not go through them.
  Value without_padding(Value reduce) {
    const Node& node = source_[reduce];
    if (FoldOp(node).combiner() != Op::add || FoldOp(node).is_ranged() ||
        source_.constant(FoldOp(node).identity()) != Bits{0})
      return no_value;
    Values steps;  // Ops that keep a zero, the outermost first.
    Value x = (*this)(node.args[0]);
    for (; graph_[x].op == Op::neg || graph_[x].op == Op::cast; x = graph_[x].args[0]) steps.push_back(x);
    const Node pad = graph_[x];
    if (pad.op != Op::pad || graph_.constant(WindowOp(pad).fill()) != Bits{0} || pad.ints.back() != 1) return no_value;
    Sizes rows = pad.type.shape;
    rows.back() = graph_.shape(pad.args[0]).back();
    const bool is_whole =
        proves_at_most(0, pad.sizes.back()) && proves_at_most(pad.sizes.back() + rows.back(), pad.type.shape.back());
    if (!is_whole || rows != graph_.shape(pad.args[0]) || rows == pad.type.shape) return no_value;
    for (size_t axis = 0; axis + 1 < rows.size(); ++axis)
      if (WindowOp(pad).start(axis) != 0 || WindowOp(pad).step(axis) != 1) return no_value;
    x = pad.args[0];
    for (size_t i = steps.size(); i-- > 0;)
      x = graph_[steps[i]].op == Op::neg ? b_.apply(Op::neg, x) : b_.cast(x, graph_.dtype(steps[i]));
    return b_.reduce(Op::add, x);
  }

  /// A reduction over an axis of 1 is elementwise, and so can join the kernel that makes its operand.
  Value of_one_element(Value reduce) {
    const Node& node = source_[reduce];
    const Value x = (*this)(node.args[0]);
    if (!node.regions.empty() || FoldOp(node).is_ranged() || b_.shape(x).back() != 1) return no_value;
    return b_.apply(FoldOp(node).combiner(), (*this)(FoldOp(node).identity()),
                    b_.reshape(x, head(b_.shape(x), b_.shape(x).size() - 1)));
  }

  /// Whether an index is the number of a foreach's member, perhaps plus a constant, and always below `extent`.
  bool is_member_within(Value index, const Size& extent) const {
    int64_t offset = 0;
    if (source_[index].op == Op::add) {
      offset = static_cast<int64_t>(source_.constant(source_[index].args[1]).value_or(-1));
      index = source_[index].args[0];
    }
    const auto found = member_counts_.find(index);
    return found != member_counts_.end() && offset >= 0 && offset <= extent.range().min - found->second;
  }

  /// The gather, with no bounds check if all its indices are known to be in range.
  Node without_needless_check(Value old) {
    Node gather = translate(old);
    for (size_t axis = 0; axis + 2 < gather.args.size(); ++axis) {
      const auto index = graph_.as_size(gather.args[axis + 2]);
      const Size& extent = graph_.shape(gather.args[0])[axis];
      if (!(index && proves_within(*index, extent)) && !is_member_within(source_[old].args[axis + 2], extent))
        return gather;
    }
    gather.ints = {static_cast<int64_t>(Bounds::drop), -1};
    return gather;
  }

  /// Common exponents have short forms, which round otherwise than `pow`. So they are chosen here, and not in a kernel,
  /// where only some evaluations of a power may know its exponent.
  Value power(const Node& pow) {
    const DType dtype = pow.type.dtype, wide = accumulator_of(dtype);
    const double exponent = to_double(dtype, graph_.constant(pow.args[1]).value_or(0));
    const bool has_short_form = exponent == 0.5 || exponent == 3 || exponent == 4;
    if (!has_short_form || b_.type(pow.args[0]) != pow.type) return b_.add(pow);
    const Value x = b_.cast(pow.args[0], wide);
    if (exponent == 0.5) {
      // Unlike sqrt, pow takes -0 to 0 and -inf to inf.
      const Value is_lowest = b_.apply(Op::eq, x, b_.real(wide, -INFINITY));
      return b_.cast(b_.apply(Op::abs, b_.select(is_lowest, x, b_.apply(Op::sqrt, x))), dtype);
    }
    const Value square = b_.apply(Op::mul, x, x);
    return b_.cast(b_.apply(Op::mul, square, exponent == 3 ? x : square), dtype);
  }

  /// Inside a thread there are few offsets, so each position counts those that are not above it.
  Value counted_segment_ids(const Node& ids) {
    const Sizes pairs{ids.type.shape[0], b_.shape(ids.args[0])[0]};
    const Value has_passed = b_.apply(Op::le, b_.broadcast(ids.args[0], pairs), b_.iota(pairs, 0));
    return b_.apply(Op::sub, b_.reduce(Op::add, b_.cast(has_passed, i64)), b_.size(1));
  }

  Value sigmoid(Value x) {
    const Value one = b_.real(b_.dtype(x), 1);
    return b_.apply(Op::div, one, b_.apply(Op::add, b_.apply(Op::exp, b_.apply(Op::neg, x)), one));
  }

  Value as_reduction(Value a, Value b) {
    const DType dtype = b_.dtype(a), wide = accumulator_of(dtype);
    const int rank = graph_.rank(a);
    const Value rows = b_.expand(b_.cast(a, wide), rank - 1, b_.shape(b).back());
    const Value columns =
        b_.expand(b_.move_axis(b_.cast(b, wide), rank - 1, rank - 2), rank - 2, b_.shape(a)[rank - 2]);
    return b_.cast(b_.reduce(Op::add, b_.apply(Op::mul, rows, columns)), dtype);
  }

  Value product(Value a, Value b, bool allow_tf32) {
    const int rank = graph_.rank(a);
    const Size depth = b_.shape(a).back();
    constexpr int64_t longest_short_axis = 4;
    const auto is_short = [](const Size& size) { return size.range().max <= longest_short_axis; };
    const Size rows = b_.shape(a)[rank - 2], columns = b_.shape(b).back();
    const bool has_vector = rows == 1 || columns == 1;
    if (has_vector || is_short(depth) || (is_short(rows) && is_short(columns))) return as_reduction(a, b);
    return b_.contract(a, b, allow_tf32);
  }

  Value concat(Values parts, int axis) {
    if (const Value window = as_window(parts, axis); window != no_value) return window;
    while (parts.size() > most_parts) {
      Values fewer;
      for (size_t i = 0; i < parts.size(); i += most_parts)
        fewer.push_back(b_.concat(part(parts, i, std::min(most_parts, parts.size() - i)), axis));
      parts = std::move(fewer);
    }
    return b_.concat(parts, axis);
  }

  /// A stack of equally spaced views of one tensor, such as `stack(x[0:4], x[1:5], x[2:6])`, is one strided view.
  Value as_window(const Values& parts, int axis) {
    if (parts.size() < 2 || b_.shape(parts[0])[axis] != 1) return no_value;
    // Stop at a transpose, so that a transposed image stays a value of its own: a convolution wants it stored.
    const auto chain_of = [&](Value part) { return view_chain(graph_, part, Op::transpose); };
    auto [source, window] = chain_of(parts[0]);
    const Size distance = chain_of(parts[1]).view.offset - window.offset;
    for (size_t i = 1; i < parts.size(); ++i) {
      const auto [other, view] = chain_of(parts[i]);
      if (other != source || view.offset != window.offset + distance * static_cast<int64_t>(i)) return no_value;
      for (size_t a = 0; a < view.shape.size(); ++a)
        if (view.shape[a] != window.shape[a] || (view.shape[a] != 1 && view.strides[a] != window.strides[a]))
          return no_value;
    }
    window.shape[axis] = std::ssize(parts);
    window.strides[axis] = distance;
    return b_.add({.op = Op::strided,
                   .type = {b_.dtype(source), window.shape},
                   .args = {source},
                   .sizes = joined(window.strides, {window.offset})});
  }

  Graph& graph_;
  bool is_copying_ = false;
  std::map<Value, int64_t> member_counts_;  ///< By the parameter that numbers the members.
};

}  // namespace

Graph expand(const Graph& graph) {
  Graph expanded = with_tables_of(graph);
  Builder builder(expanded);
  Expander expander(graph, builder);
  expander.rewrite_graph();
  return expander.has_expanded_regions ? expand(simplify(expanded)) : expanded;
}

}  // namespace tfc::compiler
