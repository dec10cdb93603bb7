#include <sched.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "runtime/distributed/launcher.h"
#include "runtime/threads/cgroup.h"
#include "runtime/threads/thread_pool.h"

namespace tfc::rt {
namespace {

int cpus_in_affinity_mask() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

/// Those that the process could use if its launcher had not bound it to some. The kernel cuts a mask down to them.
int cpus_of_job() {
  cpu_set_t own, all;
  if (sched_getaffinity(0, sizeof own, &own) != 0) return cpus_in_affinity_mask();
  std::memset(&all, 0xff, sizeof all);
  sched_setaffinity(0, sizeof all, &all);
  const int count = cpus_in_affinity_mask();
  sched_setaffinity(0, sizeof own, &own);
  return count;
}

}  // namespace

int cpu_limit() {
  const int cpus = cpus_in_affinity_mask(), sharers = launcher().local_size;
  const int all = sharers == 1 ? cpus : cpus_of_job();
  return std::clamp(std::min(all, cgroup_cpu_quota().value_or(all)) / sharers, 1, cpus);
}

}  // namespace tfc::rt
