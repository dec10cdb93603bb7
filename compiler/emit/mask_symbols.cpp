// Positions whose index is a constant, and the symbols that carry their masks.

#include <algorithm>

#include "compiler/emit/kernel_writer.h"

namespace tfc::compiler {

using namespace ir;

Size KernelWriter::new_mask_symbol(Value mask) {
  const int id = new_symbol(b.integer(i32, 0), mask, b.depth());
  symbols_.at(id).is_mask = true;
  has_mask_symbols_ = true;
  return Size::index(id, 1);
}

Point KernelWriter::carrying_mask(const Size& index, const Point& point) {
  // An index that was only trusted has no mask, but it is valid only in the open region.
  const bool is_always_valid = point.index == index && b.graph().constant(point.mask) == Bits{1};
  if (is_always_valid || has_index(without_mask_symbols(point.index))) return point;
  return {point.index + new_mask_symbol(point.mask), point.mask};
}

Point KernelWriter::confined(const Point& point) {
  return {point.index + new_mask_symbol(both(point.mask, no_value)), point.mask};
}

bool KernelWriter::has_mask_symbol(const Size& size) const {
  return has_mask_symbols_ && size.any_symbol([&](int id) { return is_index(id) && symbols_.at(id).is_mask; });
}

Size KernelWriter::without_mask_symbols(const Size& size) const {
  if (!has_mask_symbol(size)) return size;
  return size.substitute([&](const Atom& symbol) -> std::optional<Size> {
    if (is_index(symbol.id) && symbols_.at(symbol.id).is_mask) return 0;
    return std::nullopt;
  });
}

bool KernelWriter::is_confined_to_none() const {
  return confining_mask_ != no_value && b.graph().constant(confining_mask_) == Bits{0};
}

KernelWriter::Confinement::Confinement(KernelWriter& writer, const Size& given)
    : position(writer.without_mask_symbols(given)),
      writer_(writer),
      outer_mask_(writer.confining_mask_),
      outer_depth_(writer.confining_depth_) {
  if (position == given) return;
  given.any_symbol([&](int id) {
    if (!writer.is_index(id) || !writer.symbols_.at(id).is_mask) return false;
    const IndexSymbol& symbol = writer.symbols_.at(id);
    writer.confining_depth_ = std::max(writer.confining_depth_, symbol.depth);
    if (writer.b.graph().constant(symbol.mask) == Bits{1}) return false;
    // The joint mask must exist wherever work under it may move to.
    writer.b.outside(writer.confining_depth_,
                     [&] { writer.confining_mask_ = writer.both(writer.confining_mask_, symbol.mask); });
    return false;
  });
}

KernelWriter::Confinement::~Confinement() {
  writer_.confining_mask_ = outer_mask_;
  writer_.confining_depth_ = outer_depth_;
}

}  // namespace tfc::compiler
