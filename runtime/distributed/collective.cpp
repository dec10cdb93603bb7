#include "runtime/distributed/collective.h"

#include "runtime/memory/array.h"
#include "runtime/support/fail.h"

namespace tfc::rt {

std::string_view name_of(CollectiveKind kind) {
  constexpr std::string_view names[] = {"all_reduce",     "reduce",     "broadcast", "all_gather",
                                        "reduce_scatter", "all_to_all", "shift",     "shift"};
  return names[static_cast<int>(kind)];
}

int CollectiveForm::along(int64_t place) const {
  if (kind == CollectiveKind::rotate) return static_cast<int>((place % ranks + ranks) % ranks);
  return place >= 0 && place < ranks ? static_cast<int>(place) : -1;
}

double CollectiveForm::traffic() const {
  const auto others = static_cast<double>(ranks - 1);
  if (kind == CollectiveKind::all_reduce) return 2 * others / static_cast<double>(ranks);
  return takes_stack(kind) || gives_stack(kind) ? others : 1;
}

int CollectiveForm::hops() const {
  if (kind >= CollectiveKind::all_to_all) return 1;
  return static_cast<int>(ranks - 1) * (kind == CollectiveKind::all_reduce ? 2 : 1);
}

int64_t Payload::elements() const { return element_count(block); }

size_t Collective::bytes() const {
  size_t total = 0;
  for (const Payload& payload : payloads) total += payload.bytes();
  return total;
}

std::string describe(const Collective& collective) {
  constexpr size_t most_shown = 4;
  const auto& [form, payloads] = collective;
  std::string text(name_of(form.kind));
  if (form.reduction != Reduction::add) text += form.reduction == Reduction::min ? " with min" : " with max";
  if (form.kind == CollectiveKind::broadcast) text += fmt::format(" from rank {}", form.peer);
  if (form.kind >= CollectiveKind::rotate)
    text += fmt::format(" by {}{}", form.peer, form.kind == CollectiveKind::shift ? ", not periodic," : "");
  text += takes_stack(form.kind) ? " in blocks of " : " of ";
  for (size_t i = 0; i < payloads.size() && i < most_shown; ++i)
    text += (i == 0 ? "" : " and ") + describe(payloads[i].dtype, payloads[i].block);
  if (payloads.size() > most_shown) text += fmt::format(" and {} more", payloads.size() - most_shown);
  if (form.tag < 0)
    text += " (for a derivative, which all ranks must take alike: choose by rank with `where`, not `if`)";
  return text;
}

}  // namespace tfc::rt
