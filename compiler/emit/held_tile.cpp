#include "compiler/emit/held_tile.h"

#include "runtime/memory/element.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// How far an index is from the cell's. It is a constant unless the index went through more than the algebra can undo.
Size offset_from_cell(const KernelWriter& writer, const HeldTile::Axis& axis, const Size& index) {
  const std::optional<Size> source = writer.unwrapped(index, {axis.cell}, axis.extent);
  const std::optional<int64_t> offset = source ? shortest_way(*source - axis.cell, axis.extent) : std::nullopt;
  if (offset && std::abs(*offset) <= axis.reach) return *offset;
  return mod(index - axis.cell + axis.reach, axis.extent) - axis.reach;
}

}  // namespace

std::optional<int64_t> shortest_way(const Size& distance, const Size& extent) {
  // A roll by -1 has the shift mod(-1, extent).
  Size plain = distance;
  for (const Product& product : distance.products()) {
    const AtomRef& atom = product.atoms[0];
    if (product.atoms.size() == 1 && atom->kind == Atom::Kind::mod && atom->b == extent)
      plain = plain + (atom->a - Size(atom)) * product.coefficient;
  }
  if (extent.is_constant() && plain.is_constant()) {
    const int64_t half = extent.constant() / 2;
    return floor_remainder(plain.constant() + half, extent.constant()) - half;
  }
  for (int wraps : {0, 1, -1})
    if (const Size way = plain + extent * wraps; way.is_constant()) return way.constant();
  return std::nullopt;
}

Point find_in_tile(KernelWriter& writer, const HeldTile& tile, const Size& position) {
  Sizes shape;
  for (const HeldTile::Axis& axis : tile.axes) shape.push_back(axis.extent);
  shape.push_back(floor_div(tile.buffer.length, tile.strides.back()));
  const Sizes index = unflatten(position, shape);

  Point found{index.back() * tile.strides.back() + tile.start, no_value};
  for (size_t i = 0; i < tile.axes.size(); ++i) {
    const HeldTile::Axis& axis = tile.axes[i];
    const Size place = axis.reach == 0 ? axis.place : axis.place + offset_from_cell(writer, axis, index[i]);
    found.index = found.index + place * tile.strides[i];
    if (axis.end) found.mask = writer.both(found.mask, writer.less(place, *axis.end));
  }
  return found;
}

}  // namespace tfc::compiler
