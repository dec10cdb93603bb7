#pragma once

// The names that scripts get beyond the DSL: `help`, `progress`, `plot` and the standard library.

#include "frontend/script/binding.h"

namespace tfc::script {

/// The core library and all parts below.
const Library& full_library();

void add_display(Library& library);
void add_losses(Library& library);
void add_random(Library& library);
void add_sorting(Library& library);
void add_networks(Library& library);
void add_convolutions(Library& library);
void add_training(Library& library);
void add_jagged(Library& library);
void add_ragged(Library& library);

}  // namespace tfc::script
