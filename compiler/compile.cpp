#include "compiler/compile.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "compiler/forms.h"
#include "compiler/fusion/fuse.h"
#include "compiler/ir/collective_op.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verify.h"
#include "compiler/plan/lower.h"
#include "compiler/transform/chain/chains.h"
#include "compiler/transform/channels_last.h"
#include "compiler/transform/dependent_reductions.h"
#include "compiler/transform/depth_order.h"
#include "compiler/transform/expand.h"
#include "compiler/transform/guard_reads.h"
#include "compiler/transform/matrix_vector.h"
#include "compiler/transform/multiply_add.h"
#include "compiler/transform/narrow_indices.h"
#include "compiler/transform/protect_variables.h"
#include "compiler/transform/rows/lower_rows.h"
#include "compiler/transform/segments.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/sink_transposes.h"
#include "compiler/transform/stages/stages.h"
#include "compiler/transform/threads/local_memory.h"
#include "compiler/transform/threads/loop_bounds.h"
#include "compiler/transform/threads/serial_loops.h"
#include "compiler/transform/threads/thread_sums.h"
#include "runtime/profile/counters.h"

namespace tfc::compiler {
namespace {

/// Set TFC_VERIFY to check the IR that the passes make.
const bool verifies =
    std::getenv("TFC_VERIFY") != nullptr;  // NOLINT(concurrency-mt-unsafe): tfc never sets a variable.

bool has_op(const ir::Graph& graph, std::initializer_list<ir::Op> ops) {
  return std::ranges::any_of(graph.nodes, [&](const ir::Node& node) { return std::ranges::count(ops, node.op) > 0; });
}

/// Writes the facts into the program, and makes its behaviour on errors explicit: which reads can fail, and that no
/// variable is written before the checks that precede the write.
Specialised prepare(const Program& program, const Facts& facts, const TargetInfo& target) {
  using ir::Op;
  Specialised result = specialise(program, facts);
  ir::Graph& graph = result.graph;
  const bool reads_by_index = has_op(graph, {Op::gather, Op::read});
  if (reads_by_index) graph = ir::simplify(ir::guard_reads(graph));
  const bool can_stop = target.is_gpu || reads_by_index ||
                        has_op(graph, {Op::scatter, Op::check, Op::guard, Op::loop, Op::launch, Op::collective});
  const bool assigns_variables =
      std::ranges::any_of(result.parameters, [](const Parameter& p) { return p.new_value >= 0; });
  if (can_stop && assigns_variables) graph = protect_variables(result);
  return result;
}

/// Lowers the structured ops, such as `thread_sum`, `map_rows` and `tabulate`, to plain ops or to launches.
Specialised with_plain_ops(Specialised program, const TargetInfo& target, bool deterministic) {
  ir::Graph& graph = program.graph;
  if (has_op(graph, {ir::Op::thread_sum}))
    graph = ir::simplify(ir::lower_thread_sums(ir::simplify(graph), target, deterministic));
  if (has_op(graph, {ir::Op::map_rows})) graph = ir::simplify(ir::lower_rows(ir::simplify(graph)));
  if (ir::has_batched_product(graph)) {
    graph = ir::simplify(ir::put_channels_last(graph, target));
    if (!target.is_gpu) graph = ir::order_depths_as_stored(graph);
  }
  if (const auto staged = ir::launch_stages(graph, target)) graph = ir::simplify(*staged);
  graph = ir::simplify(expand(graph));
  if (const auto versioned = ir::check_bounds_before_loops(graph)) graph = ir::simplify(*versioned);
  if (const auto serial = ir::launch_serial_loops(graph)) graph = ir::simplify(*serial);
  if (const auto held = ir::hold_in_local_memory(graph)) graph = ir::simplify(*held);
  return program;
}

/// The last passes before placement, which run once for each form of the program.
Specialised with_final_graph(Specialised program, const TargetInfo& target) {
  ir::Graph& graph = program.graph;
  if (ir::has_segments(graph)) graph = ir::simplify(ir::lower_segments(graph, target));
  if (ir::has_indices_to_narrow(graph)) graph = ir::narrow_indices(graph);
  graph = ir::fuse_multiply_adds(graph);
  if (has_op(graph, {ir::Op::transpose})) graph = ir::simplify(ir::sink_transposes(graph));
  if (verifies) ir::verify(graph);
  return program;
}

/// Tries each rewrite of the program's reductions in turn, and keeps it if the fused program's estimate is lower.
std::unique_ptr<Form> with_best_reductions(Specialised program, const TargetInfo& target, bool deterministic,
                                           const Preferences& preferences) {
  const auto form_of = [&](const Specialised& own) {
    return std::make_unique<Form>(with_final_graph(own, target), target, deterministic, preferences);
  };
  std::unique_ptr<Form> best = form_of(program);
  const auto consider = [&](const std::optional<ir::Graph>& rewritten) {
    if (!rewritten) return;
    Specialised other{ir::simplify(*rewritten), program.parameters, program.unchained};
    std::unique_ptr<Form> form = form_of(other);
    if (!forces_one_pass() && form->seconds() >= best->seconds()) return;
    best = std::move(form);
    program = std::move(other);
  };
  constexpr int64_t longest_kept_row = 4096;
  consider(ir::merge_dependent_reductions(program.graph, longest_kept_row));
  consider(ir::join_norms_and_gates(program.graph));
  return best;
}

/// Forms each chain of products that lowers the estimate of its part of the program.
Specialised with_chains(Specialised program, const TargetInfo& target, bool deterministic) {
  if (!has_op(program.graph, {ir::Op::contract})) return program;
  const auto estimate = [&](const ir::Graph& part) {
    Specialised own{part, std::vector<Parameter>(part.root().params.size())};
    return with_best_reductions(with_plain_ops(std::move(own), target, deterministic), target, deterministic, {})
        ->seconds();
  };
  program.graph = ir::simplify(program.graph);
  ir::Chained chained = ir::form_chains(program.graph, {target, estimate, forces_chains()});
  if (chained.graph) program.graph = std::move(*chained.graph);
  program.unchained = std::move(chained.refusals);
  return program;
}

std::unique_ptr<Form> best_form(const Program& program, const Facts& facts, const TargetInfo& target,
                                const Preferences& preferences) {
  Specialised prepared = prepare(program, facts, target);
  prepared = with_chains(std::move(prepared), target, program.deterministic);
  prepared = with_plain_ops(std::move(prepared), target, program.deterministic);
  std::unique_ptr<Form> form = with_best_reductions(std::move(prepared), target, program.deterministic, preferences);
  return with_best_placement(std::move(form), preferences);
}

void dump(const Compiled& compiled) {
  if (dumps("plan")) fmt::print(stderr, "{}\n", to_string(compiled.plan));
  for (size_t i = 0; i < compiled.kernels.size(); ++i) {
    if (dumps("kernel")) fmt::print(stderr, "{}\n", to_string(*compiled.kernels[i], {.locations = false}));
    const std::shared_ptr<const Choice>& choice = compiled.choices[i];
    const bool is_already_shown = i > 0 && choice == compiled.choices[i - 1];
    if (!dumps("candidates") || !choice || is_already_shown) continue;
    for (const Candidate& candidate : choice->alternatives)
      fmt::print(stderr, "candidate\t{}\n", describe_candidate(choice->key, candidate));
  }
}

}  // namespace

bool dumps(const char* form) {
  const char* forms = std::getenv("TFC_DUMP");  // NOLINT(concurrency-mt-unsafe): tfc never sets a variable.
  return forms && std::strstr(forms, form);
}

Compiled compile(const Program& program, const Facts& facts, const TargetInfo& target, Preferences preferences) {
  const rt::PassTimer timer;
  preferences.keeps_alternatives |= dumps("candidates");
  const std::unique_ptr<Form> fused = best_form(program, facts, target, preferences);
  if (dumps("fused")) fmt::print(stderr, "{}\n", fused->text());
  if (ir::communicates(program.graph)) add_agreement(fused->block);
  Compiled compiled = lower(fused->context, fused->block, fused->scheduler);
  dump(compiled);
  if (verifies) {
    rt::verify(compiled.plan);
    for (const auto& kernel : compiled.kernels) {
      ir::verify(*kernel);
      ir::check_group_memory(*kernel, target.group_memory);
    }
  }
  return compiled;
}

Compiled compile_around_flaws(const Program& program, const Facts& facts, const TargetInfo& target,
                              Preferences preferences, FlawFinder find_flaws) {
  constexpr int most_attempts = 4;
  const auto is_product = [](const std::shared_ptr<const Choice>& choice) { return choice && choice->is_product; };
  for (int attempt = 1;; ++attempt) {
    Compiled compiled = compile(program, facts, target, preferences);
    const bool may_be_flawed =
        target.backend == TargetInfo::Backend::cuda && std::ranges::any_of(compiled.choices, is_product);
    if (!may_be_flawed || attempt == most_attempts) return compiled;
    const std::vector<bool> is_flawed = find_flaws(compiled.kernels);
    const size_t known = preferences.flawed.size();
    for (size_t i = 0; i < is_flawed.size(); ++i) {
      const std::shared_ptr<const Choice>& choice = compiled.choices[i];
      if (!is_flawed[i] || !is_product(choice)) continue;
      const bool is_generated = choice->chosen.config.family->emit != nullptr;  // And not a call of cuBLASLt.
      if (is_generated) preferences.flawed.emplace(choice->key, to_string(choice->chosen.config));
    }
    if (preferences.flawed.size() == known) return compiled;
  }
}

std::string describe_fusion(const Program& program, const Facts& facts, const TargetInfo& target) {
  return best_form(program, facts, target, {})->text();
}

}  // namespace tfc::compiler
