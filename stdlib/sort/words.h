#pragma once

// A word is a key, together with as much of its position as ties need, in the form of unsigned integers. Words compare
// as a stable sort orders their keys. So any method that orders words is stable, and needs only `minimum` and
// `maximum`.

#include "stdlib/sort/algorithms.h"

namespace tfc::lib {

/// One field, or two where 64 bits are too few. The first is the more significant.
using Word = Tensors;

/// The sorts of words take no row with more than 2^this keys.
inline constexpr int sorted_position_bits = 14;

Tensor precedes(const Word& a, const Word& b);
Word choose(const Tensor& condition, const Word& a, const Word& b);
Word earlier(const Word& a, const Word& b);
Word later(const Word& a, const Word& b);

class WordFormat {
 public:
  /// Reads the key at a position of the word's row, but only if it is `needed`.
  using KeyAt = FunctionRef<Tensor(const Tensor& position, const Tensor& needed)>;

  virtual ~WordFormat() = default;

  virtual std::vector<DType> fields() const = 0;
  virtual Word encode(const Tensor& key, const Tensor& position) const = 0;
  virtual DType decoded_type() const = 0;
  virtual Tensor decode(const Word& word, KeyAt key_at) const = 0;

  /// No word comes after it, so it fills the slots past a row's end.
  Word padding() const;
  /// Group memory for words, with a buffer for each field.
  Buffers group_buffers(const std::vector<int64_t>& shape) const;
};

/// The key's code, followed by its position. It decodes to the position.
class PositionWords final : public WordFormat {
 public:
  /// Positions are below 2^position_bits, which is at most 2^32.
  PositionWords(const KeyOrder& order, int position_bits) : order_(order), position_bits_(position_bits) {}

  std::vector<DType> fields() const override;
  Word encode(const Tensor& key, const Tensor& position) const override;
  DType decoded_type() const override { return position_bits_ <= 16 ? u16 : u32; }
  Tensor decode(const Word& word, KeyAt) const override { return position(word); }
  Tensor position(const Word& word) const;

 private:
  KeyOrder order_;
  int position_bits_;
};

/// For an order that looks at all bits of an integer. Keys that tie are then identical, and the word is just the code.
class IntegerWords final : public WordFormat {
 public:
  explicit IntegerWords(const KeyOrder& order) : order_(order) {}

  std::vector<DType> fields() const override { return {order_.code_type()}; }
  Word encode(const Tensor& key, const Tensor&) const override { return {order_.code(key)}; }
  DType decoded_type() const override { return order_.key_type(); }
  Tensor decode(const Word& word, KeyAt) const override;

 private:
  KeyOrder order_;
};

/// Floats that tie are identical too, except for zeros and NaNs. Only those need their positions, and the many bit
/// patterns of NaN leave room for them in a word no wider than a code. In ascending order, for f32:
///
///   -inf to the least negative   0x80000000 - magnitude
///   zeros                        0x80000000 + position
///   the least positive to inf    0x80004000 + magnitude
///   NaNs                         0xFFFFC000 + position
///
/// It decodes to the key. A zero or a NaN is read from the row again, and so keeps its bits.
class FloatWords final : public WordFormat {
 public:
  explicit FloatWords(const KeyOrder& order) : order_(order) {}

  std::vector<DType> fields() const override { return {order_.code_type()}; }
  Word encode(const Tensor& key, const Tensor& position) const override;
  DType decoded_type() const override { return order_.key_type(); }
  Tensor decode(const Word& word, KeyAt key_at) const override;

 private:
  static constexpr int positions = 1 << sorted_position_bits;

  uint64_t sign_bit() const { return uint64_t{1} << (8 * size_of(order_.key_type()) - 1); }
  uint64_t first_nan() const { return low_bits(8 * size_of(order_.code_type())) - (positions - 1); }

  KeyOrder order_;
};

}  // namespace tfc::lib
