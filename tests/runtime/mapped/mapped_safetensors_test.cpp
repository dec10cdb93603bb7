#include "runtime/mapped/mapped_safetensors.h"

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "runtime/files/elements.h"
#include "runtime/files/formats.h"
#include "tests/support/catch.h"

namespace tfc::test {
namespace {

struct WeightsFile {
  std::string path = std::filesystem::temp_directory_path() / ("tfc-mapped-" + std::to_string(getpid()));
  ~WeightsFile() { std::filesystem::remove(path); }
};

std::vector<float> counting_from(float first) {
  std::vector<float> values(4096);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST_CASE("a mapped file has each entry's type, shape and bytes, as aligned as the format allows") {
  const WeightsFile file;
  const std::vector<float> values = counting_from(0);
  const files::NamedArrays arrays = {{"a", files::borrowed_array(values.data(), u8, {3})},
                                     {"b", files::borrowed_array(values.data(), f64, {})},
                                     {"c", files::borrowed_array(values.data(), f32, {4, 6})},
                                     {"d", files::borrowed_array(values.data(), f16, {2, 16})},
                                     {"e", files::borrowed_array(values.data(), f32, {0})},
                                     {"f", files::borrowed_array(values.data(), f32, {4096})}};
  files::save_safetensors(file.path, arrays, {{"model", "test"}});

  const rt::MappedSafetensors mapped = rt::map_safetensors(file.path);
  CHECK(mapped.metadata == files::Metadata{{"format", "pt"}, {"model", "test"}});
  REQUIRE(mapped.tensors.size() == arrays.size());
  for (const auto& [name, array] : arrays) {
    const rt::MappedTensor& tensor = mapped.tensors.at(name);
    CHECK(tensor.dtype == array.dtype);
    CHECK(tensor.shape == array.shape);
    REQUIRE(tensor.bytes == array.bytes());
    CHECK(std::memcmp(tensor.data.get(), values.data(), tensor.bytes) == 0);
    CHECK(reinterpret_cast<uintptr_t>(tensor.data.get()) % std::gcd(tensor.bytes, 64) == 0);
  }
}

TEST_CASE("a mapped tensor outlasts a save over its file, and writes to it stay private") {
  const WeightsFile file;
  const std::vector<float> first = counting_from(0), second = counting_from(7);
  files::save_safetensors(file.path, {{"w", files::borrowed_array(first.data(), f32, {4096})}});
  const auto written = rt::map_safetensors(file.path).tensors.at("w").data;
  std::memset(written.get(), 0, 4096 * sizeof(float));
  const auto kept = rt::map_safetensors(file.path).tensors.at("w").data;

  files::save_safetensors(file.path, {{"w", files::borrowed_array(second.data(), f32, {2})}});
  CHECK(std::memcmp(kept.get(), first.data(), 4096 * sizeof(float)) == 0);
  CHECK(std::memcmp(rt::map_safetensors(file.path).tensors.at("w").data.get(), second.data(), 8) == 0);
}

TEST_CASE("a file that is missing or cut off is not mapped") {
  const WeightsFile file;
  CHECK_THROWS_WITH(rt::map_safetensors(file.path), mentions(file.path + "': No such file"));
  const std::vector<float> values = counting_from(0);
  files::save_safetensors(file.path, {{"w", files::borrowed_array(values.data(), f32, {4096})}});
  for (const size_t size : {16000, 20, 5, 0}) {
    std::filesystem::resize_file(file.path, size);
    CHECK_THROWS_WITH(rt::map_safetensors(file.path), mentions("it is cut off"));
  }
}

}  // namespace
}  // namespace tfc::test
