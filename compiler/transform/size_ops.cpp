#include "compiler/transform/size_ops.h"

#include "compiler/transform/chain/compact.h"

namespace tfc::ir {

Value as_tensor(Builder& b, const Size& size, FunctionRef<Value(int)> tensor_of) {
  const auto has_tensor = [&](const Size& part) {
    return part.any_symbol([&](int id) { return tensor_of(id) != no_value; });
  };
  if (!has_tensor(size)) return b.size(size);
  Value total = b.size(size.constant());
  for (const Product& product : size.products()) {
    Value term = b.size(product.coefficient);
    for (const AtomRef& atom : product.atoms) {
      Value factor = no_value;
      if (!has_tensor(Size(atom))) {
        factor = b.size(Size(atom));
      } else if (atom->kind == Atom::Kind::symbol) {
        factor = tensor_of(atom->id);
      } else {
        constexpr Op op_of_kind[] = {Op::param, Op::floor_div, Op::mod, Op::min, Op::max};  // By Atom::Kind.
        factor = apply_compact(b, op_of_kind[static_cast<int>(atom->kind)],
                               {as_tensor(b, atom->a, tensor_of), as_tensor(b, atom->b, tensor_of)});
      }
      term = apply_compact(b, Op::mul, {term, factor});
    }
    total = apply_compact(b, Op::add, {total, term});
  }
  return total;
}

}  // namespace tfc::ir
