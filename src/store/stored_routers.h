#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace turnout {

// The names of the routers that have changes in a SQLite store, which is open.
std::vector<std::string> stored_routers(const std::filesystem::path& file);

}  // namespace turnout
