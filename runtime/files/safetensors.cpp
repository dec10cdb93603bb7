// The length of a JSON header, the header, and the tensors' little-endian bytes.

#include <nlohmann/json.hpp>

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
  const DType* dtype = std::ranges::find(all_dtypes, code, code_of);
  if (dtype == std::end(all_dtypes)) fail("tfc has no dtype for {:.20}", code);
  const std::vector<int64_t> range = whole_numbers(entry.at("data_offsets"));
  if (range.size() != 2) fail("its data_offsets are not a pair");
  HostArray array = array_at(data, range[0], *dtype, whole_numbers(entry.at("shape")), false);
  if (array.data.size() != range[1] - range[0])
    fail("its shape needs {} bytes, but its data_offsets give {}", array.data.size(), range[1] - range[0]);
  return array;
}

}  // namespace

HostArrays read_safetensors(const Bytes& file) {
  const uint64_t length = file.little_endian(0, 8);
  if (length > most_header_bytes)
    fail("it is not a safetensors file, or its header is larger than {} MiB", most_header_bytes >> 20);
  const std::string_view text = file.part(8, length, "the header").view();
  const Bytes data = file.part(8 + length, file.size() - 8 - length, "the data");
  // Refused before parsing, since each level of JSON takes far more memory than its one byte.
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    i += c == '\\';
    quoted ^= c == '"';
    if (!quoted) depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    if (depth > most_json_depth) fail("its header nests more than {} deep", most_json_depth);
  }
  const Json header = Json::parse(text, nullptr, false);
  if (!header.is_object()) fail("its header is not a JSON object");

  HostArrays arrays;
  size_t claimed = 0;
  for (const auto& [name, entry] : header.items()) {
    if (name == metadata_key) continue;
    try {
      claimed += (arrays[name] = read_entry(entry, data)).data.size();
    } catch (const Error& error) {
      fail("in '{}': {}", name, error.message());
    } catch (const Json::exception&) {
      fail("'{}' needs a dtype, a shape and data_offsets", name);
    }
    if (claimed > data.size()) fail("its tensors overlap");
  }
  return arrays;
}

std::string write_safetensors(const HostArrays& arrays) {
  // With the widest elements first, every tensor is aligned.
  Json header = Json::object();
  std::vector<std::string_view> parts;
  size_t end = 0;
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
