// The Variable handle: an array outside a trace, a series of values inside one, and memory inside a kernel.

#include <algorithm>
#include <mutex>
#include <utility>

#include "frontend/dsl/kernels/buffers.h"
#include "frontend/dsl/ops/subscripts.h"
#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/parameters.h"
#include "frontend/dsl/trace/promotion.h"
#include "runtime/plan/executable.h"
#include "tfc/control_flow.h"
#include "tfc/creation.h"

namespace tfc {
namespace detail {
namespace {

const Scopes::CellRef& local_of(const Variable& variable) {
  return Trace::required("a compiled function's own variable").local_cell(Access::cell(variable));
}

bool is_eager(const Variable& variable) { return !is_tracing() && Access::cell(variable)->trace == 0; }

ir::Type type_of(const Variable& variable) {
  if (is_eager(variable)) {
    const std::shared_lock lock(Access::cell(variable)->mutex);
    const rt::Array& array = Access::cell(variable)->array;
    return {array.dtype, {array.shape.begin(), array.shape.end()}};
  }
  const Cell& cell = *local_of(variable);
  return cell.buffer != ir::no_value ? builder().type(cell.buffer) : ir::Type{cell.value.dtype(), sizes_of(cell.value)};
}

Device device_of(const Cell& cell) {
  const std::shared_lock lock(cell.mutex);
  return cell.array.driver().device();
}

Indices no_indices(Location where) { return {std::vector<Index>(), where}; }

/// `value` as a variable of this type stores it. A plain number fills the variable's present shape.
Tensor fitted(const Tensor& value, const ir::Type& type) {
  const bool keeps_dtype = join(element_type(value), {type.dtype}) == ElementType{type.dtype};
  if (!keeps_dtype || (!value.is_weak() && value.rank() != type.rank()))
    fail("a variable keeps its dtype and rank, but holds {}{} and got {}", name_of(type.dtype), describe(type.shape),
         tfc::describe(value));
  return value.is_weak() ? full(to_shape(type.shape), value, type.dtype) : value.astype(type.dtype);
}

}  // namespace

const std::shared_ptr<Cell>& Access::cell(const Variable& variable) {
  if (!variable.cell_) fail("a variable is needed here, but got one that was never made with `variable`");
  return variable.cell_.use();
}

Variable Access::variable(Cell cell) {
  Variable made;
  made.cell_ = Handle(std::make_shared<Cell>(std::move(cell)));
  return made;
}

Variable local(const Tensor& initial, std::string name, bool fill_with_zeros) {
  Trace& trace = Trace::required("a traced name");
  return Access::variable({.birth = initial.defined() ? next_serial() : trace.scopes().birth_in_frame(),
                           .trace = trace.serial(),
                           .value = initial,
                           .name = std::move(name),
                           .fill_with_zeros = fill_with_zeros});
}

}  // namespace detail

std::shared_ptr<void>& attachment_of(const Variable& variable) { return detail::Access::cell(variable)->attachment; }

using namespace detail;

Variable variable(const Operand& initial) {
  const CallSite at(initial.where);
  if (!is_tracing())
    return Access::variable({.birth = next_serial(), .array = array_of(contiguous(initial)).lasting()});
  return Access::variable({.birth = next_serial(), .trace = Trace::current()->serial(), .value = settled(initial)});
}

Tensor Variable::value(Location where) const {
  const CallSite at(where);
  if (is_eager(*this)) {
    const std::shared_lock lock(cell_->mutex);
    return make_tensor(cell_->is_lent ? cell_->array.copy_to(cell_->array.driver()) : cell_->array);
  }
  const Scopes::CellRef& cell = local_of(*this);
  if (is_buffer(*this) && (cell->buffer != ir::no_value || rank() == 0)) return read_buffer(*this, no_indices(where));
  if (cell->buffer != ir::no_value) fail("a buffer is used outside the kernel that made it");
  Trace& trace = *Trace::current();
  Tensor read = trace.scopes().read(cell);
  cell->was_read = true;
  if (read.is_traced() && !cell->name) trace.variable_reads.insert(Access::state(read).value);
  return read;
}

void Variable::assign(const Operand& value) const {
  const CallSite at(value.where);
  if (is_buffer(*this) && (local_of(*this)->buffer != ir::no_value || rank() == 0))
    return write_buffer(*this, no_indices(value.where), value);
  if (!is_eager(*this)) {
    const Scopes::CellRef& cell = local_of(*this);
    const Tensor next = cell->name ? Tensor(value) : as_assigned(*cell, fitted(value, type_of(*this)));
    cell->was_read = false;
    return Trace::current()->scopes().write(cell, next);
  }
  const Device device = device_of(*cell_.use());
  const Tensor next = value.is_weak() ? fitted(value, type_of(*this)).to(device) : fitted(value, type_of(*this));
  if (next.device() != device)
    fail("a variable on {} cannot hold a tensor on {}; move it with `to`", device.name(), next.device().name());
  if (!cell_->is_lent) {
    rt::Array kept = array_of(next).lasting();
    const std::lock_guard lock(cell_->mutex);
    cell_->array = std::move(kept);
    return;
  }
  // The variable lives in the caller's memory, so the value is copied there.
  rt::Result packed[] = {{array_of(contiguous(next))}};
  const std::lock_guard lock(cell_->mutex);
  rt::deliver({{{.array = &cell_->array, .result = 0}}}, packed);
}

DType Variable::dtype() const { return type_of(*this).dtype; }
int Variable::rank() const { return type_of(*this).rank(); }
Shape Variable::shape() const { return to_shape(type_of(*this).shape); }

Dim Variable::size(int axis, Location where) const {
  const CallSite at(where);
  return shape()[checked_axis("size", axis, rank())];
}

IndexedVariable Variable::operator[](const Indices& indices) const {
  const CallSite at(indices.where);
  return {is_buffer(*this) ? read_buffer(*this, indices) : value()[indices], *this, indices};
}

void Variable::set(const Indices& indices, const Tensor& values) const {
  const CallSite at(indices.where);
  if (is_buffer(*this)) return write_buffer(*this, indices, values);
  with_traced_indices({"set", *this}, indices, {values}, [&](const Indices& traced, const Tensors& in) {
    assign(scatter_at(value(), traced, in[0]));
    return Tensor();
  });
}

IndexedVariable IndexedVariable::operator[](const Indices& indices) && {
  const Tensor part = std::as_const(*this)[indices];
  const auto is_position = [](const Index& index) {
    return index.kind == Index::Kind::tensor && index.tensor.rank() == 0 && is_integer(index.tensor.dtype());
  };
  const auto is_basic = [&](const Index& index) { return index.kind != Index::Kind::tensor || is_position(index); };
  if (!outer_ && std::ranges::all_of(indices_.entries, is_position) && std::ranges::all_of(indices.entries, is_basic)) {
    // As one subscript, a write touches only its own entries. In a kernel, other threads may be writing the others.
    Tensor::operator=({});
    return {part, whole_, Indices(ir::joined(indices_.entries, indices.entries), indices.where)};
  }
  IndexedVariable chained(part, whole_, indices);
  chained.outer_ = this;
  return chained;
}

// NOLINTNEXTLINE(misc-unconventional-assign-operator): as in the header.
void IndexedVariable::operator=(Tensor values) && {
  Tensor::operator=({});  // What was read would keep the write from happening in place.
  if (outer_) {
    std::move(*outer_) = with_set(*outer_, indices_, values);
  } else {
    whole_.set(indices_, values);
  }
}

Operand::Operand(const Variable& variable, Location where) : Tensor(variable.value(where)), where(where) {}
Index::Index(const Variable& variable) : Index(Tensor(variable)) {}

}  // namespace tfc
