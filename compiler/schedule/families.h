#pragma once

// Every family of schedules. docs/schedules.md says what each is for.

#include "compiler/schedule/config.h"

namespace tfc::compiler {

extern const Family pointwise_family, strips_family, transpose_family;
extern const Family rows_family, columns_family, row_batches_family, segments_family;
extern const Family thread_scan_family, subgroup_scan_family, tile_scan_family, chunk_scan_family;
extern const Family scatter_family, private_scatter_family, ordered_scatter_family;
extern const Family cpu_product_family, gpu_product_family, warp_product_family, warpgroup_product_family;
extern const Family library_product_family;
extern const Family cpu_chain_family, gpu_chain_family, warp_chain_family, warpgroup_chain_family;
extern const Family foreach_family, user_kernel_family;

/// Whether the cluster is one for `segments`: its reductions are those that `lower_segments` has left marked.
bool reduces_segments(const ir::Graph& graph, const Cluster& cluster);

/// The operands of a foreach whose buffers this result may take.
ir::Values member_donors(const ir::Graph& graph, const Cluster& cluster, ir::Value stored);

/// For a family that has no knobs, and knows nothing of its time.
template <const Family& family>
Configs only_candidate(const Problem&) {
  return {{&family}};
}
inline Usages unknown_usage(const Problem&, const Config&) { return {}; }

}  // namespace tfc::compiler
