// A *ticket* is a list of integers that no other draw gets, from which random numbers are made. The threads of a body,
// or the slices of a `vmap`, cannot all advance one variable. So the whole body takes one ticket from the scope around
// it, and each thread or slice appends its own number and a count of its draws. In a `tabulate`, thread 7's second draw
// gets
//
//   [advance(state), 7, 2]
//
// and `state` advances once, when the body closes.

#include <algorithm>

#include "frontend/dsl/trace/trace.h"
#include "tfc/control_flow.h"
#include "tfc/elementwise.h"

namespace tfc {
namespace detail {

Tensors Scopes::take_ticket(const CellRef& state, Advance advance) {
  Tensors ticket{advance(read(state))};
  CellRef innermost = state;
  for (Scope& scope : scopes_) {
    if (scope.birth < state->birth) continue;
    if (scope.thread && !scope.member_index) fail("a combiner cannot draw random numbers without a seed");
    if (!scope.member_index) continue;
    auto counter = std::ranges::find(scope.counters, state, &TicketCounter::state);
    if (counter == scope.counters.end()) {
      const Cell count{
          .birth = scope.birth + 1, .trace = Trace::current()->serial(), .value = wrap(builder().integer(u64, 0))};
      counter = scope.counters.insert(counter, {state, advance, std::make_shared<Cell>(count)});
    }
    innermost = counter->count;
    ticket.push_back((*scope.member_index)());
    ticket.push_back(read(innermost) + 1);
  }
  write(innermost, ticket.back());
  return ticket;
}

void Scopes::take_shared_tickets(const Scope& closed) {
  for (const TicketCounter& counter : closed.counters) take_ticket(counter.state, counter.advance);
}

}  // namespace detail

Tensors take_ticket(const Variable& state, Tensor (*advance)(const Tensor&), Location where) {
  const CallSite at(where);
  detail::Trace& trace = detail::Trace::required("take_ticket");
  return trace.scopes().take_ticket(trace.local_cell(detail::Access::cell(state)), advance);
}

}  // namespace tfc
