#pragma once

// How fast a device is. Every choice of the compiler rests on these figures, through schedule/estimate.h. None of them
// can make a result wrong. `tfc-fit` fits them to timings: see docs/performance.md.

#include <span>

namespace tfc::compiler {

/// A processor is a CPU's core or a GPU's multiprocessor. Rates are per second, and times are in seconds.
struct Machine {
  // What it holds.
  double processors;
  double resident_threads;  ///< That one processor holds at once.
  double resident_groups;
  double register_bytes;     ///< Of one processor.
  double cache_bytes;        ///< That the processors together can keep, to read again.
  double first_cache_bytes;  ///< The part of one processor's L1 cache that one buffer can count on.
  double sector_bytes;       ///< The least that the cache hands to a processor.
  double line_bytes;         ///< The most that one transaction serves.

  // Rates of the whole device.
  double memory_rate;        ///< Bytes.
  double run_rate;           ///< Contiguous runs of memory begun. Each start costs about as much as a few sectors.
  double flop_rate;          ///< Of f32, with a fused multiply-add as two.
  double matrix_rate;        ///< The same for f16 and bf16 on tensor cores, sustained over a whole product.
  double warp_matrix_share;  ///< The share of `matrix_rate` that subgroups reach without warpgroup instructions.
  double atomic_rate;        ///< Sectors updated.

  // Rates of one processor.
  double cache_rate;        ///< Bytes.
  double instruction_rate;  ///< A subgroup's instructions, in the units of ir/ops.def.
  double transaction_rate;  ///< Lines of the first cache, rows of group memory, or shuffles.
  double jump_rate;         ///< Accesses that do not continue the one before, and so are not prefetched.
  double group_rate;        ///< Groups started.

  // How long things take that a thread must wait for.
  double launch_seconds;
  double memory_seconds;       ///< A load that misses the first cache.
  double step_seconds;         ///< A shuffle, or a trip through group memory.
  double instruction_seconds;  ///< An instruction that needs the one before it.
  double fetch_seconds;        ///< Reading one instruction of a kernel for the first time.

  // How well work overlaps.
  double overlap;     ///< The norm by which the resources' times add up: 1 is their sum, and infinity their maximum.
  double turn_share;  ///< Of a subgroup's own work, what it cannot do while it waits.
  double tail_share;  ///< Of the last wave of groups, how long some processors are idle at its end.
};

/// The same for all CPUs with one width of vectors, so that no result depends on the machine's cores.
Machine cpu_machine(int lanes, int registers);
/// With another number of processors, whose rates and caches add up.
Machine with_processors(Machine machine, double processors);
/// `architecture` is 90 for sm_90. With `processors` at 0, that of the usual card.
Machine gpu_machine(int architecture, int processors = 0);

struct MachineFigure {
  const char* name;
  double Machine::* member;
};
/// Those that timings decide, as opposed to data sheets.
std::span<const MachineFigure> fitted_figures();

}  // namespace tfc::compiler
