#pragma once

// tools/bench/ measures tfc's speed, and may use all of tfc. main.cpp times the programs in workloads/, and peers/ has
// the same ones for other systems.
//
// A workload is a plain program at the sizes of peers/peers.py, with a reference that the host computes.

#include <functional>
#include <memory>

#include "tfc/dsl.h"

namespace tfc::bench {

struct Workload {
  /// The least traffic that the job needs, where memory bounds it.
  std::optional<int64_t> bytes;
  std::function<void()> call;
  /// Throws unless the results are right for the number of calls so far.
  std::function<void(int64_t calls)> verify;
};

struct Entry {
  std::string name;
  Workload (*make)();
};

std::vector<Entry>& all_workloads();

/// A global one adds its file's workloads to the list.
struct Registration {
  Registration(std::initializer_list<Entry> entries) { all_workloads().insert(all_workloads().end(), entries); }
};

/// The workload that calls `jit(f)(args...)`, and hands the latest result to `verify`.
template <class F, class Verify, class... Args>
Workload pure(std::optional<int64_t> bytes, F f, Verify verify, Args... args) {
  const auto compiled = jit(f);
  const auto result = std::make_shared<decltype(compiled(args...))>();
  return {bytes, [=] { *result = compiled(args...); }, [=](int64_t) { verify(*result); }};
}

int64_t size(int64_t on_gpu, int64_t on_cpu);
/// Standard normal f32, different at each call and the same in each run.
Tensor normal(const Shape& shape);
int64_t bytes_of(const Tensor& x);
std::vector<float> floats(const Tensor& x);

void expect(bool holds, const char* what);
/// The error may be `tolerance` times 1 + |want|.
void expect_close(double got, double want, double tolerance, const char* what);
/// Integers must be equal. Each float may be off by 1e-4 of itself and by `cancellation`, which is the rounding error
/// of the terms that cancel in an element near 0.
void expect_same_elements(const Tensor& got, const Tensor& want, double cancellation);

}  // namespace tfc::bench
