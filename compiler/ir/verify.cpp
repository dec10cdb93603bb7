// Structure and scope, and the types of the ops that a kernel can hold.

#include "compiler/ir/verify.h"

#include <algorithm>

#include "compiler/ir/chain_op.h"
#include "compiler/ir/kernel_access.h"
#include "compiler/ir/node_checker.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/tile_ops.h"
#include "runtime/support/fail.h"

namespace tfc::ir {
namespace {

bool belongs_to(Op op, Level level) { return (static_cast<int>(info(op).levels) & static_cast<int>(level)) != 0; }

size_t regions_of(const Node& node) {
  switch (node.op) {
    case Op::cond:
    case Op::thread_sum: return 2;
    case Op::loop:
    case Op::tabulate:
    case Op::foreach:
    case Op::map_rows:
    case Op::launch: return 1;
    case Op::reduce:
    case Op::scan: return !node.ints.empty() && node.ints[0] == static_cast<int64_t>(Op::param);
    case Op::chain: return has_combiner_region(node);
    default: return 0;
  }
}

void check_elementwise(const NodeChecker& c, Level level) {
  const Op op = c.node.op;
  const Type& last = c.graph.type(c.args.back());
  if (op == Op::select) {
    c.require(c.operand(0).dtype == bool_ && c.operand(0).kind == Type::Kind::tensor, "a bool condition");
    if (last.kind == Type::Kind::buffer) return c.require_types({c.args[1], c.v}, {last, last}, "buffers");
  }
  for (size_t i = op == Op::select ? 1 : 0; i < c.args.size(); ++i)
    c.require(c.operand(i).dtype == last.dtype && info(op).takes(last.dtype), "operands of one dtype that it accepts");
  const OpInfo::Gives gives = info(op).gives;
  const DType given = c.node.type.dtype;
  DType wanted = given;
  if (gives == OpInfo::Gives::same) wanted = last.dtype;
  if (gives == OpInfo::Gives::truth) wanted = bool_;
  c.require_type({wanted, c.require_one_shape(c.args)});
  if (op == Op::bitcast) c.require(size_of(given) == size_of(last.dtype), "dtypes of one width");
  if (level == Level::kernel && (is_half(last.dtype) || is_half(given)))
    c.require(op == Op::select || op == Op::bitcast || (op == Op::cast && (given == f32 || last.dtype == f32)),
              "its halves cast to and from f32");
}

void check_loop(const NodeChecker& c) {
  c.require_operands(2);
  const Type& limit = c.operand(0);
  c.require(is_integer(limit.dtype) && limit == Type{limit.dtype}, "an integer scalar as its limit");
  c.require_scalar(c.args[1], bool_, "a condition");
  const std::vector<Type> carries = c.types(tail(c.args, 2));
  c.require_types(c.region().params, joined({limit}, carries), "parameters");
  c.require_types(c.region().results, joined({Type{bool_}}, carries), "a body with results");
  c.require_results(carries);
}

void check_access(const NodeChecker& c) {
  c.require_operands(c.node.op == Op::store ? 4 : 3);
  c.require(c.operand(0).kind == Type::Kind::buffer, "a buffer");
  c.require(c.operand(1) == Type{i32} || c.operand(1) == Type{i64}, "an i32 or i64 index");
  c.require_scalar(c.args[2], bool_, "a mask");
  if (c.node.ints.size() > 1) c.require_enum(1, Order::acquire_release);
  if (c.node.op == Op::atomic) c.require_enum(3, Atomic::compare_exchange);
  const Access access(c.graph, c.v);
  for (Value value : tail(c.args, 3)) c.require_scalar(value, access.dtype, "a value");
  if (c.node.op == Op::load_wide) {
    c.require(access.count > 0, "results");
    return c.require_results(std::vector(access.count, Type{access.dtype}));
  }
  const bool gives_value = c.node.op == Op::load || c.node.op == Op::atomic;
  c.require_type(gives_value ? Type{access.dtype} : Type::nothing());
}

void check_types(const NodeChecker& c, Level level) {
  const Node& node = c.node;
  if (is_elementwise(node.op)) return check_elementwise(c, level);
  if (is_tile_op(node.op)) return check_tile_op(c);
  switch (node.op) {
    case Op::constant:
      c.require_type({node.type.dtype});
      return c.require(node.ints.size() == 1 && normalize(node.type.dtype, node.ints[0]) == Bits(node.ints[0]),
                       "bits that fit its dtype");
    case Op::param: return c.require(false, "to be among its region's parameters");
    case Op::result:
      return c.require(
          node.ints.size() == 1 && node.ints[0] == c.v - c.args[0] - 1 && node.ints[0] < c.graph[c.args[0]].results,
          "to follow its op");
    case Op::cond:
      c.require_scalar(c.args[0], bool_, "a condition");
      for (int side : {0, 1}) {
        c.require(c.region(side).params.empty(), "branches without parameters");
        c.require_results(c.types(c.region(side).results));
      }
      for (int i = 0; i < std::ssize(node.sizes); ++i)
        c.require(i < node.results && node.sizes[i].as_symbol() && c.graph.type(Graph::result(c.v, i)) == Type{i64},
                  "an i64 result for each symbol that it defines");
      return;
    case Op::loop: return check_loop(c);
    case Op::group_id: return c.require(node.type == Type{i32} || node.type == Type{i64}, "the type i32 or i64");
    case Op::thread_id:
    case Op::lane_id:
    case Op::subgroup_id: return c.require_type({i32});
    case Op::group_buffer:
    case Op::local_buffer:
      c.require_type(Type::buffer(node.type.dtype));
      return c.require(level == Level::graph || (node.type.rank() == 1 && node.type.shape[0].is_constant() &&
                                                 node.type.shape[0].constant() >= 0),
                       "one axis of a constant size");
    case Op::barrier:
    case Op::subgroup_barrier: return c.require_type(Type::nothing());
    case Op::shuffle: c.require_scalar(c.args[1], i32, "a lane"); return c.require_type(c.operand(0));
    case Op::match:
      c.require(node.ints.size() == 1 && node.ints[0] >= 1 && node.ints[0] <= 32, "a number of bits from 1 to 32");
      c.require_scalar(c.args[0], u32, "a value");
      return c.require_type({u32});
    case Op::dot: {
      const auto has_fields = [&](DType dtype) { return node.ints.size() == 1 && field_dtype(node) == dtype; };
      c.require(has_fields(i16) || has_fields(u8) || has_fields(i8) || has_fields(bf16),
                "fields of i16, u8, i8 or bf16");
      const Type sum{field_dtype(node) == bf16 ? f32 : i32};
      c.require_types(c.args, {{u32}, {u32}, sum}, "two words and a sum");
      return c.require_type(sum);
    }
    case Op::pool:
      c.require_operands(2);
      c.require(is_integer(c.operand(0).dtype), "an integer key");
      return c.require_results(joined({Type{bool_}}, c.types(tail(c.args, 1))));
    case Op::ballot: c.require_scalar(c.args[0], bool_, "a condition"); return c.require_type({u32});
    case Op::load:
    case Op::load_wide:
    case Op::store:
    case Op::atomic:
    case Op::prefetch: return check_access(c);
    case Op::buffer_at:
      c.require_scalar(c.args[0], i64, "an address");
      return c.require_type(Type::buffer(node.type.dtype));
    case Op::fail:
      c.require(c.operand(0).kind == Type::Kind::buffer, "the status buffer");
      return c.require_types(tail(c.args, 1), {{i64}, {bool_}, {i32}, {i64}, {i64}}, "further operands");
    default: return check_tensor_op(c);
  }
}

class Verifier {
 public:
  Verifier(const Graph& graph, Level level) : graph_(graph), level_(level), in_scope_(graph.size()) { visit(0); }

 private:
  bool is_in_scope(Value v) const { return v >= 0 && v < graph_.size() && in_scope_[v]; }

  void visit(RegionId id) {
    const Region& region = graph_.regions[id];
    for (const Values* values : {&region.params, &region.nodes}) {
      for (Value v : *values) {
        const NodeChecker c{graph_, v};
        c.require(c.node.parent == id && !in_scope_[v], "to be in one region, its parent");
        check_sizes(c);
        if (values == &region.nodes) visit_node(c);
        in_scope_[v] = true;
      }
    }
    for (Value v : region.results)
      if (!is_in_scope(v) || graph_.type(v).kind == Type::Kind::none)
        fail("invalid IR: region {} gives node {}, which is no value in its scope", id, v);
    for (const Values* values : {&region.params, &region.nodes})
      for (Value v : *values) in_scope_[v] = false;
  }

  void check_sizes(const NodeChecker& c) const {
    if (level_ == Level::kernel)
      return c.require(c.node.type.kind == Type::Kind::buffer || c.node.type.rank() == 0, "to be a scalar or buffer");
    const auto is_unknown = [&](int id) {
      if (id < 0 || id >= std::ssize(graph_.symbols)) return true;
      const Value definition = graph_.symbols[id].definition;
      return definition != no_value && graph_.producer(definition) != c.v && !is_in_scope(definition);
    };
    for (const Sizes* sizes : {&c.node.sizes, &c.node.type.shape})
      for (const Size& size : *sizes) c.require(!size.any_symbol(is_unknown), "sizes whose symbols are in scope");
  }

  void visit_node(const NodeChecker& c) {
    const Node& node = c.node;
    c.require(belongs_to(node.op, level_), level_ == Level::graph ? "to be in a kernel" : "to be in a graph");
    c.require(info(node.op).operands < 0 || info(node.op).operands == std::ssize(node.args),
              "another number of operands");
    for (Value arg : node.args) {
      c.require(is_in_scope(arg) && arg < c.v, "operands that are in scope");
      c.require(node.op == Op::result || graph_.type(arg).kind != Type::Kind::none, "operands that are values");
    }
    c.require(c.v + node.results < graph_.size() && (node.results == 0 || node.type.kind == Type::Kind::none),
              "a node for each result");
    c.require(node.label < std::ssize(graph_.texts.all()) || level_ == Level::kernel, "a label that exists");
    c.require(node.regions.size() == regions_of(node), "another number of regions");
    for (RegionId region : node.regions) {
      c.require(region > 0 && region < std::ssize(graph_.regions), "regions that exist");
      visit(region);
    }
    check_types(c, level_);
  }

  const Graph& graph_;
  Level level_;
  std::vector<bool> in_scope_;
};

}  // namespace

void verify(const Graph& graph) { Verifier(graph, Level::graph); }

void verify(const Kernel& kernel) {
  if (kernel.group_size < 1 || kernel.subgroup_size < 1 || kernel.subgroup_size > 32)
    fail("invalid IR: a kernel cannot have groups of {} and subgroups of {}", kernel.group_size, kernel.subgroup_size);
  Verifier(kernel.body, Level::kernel);
}

void check_group_memory(const Kernel& kernel, int64_t limit) {
  int64_t used = 0;
  for (const Node& node : kernel.body.nodes) {
    used += group_bytes_of(node);
    if (used > limit)
      throw Error(fmt::format("kernel '{}' needs {} bytes of group memory, but a group has at most {} on this device",
                              kernel.name, kernel.group_bytes(), limit),
                  node.where ? node.where : CallSite::current());
  }
}

}  // namespace tfc::ir
