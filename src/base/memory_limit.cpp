#include "base/memory_limit.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace turnout::inline base {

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

}  // namespace turnout::inline base
