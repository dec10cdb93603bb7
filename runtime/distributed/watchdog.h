#pragma once

// A blocking call of MPI never returns if another rank stops answering in the middle of it, and no launcher notices a
// process that is alive but stuck. So a thread times each such call, and ends the process when one takes too long. The
// launcher then ends the other ranks.

#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>

#include "tfc/error.h"
#include "tfc/function_ref.h"

namespace tfc::rt {

/// Its thread runs until the process ends, so a Watchdog must never be destroyed.
class Watchdog {
 public:
  Watchdog(int rank, int64_t most_seconds);

  /// Runs `call`, which must not throw, and gives its result. One thread at a time may be in here.
  const char* watch(std::string_view name, FunctionRef<const char*()> call);

  /// Tells the user why the job ends.
  void report_timeout(std::string_view activity, Location where) const;

 private:
  struct Call {
    std::string_view name;
    Location where;
    int64_t seconds = 0;
  };

  void set_current(std::optional<Call> call);
  void count_second();

  int rank_;
  int64_t most_seconds_;
  std::mutex mutex_;
  std::optional<Call> current_;
};

}  // namespace tfc::rt
