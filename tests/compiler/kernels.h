#pragma once

// Building Kernel IR by hand, and running it on the simulator and on the CPU.

#include <string>
#include <vector>

#include "compiler/backend/llvm/llvm_backend.h"
#include "compiler/ir/builder.h"

namespace tfc::test {

/// A buffer's elements.
struct Column {
  DType dtype;
  std::vector<Bits> bits;

  static Column of(DType dtype, int64_t count, FunctionRef<double(int64_t)> element);
  static Column zeros(DType dtype, int64_t count) { return {dtype, std::vector<Bits>(count)}; }
  double operator[](int64_t i) const { return to_double(dtype, bits[i]); }
};
using Columns = std::vector<Column>;

/// A base class, so that the kernel is constructed before the Builder that refers to it.
struct KernelHolder {
  ir::Kernel kernel;
};

/// An ir::Builder with shorthands for tests. It also holds the initial contents of the kernel's buffers.
class KernelBuilder : public KernelHolder, public ir::Builder {
 public:
  using Value = ir::Value;

  KernelBuilder(int group_size, int subgroup_size)
      : KernelHolder{{"test", group_size, subgroup_size}}, Builder(kernel.body) {}

  /// The initial contents of each buffer parameter.
  Columns columns;

  /// Adds a buffer parameter with these initial contents.
  Value buffer(Column column);
  /// `op` is group_buffer or local_buffer.
  Value scratch(ir::Op op, DType dtype, int64_t count) { return add({op, ir::Type::buffer(dtype, {count})}); }
  /// `op` is thread_id, group_id or the like.
  Value id(ir::Op op) { return add({op, {i32}}); }
  Value global_id() { return plus(times(id(ir::Op::group_id), kernel.group_size), id(ir::Op::thread_id)); }
  Value number(int64_t value) { return integer(i32, value); }
  /// `op(x, constant)`, with the constant in the dtype of `x`.
  Value with(ir::Op op, Value x, int64_t constant) { return apply(op, x, integer(dtype(x), constant)); }
  Value plus(Value a, Value b) { return apply(ir::Op::add, a, b); }
  Value times(Value x, int64_t factor) { return with(ir::Op::mul, x, factor); }

  struct Access {
    Value mask = ir::no_value;
    int64_t offset = 0;
    ir::Order order = ir::Order::plain;
  };
  Value load(Value buffer, Value index) { return load(buffer, index, {}); }
  Value load(Value buffer, Value index, Access how);
  ir::Values load_wide(Value buffer, Value index, int count, Access how);
  void store(Value buffer, Value index, Value value) { store(buffer, index, {value}, {}); }
  void store(Value buffer, Value index, const ir::Values& values, Access how);
  Value atomic(ir::Atomic what, Value buffer, Value index, Value value, Value expected, Access how);
  void barrier(ir::Op op = ir::Op::barrier) { add({op, ir::Type::nothing()}); }
  Value shuffle(Value x, Value lane) { return add({ir::Op::shuffle, type(x), {x, lane}}); }
  Value ballot(Value condition) { return add({ir::Op::ballot, {u32}, {condition}}); }

  /// These verify the kernel, run it and give its buffers.
  Columns run_on_sim(int64_t groups) const;
  Columns run_on_cpu(int64_t groups, const cpu::Processor& processor = cpu::host_processor()) const;

 private:
  ir::Node access(ir::Op op, ir::Type type, Value buffer, Value index, const ir::Values& values, Access how);
};

/// This machine's processor, and the baseline ones whose code it can run, such as x86-64-v3.
std::vector<cpu::Processor> runnable_processors();

/// Empty if all elements have the same bits or are both NaN.
std::string difference(const Columns& got, const Columns& want);

/// Zeros, ones, extremes and, for floats, halfway cases, infinities and NaN.
std::vector<Bits> awkward_values(DType dtype);

/// Adds code with every kind of access and control flow, and no race, for a launch of `groups`.
void build_random_kernel(KernelBuilder& builder, int64_t groups, uint64_t seed);

/// Adds code that applies each op for which `wanted` holds to all pairs of awkward values of `dtype`, and each cast.
/// Gives the number of groups.
int64_t build_all_ops(KernelBuilder& builder, DType dtype, FunctionRef<bool(ir::Op)> wanted);

}  // namespace tfc::test
