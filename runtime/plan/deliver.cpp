#include "runtime/plan/executable.h"
#include "runtime/support/fail.h"

namespace tfc::rt {

void deliver(std::span<const Argument> arguments, std::span<Result> results) {
  // A call may have used the caller's memory for some other result, which must move out first.
  for (const Argument& argument : arguments) {
    if (argument.result < 0) continue;
    const Array &home = *argument.array, &own = results[argument.result].array;
    if (own.shape != home.shape)
      fail("the caller's memory holds {}, so it cannot take {}", describe(home.dtype, home.shape),
           describe(own.dtype, own.shape));
    for (Result& other : results)
      if (&other.array != &own && other.array.storage == home.storage) other.array = other.array.copy_to(home.driver());
  }
  for (const Argument& argument : arguments) {
    if (argument.result < 0) continue;
    const Array& home = *argument.array;
    Array& computed = results[argument.result].array;
    if (computed.data != home.data) home.driver().copy(home.data, computed.data, home.bytes());
    computed = home;
  }
}

}  // namespace tfc::rt
