#pragma once

// The cost model. A family of schedules counts what one of its launches would use, and `estimate` turns that into
// seconds with the machine's figures. A copy of 2^26 floats on an H100, with 256 threads a group and four floats each:
//
//   groups=65536 threads=256 bytes=5.4e8 instructions=20 waits=1 ...  ->  190 us, limited by memory

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "compiler/target.h"

namespace tfc::compiler {

/// Of one launch, at the typical sizes.
struct Usage {
  double groups = 1;

  // Of one group.
  double threads = 1;
  double registers = 0;    ///< Words that each thread holds for its data, at the fullest.
  double group_bytes = 0;  ///< Of group memory.
  double working_set = 0;  ///< Bytes that it reads between two reads of one element.

  // Of the whole launch.
  double bytes = 0;         ///< That must come from memory or go there.
  double reread_bytes = 0;  ///< That come from memory again, unless the cache holds all running groups' working sets.
  double runs = 0;          ///< Contiguous stretches of memory that those bytes lie in, counted for each group.
  double atomics = 0;       ///< Sectors that atomics update.
  double code = 0;          ///< The code size, in instructions.
  double last_waits = 0;    ///< Dependent loads of the one group that works on after all others have ended.

  // Of one subgroup, from its start to its end.
  double matrix_flops = 0;  ///< What tensor cores could do at their peak in the time that it takes them.
  double instructions = 0;
  double chains = 1;        ///< How many of those are independent at a time: the instruction-level parallelism.
  double transactions = 0;  ///< Turns of the load/store unit: a cache line, an access to group memory or a shuffle.
  double cache_bytes = 0;   ///< That pass between the processor and the shared cache.
  double jumps = 0;         ///< Accesses that do not continue the one before, and so are not prefetched.
  double waits = 0;         ///< Latencies of memory, one after another.
  double steps = 0;         ///< Shuffles and trips through group memory, one after another.
  double barriers = 0;      ///< At which it waits for the others of its group.
};

struct Estimate {
  double seconds = 0;
  const char* limit = "launch";  ///< The resource that takes longest.
  /// The share of the device's processors that get a group, in the launch that takes longest.
  double occupancy = 0;
};

/// Whether a group stays within the device's threads and group memory. Too many registers only make it slow.
bool fits(const Usage& usage, const TargetInfo& target);
/// How many of its groups one processor runs at once.
double resident_groups(const Usage& usage, const TargetInfo& target);

/// Of launches that run one after another.
Estimate estimate(std::span<const Usage> launches, const TargetInfo& target);

/// As "groups=4 threads=256 ...".
std::string to_string(const Usage& usage);
Usage parse_usage(std::string_view text);

}  // namespace tfc::compiler
