#include "tools/bindings/library.h"

#include "tools/bindings/standard_library.h"

namespace tfc::script {

const Library& full_library() {
  static const Library library = [] {
    Library all = core_library();
    add_display(all);
    add_standard_library(all);
    return all;
  }();
  return library;
}

}  // namespace tfc::script
