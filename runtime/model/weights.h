#pragma once

#include "runtime/memory/array.h"
#include "runtime/model/image.h"

namespace tfc::rt {

/// The host's array for each record, from a .safetensors file. Pages are read when they are first used. Each array may
/// be written, which leaves the file as it is. Fails, naming the file, unless it has each key with the right dtype and
/// shape.
std::vector<Array> map_weights(const std::string& path, const std::vector<Manifest::Stored>& records);

}  // namespace tfc::rt
