#include "tfc/script.h"

#include <mutex>

#include "frontend/script/binding/binding.h"
#include "frontend/script/session.h"
#include "frontend/script/syntax/source.h"
#include "frontend/script/values/nest.h"

namespace tfc {

struct Script::State {
  explicit State(const std::vector<std::string>& arguments) : session(script::standard_library(), arguments) {}

  std::mutex mutex;
  script::Session session;
};

Script::Script(const std::string& path, const std::vector<std::string>& arguments, Location where)
    : state_(std::make_shared<State>(arguments)) {
  const CallSite at(where);
  state_->session.load(path);
}

Tensors Script::call(const std::string& function, const Tensors& arguments, Location where) const {
  const CallSite at(where);
  const std::lock_guard lock(state_->mutex);
  return script::flatten(state_->session.get(function)(script::values_of(arguments)), script::all_leaves);
}

Tensor Script::tensor(const std::string& name, Location where) const {
  const CallSite at(where);
  const std::lock_guard lock(state_->mutex);
  return state_->session.get(name).tensor();
}

Variable Script::variable(const std::string& name, Location where) const {
  const CallSite at(where);
  const std::lock_guard lock(state_->mutex);
  return state_->session.get(name).variable();
}

}  // namespace tfc
