#include "serving/screen/detector.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/utf8.h"
#include "routing/router/view.h"

namespace turnout::serving::screen {
namespace {

constexpr std::size_t kFingerprintDigits = 24;

std::vector<bool> routes_under(const Router& router, const std::string& route) {
  std::vector<bool> is_under;
  for (const RouteDetails& details : router.info().details)
    is_under.push_back(details.name == route || details.parent == route);
  return is_under;
}

}  // namespace

std::optional<std::string> why_unenforceable(const Router& router, const std::string& route) {
  if (router.info().method == kLlmMethod)
    return "a router that asks an LLM would send it private text; use another with restrictive routes";
  const std::vector<bool> is_under = routes_under(router, route);
  if (std::ranges::count(is_under, true) == 0)
    return fmt::format("the restrictive route '{}' is not in the router; check its spelling", excerpt(route));
  const routing::ExampleStore& examples = routing::examples_of(router);
  const std::vector<std::int32_t> routes = examples.routes();
  const std::vector<routing::Origin> origins = examples.origins();
  const std::vector<std::int64_t> hashes = examples.hashes();
  std::set<std::int64_t> distinct;
  for (std::size_t row = 0; row < routes.size() && distinct.size() < kMinExamples; ++row) {
    if (origins[row] == routing::Origin::kExample && routes[row] >= 0 && is_under[routes[row]])
      distinct.insert(hashes[row]);
  }
  if (distinct.size() == kMinExamples) return std::nullopt;
  return fmt::format(
      "the restrictive route '{}' has {} of the {} examples that it needs to guard anything, and a "
      "description is not one; add requests that must stay private, best a hundred or more, and train again",
      excerpt(route), distinct.size(), kMinExamples);
}

std::string fingerprint_of(std::string_view detail, std::string_view text) {
  return sha256_hex({detail, "\n", trim(text)}).substr(0, kFingerprintDigits);
}

bool is_fingerprint(std::string_view text) {
  return text.size() == kFingerprintDigits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

Detector::Detector(Rule rule, std::shared_ptr<const RouteScorer> scorer, const Detector* earlier)
    : rule_(std::move(rule)),
      scorer_(std::move(scorer)),
      is_sought_(routes_under(scorer_->router(), rule_.route)),
      patterns_(earlier != nullptr ? earlier->patterns_ : Patterns(rule_)),
      languages_(rule_.languages, scorer_->router().info().model,
                 routing::model_of(scorer_->router())->model.tokenizer),
      rescorer_(*scorer_, is_sought_, earlier != nullptr ? &earlier->rescorer_ : nullptr) {}

}  // namespace turnout::serving::screen
