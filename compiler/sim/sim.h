#pragma once

// The `sim` device runs a GPU's Plan and Kernel IR on the host. It interleaves threads and groups at random, and raises
// an Error for a race, a read of unwritten memory, an access out of bounds or misaligned, and a deadlock.

#include <memory>

#include "compiler/ir/kernel.h"
#include "runtime/device/driver.h"

namespace tfc::sim {

rt::Driver& driver();
/// Fails, as a GPU would, if the kernel needs more than `group_memory` bytes for each group.
std::shared_ptr<rt::LoadedKernel> load(ir::Kernel kernel, int64_t group_memory);

}  // namespace tfc::sim
