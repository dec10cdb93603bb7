#include "compiler/sim/program.h"

#include <algorithm>
#include <utility>

#include "runtime/support/fail.h"

namespace tfc::sim {
namespace {

using ir::Op;
using ir::Value;
using Code = Instruction::Code;

/// Gives each value a register of its own.
class Decoder {
 public:
  explicit Decoder(Program& program) : program_(program), graph_(program.kernel.body), registers_(graph_.size()) {
    for (Value v : graph_.root().params) registers_[v] = ~constants_++;
    decode(graph_.root());
  }

 private:
  std::vector<Register> of(const ir::Values& values) const {
    std::vector<Register> all;
    for (Value v : values) all.push_back(registers_[v]);
    return all;
  }
  std::vector<Register> fresh(size_t count) {
    std::vector<Register> all(count);
    for (Register& each : all) each = program_.registers++;
    return all;
  }
  std::vector<Register> define(const ir::Values& values) {
    for (Value v : values) registers_[v] = program_.registers++;
    return of(values);
  }
  int add(Instruction instruction) {
    program_.instructions.push_back(std::move(instruction));
    return next() - 1;
  }
  int next() const { return static_cast<int>(program_.instructions.size()); }

  void decode(const ir::Region& region) {
    for (Value v : region.nodes) {
      const ir::Node& node = graph_[v];
      if (node.op == Op::constant) {
        registers_[v] = ~constants_++;
        program_.constants.push_back(node.ints[0]);
      } else if (node.op == Op::cond) {
        decode_cond(v);
      } else if (node.op == Op::loop) {
        decode_loop(v);
      } else if (node.op != Op::result && node.op != Op::prefetch) {
        decode_simple(v);
      }
    }
  }

  void decode_simple(Value v) {
    const ir::Node& node = graph_[v];
    Instruction instruction{Code::other, &node, of(node.args), define(graph_.outputs(v))};
    if (is_elementwise(node.op)) {
      instruction.operand = graph_.dtype(node.args.back());
      instruction.function = lane_function(node.op, instruction.operand, node.type.dtype);
      instruction.code = instruction.function ? Code::compute : Code::evaluate;
      instruction.inputs.resize(3, instruction.inputs[0]);
    } else if (node.op == Op::load || node.op == Op::load_wide || node.op == Op::store || node.op == Op::atomic) {
      instruction.code = Code::access;
      instruction.target = static_cast<int>(program_.accesses.size());
      program_.accesses.emplace_back(graph_, v);
    } else if (node.op == Op::group_buffer || node.op == Op::local_buffer) {
      instruction.target = static_cast<int>(program_.buffers.size());
      program_.buffers.push_back(&node);
    }
    add(std::move(instruction));
  }

  void decode_cond(Value v) {
    const ir::Node* node = &graph_[v];
    const std::vector<Register> results = define(graph_.results(v));
    for (int side : {0, 1}) {
      const int begin = side == 0 ? add({Code::begin_then, node, of(node->args)}) : add({Code::begin_else, node});
      decode(graph_.region_of(v, side));
      add({Code::move, node, of(graph_.region_of(v, side).results), results});
      program_.instructions[begin].target = next();
    }
    add({Code::end, node});
  }

  void decode_loop(Value v) {
    const ir::Node* node = &graph_[v];
    const ir::Region& body = graph_.region_of(v);
    // The body's parameters are (round, carries...) and its results (go, carries...). `state` lines up with the
    // results, so its first register is replaced by a new one for `go`.
    std::vector<Register> state = define(body.params);
    const Register round = std::exchange(state[0], fresh(1)[0]);
    add({Code::move, node, of({node->args.begin() + 1, node->args.end()}), state});
    add({Code::begin_loop, node, {}, {round}});
    const int test = add({Code::test_loop, node, {round, registers_[node->args[0]], state[0]}});
    decode(body);
    // By way of copies, since the carries may trade places.
    const std::vector<Register> copies = fresh(state.size());
    add({Code::move, node, of(body.results), copies});
    add({Code::move, node, copies, state});
    add({.code = Code::next_round, .node = node, .outputs = {round}, .target = test});
    program_.instructions[test].target = add({Code::end, node});
    for (int i = 0; i < node->results; ++i) registers_[ir::Graph::result(v, i)] = state[1 + i];
  }

  Program& program_;
  const ir::Graph& graph_;
  std::vector<Register> registers_;
  int constants_ = 0;
};

template <class Visit>
void for_each_register(Instruction& instruction, Visit visit) {
  for (auto* list : {&instruction.inputs, &instruction.outputs})
    for (Register& each : *list)
      if (each >= 0) visit(each);
}

/// Lets values whose lives do not overlap share a register, which keeps a long kernel's subgroups in the cache.
void share_registers(Program& program) {
  auto& instructions = program.instructions;
  const int count = static_cast<int>(instructions.size());
  std::vector<int> first(program.registers, count), last(program.registers, 0);
  std::vector<int> loops;
  for (int at = 0; at < count; ++at) {
    if (instructions[at].code == Code::test_loop) loops.push_back(at);
    for_each_register(instructions[at], [&](Register each) {
      first[each] = std::min(first[each], at);
      // A value from outside a loop lives through all its rounds.
      const auto outermost = std::ranges::upper_bound(loops, first[each]);
      last[each] = std::max(last[each], outermost == loops.end() ? at : instructions[*outermost].target);
    });
    if (instructions[at].code == Code::next_round) loops.pop_back();
  }

  std::vector<std::vector<Register>> freed_after(count);
  std::vector<Register> shared(program.registers, -1), unused;
  program.registers = 0;
  for (int at = 0; at < count; ++at) {
    for_each_register(instructions[at], [&](Register& each) {
      if (shared[each] < 0) {
        if (unused.empty()) unused.push_back(program.registers++);
        shared[each] = unused.back();
        freed_after[last[each]].push_back(shared[each]);
        unused.pop_back();
      }
      each = shared[each];
    });
    unused.insert(unused.end(), freed_after[at].begin(), freed_after[at].end());
  }
}

}  // namespace

Program::Program(ir::Kernel source) : kernel(std::move(source)), written(written_buffers(kernel)) {
  if (kernel.subgroup_size < 1 || kernel.subgroup_size > most_lanes)
    fail("sim runs subgroups of 1 to {} lanes, but this kernel asks for {}", most_lanes, kernel.subgroup_size);
  const Decoder decoded(*this);
  share_registers(*this);
}

}  // namespace tfc::sim
