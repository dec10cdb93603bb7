#include "runtime/distributed/world.h"

#include <atomic>
#include <climits>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/distributed/launcher.h"
#include "runtime/distributed/meeting.h"
#include "runtime/support/fail.h"

namespace tfc::rt::world {
namespace {

struct Connection {
  MpiConnection mpi;
  Meetings meetings{mpi};
  std::map<Driver*, std::unique_ptr<Transport>> transports{};
  bool has_ended = false;
};

std::atomic<Connection*> connection{nullptr};
std::atomic<int> assumed_size{0};

std::recursive_mutex& communication_mutex() {
  static auto* const mutex = new std::recursive_mutex;
  return *mutex;
}

/// Comes to every meeting until all ranks have ended, so that none waits for this one in vain.
void leave() try {
  const std::lock_guard lock(communication_mutex());
  Connection* own = connection;
  if (!own) return;
  own->has_ended = true;
  for (const auto& [driver, transport] : own->transports) transport->finish();
  const auto describe = [] { return Arrival{Arrival::ended, "", {}}; };
  bool all_have_ended = false;
  while (!all_have_ended) all_have_ended = own->meetings.attend(Arrival::ended, describe).empty();
} catch (const Error&) {
  return;  // MPI itself has failed, and its launcher will end the job.
}

void connect(const int* communicator) { connection = new Connection{{communicator, leave}}; }

/// Null in a world of one that needs no MPI.
Connection* connected() {
  if (connection || launcher().size == 1) return connection;
  const std::lock_guard lock(communication_mutex());
  if (!connection) connect(nullptr);
  return connection;
}

void refuse_if_assumed(std::string_view what) {
  if (is_assumed())
    fail("the ranks do not exist yet while code is compiled for {} of them, so only a compiled function can use {}",
         assumed_size.load(), what);
}

/// FNV-1a, kept clear of the hashes that mean failure and ending.
class MeetingHash {
 public:
  void add(int64_t word) {
    for (int shift = 0; shift < 64; shift += 8) state_ = (state_ ^ (word >> shift & 0xff)) * 0x100000001b3;
  }
  int64_t value() const { return static_cast<int64_t>(state_ >> 2) + Arrival::ended + 1; }

 private:
  uint64_t state_ = 0xcbf29ce484222325;
};

void attend(const Connection& own, const MeetingHash& hash, FunctionRef<std::string()> doing) {
  if (own.has_ended) fail("MPI has been finalized");
  const std::vector<Arrival> all =
      own.meetings.attend(hash.value(), [&] { return Arrival{hash.value(), doing(), CallSite::current()}; });
  if (!all.empty()) throw own.meetings.error_for(all);
}

void announce_failure(const std::string& message, Location where) {
  const std::lock_guard lock(communication_mutex());
  if (const Connection& own = *connection; !own.has_ended)
    own.meetings.attend(Arrival::failed, [&] { return Arrival{Arrival::failed, message, where}; });
}

Transport& transport_for(Connection& own, Driver& driver) {
  std::unique_ptr<Transport>& transport = own.transports[&driver];
  if (transport) return *transport;
  try {
    transport = driver.has_host_memory() ? make_host_transport(own.mpi, driver)
                                         : make_gpu_transport(own.mpi, driver.device().index);
  } catch (...) {
    own.transports.erase(&driver);
    throw;
  }
  return *transport;
}

}  // namespace

int rank() {
  refuse_if_assumed("the rank");
  const Connection* own = connected();
  return own ? own->mpi.rank() : 0;
}

int size() {
  if (is_assumed()) return assumed_size;
  const Connection* own = connected();
  return own ? own->mpi.size() : 1;
}

bool is_connected() { return connection && connection.load()->mpi.size() > 1; }

void use_communicator(int handle) {
  const std::lock_guard lock(communication_mutex());
  if (connection) fail("a communicator must be given once, before anything else asks about the ranks");
  connect(&handle);
}

void assume_size(int size) {
  if (size < 0) fail("a number of ranks cannot be {}", size);
  assumed_size = size > 1 ? size : 0;
}

bool is_assumed() { return assumed_size > 0; }

void together(FunctionRef<void()> work) {
  connected();
  const std::lock_guard lock(communication_mutex());
  try {
    work();
  } catch (...) {
    share_exception();
  }
}

void share_exception() {
  if (!is_connected() || is_assumed()) throw;
  try {
    throw;
  } catch (const SharedError&) {
    throw;
  } catch (const Error& error) {
    announce_failure(error.message(), error.where());
    throw SharedError(fmt::format("{} (on rank {})", error.message(), rank()), error.where());
  } catch (const std::exception& exception) {
    announce_failure(exception.what(), CallSite::current());
    throw;
  }
}

Transport& meet(const Collective& collective, Driver& driver) {
  const auto& [form, payloads] = collective;
  refuse_if_assumed(name_of(form.kind));
  if (form.ranks != size()) fail("this function was compiled for {} ranks, but there are {}", form.ranks, size());
  MeetingHash hash;
  for (const int64_t word : {int64_t{driver.has_host_memory()}, static_cast<int64_t>(form.kind),
                             static_cast<int64_t>(form.reduction), form.peer, form.tag})
    hash.add(word);
  for (const Payload& payload : payloads) {
    if (driver.has_host_memory() && payload.elements() > INT_MAX)
      fail("MPI takes at most {} elements of a tensor from each rank, but got {}", INT_MAX, payload.elements());
    hash.add(std::ssize(payload.block) << 8 | static_cast<int>(payload.dtype));
    for (const int64_t length : payload.block) hash.add(length);
  }
  Transport& transport = transport_for(*connection, driver);
  attend(*connection, hash, [&] { return describe(collective); });
  return transport;
}

void meet(std::string_view place) {
  refuse_if_assumed(place);
  if (size() == 1) return;
  MeetingHash hash;
  for (const char letter : place) hash.add(letter);
  attend(*connection, hash, [&] { return std::string(place); });
}

int64_t maximum(int64_t own, std::string_view place) {
  if (size() == 1) return own;
  together([&] {
    meet(place);
    connection.load()->mpi.exchange({CollectiveKind::all_reduce, &own, &own, 1, i64, Reduction::max});
  });
  return own;
}

std::vector<std::string> gather_texts(const std::string& own, std::string_view place) {
  if (size() == 1) return {own};
  // Each text is padded with zeros to one length, and at least one zero ends it.
  const int64_t longest = maximum(std::ssize(own) + 1, place);
  if (longest > INT_MAX) fail("a rank has more than 2 GB to send to rank 0");
  std::vector<std::string> texts;
  together([&] {
    std::string padded = own, all(rank() == 0 ? longest * size() : 0, '\0');
    padded.resize(longest);
    meet(place);
    connection.load()->mpi.gather(padded.data(), all.data(), static_cast<int>(longest));
    for (size_t first = 0; first < all.size(); first += longest) texts.emplace_back(all.c_str() + first);
  });
  return texts;
}

}  // namespace tfc::rt::world
