#include "inference/hub/hub_environment.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>

#include "base/cache_dir.h"
#include "base/utf8.h"

namespace turnout::inference {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kDefaultTimeout{10};
constexpr std::chrono::seconds kMaxTimeout{3600};

bool is_on(const char* name) {
  const std::string value = ascii_lowercase(environment(name).value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::optional<fs::path> path_from(const char* name) {
  const auto value = environment(name);
  if (!value) return std::nullopt;
  const auto home = environment("HOME");
  if (home && (*value == "~" || value->starts_with("~/"))) return *home + value->substr(1);
  return *value;
}

std::chrono::seconds timeout_from(const char* name) {
  const std::string value = environment(name).value_or("");
  std::int64_t seconds = 0;
  std::from_chars(value.data(), value.data() + value.size(), seconds);
  return seconds > 0 ? std::min(std::chrono::seconds(seconds), kMaxTimeout) : kDefaultTimeout;
}

fs::path hub_home() {
  return path_from("HF_HOME").value_or(user_cache_dir() / "huggingface");
}

std::string token() {
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  std::string text = environment("HF_TOKEN").value_or(environment("HUGGING_FACE_HUB_TOKEN").value_or(""));
  if (text.empty()) std::ifstream(path_from("HF_TOKEN_PATH").value_or(hub_home() / "token")) >> text;
  std::erase_if(text, [](unsigned char c) { return c <= ' '; });
  return text;
}

}  // namespace

fs::path hub_cache_dir() {
  if (const auto dir = path_from("HF_HUB_CACHE")) return *dir;
  return path_from("HUGGINGFACE_HUB_CACHE").value_or(hub_home() / "hub");
}

std::optional<std::string> hub_offline_variable() {
  const char* name = environment("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";
  if (!is_on(name)) return std::nullopt;
  return name;
}

HubAccess hub_access() {
  std::string endpoint = environment("HF_ENDPOINT").value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return {endpoint, token(), timeout_from("HF_HUB_ETAG_TIMEOUT"), timeout_from("HF_HUB_DOWNLOAD_TIMEOUT")};
}

}  // namespace turnout::inference
