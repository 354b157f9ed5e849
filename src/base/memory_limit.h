#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace turnout::inline base {

// The bytes of physical memory, capped by the limits on this process's cgroup and its ancestors. `root` holds
// proc/ and sys/.
std::uint64_t memory_limit(const std::filesystem::path& root = "/");

// The folders of this process's cgroups (v1 or v2) for a controller, and those of their ancestors.
std::vector<std::filesystem::path> cgroup_folders(std::string_view controller,
                                                  const std::filesystem::path& root);

}  // namespace turnout::inline base
