// A zip archive of .npy files.

#include <zip.h>

#include <deque>

#include "runtime/fail.h"
#include "runtime/files/formats.h"

namespace tfc::files {
namespace {

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;
using Buffer = std::unique_ptr<zip_source_t, void (*)(zip_source_t*)>;

Buffer buffer_of(std::string_view bytes) {
  Buffer buffer(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!buffer) throw std::bad_alloc();
  return buffer;
}

Archive open_archive(const Buffer& buffer, int flags) {
  Archive archive(zip_open_from_source(buffer.get(), flags, nullptr), zip_discard);
  if (!archive) fail("it is cut off, or is not a zip archive");
  zip_source_keep(buffer.get());  // The archive took over one reference.
  return archive;
}

Bytes read_member(zip_t* archive, const zip_stat_t& member) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) fail("{}", zip_strerror(archive));
  // Asking for one byte more reaches the end, where the checksum is tested.
  std::string bytes(member.size + 1, '\0');
  const zip_int64_t count = zip_fread(file.get(), bytes.data(), member.size);
  if (count != member.size || zip_fread(file.get(), &bytes.back(), 1) != 0)
    fail("it is damaged: {}", zip_file_strerror(file.get()));
  bytes.pop_back();
  return bytes;
}

}  // namespace

HostArrays read_npz(const Bytes& file) {
  if (file.size() == 0) fail("it is empty");
  const Buffer buffer = buffer_of(file.view());
  const Archive archive = open_archive(buffer, ZIP_RDONLY);
  std::vector<zip_stat_t> members(zip_get_num_entries(archive.get(), 0));
  unsigned __int128 total = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    if (zip_stat_index(archive.get(), i, 0, &members[i]) != 0) fail("{}", zip_strerror(archive.get()));
    check_expansion(file.size(), total += members[i].size);
  }

  HostArrays arrays;
  for (const zip_stat_t& member : members) {
    std::string_view name = member.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(".npy")) name.remove_suffix(4);
    try {
      if (!arrays.emplace(name, read_npy(read_member(archive.get(), member))).second) fail("the name occurs twice");
    } catch (const Error& error) {
      fail("in '{}': {}", name, error.message());
    }
  }
  return arrays;
}

std::string write_npz(const HostArrays& arrays) {
  // libzip writes no file for an archive without members, which is its closing record alone.
  if (arrays.empty()) return std::string("PK\x05\x06").append(18, '\0');
  std::deque<std::string> members;
  const Buffer buffer = buffer_of({});
  Archive archive = open_archive(buffer, ZIP_TRUNCATE);
  for (const auto& [name, array] : arrays) {
    if (name.find('\0') != std::string::npos) fail("a name cannot hold a zero byte");
    const Buffer member = buffer_of(members.emplace_back(write_npy(array)));
    const zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), member.get(), ZIP_FL_ENC_UTF_8);
    if (index < 0) fail("{}", zip_strerror(archive.get()));
    zip_source_keep(member.get());
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  zip_t* const closing = archive.release();
  if (zip_close(closing) != 0) {
    archive.reset(closing);
    fail("{}", zip_strerror(closing));
  }

  zip_stat_t written;
  if (zip_source_stat(buffer.get(), &written) != 0 || zip_source_open(buffer.get()) != 0) throw std::bad_alloc();
  std::string out(written.size, '\0');
  zip_source_read(buffer.get(), out.data(), out.size());
  zip_source_close(buffer.get());
  return out;
}

}  // namespace tfc::files
