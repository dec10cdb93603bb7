#include <sched.h>

#include <algorithm>
#include <thread>

#include "runtime/cgroup.h"
#include "runtime/thread_pool.h"

namespace tfc::rt {
namespace {

int cpus_in_affinity_mask() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

}  // namespace

int cpu_limit() {
  const int cpus = cpus_in_affinity_mask();
  return std::min(cpus, cgroup_cpu_quota().value_or(cpus));
}

}  // namespace tfc::rt
