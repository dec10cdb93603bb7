#pragma once

// What each value of a kernel has become, now that a subgroup is one vector.

#include "compiler/backend/llvm/lanes.h"
#include "compiler/ir/uniformity.h"

namespace tfc::cpu {

/// The forms of a value follow from its ir::Variation:
///
///   linear, which includes uniform   only its first lane's scalar. A vector is made from that where one is needed
///   widened                          that scalar, for addresses, and a vector
///   any other                        only a vector
class WidenedValues {
 public:
  WidenedValues(const ir::Kernel& kernel, ir::Uniformity::Arguments arguments, LaneBuilder& builder);

  const ir::Graph& graph;
  const ir::Uniformity uniformity;

  bool has_first(ir::Value v) const { return uniformity[v].is_strided(); }
  bool has_vector(ir::Value v) const { return uniformity[v].kind != ir::Variation::Kind::linear; }

  llvm::Value* first(ir::Value v) const { return forms_[v].first; }
  llvm::Value* vector(ir::Value v) const {
    return has_vector(v) ? forms_[v].vector : b_.ramp(forms_[v].first, uniformity[v].stride);
  }
  /// A scalar if it is uniform.
  llvm::Value* narrowest(ir::Value v) const { return uniformity.is_uniform(v) ? first(v) : vector(v); }
  /// The active lanes in which the condition holds.
  llvm::Value* mask(ir::Value condition) const { return b_.both(b_.active, vector(condition)); }

  void set_first(ir::Value v, llvm::Value* scalar) { forms_[v].first = scalar; }
  void set_vector(ir::Value v, llvm::Value* vector) { forms_[v].vector = vector; }
  /// From a vector, or a scalar that all lanes have.
  void set(ir::Value v, llvm::Value* x);

  /// `values` in the forms that `targets` have, to pass to another block.
  LlvmValues pack(const ir::Values& values, const ir::Values& targets) const;
  /// Takes as many of `packed` as `targets` need, from its start.
  void unpack(const ir::Values& targets, const LlvmValues& packed);

  /// Whether the value is a thread's own buffer in which element i of lane l lies at i * width + l, so that a uniform
  /// index is a contiguous access. It is then its first element's address. That holds for all local buffers, unless
  /// the kernel chooses between buffers at run time.
  bool is_interleaved(ir::Value buffer) const { return interleaves_ && graph[buffer].op == ir::Op::local_buffer; }

 private:
  struct Forms {
    llvm::Value* first = nullptr;
    llvm::Value* vector = nullptr;
  };

  LaneBuilder& b_;
  std::vector<Forms> forms_;
  bool interleaves_;
};

/// Emits a load, load_wide, store, atomic or prefetch. It is defined in memory.cpp.
void emit_access(LaneBuilder& b, WidenedValues& values, ir::Value v);

}  // namespace tfc::cpu
