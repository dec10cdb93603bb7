#include "tests/compiler/kernels.h"

#include <fmt/core.h>

#include <cmath>

#include "compiler/ir/verify.h"
#include "compiler/sim/sim.h"
#include "compiler/target.h"
#include "runtime/memory/array.h"

namespace tfc::test {
namespace {

using ir::Op;
using ir::Value;

Columns run(rt::Driver& driver, const rt::LoadedKernel& kernel, int64_t groups, Columns columns) {
  std::vector<rt::Array> arrays;
  std::vector<uint64_t> arguments;
  for (const Column& column : columns) {
    const rt::Array& array = arrays.emplace_back(rt::Array::allocate(driver, column.dtype, {std::ssize(column.bits)}));
    driver.zero(array.data, array.bytes());
    for (int64_t i = 0; i < array.shape[0]; ++i) write_element(column.dtype, array.data, i, column.bits[i]);
    arguments.push_back(reinterpret_cast<uint64_t>(array.data));
  }
  driver.launch(kernel, groups, INT32_MAX, arguments);
  for (size_t k = 0; k < columns.size(); ++k)
    for (int64_t i = 0; i < arrays[k].shape[0]; ++i)
      columns[k].bits[i] = read_element(columns[k].dtype, arrays[k].data, i);
  return columns;
}

}  // namespace

Column Column::of(DType dtype, int64_t count, FunctionRef<double(int64_t)> element) {
  Column column = zeros(dtype, count);
  for (int64_t i = 0; i < count; ++i) column.bits[i] = from_double(dtype, element(i));
  return column;
}

Value KernelBuilder::buffer(Column column) {
  columns.push_back(std::move(column));
  return param(0, ir::Type::buffer(columns.back().dtype));
}

ir::Node KernelBuilder::access(Op op, ir::Type type, Value buffer, Value index, const ir::Values& values, Access how) {
  return {op,
          std::move(type),
          ir::joined({buffer, index, how.mask == ir::no_value ? truth(true) : how.mask}, values),
          {how.offset, static_cast<int64_t>(how.order), 1}};
}

Value KernelBuilder::load(Value buffer, Value index, Access how) {
  return add(access(Op::load, {dtype(buffer)}, buffer, index, {}, how));
}

ir::Values KernelBuilder::load_wide(Value buffer, Value index, int count, Access how) {
  return add(access(Op::load_wide, {}, buffer, index, {}, how), std::vector(count, ir::Type{dtype(buffer)}));
}

void KernelBuilder::store(Value buffer, Value index, const ir::Values& values, Access how) {
  add(access(Op::store, ir::Type::nothing(), buffer, index, values, how));
}

Value KernelBuilder::atomic(ir::Atomic what, Value buffer, Value index, Value value, Value expected, Access how) {
  if (how.order == ir::Order::plain) how.order = ir::Order::relaxed;
  ir::Node node = access(Op::atomic, {dtype(buffer)}, buffer, index, {value, expected}, how);
  node.ints.push_back(static_cast<int64_t>(what));
  return add(std::move(node));
}

Columns KernelBuilder::run_on_sim(int64_t groups) const {
  verify(kernel);
  return run(sim::driver(), *sim::load(kernel, compiler::target_for(Device::Kind::sim).group_memory), groups, columns);
}

Columns KernelBuilder::run_on_cpu(int64_t groups, const cpu::Processor& processor) const {
  verify(kernel);
  check_barriers(kernel);
  return run(rt::driver_for(Device::Kind::cpu), *cpu::load(cpu::compile(kernel, processor)), groups, columns);
}

std::vector<cpu::Processor> runnable_processors() {
  std::vector<cpu::Processor> processors{cpu::host_processor()};
#ifdef __x86_64__
  for (const char* name : {"x86-64-v3", "x86-64"}) {
    const cpu::Processor baseline = cpu::find_processor(name);
    if (cpu::missing_feature(baseline).empty()) processors.push_back(baseline);
  }
#elif defined(__aarch64__)
  processors.push_back(cpu::find_processor("aarch64"));
#endif
  return processors;
}

std::string difference(const Columns& got, const Columns& want) {
  for (size_t k = 0; k < want.size(); ++k) {
    const DType dtype = want[k].dtype;
    for (int64_t i = 0; i < std::ssize(want[k].bits); ++i)
      if (got[k].bits[i] != want[k].bits[i] && !(std::isnan(got[k][i]) && std::isnan(want[k][i])))
        return fmt::format("element {} of buffer {} ({}) is {}, not {}", i, k, name_of(dtype),
                           element_to_string(dtype, got[k].bits[i]), element_to_string(dtype, want[k].bits[i]));
  }
  return "";
}

std::vector<Bits> awkward_values(DType dtype) {
  std::vector<Bits> values;
  const double reals[] = {0,     1,       0.5,     2.5,   3,      7,      127.5,  255,    256,   65504,      65520,
                          1e-40, 0x3p-25, 0x1p-14, 1e-30, 0x1p31, 0x1p32, 0x1p63, 0x1p64, 1e300, 1.00390625, INFINITY};
  for (double real : reals)
    for (double sign : {1, -1}) values.push_back(from_double(dtype, sign * real));
  values.push_back(is_float(dtype) ? from_double(dtype, NAN) : normalize(dtype, 0x9e3779b97f4a7c15));
  return values;
}

int64_t build_all_ops(KernelBuilder& b, DType dtype, FunctionRef<bool(Op)> wanted) {
  const std::vector<Bits> awkward = awkward_values(dtype);
  const int64_t count = std::ssize(awkward), groups = count * count / b.kernel.group_size + 1;
  const Value table = b.buffer({dtype, awkward}), i = b.global_id();
  const Value x = b.load(table, b.with(Op::rem, i, count));
  const Value y = b.load(table, b.with(Op::rem, b.with(Op::quot, i, count), count));
  const auto keep = [&](Value v) { b.store(b.buffer(Column::zeros(b.dtype(v), groups * b.kernel.group_size)), i, v); };

  for (DType to : all_dtypes) {
    // A kernel casts halves only to and from f32.
    const bool has_half = is_half(dtype) || is_half(to);
    if (!has_half || dtype == f32 || to == f32) keep(b.cast(x, to));
    if (size_of(to) == size_of(dtype) && to != bool_) keep(b.bitcast(x, to));
  }
  keep(b.select(b.with(Op::lt, i, count * count / 2), x, y));
  if (is_half(dtype)) return groups;  // A kernel does no arithmetic on halves.

  for (int code = 0; code < static_cast<int>(Op::select); ++code) {
    const auto op = static_cast<Op>(code);
    const ir::OpInfo& row = info(op);
    if (op == ir::Op::summand) continue;  // It is gone before a back end sees the kernel.
    // The tests of chains cover these.
    if (op == Op::rough_exp2 || op == Op::rough_tanh || op == Op::rough_reciprocal) continue;
    if (row.levels == ir::Level::graph || row.gives == ir::OpInfo::Gives::given || !row.takes(dtype) || !wanted(op))
      continue;
    Value second = y;
    if (op == Op::shl || op == Op::shr) second = b.with(Op::bit_and, y, 8 * size_of(dtype) - 1);
    if (op == Op::quot || op == Op::rem) {
      const Value traps = b.apply(Op::bit_or, b.with(Op::eq, y, 0), b.with(Op::eq, y, -1));
      second = b.select(traps, b.integer(dtype, 5), y);
      for (int64_t divisor : {7, 8}) keep(b.with(op, x, divisor));
    }
    keep(b.apply(op, ir::head(ir::Values{x, second, x}, row.operands)));
    if (op == Op::min || op == Op::max)
      for (int64_t bound : {0, 3}) keep(b.with(op, x, bound));
  }
  return groups;
}

}  // namespace tfc::test
