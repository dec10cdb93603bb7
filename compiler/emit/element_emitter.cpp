#include "compiler/emit/element_emitter.h"

#include <algorithm>

#include "compiler/cluster/integer_structure.h"
#include "compiler/ir/op_views.h"
#include "runtime/support/fail.h"
#include "runtime/support/scoped_change.h"

namespace tfc::compiler {

using namespace ir;

ElementEmitter::ElementEmitter(const Context& shared, int group_size, const Values& own)
    : KernelWriter(shared.graph, shared.target, group_size), context(shared), own_(own.begin(), own.end()) {}

ElementEmitter::Frame ElementEmitter::frame_of(Value v) const {
  const auto found = frames_.find(graph[v].parent);
  return found == frames_.end() ? Frame{} : found->second;
}

void ElementEmitter::hoisted(Value v, const Size& index, FunctionRef<void()> body) {
  b.outside(std::max({frame_of(v).depth, depth_of(index), b.is_open(floor_) ? b.depth_of(floor_) : 1}), body);
}

void ElementEmitter::provide(Value v, const Size& given, Value value) {
  // A point that is known to lie outside has the index of one inside, whose value it must not replace.
  if (const Confinement confinement(*this, given); is_confined_to_none()) return;
  const Size position = without_mask_symbols(given);
  const Frame frame = frame_of(v);
  const RegionId home = b.graph()[value].parent;
  if (b.depth_of(home) > std::max({frame.depth, depth_of(position), b.is_open(floor_) ? b.depth_of(floor_) : 1}))
    floor_ = home;
  known_[{v, frame.instance, position, confining_mask()}] = value;
}

Value ElementEmitter::recalled(Value v, const Size& position) const {
  const auto under = [&](Value mask) {
    const auto found = known_.find({v, frame_of(v).instance, position, mask});
    return found != known_.end() && b.is_open(b.graph()[found->second].parent) ? found->second : no_value;
  };
  const Value for_all = under(no_value);
  return for_all != no_value || confining_mask() == no_value ? for_all : under(confining_mask());
}

// Fusion lets an op read a reduction, scan or product of its own kernel only at its own element, or in its own row. But
// views that cancel may leave that position in a form that the algebra cannot simplify, so that `recalled` misses it.
// The value must not be computed again: that would be slow, and its operands may have been overwritten. So it is looked
// up by the position of the outermost request instead.
Value ElementEmitter::provided_for_request(Value v) const {
  const Node& op = graph[graph.producer(v)];
  const bool is_cooperative = op.op == Op::reduce || op.op == Op::scan || op.op == Op::contract;
  if (!is_cooperative || !own_.contains(graph.producer(v)) || !request_ || request_->value == v) return no_value;
  const Size &position = request_->position, count = graph.type(v).numel();
  const Size asked = graph.type(request_->value).numel();
  if (asked == count) return recalled(v, position);
  if (op.op != Op::reduce || asked != graph.type(op.args[0]).numel()) return no_value;
  const Value along_row = recalled(v, floor_div(position, graph.shape(op.args[0]).back()));
  // The terms of a sum down the columns come in the transposed order.
  return along_row != no_value ? along_row : recalled(v, mod(position, count));
}

void ElementEmitter::for_element(Value v, const Size& position, FunctionRef<void()> body) {
  const ScopedChange asking(request_, std::optional(Request{v, position}));
  body();
}

Value ElementEmitter::at(Value v, const Size& given) {
  const Node& node = graph[v];
  if (node.op == Op::constant) return b.constant(node.type.dtype, node.ints[0]);
  if (node.op == Op::reshape) return at(node.args[0], given);
  const Confinement confinement(*this, given);
  const Size& position = confinement.position;
  if (is_confined_to_none()) return b.constant(node.type.dtype, 0);
  if (const Value known = recalled(v, position); known != no_value) return known;
  if (const Value provided = provided_for_request(v); provided != no_value) return provided;
  const ScopedChange asking(request_, std::optional(request_.value_or(Request{v, position})));
  const Key key{v, frame_of(v).instance, position, confining_mask()};
  if (std::ranges::count(node.type.shape, Size(0)) > 0) return b.constant(node.type.dtype, 0);
  Value value = no_value;
  hoisted(v, position, [&] {
    const CallSite site(node.op == Op::param ? CallSite::current() : node.where, CallSite::Override{});
    const bool is_unwieldy = is_view(node.op) && position.weight() > heaviest_position;
    value = compute(v, is_unwieldy ? named(position, node.type.numel()) : position);
  });
  known_[key] = value;
  return value;
}

Buffer ElementEmitter::tensor(Value v) {
  if (const auto found = buffers_.find(v); found != buffers_.end()) return found->second;
  const Parameter* parameter = context.parameter(v);
  return {argument({KernelArgument::Kind::tensor, v}, Type::buffer(graph.dtype(v))),
          parameter && !parameter->strides.empty() ? Size(-1) : graph.type(v).numel(),
          !parameter || parameter->is_aligned};
}

/// Loads are remembered by their place in the tile. Two cells of one thread then share the load of a common neighbour,
/// though each has another expression for its position in the tensor.
Value ElementEmitter::from_tile(Value v, const HeldTile& tile, const Size& position) {
  const Point place = find_in_tile(*this, tile, position);
  const auto [entry, is_new] = tile_loads_.try_emplace({v, frame_of(v).instance, place.index, confining_mask()});
  if (is_new || !b.is_open(b.graph()[entry->second].parent)) entry->second = load(tile.buffer, place.index, place.mask);
  return entry->second;
}

Value ElementEmitter::loaded(Value v, const Size& position) {
  if (const auto held = tiles_.find(v); held != tiles_.end()) return from_tile(v, held->second, position);
  // Along an axis of at most one element, the algebra finds that the index is 0. The load then leaves the loop over
  // that axis, and happens even if the loop has no round.
  Value exists = no_value;
  for (const Size& size : graph.shape(v))
    if (size.range().max <= 1) exists = both(exists, less(0, size));
  return load(tensor(v), position, exists);
}

Value ElementEmitter::compute(Value v, const Size& position) {
  const Node& node = graph[v];
  if (node.op == Op::size) return b.cast(number(node.sizes[0]), i64);
  if (context.placement.on_host[v]) return argument({KernelArgument::Kind::host_value, v}, {node.type.dtype});
  if (const auto found = elements_.find(v); found != elements_.end()) return among(found->second, position);
  if (buffers_.contains(v) || (context.placement.loaded[v] && !own_.contains(graph.producer(v))))
    return loaded(v, position);

  if (is_elementwise(node.op)) return elementwise(v, position);
  if (is_affine_view(node.op)) return at(node.args[0], through_view(v, position));
  switch (node.op) {
    case Op::iota: return b.cast(number(position), i64);
    case Op::empty: return b.constant(node.type.dtype, 0);
    case Op::roll: return rolled(v, position);
    case Op::pad: return padded(v, position);
    case Op::concat: return concatenated(v, position);
    case Op::gather: return gathered(v, position);
    case Op::scatter: return scattered(v, position);
    case Op::result: return graph[node.args[0]].op == Op::tabulate ? tabulated(v, position) : folded(v, position);
    case Op::guard: {
      const GuardOp guard(node);
      const Value failed = operand(guard.failed(), position);
      const Value fails = both(b.apply(Op::le, b.integer(i32, 0), failed), mask_of(position));
      if (b.graph().constant(fails) != Bits{0})
        fail(fails, failed, operand(guard.index(), position), operand(guard.size(), position));
      return operand(guard.value(), position);
    }
    case Op::healthy: return target.is_gpu ? b.apply(Op::eq, load(status(i64), 0), b.integer(i64, 0)) : b.truth(true);
    default: tfc::fail("{} cannot be computed inside a thread", info(node.op).name);
  }
}

Value ElementEmitter::elementwise(Value v, const Size& position) {
  const Node& node = graph[v];
  if (const Value narrow = on_indices(node, position); narrow != no_value) return narrow;
  if (node.op == Op::select) {
    const auto known = b.graph().constant(operand(node.args[0], position));
    if (known) return operand(node.args[*known ? 1 : 2], position);
  }
  Values operands;
  for (Value x : node.args) operands.push_back(operand(x, position));
  return lower_elementwise(b, node.op, node.type.dtype, std::move(operands));
}

/// A comparison or conversion of integers, done on their symbolic sizes. The algebra often proves the result, and
/// otherwise 32 bits often suffice. Gives no_value for any other op.
Value ElementEmitter::on_indices(const Node& node, const Size& position) {
  const bool compares = info(node.op).gives == OpInfo::Gives::truth;
  if ((!compares && node.op != Op::cast) || !is_signed(graph.dtype(node.args[0]))) return no_value;
  const Size x = integer_at(node.args[0], position), y = integer_at(node.args.back(), position);
  if (!fits(x, i64) || !fits(y, i64)) return no_value;
  switch (node.op) {
    case Op::lt: return less(x, y);
    case Op::le: return less(x, y + 1);
    case Op::eq: return equal(x, y);
    case Op::ne: return b.apply(Op::bit_not, equal(x, y));
    default:
      return graph.dtype(node.args[0]) == i64 ? lower_elementwise(b, Op::cast, node.type.dtype, {number(x)}) : no_value;
  }
}

Size ElementEmitter::integer_at(Value v, const Size& position, bool may_wrap) {
  const Confinement confinement(*this, position);
  const auto counter = [&](Value x) {
    const auto found = indices_.find(x);
    return found == indices_.end() ? std::nullopt : std::optional(found->second);
  };
  const auto datum = [&](Value x, const Size& where, Range range) {
    const DType dtype = graph.dtype(x);
    const Value value = at(x, where);
    Value wide = value;
    if (dtype != i64 && dtype != i32)
      b.outside(b.depth_of(b.graph()[value].parent), [&] { wide = b.cast(value, size_of(dtype) < 4 ? i32 : i64); });
    return symbol(wide, range, where);
  };
  return integer_structure(context, v, confinement.position, {counter, datum}, may_wrap);
}

Value ElementEmitter::masked(Value mask, Value value, Value otherwise) {
  const Node& node = b.graph()[value];
  const bool is_zero_there =
      node.op == Op::load && b.graph().constant(otherwise) == Bits{0} && implies(node.args[2], mask);
  return is_zero_there ? value : b.select(mask, value, otherwise);
}

Value ElementEmitter::among(const Values& elements, const Size& position) {
  Value value = elements[0];
  for (size_t i = 1; i < elements.size(); ++i)
    value = b.select(equal(position, static_cast<int64_t>(i)), elements[i], value);
  return value;
}

Values ElementEmitter::select(Value condition, const Values& then, const Values& otherwise) {
  Values chosen;
  for (size_t i = 0; i < then.size(); ++i) chosen.push_back(b.select(condition, then[i], otherwise[i]));
  return chosen;
}

void ElementEmitter::check(Value op, const Point& at) {
  const Node& node = graph[op];
  const CallSite site(node.where, CallSite::Override{});
  const Confinement confinement(*this, at.index);
  const Value fails = both(b.apply(Op::bit_not, operand(node.args[0], at.index)), at.mask);
  if (b.graph().constant(fails) == Bits{0}) return;
  const auto shown = [&](size_t i) {
    return i < node.args.size() ? lower_elementwise(b, Op::cast, i64, {operand(node.args[i], at.index)})
                                : b.integer(i64, 0);
  };
  const Value first = shown(1);
  fail(fails, b.integer(i32, check_of(node)), first, shown(2));
}

Values ElementEmitter::identities(Value fold) {
  Values values;
  for (Value x : FoldOp(graph[fold]).identities()) values.push_back(at(x, 0));
  return values;
}

Values ElementEmitter::inputs(Value fold, const Size& position) {
  Values values;
  for (Value x : FoldOp(graph[fold]).inputs()) values.push_back(at(x, position));
  return values;
}

Values ElementEmitter::combine(Value fold, const Values& earlier, const Values& later) {
  const Node& node = graph[fold];
  if (node.regions.empty()) {
    const auto op = FoldOp(node).combiner();
    const DType dtype = b.dtype(earlier[0]);
    // An identity can be left out, except that of a sum: 0 + -0 is 0.
    if (op != Op::add && b.graph().constant(earlier[0]) == identity_of(op, dtype)) return later;
    if (const Node& term = b.graph()[later[0]]; term.op == Op::summand)
      return {b.apply(Op::fma, {term.args[0], term.args[1], earlier[0]})};
    return {lower_elementwise(b, op, dtype, {earlier[0], later[0]})};
  }
  std::vector<Values> params;
  for (Value x : joined(earlier, later)) params.push_back({x});
  Values combined;
  for (const Values& result : run(graph.region_of(fold), params)) combined.push_back(result[0]);
  return combined;
}

std::pair<Size, Size> ElementEmitter::range(Value reduce, const Size& row) {
  const Node& node = graph[reduce];
  const Size length = graph.shape(node.args[0]).back();
  if (!FoldOp(node).is_ranged()) return {0, length};
  const Confinement confinement(*this, row);
  const auto bound = [&](Value x) {
    Size size = integer_at(x, row);
    if (!proves_within(size, length + 1)) hoisted(reduce, row, [&] { size = trusted(size, length + 1).index; });
    return size;
  };
  Size begin = bound(FoldOp(node).begin());
  return {std::move(begin), bound(FoldOp(node).end())};
}

}  // namespace tfc::compiler
