#pragma once

// How large and deep a script may be. docs/scripts.md states these limits.

#include <cstddef>

namespace tfc::script {

inline constexpr size_t most_source_bytes = size_t{8} << 20;
inline constexpr int most_syntax_depth = 200;
inline constexpr int most_call_depth = 1000;
inline constexpr int most_value_depth = 200;
inline constexpr size_t most_items = 10'000'000;
inline constexpr size_t most_text_bytes = size_t{256} << 20;
/// How much of the C++ stack a script may use: half of what a thread has by default.
inline constexpr size_t most_stack_bytes = size_t{4} << 20;

/// Counts one level of a walk through nested values while it lives. A list that holds itself meets this limit too.
class ValueDepth {
 public:
  ValueDepth();
  ~ValueDepth();
  ValueDepth(const ValueDepth&) = delete;
  ValueDepth& operator=(const ValueDepth&) = delete;
};

/// Counts one call while it lives.
class CallDepth {
 public:
  CallDepth();
  ~CallDepth();
  CallDepth(const CallDepth&) = delete;
  CallDepth& operator=(const CallDepth&) = delete;
};

/// Fails if the calls and expressions that are open have used up their share of the stack, or nearly all of a small
/// one.
void check_stack();
void check_item_count(__int128 count);
void check_text_size(__int128 bytes);

}  // namespace tfc::script
