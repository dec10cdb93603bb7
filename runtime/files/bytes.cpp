#include <algorithm>
#include <cstring>

#include "runtime/array.h"
#include "runtime/fail.h"
#include "runtime/files/formats.h"

namespace tfc::files {

Bytes Bytes::part(size_t offset, size_t count, std::string_view what) const {
  const size_t left = size() - std::min(offset, size());
  if (offset > size() || count > left) fail("it is cut off: {} needs {} bytes, but {} are there", what, count, left);
  Bytes part = *this;
  part.view_ = view_.substr(offset, count);
  return part;
}

uint64_t Bytes::little_endian(size_t offset, int bytes) const {
  uint64_t number = 0;
  std::memcpy(&number, part(offset, bytes, "the header").view().data(), bytes);
  return number;
}

std::string swap_bytes(std::string_view data, int element_size) {
  std::string swapped(data);
  for (auto element = swapped.begin(); element != swapped.end(); element += element_size)
    std::reverse(element, element + element_size);
  return swapped;
}

HostArray array_at(const Bytes& file, size_t offset, DType dtype, std::vector<int64_t> shape, bool big_endian) {
  Bytes data = file.part(offset, rt::checked_bytes(dtype, shape), rt::describe(dtype, shape));
  if (big_endian && size_of(dtype) > 1) data = swap_bytes(data.view(), size_of(real_of(dtype)));
  if (dtype == bool_) {
    std::string truths(data.view());
    for (char& truth : truths) truth = truth ? 1 : 0;
    data = truths;
  }
  return {dtype, std::move(shape), data};
}

size_t expansion_limit(size_t compressed) { return (size_t{256} << 20) + 100 * compressed; }

void check_expansion(size_t compressed, unsigned __int128 expanded) {
  const size_t limit = expansion_limit(compressed);
  if (expanded > limit)
    fail("it expands to more than {} MiB, the limit for its size; store it uncompressed", limit >> 20);
}

}  // namespace tfc::files
