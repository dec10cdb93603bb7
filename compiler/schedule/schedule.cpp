#include "compiler/schedule/schedule.h"

#include "compiler/emit/evaluator.h"
#include "compiler/ir/verify.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// The user has scheduled it.
Launch schedule_launch(const Context& context, const Cluster& cluster) {
  const Node& node = context.graph[cluster.op()];
  Evaluator e(context, static_cast<int>(node.ints[0]));
  e.kernel().groups_per_processor = static_cast<int>(node.ints[1]);
  e.open_launch(cluster.op());
  Value may_run = e.b.truth(true);
  if (cluster.needs_health && context.target.is_gpu) {
    // All threads must agree, though one of them may fail meanwhile. Such a failure bears this launch's token.
    const Value failed = e.load(e.status(i64), 0, no_value, Order::relaxed);
    may_run =
        e.b.apply(Op::bit_or, e.b.apply(Op::eq, failed, e.b.integer(i64, 0)), e.b.apply(Op::eq, failed, e.token()));
  }
  e.b.when(may_run, [&] { e.run(context.graph.region_of(cluster.op()), {}); });
  Launch launch = e.finish(0, "user kernel");

  check_barriers(launch.kernel);
  return launch;
}

Launch schedule_one(const Context& context, const Cluster& cluster) {
  switch (cluster.kind) {
    case Cluster::Kind::scan: return schedule_scan(context, cluster);
    case Cluster::Kind::scatter: return schedule_scatter(context, cluster);
    case Cluster::Kind::contraction:
    case Cluster::Kind::library_product:
      return (context.target.is_gpu ? schedule_gpu_product : schedule_cpu_product)(context, cluster);
    case Cluster::Kind::launch: return schedule_launch(context, cluster);
    case Cluster::Kind::foreach: return schedule_foreach(context, cluster);
    default: break;
  }
  std::optional<Launch> tiled = schedule_transpose(context, cluster);
  return tiled ? std::move(*tiled) : schedule_pointwise(context, cluster);
}

}  // namespace

std::vector<Launch> schedule(const Context& context, const Cluster& cluster) {
  if (cluster.kind == Cluster::Kind::reduction) return schedule_reduction(context, cluster);
  std::vector<Launch> launches;
  launches.push_back(schedule_one(context, cluster));
  return launches;
}

}  // namespace tfc::compiler
