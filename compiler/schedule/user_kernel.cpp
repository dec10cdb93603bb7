// A kernel that its user has scheduled.

#include "compiler/emit/element_emitter.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/verify.h"
#include "compiler/schedule/families.h"

namespace tfc::compiler {
namespace {

using namespace ir;

Launches emit_user_kernel(const Problem& problem, const Config&) {
  const Cluster& cluster = problem.cluster;
  const Node& node = problem.graph[cluster.op()];
  ElementEmitter e(problem.context, ir::LaunchOp(node).group_size());
  e.kernel().groups_per_processor = ir::LaunchOp(node).groups_per_processor();
  e.open_launch(cluster.op());
  Value may_run = e.b.truth(true);
  if (cluster.needs_health && problem.target.is_gpu) {
    // The kernel is skipped after an earlier failure. All threads must agree on that, though one of them may fail
    // meanwhile, so a failure with this launch's own token does not count.
    const Value failed = e.load(e.status(i64), 0, no_value, Order::relaxed);
    may_run =
        e.b.apply(Op::bit_or, e.b.apply(Op::eq, failed, e.b.integer(i64, 0)), e.b.apply(Op::eq, failed, e.token()));
  }
  e.b.when(may_run, [&] { e.run(problem.graph.region_of(cluster.op()), {}); });
  Launch launch = e.finish(0, "user kernel");

  check_barriers(*launch.kernel);
  return one_launch(std::move(launch));
}

}  // namespace

const Family user_kernel_family{"user_kernel", {}, only_candidate<user_kernel_family>, unknown_usage, emit_user_kernel};

}  // namespace tfc::compiler
