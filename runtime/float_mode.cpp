#include "tfc/float_mode.h"

#include <fpu_control.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tfc::detail {
namespace {

/// Reads the control registers directly: every call asks, and `fegetenv` takes ten times as long.
bool is_standard_mode() {
  fpu_control_t control = 0;
  _FPU_GETCW(control);
#ifdef __x86_64__
  // That was the x87's, which rounds `long double`. Of the vector unit's, the low bits are flags and no mode.
  if ((_mm_getcsr() & ~_MM_EXCEPT_MASK) != _MM_MASK_MASK) return false;
#endif
  return control == _FPU_DEFAULT;
}

}  // namespace

StandardFloatMode::StandardFloatMode(bool is_wanted) : has_switched_(is_wanted && !is_standard_mode()) {
  if (!has_switched_) return;
  std::fegetenv(&hosts_);
  std::fesetenv(FE_DFL_ENV);
}

}  // namespace tfc::detail
