#pragma once

// The table that `--profile` prints. Kernels with the same code, such as those of a model's layers, share a row:
//
//      time  share  launches      each     GB/s  GFLOP/s       limit  kernel
//   1.92 ms  61.0%        12    160 us   2516.6    629.1  83% memory  pointwise  model.tfc:7  in block

#include <string>

#include "runtime/profile/profiler.h"

namespace tfc::detail {

std::string profile_table(const rt::Timings& timings);

}  // namespace tfc::detail
