#include "tfc/float_mode.h"

#include <fpu_control.h>

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tfc::detail {
namespace {

#ifdef __aarch64__
using ControlWord = uint64_t;  // The C library's type is half as wide as the register that its macros name.
#else
using ControlWord = fpu_control_t;
#endif

/// Reads the control registers directly: every call asks, and `fegetenv` takes ten times as long.
bool is_standard_mode() {
  ControlWord control = 0;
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
#ifdef __aarch64__
  // The C library leaves alone the modes that it does not know, such as Arm's other format of halves.
  _FPU_SETCW(ControlWord{_FPU_DEFAULT});
#endif
}

}  // namespace tfc::detail
