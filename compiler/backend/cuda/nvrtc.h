#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/backend/cuda/cuda_backend.h"

namespace tfc::cuda {

/// One installed copy of NVIDIA's run-time compiler. Many threads may use it at once.
class Nvrtc {
 public:
  /// `path` is as for `dlopen`. Fails if there is no such library, or it is no NVRTC that tfc can call.
  explicit Nvrtc(const std::string& path);
  ~Nvrtc();

  /// 12040 for 12.4, as the driver counts too.
  int version() const { return version_; }
  /// Those that it compiles for, in ascending order. 90 stands for sm_90.
  const std::vector<int>& architectures() const { return architectures_; }
  bool knows(int architecture) const;

  Code compile(const std::string& source, int architecture, CodeFormat image) const;

 private:
  struct Api;

  std::unique_ptr<const Api> api_;
  int version_ = 0;
  std::vector<int> architectures_;
};

/// "12.4" for 12040.
std::string version_text(int version);

}  // namespace tfc::cuda
