// CUDA C to machine code, by NVRTC.

#include "compiler/backend/cuda/nvrtc.h"

#include <algorithm>

#include "runtime/cuda/shared_library.h"
#include "runtime/support/fail.h"

namespace tfc::cuda {
namespace {

/// Whether ptxas reports spilled registers, or tensor core instructions that it had to serialise.
bool log_reports_flaw(std::string_view log) {
  constexpr std::string_view spills = " bytes spill stores";
  for (size_t at = log.find(spills); at != std::string_view::npos; at = log.find(spills, at + 1))
    if (!log.substr(0, at).ends_with(" 0")) return true;
  return log.find("Potential Performance Loss") != std::string_view::npos;
}

}  // namespace

/// From nvrtc.h.
struct Nvrtc::Api {
  using Program = struct OpaqueProgram*;
  using GetSize = int (*)(Program, size_t*);
  using Get = int (*)(Program, char*);

  rt::SharedLibrary library;

  int (*version)(int* major, int* minor) = library["nvrtcVersion"];
  int (*architecture_count)(int*) = library["nvrtcGetNumSupportedArchs"];
  int (*architectures)(int*) = library["nvrtcGetSupportedArchs"];
  const char* (*error_string)(int) = library["nvrtcGetErrorString"];
  int (*create)(Program*, const char* source, const char* name, int headers, const char* const* contents,
                const char* const* names) = library["nvrtcCreateProgram"];
  int (*destroy)(Program*) = library["nvrtcDestroyProgram"];
  int (*compile)(Program, int count, const char* const* options) = library["nvrtcCompileProgram"];
  GetSize log_size = library["nvrtcGetProgramLogSize"];
  Get log = library["nvrtcGetProgramLog"];
  GetSize cubin_size = library["nvrtcGetCUBINSize"];
  Get cubin = library["nvrtcGetCUBIN"];
  GetSize ptx_size = library["nvrtcGetPTXSize"];
  Get ptx = library["nvrtcGetPTX"];

  void check(int status) const {
    if (status != 0) fail("NVRTC failed: {}", error_string(status));
  }

  std::string bytes_of(Program program, GetSize get_size, Get get) const {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  }

  std::string text_of(Program program, GetSize get_size, Get get) const {
    std::string text = bytes_of(program, get_size, get);
    if (text.ends_with('\0')) text.pop_back();
    return text;
  }
};

Nvrtc::Nvrtc(const std::string& path) : api_(new Api{rt::SharedLibrary(path)}) {
  if (!api_->library.usable()) fail("{}", api_->library.problem());
  int major = 0, minor = 0;
  api_->check(api_->version(&major, &minor));
  version_ = 1000 * major + 10 * minor;

  int count = 0;
  api_->check(api_->architecture_count(&count));
  if (count <= 0) fail("{} compiles for no GPU", path);
  architectures_.resize(count);
  api_->check(api_->architectures(architectures_.data()));

  // NVRTC opens libnvrtc-builtins by its bare name. Outside the loader's search path, that works only if the library is
  // already open.
  if (const size_t slash = path.rfind('/'); slash != std::string::npos) {
    const rt::SharedLibrary stays_open(path.substr(0, slash) + "/libnvrtc-builtins.so." + version_text(version_));
  }
}

Nvrtc::~Nvrtc() = default;

bool Nvrtc::knows(int architecture) const { return std::ranges::binary_search(architectures_, architecture); }

Code Nvrtc::compile(const std::string& source, int architecture, CodeFormat image) const {
  const Api& api = *api_;
  // Only a target with the suffix "a", such as sm_90a, has instructions like wgmma, which later architectures dropped.
  const bool is_specific = source.find("wgmma.") != std::string::npos;
  const std::string target = fmt::format("--gpu-architecture={}_{}{}", image == CodeFormat::cubin ? "sm" : "compute",
                                         architecture, is_specific ? "a" : "");
  // The Graph has decided which products are fused with their sums.
  std::vector<const char*> options{target.c_str(), "--std=c++17", "--disable-warnings", "--fmad=false"};
  if (image == CodeFormat::cubin) options.push_back("--ptxas-options=--verbose");
  if (version_ >= 12'040) options.push_back("--minimal");
  // tfc has a cache of its own, and NVRTC's would start the driver.
  if (version_ >= 12'090) options.push_back("--no-cache");

  Api::Program program = nullptr;
  api.check(api.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Api::Program, int (*)(Api::Program*)> owner(&program, api.destroy);
  if (const int status = api.compile(program, static_cast<int>(options.size()), options.data()); status != 0)
    fail("NVRTC {} cannot compile a kernel for sm_{}: {}\n{}", version_text(version_), architecture,
         api.error_string(status), api.text_of(program, api.log_size, api.log));
  if (image == CodeFormat::ptx) return {api.text_of(program, api.ptx_size, api.ptx)};
  return {api.bytes_of(program, api.cubin_size, api.cubin),
          log_reports_flaw(api.text_of(program, api.log_size, api.log))};
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace tfc::cuda
