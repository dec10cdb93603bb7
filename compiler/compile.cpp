#include "compiler/compile.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "compiler/fusion/fuse.h"
#include "compiler/fusion/placement.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verify.h"
#include "compiler/plan/lower.h"
#include "compiler/transform/expand.h"
#include "compiler/transform/guard_reads.h"
#include "compiler/transform/multiply_add.h"
#include "compiler/transform/protect_variables.h"
#include "compiler/transform/simplify.h"
#include "runtime/counters.h"

namespace tfc::compiler {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): tfc never sets a variable.
/// Set TFC_VERIFY to check the IR that the passes make.
const bool verifies = std::getenv("TFC_VERIFY") != nullptr;
/// Set TFC_DUMP to "fused", "plan" or "kernel", or to several, to see each program as it is compiled.
bool dumps(const char* form) {
  const char* forms = std::getenv("TFC_DUMP");
  return forms && std::strstr(forms, form);
}
// NOLINTEND(concurrency-mt-unsafe)

std::string text_of(const Context& context, const Block& block) {
  return to_string(context.graph, {.locations = false, .keeps_ids = true}) + '\n' + to_string(context, block);
}

bool has_op(const ir::Graph& graph, std::initializer_list<ir::Op> ops) {
  return std::ranges::any_of(graph.nodes, [&](const ir::Node& node) { return std::ranges::count(ops, node.op) > 0; });
}

Specialised prepare(const Program& program, const Facts& facts, const Target& target) {
  using ir::Op;
  Specialised result = specialise(program, facts);
  ir::Graph& graph = result.graph;
  const bool reads_by_index = has_op(graph, {Op::gather, Op::read});
  if (reads_by_index) graph = ir::simplify(ir::guard_reads(graph));
  const bool can_stop =
      target.is_gpu || reads_by_index || has_op(graph, {Op::scatter, Op::check, Op::guard, Op::loop, Op::launch});
  if (can_stop && std::ranges::any_of(result.parameters, [](const Parameter& p) { return p.new_value >= 0; }))
    graph = protect_variables(result);

  graph = ir::simplify(expand(graph, target));
  graph = ir::fuse_multiply_adds(graph);
  if (verifies) ir::verify(graph);
  return result;
}

}  // namespace

Compiled compile(const Program& program, const Facts& facts, const Target& target) {
  const rt::PassTimer timer;
  const Specialised prepared = prepare(program, facts, target);
  const Context context(prepared, target, place(prepared, target), program.deterministic);
  const Block block = fuse(context);
  if (dumps("fused")) fmt::print(stderr, "{}\n", text_of(context, block));
  Compiled compiled = lower(context, block);
  if (dumps("plan")) fmt::print(stderr, "{}\n", to_string(compiled.plan));
  for (const ir::Kernel& kernel : compiled.kernels)
    if (dumps("kernel")) fmt::print(stderr, "{}\n", to_string(kernel, {.locations = false}));
  if (verifies) {
    rt::verify(compiled.plan);
    for (const ir::Kernel& kernel : compiled.kernels) ir::verify(kernel);
  }
  return compiled;
}

std::string describe_fusion(const Program& program, const Facts& facts, const Target& target) {
  const Specialised prepared = prepare(program, facts, target);
  const Context context(prepared, target, place(prepared, target), program.deterministic);
  return text_of(context, fuse(context));
}

}  // namespace tfc::compiler
