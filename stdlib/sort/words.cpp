#include "stdlib/sort/words.h"

namespace tfc::lib {

Tensor precedes(const Word& a, const Word& b) {
  if (a.size() == 1) return a[0] < b[0];
  return (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]));
}

Word choose(const Tensor& condition, const Word& a, const Word& b) {
  Word chosen;
  for (size_t field = 0; field < a.size(); ++field) chosen.push_back(where(condition, a[field], b[field]));
  return chosen;
}

Word earlier(const Word& a, const Word& b) {
  return a.size() == 1 ? Word{minimum(a[0], b[0])} : choose(precedes(b, a), b, a);
}

Word later(const Word& a, const Word& b) {
  return a.size() == 1 ? Word{maximum(a[0], b[0])} : choose(precedes(b, a), a, b);
}

Word WordFormat::padding() const {
  Word word;
  for (const DType dtype : fields()) word.push_back(~zeros({}, dtype));
  return word;
}

Buffers WordFormat::group_buffers(const std::vector<int64_t>& shape) const {
  Buffers buffers;
  for (const DType dtype : fields()) buffers.push_back(group_buffer(shape, dtype));
  return buffers;
}

std::vector<DType> PositionWords::fields() const {
  const int bits = order_.bits() + position_bits_;
  if (bits > 64) return {u64, decoded_type()};
  return {bits > 32 ? u64 : u32};
}

Word PositionWords::encode(const Tensor& key, const Tensor& position) const {
  const std::vector<DType> types = fields();
  const Tensor code = order_.code(key).astype(types[0]);
  const Tensor narrow_position = position.astype(u32);
  if (types.size() == 2) return {code, narrow_position.astype(types[1])};
  return {(code << position_bits_) | narrow_position.astype(types[0])};
}

Tensor PositionWords::position(const Word& word) const {
  return (word.back() & low_bits(position_bits_)).astype(decoded_type());
}

// An integer's code is its bits with some of them flipped, and the code of 0 shows which.
Tensor IntegerWords::decode(const Word& word, KeyAt) const {
  const DType key = order_.key_type();
  const Tensor bits = word[0] ^ order_.code(zeros({}, key));
  return bits.astype(key);
}

// A descending word is the complement of the ascending one. Its position is complemented first, so that it still rises.
Word FloatWords::encode(const Tensor& key, const Tensor& position) const {
  const DType type = order_.code_type();
  const Tensor bits = bitcast(key, unsigned_of_size(size_of(key.dtype()))).astype(type);
  const Tensor magnitude = bits & (sign_bit() - 1);
  const Tensor tie_break = position.astype(type) ^ (order_.descending() ? positions - 1 : 0);

  Tensor word = where(bits >= sign_bit(), sign_bit() - magnitude, magnitude + (sign_bit() + positions));
  word = where(magnitude == 0, tie_break + sign_bit(), word);
  word = where(magnitude > infinity_bits(key.dtype()), tie_break + first_nan(), word);
  return {order_.descending() ? ~word : word};
}

Tensor FloatWords::decode(const Word& word, KeyAt key_at) const {
  const DType key = order_.key_type();
  const Tensor ascending = order_.descending() ? ~word[0] : word[0];
  const Tensor past_negatives = ascending - sign_bit();
  const Tensor bits = where(ascending < sign_bit(), sign_bit() - past_negatives, past_negatives - positions);
  const Tensor number = bitcast(bits.astype(unsigned_of_size(size_of(key))), key);

  const Tensor has_position = (past_negatives < positions) | (ascending >= first_nan());
  const Tensor position = (word[0] & (positions - 1)).astype(i32);
  return where(has_position, key_at(position, has_position), number);
}

}  // namespace tfc::lib
