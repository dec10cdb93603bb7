// Index symbols, their bounds, and the arithmetic that they become.

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/emit/kernel_writer.h"

namespace tfc::compiler {

using namespace ir;

namespace {

/// Splits an index as `unit * whole + rest`, where the unit also divides the extent. With the extent 4n, the indices
/// 4i to 4i + 3 all have `whole` = i. So they share one bounds test, i < n, and can become one wide access.
struct Units {
  Units(const Size& index, const Size& extent)
      : unit(std::gcd(std::gcd((index - index.constant()).divisor(), extent.divisor()), int64_t{16})),
        rest(floor_remainder(index.constant(), unit)),
        whole(floor_div(index - rest, unit)),
        count(floor_div(extent, unit)) {}

  int64_t unit, rest;
  Size whole, count;
};

/// For comparing two sizes, or choosing between them. That cannot overflow, so unlike `fitting_type` this leaves no
/// room at the ends, and indices that were loaded as i32 stay so.
DType type_to_compare(const Size& x, const Size& y) {
  const auto is_narrow = [](const Range& range) { return range.min >= INT32_MIN && range.max <= INT32_MAX; };
  return is_narrow(x.range()) && is_narrow(y.range()) ? i32 : i64;
}

}  // namespace

int KernelWriter::new_symbol(Value value, Value mask, size_t depth, std::optional<Size> origin, Size period) {
  RegionId region = 0;
  b.outside(depth, [&] { region = b.current(); });
  symbols_.emplace(next_symbol_, IndexSymbol{value, mask, depth, region, std::move(origin), std::move(period)});
  return next_symbol_++;
}

Size KernelWriter::index_here(const Size& size, const Size& extent) {
  if (extent == 1) return new_mask_symbol(b.truth(true));
  return Size::index(new_symbol(number(size, fitting_type(extent)), b.truth(true), b.depth()), extent);
}

Size KernelWriter::index(Value value, const Size& extent) {
  if (extent == 1) return 0;
  return Size::index(new_symbol(value, b.truth(true), b.depth_of(b.graph()[value].parent)), extent);
}

Size KernelWriter::named(const Size& position, const Size& extent) {
  const Value value = number(position, fitting_type(extent));
  return Size::index(new_symbol(value, mask_of(position), b.depth(), position), extent);
}

Size KernelWriter::symbol(Value value, Range range, const Size& found_at) {
  if (const auto known = b.graph().as_size(value)) return *known;
  const auto [entry, is_new] = unknowns_.try_emplace(value);
  if (!is_new) return entry->second;
  const int id = new_symbol(value, b.truth(true), b.depth_of(b.graph()[value].parent));
  symbols_.at(id).found_at = found_at;
  entry->second = Size::symbol(id, range);
  return entry->second;
}

void KernelWriter::bind(const Size& symbol, Value value) {
  symbols_[symbol.as_symbol().value_or(0)] = {value, b.truth(true), b.depth(), b.current()};
}

Size KernelWriter::group(const Size& count) {
  Value id = no_value;
  b.outside(1, [&] { id = b.add({.op = Op::group_id, .type = {fitting_type(count)}}); });
  return index(id, count);
}

Size KernelWriter::thread() {
  if (!thread_)
    b.outside(1, [&] { thread_ = index(b.add({.op = Op::thread_id, .type = {i32}}), kernel().group_size); });
  return thread_.value_or(0);
}

Point KernelWriter::narrowed(const Size& index, const Size& extent, Value mask, bool is_tested) {
  if (proves_within(index, extent)) return {index, both(mask_of(index), mask)};
  if (is_tested && (proves_at_most(extent, index) || proves_at_most(index, -1))) return {0, b.truth(false)};
  // Narrowings are remembered by the index without its mask symbols, so their masks must become part of the key.
  if (has_mask_symbol(index) || confining_mask_ != no_value) mask = both(mask_of(index), mask);
  const Units units(without_mask_symbols(index), extent);
  const auto scaled = [&](const Point& point) { return Point{point.index * units.unit + units.rest, point.mask}; };
  for (auto [entry, end] = narrowings_.equal_range(units.whole); entry != end; ++entry) {
    const Narrowing& known = entry->second;
    if (known.extent == units.count && known.mask == mask && known.is_tested == is_tested && b.is_open(known.region))
      return scaled(known.point);
  }

  Value inside = both(mask_of(index), mask);
  if (is_tested && (proves_at_most(0, units.whole) || proves_at_most(units.whole + 1, units.count))) {
    inside = both(inside, both(less(-1, units.whole), less(units.whole, units.count)));
  } else if (is_tested) {
    // One unsigned comparison tests both ends, since it sees a negative index as a huge one.
    const DType dtype = type_to_compare(units.whole, units.count), bits = unsigned_of_size(size_of(dtype));
    const Size count = units.count.range().min >= 0 ? units.count : max(units.count, 0);
    inside =
        both(inside, b.apply(Op::lt, b.cast(number(units.whole, dtype), bits), b.cast(number(count, dtype), bits)));
  }
  Point point{0, inside};
  if (units.count != 1) {
    const DType dtype = std::min(fitting_type(units.whole), fitting_type(units.count));
    point.index = Size::index(new_symbol(number(units.whole, dtype), inside, b.depth(), units.whole), units.count);
  }
  narrowings_.emplace(units.whole, Narrowing{units.count, mask, is_tested, point, b.current()});
  return scaled(point);
}

Size KernelWriter::wrapped(const Size& index, const Size& extent) {
  if (proves_at_most(0, index)) return index;
  if (proves_at_most(index, -1)) return index + extent;
  const Units units(without_mask_symbols(index), extent);
  const Size shifted = units.whole + units.count;
  // Only a negative index is shifted, which brings it nearer to 0.
  const bool has_length = units.count.range().min >= 0;
  const DType dtype = type_to_compare(units.whole, has_length ? units.count : shifted);
  const Value value = b.select(less(units.whole, 0), number(shifted, dtype), number(units.whole, dtype));
  const Range range{std::min<int64_t>(shifted.range().min, 0),
                    std::max(units.whole.range().max, units.count.range().max)};
  const Value mask = mask_of(index);
  Size& whole = wrappings_[{units.whole.hash(), value, mask}];
  if (whole.is_constant() || !b.is_open(symbols_.at(whole.as_symbol().value_or(0)).region))
    whole = Size::symbol(new_symbol(value, mask, b.depth(), units.whole, units.count), range);
  return whole * units.unit + units.rest;
}

Values KernelWriter::repeat(const Size& count, const Values& carries,
                            FunctionRef<Values(const Size&, const Values&)> body, int unroll) {
  if (count.range().max <= 0) return carries;
  if (count == 1) return body(0, carries);
  return b.repeat(
      number(count), carries, [&](Value round, const Values& now) { return body(index(round, count), now); }, unroll);
}

bool KernelWriter::has_index(const Size& size) const {
  return size.any_symbol([&](int id) { return is_index(id); });
}

size_t KernelWriter::depth_of(const Size& size) const {
  size_t depth = confining_depth_;
  size.any_symbol([&](int id) {
    if (const auto found = symbols_.find(id); found != symbols_.end()) depth = std::max(depth, found->second.depth);
    return false;
  });
  return depth;
}

bool KernelWriter::implies(Value whole, Value part, int depth) const {
  if (whole == part) return true;
  constexpr int deepest = 4;
  if (depth == deepest) return false;
  if (const Node& all = b.graph()[part]; all.op == Op::bit_and)
    if (implies(whole, all.args[0], depth + 1) && implies(whole, all.args[1], depth + 1)) return true;
  const Node& any = b.graph()[whole];
  return any.op == Op::bit_and && (implies(any.args[0], part, depth + 1) || implies(any.args[1], part, depth + 1));
}

Value KernelWriter::both(Value x, Value y) {
  if (x == no_value) return y == no_value ? b.truth(true) : y;
  if (y == no_value || implies(x, y)) return x;
  if (implies(y, x)) return y;
  return b.apply(Op::bit_and, std::min(x, y), std::max(x, y));
}

Value KernelWriter::mask_of(const Size& size) {
  Value mask = both(confining_mask_, no_value);
  size.any_symbol([&](int id) {
    if (const auto found = symbols_.find(id); found != symbols_.end()) mask = both(mask, found->second.mask);
    return false;
  });
  return mask;
}

Size KernelWriter::traced_back(const Size& size, const Size& origin) const {
  std::unordered_map<int, Size> traced;
  return traced_back(size, origin, traced);
}

Size KernelWriter::traced_back(const Size& size, const Size& origin, std::unordered_map<int, Size>& traced) const {
  return size.substitute([&](const Atom& atom) -> std::optional<Size> {
    const auto found = symbols_.find(atom.id);
    if (found == symbols_.end() || origin.as_symbol() == atom.id) return std::nullopt;
    if (const auto known = traced.find(atom.id); known != traced.end()) return known->second;
    constexpr int64_t random_stride = 101;
    Size source = traced_back(found->second.origin.value_or(found->second.found_at * random_stride), origin, traced);
    if (source.weight() > heaviest_position) source = has_index(source) ? origin * random_stride : 0;
    traced[atom.id] = source;
    return source;
  });
}

bool KernelWriter::varies_by_lane(const Size& size) {
  if (has_mask_symbol(size)) return true;
  const int lane = next_symbol_++, subgroup = next_symbol_++;
  const Size own = thread(), apart = Size::index(subgroup, kernel().group_size) * lanes() + Size::index(lane, lanes());
  // An index of unknown origin stays a symbol. As a 0 it could hide a lane, as in `max(lane + index - 40, 0)`.
  std::unordered_map<int, Size> traced;
  for (const auto& [id, symbol] : symbols_)
    if (!symbol.origin && symbol.found_at == 0) traced.emplace(id, Size::symbol(id, {0, INT32_MAX}));
  return traced_back(size, own, traced)
      .substitute([&](const Atom& atom) { return own.as_symbol() == atom.id ? std::optional(apart) : std::nullopt; })
      .any_symbol([&](int id) { return id == lane; });
}

std::optional<Size> KernelWriter::unwrapped(const Size& size, const Sizes& origins, const Size& period) const {
  Size total = size.constant();
  for (const Product& product : size.products()) {
    const Size term = Size::sum(0, {product}), first(product.atoms[0]);
    const auto found = symbols_.find(first.as_symbol().value_or(-1));
    if (!has_index(term) || (product.atoms.size() == 1 && std::ranges::count(origins, first) > 0)) {
      total = total + term;
      continue;
    }
    if (product.atoms.size() > 1 || found == symbols_.end()) return std::nullopt;
    const Size& own_period = found->second.period;
    if (own_period != 0 && own_period * product.coefficient != period) return std::nullopt;
    const std::optional<Size>& origin = found->second.origin;
    const std::optional<Size> inner = origin ? unwrapped(*origin * product.coefficient, origins, period) : std::nullopt;
    if (!inner) return std::nullopt;
    total = total + *inner;
  }
  return total;
}

DType KernelWriter::fitting_type(const Size& size) {
  const Range range = size.range();
  return range.min > INT32_MIN && range.max < INT32_MAX ? i32 : i64;
}

Value KernelWriter::less(const Size& low, const Size& high) {
  if (proves_at_most(low + 1, high)) return b.truth(true);
  if (proves_at_most(high, low)) return b.truth(false);
  const DType dtype = type_to_compare(low, high);
  return b.apply(Op::lt, number(low, dtype), number(high, dtype));
}

Value KernelWriter::equal(const Size& x, const Size& y) {
  if (x == y || proves_at_most(x + 1, y) || proves_at_most(y + 1, x)) return b.truth(x == y);
  const DType dtype = std::max(fitting_type(x), fitting_type(y));
  return b.apply(Op::eq, number(x, dtype), number(y, dtype));
}

Value KernelWriter::number(const Size& size, DType dtype) {
  if (size.is_constant()) return b.integer(dtype, size.constant());
  if (!has_index(size)) return argument({KernelArgument::Kind::size, no_value, size}, {dtype});
  if (has_mask_symbol(size)) return number(without_mask_symbols(size), dtype);
  auto& numbers = numbers_[dtype == i64];
  if (const auto found = numbers.find(size); found != numbers.end() && b.is_open(b.graph()[found->second].parent))
    return found->second;

  // The host multiplies out what does not depend on an index.
  struct Term {
    Size indices, factor;
    size_t depth;
  };
  std::vector<Term> terms;
  Size fixed = 0;
  for (const Product& product : size.products()) {
    Size indices = 1, factor = product.coefficient;
    for (const AtomRef& atom : product.atoms) {
      Size& side = has_index(Size(atom)) ? indices : factor;
      side = side * Size(atom);
    }
    const auto same = std::ranges::find(terms, indices, &Term::indices);
    if (indices == 1) {
      fixed = fixed + factor;
    } else if (same != terms.end()) {
      same->factor = same->factor + factor;
    } else {
      terms.push_back({indices, factor, depth_of(indices)});
    }
  }
  // Outer terms come first, so that their sum stays outside the inner loops.
  std::ranges::sort(terms, {},
                    [](const Term& term) { return std::pair(term.depth, term.indices.products()[0].atoms[0]->id); });
  Value total = number(fixed, dtype);
  for (const Term& term : terms) {
    Value value = number(term.factor, dtype);
    for (const AtomRef& atom : term.indices.products()[0].atoms)
      value = b.apply(Op::mul, b.cast(of_atom(*atom), dtype), value);
    total = b.apply(Op::add, total, value);
  }
  total = b.apply(Op::add, total, b.integer(dtype, size.constant()));
  numbers[size] = total;
  return total;
}

Value KernelWriter::of_atom(const Atom& atom) {
  if (atom.kind == Atom::Kind::symbol) return symbols_.at(atom.id).value;
  const bool chooses = atom.kind == Atom::Kind::min || atom.kind == Atom::Kind::max;
  const DType dtype = chooses ? type_to_compare(atom.a, atom.b) : std::max(fitting_type(atom.a), fitting_type(atom.b));
  const Value x = number(atom.a, dtype), y = number(atom.b, dtype);
  if (chooses) return b.apply(atom.kind == Atom::Kind::min ? Op::min : Op::max, x, y);
  const bool is_div = atom.kind == Atom::Kind::div;
  if (atom.b.is_constant() && atom.b.constant() > 0 && std::has_single_bit<uint64_t>(atom.b.constant()))
    return is_div ? b.apply(Op::shr, x, b.integer(dtype, std::countr_zero<uint64_t>(atom.b.constant())))
                  : b.apply(Op::bit_and, x, b.integer(dtype, atom.b.constant() - 1));
  if (atom.b.range().min < 0 || !proves_at_most(0, atom.a))
    return lower_elementwise(b, is_div ? Op::floor_div : Op::mod, dtype, {x, y});
  const Value whole = quotient(atom.a, atom.b, dtype);
  if (is_div) return whole;
  return b.graph()[whole].op == Op::quot ? b.apply(Op::rem, b.graph()[whole].args)
                                         : b.apply(Op::sub, x, b.apply(Op::mul, whole, y));
}

Value KernelWriter::quotient(const Size& dividend, const Size& divisor, DType dtype) {
  const Value x = number(dividend, dtype);
  if (divisor.is_constant() || has_index(divisor) || dtype == i64)
    return b.apply(Op::quot, x, number(max(divisor, 1), dtype));
  // The divisor is the same for the whole launch, so the host supplies its reciprocal. x * reciprocal / 2^63 is exact
  // for x below 2^31, and takes two products of 32 by 32 bits.
  const Value reciprocal = argument({KernelArgument::Kind::reciprocal, no_value, divisor}, {u64});
  const Value bits = b.cast(x, u32), low = b.cast(reciprocal, u32),
              high = b.cast(b.apply(Op::shr, reciprocal, b.integer(u64, 32)), u32);
  const Value scaled = b.apply(Op::add, b.apply(Op::mul, b.cast(bits, u64), b.cast(high, u64)),
                               b.cast(b.apply(Op::mulhi, bits, low), u64));
  return b.cast(b.apply(Op::shr, scaled, b.integer(u64, 31)), i32);
}

}  // namespace tfc::compiler
