#pragma once

// A bad batch must not spoil a model, though variables are overwritten in place and a GPU reports failures late. So
// every write to a variable is made to depend on `healthy`, which waits for the checks before it.
//
//   check(labels < classes)                  check(labels < classes)
//   new_w = w - lr * g               ->      new_w = select(healthy, w - lr * g, w)

#include "compiler/transform/specialise.h"

namespace tfc::compiler {

/// Whether a variable's new value may have other sizes, so that the old one cannot stand in for it.
bool changes_shape(const Specialised& program, size_t parameter);

ir::Graph protect_variables(const Specialised& program);

}  // namespace tfc::compiler
