#include "serving/server/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "base/file.h"
#include "base/net/http_client.h"
#include "base/resource_limits.h"
#include "base/thread_pool.h"
#include "base/utf8.h"
#include "serving/live/open_routers.h"
#include "serving/server/gateway_config.h"
#include "serving/server/setting.h"

namespace turnout::serving {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMinSecretBytes = 16;
constexpr const char* kSecretRule =
    "must be 16 or more ASCII characters without spaces; try `openssl rand -hex 24`";

bool is_good_secret(std::string_view secret) {
  return secret.size() >= kMinSecretBytes && is_one_ascii_word(secret);
}

std::string name_of(const LiveOptions& router) {
  return router.name.empty() ? repair_utf8(router.file.stem().string()) : router.name;
}

void read_paths(const Setting& list, std::vector<fs::path>& paths) {
  list.items([&](const Setting& one) { paths.push_back(one.existing_path()); });
}

void add_router(const Setting& item, Config& config) {
  std::vector<LiveOptions>& routers = config.routers;
  LiveOptions router;
  std::optional<bool> needs_approval;
  if (item.is_text()) {
    router.file = item.existing_path();
  } else {
    item.fields({
        {"file", [&](const Setting& s) { router.file = s.existing_path(); }},
        {"name", [&](const Setting& s) { router.name = s.text(); }},
        {"model", [&](const Setting& s) { router.loading.model = s.existing_path(); }},
        {"llm_url", [&](const Setting& s) { router.loading.llm.url = s.text(); }},
        {"check", [&](const Setting& s) { read_paths(s, router.check); }},
        {"validate", [&](const Setting& s) { read_paths(s, router.validation); }},
        {"check_tolerance", [&](const Setting& s) { router.check_tolerance = s.number(0.0, 1.0); }},
        {"least_accuracy", [&](const Setting& s) { router.least_accuracy = s.number(0.0, 1.0); }},
        {"needs_approval", [&](const Setting& s) { needs_approval = s.flag(); }},
        {"most_waiting", [&](const Setting& s) { router.most_waiting = s.count(); }},
        {"watch_seconds", [&](const Setting& s) { router.watch_every = s.seconds(0); }},
        {"refit_after", [&](const Setting& s) { router.refit_after = s.count(0); }},
    });
  }
  if (router.file.empty()) item.refuse("needs a 'file'");
  router.name = name_of(router);
  if (std::ranges::count(routers, router.name, &LiveOptions::name) > 0)
    item.refuse(fmt::format("is a second router called '{}'; give it another 'name'", excerpt(router.name)));
  router.needs_approval = needs_approval.value_or(true);
  if (needs_approval) config.approval_is_set.insert(router.name);
  routers.push_back(std::move(router));
}

std::string secret_in_file(const Setting& file) {
  const fs::path path = file.existing_path();
  try {
    const std::string contents = read_file(path);
    return contents.substr(0, contents.find_last_not_of(" \r\n") + 1);
  } catch (const Error& error) {
    file.refuse(fmt::format("cannot be read: {}", error.what()));
  }
}

bool clashes(const Key& key, const std::vector<Key>& keys) {
  return std::ranges::any_of(
      keys, [&](const Key& other) { return other.name == key.name || other.secret == key.secret; });
}

void add_key(const Setting& item, std::vector<Key>& keys) {
  Key key;
  bool has_kind = false;
  std::vector<std::string> secrets;
  item.fields({
      {"name", [&](const Setting& s) { key.name = s.text(); }},
      {"kind",
       [&](const Setting& s) {
         key.is_admin = s.choice({"routing", "admin"}) == 1;
         has_kind = true;
       }},
      {"env", [&](const Setting& s) { secrets.push_back(s.variable()); }},
      {"file", [&](const Setting& s) { secrets.push_back(secret_in_file(s)); }},
      {"secret", [&](const Setting& s) { secrets.push_back(s.text()); }},
  });
  if (key.name.empty() || !has_kind || secrets.size() != 1)
    item.refuse("needs a 'name', a 'kind', and one of 'env', 'file' and 'secret'");
  key.secret = secrets[0];
  if (!is_good_secret(key.secret)) item.refuse(fmt::format("has a secret that {}", kSecretRule));
  if (clashes(key, keys)) item.refuse("has the name or the secret of an earlier key");
  keys.push_back(std::move(key));
}

void read_log(const Setting& section, Retention& retention) {
  constexpr KeptTexts kTexts[] = {KeptTexts::kNone, KeptTexts::kDoubtful, KeptTexts::kAll};
  section.fields({
      {"enabled", [&](const Setting& s) { retention.logs = s.flag(); }},
      {"texts", [&](const Setting& s) { retention.texts = kTexts[s.choice({"none", "doubtful", "all"})]; }},
      {"days", [&](const Setting& s) { retention.age = std::chrono::days(s.number(1, 36500)); }},
      {"rows", [&](const Setting& s) { retention.rows = s.count(); }},
      {"sample", [&](const Setting& s) { retention.sample = s.number(0.0, 1.0); }},
  });
}

void read_limits(const Setting& section, Config& config) {
  section.fields({
      {"body_bytes", [&](const Setting& s) { config.http.body_bytes = s.count(); }},
      {"texts", [&](const Setting& s) { config.max_texts = s.count(); }},
      {"connections", [&](const Setting& s) { config.http.connections = s.count(); }},
      {"memory_bytes", [&](const Setting& s) { config.memory_bytes = s.count(); }},
      {"queue_texts", [&](const Setting& s) { config.queue.texts = s.count(); }},
      {"queue_bytes", [&](const Setting& s) { config.queue.bytes = s.count(); }},
      {"idle_seconds", [&](const Setting& s) { config.http.idle = s.seconds(0.1); }},
      {"request_seconds", [&](const Setting& s) { config.http.request = s.seconds(0.1); }},
      {"response_seconds", [&](const Setting& s) { config.http.response = s.seconds(0.1); }},
      {"notice_seconds", [&](const Setting& s) { config.notice = s.seconds(0); }},
      {"drain_seconds", [&](const Setting& s) { config.drain = s.seconds(1); }},
  });
}

void read_tracing(const Setting& section, tracing::Settings& settings) {
  const auto read_url = [&](const Setting& url) {
    if (!origin_of(url.text())) url.refuse("must be an http or https URL");
    settings.url = url.text();
  };
  const auto read_header = [&](const std::string& name, const Setting& variable) {
    const std::string value(trim(variable.variable()));
    if (!tracing::is_header(name, value))
      variable.refuse("is not a header's name, or has control characters");
    settings.headers[ascii_lowercase(name)] = value;
  };
  section.fields({
      {"enabled", [&](const Setting& s) { settings.is_enabled = s.flag(); }},
      {"url", read_url},
      {"headers_env", [&](const Setting& s) { s.each_field(read_header); }},
      {"ca_file", [&](const Setting& s) { settings.ca_file = s.existing_path().string(); }},
      {"service_name", [&](const Setting& s) { settings.resource["service.name"] = s.text(); }},
      {"sample", [&](const Setting& s) { settings.sample = s.number(0.0, 1.0); }},
      {"parent_based", [&](const Setting& s) { settings.is_parent_based = s.flag(); }},
  });
}

std::string read_host(const Setting& host) {
  if (!http::is_address(host.text())) host.refuse("must be an IP address or localhost");
  return host.text();
}

std::string read_store(const Setting& store) {
  return is_database_url(store.text()) ? store.text() : store.path().string();
}

std::string read_host_name(const Setting& name) {
  if (name.text().find_first_of(":/* ") != std::string::npos)
    name.refuse("must be a whole name, without a scheme or a port");
  return ascii_lowercase(name.text());
}

void add_key_from(const char* variable, Key key, std::vector<Key>& keys) {
  const char* secret = std::getenv(variable);
  if (secret == nullptr) return;
  key.secret = secret;
  // An empty one is refused too: it is likelier a slip than a wish for no key.
  if (!is_good_secret(key.secret)) fail("{} {}", variable, kSecretRule);
  // The file may name this very variable.
  if (std::ranges::any_of(keys, [&](const Key& other) {
        return other.secret == key.secret && other.is_admin == key.is_admin;
      }))
    return;
  if (clashes(key, keys))
    fail("{}: another key has its secret, or its name '{}'; change one of them", variable, key.name);
  keys.push_back(std::move(key));
}

// A misspelt name would silently turn its rule off.
void check_keys_of_rules(const Config& config) {
  for (const gateway::Rule& rule : config.gateway.rules) {
    for (const std::string& glob : rule.keys) {
      const auto has_name = [&](const Key& key) { return gateway::matches_any({&glob, 1}, key.name); };
      if (std::ranges::any_of(config.keys, has_name)) continue;
      fail<UsageError>(
          "the gateway's rule '{}' has a 'key' that is the name of none of the server's keys; check its "
          "spelling",
          excerpt(rule.name));
    }
  }
}

}  // namespace

std::size_t default_memory_bytes() {
  return std::min<std::uint64_t>(memory_limit() / 4, 1 << 30);
}

Config read_config(const fs::path& file) {
  Config config;
  Setting::in_file(file).fields({
      {"host", [&](const Setting& s) { config.host = read_host(s); }},
      {"port", [&](const Setting& s) { config.port = s.number(0, 65535); }},
      {"store", [&](const Setting& s) { config.store = read_store(s); }},
      {"routers", [&](const Setting& s) { s.items([&](const Setting& one) { add_router(one, config); }); }},
      {"keys", [&](const Setting& s) { s.items([&](const Setting& one) { add_key(one, config.keys); }); }},
      {"allow_no_keys", [&](const Setting& s) { config.allow_no_keys = s.flag(); }},
      {"allowed_hosts",
       [&](const Setting& s) {
         s.items([&](const Setting& one) { config.allowed_hosts.push_back(read_host_name(one)); });
       }},
      {"workers", [&](const Setting& s) { config.workers = s.number(0, ThreadPool::kMaxThreads); }},
      {"gateway", [&](const Setting& s) { gateway::read_settings(s, config.gateway); }},
      {"log", [&](const Setting& s) { read_log(s, config.retention); }},
      {"tracing", [&](const Setting& s) { read_tracing(s, config.tracing); }},
      {"limits", [&](const Setting& s) { read_limits(s, config); }},
  });
  return config;
}

Config config_with_routers(const std::string& file, const std::vector<std::string>& routers,
                           const std::string& model) {
  Config config = file.empty() ? Config() : read_config(file);
  if (!routers.empty() && !config.routers.empty())
    fail<UsageError>("{} lists routers too; give them in one place", file);
  for (const std::string& router : routers) config.routers.emplace_back().file = router;
  for (LiveOptions& router : config.routers) {
    router.name = name_of(router);
    if (!model.empty()) router.loading.model = model;
  }
  return config;
}

Config completed(Config config) {
  if (config.routers.empty())
    fail<UsageError>("nothing to serve; give ROUTER, or --config with a list of routers");
  if (const char* store = std::getenv("TURNOUT_STORE"); store != nullptr && config.store.empty()) {
    // A replica that fell back on a file would learn alone.
    if (*store == '\0') fail<UsageError>("TURNOUT_STORE is empty; give it a file or a URL, or unset it");
    config.store = store;
  }
  is_database_url(config.store);  // refuses other URLs
  if (const Retention& log = config.retention;
      log.sample > 0 && (!log.logs || log.texts == KeptTexts::kNone)) {
    fail<UsageError>("a sample keeps users' texts, but the log has '{}'; remove that, or the sample",
                     log.logs ? "texts: none" : "enabled: false");
  }
  std::set<std::string> names;
  for (LiveOptions& router : config.routers) {
    router.name = name_of(router);
    if (!names.insert(router.name).second) {
      fail<UsageError>("two routers are called '{}'; rename a file, or name them in a configuration",
                       excerpt(router.name));
    }
    // A misspelt file is refused before a store is made beside it. A store that exists may have a copy to
    // fall back on.
    std::error_code error;
    const fs::path store =
        config.store.empty() ? store_beside(config.routers[0].file) : fs::path(config.store);
    if (!fs::is_regular_file(router.file, error) && !fs::exists(store, error))
      fail("{}: there is no such file; give one that `turnout train` wrote", printable(router.file.string()));
    if (router.least_accuracy > 0 && router.check.empty())
      fail<UsageError>(
          "the router '{}' has least_accuracy and nothing to measure it on; give it a check file",
          excerpt(router.name));
    for (const fs::path& check : router.check) {
      if (!fs::exists(check, error)) fail("{}: there is no such check file", printable(check.string()));
    }
    if (const std::string own = store_beside(router.file);
        config.store.empty() && names.size() > 1 && fs::exists(own, error)) {
      fail<UsageError>(
          "{} holds the changes of '{}', but the store is by default the first router's; choose one with "
          "--store",
          printable(own), excerpt(router.name));
    }
  }
  if (config.store.empty()) config.store = store_beside(config.routers[0].file);
  std::vector<std::string> routers(config.routers.size());
  std::ranges::transform(config.routers, routers.begin(), &LiveOptions::name);
  config.gateway = gateway::completed(std::move(config.gateway), routers);
  config.tracing = tracing::with_environment(std::move(config.tracing));
  add_key_from("TURNOUT_ROUTING_KEY", {"routing", "", false}, config.keys);
  add_key_from("TURNOUT_ADMIN_KEY", {"admin", "", true}, config.keys);
  check_keys_of_rules(config);
  if (!http::is_address(config.host))
    fail<UsageError>("the host '{}' is not an IP address or localhost", excerpt(config.host));
  if (config.keys.empty() && !config.allow_no_keys && !http::is_loopback(config.host)) {
    fail<UsageError>(
        "on {} without keys, anyone who can reach it could read and change everything; set "
        "TURNOUT_ADMIN_KEY and TURNOUT_ROUTING_KEY, or give --allow-no-keys",
        config.host);
  }
  // On loopback without keys, whoever sends feedback is the operator.
  if (config.keys.empty() && http::is_loopback(config.host)) {
    for (LiveOptions& router : config.routers)
      router.needs_approval = router.needs_approval && config.approval_is_set.contains(router.name);
  }
  return config;
}

}  // namespace turnout::serving
