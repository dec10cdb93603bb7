#pragma once

// compiler/ir defines the Graph and Kernel IR, with their builder, rewriter, text form and verifier. It may use
// compiler/shape and runtime. Read ops.def for the ops, builder.h to make nodes, and rewriter.h to write a pass.
//
// The IR is SSA with structured regions, for both tensor programs and kernels. Nodes live in an arena, and a node's id
// is greater than that of everything it uses, the contents of its regions included, so ascending ids are a topological
// order. A region may use any value of the regions around it.

#include <deque>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/lists.h"
#include "compiler/ir/op.h"
#include "compiler/shape/size.h"
#include "runtime/plan/plan.h"

namespace tfc::ir {

using Value = int32_t;
using Values = std::vector<Value>;
using RegionId = int32_t;
inline constexpr Value no_value = -1;

struct Type {
  enum class Kind : uint8_t {
    tensor,
    buffer,
    none,  ///< Of an op with no result, or whose results are `result` nodes.
  };

  DType dtype = bool_;
  Sizes shape{};
  Kind kind = Kind::tensor;

  static Type buffer(DType dtype, Sizes shape = {}) { return {dtype, std::move(shape), Kind::buffer}; }
  static Type nothing() { return {bool_, {}, Kind::none}; }

  int rank() const { return static_cast<int>(shape.size()); }
  Size numel() const { return product(shape); }
  bool operator==(const Type&) const = default;
};

/// ops.def says what each op's operands and attributes mean, and op_views.h gives them names.
struct Node {
  Op op;
  Type type{};
  Values args{};
  std::vector<int64_t> ints{};
  Sizes sizes{};
  std::vector<RegionId> regions{};
  int results = 0;  ///< How many `result` nodes follow.
  RegionId parent = 0;
  Location where{};
  int label = -1;  ///< Its profiling region, in Graph::texts.
  /// Shared by all copies of one node, such as those by which a gradient runs a loop's body again. -1 if unknown.
  int origin = -1;
};

struct Region {
  enum class Kind : uint8_t {
    root,
    branch,
    loop,
    thread,  ///< Runs once for each thread: the body of a tabulate, launch or combiner.
    member,  ///< Runs once for each member of a foreach, or each row of a map_rows.
  };

  Kind kind = Kind::root;
  RegionId parent = -1;
  Values params{};
  Values nodes{};  ///< In order, without the parameters.
  Values results{};
};

struct Symbol {
  Size size;  ///< The symbol itself, with its range.
  /// The read_size, or the result of a cond, that defines the symbol. no_value if the arguments or a foreach give it.
  Value definition = no_value;
  int64_t typical = 0;  ///< A likely value, for choosing schedules.
};

/// The number of rounds that estimates assume for a loop whose count is unknown.
inline constexpr int typical_rounds = 16;

/// Interned strings, such as the names of profiling regions and kernels. Nodes refer to one by its index.
class Texts {
 public:
  int intern(const std::string& text);
  const std::string& operator[](size_t index) const { return texts_[index]; }
  const std::vector<std::string>& all() const { return texts_; }

 private:
  std::vector<std::string> texts_;
  std::unordered_map<std::string, int> indices_;
};

class Builder;
/// Builds the cotangents of a `custom` node's inputs, with no_value for zero, from its inputs, outputs and theirs.
using Rule = std::function<Values(Builder&, const Values& inputs, const Values& outputs, const Values& cotangents)>;

struct Graph {
  Level level = Level::graph;
  // Deques, so that references stay valid while a pass adds to them.
  std::deque<Node> nodes;
  std::deque<Region> regions{Region{}};
  std::vector<Symbol> symbols;
  std::vector<rt::Check> checks;
  Texts texts;
  std::vector<Rule> rules;
  int origins = 0;  ///< The next unused Node::origin.

  const Node& operator[](Value v) const { return nodes[v]; }
  int size() const { return static_cast<int>(nodes.size()); }
  Region& root() { return regions[0]; }
  const Region& root() const { return regions[0]; }
  const Region& region_of(Value v, int which = 0) const { return regions[nodes[v].regions[which]]; }
  const Type& type(Value v) const { return nodes[v].type; }
  std::vector<Type> types(const Values& values) const;
  const Sizes& shape(Value v) const { return nodes[v].type.shape; }
  DType dtype(Value v) const { return nodes[v].type.dtype; }
  int rank(Value v) const { return nodes[v].type.rank(); }

  static Value result(Value op, int which) { return op + 1 + which; }
  Values results(Value op) const;
  /// The values that an op gives: its results, or else the op itself if it is one.
  Values outputs(Value op) const { return type(op).kind == Type::Kind::none ? results(op) : Values{op}; }
  /// The op that a `result` belongs to; any other value itself.
  Value producer(Value v) const { return nodes[v].op == Op::result ? nodes[v].args[0] : v; }

  /// Makes a read_size, or a cond's results, the definitions of the symbols in its sizes.
  void note_definitions(Value op);

  /// The bits of a constant, or of a broadcast one.
  std::optional<Bits> constant(Value v) const;
  /// The value of a `size` or a signed scalar constant.
  std::optional<Size> as_size(Value v) const;
  /// The size's value when each symbol has its typical value.
  int64_t typical(const Size& size) const;
  /// The innermost region that defines one of the size's symbols.
  RegionId home_of(const Size& size) const;

  /// Calls `use` on the operands, and on the nodes that define symbols in the node's sizes.
  void for_each_use(Value v, FunctionRef<void(Value)> use) const;
  /// Calls `visit` on every node in the op's regions, at any depth.
  void for_each_inner(Value op, FunctionRef<void(Value)> visit) const;
  /// The values from outside that the op's regions use, ascending.
  Values captures(Value op) const;
  /// Whether the op must run even if its results are unused.
  bool has_effect(Value v) const;
  /// Whether the op, or one in its regions, can raise a check.
  bool can_fail(Value v) const;
};

/// The nodes that have each value for an operand. A region's results count as used by `no_value`.
std::vector<Values> users_in(const Graph& graph);

}  // namespace tfc::ir
