#pragma once

// Sharing memory with other libraries: the buffer protocol and DLPack.

#include "python/src/boundary.h"

namespace tfc::python {

/// They give the class Tensor the buffer protocol.
extern const PyType_Slot buffer_slots[];

}  // namespace tfc::python
