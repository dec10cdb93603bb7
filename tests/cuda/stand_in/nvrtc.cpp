// A stand-in for NVRTC, whose images only name their target and its version: "sm_90 12000" or "compute_90 12000".
//
// A test makes other versions by copying it. The file nvrtc.txt beside a copy holds its major and minor version, and
// then the architectures that it knows.

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace {

enum Result : int { success = 0, invalid_option = 5, builtins_missing = 7 };

struct Release {
  std::filesystem::path folder;
  int major = 12, minor = 0;
  std::vector<int> architectures{70, 75, 80, 86, 89, 90};
};

Release read_release() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&read_release), &library);
  Release release{std::filesystem::path(library.dli_fname).parent_path()};
  std::ifstream file(release.folder / "nvrtc.txt");
  if (file && file >> release.major >> release.minor)
    release.architectures.assign(std::istream_iterator<int>(file), std::istream_iterator<int>());
  return release;
}

const Release release = read_release();

/// The real one opens this library by its bare name, which works if it is open already or the loader finds it.
bool lacks_builtins() {
  const std::string version = std::to_string(release.major) + "." + std::to_string(release.minor);
  const std::filesystem::path builtins = release.folder / ("libnvrtc-builtins.so." + version);
  return exists(builtins) && !dlopen(builtins.c_str(), RTLD_LAZY | RTLD_NOLOAD) &&
         !dlopen(builtins.filename().c_str(), RTLD_LAZY);
}

/// A program is the text of its image.
using Program = std::string*;

Result size_of(Program program, size_t* bytes) {
  *bytes = program->size() + 1;
  return success;
}

Result text_of(Program program, char* text) {
  std::memcpy(text, program->c_str(), program->size() + 1);
  return success;
}

}  // namespace

extern "C" {

Result nvrtcVersion(int* major, int* minor) {
  *major = release.major;
  *minor = release.minor;
  return success;
}

Result nvrtcGetNumSupportedArchs(int* count) {
  *count = static_cast<int>(release.architectures.size());
  return success;
}

Result nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(release.architectures, architectures);
  return success;
}

const char* nvrtcGetErrorString(int result) { return result == builtins_missing ? "no builtins" : "invalid option"; }

Result nvrtcCreateProgram(Program* program, const char*, const char*, int, const char* const*, const char* const*) {
  *program = new std::string;
  return success;
}

Result nvrtcDestroyProgram(Program* program) {
  delete *program;
  return success;
}

Result nvrtcCompileProgram(Program program, int count, const char* const* options) {
  if (lacks_builtins()) return builtins_missing;
  constexpr std::string_view flag = "--gpu-architecture=";
  for (int i = 0; i < count; ++i) {
    if (!std::string_view(options[i]).starts_with(flag)) continue;
    const std::string target = options[i] + flag.size();
    const int architecture = std::stoi(target.substr(target.find('_') + 1));
    if (std::ranges::count(release.architectures, architecture) == 0) return invalid_option;
    *program = target + " " + std::to_string(1000 * release.major + 10 * release.minor);
    return success;
  }
  return invalid_option;
}

Result nvrtcGetProgramLogSize(Program program, size_t* bytes) { return size_of(program, bytes); }
Result nvrtcGetProgramLog(Program program, char* log) { return text_of(program, log); }
Result nvrtcGetCUBINSize(Program program, size_t* bytes) { return size_of(program, bytes); }
Result nvrtcGetCUBIN(Program program, char* cubin) { return text_of(program, cubin); }
Result nvrtcGetPTXSize(Program program, size_t* bytes) { return size_of(program, bytes); }
Result nvrtcGetPTX(Program program, char* ptx) { return text_of(program, ptx); }

}  // extern "C"
