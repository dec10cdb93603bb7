#pragma once

// A kernel as a flat list of instructions on registers that hold a value for each lane of a subgroup.

#include <array>
#include <vector>

#include "compiler/ir/kernel_access.h"
#include "runtime/device/driver.h"

namespace tfc::sim {

inline constexpr int most_lanes = 32;
using Lanes = std::array<Bits, most_lanes>;
/// Bit i stands for lane i.
using Mask = uint32_t;

/// Not negative for one of the subgroup's own, and ~i for the launch's constant i.
using Register = int32_t;

/// Computes all lanes, whether they are active or not. The result is none of the operands.
using LaneFunction = void (*)(Lanes& result, const Lanes& a, const Lanes& b, const Lanes& c);
/// A fast form of ir::evaluate for the ops that indices and sums are made of, or null.
LaneFunction lane_function(ir::Op op, DType operand, DType result);

struct Instruction {
  enum class Code : uint8_t {
    compute,     ///< By `function`.
    evaluate,    ///< Any other elementwise op.
    move,        ///< Copies each input to its output, in active lanes.
    begin_then,  ///< Keeps the lanes where its input holds, and jumps if there are none.
    begin_else,  ///< Turns to the other lanes, and jumps if there are none.
    begin_loop,  ///< Notes the active lanes, and zeroes the round.
    test_loop,   ///< (round, limit, go). Keeps the lanes that go on, and jumps if there are none.
    next_round,  ///< Counts the round, and jumps.
    end,         ///< Brings back the lanes of the innermost cond or loop.
    access,
    other,  ///< The node's op says what.
  };

  Code code;
  const ir::Node* node;
  std::vector<Register> inputs{};
  std::vector<Register> outputs{};
  LaneFunction function = nullptr;
  DType operand = bool_;
  int target = 0;  ///< Where it jumps to, or its place in the program's accesses or buffers.
};

struct Program final : rt::LoadedKernel {
  explicit Program(ir::Kernel kernel);

  ir::Kernel kernel;
  std::vector<Instruction> instructions;
  std::vector<ir::Access> accesses;
  std::vector<const ir::Node*> buffers;  ///< Of groups and threads.
  std::vector<bool> written;             ///< By value.
  std::vector<Bits> constants;           ///< The launch's arguments come before these.
  int registers = 0;
};

}  // namespace tfc::sim
