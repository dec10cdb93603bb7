#pragma once

// A GPU's work is one queue, in which nothing overtakes what came before: the pool hands a released block out again at
// once. The stream that carries the queue may change, so an event marks the queue's tail, and the next stream waits
// for it.
//
// A caller's stream gets that mark after every use, since tfc may not be able to reach it when the mark is needed: the
// caller may be capturing it by then, and CU_STREAM_PER_THREAD names another stream in each thread.

#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/cuda/api.h"

namespace tfc::rt {

/// The stream for one GPU's work: the driver's own, or one that a caller has lent. The caller locks, and has the
/// context current.
class WorkStream {
 public:
  WorkStream();

  cu::Stream get() const { return stream_; }
  /// Needs neither the lock nor the context.
  bool is_lent() const { return is_lent_.load(std::memory_order_relaxed); }
  bool is_per_thread() const;
  /// Whether the caller is recording the stream's work into a graph, in place of running it.
  bool is_capturing() const;
  void refuse_capture() const;
  /// Whether the present use goes into the graph of a HostedCall.
  bool is_use_captured() const { return is_use_captured_; }

  /// These two surround every use of the stream. The first fails if the stream is being captured outside a HostedCall.
  void begin_use() {
    if (is_lent()) begin_lent_use();
  }
  void end_use() noexcept {
    if (is_lent() && !std::exchange(is_use_captured_, false)) cu::api().record_event(tail_, stream_);
  }

  /// Switches to `stream`, or without one to the driver's own. This replaces `lender`'s earlier choice.
  void lend(const void* lender, std::optional<cu::Stream> stream);
  /// Forgets `lender`'s stream. The latest of the other choices is then in force.
  void take_back(const void* lender);

  /// Makes later work on another stream come after all of tfc's. It is a use of the stream.
  void precede(cu::Stream other);
  /// Waits for all work on the stream, the caller's too. It is a use of the stream.
  void wait() const;
  /// Waits for tfc's work, and leaves a caller's stream alone.
  void wait_for_own_work() const;

 private:
  struct Loan {
    const void* lender;
    cu::Stream stream;
  };

  void begin_lent_use();
  void catch_up();
  void switch_to(cu::Stream next);

  cu::Stream own_;
  cu::Stream stream_ = own_;
  std::atomic<bool> is_lent_{false};
  std::vector<Loan> loans_;  ///< The last one is in force.
  cu::Event tail_ = cu::new_event(cu::event_without_timing);
  bool is_behind_tail_ = true;  ///< Whether work on `stream_` already comes after `tail_`.
  bool is_use_captured_ = false;
};

}  // namespace tfc::rt
