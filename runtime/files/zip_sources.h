#pragma once

// tfc's files and arrays as libzip's sources, so that an archive is never in memory as a whole.

#include <zip.h>

#include <exception>
#include <memory>

#include "runtime/files/input.h"
#include "runtime/files/output.h"
#include "runtime/memory/array.h"

namespace tfc::files {

using ZipSource = std::unique_ptr<zip_source_t, void (*)(zip_source_t*)>;

// libzip is C, so a source that fails leaves its exception in `failure`. The arguments must outlive the source.

ZipSource zip_source_reading(const Input& archive, std::exception_ptr& failure);
ZipSource zip_source_writing(Output& archive, std::exception_ptr& failure);
/// The bytes of the array's .npy file.
ZipSource zip_source_of_array(const rt::Array& array, std::exception_ptr& failure);

}  // namespace tfc::files
