// What each instruction does, apart from loads, stores and atomics.

#include <cstring>

#include "compiler/ir/op_views.h"
#include "compiler/ir/tile_ops.h"
#include "compiler/sim/simulation.h"
#include "runtime/support/fail.h"

namespace tfc::sim {
namespace {

using ir::Op;
using Code = Instruction::Code;

/// What a shuffle finds in a lane that a partial subgroup lacks.
constexpr Bits garbage = 0x7fedcba97fed7fc9;

Mask mask_of(const Lanes& truths) {
  Mask mask = 0;
  for (int i = 0; i < most_lanes; ++i) mask |= static_cast<Mask>(truths[i] & 1) << i;
  return mask;
}

}  // namespace

Simulation::Stop Simulation::execute(Subgroup& s, int budget) {
  const auto end = static_cast<int>(program_.instructions.size());
  while (s.next < end) {
    const Instruction& instruction = program_.instructions[s.next++];
    const auto in = [&](size_t which) -> const Lanes& { return input(s, instruction, which); };
    const auto out = [&](size_t which = 0) -> Lanes& { return s.registers[instruction.outputs[which]]; };
    // Goes on with these lanes, or jumps if there are none.
    const auto keep = [&](Mask lanes) {
      s.active = lanes;
      if (lanes == 0) s.next = instruction.target;
    };
    switch (instruction.code) {
      case Code::compute: instruction.function(out(), in(0), in(1), in(2)); break;
      case Code::evaluate: {
        const ir::Node& node = *instruction.node;
        const Lanes &a = in(0), &b = in(1), &c = in(2);
        Lanes& result = out();
        for_lanes(s.active, [&](int i) {
          result[i] = evaluate(node.op, instruction.operand, node.type.dtype, a[i], b[i], c[i]);
        });
        break;
      }
      case Code::move:
        for (size_t k = 0; k < instruction.outputs.size(); ++k) {
          const Lanes& from = in(k);
          Lanes& to = out(k);
          if (s.active == s.lanes) {
            to = from;
          } else {
            for_lanes(s.active, [&](int i) { to[i] = from[i]; });
          }
        }
        break;
      case Code::begin_then: {
        const Mask holds = mask_of(in(0));
        s.entered.emplace_back(s.active, s.active & ~holds);
        keep(s.active & holds);
        break;
      }
      case Code::begin_else: keep(s.entered.back().second); break;
      case Code::begin_loop:
        s.entered.emplace_back(s.active, 0);
        out().fill(0);
        break;
      case Code::test_loop: {
        const bool has_sign = is_signed(program_.kernel.body.dtype(instruction.node->args[0]));
        const Bits round = in(0)[0];
        const Lanes& limit = in(1);
        Mask below = 0;
        for (int i = 0; i < most_lanes; ++i) {
          const bool is_negative = has_sign && static_cast<int64_t>(limit[i]) < 0;
          below |= Mask{round < limit[i] && !is_negative} << i;
        }
        keep(s.active & below & mask_of(in(2)));
        break;
      }
      case Code::next_round:
        out().fill(out()[0] + 1);
        s.next = instruction.target;
        if (--budget <= 0) return Stop::turn_over;
        break;
      case Code::end:
        s.active = s.entered.back().first;
        s.entered.pop_back();
        break;
      case Code::access:
        access(s, instruction);
        if (--budget <= 0) return Stop::turn_over;
        break;
      case Code::other:
        if (instruction.node->op == Op::mbarrier_wait && !passes_mbarrier(s, instruction)) {
          --s.next;
          return Stop::at_mbarrier;
        }
        execute_other(s, instruction);
        if (instruction.node->op == Op::barrier) return Stop::at_barrier;
        break;
    }
  }
  return Stop::finished;
}

void Simulation::execute_other(Subgroup& s, const Instruction& instruction) {
  const ir::Node& node = *instruction.node;
  const auto in = [&](size_t which) -> const Lanes& { return input(s, instruction, which); };
  const auto out = [&]() -> Lanes& { return s.registers[instruction.outputs[0]]; };
  const auto count_from = [&](Bits first) {
    for (Bits& lane : out()) lane = first++;
  };
  switch (node.op) {
    case Op::group_id: return out().fill(s.group->index);
    case Op::thread_id: return count_from(s.first_thread % group_size_);
    case Op::lane_id: return count_from(0);
    case Op::subgroup_id: return out().fill(s.index);
    case Op::local_buffer: {
      const int64_t bytes = node.type.numel().constant() * size_of(node.type.dtype);
      s.buffers[instruction.target].reset(bytes * program_.kernel.subgroup_size);
      [[fallthrough]];
    }
    case Op::group_buffer: return out().fill(instruction.target);
    // A buffer from a table of addresses is not known at the launch, so it counts as one that may be written.
    case Op::buffer_at: return for_lanes(s.active, [&](int i) { out()[i] = view_of(in(0)[i], true); });
    case Op::barrier: return require_all_lanes(s, instruction);
    case Op::subgroup_barrier:
      require_all_lanes(s, instruction);
      s.synced = ordering_.tick();
      return share_knowledge({&s, 1});
    case Op::elect: require_all_lanes(s, instruction); return for_lanes(s.lanes, [&](int i) { out()[i] = i == 0; });
    case Op::ballot: require_all_lanes(s, instruction); return out().fill(mask_of(in(0)) & s.lanes);
    case Op::match:
      require_all_lanes(s, instruction);
      return for_lanes(s.lanes, [&](int i) {
        const Bits compared = (Bits{1} << ir::matched_bits(*instruction.node)) - 1;
        out()[i] = 0;
        for_lanes(s.lanes, [&](int j) { out()[i] |= Bits{((in(0)[i] ^ in(0)[j]) & compared) == 0} << j; });
      });
    case Op::pool: {
      int leader = -1;
      return for_lanes(s.active, [&](int i) {
        // The first lane of each run of equal keys leads it, and gets the run's sums.
        const bool leads = leader < 0 || in(0)[i] != in(0)[leader];
        out()[i] = leads;
        if (leads) leader = i;
        for (size_t k = 1; k < node.args.size(); ++k) {
          const DType dtype = program_.kernel.body.dtype(node.args[k]);
          Bits& sum = s.registers[instruction.outputs[k]][leader];
          sum = leads ? in(k)[i] : ir::evaluate(Op::add, dtype, dtype, sum, in(k)[i]);
        }
      });
    }
    case Op::shuffle:
      require_all_lanes(s, instruction);
      return for_lanes(s.lanes, [&](int i) {
        const Bits from = in(1)[i];
        if (from >= static_cast<Bits>(program_.kernel.subgroup_size))
          report(instruction, fmt::format("a shuffle names lane {}", static_cast<int64_t>(from)));
        out()[i] = s.lanes >> from & 1 ? in(0)[from] : normalize(node.type.dtype, garbage);
      });
    case Op::fail:
      return for_lanes(s.active & mask_of(in(2)), [&](int i) {
        const Bits failure[] = {in(1)[i], in(3)[i], in(4)[i], in(5)[i]};
        std::byte* status = views_[in(0)[i]].data;
        if (read_element(i64, status) == 0) std::memcpy(status, failure, sizeof failure);
      });
    case Op::mbarrier_wait: return;
    case Op::load_fragments:
    case Op::mma:
    case Op::warpgroup_mma:
    case Op::warpgroup_dots:
    case Op::warpgroup_weigh:
    case Op::set_registers: return execute_matrix_op(s, instruction);
    default:
      if (ir::is_tile_op(node.op)) return execute_copy_op(s, instruction);
      report(instruction, fmt::format("a kernel cannot hold the op {}", info(node.op).name));
  }
}

void Simulation::require_all_lanes(const Subgroup& s, const Instruction& instruction) const {
  if (s.active == s.lanes) return;
  report(instruction, fmt::format("not all threads reach this {}: {} does not", info(instruction.node->op).name,
                                  name_of_thread(s.first_thread + std::countr_zero(s.lanes & ~s.active))));
}

}  // namespace tfc::sim
