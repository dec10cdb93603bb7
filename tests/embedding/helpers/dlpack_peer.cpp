// Lets test_dlpack.py hand NumPy's arrays to tfc, and take tfc's.

#include "tfc/interop.h"
#include "tfc/views.h"

extern "C" DLManagedTensorVersioned* transposed(DLManagedTensorVersioned* array) try {
  return tfc::to_dlpack(tfc::from_dlpack(array).T());
} catch (const tfc::Error&) {
  return nullptr;
}

extern "C" DLManagedTensor* legacy_transposed(DLManagedTensor* array) try {
  return tfc::to_legacy_dlpack(tfc::from_dlpack(array).T());
} catch (const tfc::Error&) {
  return nullptr;
}
