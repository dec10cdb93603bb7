#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/memory/element.h"

namespace tfc::ir {

enum class Op : uint8_t {
#define TFC_OP(name, ...) name,
#include "compiler/ir/ops.def"
#undef TFC_OP
};

enum class Level : uint8_t { graph = 1, kernel = 2, both = 3 };

/// A row of ops.def.
struct OpInfo {
  enum class Accepts : uint8_t { anything, numbers, floats, integers, bits };
  enum class Gives : uint8_t { same, truth, given };
  enum Trait : uint8_t {
    none = 0,
    elementwise = 1,
    commutative = 2,
    view = 4,
    pinned = 8,   ///< Stays in the region where it was written.
    unique = 16,  ///< Is never merged with an equal node.
    effect = 32,  ///< Is kept though nothing uses it.
  };

  std::string_view name;
  int operands;
  Accepts accepts;
  Gives gives;
  int cost;
  int traits;
  Level levels;

  bool takes(DType dtype) const;
};

const OpInfo& info(Op op);
std::optional<Op> parse_op(std::string_view name);
inline bool has_trait(Op op, OpInfo::Trait trait) { return (info(op).traits & trait) != 0; }
inline bool is_elementwise(Op op) { return has_trait(op, OpInfo::elementwise); }
inline bool is_view(Op op) { return has_trait(op, OpInfo::view); }

/// What an index out of range does. Except when trusted, a negative one first counts from the end.
enum class Bounds : uint8_t {
  trusted,  ///< Every index is known to be in range.
  error,
  drop,
  error_unless_zero,  ///< For a gradient's scatter, where the reads that `where` left out come back as zeros.
};

/// Who else may be adding to the elements of a `put`.
enum class Sharing : uint8_t { none, subgroup, all };

/// `relaxed` and stronger accesses are atomic across the device. `acquire_release` is for atomics.
enum class Order : uint8_t { plain, relaxed, acquire, release, acquire_release };

/// Float min and max pass NaN on. `compare_exchange` compares bits.
enum class Atomic : uint8_t { exchange, add, min, max, bit_and, bit_or, bit_xor, compare_exchange };

/// The elementwise op of an Atomic other than the two exchanges.
Op op_of(Atomic atomic);

/// The value of an elementwise op, which defines it for folding, `interp` and `sim`. `operand` is the dtype of the
/// operands, apart from select's condition.
Bits evaluate(Op op, DType operand, DType result, Bits a, Bits b = 0, Bits c = 0);

/// The value that leaves others as they are under add, mul, min, max, bit_and, bit_or or bit_xor.
Bits identity_of(Op op, DType dtype);

}  // namespace tfc::ir
