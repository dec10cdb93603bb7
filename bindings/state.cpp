#include "bindings/state.h"

#include <set>

#include "frontend/script/values/dict.h"
#include "frontend/script/values/operators.h"
#include "tfc/random.h"

namespace tfc::script {
namespace {

/// What a value holds, each under its path.
NamedValues members_of(const std::string& path, const Value& value) {
  NamedValues members;
  if (const Dict* dict = value.as<Dict>()) {
    for (const auto& [key, part] : dict->entries()) members.emplace_back(path + "." + key.str(), part);
  } else if (const Sequence* list = value.as<Sequence>()) {
    for (size_t i = 0; i < list->items().size(); ++i)
      if (list->items()[i].object()) members.emplace_back(fmt::format("{}.{}", path, i), list->items()[i]);
  } else if (value.type_name() == "module") {
    for (const std::string& name : attribute_names(value))
      members.emplace_back(path + "." + name, attribute_of(value, name));
  } else if (value.type_name() == "optimizer") {
    members.emplace_back(path, attribute_of(value, "state"));
  }
  return members;
}

}  // namespace

std::map<std::string, Variable> named_variables(NamedValues roots) {
  std::map<std::string, Variable> state;
  std::set<const Object*> seen;
  std::set<const void*> named;
  NamedValues found = std::move(roots);
  found.emplace_back("generator", generator_state());
  // The search is breadth-first, so that a variable keeps the shortest of its paths.
  for (size_t next = 0; next < found.size(); ++next) {
    const auto [path, value] = found[next];
    if (!value.object() || !seen.insert(value.object().get()).second) continue;
    if (value.type_name() == "variable" && named.insert(value.variable().identity()).second)
      state.try_emplace(path, value.variable());
    for (auto& member : members_of(path, value)) found.push_back(std::move(member));
  }
  return state;
}

}  // namespace tfc::script
