#pragma once

// runtime/threads/ starts tfc's own threads (here), and runs CPU kernels on a pool of them (thread_pool.h). tfc is a
// guest in a host program, so its threads take none of the host's signals, and it assumes nothing about the size of the
// host's stacks. The folder may use all of runtime/ but files/.

#include <cstddef>
#include <functional>
#include <optional>

#include "tfc/function_ref.h"

namespace tfc::rt {

/// Runs `body` with the process's signals blocked. A thread inherits its creator's mask, so threads that `body` starts,
/// also inside a library, leave those signals to the host's threads.
void without_signals(FunctionRef<void()> body);

/// Runs `body` on a detached thread that leaves the process's signals to the host's threads. False if there is none
/// to be had.
bool start_background_thread(std::function<void()> body);

/// The bytes of this thread's stack that are still free. None on a stack that the thread has switched to, such as a
/// fibre's.
std::optional<size_t> stack_left();

/// Runs `body`, and waits for it. Compiling recurses deeply, in tfc's passes, LLVM and NVRTC, and a thread may have as
/// little as 128 KiB. Where the stack is short, `body` gets another thread, so it must use no thread-local state but
/// the CallSite.
void with_ample_stack(FunctionRef<void()> body);

}  // namespace tfc::rt
