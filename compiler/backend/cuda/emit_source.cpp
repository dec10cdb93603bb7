// A kernel's entry point, control flow and threads as CUDA C.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/backend/cuda/prelude.h"
#include "compiler/backend/cuda/source_writer.h"
#include "compiler/backend/math/expand.h"
#include "compiler/ir/kernel_access.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/tile_ops.h"
#include "runtime/profile/counters.h"
#include "runtime/support/fail.h"

namespace tfc::cuda {
namespace {

using ir::Op;
using ir::Value;

constexpr int warp_size = 32;

/// Whether one thread may see what another wrote during the launch.
bool threads_communicate(const ir::Graph& graph) {
  for (Value v = 0; v < graph.size(); ++v) {
    const Op op = graph[v].op;
    if (op == Op::barrier || op == Op::subgroup_barrier || op == Op::atomic || op == Op::fail) return true;
    if ((op == Op::load || op == Op::load_wide || op == Op::store) && ir::Access(graph, v).order != ir::Order::plain)
      return true;
  }
  return false;
}

/// Whether v is an f32 sum whose last term is a constant of at least 2^-70, as in `variance + epsilon`. Such a sum is 0
/// or far from subnormal, even if the other term is a fused product. Its `rsqrt` is then one instruction, without those
/// that scale subnormal numbers.
bool is_never_subnormal(const ir::Graph& graph, Value v) {
  const ir::Node& node = graph[v];
  if (node.type.dtype != f32 || (node.op != Op::add && node.op != Op::sub && node.op != Op::fma)) return false;
  return std::abs(to_double(f32, graph.constant(node.args.back()).value_or(0))) >= 0x1p-70;
}

/// For each value, whether NVRTC cannot know it, even after unrolling loops and looking into selects.
std::vector<bool> run_time_values(const ir::Graph& graph) {
  std::vector<bool> at_run_time(graph.size());
  const auto is_at_run_time = [&](Value x) -> bool { return at_run_time[x]; };
  for (Value v = 0; v < graph.size(); ++v) {
    const ir::Node& node = graph[v];
    if (node.op == Op::select) {
      at_run_time[v] = at_run_time[node.args[1]] && at_run_time[node.args[2]];
    } else if (is_elementwise(node.op)) {
      at_run_time[v] = std::ranges::any_of(node.args, is_at_run_time);
    } else if (node.op == Op::param) {
      at_run_time[v] = node.parent == 0;
    } else {
      at_run_time[v] = node.op != Op::constant && graph[graph.producer(v)].regions.empty();
    }
  }
  return at_run_time;
}

/// Whether a function is long enough to be worth outlining. CUDA's others are a few instructions around one of the
/// GPU's approximations.
bool is_long_function(Op op) {
  return op == Op::sin || op == Op::cos || op == Op::tan || op == Op::pow || op == Op::fmod;
}

std::string callee_name(math::Function function) {
  return fmt::format("{}_{}", info(function.op).name, name_of(function.dtype));
}

class KernelTranslator {
 public:
  explicit KernelTranslator(const ir::Kernel& kernel)
      : kernel_(kernel),
        graph_(kernel.body),
        out_(kernel.body),
        at_run_time_(run_time_values(kernel.body)),
        outlined_(math::functions_to_outline(kernel, is_long_function)) {}

  std::string write() {
    for (const math::Function& function : outlined_) write_callee(function);
    const std::string occupancy =
        kernel_.groups_per_processor > 0 ? ", " + std::to_string(kernel_.groups_per_processor) : "";
    out_.line("extern \"C\" __global__ void __launch_bounds__({}{}) {}({}) {{", kernel_.group_size, occupancy,
              entry_name, parameters());
    const bool has_tiles = std::ranges::any_of(graph_.nodes, ir::is_tile_op, &ir::Node::op);
    if (kernel_.group_bytes() > 0)
      out_.line("extern __shared__ __align__({}) u8 group_memory[];", has_tiles ? 4 * ir::swizzle_words : 16);
    out_.line("__builtin_assume(threadIdx.x < {});", kernel_.group_size);
    write_nodes(graph_.root());
    out_.line("}}");
    return prelude_for(out_.text()) + '\n' + out_.text();
  }

 private:
  void write_callee(math::Function function) {
    const std::string_view type = name_of(function.dtype);
    const bool is_binary = info(function.op).operands == 2;
    const std::string parameters = is_binary ? fmt::format("{0} x, {0} y", type) : fmt::format("{} x", type);
    const std::vector<std::string> operands = ir::head(std::vector<std::string>{"x", "y"}, is_binary ? 2 : 1);
    out_.line("__device__ __noinline__ {} {}({}) {{", type, callee_name(function), parameters);
    out_.line("return {};", elementwise(function.op, function.dtype, function.dtype, operands));
    out_.line("}}");
  }

  // __restrict__ lets buffers that are only read go through the read-only cache. On one that is written it would also
  // let the compiler move accesses across barriers.
  std::string parameters() {
    const std::vector<bool> written = written_buffers(kernel_);
    const bool communicates = threads_communicate(graph_);
    std::string text;
    std::set<Value> maps;
    for (const ir::Node& node : graph_.nodes)
      if (node.op == Op::tensor_copy) maps.insert(ir::TensorCopyOp(node).map());
    for (Value v : graph_.root().params) {
      text += text.empty() ? "\n    " : ",\n    ";
      // The Plan passes a tensor map as 16 arguments that lie side by side. A launch has a pointer to each argument, so
      // the pointer to the first word serves for the whole struct.
      if (maps.contains(v)) {
        text += "const __grid_constant__ TensorMap " + out_.name(v);
        continue;
      }
      const bool is_exclusive = kernel_.is_disjoint && out_.is_buffer(v) && (!written[v] || !communicates);
      text += fmt::format("{}{} {}", out_.type_of(v), is_exclusive ? " __restrict__" : "", out_.name(v));
    }
    return text;
  }

  void write_nodes(const ir::Region& region) {
    ir::Values loads;  // From the device's memory, since the last branch.
    for (std::span<const Value> rest = region.nodes; !rest.empty();) {
      const ir::Node& next = graph_[rest[0]];
      if (ir::has_slow_path(next.op) && loads.size() > 1) keep_loads_here(out_, loads);
      if (ir::has_slow_path(next.op) || !next.regions.empty()) loads.clear();
      if (ir::loads_from_memory(graph_, rest[0])) loads.push_back(rest[0]);
      keep_stores_together(out_, rest);
      const bool is_wide = emit_wide_atomic(out_, rest);
      if (!is_wide) write_node(rest[0]);
      rest = rest.subspan(is_wide ? wide_atomic_count : 1);
    }
  }

  void write_node(Value v) {
    const ir::Node& node = graph_[v];
    std::vector<std::string> x;
    for (Value arg : node.args) x.push_back(out_[arg]);
    // CUDA's functions start from the GPU's approximations, but NVRTC folds them exactly where it knows the operand. So
    // that both cases give the same bits, a known operand is multiplied by gridDim.z, which is a 1 that NVRTC cannot
    // know.
    if (node.op == Op::rsqrt || math::is_library_function(node.op)) {
      const size_t hidden_operands = node.op == Op::pow ? 1 : x.size();
      for (size_t i = 0; i < hidden_operands; ++i)
        if (!at_run_time_[node.args[i]]) x[i] = fmt::format("({} * gridDim.z)", x[i]);
    }
    if (node.op == Op::rsqrt && is_never_subnormal(graph_, node.args[0]))
      return out_.define(v, fmt::format("rsqrt_of_normal({})", x[0]));
    if (const math::Function function = math::Function::of(node); outlined_.contains(function))
      return out_.define(v, fmt::format("{}({})", callee_name(function), fmt::join(x, ", ")));
    if (is_elementwise(node.op))
      return out_.define(v, elementwise(node.op, graph_.dtype(node.args.back()), node.type.dtype, x));
    if (ir::is_tile_op(node.op)) return emit_tile_op(out_, v);
    switch (node.op) {
      case Op::constant: return out_.alias(v, literal(node.type.dtype, node.ints[0]));
      case Op::result: return;
      case Op::cond: return write_cond(v);
      case Op::loop: return write_loop(v);
      case Op::group_id: return out_.define(v, "blockIdx.x");
      case Op::thread_id: return out_.define(v, "threadIdx.x");
      case Op::lane_id: return out_.define(v, fmt::format("threadIdx.x % {}", kernel_.subgroup_size));
      case Op::subgroup_id: return out_.define(v, fmt::format("threadIdx.x / {}", kernel_.subgroup_size));
      case Op::group_buffer: return write_group_buffer(v);
      case Op::local_buffer:
        return out_.line("{} {}[{}];", SourceWriter::element_type(node.type.dtype), out_.name(v),
                         std::max<int64_t>(node.type.numel().constant(), 1));
      case Op::buffer_at: return out_.define(v, fmt::format("({})__cvta_global_to_generic({})", out_.type_of(v), x[0]));
      case Op::barrier: return out_.line("__syncthreads();");
      case Op::subgroup_barrier: return out_.line("__syncwarp({});", lanes());
      case Op::ballot: return out_.define(v, fmt::format("__ballot_sync({}, {})", lanes(), x[0]));
      case Op::match:
        // Where the mask varies, ptxas runs out of predicates for the votes.
        if (kernel_.group_size % warp_size != 0)
          return out_.define(v,
                             fmt::format("__match_any_sync({}, {} << {})", lanes(), x[0], 32 - ir::matched_bits(node)));
        return out_.define(v, fmt::format("matching_lanes<{}>({}, {})", ir::matched_bits(node), lanes(), x[0]));
      case Op::pool: return write_pool(v, x);
      case Op::shuffle: return out_.define(v, fmt::format("__shfl_sync({}, {}, {})", lanes(), x[0], x[1]));
      case Op::load:
      case Op::load_wide:
      case Op::store:
      case Op::atomic:
      case Op::prefetch: return emit_access(out_, v);
      case Op::fail:
        return out_.line("if (__builtin_expect({}, 0)) report_failure({}, {}, {}, {}, {});", x[2], x[0], x[1], x[3],
                         x[4], x[5]);
      default: fail("a GPU kernel cannot hold the op {}", info(node.op).name);
    }
  }

  /// The mask of this thread's subgroup.
  std::string lanes() const {
    if (std::min(kernel_.subgroup_size, kernel_.group_size) != std::min(warp_size, kernel_.group_size))
      fail("a GPU's subgroups have {} lanes, but this kernel asks for {}", warp_size, kernel_.subgroup_size);
    const int rest = kernel_.group_size % warp_size;
    if (rest == 0) return "~0u";
    return fmt::format("threadIdx.x < {} ? ~0u : {:#x}u", kernel_.group_size - rest, (1u << rest) - 1);
  }

  void write_pool(Value v, const std::vector<std::string>& operands) {
    const ir::Values results = graph_.results(v);
    std::string sums;
    for (size_t i = 1; i < results.size(); ++i) {
      out_.line("{} {} = {};", out_.type_of(results[i]), out_.name(results[i]), operands[i]);
      sums += ", " + out_[results[i]];
    }
    out_.define(results[0], fmt::format("pool_in_runs({}{})", operands[0], sums));
  }

  void write_group_buffer(Value v) {
    out_.define(v, fmt::format("({})(group_memory + {})", out_.type_of(v), group_bytes_));
    constexpr int64_t alignment = 16;
    const int64_t bytes = graph_.type(v).numel().constant() * size_of(graph_.dtype(v));
    group_bytes_ += (bytes + alignment - 1) / alignment * alignment;
  }

  void write_cond(Value v) {
    const ir::Values results = graph_.results(v);
    for (Value result : results) out_.line("{} {};", out_.type_of(result), out_.name(result));
    const auto write_branch = [&](const ir::Region& branch) {
      write_nodes(branch);
      for (size_t i = 0; i < results.size(); ++i) out_.line("{} = {};", out_[results[i]], out_[branch.results[i]]);
    };
    out_.line("if ({}) {{", out_[graph_[v].args[0]]);
    write_branch(graph_.region_of(v, 0));
    if (!results.empty() || !graph_.region_of(v, 1).nodes.empty()) {
      out_.line("}} else {{");
      write_branch(graph_.region_of(v, 1));
    }
    out_.line("}}");
  }

  void write_loop(Value v) {
    const ir::Node& node = graph_[v];
    const ir::Region& body = graph_.region_of(v);
    const ir::Values carries = graph_.results(v);
    for (size_t i = 0; i < carries.size(); ++i)
      out_.line("{} {} = {};", out_.type_of(carries[i]), out_.name(carries[i]), out_[node.args[2 + i]]);

    const bool has_guard = !out_.always_holds(ir::LoopOp(node).go());
    if (has_guard) out_.line("if ({}) {{", out_[ir::LoopOp(node).go()]);
    if (const int unroll = ir::LoopOp(node).unroll(); unroll > 0) out_.line("#pragma unroll {}", unroll);
    out_.line("for ({0} {1} = 0; {1} < {2}; ++{1}) {{", out_.type_of(body.params[0]), out_.name(body.params[0]),
              out_[node.args[0]]);
    // The body reads copies of the carries, since assigning one carry must not change what the next assignment reads.
    for (size_t i = 0; i < carries.size(); ++i) out_.define(body.params[1 + i], out_[carries[i]]);
    write_nodes(body);
    for (size_t i = 0; i < carries.size(); ++i) out_.line("{} = {};", out_[carries[i]], out_[body.results[1 + i]]);
    if (!out_.always_holds(body.results[0])) out_.line("if (!{}) break;", out_[body.results[0]]);
    out_.line("}}");
    if (has_guard) out_.line("}}");
  }

  const ir::Kernel& kernel_;
  const ir::Graph& graph_;
  SourceWriter out_;
  std::vector<bool> at_run_time_;
  std::set<math::Function> outlined_;
  int64_t group_bytes_ = 0;
};

}  // namespace

std::string emit_source(const ir::Kernel& kernel) {
  const rt::PassTimer timer;
  // CUDA's own sinpif and cospif are twice as long as the expansions, and share no work when a kernel needs both of one
  // angle.
  const auto is_cheaper_expanded = [](const ir::Node& node) {
    return (node.op == Op::sinpi || node.op == Op::cospi) && node.type.dtype == f32;
  };
  if (std::ranges::none_of(kernel.body.nodes, is_cheaper_expanded)) return KernelTranslator(kernel).write();
  return KernelTranslator(math::expand(kernel, is_cheaper_expanded)).write();
}

}  // namespace tfc::cuda
