#include "bindings/groups.h"
#include "frontend/script/builtins/builtins.h"

namespace tfc::script {

const Library& standard_library() {
  static const Library library = [] {
    Library all;
    add_python(all);
    add_control_flow(all);
    add_convolutions(all);
    add_creation(all);
    add_display(all);
    add_distributed(all);
    add_dtypes(all);
    add_elementwise(all);
    add_fft(all);
    add_files(all);
    add_indexing(all);
    add_jagged(all);
    add_kernels(all);
    add_linalg(all);
    add_losses(all);
    add_matrices(all);
    add_networks(all);
    add_ragged(all);
    add_random(all);
    add_reductions(all);
    add_sorting(all);
    add_sparse(all);
    add_statistics(all);
    add_system(all);
    add_testing(all);
    add_training(all);
    add_transforms(all);
    add_views(all);
    return all;
  }();
  return library;
}

}  // namespace tfc::script
