#pragma once

// What the verifier's rules are written with.

#include <string_view>

#include "compiler/ir/graph.h"

namespace tfc::ir {

/// Whether the shapes may be equal at run time: only a different rank, or two different constants, rule that out.
bool agree(const Sizes& a, const Sizes& b);
bool agree(const Type& a, const Type& b);

/// One node, whose operands and regions are known to exist.
struct NodeChecker {
  const Graph& graph;
  Value v;
  const Node& node = graph[v];
  const Values& args = node.args;

  /// Fails with "it needs ...", naming the node and its types.
  void require(bool holds, std::string_view need) const;
  void require_operands(size_t least) const { require(args.size() >= least, "more operands"); }
  void require_ints(size_t least) const { require(node.ints.size() >= least, "more attributes"); }
  /// Requires that attribute `which` is from 0 to `last`.
  template <class Enum>
  void require_enum(size_t which, Enum last) const {
    require_ints(which + 1);
    require(node.ints[which] >= 0 && node.ints[which] <= static_cast<int64_t>(last), "attributes within their range");
  }
  void require_type(const Type& wanted) const;
  void require_results(const std::vector<Type>& wanted) const;
  void require_types(const Values& values, const std::vector<Type>& wanted, std::string_view what) const;
  void require_scalar(Value x, DType dtype, std::string_view what) const { require_types({x}, {{dtype}}, what); }
  /// Requires that the values are scalars or tensors of one shape, and returns that shape.
  Sizes require_one_shape(const Values& values) const;

  const Type& operand(size_t which) const { return graph.type(args[which]); }
  const Region& region(int which = 0) const { return graph.region_of(v, which); }
  std::vector<Type> types(const Values& values) const { return graph.types(values); }
};

/// The rules of the ops that only a Graph holds.
void check_tensor_op(const NodeChecker& checker);
/// The rules of the ops in tile_ops.h.
void check_tile_op(const NodeChecker& checker);

}  // namespace tfc::ir
