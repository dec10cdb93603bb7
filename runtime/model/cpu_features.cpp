#include "runtime/model/cpu_features.h"

#ifdef __x86_64__
// glibc's header is written for C.
#undef _Bool
#define _Bool bool
#include <sys/platform/x86.h>
#endif

namespace tfc::rt {

std::span<const CpuFeature> cpu_features() {
#ifdef __x86_64__
  static const CpuFeature features[] = {
      {"sse3", CPU_FEATURE_ACTIVE(SSE3)},
      {"ssse3", CPU_FEATURE_ACTIVE(SSSE3)},
      {"sse4.1", CPU_FEATURE_ACTIVE(SSE4_1)},
      {"sse4.2", CPU_FEATURE_ACTIVE(SSE4_2)},
      {"sse4a", CPU_FEATURE_ACTIVE(SSE4A)},
      {"popcnt", CPU_FEATURE_ACTIVE(POPCNT)},
      {"lzcnt", CPU_FEATURE_ACTIVE(LZCNT)},
      {"movbe", CPU_FEATURE_ACTIVE(MOVBE)},
      {"bmi", CPU_FEATURE_ACTIVE(BMI1)},
      {"bmi2", CPU_FEATURE_ACTIVE(BMI2)},
      {"tbm", CPU_FEATURE_ACTIVE(TBM)},
      {"gfni", CPU_FEATURE_ACTIVE(GFNI)},
      {"f16c", CPU_FEATURE_ACTIVE(F16C)},
      {"fma", CPU_FEATURE_ACTIVE(FMA)},
      {"fma4", CPU_FEATURE_ACTIVE(FMA4)},
      {"xop", CPU_FEATURE_ACTIVE(XOP)},
      {"avx", CPU_FEATURE_ACTIVE(AVX)},
      {"avx2", CPU_FEATURE_ACTIVE(AVX2)},
      {"avxvnni", CPU_FEATURE_ACTIVE(AVX_VNNI)},
      {"avx512f", CPU_FEATURE_ACTIVE(AVX512F)},
      {"avx512bw", CPU_FEATURE_ACTIVE(AVX512BW)},
      {"avx512cd", CPU_FEATURE_ACTIVE(AVX512CD)},
      {"avx512dq", CPU_FEATURE_ACTIVE(AVX512DQ)},
      {"avx512vl", CPU_FEATURE_ACTIVE(AVX512VL)},
      {"avx512ifma", CPU_FEATURE_ACTIVE(AVX512_IFMA)},
      {"avx512vbmi", CPU_FEATURE_ACTIVE(AVX512_VBMI)},
      {"avx512vbmi2", CPU_FEATURE_ACTIVE(AVX512_VBMI2)},
      {"avx512vnni", CPU_FEATURE_ACTIVE(AVX512_VNNI)},
      {"avx512bitalg", CPU_FEATURE_ACTIVE(AVX512_BITALG)},
      {"avx512vpopcntdq", CPU_FEATURE_ACTIVE(AVX512_VPOPCNTDQ)},
      {"avx512bf16", CPU_FEATURE_ACTIVE(AVX512_BF16)},
      {"avx512fp16", CPU_FEATURE_ACTIVE(AVX512_FP16)},
  };
  return features;
#else
  return {};
#endif
}

}  // namespace tfc::rt
