// Who this process is among the others.

#include "frontend/dsl/distributed/ranks.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "frontend/dsl/trace/state.h"
#include "frontend/dsl/trace/trace.h"
#include "runtime/distributed/launcher.h"
#include "runtime/distributed/world.h"
#include "tfc/dsl.h"

namespace tfc {
namespace {

struct RankVariables {
  std::mutex mutex;
  std::map<std::string, Variable> by_device;
};

RankVariables& rank_variables() {
  static auto* const all = new RankVariables;  // Never destroyed: its memory belongs to devices that may go first.
  return *all;
}

/// Reads the rank from a variable, so that one object file can serve all ranks. Here the variable holds 0. The runtime
/// sets a model's copy of it when it opens the model.
Tensor rank_at_run_time() {
  const Device device = detail::Trace::current() ? detail::Trace::current()->device() : default_device();
  const std::lock_guard lock(rank_variables().mutex);
  Variable& own = rank_variables().by_device[device.name()];
  if (!own.defined()) outside_trace([&] { own = variable(zeros({}, i64).to(device)); });
  return own.value();
}

void note_world_in_trace() {
  if (detail::Trace* trace = detail::Trace::current()) trace->uses_world = true;
}

}  // namespace

bool detail::holds_rank(const Cell& variable) {
  const std::lock_guard lock(rank_variables().mutex);
  for (const auto& [device, own] : rank_variables().by_device)
    if (own.identity() == &variable) return true;
  return false;
}

namespace distributed {

int rank(Location where) {
  const CallSite at(where);
  note_world_in_trace();
  return rt::world::rank();
}

int size(Location where) {
  const CallSite at(where);
  note_world_in_trace();
  return rt::world::size();
}

int64_t first_read(const Variable& variable) {
  if (!is_tracing()) fail("first_read needs a function that is being traced");
  const auto& sources = detail::Trace::current()->sources();
  const auto is_it = [&](const detail::Trace::Source& source) { return source.variable.get() == variable.identity(); };
  return std::ranges::find_if(sources, is_it) - sources.begin();
}

void use_communicator(int handle, Location where) {
  const CallSite at(where);
  rt::world::use_communicator(handle);
}

void together(const std::string& name, FunctionRef<void()> work, Location where) {
  const detail::CallingSite site(where);
  if (is_tracing()) fail("{} makes the host wait for the other ranks, so use it outside `jit`", name);
  rt::world::together([&] {
    site.call(work);
    rt::world::meet(name);
  });
}

void barrier(Location where) {
  together("a barrier", [] {}, where);
}

void assume_size(int ranks, Location where) {
  const CallSite at(where);
  rt::world::assume_size(ranks);
}

bool is_size_assumed() { return rt::world::is_assumed(); }

Tensor rank_value(Location where) {
  const CallSite at(where);
  const detail::Trace* trace = detail::Trace::current();
  return is_size_assumed() && trace && trace->is_ahead_of_time() ? rank_at_run_time() : Tensor(rank());
}

Tensor process_number() { return is_size_assumed() ? rank_at_run_time() : Tensor(rt::launcher().rank); }

}  // namespace distributed
}  // namespace tfc
