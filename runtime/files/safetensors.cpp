// The length of a JSON header, the header, and the tensors' little-endian bytes.

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/fail.h"
#include "runtime/files/formats.h"

namespace tfc::files {
namespace {

using Json = nlohmann::json;

constexpr std::string_view metadata_key = "__metadata__";
constexpr int most_json_depth = 16;

std::string code_of(DType dtype) {
  std::string code(name_of(dtype));
  for (char& c : code) c = static_cast<char>(std::toupper(c));
  return code;
}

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

HostArray read_entry(const Json& entry, const Bytes& data) {
  const std::string code = entry.at("dtype");
  const DType* dtype = std::ranges::find(dtypes_with_complex, code, code_of);
  if (dtype == std::end(dtypes_with_complex) || *dtype == c128) fail("tfc has no dtype for {:.20}", code);
  const std::vector<int64_t> range = whole_numbers(entry.at("data_offsets"));
  if (range.size() != 2) fail("its data_offsets are not a pair");
  HostArray array = array_at(data, range[0], *dtype, whole_numbers(entry.at("shape")), false);
  if (array.data.size() != range[1] - range[0])
    fail("its shape needs {} bytes, but its data_offsets give {}", array.data.size(), range[1] - range[0]);
  return array;
}

/// The bytes of the data that one tensor takes.
struct Extent {
  size_t begin;
  size_t end;
  std::string name;
};

/// The format wants each byte of the data to belong to exactly one tensor.
void check_coverage(std::vector<Extent> extents, size_t data_size) {
  std::ranges::sort(extents, {}, [](const Extent& extent) { return std::tie(extent.begin, extent.end, extent.name); });
  size_t covered = 0;
  std::string_view previous;
  for (const Extent& extent : extents) {
    if (extent.begin < covered) fail("'{}' and '{}' overlap", previous, extent.name);
    if (extent.begin > covered)
      fail("the {} bytes before '{}' belong to no tensor", extent.begin - covered, extent.name);
    covered = extent.end;
    previous = extent.name;
  }
  if (covered < data_size) fail("its last {} bytes belong to no tensor", data_size - covered);
}

}  // namespace

HostArrays read_safetensors(const Bytes& file) {
  const uint64_t length = file.little_endian(0, 8);
  if (length > most_header_bytes)
    fail("it is not a safetensors file, or its header is larger than {} MiB", most_header_bytes >> 20);
  const std::string_view text = file.part(8, length, "the header").view();
  const Bytes data = file.part(8 + length, file.size() - 8 - length, "the data");
  HeaderChecker checker;
  if (!Json::sax_parse(text, &checker)) fail("its header is not a JSON object");
  const Json header = Json::parse(text);
  if (!header.is_object()) fail("its header is not a JSON object");

  HostArrays arrays;
  std::vector<Extent> extents;
  for (const auto& [name, entry] : header.items()) {
    if (name == metadata_key) continue;
    try {
      arrays[name] = read_entry(entry, data);
    } catch (const Error& error) {
      fail("in '{}': {}", name, error.message());
    } catch (const Json::exception&) {
      fail("'{}' needs a dtype, a shape and data_offsets", name);
    }
    const Json& offsets = entry.at("data_offsets");
    extents.push_back({offsets[0].get<size_t>(), offsets[1].get<size_t>(), name});
  }
  check_coverage(std::move(extents), data.size());
  return arrays;
}

std::string write_safetensors(const HostArrays& arrays) {
  // Loaders such as those of Transformers and Accelerate ask whose layouts a file has. tfc's layers have PyTorch's.
  Json header = Json::object();
  header[std::string(metadata_key)] = {{"format", "pt"}};
  // With the widest elements first, every tensor is aligned.
  std::vector<std::string_view> parts;
  size_t end = 0;
  for (const auto& [name, array] : arrays)
    if (array.dtype == c128) fail("safetensors has no c128, which '{}' is; convert it to c64, or use .npz", name);
  for (const int size : {8, 4, 2, 1}) {
    for (const auto& [name, array] : arrays) {
      if (size_of(array.dtype) != size) continue;
      if (name == metadata_key) fail("a tensor cannot be named '{}'", name);
      header[name] = {
          {"dtype", code_of(array.dtype)}, {"shape", array.shape}, {"data_offsets", {end, end + array.data.size()}}};
      end += parts.emplace_back(array.data.view()).size();
    }
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::exception&) {
    fail("the names must be UTF-8");
  }
  text.append(-text.size() % 8, ' ');
  const uint64_t length = text.size();
  std::string out = std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
  out.reserve(out.size() + end);
  for (const std::string_view part : parts) out += part;
  return out;
}

}  // namespace tfc::files
