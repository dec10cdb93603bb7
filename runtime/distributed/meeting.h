#pragma once

// How ranks find out whether they are doing the same thing, and what to tell the user if not.

#include <string>
#include <vector>

#include "runtime/distributed/mpi_connection.h"
#include "tfc/error.h"
#include "tfc/function_ref.h"

namespace tfc::rt {

/// What a rank brings to a meeting.
struct Arrival {
  /// The hashes of a rank that has failed, and of one that is ending. Every other hash is larger.
  static constexpr int64_t failed = 0, ended = 1;

  int64_t hash;
  std::string text;  ///< What it is doing, or its error's message.
  Location where;
};

/// An error that every rank has got.
class SharedError : public Error {
 public:
  using Error::Error;
};

class Meetings {
 public:
  explicit Meetings(MpiConnection& mpi) : mpi_(mpi) {}

  /// Gives nothing if all ranks bring this hash, and otherwise what each has brought. `describe` is called only then,
  /// or if the others take so long that the job is ended.
  std::vector<Arrival> attend(int64_t hash, FunctionRef<Arrival()> describe) const;

  /// The error of a rank that came for a collective, and found these.
  SharedError error_for(const std::vector<Arrival>& all) const;

 private:
  std::vector<Arrival> exchange(const Arrival& own) const;

  MpiConnection& mpi_;
};

}  // namespace tfc::rt
