#include "runtime/plan/executable.h"
#include "runtime/support/fail.h"

namespace tfc::rt {

void deliver(std::span<const Argument> arguments, std::span<Result> results) {
  // A call may have used the caller's memory for some other result, which must move out first.
  for (const Argument& argument : arguments) {
    if (argument.result < 0) continue;
    const Array &destination = *argument.array, &own = results[argument.result].array;
    if (own.shape != destination.shape)
      fail("the caller's memory holds {}, so it cannot take {}", describe(destination.dtype, destination.shape),
           describe(own.dtype, own.shape));
    for (Result& other : results)
      if (&other.array != &own && other.array.storage == destination.storage)
        other.array = other.array.copy_to(destination.driver());
  }
  for (const Argument& argument : arguments) {
    if (argument.result < 0) continue;
    const Array& destination = *argument.array;
    Array& computed = results[argument.result].array;
    if (computed.data != destination.data)
      destination.driver().copy(destination.data, computed.data, destination.bytes());
    computed = destination;
  }
}

}  // namespace tfc::rt
