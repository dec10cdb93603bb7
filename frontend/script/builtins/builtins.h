#pragma once

// What the script language has of Python's own functions and methods. Tensor functions are in bindings/.

#include "frontend/script/binding/binding.h"

namespace tfc::script {

void add_python(Library& library);

/// `sorted`, which `list.sort` shares.
Values sorted_items(const Values& items, const Value& key, bool reverse);

}  // namespace tfc::script
