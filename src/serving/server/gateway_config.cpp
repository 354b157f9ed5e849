#include "serving/server/gateway_config.h"

#include "base/cache_dir.h"
#include "base/fail.h"
#include "base/file.h"
#include "base/net/http_client.h"
#include "base/utf8.h"
#include "routing/language/language_set.h"
#include "serving/server/rules_config.h"

namespace turnout::serving::gateway {
namespace {

constexpr const char* kUrlRule =
    "must be a base URL such as http://127.0.0.1:8000/v1, with no password, /chat/completions or query (an "
    "upstream has 'query' for that)";
constexpr const char* kKeyRule = "must hold ASCII characters without spaces";

// No message repeats a URL, which may hold a secret.
std::optional<std::string> base_url(const std::string& text) {
  std::string url = text.substr(0, text.find_last_not_of('/') + 1);
  const bool has_password = url.find('@') < url.find('/', url.find("//") + 2);
  if (!is_one_ascii_word(url) || has_password || url.find_first_of("?#") != std::string::npos ||
      url.ends_with("/chat/completions") || url.ends_with("/v1/messages") ||
      url.find("://") == std::string::npos || !origin_of(url))
    return std::nullopt;
  return url;
}

// libcurl reads the file only when it connects, which for a fallback may be months away.
std::string file_of_certificates(const Setting& setting) {
  const std::filesystem::path path = setting.existing_path();
  if (!std::filesystem::is_regular_file(path) ||
      read_file(path).find("CERTIFICATE-----") == std::string::npos)
    setting.refuse("must name a file of certificates in PEM form");
  return path.string();
}

// Providers quote dollars a million tokens.
Price read_price(const Setting& item) {
  constexpr double kMillion = 1e6;
  std::optional<double> input;
  std::optional<double> output;
  Rates rates;
  const auto into = [](std::optional<double>& rate) {
    return [&rate](const Setting& s) { rate = s.number(0.0, kMaxRate * kMillion) / kMillion; };
  };
  item.fields({{"input", into(input)},
               {"output", into(output)},
               {"cached_input", into(rates.cached_input)},
               {"cache_write", into(rates.cache_write)}});
  if (!input || !output) item.refuse("needs an 'input' and an 'output', in dollars a million tokens");
  rates.input = *input;
  rates.output = *output;
  return Price(rates);
}

void read_prices(const Setting& section, OwnPrices& prices) {
  section.each_field([&](const std::string& model, const Setting& s) {
    s.is_text() ? void(prices.listed_as.emplace(model, s.text()))
                : void(prices.given.emplace(model, read_price(s)));
  });
}

std::set<Api> read_apis(const Setting& list) {
  std::set<Api> apis;
  list.items([&](const Setting& s) {
    apis.insert(static_cast<Api>(s.choice({kApiNames.begin(), kApiNames.end()})));
  });
  if (apis.empty()) list.refuse("is an empty list");
  return apis;
}

Upstream read_upstream(const Setting& item) {
  Upstream upstream;
  item.fields({
      {"name", [&](const Setting& s) { upstream.name = s.text(); }},
      {"url",
       [&](const Setting& s) {
         upstream.url = base_url(s.text()).value_or("");
         if (upstream.url.empty()) s.refuse(kUrlRule);
       }},
      {"key_env",
       [&](const Setting& s) {
         upstream.key = s.variable();
         if (!is_one_ascii_word(upstream.key)) s.refuse(fmt::format("names a variable that {}", kKeyRule));
       }},
      {"callers_key", [&](const Setting& s) { upstream.takes_callers_key = s.flag(); }},
      {"models",
       [&](const Setting& s) {
         s.items([&](const Setting& one) { upstream.models.push_back(one.text()); });
       }},
      {"protocols", [&](const Setting& s) { upstream.apis = read_apis(s); }},
      {"key_header",
       [&](const Setting& s) {
         upstream.key_header = s.text();
         if (!is_header_name(upstream.key_header)) s.refuse("must be a header's name, such as api-key");
       }},
      {"query",
       [&](const Setting& s) {
         s.each_field(
             [&](const std::string& name, const Setting& value) { upstream.query[name] = value.text(); });
       }},
      {"context_tokens",
       [&](const Setting& s) {
         s.each_field([&](const std::string& model, const Setting& tokens) {
           upstream.context_tokens[model] = static_cast<std::int64_t>(tokens.count());
         });
       }},
      {"images", [&](const Setting& s) { upstream.takes_images = s.flag(); }},
      {"tools", [&](const Setting& s) { upstream.takes_tools = s.flag(); }},
      {"prices", [&](const Setting& s) { read_prices(s, upstream.prices); }},
      {"ca_file", [&](const Setting& s) { upstream.ca_file = file_of_certificates(s); }},
      {"connect_seconds", [&](const Setting& s) { upstream.limits.connect = s.seconds(0.1); }},
      {"first_byte_seconds", [&](const Setting& s) { upstream.limits.first_byte = s.seconds(0.1); }},
      {"stall_seconds", [&](const Setting& s) { upstream.limits.stall = s.seconds(0.1); }},
  });
  if (upstream.name.empty() || upstream.url.empty()) item.refuse("needs a 'name' and a 'url'");
  if (upstream.takes_callers_key && !upstream.key.empty())
    item.refuse("has both 'key_env' and 'callers_key'; keep one");
  if (!upstream.key_header.empty() && upstream.key.empty())
    item.refuse("has a 'key_header', and no 'key_env' to put in it");
  return upstream;
}

Setting::Fields fields_of(Destination& destination) {
  return {{"upstream", [&](const Setting& s) { destination.upstream = s.text(); }},
          {"model", [&](const Setting& s) { destination.model = s.text(); }}};
}

std::vector<Destination> read_destinations(const Setting& list) {
  std::vector<Destination> destinations;
  list.items([&](const Setting& item) {
    Destination& destination = destinations.emplace_back();
    item.is_text() ? void(destination.model = item.text()) : item.fields(fields_of(destination));
    if (destination == Destination{}) item.refuse("needs a 'model', an 'upstream', or both");
  });
  if (destinations.empty()) list.refuse("is an empty list");
  return destinations;
}

JudgeSettings read_judge(const Setting& section) {
  JudgeSettings judge;
  Setting::Fields fields = fields_of(judge.at);
  fields.emplace_back("seconds", [&](const Setting& s) { judge.timeout = s.seconds(0.1); });
  fields.emplace_back("out_of_scope", [&](const Setting& s) { judge.hears_out_of_scope = s.flag(); });
  section.is_text() ? void(judge.at.model = section.text()) : section.fields(fields);
  if (judge.at.model.empty()) section.refuse("needs a 'model'");
  return judge;
}

Restriction read_restriction(const Setting& item) {
  Restriction restriction;
  screen::Rule& rule = restriction.rule;
  const auto set_checks = [&](const Setting& list, bool is_on) {
    list.items([&](const Setting& s) {
      const std::size_t check = s.choice({screen::kCheckNames.begin(), screen::kCheckNames.end()});
      rule.checks.set(static_cast<screen::Check>(check), is_on);
    });
  };
  const auto add_pattern = [&](const std::string& name, const Setting& s) {
    rule.patterns.push_back({name, read_pattern(s)});
  };
  const auto add_language = [&](const Setting& s) {
    if (!routing::is_language_code(s.text()))
      s.refuse(
          fmt::format("must be a language's two-letter code, such as 'de', not '{}'", excerpt(s.text())));
    rule.languages.push_back(s.text());
  };
  item.fields({
      {"route", [&](const Setting& s) { rule.route = s.text(); }},
      {"router", [&](const Setting& s) { restriction.router = s.text(); }},
      {"to", [&](const Setting& s) { restriction.to = read_destinations(s); }},
      {"threshold", [&](const Setting& s) { rule.threshold = s.number(0.01F, 1.0F); }},
      {"sentences",
       [&](const Setting& s) {
         rule.sentence_threshold =
             ascii_lowercase(s.text()) == "false" ? std::nullopt : std::optional(s.number(0.01F, 1.0F));
       }},
      {"also", [&](const Setting& s) { set_checks(s, true); }},
      {"allow", [&](const Setting& s) { set_checks(s, false); }},
      {"patterns", [&](const Setting& s) { s.each_field(add_pattern); }},
      {"languages", [&](const Setting& s) { s.items(add_language); }},
  });
  if (rule.route.empty() || restriction.to.empty()) item.refuse("needs a 'route' and a 'to'");
  return restriction;
}

// An item may be a list of models that are as strong as each other.
std::map<std::string, int> read_strength(const Setting& list) {
  std::map<std::string, int> strength;
  int rank = 0;
  list.items([&](const Setting& equals) {
    ++rank;
    equals.items([&](const Setting& s) {
      if (!strength.emplace(s.text(), rank).second)
        s.refuse(fmt::format("names '{}' again", excerpt(s.text())));
    });
  });
  return strength;
}

std::optional<ToolFilterSettings> read_tool_filter(const Setting& section) {
  ToolFilterSettings filter;
  if (section.is_text()) return section.flag() ? std::optional(filter) : std::nullopt;
  section.fields({
      {"keep", [&](const Setting& s) { filter.keep = s.number(1, static_cast<int>(kMaxRequestRoutes)); }},
      {"always", [&](const Setting& s) { filter.always = read_globs(s); }},
      {"router", [&](const Setting& s) { filter.router = s.text(); }},
  });
  return filter;
}

}  // namespace

void read_settings(const Setting& section, Settings& settings) {
  const auto add_upstream = [&](const Setting& item) {
    Upstream upstream = read_upstream(item);
    if (settings.find(upstream.name) != nullptr) item.refuse("has the name of an earlier upstream");
    settings.upstreams.push_back(std::move(upstream));
  };
  const auto add_restriction = [&](const Setting& item) {
    if (settings.restrictions.size() == kMaxRestrictions)
      item.refuse(fmt::format("is past the limit of {}", kMaxRestrictions));
    settings.restrictions.push_back(read_restriction(item));
  };
  const auto add_route = [&](const std::string& name, const Setting& s) {
    settings.routes[name] = read_destinations(s);
  };
  const auto add_parameters = [&](const std::string& route, const Setting& s) {
    settings.parameters[route] = read_parameters(s);
  };
  section.fields({
      {"router", [&](const Setting& s) { settings.router = s.text(); }},
      {"auto", [&](const Setting& s) { settings.auto_name = s.text(); }},
      {"upstreams", [&](const Setting& s) { s.items(add_upstream); }},
      {"routes", [&](const Setting& s) { s.each_field(add_route); }},
      {"default", [&](const Setting& s) { settings.defaults = read_destinations(s); }},
      {"judge", [&](const Setting& s) { settings.judge = read_judge(s); }},
      {"restrictive", [&](const Setting& s) { s.items(add_restriction); }},
      {"rules", [&](const Setting& s) { settings.rules = read_rules(s); }},
      {"parameters", [&](const Setting& s) { s.each_field(add_parameters); }},
      {"strength", [&](const Setting& s) { settings.strength = read_strength(s); }},
      {"drop_thinking", [&](const Setting& s) { settings.drops_thinking = s.flag(); }},
      {"tool_filter", [&](const Setting& s) { settings.tool_filter = read_tool_filter(s); }},
      {"shadow", [&](const Setting& s) { settings.shadow = s.flag(); }},
      {"requests", [&](const Setting& s) { settings.max_requests = s.count(); }},
      {"body_bytes", [&](const Setting& s) { settings.body_bytes = s.count(); }},
      {"read_bytes", [&](const Setting& s) { settings.read_bytes = s.count(256); }},
      {"log_texts", [&](const Setting& s) { settings.logs_texts = s.flag(); }},
      {"pin_days", [&](const Setting& s) { settings.pin_age = std::chrono::days(s.number(1, 36500)); }},
      {"prices", [&](const Setting& s) { read_prices(s, settings.prices); }},
      {"price_file", [&](const Setting& s) { settings.price_list = read_price_list(s.existing_path()); }},
      {"best_model", [&](const Setting& s) { settings.best = Destination{"", s.text()}; }},
      {"cache_seconds", [&](const Setting& s) { settings.cache_life = s.seconds(0); }},
      {"quality", [&](const Setting& s) { settings.quality = s.number(0.01, 1.0); }},
      {"explore", [&](const Setting& s) { settings.explore = s.number(0.0, 0.5); }},
  });
}

Upstream lone_upstream(const std::string& url) {
  const std::optional<std::string> base = base_url(url);
  if (!base) fail<UsageError>("--upstream {}", kUrlRule);
  const std::optional<std::string> key = environment("TURNOUT_UPSTREAM_KEY");
  if (key && !is_one_ascii_word(*key)) fail<UsageError>("TURNOUT_UPSTREAM_KEY {}", kKeyRule);
  return {.name = "upstream",
          .url = *base,
          .key = key.value_or(""),
          .takes_callers_key = !key,
          .takes_images = true,
          .takes_tools = true,
          .apis = {Api::kChat, Api::kResponses, Api::kCompletions, Api::kEmbeddings, Api::kMessages}};
}

}  // namespace turnout::serving::gateway
