// The types of the ops that only a Graph holds.

#include <algorithm>
#include <numeric>

#include "compiler/ir/chain_op.h"
#include "compiler/ir/collective_op.h"
#include "compiler/ir/node_checker.h"
#include "compiler/ir/op_views.h"

namespace tfc::ir {
namespace {

void require_check(const NodeChecker& c, size_t which) {
  c.require_ints(which + 1);
  c.require(c.node.ints[which] >= 0 && c.node.ints[which] < std::ssize(c.graph.checks), "a check that exists");
}

void require_bounds(const NodeChecker& c) {
  c.require_enum(0, Bounds::error_unless_zero);
  const auto bounds = static_cast<Bounds>(c.node.ints[0]);
  if (bounds == Bounds::error || bounds == Bounds::error_unless_zero) require_check(c, 1);
}

void require_integers(const NodeChecker& c, const Values& values) {
  for (Value v : values) c.require(is_integer(c.graph.dtype(v)), "integer indices");
}

void check_view(const NodeChecker& c) {
  const Node& node = c.node;
  c.require_operands(1);
  const Type& x = c.operand(0);
  const Sizes& shape = node.type.shape;
  c.require_type({x.dtype, shape});
  if (node.op == Op::reshape) return c.require(agree({x.numel()}, Sizes{node.type.numel()}), "as many elements");
  if (node.op == Op::strided)
    return c.require(std::ssize(node.sizes) == node.type.rank() + 1, "a stride for each axis, and an offset");
  if (node.op == Op::broadcast && x.rank() == 0) return;
  c.require(x.rank() == node.type.rank(), "its operand's rank");
  switch (node.op) {
    case Op::transpose: {
      std::vector<int64_t> axes(x.rank());
      std::iota(axes.begin(), axes.end(), 0);
      c.require(std::ranges::is_permutation(node.ints, axes), "a permutation of the axes");
      for (int64_t axis : axes) c.require(agree({shape[axis]}, Sizes{x.shape[node.ints[axis]]}), "the permuted shape");
      return;
    }
    case Op::broadcast:
      for (int axis = 0; axis < x.rank(); ++axis)
        c.require(x.shape[axis] == 1 || agree({x.shape[axis]}, Sizes{shape[axis]}), "to stretch only sizes of 1");
      return;
    case Op::pad: c.require_scalar(c.args[1], x.dtype, "a fill"); [[fallthrough]];
    case Op::slice:
      return c.require(node.sizes.size() == shape.size() && node.ints.size() == shape.size(),
                       "a start and a step for each axis");
    case Op::roll:
      c.require_enum(0, x.rank() - 1);
      c.require(node.sizes.size() == 1, "a shift");
      return c.require_type(x);
    default: {
      c.require_enum(0, x.rank() - 1);
      Size total = 0;
      for (Type part : c.types(c.args)) {
        c.require(part.rank() == x.rank(), "parts of one rank");
        Size& extent = part.shape[axis_of(node)];
        total = total + extent;
        extent = shape[axis_of(node)];  // The other axes must be the result's.
        c.require_type(part);
      }
      return c.require(agree({total}, Sizes{shape[node.ints[0]]}), "the parts' total size");
    }
  }
}

void check_gather_or_scatter(const NodeChecker& c) {
  const size_t mask = c.node.op == Op::gather ? 1 : 2;
  c.require_operands(mask + 1);
  require_bounds(c);
  const Type& x = c.operand(0);
  const Values indices = tail(c.args, mask + 1);
  c.require(c.operand(mask).dtype == bool_, "a bool mask");
  c.require(indices.size() <= x.shape.size(), "at most an index for each axis");
  require_integers(c, indices);
  const Type picked{x.dtype, joined(c.require_one_shape(tail(c.args, mask)), tail(x.shape, indices.size()))};
  if (c.node.op == Op::gather) return c.require_type(picked);
  c.require_enum(2, Atomic::bit_xor);
  c.require_ints(4);
  c.require_types({c.args[1]}, {picked}, "updates");
  c.require((x.kind == Type::Kind::buffer) == (c.node.op == Op::put), "a buffer only if it is a put");
  c.require_type(c.node.op == Op::put ? Type::nothing() : x);
}

void check_reduce_or_scan(const NodeChecker& c) {
  const size_t count = c.node.results;
  const bool is_scan = c.node.op == Op::scan;
  c.require_ints(1);
  c.require(count > 0 && (c.args.size() == 2 * count || (!is_scan && c.args.size() == 2 * count + 2)),
            "an input and an identity for each result");
  const Sizes& shape = c.operand(0).shape;
  c.require(!shape.empty(), "an axis");
  const Sizes rows = head(shape, shape.size() - 1);
  std::vector<Type> scalars, results;
  for (size_t i = 0; i < count; ++i) {
    const DType dtype = c.operand(i).dtype;
    c.require(agree(c.operand(i).shape, shape), "inputs of one shape");
    scalars.push_back({dtype});
    results.push_back({dtype, is_scan ? shape : rows});
  }
  c.require_types(part(c.args, count, count), scalars, "identities");
  for (Value bound : tail(c.args, 2 * count))
    c.require_types({bound}, {{i64, c.graph.rank(bound) == 0 ? Sizes{} : rows}}, "a bound");
  c.require_results(results);
  if (c.node.regions.empty()) {
    c.require_enum(0, Op::select);
    const auto op = static_cast<Op>(c.node.ints[0]);
    return c.require(has_trait(op, OpInfo::commutative) && info(op).takes(scalars[0].dtype), "a commutative op");
  }
  c.require_types(c.region().params, joined(scalars, scalars), "a combiner with parameters");
  c.require_types(c.region().results, scalars, "a combiner with results");
}

void check_contract(const NodeChecker& c) {
  const Type &a = c.operand(0), &b = c.operand(1);
  c.require(a.rank() >= 2 && a.rank() == b.rank(), "matrices of one rank");
  const Sizes batch = head(a.shape, a.rank() - 2);
  c.require_types({c.args[1]}, {{a.dtype, joined(batch, {a.shape.back(), b.shape.back()})}}, "a second operand");
  c.require_type({c.node.type.dtype, joined(batch, {a.shape[a.rank() - 2], b.shape.back()})});
}

void check_dots(const NodeChecker& c) {
  const Type &a = c.operand(0), &b = c.operand(1);
  c.require(a.rank() >= 2 && a.rank() == b.rank() && is_float(a.dtype), "matrices of floats and of one rank");
  const Sizes batch = head(a.shape, a.rank() - 2);
  const Size &rows = a.shape[batch.size()], &columns = b.shape[batch.size()];
  c.require_types({c.args[1]}, {{a.dtype, joined(batch, {columns, a.shape.back()})}}, "a second operand");
  c.require_type({accumulator_of(a.dtype), joined(batch, {rows, columns})});
}

void check_chain(const NodeChecker& c) {
  c.require(is_well_formed_chain(c.node), "two operands for each total and product");
  const Chain chain(c.node);
  const Sizes& shape = chain.pair_shape(c.graph);
  c.require(shape.size() >= 2, "rows and columns");
  for (Value x : chain.pair_operands()) c.require(agree(c.graph.shape(x), shape), "terms of one shape");
  for (Value bound : {chain.begin, chain.end})
    c.require_types({bound}, {{i64, c.graph.rank(bound) == 0 ? Sizes{} : head(shape, shape.size() - 1)}}, "a bound");
  for (const Chain::Total& total : chain.totals)
    c.require_scalar(total.identity, c.graph.dtype(total.terms), "an identity");
  for (const Chain::Product& product : chain.products) {
    const Sizes& values = c.graph.shape(product.values);
    c.require(!values.empty() && agree(values, joined(head(shape, shape.size() - 2), {shape.back(), values.back()})),
              "a row of values for each column");
  }
  c.require_results(chain.result_types(c.graph));
}

void check_tabulate(const NodeChecker& c) {
  c.require_types(c.region().params, std::vector(c.node.sizes.size(), Type{i64}), "parameters");
  std::vector<Type> results = c.types(c.region().results);
  for (Type& type : results) type.shape = joined(c.node.sizes, type.shape);
  c.require_results(results);
}

void check_foreach(const NodeChecker& c) {
  c.require_ints(1);
  const int64_t members = c.node.ints[0];
  c.require(members > 0 && members <= std::ssize(c.args) && c.args.size() % members == 0, "lists of one length");
  c.require(c.node.sizes.size() == 1 && c.node.sizes[0].as_symbol(), "a symbol for a member's length");
  std::vector<Type> params, results;
  for (size_t i = 0; i < c.args.size(); ++i) {
    if (i % members == 0) params.push_back({c.operand(i).dtype, c.node.sizes});
    c.require(agree(c.operand(i), params.back()), "lists of vectors of one dtype");
  }
  c.require_types(c.region().params, joined(params, {Type{i64}}), "parameters");
  for (const Type& type : c.types(c.region().results)) {
    if (type.rank() == 0) results.push_back({type.dtype, {members}});
    for (int64_t i = 0; i < members && type.rank() > 0; ++i) results.push_back({type.dtype, c.operand(i).shape});
  }
  c.require_results(results);
}

void check_map_rows(const NodeChecker& c) {
  const MapRowsOp op(c.node);
  c.require_enum(0, c.args.size());
  c.require(op.groups() > 0 && c.node.sizes.size() == 2 * op.groups(), "offsets, each with a length and a total");
  c.require(c.node.ints.size() == 1 + op.operands().size() + c.region().results.size(),
            "a kind for each operand and result");
  for (Value offsets : op.offsets())
    c.require(c.graph.rank(offsets) == 1 && c.graph.dtype(offsets) == i64, "vectors of i64 as offsets");
  for (const int64_t kind : tail(c.node.ints, 1))
    c.require(kind >= MapRowsOp::summed && kind < c.node.ints[0], "kinds that exist");
  const auto of_all_rows = [&](Type type, int64_t kind) {
    if (kind == MapRowsOp::dense) type.shape.insert(type.shape.begin(), c.operand(0).shape[0] - 1);
    if (kind < 0) return type;
    c.require(type.rank() > 0 && type.shape[0] == op.lengths()[kind], "a row's length as the first size");
    type.shape[0] = op.totals()[kind];
    return type;
  };
  c.require(c.region().params.size() == op.operands().size() + 1, "a parameter for each operand, and one more");
  std::vector<Type> operands, results;
  for (Value v : head(c.region().params, op.operands().size()))
    operands.push_back(of_all_rows(c.graph.type(v), op.operand_kind(operands.size())));
  for (Value v : c.region().results) results.push_back(of_all_rows(c.graph.type(v), op.result_kind(results.size())));
  c.require_types(op.operands(), operands, "operands");
  c.require_results(results);
}

void check_launch(const NodeChecker& c) {
  c.require_operands(1);
  c.require_scalar(c.args[0], i64, "a number of groups");
  c.require_enum(2, std::ssize(c.graph.texts.all()) - 1);
  c.require(c.node.ints[0] > 0, "threads in its groups");
  c.require(c.region().results.size() + 1 == c.args.size(), "a ref for each tensor that it writes");
  c.require_results(c.types(tail(c.args, 1)));
}

void check_collective(const NodeChecker& c) {
  c.require_operands(1);
  c.require_enum(0, rt::CollectiveKind::shift);
  c.require_enum(1, rt::Reduction::max);
  require_check(c, 5);
  c.require_ints(7);
  const rt::CollectiveForm form = collective_form(c.node);
  c.require(form.ranks > 1, "several ranks");
  std::vector<Type> results;
  for (const Type& operand : c.types(c.args)) {
    c.require(!takes_stack(form.kind) || (operand.rank() > 0 && operand.shape[0] == form.ranks),
              "a block for each rank");
    results.push_back(result_type_of(form, operand));
  }
  c.require_results(results);
}

void check_buffer_access(const NodeChecker& c) {
  size_t first_index = 1;  // After the buffer, a write has a value, and an update the expected value too.
  if (c.node.op == Op::write) first_index = 2;
  if (c.node.op == Op::update) first_index = 3;
  c.require_operands(first_index);
  const Type& buffer = c.operand(0);
  c.require(buffer.kind == Type::Kind::buffer, "a buffer");
  c.require(c.args.size() == first_index + buffer.rank(), "an index for each axis");
  require_integers(c, tail(c.args, first_index));
  require_bounds(c);
  if (c.node.op == Op::update) c.require_enum(2, Atomic::compare_exchange);
  for (size_t i = 1; i < first_index; ++i) c.require_scalar(c.args[i], buffer.dtype, "a value");
  c.require_type(c.node.op == Op::write ? Type::nothing() : Type{buffer.dtype});
}

}  // namespace

void check_tensor_op(const NodeChecker& c) {
  const Node& node = c.node;
  if (is_view(node.op)) return check_view(c);
  switch (node.op) {
    case Op::size: c.require(node.sizes.size() == 1, "a size"); return c.require_type({i64});
    case Op::healthy: return c.require_type({bool_});
    case Op::read_size:
      c.require(is_integer(c.operand(0).dtype) && c.operand(0).rank() == 0, "an integer scalar");
      return c.require(node.sizes.size() == 1 && node.sizes[0].as_symbol(), "a symbol");
    case Op::iota: return c.require(node.type.rank() == 1, "one axis");
    case Op::segment_ids:
      c.require(c.operand(0).rank() == 1 && c.operand(0).dtype == i64, "a vector of i64");
      return c.require(node.type.rank() == 1 && node.type.dtype == i64, "a vector of i64 as its result");
    case Op::gather:
    case Op::put:
    case Op::scatter: return check_gather_or_scatter(c);
    case Op::reduce:
    case Op::scan: return check_reduce_or_scan(c);
    case Op::contract: return check_contract(c);
    case Op::dots: return check_dots(c);
    case Op::chain: return check_chain(c);
    case Op::tabulate: return check_tabulate(c);
    case Op::thread_sum:
      c.require(c.region().params.size() == node.sizes.size() + node.results, "an index for each axis, and buffers");
      return c.require_results(c.types(c.region(1).results));
    case Op::contents:
      c.require(c.operand(0).kind == Type::Kind::buffer, "a buffer");
      return c.require_type({c.operand(0).dtype, c.operand(0).shape});
    case Op::foreach: return check_foreach(c);
    case Op::map_rows: return check_map_rows(c);
    case Op::launch: return check_launch(c);
    case Op::collective: return check_collective(c);
    case Op::ref: return c.require_type(Type::buffer(c.operand(0).dtype));
    case Op::read:
    case Op::write:
    case Op::update: return check_buffer_access(c);
    case Op::read_ahead: return c.require_ints(1);
    case Op::check:
      c.require_operands(1);
      c.require(c.operand(0).dtype == bool_, "a bool condition");
      c.require_one_shape(c.args);
      return require_check(c, 0);
    case Op::guard:
      c.require(c.operand(1).dtype == i32, "an i32 check");
      return c.require_type({c.operand(0).dtype, c.require_one_shape(c.args)});
    case Op::custom:
      c.require_enum(0, std::ssize(c.graph.rules) - 1);
      c.require_enum(1, c.args.size());
      return c.require_results(c.types(tail(c.args, node.ints[1])));
    default: return;
  }
}

}  // namespace tfc::ir
