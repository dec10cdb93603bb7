// Making batches, and views of them.

#include "stdlib/ragged/layout.h"

#include "stdlib/support.h"

namespace tfc {
namespace {

using namespace lib;

Tensor running_totals(const Tensor& counts) { return concat({zeros({1}, i64), cumsum(counts)}); }

/// The last of them as a plain number, which sizes launches. It is read from the device once, when a batch is made.
Tensor grand_total(const Tensor& totals) {
  const Tensor last = totals[-1];
  return is_tracing() ? Tensor(arange(last).size(0)) : Tensor(last.item<int64_t>());
}

/// Fills in what follows from the members' shapes.
Layout with_totals(Layout layout) {
  const Tensors totals = fused_many(Key("ragged totals"), {}, {layout.rows, layout.columns}, [](const Tensors& in) {
    return Tensors{running_totals(in[0] * in[1]), running_totals(in[0])};
  });
  layout.elements_before = totals[0];
  layout.rows_before = totals[1];
  layout.element_count = grand_total(totals[0]);
  layout.row_count = grand_total(totals[1]);
  return layout;
}

/// From the capacity and the user's starts, shapes and strides to five tables: starts, rows, columns, row strides and
/// column strides. Members that fail their check become empty, so that nothing goes out of bounds before the failure
/// is reported.
Tensors checked_tables(const Tensors& in) {
  const Tensor& capacity = in[0];
  for (size_t i = 1; i < in.size(); ++i) {
    if (!in[i].defined()) continue;
    const int highest_rank = i == 1 ? 1 : 2;  // The starts are a vector.
    require(is_integer(in[i].dtype()) && in[i].rank() >= 1 && in[i].rank() <= highest_rank,
            "ragged needs tables of integers, but got {}", describe(in[i]));
  }
  const Tensor starts = in[1].astype(i64);
  const auto columns_of = [&](const Tensor& table) {
    check(table.size(0) == starts.size(0), "ragged got {} starts, but a table for {} members",
          {starts.size(0), table.size(0)});
    const Tensor wide = reshape(table.astype(i64), followed_by({starts.size(0)}, table, 1));
    return table.rank() == 1 ? Tensors{wide} : unstack(wide, {.axis = 1});
  };
  const Tensors sizes = columns_of(in[2]);
  const Tensors steps = in[3].defined() ? columns_of(in[3]) : Tensors{};
  require(!sizes.empty() && sizes.size() <= 2 && steps.size() <= sizes.size(),
          "ragged holds vectors or matrices, but got {} sizes and {} strides for each member", sizes.size(),
          steps.size());

  const bool matrices = sizes.size() == 2;
  const Tensor rows = matrices ? sizes[0] : ones_like(starts);
  const Tensor& columns = sizes.back();
  const Tensor row_strides = matrices && !steps.empty() ? steps[0] : columns;
  const Tensor column_strides = steps.size() == sizes.size() ? steps.back() : none;

  // In f64, where huge sizes and strides cannot wrap around into range.
  const Tensor down = (rows - 1).astype(f64) * row_strides;
  const Tensor across = (columns - 1).astype(f64) * (column_strides.defined() ? column_strides : Tensor(1));
  const Tensor lowest = starts + minimum(down, 0) + minimum(across, 0);
  const Tensor highest = starts + maximum(down, 0) + maximum(across, 0);
  constexpr double element_limit = 0x1p48;
  const Tensor has_shape =
      rows >= 0 && columns >= 0 && maximum(rows, 1).astype(f64) * maximum(columns, 1) < element_limit;
  const Tensor fits = rows == 0 || columns == 0 || (lowest >= 0 && highest < capacity);
  const Tensor k = arange(starts.size(0));
  check(has_shape, "member {} has a size that is negative or too large", {k});
  check(fits, "member {} does not fit in a buffer of {} elements", {k, capacity});
  return Tensors{starts, where(has_shape && fits, rows, 0), where(has_shape && fits, columns, 0), row_strides,
                 column_strides};
}

Layout layout_of_view(const Tensor& buffer, const Tensor& starts, const Tensor& shapes, const Tensor& strides,
                      Location at) {
  const CallSite site(at);
  require(buffer.rank() == 1, "ragged needs a buffer that is a vector, but got {}", describe(buffer));
  const Tensors tables = fused_many(Key("ragged"), at, {buffer.size(0), starts, shapes, strides}, checked_tables);
  return with_totals({.rank = shapes.rank() == 1 ? 1 : static_cast<int>(static_size(shapes, 1)),
                      .starts = tables[0],
                      .rows = tables[1],
                      .columns = tables[2],
                      .row_strides = tables[3],
                      .column_strides = tables[4],
                      .capacity = buffer.size(0)});
}

/// The buffer position of each element of member k.
Tensor addresses(const Layout& layout, const Tensor& k) {
  require(k.rank() == 0 && is_integer(k.dtype()), "a member's number must be one integer, but got {}", describe(k));
  const Placement member(layout, k);
  const Tensor j = arange(member.columns);
  return layout.rank == 1 ? member.address(0, j) : member.address(expand_dims(arange(member.rows), 1), j);
}

}  // namespace

lib::Placement::Placement(const Layout& layout, const Tensor& k)
    : start(layout.starts[k]),
      rows(layout.rows[k]),
      columns(layout.columns[k]),
      row_stride(layout.row_strides[k]),
      column_stride(layout.column_strides.defined() ? layout.column_strides[k] : Tensor(1)) {}

lib::Layout lib::packed_like(const Layout& layout) {
  if (layout.packed) return layout;
  Layout packed = layout;
  packed.packed = true;
  packed.starts = layout.elements_before[slice(none, -1)];
  packed.row_strides = layout.columns;
  packed.column_strides = none;
  packed.capacity = layout.element_count;
  return packed;
}

lib::Layout lib::row_vectors_of(const Layout& layout) {
  const Dim members = layout.rows.size(0);
  return packed_like({.rank = 1,
                      .rows = ones_like(layout.rows),
                      .columns = layout.rows,
                      .elements_before = layout.rows_before,
                      .rows_before = cumsum(ones_like(layout.rows_before), {.exclusive = true}),
                      .element_count = layout.row_count,
                      .row_count = members});
}

void lib::check_capacity(const Layout& layout, const Dim& size) {
  check(size == layout.capacity, "a ragged batch's buffer had {} elements, but now has {}", {layout.capacity, size});
}

Ragged ragged(const Tensors& members, Location where) {
  const CallSite site(where);
  require(!members.empty(), "ragged needs at least one member");
  const int rank = members[0].rank();
  Tensors flat;
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
  for (const Tensor& member : members) {
    require(member.rank() == rank && (rank == 1 || rank == 2),
            "ragged needs all vectors or all matrices, but member {} is {}", flat.size(), describe(member));
    flat.push_back(flatten(member));
    rows.push_back(rank == 2 ? static_size(member, 0) : 1);
    columns.push_back(static_size(member, -1));
  }
  const Tensor buffer = concat(flat);
  const Device device = buffer.device();
  return {
      buffer,
      packed_like(with_totals({.rank = rank, .rows = array(rows).to(device), .columns = array(columns).to(device)}))};
}

Ragged ragged(const Tensor& buffer, const Tensor& starts, const Tensor& shapes, const Tensor& strides, Location where) {
  return {buffer, layout_of_view(buffer, starts, shapes, strides, where)};
}

Ragged ragged(const Variable& buffer, const Tensor& starts, const Tensor& shapes, const Tensor& strides,
              Location where) {
  return {buffer, layout_of_view(buffer.value(), starts, shapes, strides, where)};
}

Ragged variable(const Ragged& initial) { return {variable(initial.buffer()), initial.layout()}; }

Tensor Ragged::shapes() const {
  return stack(rank() == 1 ? Tensors{layout_.columns} : Tensors{layout_.rows, layout_.columns}, {.axis = 1});
}

Tensor Ragged::strides() const {
  const Tensor last = layout_.column_strides.defined() ? layout_.column_strides : ones_like(layout_.starts);
  return stack(rank() == 1 ? Tensors{last} : Tensors{layout_.row_strides, last}, {.axis = 1});
}

Tensor Ragged::operator[](const Operand& k) const {
  const std::tuple<Tensor, Layout, Tensor> arguments(buffer(), layout_, k);
  return fused_on(Key("ragged member"), k.where, arguments, [](const auto& in) {
    const auto& [data, layout, number] = in;
    return take(data, addresses(layout, number));
  })[0];
}

Ragged Ragged::select(const Operand& members) const {
  const CallSite site(members.where);
  require(members.rank() == 1 && is_integer(members.dtype()), "members are picked by a vector of integers, but got {}",
          describe(members));
  Ragged view = *this;
  Layout& layout = view.layout_;
  layout.packed = false;
  for (Tensor* table : {&layout.starts, &layout.rows, &layout.columns, &layout.row_strides, &layout.column_strides})
    if (table->defined()) *table = take(*table, members);
  layout = with_totals(layout);
  return view;
}

RaggedMember Ragged::member(const Operand& k) const {
  const CallSite site(k.where);
  const Placement place(layout_, k);
  const auto at = [place, data = data_, cell = cell_](const Tensor& i, const Tensor& j) -> Tensor {
    const Tensor address = place.address(i, j);
    if (cell) return (*cell)[address];
    return data[address];
  };
  return {place.rows, place.columns, at};
}

void Ragged::set(const Operand& k, const Tensor& values) const {
  const CallSite site(k.where);
  if (!cell_) throw Error("only a ragged batch whose buffer is a variable can be assigned");
  const std::tuple<Layout, Tensor> arguments(layout_, k);
  const Tensors where = fused_on(Key("ragged addresses"), k.where, arguments,
                                 [](const auto& in) { return addresses(std::get<0>(in), std::get<1>(in)); });
  cell_->set(where[0], values);
}

}  // namespace tfc
