#include "compiler/backend/cuda/prelude.h"

#include <fmt/core.h>

#include <vector>

namespace tfc::cuda {
namespace {

constexpr const char* type_names = R"cuda(typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16, f16, bf16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
)cuda";

struct Helper {
  std::string name;
  std::string definition;
};

Helper extremum(std::string_view name) {
  return {fmt::format("{}_or_nan", name), fmt::format(R"cuda(
__device__ inline f64 {0}_or_nan(f64 a, f64 b) {{ return a != a ? a : b != b ? b : f{0}(a, b); }}
__device__ inline f32 {0}_or_nan(f32 a, f32 b) {{
#if __CUDA_ARCH__ >= 800
  asm("{0}.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a != a ? a : b != b ? b : f{0}f(a, b);
#endif
}}
)cuda",
                                                      name)};
}

Helper approximation(const std::string& name, std::string_view instruction) {
  return {name, fmt::format(R"cuda(
__device__ inline f32 {}(f32 x) {{
  asm("{}.f32 %0, %0;" : "+f"(x));
  return x;
}}
)cuda",
                            name, instruction)};
}

Helper packing(std::string_view half) {
  return {fmt::format("pack_{}", half), fmt::format(R"cuda(
__device__ inline u32 pack_{0}(f32 low, f32 high) {{
  u32 pair;
  asm("cvt.rn.{0}x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}}
)cuda",
                                                    half)};
}

/// A load and a store of `bits` bits for each order. PTX has no registers of 8 bits.
void add_ordered_accesses(std::vector<Helper>& helpers, int bits) {
  const int held = bits == 8 ? 16 : bits;
  char constraint = 'l';  // The letter by which inline PTX asks for a register of that width.
  if (held == 16) constraint = 'h';
  if (held == 32) constraint = 'r';
  for (const char* order : {"relaxed", "acquire"})
    helpers.push_back({fmt::format("load_{}_{}", order, bits), fmt::format(R"cuda(
__device__ inline u{2} load_{0}_{1}(const void* from) {{
  u{2} bits;
  asm volatile("ld.{0}.gpu.u{1} %0, [%1];" : "={3}"(bits) : "l"(from) : "memory");
  return bits;
}}
)cuda",
                                                                           order, bits, held, constraint)});
  for (const char* order : {"relaxed", "release"})
    helpers.push_back({fmt::format("store_{}_{}", order, bits), fmt::format(R"cuda(
__device__ inline void store_{0}_{1}(void* to, u{2} bits) {{
  asm volatile("st.{0}.gpu.u{1} [%0], %1;" : : "l"(to), "{3}"(bits) : "memory");
}}
)cuda",
                                                                            order, bits, held, constraint)});
}

std::vector<Helper> all_helpers() {
  std::vector<Helper> helpers{
      extremum("min"),
      extremum("max"),
      {"from_f16", R"cuda(
__device__ inline f32 from_f16(f16 half) {
  f32 x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
  return x;
}
)cuda"},
      {"to_f16", R"cuda(
__device__ inline f16 to_f16(f32 x) {
  f16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
  return half;
}
)cuda"},
      {"from_bf16", R"cuda(
__device__ inline f32 from_bf16(bf16 half) { return __uint_as_float(u32(half) << 16); }
)cuda"},
      {"to_bf16", R"cuda(
__device__ inline bf16 to_bf16(f32 x) {
#if __CUDA_ARCH__ >= 800
  bf16 half;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half) : "f"(x));
  return half;
#else
  const u32 bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}
)cuda"},
      packing("bf16"),
      packing("f16"),
      approximation("rsqrt_of_normal", "rsqrt.approx.ftz"),
      approximation("rough_exp2", "ex2.approx.ftz"),
      approximation("rough_tanh", "tanh.approx"),
      approximation("rough_reciprocal", "rcp.approx.ftz"),
      // A vote for each bit is faster than match.any, but keeps the logic unit busy. Hence the assembly, which NVRTC
      // cannot rewrite into longer forms, and a complement by x * -1 - 1, with a -1 that it cannot know.
      {"matching_lanes", R"cuda(
template <int bits>
__device__ inline u32 matching_lanes(u32 lanes, u32 value) {
  const u32 all_ones = 0 - gridDim.z;
  u32 others = 0, waiting = 0;
#pragma unroll
  for (int bit = 0; bit < bits; ++bit) {
    u32 own;
    asm volatile("and.b32 %0, %1, %2;" : "=r"(own) : "r"(value), "r"(1u << bit));
    const u32 set_in = __ballot_sync(lanes, own != 0), unlike = own != 0 ? set_in * all_ones + all_ones : set_in;
    if (bit == 0) others = unlike;
    else if (bit % 2 == 1) waiting = unlike;
    else asm("lop3.b32 %0, %0, %1, %2, 0xfe;" : "+r"(others) : "r"(waiting), "r"(unlike));  // An or of three.
  }
  if (bits % 2 == 0) others |= waiting;
  return lanes & ~others;
}
)cuda"},
      {"fence", R"cuda(
__device__ inline void fence() { asm volatile("fence.acq_rel.gpu;" : : : "memory"); }
)cuda"},
      {"update_atomically", R"cuda(
// Replaces the bits at `at` by `change` of them, and gives the old ones. Narrow ones go by the word around them.
template <class Bits, class Word, class Change>
__device__ inline Bits update_atomically(void* at, Change change) {
  const int skipped = sizeof(Bits) < sizeof(Word) ? u64(at) % sizeof(Word) : 0, shift = 8 * skipped;
  Word* const word = (Word*)((u8*)at - skipped);
  for (Word seen = *(volatile Word*)word;;) {
    const Bits old = Bits(seen >> shift);
    const Word wanted = seen ^ Word(Bits(old ^ change(old))) << shift;
    const Word found = atomicCAS(word, seen, wanted);
    if (found == seen) return old;
    seen = found;
  }
}
)cuda"},
      {"add_four_atomically", R"cuda(
__device__ inline float4 add_four_atomically(f32* at, f32 a, f32 b, f32 c, f32 d) {
  float4 old;
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
  asm volatile("atom.global.add.v4.f32 {%0, %1, %2, %3}, [%4], {%5, %6, %7, %8};"
               : "=f"(old.x), "=f"(old.y), "=f"(old.z), "=f"(old.w)
               : "l"(__cvta_generic_to_global(at)), "f"(a), "f"(b), "f"(c), "f"(d) : "memory");
#else
  old = {atomicAdd(at, a), atomicAdd(at + 1, b), atomicAdd(at + 2, c), atomicAdd(at + 3, d)};
#endif
  return old;
}
)cuda"},
      {"prefetch", R"cuda(
__device__ inline void prefetch(const void* from, u32 bytes) {
  const u64 first = __cvta_generic_to_global(from);
#if __CUDA_ARCH__ >= 900
  if (bytes > 128) {
    const u64 begin = (first + 15) / 16 * 16, end = (first + bytes) / 16 * 16;
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" : : "l"(begin), "r"(u32(end - begin)));
    return;
  }
#endif
  for (u32 i = 0; i < bytes; i += 128) asm volatile("prefetch.global.L2 [%0];" : : "l"(first + i));
}
)cuda"},
      {"group_address", R"cuda(
__device__ inline u32 group_address(const void* at) { return u32(__cvta_generic_to_shared(at)); }
)cuda"},
      {"is_elected", R"cuda(
__device__ inline bool is_elected() {
  u32 chosen;
  asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p; }" : "=r"(chosen));
  return chosen;
}
)cuda"},
      {"TensorMap", R"cuda(
struct alignas(64) TensorMap { u64 words[16]; };
)cuda"},
      // In chunks of 16 bytes: the start, the distance between panels, and that between eight lines and the next eight.
      // The top bits choose the swizzle.
      {"tile_descriptor", R"cuda(
__device__ inline u64 tile_descriptor(u32 tile, u32 chunks, u32 panel_chunks) {
  return (tile / 16 % 16384 + chunks + (panel_chunks << 16)) | u64(64) << 32 | u64(1) << 62;
}
)cuda"},
      // A pool is a run of neighbouring lanes. Each lane adds up the rest of its run, in steps that double.
      {"pool_in_runs", R"cuda(
template <class T>
__device__ inline void add_if(bool wanted, T& sum, T term) {
  if (wanted) sum += term;
}
template <class Key, class... Sums>
__device__ inline bool pool_in_runs(Key key, Sums&... sums) {
  const u32 lanes = __activemask(), lane = threadIdx.x % 32;
  const bool leads = (__shfl_up_sync(lanes, key, 1) != key) | !(lanes << 1 >> lane & 1);
  const u32 ends = (__ballot_sync(lanes, leads) | ~lanes) >> 1 | 1u << 31;
  const int rest = __ffs(ends >> lane);
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    if (!__any_sync(lanes, distance < rest)) break;
    (add_if(distance < rest, sums, __shfl_down_sync(lanes, sums, distance)), ...);
  }
  return leads;
}
)cuda"},
      {"report_failure", R"cuda(
__device__ __noinline__ void report_failure(void* status, i64 token, i64 check, i64 a, i64 b) {
  u64* const failure = (u64*)status;
  if (*(volatile u64*)failure != 0 || atomicCAS(failure, 0, u64(token)) != 0) return;
  failure[1] = check;
  failure[2] = a;
  failure[3] = b;
}
)cuda"},
  };
  for (int bits : {8, 16, 32, 64}) add_ordered_accesses(helpers, bits);
  return helpers;
}

}  // namespace

std::string prelude_for(const std::string& code) {
  static const auto& helpers = *new std::vector<Helper>(all_helpers());
  std::string text = type_names;
  for (const Helper& helper : helpers)
    if (code.find(helper.name) != std::string::npos) text += helper.definition;
  return text;
}

}  // namespace tfc::cuda
