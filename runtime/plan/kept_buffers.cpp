#include "runtime/plan/kept_buffers.h"

#include <map>

namespace tfc::rt {
namespace {

struct AllEntries {
  std::mutex mutex;
  std::map<std::pair<const LoadedKernel*, const std::byte*>, std::weak_ptr<const KeptBuffers::Entry>> by_origin;
  size_t next_sweep = 0;  ///< The size at which expired entries are next removed.
};

AllEntries& all_entries() {
  static auto& all = *new AllEntries;
  return all;
}

}  // namespace

std::shared_ptr<Storage> KeptBuffers::recall(int64_t launch, const LoadedKernel* kernel, const std::byte* data) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Entry>& own = by_launch_[launch];
  if (!own || own->data != data) {
    AllEntries& all = all_entries();
    const std::lock_guard lock_of_all(all.mutex);
    const auto found = all.by_origin.find({kernel, data});
    own = found == all.by_origin.end() ? nullptr : found->second.lock();
  }
  return own ? own->made : nullptr;
}

void KeptBuffers::keep(int64_t launch, Entry entry) {
  const auto kept = std::make_shared<const Entry>(std::move(entry));
  AllEntries& all = all_entries();
  const std::scoped_lock lock(mutex_, all.mutex);
  by_launch_[launch] = kept;
  if (all.by_origin.size() >= all.next_sweep) {
    std::erase_if(all.by_origin, [](const auto& other) { return other.second.expired(); });
    all.next_sweep = 2 * all.by_origin.size() + 16;
  }
  all.by_origin[{kept->kernel.get(), kept->data}] = kept;
}

}  // namespace tfc::rt
