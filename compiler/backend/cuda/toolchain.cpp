// Chooses among the installed copies of NVRTC. Each knows a range of architectures, and NVIDIA's rules say what runs:
//
// - A cubin runs on later revisions of its own major architecture, under a driver of the same or a later major version
//   of CUDA. So sm_100 from NVRTC 12.8 runs on sm_103 under a driver for 12.0.
// - PTX runs on any later architecture, but the driver translates it, and so must be no older than the NVRTC.

#include <algorithm>
#include <deque>
#include <mutex>

#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/backend/cuda/nvrtc.h"
#include "runtime/cuda/library_search.h"
#include "runtime/support/fail.h"
#include "tfc/function_ref.h"

namespace tfc::cuda {
namespace {

/// Kernels use the scoped loads, stores and fences that came with Volta.
constexpr int oldest_architecture = 70;

/// The copies of NVRTC on this machine. Each is large, so it is opened only when those before it do not serve.
class InstalledNvrtcs {
 public:
  const Nvrtc* find(FunctionRef<bool(const Nvrtc&)> serves) {
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < opened_.size() || open_next(); ++i)
      if (serves(opened_[i])) return &opened_[i];
    return nullptr;
  }

  /// What is there, for a message after `find` has found nothing.
  std::string summary() {
    const std::lock_guard lock(mutex_);
    if (opened_.empty()) return first_problem_;
    std::string text;
    for (const Nvrtc& nvrtc : opened_) {
      const std::string entry = fmt::format("{} for sm_{} to sm_{}", version_text(nvrtc.version()),
                                            nvrtc.architectures().front(), nvrtc.architectures().back());
      if (text.find(entry) == std::string::npos) text += (text.empty() ? "found " : ", and ") + entry;
    }
    return text;
  }

 private:
  bool open_next() {
    while (tried_ < paths_.size()) {
      try {
        opened_.emplace_back(paths_[tried_++]);
        return true;
      } catch (const Error& error) {
        if (first_problem_.empty()) first_problem_ = error.message();
      }
    }
    return false;
  }

  std::mutex mutex_;
  std::vector<std::string> paths_ = rt::find_cuda_libraries({"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"});
  size_t tried_ = 0;
  std::deque<Nvrtc> opened_;
  std::string first_problem_;
};

InstalledNvrtcs& installed() {
  static auto& all = *new InstalledNvrtcs;
  return all;
}

void check_not_too_old(int architecture) {
  if (architecture < oldest_architecture)
    fail("tfc needs a GPU of sm_{} (Volta) or later, but got sm_{}", oldest_architecture, architecture);
}

/// `wanted` completes "needs NVRTC ...".
[[noreturn]] void fail_for_lack_of_nvrtc(const std::string& wanted) {
  fail(
      "compiling for a GPU needs NVRTC {}: install NVIDIA's toolkit or its nvidia-cuda-nvrtc wheel, or set CUDA_HOME "
      "({})",
      wanted, installed().summary());
}

/// The GPU's own architecture if NVRTC knows it, and else the first of its major version, as sm_100 for sm_103. No
/// revision in between will do, since some are Tegra's, whose cubins run nowhere else.
int cubin_architecture(const Nvrtc& nvrtc, int gpu) { return nvrtc.knows(gpu) ? gpu : gpu / 10 * 10; }

/// The latest architecture that NVRTC knows and that is no later than the GPU's, or 0.
int ptx_architecture(const Nvrtc& nvrtc, int gpu) {
  const auto later = std::ranges::upper_bound(nvrtc.architectures(), gpu);
  return later == nvrtc.architectures().begin() ? 0 : *(later - 1);
}

}  // namespace

bool has_nvrtc() {
  return installed().find([](const Nvrtc&) { return true; }) != nullptr;
}

Code compile(const std::string& source, int architecture, CodeFormat image) {
  check_not_too_old(architecture);
  const Nvrtc* nvrtc = installed().find([&](const Nvrtc& candidate) { return candidate.knows(architecture); });
  if (!nvrtc) fail_for_lack_of_nvrtc(fmt::format("12 or later that knows sm_{}", architecture));
  return nvrtc->compile(source, architecture, image);
}

Toolchain::Toolchain(int gpu_architecture, int driver_version) {
  check_not_too_old(gpu_architecture);
  nvrtc_ = installed().find([&](const Nvrtc& nvrtc) {
    return nvrtc.version() / 1000 <= driver_version / 1000 && nvrtc.knows(cubin_architecture(nvrtc, gpu_architecture));
  });
  if (nvrtc_) {
    architecture_ = cubin_architecture(*nvrtc_, gpu_architecture);
    return;
  }
  nvrtc_ = installed().find([&](const Nvrtc& nvrtc) {
    return nvrtc.version() <= driver_version && ptx_architecture(nvrtc, gpu_architecture) >= oldest_architecture;
  });
  if (!nvrtc_)
    fail_for_lack_of_nvrtc(fmt::format("that knows sm_{} and is no later than the driver's CUDA {}", gpu_architecture,
                                       version_text(driver_version)));
  architecture_ = ptx_architecture(*nvrtc_, gpu_architecture);
  image_ = CodeFormat::ptx;
}

std::string Toolchain::description() const {
  return fmt::format("NVRTC {} makes {} for sm_{}", version_text(nvrtc_->version()),
                     image_ == CodeFormat::cubin ? "machine code" : "PTX", architecture_);
}

Code Toolchain::compile(const std::string& source) const { return nvrtc_->compile(source, architecture_, image_); }

}  // namespace tfc::cuda
