#include "frontend/dsl/trace/sizes.h"

#include <algorithm>

#include "tfc/elementwise.h"
#include "tfc/sizes.h"

namespace tfc::detail {
namespace {

constexpr int64_t typical_unknown_size = 1 << 14;
/// About a dozen slices of slices. Shorter chains need no guards, and so hold for every size.
constexpr int64_t heaviest_undecided_size = 4096;

Size resolved(const Size& size) { return size.is_constant() ? size : Trace::current()->resolve(size); }

/// A symbol for an integer that is read from the device. It is defined in the value's own region, so that it is valid
/// wherever the value is.
Size symbol_for(Value v, ir::Range range, int64_t typical) {
  ir::Builder& b = builder();
  Size size;
  b.outside(b.depth_of(b.graph()[v].parent), [&] { size = b.read_size(v, range, typical); });
  return size;
}

/// A traced integer as a size. It looks through `depth` levels of sums and products, so that `i + 4` and `i` share a
/// symbol.
Size read_integer(Value v, int depth) {
  ir::Builder& b = builder();
  const ir::Node& node = b.graph()[v];
  if (const auto known = b.graph().as_size(v)) return resolved(*known);
  const bool is_arithmetic = node.op == Op::add || node.op == Op::sub || node.op == Op::mul;
  if (depth > 0 && node.type.dtype == i64 && is_arithmetic) {
    const Size x = read_integer(node.args[0], depth - 1);
    const Size y = read_integer(node.args[1], depth - 1);
    if (node.op == Op::add) return x + y;
    return node.op == Op::sub ? x - y : x * y;
  }
  for (ir::RegionId region = node.parent; region > 0; region = b.graph().regions[region].parent)
    if (b.graph().regions[region].kind == ir::Region::Kind::thread) fail("a size cannot differ from thread to thread");
  return symbol_for(v, {}, typical_unknown_size);
}

void check_when_run(const Size& a, Relation relation, const Size& b, const std::string& message) {
  ir::Builder& build = builder();
  const Value x = build.size(a), y = build.size(b);
  const bool equal = relation == Relation::equal;
  build.add({.op = Op::check,
             .type = ir::Type::nothing(),
             .args = {build.apply(equal ? Op::eq : Op::le, x, y), x, y},
             .ints = {build.new_check(message + (equal ? " ({} is not {})" : " ({} is more than {})"))}});
}

/// A new symbol that equals `size`. It is defined in the outermost region that has all the symbols of `size`, so that
/// it is valid wherever they are.
Size named(const Size& size, const Size& likely) {
  ir::Builder& b = builder();
  // The sizes of a foreach's members differ from one to the next, and no node defines them.
  if (b.is_inside(ir::Region::Kind::member)) return size;
  Size name;
  b.outside(b.depth_of(b.graph().home_of(size)),
            [&] { name = b.name_size(b.size(size), size.range(), b.graph().typical(likely)); });
  return name;
}
Size named(const Size& size) { return named(size, size); }

/// Guards choose a side of each min and max. Where divisions still leave too much, they fix the symbols too.
Size decided(const Size& size) {
  const Size plain =
      size.without_extremes([](const Size& a, const Size& b) { return decide(a, Relation::at_most, b) == true; });
  if (plain.weight() <= heaviest_undecided_size) return plain;
  plain.any_symbol([](int id) {
    const Size symbol = builder().graph().symbols[id].size;
    decide(symbol, Relation::equal, example_of(symbol).value_or(0));
    return false;
  });
  return resolved(plain);
}

}  // namespace

Sizes sizes_of(const Tensor& x) {
  const TensorState& state = Access::state(x);
  if (state.kind != TensorState::Kind::traced) return {state.array.shape.begin(), state.array.shape.end()};
  const Trace& trace = Trace::of_traced_value();
  const Sizes& own = trace.type_of(state).shape;
  Sizes sizes;
  sizes.reserve(own.size());
  for (const Size& size : own) sizes.push_back(trace.resolve(size));
  return sizes;
}

Dim to_dim(const Size& size) { return size.is_constant() ? Dim(size.constant()) : wrap(builder().size(size), true); }

Shape to_shape(const Sizes& sizes) {
  Shape shape;
  for (const Size& size : sizes) shape.push_back(to_dim(size));
  return shape;
}

std::optional<Size> known_integer(const Tensor& x) {
  if (!is_integer(x.dtype()) || x.rank() != 0) return std::nullopt;
  if (x.is_number() || !is_tracing()) {
    const auto value = x.item<int64_t>();
    const bool has_wrapped = x.dtype() == u64 && value < 0;
    return has_wrapped ? INT64_MAX : value;
  }
  const auto size = builder().graph().as_size(value_of(x));
  return size ? std::optional(resolved(*size)) : std::nullopt;
}

Size to_integer(const Tensor& x, std::string_view what) {
  if (!is_integer(x.dtype()) || x.rank() != 0) fail("{} must be an integer, but got {}", what, tfc::describe(x));
  if (const auto known = known_integer(x)) return *known;
  constexpr int levels_of_arithmetic = 4;
  const Tensor in_range = x.dtype() == u64 ? minimum(x, INT64_MAX) : x;
  return read_integer(value_of(in_range), levels_of_arithmetic);
}

Size to_size(const Tensor& x) {
  const Size size = to_integer(x, "a size");
  require(0, Relation::at_most, size, [&] {
    const auto example = example_of(size);
    return example ? fmt::format("a size cannot be negative, but got {}", *example) : "a size cannot be negative";
  });
  const auto example = example_of(size);
  if (example && *example >= 0) return resolved(size);
  // The algebra cancels `(row * n + i) % n` where n is a symbol, but not where it is `max(n, 0)`. Kernels would then
  // divide for each element, and lose their vector accesses.
  const bool is_read_from_data = !example && size.as_symbol() && size.range().min < 0;
  return is_read_from_data ? named(max(size, 0)) : max(size, 0);
}

Sizes to_sizes(std::span<const Tensor> shape) {
  Sizes sizes;
  for (const Tensor& size : shape) sizes.push_back(to_size(size));
  return sizes;
}

std::optional<int64_t> example_of(const Size& size) {
  return size.is_constant() ? size.constant() : Trace::current()->example(size);
}

std::optional<bool> decide(const Size& left, Relation relation, const Size& right) {
  if (left == right) return true;
  const Size a = resolved(left), b = resolved(right);
  if (a.is_constant() && b.is_constant()) return compiler::Guard::compare(a.constant(), relation, b.constant());
  if (relation == Relation::equal ? a == b : proves_at_most(a, b)) return true;
  const auto x = example_of(a), y = example_of(b);
  if (!x || !y) return std::nullopt;
  const bool holds = compiler::Guard::compare(*x, relation, *y);
  Trace::current()->add_guard({a, relation, b, holds});
  return holds;
}

Size shortened_size(const Size& size) {
  if (size.is_constant()) return size;
  std::unordered_set<int>& in_long_sizes = Trace::current()->symbols_of_long_sizes;
  if (in_long_sizes.empty() && size.weight() <= ir::Builder::heaviest_unnamed_size) return size;
  if (!example_of(size)) return size.weight() > ir::Builder::heaviest_unnamed_size ? named(size) : size;
  // Once one size is too long, guards decide every later size that shares a symbol with it.
  if (size.weight() > heaviest_undecided_size) {
    size.any_symbol([&](int id) {
      in_long_sizes.insert(id);
      return false;
    });
  }
  return size.any_symbol([&](int id) { return in_long_sizes.contains(id); }) ? decided(size) : size;
}

Size named_length(const Size& length, const Size& likely) {
  return example_of(length) || length.as_symbol() ? length : named(length, likely);
}

void require(const Size& a, Relation relation, const Size& b, FunctionRef<std::string()> message) {
  const auto holds = decide(a, relation, b);
  if (holds == true) return;
  // Inside a branch or loop, a bound that fails in this call is left to run time, since the branch may be there just to
  // keep, say, an empty tensor from `max`. That holds for constants too once `shortened_size` has had guards fix sizes.
  const bool is_in_body = is_tracing() && builder().depth() > 1;
  const bool is_symbolic = !a.is_constant() || !b.is_constant();
  const bool may_not_run =
      relation == Relation::at_most && is_in_body && (is_symbolic || !Trace::current()->symbols_of_long_sizes.empty());
  if (holds == false && !may_not_run) throw Error(message());
  check_when_run(a, relation, b, message());
}

void require_shape(const Sizes& a, const Sizes& b, FunctionRef<std::string()> message) {
  if (a.size() != b.size()) throw Error(message());
  for (size_t axis = 0; axis < a.size(); ++axis) require(a[axis], Relation::equal, b[axis], message);
}

Sizes broadcast_sizes(std::string_view name, const std::vector<Sizes>& shapes, FunctionRef<std::string()> operands) {
  Sizes common;
  for (const Sizes& shape : shapes) {
    if (shape.size() > common.size()) common.insert(common.begin(), shape.size() - common.size(), 1);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Size& size = common[common.size() - shape.size() + axis];
      const Size& other = shape[axis];
      if (other == 1 || other == size) continue;
      // A symbol that is 1 in this call broadcasts too, under a guard.
      const auto x = example_of(size), y = example_of(other);
      if (size == 1 || (x == 1 && y != 1 && decide(size, Relation::equal, 1))) {
        size = other;
      } else if (!(y == 1 && x != 1 && decide(other, Relation::equal, 1))) {
        require(size, Relation::equal, other,
                [&] { return fmt::format("{} needs shapes that broadcast, but got {}", name, operands()); });
        size = resolved(x ? size : other);
      }
    }
  }
  return common;
}

Sizes broadcast_sizes(std::string_view name, const Tensors& operands) {
  std::vector<Sizes> shapes;
  shapes.reserve(operands.size());
  for (const Tensor& x : operands) shapes.push_back(sizes_of(x));
  return broadcast_sizes(name, shapes, [&] { return describe(operands); });
}

int checked_axis(std::string_view name, int axis, int rank) {
  if (axis < -rank || axis >= rank) fail("{} got axis {}, but there are only {} axes", name, axis, rank);
  return axis < 0 ? axis + rank : axis;
}

std::vector<bool> chosen_axes(std::string_view name, const Axes& axes, int rank) {
  std::vector<bool> chosen(rank, !axes.list);
  for (int listed : axes.list.value_or(std::vector<int>())) {
    const int axis = checked_axis(name, listed, rank);
    if (chosen[axis]) fail("{} got axis {} twice", name, axis);
    chosen[axis] = true;
  }
  return chosen;
}

std::string describe(const Sizes& shape) {
  std::string text;
  for (const Size& size : shape) {
    const auto example = example_of(size);
    text += (text.empty() ? "" : ", ") + (example ? std::to_string(*example) : "?");
  }
  return "[" + text + "]";
}

std::string describe(const Tensors& tensors) {
  std::string text;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (i > 0) text += i + 1 == tensors.size() ? " and " : ", ";
    text += tfc::describe(tensors[i]);
  }
  return text;
}

}  // namespace tfc::detail

namespace tfc {

std::optional<int64_t> example_size(const Operand& x, int axis) {
  const CallSite at(x.where);
  return detail::example_of(detail::sizes_of(x)[detail::checked_axis("example_size", axis, x.rank())]);
}

void check_equal_sizes(const Dim& a, const Dim& b, FunctionRef<std::string()> message, Location where) {
  const CallSite at(where);
  detail::require(detail::to_integer(a, "a size"), detail::Relation::equal, detail::to_integer(b, "a size"), message);
}

}  // namespace tfc
