#include "frontend/script/values/bounds.h"

#include "runtime/support/fail.h"
#include "runtime/threads/threads.h"

namespace tfc::script {
namespace {

thread_local int value_depth = 0;
thread_local int call_depth = 0;
thread_local const char* stack_base = nullptr;

const char* stack_position() { return static_cast<const char*>(__builtin_frame_address(0)); }

}  // namespace

ValueDepth::ValueDepth() {
  if (value_depth == most_value_depth) fail("a value holds itself, or nests more than {} deep", most_value_depth);
  check_stack();
  ++value_depth;
}

ValueDepth::~ValueDepth() { --value_depth; }

CallDepth::CallDepth() {
  // The script itself is the first level.
  if (call_depth > most_call_depth) fail("calls nest more than {} deep", most_call_depth);
  if (call_depth == 0) stack_base = stack_position();
  ++call_depth;
}

CallDepth::~CallDepth() { --call_depth; }

void check_stack() {
  if (call_depth > 0 && stack_base - stack_position() > static_cast<ptrdiff_t>(most_stack_bytes))
    fail("calls and expressions nest too deeply");
  // Enough for a library function, which checks no further.
  constexpr size_t reserve = size_t{48} << 10;
  if (rt::stack_left().value_or(reserve) < reserve)
    fail("calls and expressions nest too deeply for this thread's stack");
}

void check_item_count(__int128 count) {
  if (count > most_items) fail("a list or dict may hold at most {} items; use a tensor", most_items);
}

void check_text_size(__int128 bytes) {
  if (bytes > most_text_bytes) fail("a string may take at most {} MiB", most_text_bytes >> 20);
}

}  // namespace tfc::script
