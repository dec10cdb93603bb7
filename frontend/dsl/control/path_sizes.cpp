#include "frontend/dsl/control/path_sizes.h"

#include <algorithm>

namespace tfc::detail {
namespace {

bool is_local(const Size& size) { return !builder().is_open(builder().graph().home_of(size)); }

bool is_from_paths(const Size& size) {
  const ir::Graph& graph = builder().graph();
  return size.any_symbol([&](int id) {
    const Value definition = graph.symbols[id].definition;
    return definition != ir::no_value && graph[definition].op == Op::result;
  });
}

}  // namespace

bool has_local_size(const Tensor& value) { return std::ranges::any_of(sizes_of(value), is_local); }
bool has_size_from_paths(const Tensor& value) { return std::ranges::any_of(sizes_of(value), is_from_paths); }

PathSizes::Shapes PathSizes::merge(const Tensor& then, const Tensor& otherwise, const Tensor& model) {
  const Sizes common = sizes_of(model);
  Shapes shapes{common, common, common};
  if (builder().is_inside(ir::Region::Kind::thread)) return shapes;
  for (size_t axis = 0; axis < common.size(); ++axis) {
    const auto size_on = [&](const Tensor& side) {
      if (side.defined() && !side.is_weak()) return sizes_of(side)[axis];
      return is_local(common[axis]) ? Size(0) : common[axis];
    };
    const Size a = size_on(then), b = size_on(otherwise);
    if (a == b) continue;
    // Any other sizes are required to be equal, so that what is known about them still holds afterwards.
    const bool may_differ = is_local(a) || is_local(b) || is_from_paths(a) || is_from_paths(b);
    if (!may_differ) continue;
    shapes.then[axis] = a;
    shapes.otherwise[axis] = b;
    shapes.after[axis] = symbol_for(a, b);
  }
  return shapes;
}

Size PathSizes::symbol_for(const Size& then, const Size& otherwise) {
  for (size_t i = 0; i < symbols_.size(); ++i)
    if (then_[i] == then && otherwise_[i] == otherwise) return symbols_[i];
  then_.push_back(then);
  otherwise_.push_back(otherwise);
  ir::Builder& b = builder();
  const int64_t typical = std::max(b.graph().typical(then), b.graph().typical(otherwise));
  return symbols_.emplace_back(b.new_symbol({0, ir::Range::highest}, typical));
}

Values PathSizes::add(ir::Node cond, const std::vector<ir::Type>& others) const {
  ir::Builder& b = builder();
  for (const int side : {0, 1}) {
    b.reopen(cond.regions[side]);
    Values given;
    for (const Size& size : side == 0 ? then_ : otherwise_) given.push_back(b.size(size));
    b.close(ir::joined(given, b.graph().regions[b.current()].results));
  }
  cond.sizes = symbols_;
  const std::vector<ir::Type> types = ir::joined(std::vector(symbols_.size(), ir::Type{i64}), others);
  return ir::tail(b.add(std::move(cond), types), symbols_.size());
}

}  // namespace tfc::detail
