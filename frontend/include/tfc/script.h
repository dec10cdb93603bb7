#pragma once

#include "tfc/variable.h"

namespace tfc {

/// A script that has run, whose functions and values C++ can use. Calls from several threads take turns.
class Script {
 public:
  /// `arguments` become the script's `args`. As for an import, its `__name__` is not "__main__".
  explicit Script(const std::string& path, const std::vector<std::string>& arguments = {},
                  Location where = Location::current());

  /// Gives the tensors and numbers of the function's result, in order. It may be called inside `jit` too.
  Tensors call(const std::string& function, const Tensors& arguments = {}, Location where = Location::current()) const;

  /// The value of a tensor, variable or number of this name.
  Tensor tensor(const std::string& name, Location where = Location::current()) const;
  Variable variable(const std::string& name, Location where = Location::current()) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tfc
