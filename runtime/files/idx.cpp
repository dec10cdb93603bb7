// The format of MNIST: two zero bytes, a type, a rank, and big-endian sizes and elements.

#include "runtime/files/elements.h"
#include "runtime/files/formats.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

std::optional<DType> idx_dtype(char code) {
  switch (code) {
    case 0x08: return u8;
    case 0x09: return i8;
    case 0x0B: return i16;
    case 0x0C: return i32;
    case 0x0D: return f32;
    case 0x0E: return f64;
    default: return {};
  }
}

}  // namespace

bool is_idx(const Input& file) {
  return file.size() >= 4 && file.little_endian(0, 2) == 0 && idx_dtype(file.start(3)[2]);
}

rt::Array read_idx(const Input& file, rt::Driver& driver) {
  const std::optional<DType> dtype = is_idx(file) ? idx_dtype(file.start(3)[2]) : std::nullopt;
  if (!dtype) fail("it is not an IDX file");
  std::vector<int64_t> shape(file.little_endian(3, 1));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = __builtin_bswap32(file.little_endian(4 + 4 * axis, 4));
  return read_elements(file, {.dtype = *dtype, .shape = shape, .offset = 4 + 4 * shape.size(), .is_big_endian = true},
                       driver);
}

}  // namespace tfc::files
