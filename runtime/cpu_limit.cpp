#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>
#include <thread>

#include "runtime/thread_pool.h"

namespace tfc::rt {
namespace {

std::string read_small_file(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), &std::fclose);
  std::string text(4096, '\0');
  text.resize(file ? std::fread(text.data(), 1, text.size(), file.get()) : 0);
  return text;
}

/// From "QUOTA PERIOD". No quota reads as "max" or -1.
int limit_by_quota(int limit, const std::string& text) {
  char* rest = nullptr;
  const long quota = std::strtol(text.c_str(), &rest, 10);
  const long period = std::strtol(rest, nullptr, 10);
  return quota > 0 && period > 0 ? static_cast<int>(std::min<long>(limit, (quota + period - 1) / period)) : limit;
}

}  // namespace

int cpu_limit() {
  cpu_set_t allowed;
  int limit = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());

  const std::string root = "/sys/fs/cgroup";
  limit = limit_by_quota(
      limit, read_small_file(root + "/cpu/cpu.cfs_quota_us") + read_small_file(root + "/cpu/cpu.cfs_period_us"));

  // In cgroup v2 the line "0::PATH" names the process's group, and each ancestor's quota binds too.
  const std::string groups = "\n" + read_small_file("/proc/self/cgroup");
  const size_t line = groups.find("\n0::");
  std::string path = line == std::string::npos ? "" : groups.substr(line + 4, groups.find('\n', line + 1) - line - 4);
  for (;; path.resize(path.rfind('/'))) {
    limit = limit_by_quota(limit, read_small_file(root + path + "/cpu.max"));
    if (path.find('/') == std::string::npos) return std::max(limit, 1);
  }
}

}  // namespace tfc::rt
