#pragma once

// The state behind the stand-in's driver API, and the rules from cuda.h that it enforces.

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "tests/cuda/stand_in/record.h"

namespace stand_in {

enum Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  unsupported_ptx_version = 222,
  invalid_handle = 400,
  not_ready = 600,
  unsupported_during_capture = 900,
};

/// The direct predecessors of a piece of work, of an event, or of the next work on a stream.
using Frontier = std::set<Work>;

struct Context {
  int gpu;
};

struct Stream {
  Frontier frontier;
  bool is_capturing = false;
  bool is_destroyed = false;
};

struct Event {
  Frontier frontier;
};

struct QueuedWork {
  Stream* stream;
  Frontier after;
  bool is_finished = false;
};

struct Machine {
  std::mutex mutex;
  Context contexts[2] = {{0}, {1}};
  std::deque<Stream> streams{1};  ///< The first is the default stream.
  std::deque<Event> events;
  std::vector<QueuedWork> work;
  std::map<const void*, int> gpu_of_block;
  std::map<std::string, int> calls;
  std::vector<std::string> violations;

  /// Adds all the work that `frontier` comes after.
  Frontier with_earlier_work(Frontier frontier) const;
  void finish(const Frontier& frontier);
};

Machine& machine();

inline constexpr int capture_mode_global = 0, capture_mode_relaxed = 2;
inline thread_local Context* current_context = nullptr;
inline thread_local int capture_mode = capture_mode_global;

/// A number from the environment, by which a test describes the machine.
int setting(const char* variable, int fallback);

/// One call of the driver API. It holds the machine's lock, and its status is that of the first rule that it broke.
class Call {
 public:
  explicit Call(const char* function);

  Status status() const { return status_; }
  void violate(Status status, const std::string& rule);

  void needs_context();
  /// For a call that allocates or waits, which a capture anywhere forbids unless the thread's mode is relaxed.
  void forbid_during_capture();
  /// The stream of a handle, which may be that of the legacy stream or of the per-thread one.
  Stream& stream(void* handle);
  /// The same, but a stream that is being captured is a violation. Tests begin captures only to see tfc keep out of
  /// them.
  Stream& running_stream(void* handle);
  void queue_work(void* stream_handle);

 private:
  std::lock_guard<std::mutex> lock_;
  std::string function_;
  Status status_ = success;
};

}  // namespace stand_in
