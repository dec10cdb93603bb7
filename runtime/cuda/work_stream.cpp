#include "runtime/cuda/work_stream.h"

#include <cstdint>

#include "runtime/cuda/thread_state.h"
#include "runtime/device/hosted_call.h"
#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

// It stays in order with the default stream, where a host program most likely writes the memory that it lends.
cu::Stream new_blocking_stream() {
  cu::Stream stream = nullptr;
  cu::check(cu::api().create_stream(&stream, 0), "create a stream");
  return stream;
}

}  // namespace

WorkStream::WorkStream() : own_(new_blocking_stream()) {}

bool WorkStream::is_per_thread() const { return reinterpret_cast<uintptr_t>(stream_) == cu::per_thread_stream; }

bool WorkStream::is_capturing() const {
  if (!is_lent()) return false;
  int capture = cu::not_capturing;
  const cu::Status status = cu::api().capture_status(stream_, &capture);
  // The default stream cannot be used while a stream that stays in order with it is being captured.
  if (status == cu::implicit_capture) return true;
  cu::check(status, "use the caller's stream");
  return capture != cu::not_capturing;
}

// A captured graph would keep the addresses of blocks that go back to the pool when the call ends.
void WorkStream::refuse_capture() const {
  if (is_capturing()) fail("the stream that tfc was given is being captured, and its work cannot go into a CUDA graph");
}

void WorkStream::lend(const void* lender, std::optional<cu::Stream> stream) {
  switch_to(stream.value_or(own_));
  std::erase_if(loans_, [&](const Loan& loan) { return loan.lender == lender; });
  loans_.push_back({lender, stream_});
}

void WorkStream::take_back(const void* lender) {
  std::erase_if(loans_, [&](const Loan& loan) { return loan.lender == lender; });
  switch_to(loans_.empty() ? own_ : loans_.back().stream);
}

void WorkStream::wait() const {
  const RelaxedCaptureScope relaxed;
  cu::check(cu::api().wait_for_stream(stream_), "finish its queued work");
}

void WorkStream::wait_for_own_work() const {
  if (!is_lent()) return wait();
  const RelaxedCaptureScope relaxed;
  cu::check(cu::api().wait_for_event(tail_), "finish its queued work");
}

void WorkStream::precede(cu::Stream other) {
  if (other == stream_) return;
  cu::check(cu::api().record_event(tail_, stream_), "record an event");
  cu::check(cu::api().queue_after_event(other, tail_, 0), "use the caller's stream");
}

void WorkStream::begin_lent_use() {
  // The tail stays out of a graph, which may run at any later time. Its host orders it with the work before.
  const HostedCall* host = HostedCall::current();
  is_use_captured_ = host && host->is_captured();
  if (is_use_captured_) return;
  if (!host) refuse_capture();
  catch_up();
}

void WorkStream::catch_up() {
  if (is_behind_tail_ && !is_per_thread()) return;
  cu::check(cu::api().queue_after_event(stream_, tail_, 0), "use the caller's stream");
  is_behind_tail_ = true;
}

void WorkStream::switch_to(cu::Stream next) {
  if (next == stream_) return;
  // The caller's own work on the old stream may write memory that tfc reads next, so the tail moves behind that too.
  if (!is_capturing()) {
    catch_up();
    cu::check(cu::api().record_event(tail_, stream_), "record an event");
  }
  stream_ = next;
  is_lent_ = next != own_;
  is_behind_tail_ = false;
  if (!is_capturing()) catch_up();
}

}  // namespace tfc::rt
