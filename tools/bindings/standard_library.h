#pragma once

// The standard library's names in scripts, one part for each family.

#include "frontend/script/binding.h"

namespace tfc::script {

void add_losses(Library& library);
void add_random(Library& library);
void add_sorting(Library& library);
void add_networks(Library& library);
void add_training(Library& library);
void add_jagged(Library& library);
void add_ragged(Library& library);

inline void add_standard_library(Library& library) {
  for (const auto add : {add_losses, add_random, add_sorting, add_networks, add_training, add_jagged, add_ragged})
    add(library);
}

}  // namespace tfc::script
