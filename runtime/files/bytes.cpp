#include "runtime/files/bytes.h"

#include <algorithm>

#include "runtime/support/fail.h"

namespace tfc::files {

void swap_bytes(char* data, size_t size, int element_size) {
  for (char* element = data; element != data + size; element += element_size)
    std::reverse(element, element + element_size);
}

size_t expansion_limit(size_t compressed) { return (size_t{256} << 20) + 100 * compressed; }

void check_expansion(size_t compressed, unsigned __int128 expanded) {
  const size_t limit = expansion_limit(compressed);
  if (expanded > limit)
    fail("it expands to more than {} MiB, the limit for its size; store it uncompressed", limit >> 20);
}

}  // namespace tfc::files
