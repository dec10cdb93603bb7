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

/// The CPUs that the process could use if its MPI launcher had not bound it to some. It asks for all CPUs for a moment,
/// and Linux cuts that mask down to those that are allowed.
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
  const int cpus = cpus_in_affinity_mask(), local_ranks = launcher().local_size;
  const int all = local_ranks == 1 ? cpus : cpus_of_job();
  return std::clamp(std::min(all, cgroup_cpu_quota().value_or(all)) / local_ranks, 1, cpus);
}

}  // namespace tfc::rt
