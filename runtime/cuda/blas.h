#pragma once

#include <array>
#include <map>
#include <memory>

#include "runtime/cuda/api.h"
#include "runtime/driver.h"

namespace tfc::rt {

/// Matrix products by cuBLASLt, in the current context. The caller locks.
class Blas {
 public:
  /// Whether the library is installed. The first call opens it.
  static bool available();

  explicit Blas(cu::Stream stream);
  void set_stream(cu::Stream stream) { stream_ = stream; }
  ~Blas();

  /// False if the library has no algorithm for it.
  bool multiply(const MatrixProduct& product);

 private:
  struct Recipe;
  /// All of a product but its addresses, of which only the alignment counts.
  using Key = std::array<int64_t, 15>;

  std::unique_ptr<Recipe> prepare(const MatrixProduct& product) const;

  cu::Stream stream_;
  void* handle_ = nullptr;
  void* workspace_ = nullptr;
  std::map<Key, std::unique_ptr<Recipe>> recipes_;
};

}  // namespace tfc::rt
