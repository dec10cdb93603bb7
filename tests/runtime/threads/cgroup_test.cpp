#include "runtime/threads/cgroup.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "tests/support/catch.h"

namespace tfc::test {
namespace {

using Files = std::map<std::string, std::string>;

/// The quota, in CPUs rounded up, on a machine with these files, or 0 for none.
int quota_with(const Files& files) {
  const auto root = std::filesystem::temp_directory_path() / ("tfc-cgroup-" + std::to_string(getpid()));
  for (const auto& [path, text] : files) {
    create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  }
  const int quota = rt::cgroup_cpu_quota(root).value_or(0);
  remove_all(root);
  return quota;
}

void set_v1_quota(Files& files, const std::string& group, int microseconds) {
  files["sys/fs/cgroup/cpu,cpuacct" + group + "/cpu.cfs_quota_us"] = std::to_string(microseconds);
  files["sys/fs/cgroup/cpu,cpuacct" + group + "/cpu.cfs_period_us"] = "100000";
}

TEST_CASE("the least quota of a v1 cgroup and its ancestors binds") {
  Files files{{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/jobs/a:b\n0::/"},
              {"proc/self/mountinfo",
               "38 36 0:34 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
               "37 36 0:33 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct"}};
  set_v1_quota(files, "", -1);
  set_v1_quota(files, "/other", 100'000);
  CHECK(quota_with(files) == 0);
  set_v1_quota(files, "/jobs/a:b", 450'000);
  CHECK(quota_with(files) == 5);
  set_v1_quota(files, "/jobs", 300'000);
  CHECK(quota_with(files) == 3);
}

TEST_CASE("a container's v1 cgroup is found in the subtree that it has mounted") {
  Files files{
      {"proc/self/cgroup", "4:cpu,cpuacct:/docker/1f/worker"},
      {"proc/self/mountinfo", "7 6 0:3 /docker/1f /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct"}};
  set_v1_quota(files, "", 400'000);
  CHECK(quota_with(files) == 4);
  set_v1_quota(files, "/worker", 50'000);
  CHECK(quota_with(files) == 1);
}

TEST_CASE("the least quota of a v2 cgroup and its ancestors binds") {
  Files files{{"proc/self/cgroup", "0::/jobs/a"},
              {"proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"},
              {"sys/fs/cgroup/jobs/a/cpu.max", "max 100000"}};
  CHECK(quota_with(files) == 0);
  files["sys/fs/cgroup/jobs/cpu.max"] = "150000 100000";
  CHECK(quota_with(files) == 2);
  CHECK(quota_with({}) == 0);
}

}  // namespace
}  // namespace tfc::test
