// An entry is a file that is named by its key's hash, and holds a checksum and the contents. It appears by a rename, so
// no process sees half of one, and none takes a lock.

#include "compiler/cache.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/files/disk.h"
#include "runtime/support/environment.h"
#include "runtime/support/fail.h"

namespace tfc::compiler {
namespace {

namespace fs = std::filesystem;

constexpr int64_t block_bytes = 4096;
constexpr size_t hash_digits = 32;
constexpr std::string_view entry_suffix = ".entry";

std::string hash_of(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

/// This library's ELF notes, among which the linker has put a hash of all its code, LLVM's included.
std::string build_notes() {
  std::string notes;
  const auto visit = [](dl_phdr_info* object, size_t, void* found) {
    bool is_ours = false;
    std::string own;
    for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      is_ours |= reinterpret_cast<uintptr_t>(&build_notes) - start < segment.p_memsz;
      if (segment.p_type == PT_NOTE) own.append(reinterpret_cast<const char*>(start), segment.p_memsz);
    }
    if (is_ours) *static_cast<std::string*>(found) = own;
    return static_cast<int>(is_ours);
  };
  dl_iterate_phdr(visit, &notes);
  return notes;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string chosen_folder() {
  if (std::string folder = environment("TFC_CACHE_DIR"); !folder.empty()) return folder;
  if (const std::string caches = environment("XDG_CACHE_HOME"); caches.starts_with('/')) return caches + "/tfc";
  return environment("HOME").empty() ? "" : environment("HOME") + "/.cache/tfc";
}

int64_t chosen_limit() {
  constexpr int64_t usual_megabytes = 1024;
  return number_from_environment("TFC_CACHE_MB", 0, UINT32_MAX).value_or(usual_megabytes) << 20;
}

int64_t blocks_of(uintmax_t bytes) { return (static_cast<int64_t>(bytes) + block_bytes - 1) / block_bytes; }

class Cache {
 public:
  struct File {
    fs::path path;
    fs::file_time_type last_use;
    int64_t blocks;
  };

  Cache() : problem(prepare()) {}

  std::optional<std::string> find(const std::string& name) const {
    try {
      const std::string file = files::read_file(path_of(name), most_bytes);
      if (file.size() < hash_digits || !file.starts_with(hash_of(name + file.substr(hash_digits)))) return std::nullopt;
      utimensat(AT_FDCWD, path_of(name).c_str(), nullptr, 0);  // Eviction goes by the time of the last use.
      return file.substr(hash_digits);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  void store(const std::string& name, const std::string& contents) const {
    try {
      files::replace_file(path_of(name), hash_of(name + contents) + contents, {.mode = 0600, .flush = false});
    } catch (const Error&) {
      return;
    }
    // The tally file has one byte for each disk block that the cache uses. Appends are atomic, so processes can keep
    // that count without a lock, and without listing the folder.
    const int tally = open(tally_path().c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const std::string marks(blocks_of(hash_digits + contents.size()), '\0');
    const int64_t blocks = write(tally, marks.data(), marks.size()) < 0 ? 0 : lseek(tally, 0, SEEK_CUR);
    close(tally);
    if (blocks * block_bytes > most_bytes) trim_to(most_bytes / 4 * 3);
  }

  /// The entries, and the temporary files that killed processes have left.
  std::vector<File> files() const {
    std::vector<File> all;
    std::error_code error, gone;
    for (fs::directory_iterator file(folder, error), end; !error && file != end; file.increment(error)) {
      if (file->path().filename().native().find(entry_suffix) != hash_digits) continue;
      const uintmax_t bytes = file->file_size(gone);
      if (!gone) all.push_back({file->path(), file->last_write_time(gone), blocks_of(bytes)});
    }
    return all;
  }

  /// Evicts the least recently used files until the rest fit in `bytes`. Returns the error if one cannot be removed.
  std::error_code trim_to(int64_t bytes) const {
    std::vector<File> all = files();
    std::ranges::sort(all, std::greater(), &File::last_use);
    int64_t kept = 0;
    std::error_code error, failure;
    for (const File& file : all) {
      if ((kept + file.blocks) * block_bytes <= bytes) {
        kept += file.blocks;
      } else if (!fs::remove(file.path, error) && error) {
        failure = error;
      }
    }
    fs::resize_file(tally_path(), kept, error);
    return failure;
  }

  const std::string build = hash_of(build_notes());
  const int64_t most_bytes = chosen_limit();
  std::string folder = chosen_folder();
  const std::string problem;

 private:
  /// Creates the folder. Returns why it cannot be used, or "". The cache holds code that will run, so no other user may
  /// be able to write it.
  std::string prepare() {
    if (most_bytes == 0) return "TFC_CACHE_MB is 0";
    if (folder.empty()) return "neither TFC_CACHE_DIR nor HOME is set";
    std::error_code error;
    folder = fs::absolute(folder + "/", error).parent_path();
    fs::create_directories(fs::path(folder).parent_path(), error);
    struct stat status{};
    if ((mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) || stat(folder.c_str(), &status) != 0)
      return std::strerror(errno);
    if (!S_ISDIR(status.st_mode)) return "it is not a folder";
    if (status.st_uid != geteuid()) return "it belongs to another user";
    return status.st_mode & (S_IWGRP | S_IWOTH) ? "other users can write to it" : "";
  }

  std::string path_of(const std::string& name) const { return fmt::format("{}/{}{}", folder, name, entry_suffix); }
  std::string tally_path() const { return folder + "/blocks.tally"; }
};

const Cache& cache() {
  static const auto& opened = *new Cache;
  return opened;
}

}  // namespace

std::optional<std::string> recall(std::string_view key) {
  return has_cache() ? cache().find(hash_of(cache().build + hash_of(key))) : std::nullopt;
}

void remember(std::string_view key, const std::string& contents) {
  if (has_cache()) cache().store(hash_of(cache().build + hash_of(key)), contents);
}

std::string cached(std::string_view key, FunctionRef<std::string()> make) {
  if (std::optional<std::string> found = recall(key)) return std::move(*found);
  std::string contents = make();
  remember(key, contents);
  return contents;
}

bool has_cache() { return cache().problem.empty(); }

CacheStatus cache_status() {
  CacheStatus status{.folder = cache().folder, .problem = cache().problem, .most_bytes = cache().most_bytes};
  for (const Cache::File& file : cache().files()) {
    status.entries += 1;
    status.bytes += file.blocks * block_bytes;
  }
  return status;
}

void clear_cache() {
  if (const std::error_code error = cache().trim_to(-1)) fail("cannot clear '{}': {}", cache().folder, error.message());
}

}  // namespace tfc::compiler
