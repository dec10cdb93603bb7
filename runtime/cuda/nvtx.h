#pragma once

// Named ranges on the timeline of a tool such as Nsight Systems. With no tool attached, these do nothing.

#include <string>
#include <vector>

namespace tfc::rt::nvtx {

bool is_attached();
void push(const std::string& name);
void pop();

/// Ranges, each inside the one before, that end with this object.
class Ranges {
 public:
  explicit Ranges(const std::vector<std::string>& names) : count_(names.size()) {
    for (const std::string& name : names) push(name);
  }
  ~Ranges() {
    for (size_t i = 0; i < count_; ++i) pop();
  }
  Ranges(const Ranges&) = delete;
  Ranges& operator=(const Ranges&) = delete;

 private:
  size_t count_;
};

}  // namespace tfc::rt::nvtx
