#include "runtime/mapped/safetensors_header.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>
#include <string_view>
#include <tuple>

#include "runtime/memory/array.h"
#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

using Json = nlohmann::json;

constexpr int most_json_depth = 16;

/// Refuses what a parsed header would no longer show: a repeated key, of which the parser keeps the last. Also refuses
/// deep nesting before it is built, since each level of JSON takes far more memory than its one byte.
class HeaderChecker : public Json::json_sax_t {
 public:
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(std::string& name) override {
    if (!keys_by_level_.back().insert(name).second) fail("its header repeats the key '{:.200}'", name);
    return true;
  }
  bool parse_error(size_t, const std::string&, const Json::exception&) override { return false; }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(Json::binary_t&) override { return true; }

 private:
  bool enter() {
    keys_by_level_.emplace_back();
    if (keys_by_level_.size() > most_json_depth) fail("its header nests more than {} deep", most_json_depth);
    return true;
  }
  bool leave() {
    keys_by_level_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_by_level_;
};

std::vector<int64_t> whole_numbers(const Json& list) {
  std::vector<int64_t> numbers;
  for (const Json& number : list.get_ref<const Json::array_t&>()) {
    if (!number.is_number_unsigned() || number.get<uint64_t>() > INT64_MAX)
      fail("{} is not a size", number.dump().substr(0, 40));
    numbers.push_back(number.get<int64_t>());
  }
  return numbers;
}

std::optional<DType> dtype_of_type(const std::string& type) {
  for (const DType dtype : dtypes_with_complex)
    if (dtype != c128 && safetensors_type(dtype) == type) return dtype;
  return std::nullopt;
}

void require_bytes(std::string_view what, size_t needed, size_t present) {
  if (needed > present) fail("it is cut off: {} needs {} bytes, but {} are there", what, needed, present);
}

SafetensorsEntry parse_entry(const std::string& name, const Json& fields, size_t header_end, size_t file_size) {
  SafetensorsEntry entry{.name = name, .type = fields.at("dtype").get<std::string>()};
  entry.dtype = dtype_of_type(entry.type);
  entry.shape = whole_numbers(fields.at("shape"));
  const std::vector<int64_t> range = whole_numbers(fields.at("data_offsets"));
  if (range.size() != 2) fail("its data_offsets are not a pair");
  if (range[1] < range[0]) fail("its data_offsets end before they begin");
  entry.offset = header_end + range[0];
  entry.bytes = range[1] - range[0];

  const size_t present = file_size - std::min(entry.offset, file_size);
  if (!entry.dtype) {
    require_bytes("the tensor", entry.bytes, present);
    return entry;
  }
  const size_t needed = checked_bytes(*entry.dtype, entry.shape);
  require_bytes(describe(*entry.dtype, entry.shape), needed, present);
  if (needed != entry.bytes) fail("its shape needs {} bytes, but its data_offsets give {}", needed, entry.bytes);
  return entry;
}

/// The format wants each byte after the header to belong to exactly one tensor.
void check_coverage(const std::vector<SafetensorsEntry>& sorted, size_t header_end, size_t file_size) {
  size_t covered = header_end;
  std::string_view previous;
  for (const SafetensorsEntry& entry : sorted) {
    if (entry.offset < covered) fail("'{}' and '{}' overlap", previous, entry.name);
    if (entry.offset > covered)
      fail("the {} bytes before '{}' belong to no tensor", entry.offset - covered, entry.name);
    covered = entry.offset + entry.bytes;
    previous = entry.name;
  }
  if (covered < file_size) fail("its last {} bytes belong to no tensor", file_size - covered);
}

}  // namespace

std::string safetensors_type(DType dtype) {
  std::string type(name_of(dtype));
  for (char& c : type)
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  return type;
}

size_t safetensors_header_end(std::string_view start, size_t file_size) {
  uint64_t length = 0;
  require_bytes("the header", sizeof length, file_size);
  std::memcpy(&length, start.data(), sizeof length);
  if (length > SafetensorsHeader::most_bytes)
    fail("it is not a safetensors file, or its header is larger than {} MiB", SafetensorsHeader::most_bytes >> 20);
  require_bytes("the header", length, file_size - sizeof length);
  return sizeof length + length;
}

SafetensorsHeader parse_safetensors_header(std::string_view start, size_t file_size) {
  const size_t header_end = safetensors_header_end(start, file_size);
  const std::string_view text = start.substr(0, header_end).substr(SafetensorsHeader::length_bytes);
  HeaderChecker checker;
  if (!Json::sax_parse(text, &checker)) fail("its header is not a JSON object");
  const Json object = Json::parse(text);
  if (!object.is_object()) fail("its header is not a JSON object");

  SafetensorsHeader header;
  for (const auto& [name, fields] : object.items()) {
    if (name == SafetensorsHeader::metadata_key) {
      for (const auto& [key, value] : fields.items())
        if (value.is_string()) header.metadata[key] = value.get<std::string>();
      continue;
    }
    try {
      header.entries.push_back(parse_entry(name, fields, header_end, file_size));
    } catch (const Error& error) {
      fail("in '{}': {}", name, error.message());
    } catch (const Json::exception&) {
      fail("'{}' needs a dtype, a shape and data_offsets", name);
    }
  }
  std::ranges::sort(header.entries, {},
                    [](const SafetensorsEntry& entry) { return std::tie(entry.offset, entry.bytes, entry.name); });
  check_coverage(header.entries, header_end, file_size);
  return header;
}

}  // namespace tfc::rt
