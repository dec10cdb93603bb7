// Which processors' code a machine accepts: under TFC_CPU, and in a compiled object.

#include <algorithm>
#include <string>

#include "compiler/backend/llvm/llvm_backend.h"
#include "runtime/model/cpu_features.h"
#include "tests/support/catch.h"

namespace tfc::test {

TEST_CASE("a processor is refused only for instructions that kernels may use") {
#ifdef __x86_64__
  const char* name = GENERATE("x86-64-v3", "haswell", "znver3", "znver4", "icelake-server", "alderlake", "bdver4");
#else
  const char* name = GENERATE("aarch64", "cortex-a53", "cortex-a76", "neoverse-v2", "apple-m1");
#endif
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

TEST_CASE("an Arm processor gives kernels those of its extensions that a compiled object checks for") {
  const auto [name, expected] = GENERATE(table<std::string, std::string>({{"aarch64", ""},
                                                                          {"cortex-a53", ""},
                                                                          {"cortex-a76", " lse dotprod"},
                                                                          {"neoverse-n1", " lse dotprod"},
                                                                          {"apple-m1", " lse dotprod"},
                                                                          {"neoverse-v1", " lse dotprod i8mm bf16"},
                                                                          {"neoverse-v2", " lse dotprod i8mm bf16"}}));
  const cpu::Processor processor = cpu::find_processor(name);
  std::string used;
  for (const rt::CpuFeature& feature : rt::cpu_features())
    if (cpu::may_use(processor, feature.name)) used.append(" ").append(feature.name);
  CHECK(used == expected);
  for (const char* extension : {"sve", "sve2", "sha3", "fullfp16", "rcpc"}) CHECK(!cpu::may_use(processor, extension));
  CHECK(processor.lanes == 4);
  CHECK(processor.registers == 32);
}

TEST_CASE("a machine runs no code of the other architecture") {
#ifdef __x86_64__
  CHECK(cpu::missing_feature(cpu::find_processor("cortex-a53")) == "aarch64");
#else
  CHECK(cpu::missing_feature(cpu::find_processor("x86-64")) == "x86_64");
#endif
  CHECK(cpu::missing_feature(cpu::find_processor("generic")).empty());
}

}  // namespace tfc::test
