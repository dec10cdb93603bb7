#pragma once

// The processes of a job. This folder may use the rest of the runtime, and loads MPI and NCCL when they are needed.
//
// MPI and NCCL hang or give wrong data if ranks disagree on a collective. So before each one the ranks *meet*: they
// compare a hash of what they are about to do, in a message of two words. A rank that has failed, or that is ending,
// comes to a meeting too, with a hash that says so. Only if the hashes differ do they exchange texts, and each throws.

#include <string>
#include <vector>

#include "runtime/distributed/transport.h"
#include "tfc/error.h"
#include "tfc/function_ref.h"

namespace tfc::rt::world {

/// Under a launcher, the first of these calls starts MPI.
int rank();
int size();
/// Whether MPI has been started for more than one rank.
bool is_connected();
/// Makes the world the processes of the host's communicator, which has this Fortran handle.
void use_communicator(int handle);

/// For compiling ahead of time: `size` is this from now on, and `rank` and all meetings fail. 0 undoes that.
void assume_size(int size);
bool is_assumed();

/// Every meeting and collective must be inside this. It runs `work` while no other thread communicates. If that throws,
/// the other ranks get the error at their next meeting.
void together(FunctionRef<void()> work);
/// The same for the exception that is being handled, which it throws again.
[[noreturn]] void share_exception();

/// Waits until all ranks have come to this collective, and gives what is to carry it out.
Transport& meet(const Collective& collective, Driver& driver);
/// Waits until all ranks have come to this place: "a barrier".
void meet(std::string_view place);
inline constexpr std::string_view end_of_function = "the end of a function that has collectives";

/// These two meet at `place` first, and need no `together`.
int64_t maximum(int64_t own, std::string_view place);
/// Each rank's text, on rank 0. The others get none.
std::vector<std::string> gather_texts(const std::string& own, std::string_view place);

}  // namespace tfc::rt::world
