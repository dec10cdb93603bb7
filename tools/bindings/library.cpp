#include "tools/bindings/library.h"

namespace tfc::script {

const Library& full_library() {
  static const Library library = [] {
    Library all = core_library();
    for (const auto add : {add_display, add_losses, add_random, add_sorting, add_networks, add_convolutions,
                           add_training, add_jagged, add_ragged})
      add(all);
    return all;
  }();
  return library;
}

}  // namespace tfc::script
