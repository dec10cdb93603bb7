#pragma once

// compiler/sim/ is the `sim` device, which runs a GPU's Plan and Kernel IR on the host. It interleaves threads and
// groups at random, and raises an Error for a race, a read of unwritten memory, an access out of bounds or misaligned,
// and a deadlock.
//
// program.h decodes a kernel, simulation.h runs one launch of it, and memory.h and ordering.h are the race detector.
// The folder may use shape/, ir/, backend/ and the runtime, but no pass.

#include <memory>

#include "compiler/ir/kernel.h"
#include "runtime/device/driver.h"

namespace tfc::sim {

rt::Driver& driver();
/// Fails, as a GPU would, if the kernel needs more than `group_memory` bytes for each group.
std::shared_ptr<rt::LoadedKernel> load(ir::Kernel kernel, int64_t group_memory);

}  // namespace tfc::sim
