// Times CUB on the scan, sort and histogram workloads, in the line format of peers.py.
//   nvcc -O3 -arch=native peers_cub.cu -o peers_cub && ./peers_cub
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cub/cub.cuh>
#include <random>
#include <vector>

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

template <class T>
T* upload(const std::vector<T>& host) {
  T* device;
  check(cudaMalloc(&device, host.size() * sizeof(T)));
  check(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <class Call>
void measure(const char* workload, Call call) {
  size_t bytes = 0;
  void* scratch = nullptr;
  check(call(scratch, bytes));
  check(cudaMalloc(&scratch, bytes));
  std::vector<double> us;
  for (int round = 0; round < 11; ++round) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 20; ++i) check(call(scratch, bytes));
    check(cudaDeviceSynchronize());
    us.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / 20);
  }
  std::sort(us.begin(), us.end());
  std::printf("{\"workload\": \"%s\", \"peer\": \"cub\", \"us\": %.1f}\n", workload, us[5]);
  check(cudaFree(scratch));
}

int main() {
  const int n = 1 << 26;
  std::mt19937 rng(0);
  std::normal_distribution<float> normal;
  std::vector<float> floats(n);
  std::vector<int> ints(n);
  for (auto& x : floats) x = normal(rng);
  for (auto& x : ints) x = rng() % 16;
  float *keys = upload(floats), *keys_out = upload(floats);
  int *values = upload(ints), *values_out = upload(ints);
  measure("scan", [&](void* s, size_t& b) { return cub::DeviceScan::InclusiveSum(s, b, values, values_out, n); });
  measure("sort_keys", [&](void* s, size_t& b) { return cub::DeviceRadixSort::SortKeys(s, b, keys, keys_out, n); });
  measure("sort_pairs", [&](void* s, size_t& b) {
    return cub::DeviceRadixSort::SortPairs(s, b, keys, keys_out, values, values_out, n);
  });

  // As in ../workloads/everyday.cpp: sigmoids of normal numbers, in 256 bins of width 1 / 255.
  const int sample_count = 16 * 3000017 + 1, bins = 256;
  std::vector<float> sigmoids(sample_count);
  for (auto& x : sigmoids) x = 1 / (1 + std::exp(-normal(rng)));
  const float* samples = upload(sigmoids);
  int* counts = upload(std::vector<int>(bins));
  measure("histogram", [&](void* s, size_t& b) {
    return cub::DeviceHistogram::HistogramEven(s, b, samples, counts, bins + 1, 0.0f, bins / 255.0f, sample_count);
  });
}
