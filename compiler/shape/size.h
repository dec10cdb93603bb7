#pragma once

// Symbolic 64-bit integers in a canonical form, so that equal sizes compare equal. They serve for sizes, and inside a
// kernel for indices, where the same algebra undoes the divisions that views would otherwise cost.
//
// compiler/shape/ is the compiler's lowest layer, and may use only the runtime.

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tfc/function_ref.h"

namespace tfc::ir {

/// Inclusive bounds. The extreme values stand for no bound.
struct Range {
  static constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
  static constexpr int64_t highest = std::numeric_limits<int64_t>::max();

  int64_t min = lowest;
  int64_t max = highest;
};

struct Atom;
struct Polynomial;
using AtomRef = std::shared_ptr<const Atom>;

/// A coefficient times a sorted product of atoms.
struct Product {
  int64_t coefficient;
  std::vector<AtomRef> atoms;
};

/// A constant plus a sorted sum of products.
class Size {
 public:
  Size(int64_t constant = 0) : constant_(constant) {}
  explicit Size(AtomRef atom);

  static Size symbol(int id, Range range = {0, Range::highest});
  /// A symbol that is known to lie in [0, extent).
  static Size index(int id, const Size& extent);
  /// Brings any sum into canonical form.
  static Size sum(int64_t constant, std::vector<Product> products);

  bool is_constant() const { return !sum_; }
  /// The constant term.
  int64_t constant() const { return constant_; }
  std::span<const Product> products() const;
  /// The atom, if this is one and no more.
  const Atom* as_atom() const;
  std::optional<int> as_symbol() const;

  Range range() const;
  /// The largest number that is known to divide it; 0 for 0.
  int64_t divisor() const;
  uint64_t hash() const;
  /// How deeply divisions and extremes nest in it.
  int depth() const;
  /// How many atoms it has when it is written out, which is what a walk through it costs.
  int64_t weight() const;

  /// Replaces the symbols for which `replacement` has an answer, and simplifies.
  Size substitute(FunctionRef<std::optional<Size>(const Atom&)> replacement) const;
  /// Replaces each min and max by one of its sides, innermost first.
  Size without_extremes(FunctionRef<bool(const Size&, const Size&)> is_at_most) const;
  int64_t evaluate(FunctionRef<int64_t(int)> symbol) const;
  bool any_symbol(FunctionRef<bool(int)> test) const;
  bool has_symbol(int id) const;

  Size plus(int64_t constant) const;
  Size plus_multiple(const Size& other, int64_t factor) const;
  friend bool operator==(const Size& a, const Size& b) {
    return a.constant_ == b.constant_ && (a.sum_ == b.sum_ || (a.sum_ && b.sum_ && a.has_products_of(b)));
  }

 private:
  /// They must be in canonical form already.
  Size(int64_t constant, std::vector<Product> products);
  bool has_products_of(const Size& other) const;
  Size with_atoms(FunctionRef<Size(const AtomRef&)> replacement) const;
  int64_t constant_ = 0;
  std::shared_ptr<const Polynomial> sum_;
};

struct Atom {
  enum class Kind : uint8_t { symbol, div, mod, min, max };

  Kind kind;
  int id;  ///< Of a symbol. Symbols with equal ids are equal, whatever is known about them.
  Size a;  ///< For a symbol, the extent that it is below, or 0.
  Size b;
  Range range;
  uint64_t hash;

  /// The atom as written, with no attempt to simplify it.
  static Size make(Kind kind, const Size& a, const Size& b);
};

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator-(const Size& a);
Size operator*(const Size& a, const Size& b);

// Division floors. These take a divisor that cannot be negative to be positive, as it is wherever an index exists.
Size floor_div(const Size& a, const Size& b);
Size ceil_div(const Size& a, const Size& b);
Size mod(const Size& a, const Size& b);
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);
Size clamp(const Size& a, const Size& low, const Size& high);

// Truth as a size, 1 or 0.
Size is_less(const Size& a, const Size& b);
Size is_equal(const Size& a, const Size& b);

/// True only if it holds for all values of the symbols.
bool proves_at_most(const Size& a, const Size& b);
bool proves_within(const Size& index, const Size& extent);
inline bool divides(const Size& part, const Size& whole) { return part != 0 && floor_div(whole, part) * part == whole; }

/// Turns (x / n) * n + x % n back into x.
Size rejoin(const Size& size);
/// How much `size` grows per step of the symbol, if that is the same everywhere.
std::optional<Size> stride_of(const Size& size, int symbol);

/// As "s0*4 + min(s1, 3) + div(s2, 2)". Symbol n is "sn".
std::string to_string(const Size& size);

using Sizes = std::vector<Size>;

struct SizeHash {
  size_t operator()(const Size& size) const { return size.hash(); }
};

Size product(std::span<const Size> sizes);
/// The row-major position of an index, and back.
Size flatten(std::span<const Size> index, std::span<const Size> shape);
Sizes unflatten(const Size& position, std::span<const Size> shape);

constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  const uint64_t mixed = (seed ^ (seed >> 29)) * 0xbf58476d1ce4e5b9 + value + 0x9e3779b97f4a7c15;
  return (mixed ^ (mixed >> 32)) * 0x94d049bb133111eb;
}

}  // namespace tfc::ir
