#define ZLIB_CONST
#include <zlib.h>

#include <cstring>

#include "runtime/files/formats.h"
#include "runtime/support/fail.h"

namespace tfc::files {

bool is_gzipped(const Input& file) { return file.start(3) == "\x1F\x8B\x08"; }

Bytes gunzip(const Bytes& file) {
  z_stream stream{};
  constexpr int with_gzip_header = 16;
  if (inflateInit2(&stream, MAX_WBITS + with_gzip_header) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);

  // The last four bytes hold the size, unless the file is damaged or has several members.
  uint32_t likely_size = 0;
  if (file.size() >= sizeof likely_size)
    std::memcpy(&likely_size, file.view().data() + file.size() - sizeof likely_size, sizeof likely_size);
  // A file that claims too much is sure to fail. It is read only to find out why.
  const bool is_hopeless = likely_size > expansion_limit(file.size());
  std::string out;
  size_t expanded = 0;
  out.reserve(is_hopeless ? 0 : likely_size);
  std::string block(size_t{1} << 18, '\0');
  for (std::string_view left = file.view();;) {
    stream.next_in = reinterpret_cast<const Bytef*>(left.data());
    stream.avail_in = std::min<size_t>(left.size(), UINT32_MAX);
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) fail("it is cut off: its compressed data ends too soon");
    if (status != Z_OK && status != Z_STREAM_END)
      fail("its compressed data is damaged: {}", stream.msg ? stream.msg : zError(status));
    left.remove_prefix(reinterpret_cast<const char*>(stream.next_in) - left.data());
    const size_t made = block.size() - stream.avail_out;
    expanded += made;
    check_expansion(file.size(), expanded);
    if (!is_hopeless) out.append(block, 0, made);
    if (status != Z_STREAM_END) continue;
    if (!is_hopeless && left.find_first_not_of('\0') == std::string::npos) return out;
    inflateReset(&stream);  // Another member follows.
  }
}

}  // namespace tfc::files
