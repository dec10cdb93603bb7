#include "bindings/jagged_value.h"

#include "frontend/script/values/containers.h"

namespace tfc::script {
namespace {

const Binding jagged_methods[] = {
    {"astype(self, dtype)", "The same values in another dtype.",
     [](const Jagged& self, DType dtype) { return self.astype(dtype); }},
    {"with_values(self, values)", "The same rows with other values.",
     [](const Jagged& self, const Tensor& values) { return jagged(values, self.offsets); }},
};

/// Whether it is a bare `:`.
bool is_whole_slice(const Value& index) {
  const SliceValue* slice = index.as<SliceValue>();
  return slice && slice->start.is_none() && slice->stop.is_none() && slice->step.is_none();
}

}  // namespace

std::string JaggedValue::repr() const {
  return fmt::format("jagged({}, {})", to_string(rows.values), to_string(rows.offsets));
}

std::optional<Value> JaggedValue::attribute(std::string_view name) const {
  if (name == "values") return Value(rows.values);
  if (name == "offsets") return Value(rows.offsets);
  if (name == "lengths") return Value(rows.lengths());
  if (name == "dtype") return Value(rows.dtype());
  if (name == "ndim") return Value(rows.rank());
  return {};
}

std::span<const Binding> JaggedValue::methods() const { return jagged_methods; }

Value JaggedValue::item(const Value& index) const {
  if (is_tuple(index)) {
    const Values parts = index.items();
    if (parts.size() != 2 || !is_whole_slice(parts[0]) || parts[1].as<SliceValue>())
      fail(
          "a jagged tensor takes an index of rows, or [:, k] for entry k of each row; for more, use `slice_rows` or "
          "`map_rows`");
    return entry_of_rows(rows, parts[1].tensor());
  }
  const Tensor row = index.tensor();
  if (row.rank() > 0) return jagged_value(row.dtype() == bool_ ? mask_rows(rows, row) : select_rows(rows, row));
  const Tensor starts = rows.offsets[slice(none, -1)];
  const Tensor stops = rows.offsets[slice(1)];
  return rows.values[slice(starts[row], stops[row])];
}

Value JaggedValue::with_parts(Values parts) const {
  return jagged_value({parts[0].tensor(), parts[1].tensor(), rows.site});
}

}  // namespace tfc::script
