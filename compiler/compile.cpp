#include "compiler/compile.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/ir/text.h"
#include "compiler/ir/verify.h"
#include "compiler/lower/lower.h"
#include "compiler/transform/expand.h"
#include "compiler/transform/guard_reads.h"
#include "compiler/transform/protect_variables.h"
#include "compiler/transform/simplify.h"

namespace tfc::compiler {
namespace {

/// Set TFC_VERIFY to check the IR that the passes make.
bool verifies() {
  static const bool is_set =
      std::getenv("TFC_VERIFY") != nullptr;  // NOLINT(concurrency-mt-unsafe): tfc sets no variable.
  return is_set;
}

bool has_op(const ir::Graph& graph, std::initializer_list<ir::Op> ops) {
  return std::ranges::any_of(graph.nodes, [&](const ir::Node& node) { return std::ranges::count(ops, node.op) > 0; });
}

Specialised prepare(const Program& program, const Facts& facts, const Target& target) {
  using ir::Op;
  Specialised result = specialise(program, facts);
  ir::Graph& graph = result.graph;
  const bool reads_by_index = has_op(graph, {Op::gather, Op::read});
  const bool can_stop =
      target.is_gpu || reads_by_index || has_op(graph, {Op::scatter, Op::check, Op::guard, Op::loop, Op::launch});
  if (can_stop && std::ranges::any_of(result.parameters, [](const Parameter& p) { return p.new_value >= 0; }))
    graph = protect_variables(result);
  if (reads_by_index) graph = ir::simplify(ir::guard_reads(graph));
  graph = ir::simplify(expand(graph, target));
  if (verifies()) ir::verify(graph);
  return result;
}

}  // namespace

Compiled compile(const Program& program, const Facts& facts, const Target& target) {
  const Specialised prepared = prepare(program, facts, target);
  const Context context(prepared, target, program.deterministic);
  Compiled compiled = lower(context, fuse(context));
  if (verifies()) {
    rt::verify(compiled.plan);
    for (const ir::Kernel& kernel : compiled.kernels) ir::verify(kernel);
  }
  return compiled;
}

std::string describe_fusion(const Program& program, const Facts& facts, const Target& target) {
  const Specialised prepared = prepare(program, facts, target);
  const Context context(prepared, target, program.deterministic);
  return to_string(prepared.graph) + '\n' + to_string(context, fuse(context));
}

}  // namespace tfc::compiler
