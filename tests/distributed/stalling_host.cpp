// Rank 1 stops answering after the ranks have agreed on a collective, when rank 0 is already inside MPI.

#include <mpi.h>
#include <tfc/tfc.h>

#include <csignal>
#include <cstdio>

using namespace tfc;

/// By MPI's profiling interface, this takes the place of the library's function.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm communicator) {
  int rank = 0;
  MPI_Comm_rank(communicator, &rank);
  if (rank == root) std::raise(SIGSTOP);
  return PMPI_Bcast(buffer, count, type, root, communicator);
}

int main() try {
  const Tensor sent = distributed::broadcast(ones({3}), {.root = 1});
  std::printf("%f\n", sent.to_vector<float>()[0]);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
