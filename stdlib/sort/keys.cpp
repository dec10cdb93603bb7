#include "stdlib/sort/algorithms.h"
#include "stdlib/support.h"

namespace tfc::lib {
namespace {

int width_of(DType key) { return key == bool_ ? 1 : 8 * size_of(key); }

}  // namespace

uint64_t low_bits(int count) { return count == 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

uint64_t infinity_bits(DType dtype) {
  switch (dtype) {
    case f16: return 0x7C00;
    case bf16: return 0x7F80;
    case f32: return 0x7F800000;
    default: return 0x7FF0000000000000;
  }
}

KeyOrder::KeyOrder(DType key, bool descending, std::optional<int> max_bits)
    : key_(key), descending_(descending), bits_(max_bits.value_or(width_of(key))) {
  require(!max_bits || is_unsigned(key), "max_bits needs unsigned keys, but got {}", name_of(key));
  require(bits_ >= 1 && bits_ <= width_of(key), "max_bits must be from 1 to {} for keys of {}, but is {}",
          width_of(key), name_of(key), bits_);
}

bool KeyOrder::ignores_bits() const { return bits_ < width_of(key_); }

Tensor KeyOrder::code(const Tensor& key) const {
  const int width = width_of(key_);
  const uint64_t middle = uint64_t{1} << (width - 1);
  const bool has_sign = is_signed(key_) || is_float(key_);
  Tensor result = (has_sign ? bitcast(key, unsigned_of_size(size_of(key_))) : key).astype(code_type());
  if (is_float(key_)) {
    // The code is `middle` plus or minus the magnitude, so both zeros tie. All NaNs get the highest code. The sign is
    // applied through a mask, since a select on it could become an unpredictable branch.
    const Tensor magnitude = result & (middle - 1);
    const Tensor sign_mask = 0 - (result >> (width - 1));
    result = where(magnitude > infinity_bits(key_), low_bits(width), ((magnitude ^ sign_mask) - sign_mask) + middle);
  } else if (has_sign) {
    result ^= middle;
  } else if (ignores_bits()) {
    result &= low_bits(bits_);
  }
  return descending_ ? result ^ low_bits(bits_) : result;
}

Buffers unwritten_like(const Tensors& columns) {
  Buffers buffers;
  for (const Tensor& column : columns) buffers.push_back(variable(empty_like(column)));
  return buffers;
}

Tensors values_of(const Buffers& buffers) {
  Tensors values;
  for (const Variable& buffer : buffers) values.push_back(buffer.value());
  return values;
}

void set_entry(const Buffers& buffers, const Tensor& i, const Tensors& fields) {
  for (size_t c = 0; c < buffers.size(); ++c) buffers[c][i] = fields[c];
}

Tensor bit_length(const Tensor& x) { return 64 - clz(x.astype(i64)); }

}  // namespace tfc::lib
