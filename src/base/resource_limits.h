// The processors and the memory that this process may use. `root` is the folder that holds proc/ and sys/.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace turnout::inline base {

// How many threads can run at once: the affinity mask, capped by the cgroup's quota.
int usable_cpus();

// The tightest CPU quota on this process's cgroup (v1 or v2) and its ancestors, in processors.
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root = "/");

// The bytes of physical memory, capped by the limits on this process's cgroup and its ancestors.
std::uint64_t memory_limit(const std::filesystem::path& root = "/");

}  // namespace turnout::inline base
