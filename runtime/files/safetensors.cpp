// Reads and writes .safetensors files. runtime/mapped/safetensors_header.h has the format.

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "runtime/files/elements.h"
#include "runtime/files/formats.h"
#include "runtime/mapped/safetensors_header.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

using rt::SafetensorsHeader;

/// A cache line, and the widest vector of a CPU.
constexpr size_t entry_alignment = 64;

SafetensorsHeader read_header(const Input& file) {
  const size_t end = rt::safetensors_header_end(file.start(SafetensorsHeader::length_bytes), file.size());
  return rt::parse_safetensors_header(file.start(end), file.size());
}

Entry read_entry(const Input& file, const rt::SafetensorsEntry& entry, rt::Driver& driver) {
  if (!entry.dtype) return {.name = entry.name, .refusal = fmt::format("tfc has no dtype for {:.20}", entry.type)};
  return {entry.name, read_elements(file, {*entry.dtype, entry.shape, entry.offset}, driver)};
}

void read_shard(const std::string& path, const std::vector<std::string>& names, rt::Driver& driver,
                EntryVisitor visit) {
  const Input file = Input::open(path);
  std::set<std::string> unread(names.begin(), names.end());
  for (const rt::SafetensorsEntry& entry : read_header(file).entries)
    if (unread.erase(entry.name) > 0) visit(read_entry(file, entry, driver));
  if (!unread.empty()) fail("it has no '{:.200}', though the index says so", *unread.begin());
}

/// The arrays by the largest power of two, up to 64, that divides their byte counts, largest first. The format allows
/// no padding, and this order aligns each array to that power.
std::vector<const NamedArrays::value_type*> in_order_of_alignment(const NamedArrays& arrays) {
  std::vector<const NamedArrays::value_type*> ordered;
  for (size_t alignment = entry_alignment; alignment > 0; alignment /= 2) {
    for (const auto& named : arrays) {
      const size_t bytes = named.second.bytes();
      const bool came_earlier = alignment < entry_alignment && bytes % (2 * alignment) == 0;
      if (bytes % alignment == 0 && !came_earlier) ordered.push_back(&named);
    }
  }
  return ordered;
}

}  // namespace

void read_safetensors(const Input& file, rt::Driver& driver, EntryVisitor visit) {
  for (const rt::SafetensorsEntry& entry : read_header(file).entries) visit(read_entry(file, entry, driver));
}

void read_shards(const std::string& index_path, rt::Driver& driver, EntryVisitor visit) {
  const std::string folder = index_path.substr(0, index_path.rfind('/') + 1);
  for (const auto& [shard, names] : read_shard_index(Input::open(index_path))) {
    try {
      read_shard(folder + shard, names, driver, visit);
    } catch (const Error& error) {
      fail("in the shard '{}': {}", shard, error.message());
    }
  }
}

void write_safetensors(const NamedArrays& arrays, Output& file, const Metadata& metadata) {
  nlohmann::json header = nlohmann::json::object();
  header[SafetensorsHeader::metadata_key] = metadata;
  // Loaders such as those of Transformers and Accelerate ask whose layouts a file has. tfc's layers have PyTorch's.
  header[SafetensorsHeader::metadata_key].emplace("format", "pt");
  const auto ordered = in_order_of_alignment(arrays);
  size_t end = 0;
  for (const auto* named : ordered) {
    const auto& [name, array] = *named;
    if (array.dtype == c128) fail("safetensors has no c128, which '{}' is; convert it to c64, or use .npz", name);
    if (name == SafetensorsHeader::metadata_key) fail("a tensor cannot be named '{}'", name);
    header[name] = {{"dtype", rt::safetensors_type(array.dtype)},
                    {"shape", array.shape},
                    {"data_offsets", {end, end + array.bytes()}}};
    end += array.bytes();
  }

  std::string text;
  try {
    text = header.dump();
  } catch (const nlohmann::json::exception&) {
    fail("the names must be UTF-8");
  }
  text.append(-(SafetensorsHeader::length_bytes + text.size()) % entry_alignment, ' ');
  if (text.size() > SafetensorsHeader::most_bytes)
    fail("its header would be larger than {} MiB; save fewer tensors in one file", SafetensorsHeader::most_bytes >> 20);
  const uint64_t length = text.size();
  file.write({reinterpret_cast<const char*>(&length), sizeof length});
  file.write(text);
  for (const auto* named : ordered) write_elements(named->second, file);
}

void save_safetensors(const std::string& path, const NamedArrays& arrays, const Metadata& metadata) {
  try {
    stream_file(path, [&](Output& file) { write_safetensors(arrays, file, metadata); });
  } catch (const Error& error) {
    fail("cannot save '{}': {}", path, error.message());
  }
}

}  // namespace tfc::files
