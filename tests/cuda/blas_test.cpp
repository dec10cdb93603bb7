// Large products go to a generated kernel where cuBLASLt cannot serve.

#include "tests/cuda/fixture.h"

namespace tfc::test {
namespace {

using stand_in::calls;

/// Large enough in f32 for the library to be the best candidate.
Tensor large_matrix() { return reshape(sin(arange(1 << 20, f32)), {1024, 1024}); }

TEST_CASE_METHOD(OnStandIn, "a cuBLASLt that cannot start is not tried again, and costs no memory") {
  const DeviceScope where_it_fails("cuda:1");
  const Tensor a = large_matrix();
  const int products = calls("cublasLtMatmul");
  // Those that bypass tfc's memory pool, as cuBLASLt's workspace does.
  const int64_t allocations_outside_pool = calls("cuMemAlloc_v2") - counters().system_allocations;
  matmul(a, a);
  const int starts = calls("cublasLtCreate");
  CHECK(starts > 0);

  const stand_in::Work before = stand_in::last_work();
  matmul(a, a);
  CHECK(stand_in::last_work() > before);
  CHECK(calls("cublasLtCreate") == starts);
  CHECK(calls("cublasLtMatmul") == products);
  CHECK(calls("cuMemAlloc_v2") - counters().system_allocations == allocations_outside_pool);
}

TEST_CASE_METHOD(OnStandIn, "cuBLASLt takes over once there is memory for its workspace") {
  const Tensor a = large_matrix();
  const int products = calls("cublasLtMatmul");
  setenv("STAND_IN_LARGEST_BLOCK", "10000000", 1);
  CHECK_NOTHROW(matmul(a, a));
  unsetenv("STAND_IN_LARGEST_BLOCK");
  CHECK(calls("cublasLtMatmul") == products);

  const HostStream lent;
  const StreamScope scope(lent);
  matmul(a, a);
  CHECK(calls("cublasLtMatmul") == products + 1);
  CHECK(stand_in::stream_of(stand_in::last_work()) == lent);
}

}  // namespace
}  // namespace tfc::test
