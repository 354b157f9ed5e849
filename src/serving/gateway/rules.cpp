#include "serving/gateway/rules.h"

#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>

#include "inference/tokenizer/unicode.h"

namespace turnout::serving::gateway {
namespace {

// An accent may be typed as part of its letter or after it.
std::string composed(std::string_view text) {
  std::string nfc;
  inference::append_nfc(text, nfc);
  return nfc;
}

}  // namespace

bool matches_any(std::span<const std::string> globs, const std::string& text) {
  // Brackets are part of some models' names, so a name always matches itself.
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return glob == text || fnmatch(glob.c_str(), text.c_str(), 0) == 0;
  });
}

bool Rule::matches(const RuleFacts& facts) const {
  const auto has_header = [&](const auto& wanted) {
    const auto found = facts.headers.find(wanted.first);
    return found != facts.headers.end() && matches_any(wanted.second, found->second);
  };
  return (models.empty() ? facts.is_auto : matches_any(models, facts.model)) &&
         (keys.empty() || matches_any(keys, facts.key)) && std::ranges::all_of(headers, has_header) &&
         facts.tokens >= min_tokens && facts.tokens <= max_tokens &&
         has_images.value_or(facts.has_images) == facts.has_images &&
         has_tools.value_or(facts.has_tools) == facts.has_tools &&
         (!pattern || RE2::PartialMatch({facts.words.data(), facts.words.size()}, *pattern));
}

bool Rule::allows(const RouteDetails& candidate) const {
  return among.empty() || std::ranges::any_of(among, [&](const std::string& one) {
           return one == candidate.name || one == candidate.parent;
         });
}

std::shared_ptr<const RE2> rule_pattern(const std::string& expression) {
  return std::make_shared<const RE2>(composed(expression), RE2::Quiet);
}

bool Ruling::narrows() const {
  return std::ranges::any_of(rules, [](const Rule* rule) { return !rule->among.empty(); });
}

bool Ruling::allows(const RouteDetails& route) const {
  return std::ranges::all_of(rules, [&](const Rule* rule) { return rule->allows(route); });
}

std::string Ruling::names() const {
  std::string all;
  for (const Rule* rule : rules) all.append(all.empty() ? "" : ", ").append(rule->name);
  return all;
}

Ruling apply(std::span<const Rule> rules, RuleFacts facts, std::span<const RouteDetails* const> routes) {
  const bool has_pattern =
      std::ranges::any_of(rules, [](const Rule& rule) { return rule.pattern != nullptr; });
  const std::string words = has_pattern ? composed(facts.words) : "";
  facts.words = words;
  Ruling ruling;
  // A request that one rule has routed is subject to all the others, wherever they stand.
  const auto is_routing = [&](const Rule& rule) { return rule.among.empty() && rule.matches(facts); };
  const auto routing = facts.is_auto ? rules.end() : std::ranges::find_if(rules, is_routing);
  ruling.routes_named = routing != rules.end();
  facts.is_auto = facts.is_auto || ruling.routes_named;
  for (const Rule& rule : rules) {
    const auto is_left = [&](const RouteDetails* route) {
      return rule.allows(*route) && ruling.allows(*route);
    };
    if (!rule.among.empty() && rule.matches(facts) &&
        (!ruling.narrows() || std::ranges::any_of(routes, is_left)))
      ruling.rules.push_back(&rule);
  }
  const auto pick = std::ranges::find_if(rules, [&](const Rule& rule) {
    const auto is_its = [&](const RouteDetails* route) {
      return route->name == rule.route && ruling.allows(*route);
    };
    return !rule.route.empty() && rule.matches(facts) && std::ranges::any_of(routes, is_its);
  });
  if (pick != rules.end()) ruling.rules.push_back(ruling.pick = &*pick);
  if (ruling.routes_named && routing != pick) ruling.rules.push_back(&*routing);
  std::ranges::sort(ruling.rules);
  return ruling;
}

}  // namespace turnout::serving::gateway
