// The Builder's shorthands for ops on whole tensors.

#include <algorithm>
#include <numeric>

#include "compiler/ir/builder.h"

namespace tfc::ir {
namespace {

/// A slice or pad that leaves all axes but one as they are.
Node window(Op op, Type type, Values args, int axis, const Size& start, const Size& extent, int64_t step) {
  const int rank = type.rank();
  Node node{op, std::move(type), std::move(args), std::vector<int64_t>(rank, 1), Sizes(rank, 0)};
  node.type.shape[axis] = extent;
  node.sizes[axis] = start;
  node.ints[axis] = step;
  return node;
}

}  // namespace

Size Builder::new_symbol(Range range, int64_t typical) {
  graph_.symbols.push_back({Size::symbol(static_cast<int>(graph_.symbols.size()), range), no_value, typical});
  return graph_.symbols.back().size;
}

Value Builder::size(const Size& size) {
  return size.is_constant() ? integer(i64, size.constant()) : add({.op = Op::size, .type = {i64}, .sizes = {size}});
}

Size Builder::read_size(Value x, Range range, int64_t typical) {
  x = cast(x, i64);
  const auto known = graph_.as_size(x);
  return known && known->weight() <= heaviest_unnamed_size ? *known : name_size(x, range, typical);
}

Size Builder::name_size(Value x, Range range, int64_t typical) {
  // Catch up with the symbols that were made since the last call.
  for (; symbols_seen_ < std::ssize(graph_.symbols); ++symbols_seen_) {
    const Value definition = graph_.symbols[symbols_seen_].definition;
    if (definition != no_value && graph_[definition].op == Op::read_size)
      symbols_by_value_.emplace(graph_[definition].args[0], symbols_seen_);
  }
  // Reuse a symbol for `x` that is still in scope.
  for (auto [entry, end] = symbols_by_value_.equal_range(x); entry != end; ++entry) {
    const Symbol& symbol = graph_.symbols[entry->second];
    if (is_open(graph_[symbol.definition].parent)) return symbol.size;
  }
  Size symbol = new_symbol(range, typical);
  add({.op = Op::read_size, .args = {x}, .sizes = {symbol}}, {});
  return symbol;
}

Value Builder::iota(const Sizes& shape, int axis, DType dtype) {
  Sizes along(shape.size(), 1);
  along[axis] = shape[axis];
  return broadcast(reshape(cast(add({.op = Op::iota, .type = {i64, {shape[axis]}}}), dtype), along), shape);
}

Value Builder::reshape(Value x, Sizes to) {
  return to == shape(x) ? x : add({.op = Op::reshape, .type = {dtype(x), std::move(to)}, .args = {x}});
}

Value Builder::transpose(Value x, const std::vector<int64_t>& order) {
  if (std::is_sorted(order.begin(), order.end())) return x;
  Sizes to;
  for (int64_t axis : order) to.push_back(shape(x)[axis]);
  return add({.op = Op::transpose, .type = {dtype(x), std::move(to)}, .args = {x}, .ints = order});
}

Value Builder::move_axis(Value x, int from, int to) {
  std::vector<int64_t> order(graph_.rank(x));
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Value Builder::expand(Value x, int axis, const Size& size) {
  Sizes to = shape(x);
  to.insert(to.begin() + axis, 1);
  if (graph_.rank(x) > 0) x = reshape(x, to);
  to[axis] = size;
  return broadcast(x, to);
}

Value Builder::broadcast(Value x, const Sizes& to) {
  if (graph_.rank(x) > 0) x = reshape(x, joined(Sizes(to.size() - shape(x).size(), 1), shape(x)));
  return to == shape(x) ? x : add({.op = Op::broadcast, .type = {dtype(x), to}, .args = {x}});
}

Value Builder::strided(Value source, const AffineView& view) {
  if (graph_.rank(source) == 0) return source;
  const AffineView runs = view.coalesced();
  const bool is_in_order =
      runs.strides.size() <= 1 && std::ranges::count(runs.strides, Size(1)) == std::ssize(runs.strides);
  if (is_in_order && view.offset == 0 && product(view.shape) == type(source).numel())
    return reshape(source, view.shape);
  return add({.op = Op::strided,
              .type = {dtype(source), view.shape},
              .args = {source},
              .sizes = joined(view.strides, {view.offset})});
}

Value Builder::same_view(const Node& view, Value x) {
  return add({view.op, {dtype(x), view.type.shape}, {x}, view.ints, view.sizes});
}

Value Builder::slice(Value x, int axis, const Size& start, const Size& count, int64_t step) {
  if (start == 0 && step == 1 && count == shape(x)[axis]) return x;
  return add(window(Op::slice, type(x), {x}, axis, start, count, step));
}

Value Builder::pad(Value x, Value fill, int axis, const Size& start, const Size& total, int64_t step) {
  if (start == 0 && step == 1 && total == shape(x)[axis]) return x;
  return add(window(Op::pad, type(x), {x, fill}, axis, start, total, step));
}

Value Builder::concat(const Values& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  Type whole = type(parts[0]);
  whole.shape[axis] = 0;
  for (Value part : parts) whole.shape[axis] = whole.shape[axis] + shape(part)[axis];
  return add({.op = Op::concat, .type = std::move(whole), .args = parts, .ints = {axis}});
}

Value Builder::gather(Value x, const Values& indices, Value mask, Bounds bounds, int64_t check) {
  const Values args = joined({x, mask}, indices);
  Sizes to = joined(common_shape(graph_, std::span(args).subspan(1)), tail(shape(x), indices.size()));
  return add({Op::gather, {dtype(x), std::move(to)}, args, {static_cast<int64_t>(bounds), check}});
}

Value Builder::scatter(Value x, Value updates, const Values& indices, Value mask, Atomic how, bool unique,
                       Bounds bounds, int64_t check) {
  return add({Op::scatter,
              type(x),
              joined({x, updates, mask}, indices),
              {static_cast<int64_t>(bounds), check, static_cast<int64_t>(how), unique}});
}

void Builder::put(Value buffer, Value updates, const Values& indices, Value mask, Atomic how, Sharing sharing,
                  Bounds bounds, int64_t check) {
  add({Op::put,
       Type::nothing(),
       joined({buffer, updates, mask}, indices),
       {static_cast<int64_t>(bounds), check, static_cast<int64_t>(how), static_cast<int64_t>(sharing)}});
}

void Builder::put(Value buffer, Value x) {
  put(buffer, x, {}, truth(true), Atomic::exchange, Sharing::none, Bounds::trusted);
}

Value Builder::reduce(Op op, Value x) {
  const Value identity = constant(dtype(x), identity_of(op, dtype(x)));
  return add({.op = Op::reduce, .args = {x, identity}, .ints = {static_cast<int64_t>(op)}},
             {{dtype(x), head(shape(x), shape(x).size() - 1)}})[0];
}

Value Builder::scan(Op op, Value x) {
  const Value identity = constant(dtype(x), identity_of(op, dtype(x)));
  return add({.op = Op::scan, .args = {x, identity}, .ints = {static_cast<int64_t>(op)}}, {type(x)})[0];
}

Value Builder::axes_to_last(Value x, const std::vector<bool>& chosen) {
  std::vector<int64_t> kept, moved;
  Sizes to;
  Size count = 1;
  for (int axis = 0; axis < graph_.rank(x); ++axis) {
    if (chosen[axis]) {
      moved.push_back(axis);
      count = count * shape(x)[axis];
    } else {
      kept.push_back(axis);
      to.push_back(shape(x)[axis]);
    }
  }
  return reshape(transpose(x, joined(kept, moved)), joined(to, {count}));
}

Value Builder::sum_to(Value x, const Sizes& to) {
  const Sizes aligned = joined(Sizes(shape(x).size() - to.size(), 1), to);
  std::vector<bool> summed;
  for (size_t axis = 0; axis < aligned.size(); ++axis) summed.push_back(aligned[axis] == 1 && shape(x)[axis] != 1);
  if (std::ranges::find(summed, true) == summed.end()) return reshape(x, to);
  const Value total = reduce(Op::add, cast(axes_to_last(x, summed), accumulator_of(dtype(x))));
  return reshape(cast(total, dtype(x)), to);
}

Value Builder::contract(Value a, Value b, bool allow_tf32) {
  Type product = type(a);
  product.shape.back() = shape(b).back();
  return add({.op = Op::contract, .type = std::move(product), .args = {a, b}, .ints = {allow_tf32}});
}

int64_t Builder::new_check(std::string message) {
  graph_.checks.push_back({std::move(message), CallSite::current()});
  return static_cast<int64_t>(graph_.checks.size()) - 1;
}

}  // namespace tfc::ir
