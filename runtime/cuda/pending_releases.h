#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "runtime/cuda/api.h"

namespace tfc::rt {

/// Gives borrowed memory back once the GPU has passed its last use, without waiting for that. The caller locks, and
/// has the context current.
class PendingReleases {
 public:
  using Release = std::function<void()>;

  /// It falls due when the work that is now on `stream` is done.
  void add(Release release, cu::Stream stream);
  /// The caller runs them without its lock, since an owner may do anything.
  std::vector<Release> take_due();

 private:
  struct Pending {
    cu::Event passed;
    Release release;
  };

  std::deque<Pending> pending_;  ///< In the order of the queue.
  std::vector<cu::Event> spare_events_;
};

}  // namespace tfc::rt
