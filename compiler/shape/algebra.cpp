// Division, extremes and proofs over sizes.

#include <algorithm>
#include <numeric>

#include "compiler/shape/size.h"
#include "runtime/memory/element.h"

namespace tfc::ir {
namespace {

using Kind = Atom::Kind;

Size size_of(Product product) { return Size::sum(0, {std::move(product)}); }

Size without_atom(Product product, size_t which) {
  product.atoms.erase(product.atoms.begin() + static_cast<ptrdiff_t>(which));
  return size_of(std::move(product));
}

/// `dividend / divisor`, if that is a product too.
std::optional<Product> divide_exactly(Product dividend, const Product& divisor) {
  if (divisor.coefficient <= 0 || dividend.coefficient % divisor.coefficient != 0) return std::nullopt;
  dividend.coefficient /= divisor.coefficient;
  for (const AtomRef& atom : divisor.atoms) {
    const auto found = std::ranges::find(dividend.atoms, atom->hash, &Atom::hash);
    if (found == dividend.atoms.end()) return std::nullopt;
    dividend.atoms.erase(found);
  }
  return dividend;
}

/// a = quotient * b + rest
struct Split {
  Size quotient;
  Size rest;
};

Split split(const Size& a, const Size& b) {
  // Dividing by the leading product of b finds the quotient wherever b divides a part of a.
  Product lead{b.constant(), {}};
  for (const Product& product : b.products())
    if (product.atoms.size() >= lead.atoms.size()) lead = product;
  std::vector<Product> parts;
  for (const Product& product : a.products())
    if (auto part = divide_exactly(product, lead)) parts.push_back(std::move(*part));
  Size quotient = Size::sum(0, std::move(parts));
  Size rest = a - quotient * b;
  // The split is no use if it leaves more terms, or a rest that may be negative where `a` cannot be.
  if (rest.products().size() > a.products().size()) return {0, a};
  const bool may_lose_sign = rest.range().min < 0 && a.range().min >= 0 && !b.is_constant();
  if (may_lose_sign && !proves_at_most(0, rest)) return {0, a};
  if (b.is_constant()) {
    const int64_t whole = floor_quotient(rest.constant(), b.constant());
    return {quotient + whole, rest - whole * b.constant()};
  }
  return {quotient, rest};
}

/// a = factor * high + low, with low in [0, factor), where the factor divides b. So a / b = high / (b / factor).
struct Digits {
  Size factor;
  Size high;
  Size low;
};

/// With a symbol of b as the factor, as in (row * n + column) / (32 * n).
std::optional<Digits> symbolic_digits(const Size& a, const Size& b) {
  if (b.products().size() != 1 || b.constant() != 0) return std::nullopt;
  for (const AtomRef& atom : b.products()[0].atoms) {
    const Size factor(atom);
    if (atom->kind != Kind::symbol || atom->range.min < 0 || factor == b || !a.has_symbol(atom->id)) continue;
    const Split parts = split(a, factor);
    if (parts.quotient != 0 && proves_within(parts.rest, factor)) return Digits{factor, parts.quotient, parts.rest};
  }
  return std::nullopt;
}

std::optional<Digits> digits(const Size& a, const Size& b) {
  std::optional<Digits> best;
  for (const Product& product : a.products()) {
    const int64_t factor = std::gcd(size_of(product).divisor(), b.divisor());
    if (factor <= (best ? best->factor.constant() : 1)) continue;
    const Split parts = split(a, factor);
    if (proves_within(parts.rest, factor)) best = {factor, parts.quotient, parts.rest};
  }
  return best ? best : symbolic_digits(a, b);
}

/// Symbolic bounds of an atom, from above or below.
Sizes bounds_of(const Atom& atom, bool above) {
  switch (atom.kind) {
    case Kind::symbol: return above && !atom.a.is_constant() ? Sizes{atom.a - 1} : Sizes{};
    case Kind::mod: return above && atom.b.range().min >= 0 ? Sizes{atom.b - 1} : Sizes{};
    case Kind::min: return above ? Sizes{atom.a, atom.b} : Sizes{};
    case Kind::max: return above ? Sizes{} : Sizes{atom.a, atom.b};
    case Kind::div: return {};
  }
  return {};
}

bool proves_nonnegative(const Size& size, int depth);

/// Whether `rest + factor * bound` is at least 0. False if the constants overflow, since wrapping would prove anything.
bool proves_nonnegative(const Size& rest, const Size& factor, const Size& bound, int depth) {
  int64_t constant = 0;
  if (__builtin_mul_overflow(factor.constant(), bound.constant(), &constant) ||
      __builtin_add_overflow(constant, rest.constant(), &constant))
    return false;
  return proves_nonnegative(factor.is_constant() ? rest.plus_multiple(bound, factor.constant()) : rest + factor * bound,
                            depth);
}

/// Where ranges do not decide it, replaces one atom by a bound that can only lower the size, and tries again, up to
/// `depth` times. With i < n, for example, `n - 1 - i` becomes `n - 1 - (n - 1)`, which is 0.
bool proves_nonnegative(const Size& size, int depth) {
  const Range range = size.range();
  if (range.min >= 0) return true;
  if (range.max < 0 || depth == 0) return false;
  for (const Product& product : size.products()) {
    for (size_t i = 0; i < product.atoms.size(); ++i) {
      const Atom& atom = *product.atoms[i];
      const bool above = product.coefficient < 0;
      if (above && atom.kind == Kind::div && atom.b.is_constant() && atom.b.constant() > 0 &&
          product.coefficient % atom.b.constant() == 0) {
        // (a / b) * b is at most a.
        const Size factor = without_atom({product.coefficient / atom.b.constant(), product.atoms}, i);
        if (factor.range().max <= 0) return proves_nonnegative(size - size_of(product), factor, atom.a, depth - 1);
      }
      const Sizes bounds = bounds_of(atom, above);
      if (bounds.empty()) continue;
      const Size factor = without_atom(product, i);
      if ((above ? -factor : factor).range().min < 0) continue;
      const Size others = size - size_of(product);
      // One atom is enough to try: the others get their turn in the recursion.
      return std::ranges::any_of(
          bounds, [&](const Size& bound) { return proves_nonnegative(others, factor, bound, depth - 1); });
    }
  }
  // For `8 * n - i * n`, ranges take the least n in one term and the greatest in the other. With i's largest value in
  // its place, the two terms merge.
  for (const Product& product : size.products()) {
    if (product.coefficient > 0 || product.atoms.size() < 2) continue;
    const auto narrowest =
        std::ranges::min_element(product.atoms, {}, [](const AtomRef& atom) { return atom->range.max; });
    const Size factor = without_atom(product, narrowest - product.atoms.begin());
    if (factor.range().max <= 0 && (*narrowest)->range.max <= INT32_MAX)
      return proves_nonnegative(size - size_of(product), factor, (*narrowest)->range.max, depth - 1);
  }
  return false;
}

int count_divisions(const Size& size) {
  int count = 0;
  for (const Product& product : size.products())
    for (const AtomRef& atom : product.atoms) count += atom->kind == Kind::div || atom->kind == Kind::mod;
  return count;
}

/// The `min(x, k)` of a size that is `x - min(x, k)`, with a constant k.
const Atom* trimming_of(const Size& size) {
  for (const Product& product : size.products()) {
    const Atom& atom = *product.atoms[0];
    const bool fits =
        product.coefficient == -1 && product.atoms.size() == 1 && atom.kind == Kind::min && atom.b.is_constant();
    if (fits && size + Size(product.atoms[0]) == atom.a) return &atom;
  }
  return nullptr;
}

Size extreme(Kind kind, const Size& a, const Size& b) {
  if (proves_at_most(a, b)) return kind == Kind::min ? a : b;
  if (proves_at_most(b, a)) return kind == Kind::min ? b : a;
  // min(x - min(x, k), b) = min(x, k + b) - min(x, k), so that trimming twice is trimming once by the sum.
  const bool is_trimming = kind == Kind::min && b.is_constant() && b.constant() >= 0;
  if (const Atom* first = is_trimming ? trimming_of(a) : nullptr) {
    int64_t sum = 0;
    return __builtin_add_overflow(first->b.constant(), b.constant(), &sum) ? a : min(first->a, sum) + a - first->a;
  }
  const bool in_order = b.is_constant() || (!a.is_constant() && a.hash() < b.hash());
  return in_order ? Atom::make(kind, a, b) : Atom::make(kind, b, a);
}

}  // namespace

Size floor_div(const Size& a, const Size& b) {
  if (b == 1) return a;
  if (b == 0 || a == 0) return 0;
  if (b.range().min < 0 || (a.is_constant() && b.is_constant())) return Atom::make(Kind::div, a, b);
  const auto [quotient, rest] = split(a, b);
  if (rest == 0 || proves_within(rest, b)) return quotient;
  if (const auto d = digits(rest, b)) return quotient + floor_div(d->high, floor_div(b, d->factor));
  if (const Atom* inner = rest.as_atom(); inner && inner->kind == Kind::div && inner->b.range().min >= 0)
    if (const Size both = inner->b * b; both.range().min >= 0) return quotient + floor_div(inner->a, both);
  return quotient + Atom::make(Kind::div, rest, b);
}

Size mod(const Size& a, const Size& b) {
  if (b == 1 || b == 0 || a == 0) return 0;
  if (b.range().min < 0 || (a.is_constant() && b.is_constant())) return Atom::make(Kind::mod, a, b);
  Size rest = split(a, b).rest;
  if (rest == 0 || proves_within(rest, b)) return rest;
  if (const auto d = digits(rest, b)) return mod(d->high, floor_div(b, d->factor)) * d->factor + d->low;
  return Atom::make(Kind::mod, rest, b);
}

Size ceil_div(const Size& a, const Size& b) { return floor_div(a + b - 1, b); }
Size min(const Size& a, const Size& b) { return extreme(Kind::min, a, b); }
Size max(const Size& a, const Size& b) { return extreme(Kind::max, a, b); }
Size clamp(const Size& a, const Size& low, const Size& high) { return min(max(a, low), high); }

Size is_less(const Size& a, const Size& b) { return clamp(b - a, 0, 1); }
Size is_equal(const Size& a, const Size& b) { return 1 - is_less(a, b) - is_less(b, a); }

bool proves_at_most(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return a.constant() <= b.constant();
  constexpr int most_substitutions = 6;
  return proves_nonnegative(b, -1, a, most_substitutions);
}

bool proves_within(const Size& index, const Size& extent) {
  if (!proves_at_most(0, index)) return false;
  // Not index + 1 <= extent: the index may be the largest integer, but the extent is never the least.
  if (proves_at_most(index, extent - 1)) return true;
  const Atom* atom = index.as_atom();
  return atom && atom->kind == Kind::div && atom->b.range().min >= 0 && proves_at_most(atom->a + 1, extent * atom->b);
}

Size rejoin(const Size& size) {
  const int divisions = count_divisions(size);
  if (divisions < 2) return size;
  for (const Product& product : size.products()) {
    for (size_t i = 0; i < product.atoms.size(); ++i) {
      const Atom& atom = *product.atoms[i];
      if (atom.kind != Kind::mod) continue;
      const Size joined =
          size - size_of(product) + without_atom(product, i) * (atom.a - atom.b * floor_div(atom.a, atom.b));
      // Rewrite only if a div and a mod both vanish. x + (x / n) * (m - n) is shorter than (x / n) * m + x % n, but a
      // later division by m can simplify only the longer form.
      if (count_divisions(joined) <= divisions + count_divisions(atom.a) - 2) return rejoin(joined);
    }
  }
  return size;
}

std::optional<Size> stride_of(const Size& size, int symbol) {
  Size stride = 0;
  for (const Product& product : size.products()) {
    if (!size_of(product).has_symbol(symbol)) continue;
    const auto found = std::ranges::find_if(
        product.atoms, [&](const AtomRef& atom) { return atom->kind == Kind::symbol && atom->id == symbol; });
    if (found == product.atoms.end()) return std::nullopt;
    stride = stride + without_atom(product, found - product.atoms.begin());
  }
  return stride.has_symbol(symbol) ? std::nullopt : std::optional(stride);
}

Size product(std::span<const Size> sizes) {
  Size total = 1;
  for (const Size& size : sizes) total = total * size;
  return total;
}

Size flatten(std::span<const Size> index, std::span<const Size> shape) {
  Size position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return rejoin(position);
}

Sizes unflatten(const Size& position, std::span<const Size> shape) {
  Sizes index(shape.size());
  Size rest = position;
  const size_t first = std::ranges::find_if(shape, [](const Size& size) { return size != 1; }) - shape.begin();
  for (size_t axis = shape.size(); axis-- > first;) {
    index[axis] = axis == first ? rest : mod(rest, shape[axis]);
    if (axis > first) rest = floor_div(rest, shape[axis]);
  }
  return index;
}

}  // namespace tfc::ir
