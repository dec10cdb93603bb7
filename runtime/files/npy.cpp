// NumPy's format: a magic string, a version, and a Python dict that describes the elements after it.

#include <algorithm>
#include <charconv>

#include "runtime/files/elements.h"
#include "runtime/files/formats.h"
#include "runtime/memory/array.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t most_header_bytes = size_t{16} << 20;

char numpy_kind(DType dtype) {
  if (dtype == bool_) return 'b';
  if (is_complex(dtype)) return 'c';
  if (is_float(dtype)) return 'f';
  return is_signed(dtype) ? 'i' : 'u';
}

/// NumPy's name for a dtype, such as "f4" for f32. It has none for bf16.
std::string numpy_code(DType dtype) { return fmt::format("{}{}", numpy_kind(dtype), size_of(dtype)); }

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
  if (code.starts_with('O')) throw UnknownType("it holds pickled Python objects, and tfc reads only numbers");
  const char* kind = "elements";
  if (code.starts_with('c')) kind = "complex numbers";
  if (code.starts_with('U') || code.starts_with('S')) kind = "strings";
  throw UnknownType(fmt::format("it holds {} of type '{:.20}', which tfc does not have", kind, code));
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

}  // namespace

rt::Array read_npy(const Input& file, rt::Driver& driver) {
  if (!magic.starts_with(file.start(magic.size()))) fail("it is not a .npy file");
  const uint64_t version = file.little_endian(magic.size(), 1);
  if (version < 1 || version > 3) fail("it has version {} of the .npy format, and tfc reads 1 to 3", version);
  const int length_bytes = version == 1 ? 2 : 4;
  const size_t start = 8 + length_bytes, length = file.little_endian(8, length_bytes);
  if (length > most_header_bytes) fail("its header is larger than {} MiB", most_header_bytes >> 20);
  const std::string header = file.part(start, length, "the header");

  std::string_view type = value_of(header, "descr");
  if (type.starts_with('[')) throw UnknownType("it holds a structured array, and tfc reads only plain numbers");
  skip(type, "'\"");
  const bool big_endian = type.starts_with('>');
  skip(type, "<>|=");
  const DType dtype = dtype_named(type.substr(0, type.find_first_of("'\"")));
  const StoredArray stored{.dtype = dtype,
                           .shape = shape_in(value_of(header, "shape")),
                           .offset = start + length,
                           .is_big_endian = big_endian,
                           .is_column_major = value_of(header, "fortran_order").starts_with("True")};
  return read_elements(file, stored, driver);
}

std::string npy_header(const rt::Array& array) {
  if (array.dtype == bf16) fail("NumPy has no bf16; convert it to f32, or use .safetensors");
  std::string sizes;
  for (const int64_t size : array.shape) sizes += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   size_of(array.dtype) == 1 ? '|' : '<', numpy_code(array.dtype), sizes);
  constexpr size_t alignment = 64, before_header = 10;
  header.append(alignment - 1 - (before_header + header.size()) % alignment, ' ');
  header += '\n';
  std::string out(magic);
  // Version 1.0, and the header's length in two bytes.
  out += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return out + header;
}

void write_npy(const rt::Array& array, Output& file) {
  file.write(npy_header(array));
  write_elements(array, file);
}

}  // namespace tfc::files
