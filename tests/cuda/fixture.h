#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "tests/cuda/stand_in/record.h"
#include "tests/support/cuda_host.h"
#include "tests/support/test.h"

namespace tfc::test {

/// Runs a test on the stand-in's first GPU, and fails it if any call broke a rule of CUDA's.
class OnStandIn {
 public:
  OnStandIn() {
    setenv("CUDA_HOME", TFC_STAND_IN_TOOLKIT, 1);
    setenv("STAND_IN_DRIVER", "12000", 1);
    // The stand-in's images must stay out of the user's cache.
    setenv("TFC_CACHE_MB", "0", 1);
    set_default_device("cuda");
  }
  ~OnStandIn() { CHECK(stand_in::take_violations() == std::vector<std::string>()); }
};

/// Launches a kernel on the default device.
inline stand_in::Work launch_one() {
  const Tensor ignored = sin(array({1.0, 2.0}));
  return stand_in::last_work();
}

}  // namespace tfc::test
