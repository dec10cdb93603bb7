#include "runtime/cuda/library_search.h"

#include <glob.h>

#include <dlfcn.h>
#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>
#include <string_view>

namespace tfc::rt {
namespace {

using Paths = std::vector<std::string>;

/// The folders that a variable lists with colons. Relative ones are left out, so that the working directory never
/// decides which code is loaded.
Paths folders_in(const char* variable) {
  const char* value = secure_getenv(variable);
  Paths folders;
  for (std::string_view rest = value ? value : ""; !rest.empty();) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    if (folder.starts_with('/')) folders.emplace_back(folder);
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
  }
  return folders;
}

/// Appends what `pattern` matches below `folder`, in reverse alphabetical order, which mostly puts newer versions
/// first.
void add_matches(Paths& paths, const std::string& folder, const char* pattern) {
  std::string literal_folder;
  for (const char c : folder) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) literal_folder += '\\';
    literal_folder += c;
  }
  glob_t matches{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&matches, globfree);
  if (glob((literal_folder + pattern).c_str(), 0, nullptr, &matches) != 0) return;
  for (size_t i = matches.gl_pathc; i-- > 0;) paths.emplace_back(matches.gl_pathv[i]);
}

Paths chosen_toolkit_folders() {
  const char* home = secure_getenv("CUDA_HOME");
  if (!home || !*home) return {};
  return {std::string(home) + "/lib64", std::string(home) + "/lib"};
}

Paths other_toolkit_folders() {
  Paths folders{"/usr/local/cuda/lib64"};
  add_matches(folders, "/usr/local", "/cuda-*/lib64");
  for (const std::string& environment : folders_in("CONDA_PREFIX")) folders.push_back(environment + "/lib");
  return folders;
}

/// The site-packages that tfc's own wheel was installed into, if this code comes from one.
Paths own_package_folders() {
  Dl_info own{};
  if (!dladdr(reinterpret_cast<const void*>(&own_package_folders), &own) || own.dli_fname[0] != '/') return {};
  const std::string path = own.dli_fname;
  const size_t package = path.rfind("-packages/tfc/");
  return package == std::string::npos ? Paths() : Paths{path.substr(0, package) + "-packages"};
}

/// Wheels for CUDA 12 have a folder each, such as nvidia/cuda_nvrtc/lib. Those for CUDA 13 share nvidia/cu13/lib.
Paths wheel_folders() {
  Paths prefixes = folders_in("VIRTUAL_ENV");
  for (const std::string& home : folders_in("HOME")) prefixes.push_back(home + "/.local");
  for (const std::string& programs : folders_in("PATH"))
    if (programs.ends_with("/bin")) prefixes.push_back(programs.substr(0, programs.rfind('/')));

  Paths folders;
  for (const std::string& packages : own_package_folders()) add_matches(folders, packages, "/nvidia/*/lib");
  for (const std::string& packages : folders_in("PYTHONPATH")) add_matches(folders, packages, "/nvidia/*/lib");
  for (const std::string& prefix : prefixes) add_matches(folders, prefix, "/lib*/python3*/*-packages/nvidia/*/lib");
  return folders;
}

}  // namespace

std::vector<std::string> find_cuda_libraries(const std::vector<std::string>& names) {
  Paths found;
  std::set<std::string> real_paths;
  const auto look_in = [&](const Paths& folders) {
    for (const std::string& folder : folders) {
      for (const std::string& name : names) {
        const std::string path = folder + "/" + name;
        const std::unique_ptr<char, void (*)(void*)> real_path(realpath(path.c_str(), nullptr), std::free);
        if (real_path && real_paths.insert(real_path.get()).second) found.push_back(path);
      }
    }
  };
  look_in(chosen_toolkit_folders());
  found.insert(found.end(), names.begin(), names.end());
  look_in(other_toolkit_folders());
  look_in(wheel_folders());
  return found;
}

}  // namespace tfc::rt
