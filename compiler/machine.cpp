#include "compiler/machine.h"

namespace tfc::compiler {
namespace {

/// Fitted on an H100 with 80 GB. Other GPUs take its latencies, and its rates for one processor.
constexpr Machine h100{.processors = 132,
                       .resident_threads = 2048,
                       .resident_groups = 32,
                       .register_bytes = 256 << 10,
                       .cache_bytes = 38e6,
                       .first_cache_bytes = 96 << 10,
                       .sector_bytes = 32,
                       .line_bytes = 128,
                       .memory_rate = 3.05e12,
                       .run_rate = 250e9,
                       .flop_rate = 67e12,
                       .matrix_rate = 790e12,
                       .warp_matrix_share = 0.62,
                       .atomic_rate = 55e9,
                       .cache_rate = 100e9,
                       .instruction_rate = 8.5e9,
                       .transaction_rate = 3.5e9,
                       .jump_rate = 1.7e9,
                       .group_rate = 14e6,
                       .launch_seconds = 2.5e-6,
                       .memory_seconds = 330e-9,
                       .step_seconds = 24e-9,
                       .instruction_seconds = 2.8e-9,
                       .fetch_seconds = 1e-9,
                       .overlap = 2.7,
                       .turn_share = 0.5,
                       .tail_share = 0.07};

/// What sets a generation's usual card apart, from its data sheet.
struct Card {
  int architecture, processors, resident_threads, resident_groups;
  double cache_bytes, memory_rate, flop_rate, matrix_rate, warp_matrix_share;
};
constexpr Card cards[] = {
    {0, 40, 1024, 16, 4e6, 0.32e12, 8.1e12, 50e12, 0.9},                                                       // T4
    {80, 108, 2048, 32, 20e6, 1.9e12, 19.5e12, 290e12, 0.9},                                                   // A100
    {86, 72, 1536, 16, 6e6, 0.6e12, 31e12, 110e12, 0.9},                                                       // A10
    {89, 142, 1536, 24, 96e6, 0.86e12, 91e12, 300e12, 0.9},                                                    // L40S
    {90, 132, 2048, 32, h100.cache_bytes, h100.memory_rate, 67e12, h100.matrix_rate, h100.warp_matrix_share},  // H100
    {120, 170, 1536, 24, 96e6, 1.8e12, 105e12, 200e12, 0.9},  // RTX 5090
};

/// What sets a core with NEON apart. These follow a Neoverse N1's design and are not fitted to timings: at 2.5 GHz it
/// starts two vector instructions and two loads a cycle, and has 64 KiB of first cache.
Machine with_neon_cores(Machine machine) {
  constexpr double cycles = 2.5e9, lanes = 4;
  machine.first_cache_bytes = 64 << 10;
  machine.memory_rate = machine.processors * 15e9;
  machine.flop_rate = machine.processors * cycles * 4 * lanes;
  machine.matrix_rate = machine.flop_rate;
  machine.cache_rate = 16 * cycles;
  machine.instruction_rate = 2 * cycles;
  machine.transaction_rate = 1.3 * cycles;
  return machine;
}

Machine usual_cpu(int lanes, int registers) {
  // Between a laptop and a server. A schedule that suits this many cores wastes little on two.
  constexpr double cores = 16;
  return {.processors = cores,
          .resident_threads = static_cast<double>(lanes),
          .resident_groups = 1,
          .register_bytes = 4.0 * lanes * registers,
          .cache_bytes = cores * 1e6,
          .first_cache_bytes = 32 << 10,
          .sector_bytes = 64,
          .line_bytes = 64,
          .memory_rate = cores * 22e9,
          .run_rate = cores * 2.5e8,
          .flop_rate = cores * 3e9 * 4 * lanes,
          .matrix_rate = cores * 3e9 * 4 * lanes,
          .warp_matrix_share = 1,
          .atomic_rate = 1e9,
          .cache_rate = 55e9,
          .instruction_rate = 7e9,
          .transaction_rate = 4e9,
          .jump_rate = 0.4e9,
          .group_rate = 400e6,
          .launch_seconds = 0.3e-6,
          .memory_seconds = 0.2e-9,
          .step_seconds = 0.5e-9,
          .instruction_seconds = 0.04e-9,
          .fetch_seconds = 0.2e-9,
          .overlap = 2.5,
          .turn_share = 0,
          .tail_share = 0};
}

}  // namespace

Machine cpu_machine(int lanes, int registers) {
  const Machine usual = usual_cpu(lanes, registers);
  // x86 has that many registers only with vectors of 16 lanes.
  const bool is_neon = lanes == 4 && registers == 32;
  return is_neon ? with_neon_cores(usual) : usual;
}

Machine gpu_machine(int architecture, int processors) {
  const Card* card = cards;
  for (const Card& newer : cards)
    if (newer.architecture <= architecture) card = &newer;
  Machine machine = with_processors(h100, card->processors);
  machine.resident_threads = card->resident_threads;
  machine.resident_groups = card->resident_groups;
  machine.cache_bytes = card->cache_bytes;
  machine.memory_rate = card->memory_rate;
  machine.flop_rate = card->flop_rate;
  machine.matrix_rate = card->matrix_rate;
  machine.warp_matrix_share = card->warp_matrix_share;
  // Within a generation, the memory and the cache grow with the number of processors.
  return processors > 0 ? with_processors(machine, processors) : machine;
}

Machine with_processors(Machine machine, double processors) {
  const double scale = processors / machine.processors;
  machine.processors = processors;
  machine.cache_bytes *= scale;
  machine.memory_rate *= scale;
  machine.run_rate *= scale;
  machine.flop_rate *= scale;
  machine.matrix_rate *= scale;
  machine.atomic_rate *= scale;
  return machine;
}

std::span<const MachineFigure> fitted_figures() {
  static constexpr MachineFigure figures[] = {
      {"cache_bytes", &Machine::cache_bytes},
      {"memory_rate", &Machine::memory_rate},
      {"run_rate", &Machine::run_rate},
      {"matrix_rate", &Machine::matrix_rate},
      {"atomic_rate", &Machine::atomic_rate},
      {"cache_rate", &Machine::cache_rate},
      {"instruction_rate", &Machine::instruction_rate},
      {"transaction_rate", &Machine::transaction_rate},
      {"jump_rate", &Machine::jump_rate},
      {"group_rate", &Machine::group_rate},
      {"launch_seconds", &Machine::launch_seconds},
      {"memory_seconds", &Machine::memory_seconds},
      {"step_seconds", &Machine::step_seconds},
      {"instruction_seconds", &Machine::instruction_seconds},
      {"fetch_seconds", &Machine::fetch_seconds},
      {"overlap", &Machine::overlap},
      {"turn_share", &Machine::turn_share},
      {"tail_share", &Machine::tail_share},
  };
  return figures;
}

}  // namespace tfc::compiler
