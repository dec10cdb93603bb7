// A zip archive of .npy files.

#include <zip.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "runtime/files/formats.h"
#include "runtime/files/zip_sources.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

Archive open_archive(const ZipSource& source, int flags) {
  Archive archive(zip_open_from_source(source.get(), flags, nullptr), zip_discard);
  if (!archive) fail("it is cut off, or is not a zip archive");
  zip_source_keep(source.get());  // The archive took over one reference.
  return archive;
}

rt::Array read_member(zip_t* archive, const zip_stat_t& member, rt::Driver& driver) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) fail("{}", zip_strerror(archive));
  const auto require_intact = [&](bool is_intact) {
    if (!is_intact) fail("it is damaged: {}", zip_file_strerror(file.get()));
  };
  size_t position = 0;
  const auto read_next = [&](char* to, size_t count) {
    require_intact(zip_fread(file.get(), to, count) == count);
    position += count;
  };
  // A compressed member cannot seek, and the reader of .npy never goes back.
  const auto skip_to = [&](size_t offset) {
    char skipped[4096];
    while (position < offset) read_next(skipped, std::min(sizeof skipped, offset - position));
  };
  const Input contents(member.size, [&](size_t offset, char* to, size_t count) {
    skip_to(offset);
    read_next(to, count);
  });
  const rt::Array array = read_npy(contents, driver);

  // Asking for one byte more reaches the end, where the checksum is tested.
  skip_to(member.size);
  char past_end = 0;
  require_intact(zip_fread(file.get(), &past_end, 1) == 0);
  return array;
}

}  // namespace

void read_npz(const Input& file, rt::Driver& driver, EntryVisitor visit) {
  if (file.size() == 0) fail("it is empty");
  std::exception_ptr failure;
  const ZipSource source = zip_source_reading(file, failure);
  const Archive archive = open_archive(source, ZIP_RDONLY);
  std::vector<zip_stat_t> members(zip_get_num_entries(archive.get(), 0));
  unsigned __int128 total = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    if (zip_stat_index(archive.get(), i, 0, &members[i]) != 0) fail("{}", zip_strerror(archive.get()));
    total += members[i].size;
    check_expansion(file.size(), total);
  }

  std::set<std::string> names;
  for (const zip_stat_t& member : members) {
    std::string_view name = member.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(".npy")) name.remove_suffix(4);
    Entry entry{std::string(name)};
    try {
      if (!names.insert(entry.name).second) fail("the name occurs twice");
      entry.array = read_member(archive.get(), member, driver);
    } catch (const UnknownType& error) {
      entry.refusal = error.message();
    } catch (const Error& error) {
      if (failure) std::rethrow_exception(failure);
      fail("in '{}': {}", name, error.message());
    }
    visit(std::move(entry));
  }
}

void write_npz(const NamedArrays& arrays, Output& file) {
  // libzip writes no file for an archive without members, which is its closing record alone.
  if (arrays.empty()) return file.write(std::string("PK\x05\x06").append(18, '\0'));
  std::exception_ptr failure;
  const ZipSource source = zip_source_writing(file, failure);
  Archive archive = open_archive(source, ZIP_TRUNCATE);
  for (const auto& [name, array] : arrays) {
    if (name.find('\0') != std::string::npos) fail("a name cannot hold a zero byte");
    const ZipSource member = zip_source_of_array(array, failure);
    const zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), member.get(), ZIP_FL_ENC_UTF_8);
    if (index < 0) fail("{}", zip_strerror(archive.get()));
    zip_source_keep(member.get());
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  zip_t* const closing = archive.release();
  if (zip_close(closing) == 0) return;
  archive.reset(closing);
  if (failure) std::rethrow_exception(failure);
  fail("{}", zip_strerror(closing));
}

}  // namespace tfc::files
