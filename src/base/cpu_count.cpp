#include "base/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "base/memory_limit.h"

namespace turnout::inline base {
namespace {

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
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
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

}  // namespace turnout::inline base
