// The formats are those of cgroups(7) and proc_pid_mountinfo(5).

#include "runtime/threads/cgroup.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <vector>

namespace tfc::rt {
namespace {

enum class CgroupVersion { v1, v2 };

constexpr int no_quota = INT_MAX;

/// Empty if the file cannot be read.
std::string read_system_file(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), &std::fclose);
  std::string text;
  if (!file) return text;
  char part[4096];
  while (const size_t bytes = std::fread(part, 1, sizeof part, file.get())) text.append(part, bytes);
  return text;
}

std::vector<std::string_view> split_at(char separator, std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

bool lists_cpu(std::string_view controllers) { return std::ranges::count(split_at(',', controllers), "cpu") > 0; }

/// From the lines "ID:CONTROLLERS:PATH" of /proc/self/cgroup. The line for v2 names no controllers.
std::string_view group_of_process(std::string_view groups, CgroupVersion version) {
  for (const std::string_view line : split_at('\n', groups)) {
    const std::vector<std::string_view> fields = split_at(':', line);
    if (fields.size() < 3) continue;
    const bool matches = version == CgroupVersion::v1 ? lists_cpu(fields[1]) : fields[1].empty();
    if (matches) return line.substr(fields[2].data() - line.data());
  }
  return "";
}

/// A container sees only a subtree of the groups: where "/docker/1f" is mounted, the group "/docker/1f/a" is at "/a".
std::string_view path_in_mount(std::string_view group, std::string_view mounted_group) {
  if (mounted_group == "/") return group;
  const bool is_below = group.starts_with(std::string(mounted_group) + "/");
  return is_below ? group.substr(mounted_group.size()) : "";
}

int quota_of_group(const std::string& folder, CgroupVersion version) {
  // Either way the text is "QUOTA PERIOD", and no quota reads as "max" or -1.
  const std::string text = version == CgroupVersion::v2 ? read_system_file(folder + "/cpu.max")
                                                        : read_system_file(folder + "/cpu.cfs_quota_us") +
                                                              read_system_file(folder + "/cpu.cfs_period_us");
  char* rest = nullptr;
  const long quota = std::strtol(text.c_str(), &rest, 10);
  const long period = std::strtol(rest, nullptr, 10);
  if (quota <= 0 || period <= 0) return no_quota;
  return static_cast<int>(std::min<long>((quota + period - 1) / period, no_quota));
}

/// The quota of each ancestor binds too.
int least_quota(const std::string& mount_point, std::string_view path, CgroupVersion version) {
  int least = quota_of_group(mount_point, version);
  for (; path.starts_with('/') && path != "/"; path = path.substr(0, path.rfind('/')))
    least = std::min(least, quota_of_group(mount_point + std::string(path), version));
  return least;
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::string& root) {
  const std::string groups = read_system_file(root + "/proc/self/cgroup");
  const std::string mounts = read_system_file(root + "/proc/self/mountinfo");
  int least = no_quota;
  for (const std::string_view line : split_at('\n', mounts)) {
    // "ID PARENT DEVICE MOUNTED_GROUP MOUNT_POINT ... - TYPE SOURCE OPTIONS"
    const std::vector<std::string_view> fields = split_at(' ', line);
    if (fields.size() < 10) continue;
    const std::string_view mounted_group = fields[3], mount_point = fields[4];
    const std::string_view type = fields[fields.size() - 3], options = fields.back();
    if (type != "cgroup2" && !(type == "cgroup" && lists_cpu(options))) continue;
    const CgroupVersion version = type == "cgroup2" ? CgroupVersion::v2 : CgroupVersion::v1;
    const std::string_view path = path_in_mount(group_of_process(groups, version), mounted_group);
    least = std::min(least, least_quota(root + std::string(mount_point), path, version));
  }
  if (least == no_quota) return std::nullopt;
  return least;
}

}  // namespace tfc::rt
