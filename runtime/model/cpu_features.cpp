#include "runtime/model/cpu_features.h"

#ifdef __x86_64__
// glibc's header is written for C.
#undef _Bool
#define _Bool bool
#include <sys/platform/x86.h>
#define TFC_X86_HAS CPU_FEATURE_ACTIVE
#else
#define TFC_X86_HAS(feature) false
#endif

#ifdef __aarch64__
#include <sys/auxv.h>
#define TFC_ARM_HAS(word, bit) ((getauxval(word) & (bit)) != 0)
#else
#define TFC_ARM_HAS(word, bit) false
#endif

namespace tfc::rt {

std::span<const CpuFeature> cpu_features() {
  static const CpuFeature features[] = {
      {"sse3", TFC_X86_HAS(SSE3)},
      {"ssse3", TFC_X86_HAS(SSSE3)},
      {"sse4.1", TFC_X86_HAS(SSE4_1)},
      {"sse4.2", TFC_X86_HAS(SSE4_2)},
      {"sse4a", TFC_X86_HAS(SSE4A)},
      {"popcnt", TFC_X86_HAS(POPCNT)},
      {"lzcnt", TFC_X86_HAS(LZCNT)},
      {"movbe", TFC_X86_HAS(MOVBE)},
      {"bmi", TFC_X86_HAS(BMI1)},
      {"bmi2", TFC_X86_HAS(BMI2)},
      {"tbm", TFC_X86_HAS(TBM)},
      {"gfni", TFC_X86_HAS(GFNI)},
      {"f16c", TFC_X86_HAS(F16C)},
      {"fma", TFC_X86_HAS(FMA)},
      {"fma4", TFC_X86_HAS(FMA4)},
      {"xop", TFC_X86_HAS(XOP)},
      {"avx", TFC_X86_HAS(AVX)},
      {"avx2", TFC_X86_HAS(AVX2)},
      {"avxvnni", TFC_X86_HAS(AVX_VNNI)},
      {"avx512f", TFC_X86_HAS(AVX512F)},
      {"avx512bw", TFC_X86_HAS(AVX512BW)},
      {"avx512cd", TFC_X86_HAS(AVX512CD)},
      {"avx512dq", TFC_X86_HAS(AVX512DQ)},
      {"avx512vl", TFC_X86_HAS(AVX512VL)},
      {"avx512ifma", TFC_X86_HAS(AVX512_IFMA)},
      {"avx512vbmi", TFC_X86_HAS(AVX512_VBMI)},
      {"avx512vbmi2", TFC_X86_HAS(AVX512_VBMI2)},
      {"avx512vnni", TFC_X86_HAS(AVX512_VNNI)},
      {"avx512bitalg", TFC_X86_HAS(AVX512_BITALG)},
      {"avx512vpopcntdq", TFC_X86_HAS(AVX512_VPOPCNTDQ)},
      {"avx512bf16", TFC_X86_HAS(AVX512_BF16)},
      {"avx512fp16", TFC_X86_HAS(AVX512_FP16)},
      {"lse", TFC_ARM_HAS(AT_HWCAP, HWCAP_ATOMICS)},
      {"dotprod", TFC_ARM_HAS(AT_HWCAP, HWCAP_ASIMDDP)},
      {"i8mm", TFC_ARM_HAS(AT_HWCAP2, HWCAP2_I8MM)},
      {"bf16", TFC_ARM_HAS(AT_HWCAP2, HWCAP2_BF16)},
  };
  return features;
}

}  // namespace tfc::rt
