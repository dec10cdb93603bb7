// The canonical form of sizes, and ring arithmetic on it.

#include "compiler/shape/size.h"

#include <algorithm>
#include <numeric>

#include "runtime/memory/element.h"

namespace tfc::ir {

struct Polynomial {
  std::vector<Product> products;
  uint64_t hash;
  int64_t weight;
};

namespace {

int64_t wrapping_add(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }
int64_t wrapping_mul(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) * b); }

bool same_atom(const AtomRef& x, const AtomRef& y) {
  if (x == y) return true;
  if (x->hash != y->hash || x->kind != y->kind) return false;
  return x->kind == Atom::Kind::symbol ? x->id == y->id : x->a == y->a && x->b == y->b;
}

bool atom_before(const AtomRef& x, const AtomRef& y) {
  return std::tie(x->kind, x->id, x->hash) < std::tie(y->kind, y->id, y->hash);
}

bool product_before(const Product& x, const Product& y) {
  return std::ranges::lexicographical_compare(x.atoms, y.atoms, atom_before);
}

bool same_atoms(const Product& x, const Product& y) { return std::ranges::equal(x.atoms, y.atoms, same_atom); }

bool is_bound(int64_t value) { return value != Range::lowest && value != Range::highest; }

int64_t saturating_mul(int64_t a, int64_t b) {
  int64_t result = 0;
  if (a == 0 || b == 0) return 0;
  if (is_bound(a) && is_bound(b) && !__builtin_mul_overflow(a, b, &result)) return result;
  return (a < 0) == (b < 0) ? Range::highest : Range::lowest;
}

Range multiply(Range x, Range y) {
  const auto [low, high] = std::minmax({saturating_mul(x.min, y.min), saturating_mul(x.min, y.max),
                                        saturating_mul(x.max, y.min), saturating_mul(x.max, y.max)});
  return {low, high};
}

int64_t add_bounds(int64_t a, int64_t b, int64_t unbounded) {
  int64_t result = 0;
  return is_bound(a) && is_bound(b) && !__builtin_add_overflow(a, b, &result) ? result : unbounded;
}

Range range_of(Atom::Kind kind, Range a, Range b) {
  switch (kind) {
    case Atom::Kind::min: return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case Atom::Kind::max: return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case Atom::Kind::mod:
      if (b.min < 0) return {};
      return {0, std::min(is_bound(b.max) ? std::max<int64_t>(b.max - 1, 0) : b.max, a.min >= 0 ? a.max : b.max)};
    default: break;
  }
  if (b.min < 0) return {};
  const int64_t least = std::max<int64_t>(b.min, 1);
  int64_t low = 0;
  if (!is_bound(a.min)) {
    low = Range::lowest;
  } else if (a.min < 0) {
    low = floor_quotient(a.min, least);
  } else if (b.min > 0) {
    low = a.min / b.max;
  }
  return {low, is_bound(a.max) ? std::max<int64_t>(a.max, 0) / least : Range::highest};
}

/// If the products are those of `x - min(x, k)`, which is the length of the slice `[k:]`, returns x. The caller must
/// compare the constant terms.
const Size* trimmed_size(std::span<const Product> products) {
  if (products.size() < 2) return nullptr;
  for (const Product& cut : products) {
    const Atom& atom = *cut.atoms[0];
    if (cut.coefficient != -1 || cut.atoms.size() > 1 || atom.kind != Atom::Kind::min) continue;
    const std::span<const Product> whole = atom.a.products();
    const auto is_whole = [&] {
      for (size_t next = 0; const Product& product : products) {
        if (&product == &cut) continue;
        if (product.coefficient != whole[next].coefficient || !same_atoms(product, whole[next])) return false;
        ++next;
      }
      return true;
    };
    if (whole.size() + 1 == products.size() && is_whole()) return &atom.a;
  }
  return nullptr;
}

Size rebuild(Atom::Kind kind, const Size& a, const Size& b) {
  switch (kind) {
    case Atom::Kind::div: return b.range().min > 0 || a.range().min >= 0 ? floor_div(a, b) : Atom::make(kind, a, b);
    case Atom::Kind::mod: return mod(a, b);
    case Atom::Kind::min: return min(a, b);
    default: return max(a, b);
  }
}

int64_t apply(Atom::Kind kind, int64_t a, int64_t b) {
  switch (kind) {
    case Atom::Kind::div: return floor_quotient(a, b);
    case Atom::Kind::mod: return floor_remainder(a, b);
    case Atom::Kind::min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

Size make_symbol(int id, const Size& extent, Range range) {
  return Size(std::make_shared<Atom>(Atom{Atom::Kind::symbol, id, extent, 0, range, hash_combine(1, id)}));
}

std::string to_string(const Atom& atom) {
  constexpr const char* names[] = {"s", "div(", "mod(", "min(", "max("};
  const std::string name = names[static_cast<int>(atom.kind)];
  if (atom.kind == Atom::Kind::symbol) return name + std::to_string(atom.id);
  return name + to_string(atom.a) + ", " + to_string(atom.b) + ")";
}

}  // namespace

Size::Size(AtomRef atom) {
  std::vector<Product> products(1, {1, {}});
  products[0].atoms.push_back(std::move(atom));
  *this = Size(0, std::move(products));
}

Size Size::symbol(int id, Range range) { return make_symbol(id, 0, range); }

Size Size::index(int id, const Size& extent) {
  const int64_t most = extent.range().max;
  return make_symbol(id, extent, {0, is_bound(most) ? std::max<int64_t>(most - 1, 0) : Range::highest});
}

Size Atom::make(Kind kind, const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return apply(kind, a.constant(), b.constant());
  const uint64_t hash = hash_combine(hash_combine(static_cast<uint64_t>(kind) + 1, a.hash()), b.hash());
  return Size(std::make_shared<Atom>(Atom{kind, 0, a, b, range_of(kind, a.range(), b.range()), hash}));
}

Size Size::sum(int64_t constant, std::vector<Product> products) {
  for (Product& product : products) std::ranges::sort(product.atoms, atom_before);
  std::ranges::sort(products, product_before);
  std::vector<Product> merged;
  merged.reserve(products.size());
  for (Product& product : products) {
    if (product.atoms.empty()) {
      constant = wrapping_add(constant, product.coefficient);
    } else if (!merged.empty() && same_atoms(merged.back(), product)) {
      merged.back().coefficient = wrapping_add(merged.back().coefficient, product.coefficient);
    } else {
      merged.push_back(std::move(product));
    }
  }
  std::erase_if(merged, [](const Product& product) { return product.coefficient == 0; });

  return {constant, std::move(merged)};
}

Size::Size(int64_t constant, std::vector<Product> products) : constant_(constant) {
  if (products.empty()) return;
  uint64_t hash = 0;
  int64_t weight = 0;
  for (const Product& product : products) {
    hash = hash_combine(hash, product.coefficient);
    for (const AtomRef& atom : product.atoms) {
      hash = hash_combine(hash, atom->hash);
      weight += 1 + (atom->kind == Atom::Kind::symbol ? 0 : atom->a.weight() + atom->b.weight());
    }
  }
  sum_ = std::make_shared<Polynomial>(Polynomial{std::move(products), hash, std::min<int64_t>(weight, INT32_MAX)});
}

std::span<const Product> Size::products() const { return sum_ ? sum_->products : std::span<const Product>(); }

const Atom* Size::as_atom() const {
  if (constant_ != 0 || products().size() != 1) return nullptr;
  const Product& only = products()[0];
  return only.coefficient == 1 && only.atoms.size() == 1 ? only.atoms[0].get() : nullptr;
}

std::optional<int> Size::as_symbol() const {
  const Atom* atom = as_atom();
  return atom && atom->kind == Atom::Kind::symbol ? std::optional(atom->id) : std::nullopt;
}

Range Size::range() const {
  Range total{constant_, constant_};
  for (const Product& product : products()) {
    Range term{product.coefficient, product.coefficient};
    for (const AtomRef& atom : product.atoms) term = multiply(term, atom->range);
    total = {add_bounds(total.min, term.min, Range::lowest), add_bounds(total.max, term.max, Range::highest)};
  }
  // Term by term, `x - min(x, k)` seems able to be negative, which would make each division by it a signed one.
  if (total.min < 0)
    if (const Size* whole = trimmed_size(products()); whole && whole->constant() == constant_) total.min = 0;
  return total;
}

int64_t Size::divisor() const {
  const auto magnitude = [](int64_t value) { return value == Range::lowest ? int64_t{1} << 62 : std::abs(value); };
  int64_t divisor = magnitude(constant_);
  for (const Product& product : products()) divisor = std::gcd(divisor, magnitude(product.coefficient));
  return divisor;
}

uint64_t Size::hash() const { return hash_combine(sum_ ? sum_->hash : 0, constant_); }

int Size::depth() const {
  int deepest = 0;
  for (const Product& product : products())
    for (const AtomRef& atom : product.atoms)
      if (atom->kind != Atom::Kind::symbol) deepest = std::max({deepest, atom->a.depth() + 1, atom->b.depth() + 1});
  return deepest;
}

int64_t Size::weight() const { return sum_ ? sum_->weight : 0; }

Size Size::with_atoms(FunctionRef<Size(const AtomRef&)> replacement) const {
  Size total = constant_;
  for (const Product& product : products()) {
    Size term = product.coefficient;
    for (const AtomRef& atom : product.atoms) term = term * replacement(atom);
    total = total + term;
  }
  return total;
}

Size Size::substitute(FunctionRef<std::optional<Size>(const Atom&)> replacement) const {
  return with_atoms([&](const AtomRef& atom) {
    if (atom->kind != Atom::Kind::symbol)
      return rebuild(atom->kind, atom->a.substitute(replacement), atom->b.substitute(replacement));
    const std::optional<Size> replaced = replacement(*atom);
    return replaced ? *replaced : Size(atom);
  });
}

Size Size::without_extremes(FunctionRef<bool(const Size&, const Size&)> is_at_most) const {
  return with_atoms([&](const AtomRef& atom) {
    if (atom->kind == Atom::Kind::symbol) return Size(atom);
    const Size a = atom->a.without_extremes(is_at_most), b = atom->b.without_extremes(is_at_most);
    // A tie takes the side that stays right as sizes grow: k in min(n, k), and n in max(n, k). Constants come second.
    if (atom->kind == Atom::Kind::min) return is_at_most(b, a) ? b : a;
    if (atom->kind == Atom::Kind::max) return is_at_most(b, a) ? a : b;
    return rebuild(atom->kind, a, b);
  });
}

int64_t Size::evaluate(FunctionRef<int64_t(int)> symbol) const {
  int64_t total = constant_;
  for (const Product& product : products()) {
    int64_t term = product.coefficient;
    for (const AtomRef& atom : product.atoms)
      term = wrapping_mul(term, atom->kind == Atom::Kind::symbol
                                    ? symbol(atom->id)
                                    : apply(atom->kind, atom->a.evaluate(symbol), atom->b.evaluate(symbol)));
    total = wrapping_add(total, term);
  }
  return total;
}

bool Size::any_symbol(FunctionRef<bool(int)> test) const {
  for (const Product& product : products())
    for (const AtomRef& atom : product.atoms)
      if (atom->kind == Atom::Kind::symbol ? test(atom->id) : atom->a.any_symbol(test) || atom->b.any_symbol(test))
        return true;
  return false;
}

bool Size::has_symbol(int id) const {
  return any_symbol([&](int other) { return other == id; });
}

bool Size::has_products_of(const Size& other) const {
  return sum_->hash == other.sum_->hash &&
         std::ranges::equal(products(), other.products(), [](const Product& x, const Product& y) {
           return x.coefficient == y.coefficient && same_atoms(x, y);
         });
}

Size Size::plus(int64_t constant) const {
  Size result = *this;
  result.constant_ = wrapping_add(constant_, constant);
  return result;
}

Size Size::plus_multiple(const Size& other, int64_t factor) const {
  const int64_t constant = wrapping_add(constant_, wrapping_mul(other.constant_, factor));
  if (other.is_constant()) return plus(wrapping_mul(other.constant_, factor));
  if (is_constant() && factor == 1) return other.plus(constant_);
  if (sum_ == other.sum_ && factor == -1) return constant;
  // Both sums are sorted, so one pass merges them.
  std::vector<Product> merged;
  merged.reserve(products().size() + other.products().size());
  auto own = products().begin();
  const auto end = products().end();
  for (const Product& product : other.products()) {
    while (own != end && product_before(*own, product)) merged.push_back(*own++);
    const bool is_shared = own != end && same_atoms(*own, product);
    const int64_t coefficient =
        wrapping_add(is_shared ? own->coefficient : 0, wrapping_mul(product.coefficient, factor));
    const Product& kept = is_shared ? *own++ : product;
    if (coefficient != 0) merged.push_back({coefficient, kept.atoms});
  }
  merged.insert(merged.end(), own, end);
  return {constant, std::move(merged)};
}

Size operator+(const Size& a, const Size& b) { return a.plus_multiple(b, 1); }
Size operator-(const Size& a, const Size& b) { return a.plus_multiple(b, -1); }
Size operator-(const Size& a) { return 0 - a; }

Size operator*(const Size& a, const Size& b) {
  if (a.is_constant()) return Size().plus_multiple(b, a.constant());
  if (b.is_constant()) return Size().plus_multiple(a, b.constant());
  std::vector<Product> products;
  products.reserve((a.products().size() + 1) * (b.products().size() + 1));
  for (const Product& y : b.products())
    if (a.constant() != 0) products.push_back({wrapping_mul(a.constant(), y.coefficient), y.atoms});
  for (const Product& x : a.products()) {
    if (b.constant() != 0) products.push_back({wrapping_mul(x.coefficient, b.constant()), x.atoms});
    for (const Product& y : b.products()) {
      products.push_back({wrapping_mul(x.coefficient, y.coefficient), x.atoms});
      products.back().atoms.insert(products.back().atoms.end(), y.atoms.begin(), y.atoms.end());
    }
  }
  return Size::sum(wrapping_mul(a.constant(), b.constant()), std::move(products));
}

std::string to_string(const Size& size) {
  std::string text;
  const auto append = [&](int64_t coefficient, const std::string& atoms) {
    const bool subtracts = coefficient < 0 && coefficient != Range::lowest && !text.empty();
    if (!text.empty()) text += subtracts ? " - " : " + ";
    const int64_t shown = subtracts ? -coefficient : coefficient;
    if (atoms.empty()) {
      text += std::to_string(shown);
    } else {
      text += shown == 1 ? atoms : atoms + "*" + std::to_string(shown);
    }
  };
  for (const Product& product : size.products()) {
    std::string atoms;
    for (const AtomRef& atom : product.atoms) atoms += (atoms.empty() ? "" : "*") + to_string(*atom);
    append(product.coefficient, atoms);
  }
  if (size.constant() != 0 || text.empty()) append(size.constant(), "");
  return text;
}

}  // namespace tfc::ir
