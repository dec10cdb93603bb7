#include "compiler/ir/node_checker.h"

#include <algorithm>

#include "compiler/ir/builder.h"
#include "compiler/ir/text.h"
#include "runtime/support/fail.h"

namespace tfc::ir {
namespace {

std::string list_of(const std::vector<Type>& types) {
  std::string text;
  for (const Type& type : types) text += (text.empty() ? "" : ", ") + to_string(type);
  return '(' + text + ')';
}

}  // namespace

bool agree(const Sizes& a, const Sizes& b) {
  return std::ranges::equal(
      a, b, [](const Size& x, const Size& y) { return !x.is_constant() || !y.is_constant() || x == y; });
}

bool agree(const Type& a, const Type& b) {
  // A buffer may be passed where its length is not said.
  return a.kind == b.kind && a.dtype == b.dtype && (a.kind == Type::Kind::buffer || agree(a.shape, b.shape));
}

void NodeChecker::require(bool holds, std::string_view need) const {
  if (holds) return;
  Values known = args;
  std::erase_if(known, [&](Value arg) { return arg < 0 || arg >= graph.size(); });
  const bool has_results = node.results > 0 && v + node.results < graph.size();
  throw Error(fmt::format("invalid IR: node {}, {}{} -> {}, needs {}", v, info(node.op).name, list_of(types(known)),
                          has_results ? list_of(types(graph.results(v))) : to_string(node.type), need),
              node.where ? node.where : CallSite::current());
}

void NodeChecker::require_type(const Type& wanted) const {
  if (!agree(node.type, wanted)) require(false, "the type " + to_string(wanted));
}

void NodeChecker::require_results(const std::vector<Type>& wanted) const {
  require_type(Type::nothing());
  require_types(graph.results(v), wanted, "results");
}

void NodeChecker::require_types(const Values& values, const std::vector<Type>& wanted, std::string_view what) const {
  if (!std::ranges::equal(values, wanted, [&](Value x, const Type& type) { return agree(graph.type(x), type); }))
    require(false, fmt::format("{} of {}, not {}", what, list_of(wanted), list_of(types(values))));
}

Sizes NodeChecker::require_one_shape(const Values& values) const {
  Sizes shape = common_shape(graph, values);
  for (Value x : values)
    require(graph.type(x).kind == Type::Kind::tensor && (graph.rank(x) == 0 || agree(graph.shape(x), shape)),
            "operands that are scalars or of one shape");
  return shape;
}

}  // namespace tfc::ir
