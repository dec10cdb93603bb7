// `tfc run`, `tfc cache` and `tfc devices`, and the report of an error.

#include <algorithm>

#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/cache.h"
#include "frontend/script/binding/binding.h"
#include "frontend/script/session.h"
#include "frontend/script/syntax/source.h"
#include "runtime/cuda/cuda_driver.h"
#include "runtime/distributed/world.h"
#include "tfc/diagnose.h"
#include "tools/cli/commands.h"

namespace tfc::cli {
namespace {

/// How kernels are compiled for a GPU, or what is needed before they can be.
std::string toolchain_status(const rt::GpuProperties& gpu) {
  try {
    return cuda::Toolchain(gpu.architecture, rt::cuda_driver_version()).description();
  } catch (const Error& error) {
    return fmt::format("not usable: {}", error.message());
  }
}

}  // namespace

void run_script(const RunOptions& options) {
  script::Session session(script::standard_library(), options.arguments);
  std::optional<Profile> profile;
  if (options.profile) profile.emplace(Location());
  try {
    session.run(options.code ? script::add_source("<code>", *options.code) : script::read_source(options.file));
    synchronize();
  } catch (...) {
    rt::world::share_exception();
  }

  const bool reports = !rt::world::is_connected() || rt::world::rank() == 0;
  if (profile && reports) fmt::print(stderr, "{}", profile->report());
  if (!options.trace_file.empty()) profile->save_trace(options.trace_file, {});
}

void show_cache() {
  const compiler::CacheStatus cache = compiler::cache_status();
  fmt::print("{}: {} entries, {:.1f} of {} MB\n", cache.folder, cache.entries,
             static_cast<double>(cache.bytes) / (1 << 20), cache.most_bytes >> 20);
  if (!cache.problem.empty()) fmt::print("It is not in use: {}\n", cache.problem);
}

void list_devices() {
  fmt::print("cpu     {} thread{}\n", thread_count(), thread_count() == 1 ? "" : "s");
  try {
    // With no GPU, asking for the first one says what is missing.
    for (int i = 0; i < std::max(rt::gpu_count(), 1); ++i) {
      const rt::GpuProperties gpu = rt::gpu_properties(i);
      fmt::print("cuda:{}  {}, sm_{}, {} multiprocessors, {} GiB; {}\n", i, gpu.name, gpu.architecture, gpu.processors,
                 gpu.memory >> 30, toolchain_status(gpu));
    }
  } catch (const Error& error) {
    fmt::print("cuda    none: {}\n", error.message());
  }
  fmt::print("interp  the reference interpreter\nsim     the GPU's code, simulated and checked on the host\n");
}

void report_exception() {
  std::string message;
  try {
    throw;
  } catch (const Error& error) {
    message = script::show_error(error);
  } catch (const std::bad_alloc&) {
    message = "error: out of memory";
  } catch (const std::exception& error) {
    message = std::string("error: ") + error.what();
  }
  std::fflush(stdout);
  std::fputs((message + "\n").c_str(), stderr);
}

}  // namespace tfc::cli
