#include "serving/gateway/rules.h"

#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>

namespace turnout::serving::gateway {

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
  return std::make_shared<const RE2>(expression, RE2::Quiet);
}

const Rule* first_match(std::span<const Rule> rules, const RuleFacts& facts,
                        std::span<const std::string> switched_off) {
  const auto found = std::ranges::find_if(rules, [&](const Rule& rule) {
    return !(rule.route && std::ranges::count(switched_off, rule.route->name) > 0) && rule.matches(facts);
  });
  return found == rules.end() ? nullptr : &*found;
}

}  // namespace turnout::serving::gateway
