#include "base/cache_dir.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace turnout::inline base {
namespace {

std::filesystem::path home_dir() {
  if (const auto home = environment("HOME")) return *home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_dir : "/";
}

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::filesystem::path user_cache_dir() {
  if (const auto dir = environment("XDG_CACHE_HOME")) return *dir;
  return home_dir() / ".cache";
}

std::filesystem::path turnout_cache_dir() {
  if (const auto dir = environment("TURNOUT_CACHE")) return *dir;
  return user_cache_dir() / "turnout";
}

}  // namespace turnout::inline base
