#include "runtime/cuda/blas.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <string>
#include <vector>

#include "runtime/cuda/library_search.h"
#include "runtime/cuda/thread_state.h"
#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

constexpr size_t workspace_bytes = size_t{32} << 20;
constexpr size_t most_recipes = 4096;

// From cublasLt.h, cublas_api.h and library_types.h.
constexpr int real_f32 = 0, real_f64 = 1, real_f16 = 2, real_bf16 = 14;
constexpr int compute_f32 = 68, compute_f64 = 70, compute_tf32 = 77;
constexpr int operation_transpose_a = 3, operation_transpose_b = 4;
constexpr int layout_batch_count = 5, layout_batch_stride = 6;
constexpr int prefer_workspace = 1, prefer_reductions = 3, prefer_alignment_of_a = 5;
constexpr uint32_t reduce_in_compute_type = 2;
constexpr int architecture_mismatch = 8, not_supported = 15;

struct Heuristic {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

using SetAttribute = int (*)(void* object, int attribute, const void* value, size_t bytes);
using Destroy = int (*)(void* object);
using Object = std::unique_ptr<void, Destroy>;

void check(int status) {
  if (status != 0) fail("cuBLASLt failed with status {}", status);
}

template <class T>
void set(SetAttribute setter, const Object& object, int attribute, T value) {
  check(setter(object.get(), attribute, &value, sizeof value));
}

/// The largest power of two, up to 256, that divides the address of every matrix of a batch.
uint32_t alignment_of(const void* data, int64_t batch_stride, DType dtype) {
  return 1u << std::countr_zero(reinterpret_cast<uint64_t>(data) | batch_stride * size_of(dtype) | 256);
}

/// The library's name for a float type.
int library_type_of(DType dtype) {
  switch (dtype) {
    case f16: return real_f16;
    case f32: return real_f32;
    case f64: return real_f64;
    default: return real_bf16;
  }
}

int compute_type_of(const MatrixProduct& product) {
  if (product.dtype == f64) return compute_f64;
  return product.dtype == f32 && product.allow_tf32 ? compute_tf32 : compute_f32;
}

/// The transpose of a row-major matrix, as the column-major library sees it.
struct Operand {
  bool transposed;
  int64_t rows, columns, leading, batch_stride;

  Operand(const MatrixProduct::Matrix& matrix, int64_t height, int64_t width)
      : transposed(matrix.column_stride != 1 || (height > 1 && matrix.row_stride < width)),
        rows(transposed ? height : width),
        columns(transposed ? width : height),
        leading(columns == 1 ? rows : (transposed ? matrix.column_stride : matrix.row_stride)),
        batch_stride(matrix.batch_stride) {
    // Neither axis is contiguous, so `fits` must refuse it.
    if (transposed && height > 1 && matrix.row_stride != 1) leading = 0;
  }

  bool fits() const { return leading >= rows && std::max(leading, columns) <= INT_MAX && batch_stride >= 0; }
};

}  // namespace

struct Blas::Api {
  SharedLibrary library;

  size_t (*cuda_version)() = library["cublasLtGetCudartVersion"];
  int (*create)(void** handle) = library["cublasLtCreate"];
  int (*create_operation)(void**, int compute, int scale_type) = library["cublasLtMatmulDescCreate"];
  int (*create_layout)(void**, int type, uint64_t rows, uint64_t columns,
                       int64_t leading) = library["cublasLtMatrixLayoutCreate"];
  int (*create_preference)(void**) = library["cublasLtMatmulPreferenceCreate"];
  SetAttribute set_operation = library["cublasLtMatmulDescSetAttribute"];
  SetAttribute set_layout = library["cublasLtMatrixLayoutSetAttribute"];
  SetAttribute set_preference = library["cublasLtMatmulPreferenceSetAttribute"];
  Destroy destroy_operation = library["cublasLtMatmulDescDestroy"];
  Destroy destroy_layout = library["cublasLtMatrixLayoutDestroy"];
  Destroy destroy_preference = library["cublasLtMatmulPreferenceDestroy"];
  int (*choose)(void* handle, void* operation, void* a, void* b, void* c, void* d, void* preference, int wanted,
                Heuristic*, int* found) = library["cublasLtMatmulAlgoGetHeuristic"];
  int (*multiply)(void* handle, void* operation, const void* alpha, const void* a, void* a_layout, const void* b,
                  void* b_layout, const void* beta, const void* c, void* c_layout, void* d, void* d_layout,
                  const void* algorithm, void* workspace, size_t workspace_bytes,
                  cu::Stream) = library["cublasLtMatmul"];
};

/// The library's descriptors and chosen algorithm for one Key.
struct Blas::Recipe {
  Object operation{nullptr, nullptr};
  std::vector<Object> layouts;
  Heuristic choice{};
};

Blas::Blas(int driver_version) {
  const RelaxedCaptureScope relaxed;
  for (const std::string& path : find_cuda_libraries({"libcublasLt.so.13", "libcublasLt.so.12", "libcublasLt.so"})) {
    std::unique_ptr<const Api> candidate(new Api{SharedLibrary(path)});
    if (!candidate->library.usable()) continue;
    // A driver runs the libraries of its own major version of CUDA, and of earlier ones.
    if (static_cast<int>(candidate->cuda_version() / 1000) > driver_version / 1000) continue;
    if (candidate->create(&handle_) != 0) continue;
    api_ = std::move(candidate);
    return;
  }
}

Blas::~Blas() = default;

// The library is column-major, so it is asked for the transpose of c, which is b's transpose times a's.
std::unique_ptr<Blas::Recipe> Blas::prepare(const MatrixProduct& p) const {
  const Operand operands[] = {{p.b, p.k, p.n}, {p.a, p.m, p.k}, {{p.c, p.m * p.n, p.n, 1}, p.m, p.n}};
  if (!std::ranges::all_of(operands, &Operand::fits) || p.batch > INT_MAX) return nullptr;
  const int type = library_type_of(p.dtype);
  const int compute = compute_type_of(p);

  auto recipe = std::make_unique<Recipe>();
  void* created = nullptr;
  check(api_->create_operation(&created, compute, p.dtype == f64 ? real_f64 : real_f32));
  recipe->operation = Object(created, api_->destroy_operation);
  set<int32_t>(api_->set_operation, recipe->operation, operation_transpose_a, operands[0].transposed);
  set<int32_t>(api_->set_operation, recipe->operation, operation_transpose_b, operands[1].transposed);
  for (const Operand& operand : operands) {
    check(api_->create_layout(&created, type, operand.rows, operand.columns, operand.leading));
    const Object& layout = recipe->layouts.emplace_back(created, api_->destroy_layout);
    set<int32_t>(api_->set_layout, layout, layout_batch_count, static_cast<int32_t>(p.batch));
    set<int64_t>(api_->set_layout, layout, layout_batch_stride, operand.batch_stride);
  }

  check(api_->create_preference(&created));
  const Object preference(created, api_->destroy_preference);
  set<uint64_t>(api_->set_preference, preference, prefer_workspace, workspace_bytes);
  // The other ways to split a sum round its parts to the result's type.
  set<uint32_t>(api_->set_preference, preference, prefer_reductions, reduce_in_compute_type);
  const void* addresses[] = {p.b.data, p.a.data, p.c, p.c};
  for (int i = 0; i < 4; ++i)
    set<uint32_t>(api_->set_preference, preference, prefer_alignment_of_a + i,
                  alignment_of(addresses[i], p.batch > 1 ? operands[std::min(i, 2)].batch_stride : 0, p.dtype));

  int found = 0;
  const auto& layouts = recipe->layouts;
  const int status = api_->choose(handle_, recipe->operation.get(), layouts[0].get(), layouts[1].get(),
                                  layouts[2].get(), layouts[2].get(), preference.get(), 1, &recipe->choice, &found);
  return status == 0 && found > 0 && recipe->choice.status == 0 ? std::move(recipe) : nullptr;
}

bool Blas::reserve_workspace() {
  if (workspace_) return true;
  void* block = nullptr;
  const cu::Status status = cu::api().allocate(&block, workspace_bytes);
  if (status == cu::out_of_memory) return false;
  cu::check(status, "allocate cuBLASLt's workspace");
  workspace_ = block;
  return true;
}

bool Blas::multiply(const MatrixProduct& p, cu::Stream stream) {
  if (!has_started() || !is_float(p.dtype) || std::min({p.batch, p.m, p.n, p.k}) <= 0) return false;
  // The library loads its kernels when they are first used.
  const RelaxedCaptureScope relaxed;
  const Key key{static_cast<int64_t>(p.dtype),
                p.allow_tf32,
                p.batch,
                p.m,
                p.n,
                p.k,
                p.a.batch_stride,
                p.a.row_stride,
                p.a.column_stride,
                alignment_of(p.a.data, 0, p.dtype),
                p.b.batch_stride,
                p.b.row_stride,
                p.b.column_stride,
                alignment_of(p.b.data, 0, p.dtype),
                alignment_of(p.c, 0, p.dtype)};
  auto known = recipes_.find(key);
  if (known == recipes_.end()) {
    if (recipes_.size() >= most_recipes) recipes_.clear();
    known = recipes_.emplace(key, prepare(p)).first;
  }
  const Recipe* recipe = known->second.get();
  if (!recipe || !reserve_workspace()) return false;

  static constexpr float one_f32 = 1;
  static constexpr double one_f64 = 1, zero = 0;
  const void* one = p.dtype == f64 ? static_cast<const void*>(&one_f64) : &one_f32;
  const auto& layouts = recipe->layouts;
  const int status = api_->multiply(handle_, recipe->operation.get(), one, p.b.data, layouts[0].get(), p.a.data,
                                    layouts[1].get(), &zero, p.c, layouts[2].get(), p.c, layouts[2].get(),
                                    recipe->choice.algorithm, workspace_, workspace_bytes, stream);
  if (status == not_supported || status == architecture_mismatch) return false;
  check(status);
  return true;
}

}  // namespace tfc::rt
