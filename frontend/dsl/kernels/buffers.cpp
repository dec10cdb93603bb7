#include "frontend/dsl/kernels/buffers.h"

#include <algorithm>

#include "frontend/dsl/ops/gather.h"
#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "runtime/support/scoped_change.h"
#include "tfc/dsl.h"

namespace tfc {
namespace detail {
namespace {

/// Rows up to this length may be read or written as a whole.
constexpr int64_t longest_row = 64;

Scopes::ThreadBody& kernel_body(std::string_view what) {
  Scopes::ThreadBody* body = is_tracing() ? Trace::current()->scopes().kernel() : nullptr;
  if (!body) fail("{} can only be used inside a kernel", what);
  return *body;
}

/// The buffer through which the kernel reaches a variable. One from outside the kernel gets a `ref` op on first use.
Value buffer_of(const Variable& variable, bool writes) {
  Scopes::ThreadBody& body = kernel_body("an atomic or ordered access");
  Trace& trace = *Trace::current();
  if (!is_buffer(variable)) fail("this needs a buffer or a variable from outside the kernel, but got a thread's own");
  if (writes && trace.scopes().innermost_thread() != &body) fail("the body of `tabulate` cannot write a buffer");
  const Scopes::CellRef& cell = trace.local_cell(Access::cell(variable));
  if (cell->buffer != ir::no_value) {
    if (cell->birth < body.birth) fail("a buffer is used outside the kernel that made it");
    return cell->buffer;
  }
  auto found = std::ranges::find(body.buffers, cell, &Scopes::ThreadBody::Buffer::cell);
  if (found == body.buffers.end()) {
    ir::Builder& b = trace.builder();
    const Value held = value_of(trace.scopes().read(cell));
    b.reopen(body.region);
    const Value ref = b.add({.op = Op::ref, .type = ir::Type::buffer(b.dtype(held), b.shape(held)), .args = {held}});
    b.unwind(b.depth() - 1);
    found = body.buffers.insert(found, {cell, ref, false});
  }
  found->written |= writes;
  return found->ref;
}

/// Adds a `read`, `write` or `update` of one element. `mode` is the ir::Order of the first two, or the ir::Atomic.
Value access(Op op, const Variable& variable, const Indices& indices, const Tensors& operands, int64_t mode) {
  ir::Builder& b = builder();
  Values args{buffer_of(variable, op != Op::read)};
  const DType dtype = b.dtype(args[0]);
  for (const Tensor& x : operands) {
    if (x.rank() != 0) fail("a thread writes one element at a time, but got {}", tfc::describe(x));
    args.push_back(value_of(stored_as("a kernel", x, dtype)));
  }
  if (static_cast<int>(indices.entries.size()) != variable.rank())
    fail("a buffer with {} axes needs as many indices, but got {}", variable.rank(), indices.entries.size());
  for (const Index& index : indices.entries) {
    if (index.kind != Index::Kind::tensor || index.tensor.rank() != 0)
      fail("inside a kernel, a variable's indices must be scalars");
    args.push_back(value_of(as_index(index.tensor)));
  }
  const auto [bounds, check] = checked_bounds();
  return b.add({op,
                op == Op::write ? ir::Type::nothing() : ir::Type{dtype},
                std::move(args),
                {static_cast<int64_t>(bounds), check, mode}});
}

/// With fewer indices than axes, the indices of each entry along the next axis.
std::vector<Indices> entries_of_row(const Variable& variable, const Indices& indices) {
  const int axis = static_cast<int>(indices.entries.size());
  const int64_t length = static_value(variable.size(axis));
  if (length == 0 || length > longest_row)
    fail("a thread can use a variable's row as a whole if it has 1 to {} elements, but got {}", longest_row, length);
  std::vector<Indices> all(length, indices);
  for (int64_t i = 0; i < length; ++i) all[i].entries.emplace_back(i);
  return all;
}

Tensor update(ir::Atomic atomic, const Variable& buffer, const Indices& index, const Tensor& value,
              const Tensor& expected = 0) {
  const CallSite at(index.where);
  kernel_body("an atomic");
  const DType dtype = buffer.dtype();
  if (const Op op = ir::op_of(atomic); !ir::info(op).takes(dtype))
    fail("atomic {} does not work on {}", ir::info(op).name, name_of(dtype));
  const auto given = static_cast<int>(index.entries.size());
  if (given >= buffer.rank())
    return wrap(access(Op::update, buffer, index, {value, expected}, static_cast<int64_t>(atomic)));
  const Shape shape = buffer.shape(), row(shape.begin() + given, shape.end());
  const Tensor values = broadcast_to(stored_as("a kernel", value, dtype), row);
  const Tensor all_expected = broadcast_to(stored_as("a kernel", expected, dtype), row);
  Tensors old;
  for (const Indices& entry : entries_of_row(buffer, index))
    old.push_back(update(atomic, buffer, entry, values[std::ssize(old)], all_expected[std::ssize(old)]));
  return stack(old);
}

Variable new_buffer(Op op, const std::vector<int64_t>& shape, DType dtype, Location where) {
  const CallSite at(where);
  const Scopes::ThreadBody& body = kernel_body(ir::info(op).name);
  rt::checked_bytes(dtype, shape);
  ir::Builder& b = builder();
  b.reopen(body.region);
  const Value buffer = b.add({.op = op, .type = ir::Type::buffer(dtype, {shape.begin(), shape.end()})});
  b.unwind(b.depth() - 1);
  return Access::variable({.birth = next_serial(), .trace = Trace::current()->serial(), .buffer = buffer});
}

/// Runs `use` on the index of each element of a chunk, under one bounds check for all, so that the accesses can be
/// merged into a wide one.
void for_chunk(const Dim& length, const Tensor& chunk, int count, FunctionRef<void(int, const Tensor&)> use) {
  Scopes::ThreadBody& body = kernel_body("a wide access");
  if (count < 1 || count > longest_row) fail("a wide access has 1 to {} elements, but got {}", longest_row, count);
  const Tensor first = as_index(chunk) * count;
  const auto use_all = [&] {
    for (int k = 0; k < count; ++k) use(k, first + k);
  };
  if (body.unchecked) return use_all();
  const Tensor inside = (first >= 0) & (first + count <= length);
  check(inside, "index {} is out of range for size {}", {where(first < 0, first, first + (count - 1)), length});
  const ScopedChange unchecked(body.unchecked, true);
  if_(inside, use_all);
}

template <class Vector>
Tensors load_chunk(const Vector& x, const Tensor& chunk, int count) {
  if (x.rank() != 1) fail("load_wide needs a vector, but got {} axes", x.rank());
  std::vector<Variable> loaded;
  for (int k = 0; k < count; ++k) loaded.push_back(variable(zeros({}, x.dtype())));
  for_chunk(x.size(0), chunk, count, [&](int k, const Tensor& index) { loaded[k].assign(x[index]); });
  return {loaded.begin(), loaded.end()};
}

}  // namespace

bool is_buffer(const Variable& variable) {
  const Scopes::ThreadBody* body = is_tracing() ? Trace::current()->scopes().kernel() : nullptr;
  if (!body) return false;
  const Cell& cell = *Trace::current()->local_cell(Access::cell(variable));
  return cell.buffer != ir::no_value || (cell.birth < body->birth && !cell.name);
}

Tensor read_buffer(const Variable& variable, const Indices& indices, ir::Order order) {
  const CallSite at(indices.where);
  kernel_body("an ordered access");
  if (static_cast<int>(indices.entries.size()) >= variable.rank())
    return wrap(access(Op::read, variable, indices, {}, static_cast<int64_t>(order)));
  Tensors row;
  for (const Indices& entry : entries_of_row(variable, indices)) row.push_back(read_buffer(variable, entry, order));
  return stack(row);
}

void write_buffer(const Variable& variable, const Indices& indices, const Tensor& values, ir::Order order) {
  const CallSite at(indices.where);
  kernel_body("an ordered access");
  const auto given = static_cast<int>(indices.entries.size());
  if (given >= variable.rank()) {
    access(Op::write, variable, indices, {values}, static_cast<int64_t>(order));
    return;
  }
  const Shape shape = variable.shape();
  const Tensor row =
      broadcast_to(stored_as("a kernel", values, variable.dtype()), {shape.begin() + given, shape.end()});
  int next = 0;
  for (const Indices& entry : entries_of_row(variable, indices)) write_buffer(variable, entry, row[next++], order);
}

}  // namespace detail

using namespace detail;

Variable group_buffer(const std::vector<int64_t>& shape, DType dtype, Location where) {
  return new_buffer(Op::group_buffer, shape, dtype, where);
}
Variable local_buffer(const std::vector<int64_t>& shape, DType dtype, Location where) {
  return new_buffer(Op::local_buffer, shape, dtype, where);
}

#define TFC_ATOMIC(name, atomic)                                                   \
  Tensor name(const Variable& buffer, const Indices& index, const Tensor& value) { \
    return update(ir::Atomic::atomic, buffer, index, value);                       \
  }
TFC_ATOMIC(atomic_add, add)
TFC_ATOMIC(atomic_min, min)
TFC_ATOMIC(atomic_max, max)
TFC_ATOMIC(atomic_and, bit_and)
TFC_ATOMIC(atomic_or, bit_or)
TFC_ATOMIC(atomic_xor, bit_xor)
TFC_ATOMIC(atomic_exchange, exchange)
#undef TFC_ATOMIC

Tensor atomic_cas(const Variable& buffer, const Indices& index, const Tensor& expected, const Tensor& value) {
  return update(ir::Atomic::compare_exchange, buffer, index, value, expected);
}

Tensor load_acquire(const Variable& buffer, const Indices& index) {
  return read_buffer(buffer, index, ir::Order::acquire);
}
Tensor load_relaxed(const Variable& buffer, const Indices& index) {
  return read_buffer(buffer, index, ir::Order::relaxed);
}
void store_release(const Variable& buffer, const Indices& index, const Tensor& value) {
  write_buffer(buffer, index, value, ir::Order::release);
}
void store_relaxed(const Variable& buffer, const Indices& index, const Tensor& value) {
  write_buffer(buffer, index, value, ir::Order::relaxed);
}

Tensors load_wide(const Operand& x, const Tensor& chunk, int count) {
  const CallSite at(x.where);
  return load_chunk<Tensor>(x, chunk, count);
}

Tensors load_wide(const Variable& buffer, const Operand& chunk, int count) {
  const CallSite at(chunk.where);
  return load_chunk(buffer, chunk, count);
}

void store_wide(const Variable& buffer, const Operand& chunk, const Tensors& values) {
  const CallSite at(chunk.where);
  if (buffer.rank() != 1) fail("store_wide needs a vector, but got {} axes", buffer.rank());
  for_chunk(buffer.size(0), chunk, static_cast<int>(values.size()),
            [&](int k, const Tensor& index) { buffer.set(index, values[k]); });
}

void prefetch(const Operand& x, const Tensor& first, int count) {
  const CallSite at(x.where);
  kernel_body("prefetch");
  if (x.rank() != 1 || first.rank() != 0 || count < 1)
    fail("prefetch needs a vector, a scalar and a positive count, but got {} and {}", describe({x, first}), count);
  builder().add({Op::read_ahead, ir::Type::nothing(), {value_of(x), value_of(as_index(first))}, {count}});
}

}  // namespace tfc
