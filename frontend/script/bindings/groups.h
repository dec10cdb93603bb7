#pragma once

// The parts of the core library, one for each file of this folder.

#include "frontend/script/binding.h"

namespace tfc::script {

void add_python(Library& library);
void add_testing(Library& library);
void add_system(Library& library);
void add_files(Library& library);
void add_creation(Library& library);
void add_elementwise(Library& library);
void add_views(Library& library);
void add_indexing(Library& library);
void add_reductions(Library& library);
void add_transforms(Library& library);
void add_control_flow(Library& library);
void add_kernels(Library& library);

/// `sorted`, which `list.sort` shares.
Values sorted_items(const Values& items, const Value& key, bool reverse);

}  // namespace tfc::script
