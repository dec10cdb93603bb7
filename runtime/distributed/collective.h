#pragma once

// An exchange among all ranks. The Graph's op, the Plan's step and both transports describe one in these terms.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tfc/dtype.h"

namespace tfc::rt {

/// With N ranks, a *stack* has N blocks, one after another. Plans store these numbers, and Reduction's.
enum class CollectiveKind : uint8_t {
  all_reduce,
  reduce,          ///< To the rank `peer`. The others get zeros.
  broadcast,       ///< From the rank `peer`.
  all_gather,      ///< From a block to a stack.
  reduce_scatter,  ///< From a stack to a block.
  all_to_all,      ///< From a stack to a stack.
  rotate,          ///< To the rank `peer` further on, around the ring.
  shift,           ///< The same along a line. A rank that nobody sends to gets zeros.
};

/// Floats are only added, since MPI and NCCL leave open what NaN does to a minimum.
enum class Reduction : uint8_t { add, min, max };

constexpr bool takes_stack(CollectiveKind kind) {
  return kind == CollectiveKind::reduce_scatter || kind == CollectiveKind::all_to_all;
}
constexpr bool gives_stack(CollectiveKind kind) {
  return kind == CollectiveKind::all_gather || kind == CollectiveKind::all_to_all;
}
constexpr bool reduces(CollectiveKind kind) {
  return kind == CollectiveKind::all_reduce || kind == CollectiveKind::reduce || kind == CollectiveKind::reduce_scatter;
}
/// Whether a result may take its operand's memory.
constexpr bool works_in_place(CollectiveKind kind) {
  return kind == CollectiveKind::all_reduce || kind == CollectiveKind::broadcast;
}

/// As users know it.
std::string_view name_of(CollectiveKind kind);

struct CollectiveForm {
  CollectiveKind kind;
  Reduction reduction = Reduction::add;
  int64_t peer = 0;
  int64_t ranks = 1;  ///< The size of the world that it was traced for.
  int64_t tag = 0;    ///< Tells apart collectives that look alike, but must not be paired. Negative for a derivative.

  /// The rank that a `rotate` or `shift` sends to, or receives from; -1 for none.
  int destination(int rank) const { return along(rank + peer); }
  int source(int rank) const { return along(rank - peer); }
  /// Whether nothing is sent to this rank.
  bool gives_zeros(int rank) const {
    return kind == CollectiveKind::reduce ? rank != peer : kind == CollectiveKind::shift && source(rank) < 0;
  }
  /// In the larger of the operand and the result.
  int blocks() const { return takes_stack(kind) || gives_stack(kind) ? static_cast<int>(ranks) : 1; }
  /// On a ring: what one rank sends for each byte of a block, and how many messages follow each other.
  double traffic() const;
  int hops() const;

 private:
  int along(int64_t place) const;
};

/// One of the tensors that travel together.
struct Payload {
  const void* operand;
  void* result;
  DType dtype;
  std::vector<int64_t> block;  ///< Its shape.

  int64_t elements() const;
  size_t bytes() const { return elements() * size_of(dtype); }
};

struct Collective {
  CollectiveForm form;
  std::vector<Payload> payloads;

  /// Of one block of each payload.
  size_t bytes() const;
};

/// "all_reduce of f32[3] and f32[2, 2]"
std::string describe(const Collective& collective);

}  // namespace tfc::rt
