// From Kernel IR to an object. The IR arrives with its loops and vectors as they should be, so few passes are needed.

#include <llvm/ADT/SmallString.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Transforms/Scalar.h>

#include "compiler/backend/llvm/emit_module.h"
#include "compiler/backend/llvm/interleave.h"
#include "compiler/backend/llvm/target.h"
#include "compiler/backend/math/expand.h"
#include "runtime/model/image.h"
#include "runtime/profile/counters.h"
#include "runtime/support/fail.h"

namespace tfc::cpu {
namespace {

/// A module on its way to an object.
class CompilationUnit {
 public:
  CompilationUnit(const Processor& processor, Output output)
      : processor_(processor), machine_(machine_for(processor)), output_(output) {
    context_.setDiscardValueNames(output != Output::llvm);
    module_.setTargetTriple(TripleArgument(processor.triple));
    module_.setDataLayout(machine_.createDataLayout());
  }

  void add(const ir::Kernel& kernel, const std::string& entry) {
    const rt::PassTimer timer;
    if (kernel.subgroup_size > 32 || !llvm::isPowerOf2_32(kernel.subgroup_size))
      fail("a CPU's subgroups have 1, 2, 4, 8, 16 or 32 lanes, but this kernel asks for {}", kernel.subgroup_size);
    const std::set<math::Function> outlined = math::functions_to_outline(kernel, math::is_library_function);
    const auto is_inlined = [&](const ir::Node& node) { return !outlined.contains(math::Function::of(node)); };
    ir::Kernel expanded = math::expand(kernel, is_inlined);
    if (std::ranges::any_of(kernel.body.nodes, math::is_library_function, &ir::Node::op)) interleave(expanded.body);
    emit_module(expanded, outlined, features_of(machine_), entry, module_);
    for (const ir::Node& node : expanded.body.nodes) {
      unrolls_ |= node.op == ir::Op::loop && !node.ints.empty();
      has_locals_ |= node.op == ir::Op::local_buffer;
    }
    std::string problem;
    llvm::raw_string_ostream stream(problem);
    // LLVM would crash the process on invalid IR.
    if (llvm::verifyFunction(*module_.getFunction(entry), &stream))
      fail("kernel '{}' became invalid LLVM IR: {}", kernel.name, problem);
  }

  /// The kernels with these entries become private, and the tfc_image that refers to them is the only symbol.
  void add_image(const Image& image, const std::vector<std::string>& entries) {
    std::vector<llvm::Constant*> table;
    for (const std::string& entry : entries) {
      for (const std::string& name : {entry, entry + scratch_suffix}) {
        module_.getNamedValue(name)->setLinkage(llvm::GlobalValue::InternalLinkage);
        table.push_back(module_.getNamedValue(name));
      }
    }
    llvm::ArrayType* table_type = llvm::ArrayType::get(llvm::PointerType::get(context_, 0), table.size());
    llvm::Constant* fields =
        llvm::ConstantStruct::getAnon({llvm::ConstantInt::get(llvm::Type::getInt64Ty(context_), image.version),
                                       global(llvm::ConstantDataArray::getString(context_, image.manifest)),
                                       global(llvm::ConstantDataArray::getString(context_, image.data)),
                                       global(llvm::ConstantArray::get(table_type, table))});
    global(fields, image.symbol);
  }

  std::string finish() {
    tune(module_, processor_);
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    // The code generator runs on the legacy pass manager. Sharing it with these passes saves linking the new one's.
    llvm::legacy::PassManager passes;
    passes.add(llvm::createTargetTransformInfoWrapperPass(machine_.getTargetIRAnalysis()));
    passes.add(llvm::createEarlyCSEPass());
    passes.add(llvm::createCFGSimplificationPass());
    if (unrolls_) passes.add(llvm::createLoopUnrollPass(2, true));
    if (has_locals_) passes.add(llvm::createSROAPass());
    const auto type =
        output_ == Output::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (output_ != Output::llvm && machine_.addPassesToEmitFile(passes, stream, nullptr, type))
      fail("LLVM cannot write code for {}", std::string_view(machine_.getTargetCPU()));
    passes.run(module_);
    if (output_ == Output::llvm) stream << module_;
    return std::string(bytes);
  }

 private:
  /// With no name it is private.
  llvm::GlobalVariable* global(llvm::Constant* contents, const std::string& name = "") {
    const auto linkage = name.empty() ? llvm::GlobalValue::PrivateLinkage : llvm::GlobalValue::ExternalLinkage;
    auto* variable = new llvm::GlobalVariable(module_, contents->getType(), true, linkage, contents, name);
    variable->setAlignment(llvm::Align(rt::data_alignment));
    return variable;
  }

  const Processor& processor_;
  llvm::TargetMachine& machine_;
  Output output_;
  llvm::LLVMContext context_;
  llvm::Module module_{"tfc", context_};
  bool unrolls_ = false, has_locals_ = false;
};

}  // namespace

std::string compile(const ir::Kernel& kernel, const Processor& processor, Output output, const std::string& entry) {
  CompilationUnit unit(processor, output);
  unit.add(kernel, entry);
  return unit.finish();
}

std::string compile_image(const Image& image, const Processor& processor) {
  CompilationUnit unit(processor, Output::object);
  std::vector<std::string> entries;
  for (const ir::Kernel& kernel : image.kernels)
    unit.add(kernel, entries.emplace_back(fmt::format("{}_{}", default_entry, entries.size())));
  unit.add_image(image, entries);
  return unit.finish();
}

}  // namespace tfc::cpu
