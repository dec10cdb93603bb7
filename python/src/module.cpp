#include "python/src/boundary.h"

NB_MODULE(_core, module) {
  using namespace tfc::python;
  // Traces and registered ops keep objects until the process ends.
  nb::set_leak_warnings(false);
  module.attr("version") = TFC_VERSION;
  bind_errors(module);
  bind_objects(module);
  bind_tensors(module);
  bind_arrays(module);
  bind_compiled(module);
  bind_scripts(module);
  bind_export(module);
  bind_shapes(module);
  bind_torch(module);
}
