// The variables of the huggingface_hub package, with its defaults.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

namespace turnout::inference {

std::filesystem::path hub_cache_dir();

// The name of the variable that forbids requests, if one does.
std::optional<std::string> hub_offline_variable();

struct HubAccess {
  std::string endpoint;  // with no slash at its end
  std::string token;     // may be empty
  std::chrono::seconds metadata_timeout;
  std::chrono::seconds download_timeout;
};

HubAccess hub_access();

}  // namespace turnout::inference
