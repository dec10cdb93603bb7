// The CUDA back end. NVRTC compiles its output without a GPU. Where NVRTC is not installed, only the source is checked.

#include "compiler/backend/cuda/cuda_backend.h"
#include "tests/compiler/kernels.h"
#include "tests/support/catch.h"

namespace tfc::test {
namespace {

using ir::Atomic;
using ir::Op;
using ir::Order;
using ir::Value;

void check_compiles(const KernelBuilder& b, int architecture = 90) {
  const std::string source = cuda::emit_source(b.kernel);
  CHECK_THAT(source, mentions(cuda::entry_name) && !mentions("#include"));
  if (cuda::has_nvrtc()) CHECK(cuda::compile(source, architecture).image.starts_with("\177ELF"));
}

TEST_CASE("every op compiles for a GPU in every dtype") {
  for (DType dtype : all_dtypes) {
    CAPTURE(name_of(dtype));
    KernelBuilder b(64, 32);
    build_all_ops(b, dtype, [](Op) { return true; });
    check_compiles(b);
    if (dtype == f32) check_compiles(b, 75);
  }
}

TEST_CASE("a kernel that spills registers is known to be flawed") {
  if (!cuda::has_nvrtc()) return;
  // All values are loaded before the first is stored, and a group of 1024 threads leaves each 64 registers.
  const auto is_flawed = [](int values) {
    KernelBuilder b(1024, 32);
    const Value i = b.id(Op::thread_id), buffer = b.buffer(Column::zeros(f32, 1));
    ir::Values loaded;
    for (int k = 0; k < values; ++k) loaded.push_back(b.load(buffer, i, {ir::no_value, int64_t{1024} * k}));
    b.barrier();
    for (int k = 0; k < values; ++k) b.store(buffer, i, {loaded[k]}, {ir::no_value, int64_t{1024} * k + 1});
    return cuda::compile(cuda::emit_source(b.kernel), 90).is_flawed;
  };
  CHECK(!is_flawed(8));
  CHECK(is_flawed(100));
}

TEST_CASE("every access compiles for a GPU in every dtype and memory") {
  for (DType dtype : all_dtypes) {
    CAPTURE(name_of(dtype));
    KernelBuilder b(40, 32);
    const Value i = b.id(Op::thread_id), mask = b.with(Op::lt, i, 7), global = b.buffer(Column::zeros(dtype, 1));
    const Value x = b.shuffle(b.load(global, i), b.id(Op::lane_id));
    const Value addressed =
        b.add({Op::buffer_at, ir::Type::buffer(dtype), {b.load(b.buffer(Column::zeros(i64, 1)), i)}});
    for (Value buffer : {addressed, b.scratch(Op::group_buffer, dtype, 64), b.scratch(Op::local_buffer, dtype, 64)}) {
      b.store(buffer, i, {b.load(buffer, i, {mask, 1, Order::acquire})}, {mask, 2, Order::release});
      b.store(buffer, i, {b.load(buffer, i, {mask, 1, Order::relaxed})}, {mask, 2, Order::relaxed});
      for (int bytes : {4, 8, 16}) {
        const int count = bytes / size_of(dtype);
        if (count > 1) b.store(buffer, i, b.load_wide(buffer, i, count, {mask, bytes}), {});
      }
      for (int code = 0; code <= static_cast<int>(Atomic::compare_exchange); ++code) {
        const auto what = static_cast<Atomic>(code);
        if (what == Atomic::exchange || what == Atomic::compare_exchange || info(op_of(what)).takes(dtype))
          b.store(global, i, b.atomic(what, buffer, i, x, x, {mask, 0, Order::acquire_release}));
      }
      b.add({Op::prefetch, ir::Type::nothing(), {buffer, i, mask}, {0, 0, 1, 256}});
    }
    b.barrier(Op::subgroup_barrier);
    const Value wide = b.cast(i, i64);
    b.add({Op::fail, ir::Type::nothing(), {b.buffer(Column::zeros(i32, 8)), wide, mask, i, wide, wide}});
    check_compiles(b);
  }
}

TEST_CASE("matching lanes compiles for whole and partial subgroups") {
  for (const int threads : {7, 40, 64}) {
    KernelBuilder b(threads, 32);
    const Value buffer = b.buffer(Column::zeros(u32, threads)), i = b.id(Op::thread_id);
    b.store(buffer, i, b.add({Op::match, {u32}, {b.load(buffer, i)}, {32}}));
    check_compiles(b);
  }
}

TEST_CASE("random kernels compile for a GPU") {
  for (int seed = 0; seed < 4; ++seed) {
    KernelBuilder b(seed % 2 ? 64 : 40, 32);
    build_random_kernel(b, 2, seed);
    check_compiles(b);
  }
}

TEST_CASE("a GPU's root uses the fast instruction only where that changes no value") {
  const auto source_of = [](Op outer, Op inner, double constant) {
    KernelBuilder b(32, 32);
    const Value buffer = b.buffer(Column::zeros(f32, 32)), i = b.id(Op::thread_id), x = b.load(buffer, i);
    const Value operand = b.apply(inner, ir::head<Value>({x, b.real(f32, constant)}, info(inner).operands));
    b.store(buffer, i, b.apply(outer, operand));
    check_compiles(b);
    return cuda::emit_source(b.kernel);
  };
  // The fast instruction flushes subnormal operands to zero. x + 1e-5 is never subnormal, but x + 1e-38 may be.
  CHECK_THAT(source_of(Op::rsqrt, Op::add, 1e-5), mentions("rsqrt.approx.ftz"));
  CHECK_THAT(source_of(Op::rsqrt, Op::add, 1e-38), mentions("rsqrtf("));
  CHECK_THAT(source_of(Op::sqrt, Op::log, 0), mentions("sqrtf("));
}

TEST_CASE("buffers get __restrict__ only in a kernel that promises that they do not alias") {
  KernelBuilder b(32, 32);
  const Value i = b.id(Op::thread_id), x = b.load(b.buffer(Column::zeros(f32, 32)), i);
  b.store(b.buffer(Column::zeros(f32, 32)), i, b.apply(Op::sinpi, x));
  CHECK_THAT(cuda::emit_source(b.kernel), !mentions("__restrict__"));
  b.kernel.is_disjoint = true;
  CHECK_THAT(cuda::emit_source(b.kernel), mentions("__restrict__"));
}

TEST_CASE("a kernel's name stays out of its source") {
  KernelBuilder b(32, 32);
  b.kernel.name = "*/ my kernel";
  CHECK_THAT(cuda::emit_source(b.kernel), !mentions("my kernel"));
}

}  // namespace
}  // namespace tfc::test
