#pragma once

// This folder has Python's own functions and methods, as far as scripts have them. Tensor functions are in bindings/.
// It is a part of the script language, and may use what frontend/script/session.h says.

#include "frontend/script/binding/binding.h"

namespace tfc::script {

void add_python(Library& library);

/// `sorted`, which `list.sort` shares.
Values sorted_items(const Values& items, const Value& key, bool reverse);

}  // namespace tfc::script
