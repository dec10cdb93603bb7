#include "runtime/distributed/mpi_plugin.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "runtime/distributed/launcher.h"
#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

struct MpiFiles {
  MpiFamily family;
  const char* plugin;
  std::vector<const char*> libraries;
};

/// That of the MPI which the host is linked with, or else that of the launcher.
MpiFamily wanted_family() {
  if (dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world")) return MpiFamily::open_mpi;
  return dlsym(RTLD_DEFAULT, "MPI_Init") ? MpiFamily::mpich : launcher().family;
}

/// A plug-in names no library of its own, so that packages of tfc need no MPI. It finds MPI's symbols among the global
/// ones, as Open MPI's own components do.
bool make_mpi_global(const MpiFiles& files) {
  const auto opens = [](const char* library) { return dlopen(library, RTLD_NOW | RTLD_GLOBAL) != nullptr; };
  return dlsym(RTLD_DEFAULT, "MPI_Init") || std::ranges::any_of(files.libraries, opens);
}

/// Beside tfc's library, or the program that holds its runtime; or else wherever the dynamic loader looks.
void* open_plugin(const char* name) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&open_plugin), &own);
  std::error_code ignored;
  for (const char* binary : {own.dli_fname, "/proc/self/exe"}) {
    const std::filesystem::path beside = std::filesystem::canonical(binary, ignored).replace_filename(name);
    if (std::filesystem::exists(beside, ignored)) return dlopen(beside.c_str(), RTLD_NOW);
  }
  return dlopen(name, RTLD_NOW);
}

}  // namespace

const MpiPlugin& load_mpi_plugin() {
  const MpiFiles all[] = {{MpiFamily::open_mpi, "libtfc_openmpi.so", {"libmpi.so.40"}},
                          {MpiFamily::mpich, "libtfc_mpich.so", {"libmpi.so.12", "libmpich.so.12"}}};
  const MpiFamily wanted = wanted_family();
  std::string problem;
  for (const MpiFiles& files : all) {
    if (wanted != MpiFamily::unknown && wanted != files.family) continue;
    if (!make_mpi_global(files)) {
      problem = dlerror();
      continue;
    }
    void* plugin = open_plugin(files.plugin);
    const void* table = plugin ? dlsym(plugin, MpiPlugin::symbol) : nullptr;
    if (!table)
      fail("tfc needs its plug-in for this MPI, which is built where MPI's headers are installed: {}", dlerror());
    return *static_cast<const MpiPlugin*>(table);
  }
  fail("cannot load the MPI library; put its folder on LD_LIBRARY_PATH: {}", problem);
}

}  // namespace tfc::rt
