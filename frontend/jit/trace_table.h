#pragma once

// A function's traces, by signature. One signature may have thousands, if the function reads a size statically: each
// value then has a trace, whose guards *pin* that size. Traces that pin the same sizes are found by those values.

#include <mutex>
#include <unordered_map>

#include "frontend/jit/traced.h"

namespace tfc::detail {

/// Many threads may use it at once.
class TraceTable {
 public:
  /// Runs the first trace that fits the call, if there is one.
  std::optional<Results> run(const std::string& signature, const Tensors& arguments) const;
  /// `arguments` are those of a call that fits the trace.
  void add(const std::string& signature, const Tensors& arguments, std::shared_ptr<const Traced> traced);
  void clear();

 private:
  class Pins;
  using Traces = std::vector<std::shared_ptr<const Traced>>;
  /// Lists are replaced and never changed, so a call can go through one without the lock.
  template <class T>
  using Shared = std::shared_ptr<const T>;

  /// The traces that pin the same sizes.
  struct Bucket {
    Shared<Pins> pins;
    std::unordered_map<size_t, Shared<Traces>> by_values{};  ///< By the hash of the sizes' values. `mutex_` guards it.
  };
  struct Entry {
    Traces first;  ///< The first few traces, which are tried in turn, since that costs less than a lookup.
    std::vector<std::shared_ptr<Bucket>> buckets;
  };

  Shared<Traces> candidates(const Bucket& bucket, const Tensors& arguments) const;
  void drop_stale_traces();

  mutable std::mutex mutex_;
  std::unordered_map<std::string, Shared<Entry>> entries_;
  /// Traces whose variables are gone are dropped whenever the table has about doubled.
  size_t added_ = 0, next_sweep_ = 16;
};

}  // namespace tfc::detail
