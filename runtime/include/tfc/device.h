#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tfc {

struct Device {
  enum class Kind : uint8_t { cpu, cuda, interp, sim };

  Kind kind = Kind::cpu;
  int index = 0;  ///< Which GPU.

  constexpr Device() = default;
  constexpr Device(Kind kind, int index = 0) : kind(kind), index(index) {}
  /// "cpu", "cuda", "cuda:N", "interp", "sim", or "auto" for a GPU where there is one. "cuda" is the first GPU, or
  /// under an MPI launcher this rank's own.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}

  std::string name() const;
  bool operator==(const Device&) const = default;
};

/// Where new tensors go: `TFC_DEVICE`, or else the CPU, until it is set.
Device default_device();
/// Fails, saying what is missing, if the device cannot be used.
void set_default_device(Device device);

/// Waits for the device, and raises the error of any check that failed on it meanwhile.
void synchronize(Device device = default_device());

/// Threads that CPU kernels use: `TFC_THREADS`, or else the process's CPU limit, until it is set.
int thread_count();
void set_thread_count(int count);

/// Totals for this process.
struct Counters {
  int64_t traces = 0;
  int64_t compiles = 0;  ///< Kernels built.
  int64_t launches = 0;
  int64_t system_allocations = 0;  ///< Requests that the memory pools passed on to the system.
  int64_t bytes_in_use = 0;
  int64_t peak_bytes = 0;  ///< The most `bytes_in_use` since `reset_peak_bytes()`.
  int64_t plans = 0;       ///< Plans made for new sizes or strides, or read from the disk cache.
};
Counters counters();
void reset_peak_bytes();

/// Gives the system the memory that the pools hold for later calls, on every device, and returns its bytes.
int64_t trim_memory();

}  // namespace tfc
