#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>

#include "runtime/cuda/api.h"
#include "runtime/device/driver.h"

namespace tfc::rt {

/// Matrix products by cuBLASLt, in the current context. The caller locks.
class Blas {
 public:
  /// Starts the first copy of the library that suits the driver and this GPU, if there is one. `driver_version` is
  /// 12040 for CUDA 12.4.
  explicit Blas(int driver_version);
  ~Blas();

  bool has_started() const { return api_ != nullptr; }
  /// False if the library has not started, has no algorithm for the product, or has no memory to work in.
  bool multiply(const MatrixProduct& product, cu::Stream stream);

 private:
  struct Api;
  struct Recipe;
  /// All of a product but its addresses, of which only the alignment counts.
  using Key = std::array<int64_t, 15>;

  std::unique_ptr<Recipe> prepare(const MatrixProduct& product) const;
  bool reserve_workspace();

  std::unique_ptr<const Api> api_;
  void* handle_ = nullptr;
  void* workspace_ = nullptr;
  std::map<Key, std::unique_ptr<Recipe>> recipes_;
};

}  // namespace tfc::rt
