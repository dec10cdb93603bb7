// A kernel's arguments and its accesses to memory.

#include "compiler/emit/kernel_writer.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/cluster/access_pattern.h"
#include "compiler/emit/hoist_loads.h"
#include "compiler/emit/peephole.h"
#include "compiler/transform/simplify.h"
#include "runtime/device/driver.h"

namespace tfc::compiler {

using namespace ir;

KernelWriter::KernelWriter(const Graph& source, const TargetInfo& machine, int group_size)
    : graph(source), target(machine), b(launch_.kernel->body), next_symbol_(static_cast<int>(source.symbols.size())) {
  launch_.kernel->group_size = group_size;
  launch_.kernel->subgroup_size =
      target.is_gpu ? target.subgroup_size
                    : std::min<int>(target.subgroup_size, static_cast<int>(std::bit_ceil<unsigned>(group_size)));
}

Launch KernelWriter::finish(const Size& groups, std::string schedule) {
  kernel().body = simplify(kernel().body);
  if (target.is_gpu) hoist_loads(kernel().body);
  kernel().body = peephole(kernel(), target);
  launch_.groups = groups;
  launch_.schedule = std::move(schedule);
  return std::move(launch_);
}

Value KernelWriter::argument(const KernelArgument& wanted, const Type& type) {
  const Values& params = b.graph().root().params;
  const bool is_new = wanted.kind == KernelArgument::Kind::scratch || wanted.kind == KernelArgument::Kind::zeros;
  for (size_t i = 0; i < params.size() && !is_new; ++i)
    if (launch_.arguments[i] == wanted && b.type(params[i]) == type) return params[i];
  launch_.arguments.push_back(wanted);
  return b.param(0, type);
}

Buffer KernelWriter::scratch(DType dtype, const Size& length, bool cleared) {
  const KernelArgument wanted{cleared ? KernelArgument::Kind::zeros : KernelArgument::Kind::scratch, no_value,
                              length * size_of(dtype)};
  return {argument(wanted, Type::buffer(dtype)), length};
}

Buffer KernelWriter::table(std::vector<KernelArgument> entries) {
  launch_.table = std::move(entries);
  return {argument({KernelArgument::Kind::table}, Type::buffer(i64)), Size::symbol(0, {0, 1 << 30})};
}

Value KernelWriter::tensor_map(TensorMapArgument map) {
  const auto first = static_cast<Value>(launch_.maps.size()) * rt::TensorMap::words;
  launch_.maps.push_back(std::move(map));
  Values words;
  for (int i = 0; i < rt::TensorMap::words; ++i)
    words.push_back(argument({KernelArgument::Kind::map_word, first + i}, {u64}));
  return words[0];
}

Buffer KernelWriter::status(DType dtype) {
  return {argument({KernelArgument::Kind::status}, Type::buffer(dtype)),
          static_cast<int64_t>(rt::status_bytes) / size_of(dtype)};
}

Buffer KernelWriter::new_buffer(Op op, DType dtype, int64_t length) {
  Buffer buffer{no_value, length};
  b.outside(1, [&] { buffer.value = b.add({.op = op, .type = Type::buffer(dtype, {length})}); });
  return buffer;
}

Value KernelWriter::access(Op op, Type type, const Buffer& buffer, const Point& at, const Values& operands, Order order,
                           int64_t detail) {
  // Wherever an access happens its position lies in the buffer, so 32-bit arithmetic may wrap on the way there.
  constexpr int64_t most_narrow = 1 << 30, largest_offset = 1 << 24;
  const int64_t offset = std::abs(at.index.constant()) < largest_offset ? at.index.constant() : 0;
  const Size base = without_mask_symbols(at.index) - offset;
  const Range length = buffer.length.range();
  const DType dtype = length.min >= 0 && length.max <= most_narrow ? i32 : fitting_type(base);
  const int64_t alignment =
      buffer.is_aligned ? std::gcd<int64_t>(base.divisor(), widest_access_bytes / size_of(b.dtype(buffer.value))) : 1;
  Node node{op,
            std::move(type),
            joined({buffer.value, number(base, dtype), both(mask_of(at.index), at.mask)}, operands),
            {offset, static_cast<int64_t>(order), alignment}};
  if (b.graph().constant(node.args[2]) == Bits{0})
    return node.type.kind == Type::Kind::none ? no_value : b.constant(node.type.dtype, 0);
  if (detail >= 0) node.ints.push_back(detail);
  return b.add(std::move(node));
}

Value KernelWriter::load(const Buffer& buffer, const Size& position, Value mask, Order order) {
  return access(Op::load, {b.dtype(buffer.value)}, buffer, {position, mask}, {}, order);
}

void KernelWriter::store(const Buffer& buffer, const Point& at, Value value, Order order) {
  access(Op::store, Type::nothing(), buffer, at, {value}, order);
}

Value KernelWriter::atomic(const Buffer& buffer, const Point& at, Atomic how, Value value, Value expected,
                           Order order) {
  return access(Op::atomic, {b.dtype(value)}, buffer, at, {value, expected == no_value ? value : expected}, order,
                static_cast<int64_t>(how));
}

void KernelWriter::prefetch(const Buffer& buffer, const Point& at, int64_t count) {
  access(Op::prefetch, Type::nothing(), buffer, at, {}, Order::plain, count);
}

void KernelWriter::barrier() {
  // A CPU's subgroup runs as one, and a barrier would only make it spill its registers.
  const bool is_one_vector = !target.is_gpu && kernel().group_size <= lanes();
  b.add({.op = is_one_vector ? Op::subgroup_barrier : Op::barrier, .type = Type::nothing()});
}

void KernelWriter::fail(Value failed, Value check, Value first, Value second) {
  if (b.graph().constant(failed) == Bits{0}) return;
  b.add({Op::fail,
         Type::nothing(),
         {status(i64).value, token(), failed, check, b.cast(first, i64), b.cast(second, i64)}});
}

}  // namespace tfc::compiler
