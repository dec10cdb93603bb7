#pragma once

// runtime/plan/ defines the Plan, which is the host's program as data, and prints, parses, verifies and runs it
// (executable.h). JIT and ahead-of-time code run the same Plan. The folder may use all of runtime/ but files/.
//
// A Plan has 64-bit integer registers, and slots that each refer to a buffer or to none. Several slots may share a
// buffer, which goes back to its pool when the last lets go. A buffer is "free to write" for a slot if no other slot
// refers to it, and the caller did not lend it read-only.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tfc/dtype.h"
#include "tfc/error.h"

namespace tfc::rt {

/// What a step takes: a number, a register, a slot, or something that the executor supplies to kernels.
struct Term {
  enum class Kind : uint8_t { number, reg, slot, status, token };

  Kind kind = Kind::number;
  int64_t value = 0;

  static Term number(int64_t value) { return {Kind::number, value}; }
  static Term reg(int64_t index) { return {Kind::reg, index}; }
  static Term slot(int64_t index) { return {Kind::slot, index}; }
  bool operator==(const Term&) const = default;
};

// Below, r is a register, s a slot, and any other name a register or a number.
enum class StepKind : uint8_t {
  set,       ///< r, a
  add,       ///< r, a, b. Arithmetic wraps.
  mul,       ///< r, a, b
  div,       ///< r, a, b. Floors, and gives 0 for a divisor of 0, as `mod` does.
  mod,       ///< r, a, b
  min,       ///< r, a, b
  max,       ///< r, a, b
  check,     ///< holds, check index, values...: raises the check's error if `holds` is 0. With the number 1 there,
             ///< it is the error of the `allocate` after it, should that find no memory.
  allocate,  ///< s, element bytes, sizes...
  reuse,  ///< s, donor s, element bytes, sizes...: shares the donor's buffer if that is free to write, else allocates.
  own,    ///< s, bytes: replaces the buffer by a copy unless it is free to write.
  share,  ///< s, from s
  release,     ///< s
  zero,        ///< s, bytes
  table,       ///< s, terms...: a new buffer of i64, with each slot as its address.
  read,        ///< r, s, dtype: an integer or bool from the device, after waiting for it.
  wait,        ///< Waits for the device, so that failed checks are raised.
  launch,      ///< kernel index, groups, work, arguments...
  multiply,    ///< r, c s, dtype, allow tf32, batch, m, n, k, then for a and b: s, offset and the strides of
               ///< MatrixProduct. Sets r to 1 if the device's library did the product. A last term may name the
               ///< kernel that does it otherwise, to which tuning then counts the time.
  tensor_map,  ///< r, s, offset in bytes, element bytes, lines, then each axis's extent and stride, as in TensorMap.
               ///< Fills r and the 15 registers after it.
  recall,      ///< r, s, kernel index, constant s. If `keep` has kept what that kernel made of that constant, in any
               ///< call, s gets it, read-only, and r is 1. Otherwise r is 0.
  keep,        ///< s, kernel index, constant s
  collective,  ///< check index, then a CollectiveForm's kind, reduction, peer, ranks and tag, and for each tensor: s,
               ///< result s, dtype, rank, a block's sizes. The check has its line. On a GPU it goes on beside later
               ///< steps, until one of them uses its buffers.
  agree,       ///< Raises on every rank what has failed on any so far. A Plan with collectives has one, outside all
               ///< branches and loops.
  branch,      ///< condition: runs `body` if it is not 0, else `otherwise`.
  repeat,      ///< r: runs `body` while r is not 0.
};

struct Step {
  StepKind kind;
  std::vector<Term> terms{};
  std::vector<Step> body{};
  std::vector<Step> otherwise{};
};

/// An error that may come up at run time. Each "{}" in the message takes the next value.
struct Check {
  std::string message;
  Location where;  ///< None stands for the place of the call.
};

/// What the Plan knows of a kernel, whose code is loaded apart from it.
struct KernelInfo {
  std::string name;
  int parameters = 0;
  bool can_fail = false;
  // For people: `tfc explain` and the profiler.
  std::string schedule{};
  std::string region{};  ///< Nested names are joined by '/'.
  std::vector<Location> lines{};
  std::vector<std::string> notes{};  ///< Why values that it stores were not fused into their users.
  Term bytes{};                      ///< Least memory traffic, as it stands at the launch.
  Term flops{};
};

/// An argument or result. A number lives in a register (a float as its f64 bits), and a tensor in a slot.
struct Port {
  DType dtype = f32;
  Term place{};
  /// For an input, the registers that receive each size and stride; a number where the Plan has no use for one. An
  /// input without strides is contiguous. For an output, its sizes; outputs are contiguous.
  std::vector<Term> shape{};
  std::vector<Term> strides{};
};

struct Plan {
  int registers = 0;
  int slots = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Check> checks;
  std::vector<KernelInfo> kernels;
  std::vector<Step> steps;
};

/// Whether it has an `agree`.
bool communicates(const Plan& plan);

/// The text form, which is also how a Plan is stored. It starts with its format version.
std::string to_string(const Plan& plan);
/// Reads the text form and verifies it.
Plan parse_plan(std::string_view text);
/// Fails unless every step has the terms of its kind, and every index is in range.
void verify(const Plan& plan);

}  // namespace tfc::rt
