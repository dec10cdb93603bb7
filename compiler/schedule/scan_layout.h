#pragma once

// How a scan's rows are dealt out. A row is what one running total goes along, wherever its elements lie.
//
//   thread_scan    a thread takes a row: for short rows, or many that lie side by side
//   subgroup_scan  a subgroup takes a row
//   tile_scan      groups take tiles of a long row, and look back at the tiles before
//   chunk_scan     groups take chunks of a few long rows that lie side by side, as in `cumsum(x, axis=0)` of [n, 10]

#include "compiler/schedule/config.h"
#include "compiler/schedule/cooperation.h"

namespace tfc::compiler {

struct ScanLayout {
  int threads = 1;
  int vector = 1;  ///< Neighbours along a row that a thread takes together.
  int depth = 1;   ///< How many of those it loads before it needs the first.
  int width = 1;   ///< The rows of a thread in a `thread_scan`, and of a group in a `chunk_scan`.
  int staged = 0;  ///< Whether a group's rows go through group memory.
  int groups = 0;  ///< How many a `chunk_scan` aims at.
};
inline constexpr const char* scan_knobs[] = {"threads", "vector", "depth", "width", "staged", "groups"};

/// A CPU's tile fits the cache, so reading it twice costs one trip to memory.
inline constexpr int64_t cpu_scan_tile = 1 << 14;

Configs thread_scan_candidates(const Problem& problem);
Configs subgroup_scan_candidates(const Problem& problem);
Configs tile_scan_candidates(const Problem& problem);
Configs chunk_scan_candidates(const Problem& problem);
Usages scan_usage(const Problem& problem, const Config& config);

/// The rows that one group of a `thread_scan` stays within.
ir::Size scan_run(const Problem& problem, const ScanLayout& layout);
/// Whether each tile must wait for the whole prefix of the one before, so that floats are added in a fixed order.
bool scans_tiles_serially(const Problem& problem);
/// The positions of these columns in one row of a scan.
Points scan_positions(ElementEmitter& e, const Cluster& cluster, const Point& row, const Points& columns);

}  // namespace tfc::compiler
