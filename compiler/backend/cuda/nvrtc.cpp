// CUDA C to machine code, by NVRTC.

#include <memory>
#include <vector>

#include "compiler/backend/cuda/cuda_backend.h"
#include "runtime/cuda/shared_library.h"
#include "runtime/fail.h"

namespace tfc::cuda {
namespace {

using Program = struct OpaqueProgram*;

/// From nvrtc.h.
struct Nvrtc {
  using GetSize = int (*)(Program, size_t*);
  using Get = int (*)(Program, char*);

  rt::SharedLibrary library = rt::SharedLibrary::from_toolkit({"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"});

  int (*version)(int* major, int* minor) = library["nvrtcVersion"];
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
};

const Nvrtc& opened() {
  static const auto& loaded = *new Nvrtc;
  return loaded;
}

const Nvrtc& nvrtc() {
  if (!has_nvrtc())
    fail("compiling for a GPU needs NVRTC from the CUDA toolkit, 12 or later: install it, or set CUDA_HOME ({})",
         opened().library.problem());
  return opened();
}

void check(int status) {
  if (status != 0) fail("NVRTC failed: {}", nvrtc().error_string(status));
}

std::pair<int, int> version() {
  std::pair<int, int> numbers;
  check(nvrtc().version(&numbers.first, &numbers.second));
  return numbers;
}

std::string bytes_of(Program program, Nvrtc::GetSize get_size, Nvrtc::Get get) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get(program, bytes.data()));
  return bytes;
}

std::string text_of(Program program, Nvrtc::GetSize get_size, Nvrtc::Get get) {
  std::string text = bytes_of(program, get_size, get);
  if (text.ends_with('\0')) text.pop_back();
  return text;
}

}  // namespace

bool has_nvrtc() { return opened().library.usable(); }

std::string nvrtc_version() { return fmt::format("{}.{}", version().first, version().second); }

std::string compile(const std::string& source, int architecture, Image image) {
  const Nvrtc& api = nvrtc();
  const std::string target =
      fmt::format("--gpu-architecture={}_{}", image == Image::cubin ? "sm" : "compute", architecture);
  // The Graph has decided which products are fused with their sums.
  std::vector<const char*> options{target.c_str(), "--std=c++17", "--disable-warnings", "--fmad=false"};
  if (version() >= std::pair{12, 4}) options.push_back("--minimal");
  // tfc has a cache of its own, and NVRTC's would start the driver.
  if (version() >= std::pair{12, 9}) options.push_back("--no-cache");

  Program program = nullptr;
  check(api.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Program, int (*)(Program*)> owner(&program, api.destroy);
  if (const int status = api.compile(program, static_cast<int>(options.size()), options.data()); status != 0)
    fail("NVRTC {} cannot compile a kernel for sm_{}: {}\n{}", nvrtc_version(), architecture, api.error_string(status),
         text_of(program, api.log_size, api.log));
  return image == Image::cubin ? bytes_of(program, api.cubin_size, api.cubin) : text_of(program, api.ptx_size, api.ptx);
}

}  // namespace tfc::cuda
