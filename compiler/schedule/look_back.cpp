#include "compiler/schedule/look_back.h"

namespace tfc::compiler {

using namespace ir;

namespace {

/// Words in one cache line would make tiles wait for each other's stores.
constexpr int64_t word_spacing = 16;

}  // namespace

LookBack::LookBack(ElementEmitter& emitter, const Folds& folds, const Size& tiles, bool is_serial)
    : e_(emitter),
      folds_(folds),
      tiles_(tiles),
      is_serial_(is_serial),
      is_packed_(folds.identities().size() == 1 && size_of(e_.b.dtype(folds.identities()[0])) == 4),
      words_(e_.scratch(u64, (tiles + 1) * word_spacing, true)) {
  if (is_packed_) return;
  // Each tile has two places: for its own total, and for its whole prefix.
  for (Value v : folds.identities()) values_.push_back(e_.scratch(e_.b.dtype(v), tiles * 2));
}

Size LookBack::take_ticket() {
  const Value ticket =
      e_.atomic(words_, {tiles_ * word_spacing, e_.equal(e_.thread(), 0)}, Atomic::add, e_.b.integer(u64, 1));
  return e_.index(from_first_thread(e_, e_.b.cast(ticket, e_.b.dtype(e_.number(tiles_)))), tiles_);
}

void LookBack::publish(const Size& tile, State state, const Values& values, Value mask) {
  Builder& b = e_.b;
  Value word = b.integer(u64, int64_t{state} << 32);
  if (is_packed_) word = b.apply(Op::bit_or, word, b.cast(b.bitcast(values[0], u32), u64));
  for (size_t i = 0; i < values_.size(); ++i) e_.store(values_[i], {tile * 2 + (state - 1), mask}, values[i]);
  e_.store(words_, {tile * word_spacing, mask}, word, is_packed_ ? Order::relaxed : Order::release);
}

Values LookBack::inspect(const Point& tile) {
  Builder& b = e_.b;
  const Value least = b.integer(u64, int64_t{is_serial_ ? whole_prefix : own_total} << 32);
  const auto poll = [&](Value, const Values&) {
    const Value word =
        e_.load(words_, tile.index * word_spacing, tile.mask, is_packed_ ? Order::relaxed : Order::acquire);
    const Value waiting = b.add({Op::ballot, {u32}, {e_.both(tile.mask, b.apply(Op::lt, word, least))}});
    return Values{b.apply(Op::ne, waiting, b.integer(u32, 0)), word};
  };
  const Value word = b.loop(b.integer(i64, INT64_MAX), b.truth(true), {b.integer(u64, 0)}, poll)[0];
  const Value state =
      b.select(tile.mask, b.cast(b.apply(Op::shr, word, b.integer(u64, 32)), i32), b.integer(i32, whole_prefix));
  const Values identities = folds_.identities();
  Values found;
  if (is_packed_) found = {b.bitcast(b.cast(word, u32), b.dtype(identities[0]))};
  for (const Buffer& buffer : values_)
    found.push_back(e_.load(buffer, tile.index * 2 + e_.symbol(state, {1, 2}) - 1, tile.mask));
  return joined({state}, e_.select(tile.mask, found, identities));
}

Values LookBack::prefix(const Size& tile, const Size& before, const Values& total) {
  Builder& b = e_.b;
  const int lanes = e_.lanes();
  const Size lane = mod(e_.thread(), lanes);
  const Value is_first = e_.equal(lane, 0);
  if (!is_serial_) publish(tile, own_total, total, is_first);

  // In each round the lanes inspect a window of earlier tiles, nearest first, until one has a whole prefix.
  const auto look = [&](Value round, const Values& later) {
    const Size distance = e_.index(round, tiles_) * lanes + lane;
    const Value exists = e_.both(e_.less(distance, before), is_serial_ ? is_first : no_value);
    const Values found = inspect(e_.trusted(tile - 1 - distance, tiles_, exists));
    if (is_serial_) return joined({b.truth(false)}, shuffle_all(e_, tail(found, 1), b.integer(i32, 0)));
    // Lanes beyond the first whole prefix have nothing to add.
    const Value whole = b.add({Op::ballot, {u32}, {b.apply(Op::eq, found[0], b.integer(i32, whole_prefix))}});
    const Value nearer =
        b.apply(Op::sub, b.apply(Op::shl, b.integer(u32, 1), b.cast(lane_of(e_), u32)), b.integer(u32, 1));
    Values window = e_.select(b.apply(Op::eq, b.apply(Op::bit_and, whole, nearer), b.integer(u32, 0)), tail(found, 1),
                              folds_.identities());
    for (int step = 1; step < lanes; step *= 2)
      window = folds_(shuffle_all(e_, window, b.apply(Op::bit_xor, lane_of(e_), b.integer(i32, step))), window);
    return joined({b.apply(Op::eq, whole, b.integer(u32, 0))},
                  folds_(shuffle_all(e_, window, b.integer(i32, 0)), later));
  };
  Values found = b.loop(e_.number(tiles_), b.truth(true), folds_.identities(), look);
  publish(tile, whole_prefix, folds_(found, total), is_first);
  return found;
}

}  // namespace tfc::compiler
