#include "tools/bindings/library.h"

namespace tfc::script {

const Library& full_library() {
  static const Library library = [] {
    Library all = core_library();
    add_display(all);
    return all;
  }();
  return library;
}

}  // namespace tfc::script
