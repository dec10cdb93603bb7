// Stands in for a profiler: NVTX loads it, and it prints the ranges.

#include <cstdint>
#include <cstdio>

namespace {

// From nvtxTypes.h.
constexpr uint32_t callbacks_table = 1;
constexpr int core_module = 1, push_slot = 9, pop_slot = 11;
struct Callbacks {
  size_t size;
  int (*functions_of)(int module, void**** table, unsigned* count);
};

int push(const char* name) { return std::printf("(%s\n", name); }
int pop() { return std::printf(")\n"); }

}  // namespace

extern "C" int InitializeInjectionNvtx2(const void* (*table_of)(uint32_t)) {
  void*** slots = nullptr;
  unsigned count = 0;
  static_cast<const Callbacks*>(table_of(callbacks_table))->functions_of(core_module, &slots, &count);
  *slots[push_slot] = reinterpret_cast<void*>(&push);
  *slots[pop_slot] = reinterpret_cast<void*>(&pop);
  return 1;
}
