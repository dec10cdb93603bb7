#include "runtime/cuda/pending_releases.h"

#include "runtime/cuda/thread_state.h"

namespace tfc::rt {

void PendingReleases::add(Release release, cu::Stream stream) {
  if (spare_events_.empty()) spare_events_.push_back(cu::new_event(cu::event_without_timing));
  cu::check(cu::api().record_event(spare_events_.back(), stream), "record an event");
  pending_.push_back({spare_events_.back(), std::move(release)});
  spare_events_.pop_back();
}

std::vector<PendingReleases::Release> PendingReleases::take_due() {
  if (pending_.empty()) return {};
  const RelaxedCaptureScope relaxed;
  std::vector<Release> due;
  while (!pending_.empty() && cu::api().query_event(pending_.front().passed) == cu::success) {
    spare_events_.push_back(pending_.front().passed);
    due.push_back(std::move(pending_.front().release));
    pending_.pop_front();
  }
  return due;
}

}  // namespace tfc::rt
