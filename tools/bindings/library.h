#pragma once

// The names that scripts get beyond the DSL, one part for each file of this folder.

#include "frontend/script/binding.h"

namespace tfc::script {

/// The core library and all parts below.
const Library& full_library();

void add_display(Library& library);

}  // namespace tfc::script
