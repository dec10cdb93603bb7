#pragma once

#include <map>

#include "frontend/script/values/value.h"

namespace tfc::script {

using NamedValues = std::vector<std::pair<std::string, Value>>;

/// The names that compiled objects give to the variables which these values hold, and to the random generator. Each is
/// the variable's shortest path, such as "layers.0.weight". An optimizer's come from its `state`.
std::map<std::string, Variable> named_variables(NamedValues roots);

}  // namespace tfc::script
