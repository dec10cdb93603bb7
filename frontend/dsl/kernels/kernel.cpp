// Bodies that run once per thread: kernels and `tabulate`.

#include "compiler/target.h"
#include "frontend/dsl/ops/gather.h"
#include "frontend/dsl/trace/parameters.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc {
namespace {

using namespace detail;

Tensor position(Op op, DType dtype) { return wrap(builder().add({.op = op, .type = {dtype}})); }

int checked_group_size(const std::vector<int>& sizes) {
  int64_t threads = 1;
  for (int size : sizes) {
    if (size < 1) fail("a group's sizes must be positive, but got {}", size);
    threads = std::min<int64_t>(threads * size, INT32_MAX);
  }
  if (threads > target().max_group_size)
    fail("a group has at most {} threads on this device, but got {}", target().max_group_size, threads);
  return static_cast<int>(threads);
}

/// Fails if the kernel's group buffers or local buffers need more memory than the target has.
void check_buffers(const ir::Region& body) {
  const ir::Graph& graph = builder().graph();
  const int64_t most_local = Trace::current()->target().local_memory;
  int64_t group = 0, local = 0;
  for (Value v : body.nodes) {
    if (graph[v].op != Op::group_buffer && graph[v].op != Op::local_buffer) continue;
    const bool shared = graph[v].op == Op::group_buffer;
    int64_t& total = shared ? group : local;
    constexpr int64_t alignment = 16;
    const int64_t bytes = graph.type(v).numel().constant() * size_of(graph.dtype(v));
    total += (bytes + alignment - 1) / alignment * alignment;
    if (const int64_t most = shared ? target().group_memory : most_local; total > most)
      throw Error(fmt::format("a kernel's {} buffers can take {} bytes on this device, but need {}",
                              shared ? "group" : "local", most, total),
                  graph[v].where);
  }
}

}  // namespace

Target target() {
  const Device device = is_tracing() ? Trace::current()->device() : default_device();
  // The trace may now depend on the target, so a tensor that it captures later must not move it to another device.
  if (is_tracing()) Trace::current()->adopt_device(device);
  const compiler::TargetInfo& t = is_tracing() ? Trace::current()->target() : compiler::target_for(device);
  return {t.is_gpu ? Target::Kind::gpu : Target::Kind::cpu, t.subgroup_size, t.max_group_size, t.group_memory,
          t.processors};
}

int tuned(const char* name, int standard) { return static_cast<int>(compiler::tuned(name, standard)); }

void kernel(const Operand& groups, int size, FunctionRef<void(const Thread&)> body, const KernelOptions& options) {
  kernel(Shape{Dim(groups)}, std::vector{size}, body, options, groups.where);
}

void kernel(const Shape& groups, const std::vector<int>& size, FunctionRef<void(const Thread&)> body,
            const KernelOptions& options, Location where) {
  const CallingSite site(where);
  if (groups.empty() || groups.size() > 3 || size.empty() || size.size() > 3)
    fail("a grid and a group have one to three axes each, but got {} and {}", groups.size(), size.size());
  const auto launch = [&](const Tensors& counts) {
    ir::Builder& b = builder();
    Scopes& scopes = Trace::current()->scopes();
    if (scopes.innermost_thread()) fail("a kernel cannot be launched from inside a thread's body");
    const Sizes grid = to_sizes(counts);
    Scopes::ThreadBody thread{
        .is_kernel = true, .unchecked = options.unchecked, .group_size = checked_group_size(size)};
    Values written;
    const auto thread_number = [&] {
      return position(Op::group_id, i64) * thread.group_size + position(Op::thread_id, i32);
    };
    const auto trace_thread = [&] {
      Thread t{position(Op::group_id, i64), position(Op::thread_id, i32), position(Op::lane_id, i32),
               position(Op::subgroup_id, i32)};
      t.group_index = unravel(t.group, to_shape(grid));
      t.thread_index = unravel(t.thread, Shape(size.begin(), size.end()));
      site.call(body, t);
      std::erase_if(thread.buffers, [](const auto& buffer) { return !buffer.written; });
      Values refs;
      for (const auto& buffer : thread.buffers) refs.push_back(buffer.ref);
      return refs;
    };
    const ir::RegionId region = scopes.thread(thread, trace_thread, thread_number);
    check_buffers(b.graph().regions[region]);
    for (const auto& buffer : thread.buffers) written.push_back(b.graph()[buffer.ref].args[0]);
    const Values results =
        b.add({.op = Op::launch,
               .args = ir::joined({b.size(ir::product(grid))}, written),
               .ints = {thread.group_size, options.groups_per_processor, b.graph().texts.intern(options.name)},
               .regions = {region}},
              b.types(written));
    for (size_t i = 0; i < results.size(); ++i) {
      const Scopes::CellRef& cell = thread.buffers[i].cell;
      scopes.write(cell, as_assigned(*cell, wrap(results[i])));
    }
    return Tensors();
  };
  traced_call({groups.begin(), groups.end()}, launch, where);
}

bool is_in_thread() { return is_tracing() && builder().is_inside(ir::Region::Kind::thread); }

Tensors tabulate_many(const Shape& shape, FlatFunction f, Location where) {
  const CallingSite site(where);
  const auto trace = [&](const Tensors& extents) {
    ir::Builder& b = builder();
    const Sizes sizes = to_sizes(extents);
    Scopes::ThreadBody thread;
    Tensors index;
    const auto cell_number = [&] {
      Tensor number = wrap(b.integer(i64, 0));
      for (size_t axis = 0; axis < sizes.size(); ++axis) number = number * to_dim(sizes[axis]) + index[axis];
      return number;
    };
    const auto trace_cell = [&] {
      for (size_t axis = 0; axis < sizes.size(); ++axis) index.push_back(wrap(b.param({i64})));
      return settled_values(site.call(f, index));
    };
    const ir::RegionId region = Trace::current()->scopes().thread(thread, trace_cell, cell_number);
    std::vector<ir::Type> types = b.types(b.graph().regions[region].results);
    for (ir::Type& type : types) type.shape = ir::joined(sizes, type.shape);
    return wrap(b.add({.op = Op::tabulate, .sizes = sizes, .regions = {region}}, types));
  };
  return traced_call({shape.begin(), shape.end()}, trace, where);
}

}  // namespace tfc
