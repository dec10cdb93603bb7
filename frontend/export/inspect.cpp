// An Entry as text: `emit` and `explain`.

#include <algorithm>

#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/compile.h"
#include "compiler/ir/text.h"
#include "compiler/kernel_cache.h"
#include "compiler/tuning.h"
#include "frontend/export/chooser.h"
#include "frontend/export/plan_summary.h"
#include "runtime/support/text_reader.h"
#include "runtime/threads/threads.h"

namespace tfc {
namespace {

using namespace detail;
using compiler::TargetInfo;

const char* comment_marker(const std::string& form) {
  if (form == "llvm") return ";";
  return form == "asm" ? "#" : "//";
}

std::string kernel_text(const ir::Kernel& kernel, const std::string& form, const TargetInfo& target) {
  if (form == "kernel") return to_string(kernel);
  const std::string title = fmt::format("{} {}\n", comment_marker(form), quote(kernel.name));
  if (form == "cuda") return title + cuda::emit_source(kernel);
  if (form == "ptx")
    return title + cuda::compile(cuda::emit_source(kernel), gpu_architecture(target), cuda::CodeFormat::ptx).image;
  return title + cpu::compile(kernel, processor_of(target), form == "llvm" ? cpu::Output::llvm : cpu::Output::assembly);
}

std::string compiled_text(const compiler::Program& program, const compiler::Facts& facts, const std::string& form,
                          const TargetInfo& target) {
  if (form == "fused") return describe_fusion(program, facts, target);
  const compiler::Compiled compiled = compile(program, facts, target, {.recalls_winners = uses_tuning(program)});
  if (form == "plan") return to_string(compiled.plan);
  std::string text;
  for (const auto& kernel : compiled.kernels) text += (text.empty() ? "" : "\n") + kernel_text(*kernel, form, target);
  return text;
}

void check_form(const std::string& form, const TargetInfo& target) {
  if (form == "graph" || form == "dot" || form == "fused" || form == "plan" || form == "kernel") return;
  const bool for_gpu = form == "cuda" || form == "ptx";
  if (!for_gpu && form != "llvm" && form != "asm")
    fail("a form is graph, dot, fused, plan, kernel, llvm, asm, cuda or ptx, but got '{}'", form);
  if (for_gpu != target.is_gpu) fail("{} needs a {} target", form, for_gpu ? "cuda" : "cpu");
}

std::vector<ExampleInput> example_inputs(const SizedTrace& traced) {
  const auto value = [&](const Size& size) { return size.evaluate([&](int id) { return traced.symbols[id]; }); };
  const ir::Graph& graph = traced.program.graph;
  std::vector<ExampleInput> inputs(traced.sources.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const compiler::Input& input = traced.program.inputs[i];
    if (input.is_number && !input.symbols.empty()) inputs[i].number = traced.symbols[input.symbols[0]];
    for (const Size& size : graph.shape(graph.root().params[i])) inputs[i].shape.push_back(value(size));
  }
  return inputs;
}

}  // namespace

std::string emit(const Entry& entry, const std::string& form, const CompileOptions& options, Location where) {
  const CallingSite site(where);
  const TargetInfo target = compiler::parse_target(options.target);
  check_form(form, target);
  check_size_names({&entry, 1}, options);
  const TracedEntry traces = site.call(trace_entry, entry, target, options);
  const SizedTrace& traced = traces.parts.front().trace;
  if (form == "graph") return to_string(traced.program.graph);
  if (form == "dot") return to_dot(traced.program.graph);

  const auto resizes = [&](const Cell& cell) { return traced.resizes(cell); };
  const std::vector<compiler::Facts> variants = variants_of(traces, traces.parts.front(), resizes, target.is_gpu);
  const compiler::Facts& facts = *std::ranges::find_if(variants, [&](const compiler::Facts& candidate) {
    return std::ranges::equal(candidate.sizes, traced.symbols, &compiler::SizeFact::admits);
  });
  std::string text;
  rt::with_ample_stack([&] { text = compiled_text(traced.program, facts, form, target); });
  return text;
}

std::string explain(const Entry& entry, const CompileOptions& options, Location where) {
  const CallingSite site(where);
  const TargetInfo target = compiler::parse_target(options.target);
  check_size_names({&entry, 1}, options);
  const TracedEntry traces = site.call(trace_entry, entry, target, options);
  const SizedTrace& traced = traces.parts.front().trace;
  const compiler::Facts facts = facts_for(traced.program, traced.symbols, largest_constant_for_users);
  const std::string sizes = sizes_text(traces.parts.front().traced_at);
  compiler::Compiled compiled;
  rt::with_ample_stack(
      [&] { compiled = compile(traced.program, facts, target, {.recalls_winners = uses_tuning(traced.program)}); });
  return fmt::format("{} for {}{}{}\n{}", entry.name, target.architecture, sizes.empty() ? "" : ", with ", sizes,
                     summarise(compiled, example_inputs(traced)));
}

}  // namespace tfc
