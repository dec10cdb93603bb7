#include "runtime/distributed/launcher.h"

#include <algorithm>
#include <cstdlib>

namespace tfc::rt {
namespace {

struct LauncherVariables {
  const char *rank, *size, *local_rank, *local_size;
  MpiFamily family;
};

constexpr LauncherVariables known_launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE",
     MpiFamily::open_mpi},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", MpiFamily::mpich},
    // Slurm gives each process its own cores, so their number on the machine does not matter.
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "", MpiFamily::unknown},
};

int number_in(const char* variable, int least) {
  const char* text = std::getenv(variable);
  return text ? std::max(std::atoi(text), least) : least;
}

Launcher read_environment() {
  for (const LauncherVariables& names : known_launchers) {
    if (!std::getenv(names.rank) || !std::getenv(names.size)) continue;
    const char* local_rank = std::getenv(names.local_rank) ? names.local_rank : "SLURM_LOCALID";
    return {number_in(names.rank, 0), number_in(names.size, 1), number_in(local_rank, 0),
            number_in(names.local_size, 1), names.family};
  }
  return {};
}

}  // namespace

const Launcher& launcher() {
  static const Launcher found = read_environment();
  return found;
}

}  // namespace tfc::rt
