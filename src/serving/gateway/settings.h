// The gateway's settings. docs/gateway.md describes each setting.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/net/streaming_client.h"
#include "serving/gateway/protocols/api.h"
#include "serving/gateway/rules.h"
#include "serving/gateway/spend/prices.h"
#include "serving/screen/rule.h"

namespace turnout::serving::gateway {

// Prices as the configuration gives them.
struct OwnPrices {
  Prices given{};
  std::map<std::string, std::string> listed_as{};  // models, and their names in the price file
};

struct Upstream {
  std::string name;
  std::string url;    // without a last "/"
  std::string key{};  // its own, if it has one
  bool takes_callers_key = false;
  std::vector<std::string> models{};
  bool takes_images = false;
  bool takes_tools = false;
  std::string ca_file{};
  StreamLimits limits{};
  OwnPrices prices{};  // they outrank the gateway's
  std::set<Api> apis{Api::kChat, Api::kResponses, Api::kCompletions, Api::kEmbeddings};
  std::string key_header{};  // if it is not the protocol's
  std::map<std::string, std::string> query{};
  std::map<std::string, std::int64_t> context_tokens{};  // by model
};

struct Destination {
  std::string upstream;
  std::string model;  // may be empty under Settings::routes, for the route's target or name

  bool operator==(const Destination&) const = default;
};

struct Restriction {
  std::string router{};
  std::vector<Destination> to{};
  screen::Rule rule{};
};

// A bit for each of Settings::restrictions that a request has matched.
using Confinement = std::uint32_t;
inline constexpr std::size_t kMaxRestrictions = 32;
// A request whose texts have more bytes in all is too long to be screened.
inline constexpr std::size_t kMaxReadBytes = 4 << 20;

struct JudgeSettings {
  Destination at{};
  std::chrono::milliseconds timeout{5'000};
  bool hears_out_of_scope = false;
};

// What a route sets in a request: for each protocol, a JSON merge patch or nothing.
using Parameters = std::array<std::string, kApiNames.size()>;

struct ToolFilterSettings {
  std::string router{};
  int keep = 20;
  std::vector<std::string> always{};  // globs
};

struct Settings {
  std::string router{};
  std::string auto_name = "auto";
  std::vector<Upstream> upstreams{};  // none: there is no gateway
  std::map<std::string, std::vector<Destination>> routes{};
  std::vector<Destination> defaults{};
  std::optional<JudgeSettings> judge{};
  std::vector<Restriction> restrictions{};
  std::vector<Rule> rules{};
  std::vector<RouteDetails>
      rules_routes{};  // those under `routes` that rules name, which the router may lack
  std::map<std::string, Parameters> parameters{};  // by route, or parent of routes
  std::map<std::string, int> strength{};           // by model; a stronger one has a higher number
  bool drops_thinking = false;
  std::optional<ToolFilterSettings> tool_filter{};
  bool shadow = false;
  std::size_t max_requests = 2048;
  std::size_t body_bytes = 32 << 20;
  std::size_t read_bytes = kMaxReadBytes;  // of one text, in search of a restrictive route
  bool logs_texts = false;
  std::chrono::days pin_age{30};
  OwnPrices prices{};
  Prices price_list{};                // of the price file, for the models that have no other
  std::optional<Destination> best{};  // if it is not the router's
  std::chrono::milliseconds cache_life = std::chrono::minutes(5);
  std::optional<double> quality{};
  double explore = 0;

  bool is_on() const { return !upstreams.empty(); }
  // A lone upstream that lists no models is given every name.
  bool passes_any_model() const { return upstreams.size() == 1 && upstreams[0].models.empty(); }
  const Upstream* find(const std::string& upstream) const;
  // The destinations that serve this model.
  std::vector<Destination> serving(const std::string& model) const;
  // The upstreams that speak this protocol.
  std::vector<const Upstream*> speaking(Api api) const;
  std::vector<const Restriction*> matched(Confinement confinement) const;
  bool has_prices() const;
  const Price* price_of(const Destination& destination) const;  // null if it has none
};

// Names every router and upstream that was left to be inferred, and lists each model with its upstream.
// Throws if the whole makes no sense.
Settings completed(Settings settings, const std::vector<std::string>& routers);

}  // namespace turnout::serving::gateway
