// NumPy's format: a magic string, a version, and a Python dict that describes the elements after it.

#include <charconv>
#include <cstring>
#include <utility>

#include "runtime/array.h"
#include "runtime/fail.h"
#include "runtime/files/formats.h"

namespace tfc::files {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// "f4". NumPy has no bf16.
std::string numpy_code(DType dtype) {
  return fmt::format("{}{}",
                     dtype == bool_      ? 'b'
                     : is_complex(dtype) ? 'c'
                     : is_float(dtype)   ? 'f'
                     : is_signed(dtype)  ? 'i'
                                         : 'u',
                     size_of(dtype));
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header from this key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t found = header.find(key);
  if (found == std::string::npos) fail("its header has no '{}'", key);
  header.remove_prefix(found + key.size());
  skip(header, "'\"");
  skip(header, ": ");
  return header;
}

DType dtype_named(std::string_view code) {
  for (const DType dtype : dtypes_with_complex)
    if (dtype != bf16 && numpy_code(dtype) == code) return dtype;
  if (code.starts_with('O')) fail("it holds pickled Python objects, and tfc reads only numbers");
  const char* kind = code.starts_with('c')                            ? "complex numbers"
                     : code.starts_with('U') || code.starts_with('S') ? "strings"
                                                                      : "elements";
  fail("it holds {} of type '{:.20}', which tfc does not have", kind, code);
}

std::vector<int64_t> shape_in(std::string_view text) {
  std::vector<int64_t> shape;
  for (skip(text, "( "); !text.starts_with(')'); skip(text, "L, ")) {
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    if (error != std::errc()) fail("its header has a damaged shape");
    text.remove_prefix(rest - text.begin());
  }
  return shape;
}

Bytes from_column_major(const HostArray& array) {
  const int size = size_of(array.dtype), rank = static_cast<int>(array.shape.size());
  const std::vector<int64_t> strides = rt::contiguous_strides(array.shape);
  std::string out(array.data.size(), '\0');
  std::vector<int64_t> index(rank);
  for (int64_t from = 0, to = 0; from < out.size(); from += size) {
    std::memcpy(&out[to * size], &array.data.view()[from], size);
    for (int axis = 0; axis < rank; ++axis) {
      to += strides[axis];
      if (++index[axis] < array.shape[axis]) break;
      to -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
  return out;
}

}  // namespace

HostArray read_npy(const Bytes& file) {
  if (!magic.starts_with(file.view().substr(0, magic.size()))) fail("it is not a .npy file");
  const uint64_t version = file.little_endian(magic.size(), 1);
  if (version < 1 || version > 3) fail("it has version {} of the .npy format, and tfc reads 1 to 3", version);
  const int length_bytes = version == 1 ? 2 : 4;
  const size_t start = 8 + length_bytes, length = file.little_endian(8, length_bytes);
  if (length > most_header_bytes) fail("its header is larger than {} MiB", most_header_bytes >> 20);
  const std::string_view header = file.part(start, length, "the header").view();

  std::string_view type = value_of(header, "descr");
  if (type.starts_with('[')) fail("it holds a structured array, and tfc reads only plain numbers");
  skip(type, "'\"");
  const bool big_endian = type.starts_with('>');
  skip(type, "<>|=");
  const DType dtype = dtype_named(type.substr(0, type.find_first_of("'\"")));
  HostArray array = array_at(file, start + length, dtype, shape_in(value_of(header, "shape")), big_endian);
  if (value_of(header, "fortran_order").starts_with("True")) array.data = from_column_major(array);
  return array;
}

std::string write_npy(const HostArray& array) {
  if (array.dtype == bf16) fail("NumPy has no bf16; convert it to f32, or use .safetensors");
  std::string sizes;
  for (const int64_t size : array.shape) sizes += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   size_of(array.dtype) == 1 ? '|' : '<', numpy_code(array.dtype), sizes);
  constexpr size_t alignment = 64, before_header = 10;
  header.append(alignment - 1 - (before_header + header.size()) % alignment, ' ') += '\n';
  std::string out(magic);
  out += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return std::move(out.append(header).append(array.data.view()));
}

}  // namespace tfc::files
