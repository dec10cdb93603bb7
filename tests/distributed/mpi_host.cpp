// A host that starts and ends MPI itself, and gives tfc half of the processes as a world of their own.

#include <mpi.h>
#include <tfc/tfc.h>

#include <cstdio>

using namespace tfc;

int main(int count, char** words) try {
  MPI_Init(&count, &words);
  int world_rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm half = nullptr;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, world_rank, &half);
  distributed::use_communicator(MPI_Comm_c2f(half));

  const Variable w = variable(full({3}, world_rank, f32));
  const Optimizer optimizer = sgd({w}, {.lr = 1, .distributed = true});
  jit([&](const Tensor& slope) { optimizer.step(sum(w * slope)); })(10 * world_rank);
  MPI_Barrier(half);
  std::printf("%d is %d of %d with %d\n", world_rank, distributed::rank(), distributed::size(),
              w.value().astype(i32).to_vector<int>()[0]);
  MPI_Finalize();
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
