// Rules that route a request by what it is, beside the router. docs/gateway.md describes them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "turnout/router.h"

namespace re2 {
class RE2;
}

namespace turnout::serving::gateway {

// What rules can ask of a request.
struct RuleFacts {
  const std::string& key;  // its name
  const std::map<std::string, std::string>& headers;
  const std::string& model;
  bool is_auto = true;
  std::int64_t tokens = 0;
  bool has_images = false;
  bool has_tools = false;
  std::string_view words{};  // of the last user turn
};

struct Rule {
  using Globs = std::vector<std::string>;  // one of them must match; if there is none, anything does

  std::string name{};
  Globs keys{};
  std::map<std::string, Globs> headers{};  // by their names in lower case
  Globs models{};                          // if there is none, it is only for what is routed
  std::int64_t min_tokens = 0;
  std::int64_t max_tokens = INT64_MAX;
  std::optional<bool> has_images{};
  std::optional<bool> has_tools{};
  std::shared_ptr<const re2::RE2> pattern{};

  // With neither of these, it has a request that names a model routed.
  std::string route{};
  std::vector<std::string> among{};  // routes, or parents of routes

  bool matches(const RuleFacts& facts) const;
  bool allows(const RouteDetails& candidate) const;
};

// What the rules have made of one request.
struct Ruling {
  std::vector<const Rule*> rules{};  // that took effect, in their order
  const Rule* pick = nullptr;
  bool routes_named = false;  // it is routed, though it names a model

  bool narrows() const;
  bool allows(const RouteDetails& route) const;
  std::string names() const;  // as in "ci, long"
};

// `expression` is valid in RE2's syntax.
std::shared_ptr<const re2::RE2> rule_pattern(const std::string& expression);

// Every rule that narrows takes effect, unless the earlier ones leave it no route. Then the first picks whose
// route is left. `routes` are all that are switched on.
Ruling apply(std::span<const Rule> rules, RuleFacts facts, std::span<const RouteDetails* const> routes);

// In a glob, `*` stands for any text and `?` for any character.
bool matches_any(std::span<const std::string> globs, const std::string& text);

}  // namespace turnout::serving::gateway
