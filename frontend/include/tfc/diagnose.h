#pragma once

// Finding out why a running program is slow, or wrong.

#include <string>

#include "tfc/error.h"

namespace tfc {

/// While it is on, an op that makes a NaN of numbers is an error at its line, unless `where` discards that NaN.
void set_check_nan(bool check);

/// While it lives, every launch of the process is timed. On a GPU that makes each one wait for the one before.
class Profile {
 public:
  explicit Profile(Location where = Location::current());
  ~Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  /// A table of time, GB/s and GFLOP/s for each kernel and each region so far.
  std::string report() const;
  /// Writes the launches so far as JSON in the Trace Event Format, which Perfetto opens. If several ranks have used
  /// `distributed`, all must call it, and the file has a track for each.
  void save_trace(const std::string& path, Location where = Location::current()) const;
};

}  // namespace tfc
