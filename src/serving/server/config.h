// The configuration of `turnout serve`. docs/serving.md describes each setting.
#pragma once

#include <chrono>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "serving/api/keys.h"
#include "serving/gateway/settings.h"
#include "serving/http/fair_queue.h"
#include "serving/http/server.h"
#include "serving/live/live_router.h"
#include "serving/store/decision_recorder.h"
#include "serving/tracing/settings.h"

namespace turnout::serving {

// A quarter of what the process may use, up to 1 GiB.
std::size_t default_memory_bytes();

struct Config {
  std::string host = "127.0.0.1";
  int port = 8080;
  std::string store{};  // as open_store() takes it; empty: TURNOUT_STORE, or else beside the first router
  std::vector<LiveOptions> routers{};
  std::set<std::string> approval_is_set{};  // the routers whose `needs_approval` was given
  StartOverrides overrides{};
  std::vector<Key> keys{};
  bool allow_no_keys = false;                // beyond loopback
  std::vector<std::string> allowed_hosts{};  // names that a server without keys answers to, in lower case
  int workers = 0;                           // 0: one for each thread
  Retention retention{};
  http::Limits http{};
  std::size_t max_texts = 256;
  http::QueueLimits queue{};
  std::size_t memory_bytes = default_memory_bytes();  // for what requests hold, all together
  std::chrono::milliseconds notice{0};                // how long /readyz fails before draining starts
  std::chrono::milliseconds drain{20'000};
  gateway::Settings gateway{};
  tracing::Settings tracing{};
};

// Reads YAML, and the keys that it points to. Paths are taken from the file's folder. Errors name the line.
Config read_config(const std::filesystem::path& file);

// Reads `file`, if one is given, and adds a command line's router files and --model. Every router gets its
// name.
Config config_with_routers(const std::string& file, const std::vector<std::string>& routers,
                           const std::string& model);

// Adds the defaults that depend on other settings, the keys in TURNOUT_ROUTING_KEY and TURNOUT_ADMIN_KEY, and
// what the OTEL_* variables say. Throws if the whole is unsafe or makes no sense.
Config completed(Config config);

}  // namespace turnout::serving
