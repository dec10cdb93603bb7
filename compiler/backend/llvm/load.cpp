// Links objects into this process. Each has a library of its own, so that names never clash and it can go alone.

#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#if LLVM_VERSION_MAJOR >= 21
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#endif

#include <mutex>

#include "compiler/backend/llvm/llvm_backend.h"
#include "runtime/device/cpu_driver.h"
#include "runtime/support/fail.h"

namespace tfc::cpu {
namespace {

template <class T>
T value_or_fail(llvm::Expected<T> result) {
  if (!result) fail("cannot load a CPU kernel: {}", toString(result.takeError()));
  return std::forward<T>(*result);
}

class Linker {
 public:
  Linker() {
    // What goes wrong comes back from the lookup too.
    session_.setErrorReporter(llvm::consumeError);
    libm_.addGenerator(value_or_fail(llvm::orc::DynamicLibrarySearchGenerator::Load("libm.so.6", '\0')));
  }

  std::shared_ptr<rt::CpuKernel> link(const std::string& object, const std::string& entry) {
    auto kernel = std::make_shared<rt::CpuKernel>();
    const std::lock_guard lock(mutex_);
    llvm::orc::JITDylib& library = session_.createBareJITDylib(std::to_string(++libraries_));
    kernel->code = std::shared_ptr<void>(&library, [this](llvm::orc::JITDylib* unused) { unlink(*unused); });
    library.addToLinkOrder(libm_);
    if (llvm::Error error = layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object)))
      fail("cannot load a CPU kernel: {}", toString(std::move(error)));
    const auto find = [&](const std::string& name) { return value_or_fail(session_.lookup({&library}, name)); };
    kernel->entry = find(entry).getAddress().toPtr<rt::CpuKernel::Entry>();
    kernel->scratch_bytes = *find(entry + scratch_suffix).getAddress().toPtr<const int64_t*>();
    return kernel;
  }

 private:
  void unlink(llvm::orc::JITDylib& library) {
    const std::lock_guard lock(mutex_);
    llvm::consumeError(session_.removeJITDylib(library));
  }

  std::mutex mutex_;
  llvm::orc::ExecutionSession session_{value_or_fail(
      llvm::orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<llvm::orc::InPlaceTaskDispatcher>()))};
  llvm::orc::ObjectLinkingLayer layer_{session_};
  llvm::orc::JITDylib& libm_ = session_.createBareJITDylib("libm");
  int64_t libraries_ = 0;
};

}  // namespace

std::shared_ptr<rt::LoadedKernel> load(const std::string& object, const std::string& entry) {
  static auto& linker = *new Linker;
  return linker.link(object, entry);
}

}  // namespace tfc::cpu
