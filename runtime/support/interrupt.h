#pragma once

namespace tfc::rt {

/// Makes every running Plan and script stop with an error at its next loop round, until cleared. Safe in a signal
/// handler.
void set_interrupted(bool interrupted);
void throw_if_interrupted();

/// For a host that handles signals itself: while it lives, this thread calls `poll` at each such round, and stops with
/// whatever that throws.
class InterruptPoll {
 public:
  explicit InterruptPoll(void (*poll)());
  ~InterruptPoll();
  InterruptPoll(const InterruptPoll&) = delete;
  InterruptPoll& operator=(const InterruptPoll&) = delete;

 private:
  void (*outer_)();
};

}  // namespace tfc::rt
