#pragma once

// What `mpirun` or `srun` has told this process through its environment. Reading that needs no MPI.

namespace tfc::rt {

/// The two binary interfaces that MPI libraries have. Intel's, Cray's and MVAPICH have MPICH's.
enum class MpiFamily { unknown, open_mpi, mpich };

/// Without a launcher, this describes a world of one.
struct Launcher {
  int rank = 0, size = 1;
  int local_rank = 0, local_size = 1;  ///< Among the processes on this machine.
  MpiFamily family = MpiFamily::unknown;
};

const Launcher& launcher();

}  // namespace tfc::rt
