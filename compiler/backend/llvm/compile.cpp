// From Kernel IR to an object. The IR arrives with its loops and vectors as they should be, so few passes are needed.

#include <llvm/ADT/SmallString.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Transforms/Scalar.h>

#include <algorithm>

#include "compiler/backend/llvm/emit_module.h"
#include "compiler/backend/llvm/target.h"
#include "compiler/backend/math/expand.h"
#include "runtime/fail.h"

namespace tfc::cpu {
namespace {

// The code generator runs on the legacy pass manager. Sharing it with these passes saves linking the new one's.
void add_optimizations(const ir::Graph& graph, llvm::legacy::PassManager& passes) {
  const auto asks_to_unroll = [](const ir::Node& node) { return node.op == ir::Op::loop && !node.ints.empty(); };
  const auto is_local = [](const ir::Node& node) { return node.op == ir::Op::local_buffer; };
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  if (std::ranges::any_of(graph.nodes, asks_to_unroll)) passes.add(llvm::createLoopUnrollPass(2, true));
  if (std::ranges::any_of(graph.nodes, is_local)) passes.add(llvm::createSROAPass());
}

}  // namespace

std::string compile(const ir::Kernel& kernel, const Processor& processor, Output output, const std::string& entry) {
  if (kernel.subgroup_size > 32 || !llvm::isPowerOf2_32(kernel.subgroup_size))
    fail("a CPU's subgroups have 1, 2, 4, 8, 16 or 32 lanes, but this kernel asks for {}", kernel.subgroup_size);
  llvm::TargetMachine& machine = machine_for(processor);

  llvm::LLVMContext context;
  context.setDiscardValueNames(output != Output::llvm);
  llvm::Module module("tfc", context);
  module.setTargetTriple(machine.getTargetTriple().str());
  module.setDataLayout(machine.createDataLayout());
  const ir::Kernel expanded = math::expand(kernel, [](const ir::Node&) { return true; });
  emit_module(expanded, features_of(machine), entry, module);

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  // LLVM would crash the process on invalid IR.
  if (llvm::verifyModule(module, &stream))
    fail("kernel '{}' became invalid LLVM IR: {}", kernel.name, std::string_view(bytes.str()));

  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  add_optimizations(expanded.body, passes);
  const auto type = output == Output::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
  if (output != Output::llvm && machine.addPassesToEmitFile(passes, stream, nullptr, type))
    fail("LLVM cannot write code for {}", processor.name);
  passes.run(module);
  if (output == Output::llvm) stream << module;
  return std::string(bytes);
}

}  // namespace tfc::cpu
