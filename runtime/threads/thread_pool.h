#pragma once

#include <cstdint>

#include "tfc/function_ref.h"

namespace tfc::rt {

/// Calls `run(first, end)` on ranges that cover [0, count), on the caller's thread and the pool's. A range that has
/// started runs to its end. Callers at the same time get equal shares of the pool's threads.
/// The first exception is passed on.
void parallel_for(int64_t count, FunctionRef<void(int64_t, int64_t)> run);

/// How many CPUs this process may keep busy, by its affinity mask, its cgroup's quota and the other ranks on the
/// machine.
int cpu_limit();

}  // namespace tfc::rt
