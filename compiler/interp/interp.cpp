// Regions and the ops that run them.

#include "compiler/interp/interp.h"

#include "compiler/interp/ops.h"
#include "compiler/ir/op_views.h"
#include "runtime/support/fail.h"
#include "runtime/support/interrupt.h"

namespace tfc::interp {
namespace {

using ir::Op;
using ir::Value;

/// For each node, the tensors of its region that nothing needs after it.
std::vector<ir::Values> find_last_uses(const ir::Graph& graph) {
  std::vector<ir::Values> last_uses(graph.size());
  std::vector<bool> is_needed(graph.size());
  for (const ir::Region& region : graph.regions) {
    for (Value v : region.results)
      if (&graph.regions[graph[v].parent] == &region) is_needed[v] = true;
    for (auto user = region.nodes.rbegin(); user != region.nodes.rend(); ++user) {
      for (Value used : ir::joined(graph[*user].args, graph.captures(*user))) {
        if (is_needed[used] || graph[used].parent != graph[*user].parent || graph.rank(used) == 0) continue;
        is_needed[used] = true;
        last_uses[*user].push_back(used);
      }
    }
  }
  return last_uses;
}

class Interpreter {
 public:
  Interpreter(const ir::Graph& graph, std::vector<int64_t> symbols)
      : graph_(graph), symbols_(std::move(symbols)), values_(graph.size()), last_uses_(find_last_uses(graph)) {
    symbols_.resize(graph.symbols.size());
  }

  Tensors run(const ir::Region& region, const Tensors& params) {
    for (size_t i = 0; i < params.size(); ++i) values_[region.params[i]] = params[i];
    for (Value v : region.nodes) {
      if (graph_[v].op != Op::result) run_node(v);
      for (Value dead : last_uses_[v]) values_[dead] = {};
    }
    return values_of(region.results);
  }

 private:
  Tensors values_of(const ir::Values& values) const {
    Tensors tensors;
    tensors.reserve(values.size());
    for (Value v : values) tensors.push_back(values_[v]);
    return tensors;
  }

  Shape evaluate(const ir::Sizes& sizes) const {
    Shape numbers;
    for (const ir::Size& size : sizes) numbers.push_back(size.evaluate([&](int id) { return symbols_[id]; }));
    return numbers;
  }

  void run_node(Value v) {
    const ir::Node& node = graph_[v];
    const Call call{node, graph_.checks, values_of(node.args), evaluate(node.sizes), evaluate(node.type.shape)};
    if (node.type.kind != ir::Type::Kind::none) {
      values_[v] = value_of(call);
    } else {
      const Tensors results = results_of(v, call);
      for (int i = 0; i < node.results; ++i) values_[ir::Graph::result(v, i)] = results[i];
    }
  }

  static Tensor value_of(const Call& call) {
    const Op op = call.node.op;
    if (is_elementwise(op)) return elementwise(call);
    if (is_view(op)) return view(call);
    switch (op) {
      case Op::constant: return call.new_result(call.node.ints[0]);
      case Op::size: return call.new_result(call.sizes[0]);
      case Op::empty: return call.new_result();
      case Op::iota: {
        Tensor result = call.new_result();
        for (int64_t i = 0; i < result.numel(); ++i) result.set(i, convert(i64, result.dtype(), i));
        return result;
      }
      case Op::gather: return gather(call);
      case Op::scatter: return scatter(call);
      case Op::segment_ids: return segment_ids(call);
      case Op::contract: return contract(call);
      case Op::ref: return call.args[0];
      case Op::read: return read(call);
      case Op::guard: return guard(call);
      default: fail("interp cannot run the op {}", info(op).name);
    }
  }

  Tensors results_of(Value v, const Call& call) {
    switch (call.node.op) {
      case Op::cond: return run_cond(v, call);
      case Op::loop: return run_loop(v, call);
      case Op::tabulate: return run_tabulate(v, call);
      case Op::thread_sum: return run(graph_.region_of(v, 1), {});
      case Op::foreach: return run_foreach(v, call);
      case Op::map_rows: return run_map_rows(v, call);
      case Op::reduce:
      case Op::scan: return accumulate(call, [&](const Tensors& both) { return run(graph_.region_of(v), both); });
      case Op::custom: return ir::tail(call.args, ir::CustomOp(call.node).input_count());
      case Op::read_size: symbol(call.node.sizes[0]) = call.args[0].integer(); return {};
      case Op::check: check(call); return {};
      case Op::collective: return collective(call);
      case Op::read_ahead: return {};
      default: fail("interp cannot run the op {}", info(call.node.op).name);
    }
  }

  int64_t& symbol(const ir::Size& size) { return symbols_[size.as_atom()->id]; }

  Tensors run_cond(Value v, const Call& call) {
    Tensors results = run(graph_.region_of(v, call.args[0][0] ? 0 : 1), {});
    for (size_t i = 0; i < call.node.sizes.size(); ++i) symbol(call.node.sizes[i]) = results[i].integer();
    return results;
  }

  Tensors run_loop(Value v, const Call& call) {
    const DType counter = call.args[0].dtype();
    const Bits limit = call.args[0][0];
    // The body takes (round, carries...) and gives (whether to go on, carries...), so state[0] is each in turn.
    Tensors state = ir::tail(call.args, 1);
    for (Bits round = 0; state[0][0] && ir::evaluate(Op::lt, counter, bool_, round, limit); ++round) {
      rt::throw_if_interrupted();
      state[0] = Tensor::scalar(counter, round);
      state = run(graph_.region_of(v), state);
    }
    return ir::tail(state, 1);
  }

  Tensors new_results(Value v) const {
    Tensors results;
    for (Value result : graph_.results(v))
      results.push_back(Tensor::filled(graph_.dtype(result), evaluate(graph_.shape(result))));
    return results;
  }

  Tensors run_tabulate(Value v, const Call& call) {
    Tensors results = new_results(v);
    for_each_index(call.sizes, [&](int64_t position, const Shape& index) {
      rt::throw_if_interrupted();
      Tensors params;
      for (int64_t coordinate : index) params.push_back(Tensor::scalar(i64, coordinate));
      const Tensors parts = run(graph_.region_of(v), params);
      for (size_t i = 0; i < parts.size(); ++i) results[i].set_all(position * parts[i].numel(), parts[i]);
    });
    return results;
  }

  Tensors run_foreach(Value v, const Call& call) {
    const int64_t members = ir::ForeachOp(call.node).members();
    Tensors results = new_results(v);
    for (int64_t member = 0; member < members; ++member) {
      Tensors params;
      for (size_t i = member; i < call.args.size(); i += members) params.push_back(call.args[i]);
      params.push_back(Tensor::scalar(i64, member));
      symbol(call.node.sizes[0]) = params[0].numel();
      auto next = results.begin();
      for (const Tensor& part : run(graph_.region_of(v), params)) {
        if (part.shape().empty()) {
          // A scalar from each member fills one vector. A tensor from each is a result of its own.
          next->set(member, part[0]);
          ++next;
        } else {
          next[member] = part;
          next += members;
        }
      }
    }
    return results;
  }

  Tensors run_map_rows(Value v, const Call& call) {
    const ir::MapRowsOp op(call.node);
    Tensors results = new_results(v);
    for (int64_t row = 0; row + 1 < call.args[0].numel(); ++row) {
      rt::throw_if_interrupted();
      const auto first_of = [&](int64_t kind, const Tensor& whole) {
        const int64_t entry = kind == ir::MapRowsOp::dense ? row : call.args[kind].integer(row);
        return whole.numel() == 0 ? 0 : whole.numel() / whole.shape()[0] * entry;
      };
      for (size_t group = 0; group < op.groups(); ++group)
        symbol(op.lengths()[group]) = call.args[group].integer(row + 1) - call.args[group].integer(row);
      Tensors params;
      for (const Tensor& whole : ir::tail(call.args, op.groups())) {
        const int64_t first = first_of(op.operand_kind(params.size()), whole);
        Tensor own = Tensor::filled(whole.dtype(), evaluate(graph_.shape(graph_.region_of(v).params[params.size()])));
        for (int64_t i = 0; i < own.numel(); ++i) own.set(i, whole[first + i]);
        params.push_back(std::move(own));
      }
      const Tensors parts = run(graph_.region_of(v), ir::joined(params, {Tensor::scalar(i64, row)}));
      for (size_t k = 0; k < parts.size(); ++k) {
        const DType dtype = parts[k].dtype();
        if (op.result_kind(k) == ir::MapRowsOp::summed) {
          for (int64_t i = 0; i < parts[k].numel(); ++i)
            results[k].set(i, ir::evaluate(Op::add, dtype, dtype, results[k][i], parts[k][i]));
        } else {
          results[k].set_all(first_of(op.result_kind(k), results[k]), parts[k]);
        }
      }
    }
    return results;
  }

  const ir::Graph& graph_;
  std::vector<int64_t> symbols_;
  Tensors values_;
  std::vector<ir::Values> last_uses_;
};

}  // namespace

std::vector<rt::Array> run(const ir::Graph& graph, std::span<const rt::Argument> arguments,
                           std::vector<int64_t> symbols) {
  const ir::Values& params = graph.root().params;
  if (arguments.size() != params.size())
    fail("the graph takes {} arguments, but got {}", params.size(), arguments.size());
  Tensors inputs;
  for (size_t i = 0; i < params.size(); ++i) {
    const rt::Argument& argument = arguments[i];
    const DType dtype = graph.dtype(params[i]);
    inputs.push_back(argument.array
                         ? Tensor::from_array(*argument.array)
                         : Tensor::scalar(dtype, convert(is_float(dtype) ? f64 : i64, dtype, argument.number)));
  }
  std::vector<rt::Array> results;
  for (const Tensor& result : Interpreter(graph, std::move(symbols)).run(graph.root(), inputs))
    results.push_back(result.to_array());
  return results;
}

}  // namespace tfc::interp
