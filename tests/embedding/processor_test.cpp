// Which processors' code a machine accepts: under TFC_CPU, and in a compiled object.

#include <algorithm>

#include "compiler/backend/llvm/llvm_backend.h"
#include "runtime/model/cpu_features.h"
#include "tests/support/catch.h"

#ifdef __x86_64__

namespace tfc::test {

TEST_CASE("a processor is refused only for instructions that kernels may use") {
  const char* name = GENERATE("x86-64-v3", "haswell", "znver3", "znver4", "icelake-server", "alderlake", "bdver4");
  CAPTURE(name);
  const cpu::Processor processor = cpu::find_processor(name);
  const bool compiled_object_opens = std::ranges::none_of(rt::cpu_features(), [&](const rt::CpuFeature& feature) {
    return !feature.is_usable && cpu::may_use(processor, feature.name);
  });
  CHECK(cpu::missing_feature(processor).empty() == compiled_object_opens);
}

TEST_CASE("kernels use no extension that a compiled object cannot check for") {
  const cpu::Processor processor = cpu::find_processor("sierraforest");
  CHECK(cpu::may_use(processor, "avxvnni"));
  for (const char* extension : {"avxifma", "avxneconvert", "avxvnniint8"}) CHECK(!cpu::may_use(processor, extension));
}

}  // namespace tfc::test

#endif
