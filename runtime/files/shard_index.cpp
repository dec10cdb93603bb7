// The index of a checkpoint in several files, as Transformers writes it:
//
//   {"metadata": {"total_size": 28966928384}, "weight_map": {"lm_head.weight": "model-00006-of-00006.safetensors"}}

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "runtime/files/formats.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

constexpr size_t most_index_bytes = size_t{64} << 20;
constexpr int most_index_depth = 16;

/// Only the name is checked. A link in the folder may lead anywhere, as those in Hugging Face's cache do.
void check_shard_name(const std::string& shard) {
  if (shard.starts_with('/') || ("/" + shard + "/").find("/../") != std::string::npos)
    fail("the shard '{:.200}' is outside the folder of the index", shard);
  if (!shard.ends_with(".safetensors")) fail("the shard '{:.200}' is not a .safetensors file", shard);
}

}  // namespace

std::map<std::string, std::vector<std::string>> read_shard_index(const Input& file) {
  using Json = nlohmann::json;
  if (file.size() > most_index_bytes) fail("it is larger than the {} MiB that an index may be", most_index_bytes >> 20);
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > most_index_depth) fail("it nests more than {} deep", most_index_depth);
    return true;
  };
  const Json index = Json::parse(file.whole().view(), limit_depth, /*allow_exceptions=*/false);
  if (index.is_discarded()) fail("it is cut off, or is not JSON");
  const auto weight_map = index.find("weight_map");
  if (weight_map == index.end() || !weight_map->is_object()) fail("it has no weight_map from tensors to their shards");

  std::map<std::string, std::vector<std::string>> names_by_shard;
  for (const auto& [name, shard] : weight_map->items()) {
    if (!shard.is_string()) fail("the shard of '{:.200}' is not the name of a file", name);
    check_shard_name(shard.get<std::string>());
    names_by_shard[shard.get<std::string>()].push_back(name);
  }
  return names_by_shard;
}

}  // namespace tfc::files
