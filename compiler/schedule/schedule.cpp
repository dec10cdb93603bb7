#include "compiler/schedule/schedule.h"

#include "compiler/ir/verify.h"
#include "compiler/lower/evaluator.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// The user has scheduled it.
Launch schedule_launch(const Context& context, const Group& group) {
  const Node& node = context.graph[group.op()];
  Evaluator e(context, static_cast<int>(node.ints[0]));
  e.kernel().groups_per_processor = static_cast<int>(node.ints[1]);
  e.open_launch(group.op());
  Value may_run = e.b.truth(true);
  if (group.needs_health && context.target.is_gpu) {
    // All threads must agree, though one of them may fail meanwhile. Such a failure bears this launch's token.
    const Value failed = e.load(e.status(i64), 0, no_value, Order::relaxed);
    may_run =
        e.b.apply(Op::bit_or, e.b.apply(Op::eq, failed, e.b.integer(i64, 0)), e.b.apply(Op::eq, failed, e.token()));
  }
  e.b.when(may_run, [&] { e.run(context.graph.region_of(group.op()), {}); });
  Launch launch = e.finish(0, "user kernel");

  check_barriers(launch.kernel);
  return launch;
}

Launch schedule_one(const Context& context, const Group& group) {
  switch (group.kind) {
    case Group::Kind::scan: return schedule_scan(context, group);
    case Group::Kind::scatter: return schedule_scatter(context, group);
    case Group::Kind::contraction:
    case Group::Kind::library_product:
      return (context.target.is_gpu ? schedule_gpu_product : schedule_cpu_product)(context, group);
    case Group::Kind::launch: return schedule_launch(context, group);
    case Group::Kind::foreach: return schedule_foreach(context, group);
    default: break;
  }
  std::optional<Launch> tiled = schedule_transpose(context, group);
  return tiled ? std::move(*tiled) : schedule_pointwise(context, group);
}

}  // namespace

std::vector<Launch> schedule(const Context& context, const Group& group) {
  if (group.kind == Group::Kind::reduction) return schedule_reduction(context, group);
  std::vector<Launch> launches;
  launches.push_back(schedule_one(context, group));
  return launches;
}

}  // namespace tfc::compiler
