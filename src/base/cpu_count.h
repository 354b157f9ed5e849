#pragma once

#include <filesystem>
#include <optional>

namespace turnout::inline base {

// How many threads can run at once: the affinity mask, capped by the cgroup's quota.
int usable_cpus();

// The tightest CPU quota on this process's cgroup (v1 or v2) and its ancestors, in processors.
// `root` holds proc/ and sys/.
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root = "/");

}  // namespace turnout::inline base
