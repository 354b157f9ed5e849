#include "base/resource_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

namespace turnout::inline base {
namespace {

// Gives the folders of this process's cgroups (v1 or v2) for a controller, and those of their ancestors.
std::vector<std::filesystem::path> cgroup_folders(std::string_view controller,
                                                  const std::filesystem::path& root) {
  const std::string listed = "," + std::string(controller) + ",";
  std::vector<std::filesystem::path> folders;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is "id:controllers:path"; v2 names no controllers.
  for (std::string line; std::getline(memberships, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(listed) == std::string::npos) continue;

    // A container may see the host's path while its own group is mounted at the top, so go all the way up.
    auto group = std::filesystem::path(line.substr(second + 1)).relative_path();
    for (;; group = group.parent_path()) {
      folders.push_back(root / "sys/fs/cgroup" / controllers / group);
      if (group.empty()) break;
    }
  }
  return folders;
}

// No limit is spelled "max" in v2 and -1 in v1; neither reads as a positive number.
std::optional<double> quota_of(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (std::ifstream v2(group / "cpu.max"); v2) {
    v2 >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

int affinity_count() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root) {
  std::optional<double> tightest;
  for (const std::filesystem::path& group : cgroup_folders("cpu", root)) {
    const auto quota = quota_of(group);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
  }
  return tightest;
}

int usable_cpus() {
  int cpus = affinity_count();
  // Rounded down: a thread that overdraws the quota gets the whole group throttled.
  if (const auto quota = cgroup_cpu_quota(); quota && *quota < cpus) cpus = static_cast<int>(*quota);
  return std::max(cpus, 1);
}

std::uint64_t memory_limit(const std::filesystem::path& root) {
  const long pages = sysconf(_SC_PHYS_PAGES);
  std::uint64_t limit = pages > 0 ? static_cast<std::uint64_t>(pages) * sysconf(_SC_PAGESIZE) : UINT64_MAX;
  for (const std::filesystem::path& group : cgroup_folders("memory", root)) {
    // No limit is spelled "max" in v2, and as a huge number in v1.
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (std::uint64_t bytes = 0; std::ifstream(group / name) >> bytes) limit = std::min(limit, bytes);
    }
  }
  return limit;
}

}  // namespace turnout::inline base
