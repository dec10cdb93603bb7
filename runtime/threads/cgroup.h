#pragma once

#include <optional>
#include <string>

namespace tfc::rt {

/// How many CPUs the quotas of this process's cgroups let it keep busy, rounded up, if there is a quota. It reads
/// cgroup v1 and v2. `root` stands for "/", so that a test can lay out /proc and /sys for itself.
std::optional<int> cgroup_cpu_quota(const std::string& root = "");

}  // namespace tfc::rt
