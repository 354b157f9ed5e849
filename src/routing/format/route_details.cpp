#include "routing/format/route_details.h"

#include <algorithm>

#include "base/escapes.h"
#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"
#include "routing/text/recipe.h"

namespace turnout::routing {

void check_route_name(const std::string& name, const Example& source) {
  if (name.empty() || !is_valid_utf8(name))
    fail("{}: the route's name is {}; give it a name", place_of(source),
         name.empty() ? "empty" : "not UTF-8");
}

void check_details(const RouteDetails& detail, std::span<const std::string> routes) {
  if (!std::binary_search(routes.begin(), routes.end(), detail.name)) {
    fail("the route '{}' has neither examples nor a description; check its spelling, or give it one",
         excerpt(detail.name));
  }
  if (!detail.min_confidence) return;
  const bool in_range = *detail.min_confidence >= 0 && *detail.min_confidence <= 1;
  if (!in_range)
    fail<UsageError>("the route '{}' demands a confidence of {}; give one from 0 to 1", excerpt(detail.name),
                     *detail.min_confidence);
}

bool makes_a_route(const RouteDetails& detail, bool beside_examples) {
  return !detail.description.empty() || !detail.min_confidence || !beside_examples;
}

void update_details(const RouteDetails& given, RouteDetails& kept) {
  if (!is_valid_utf8(given.parent) || !is_valid_utf8(given.target))
    fail("the parent or the target of '{}' is not UTF-8; write it again", excerpt(given.name));
  if (given.min_confidence)
    kept.min_confidence = *given.min_confidence > 0 ? given.min_confidence : std::nullopt;
  if (!given.parent.empty()) kept.parent = given.parent;
  if (!given.target.empty()) kept.target = given.target;
  if (!given.metadata.empty()) kept.metadata = checked_metadata(given.metadata, given.name);
}

void learn_details(const RouteDetails& given, RouteDetails& kept) {
  std::map<std::string, std::string> before = values_of(kept);
  update_details(given, kept);
  for (const auto& [key, value] : values_of(given)) {
    if (value != before[key]) kept.learned_keys.insert(key);
  }
}

RouteDetails learned_part(const RouteDetails& details) {
  RouteDetails part{details.name};
  if (details.learned_keys.contains("min_confidence"))
    part.min_confidence = details.min_confidence.value_or(0);
  if (details.learned_keys.contains("parent")) part.parent = details.parent;
  if (details.learned_keys.contains("target")) part.target = details.target;
  if (details.learned_keys.contains("metadata")) part.metadata = details.metadata;
  return part;
}

std::map<std::string, std::string> values_of(const RouteDetails& details) {
  std::map<std::string, std::string> values;
  if (const std::optional<double>& least = details.min_confidence)
    values["min_confidence"] = *least > 0 ? fmt::format("{:g}", *least) : "";
  if (!details.parent.empty()) values["parent"] = details.parent;
  if (!details.target.empty()) values["target"] = details.target;
  if (!details.metadata.empty())
    values["metadata"] = dump_json(parse_json(checked_metadata(details.metadata, details.name), "metadata"));
  return values;
}

std::vector<float> min_confidences(std::span<const RouteDetails> routes) {
  std::vector<float> demands;
  demands.reserve(routes.size());
  for (const RouteDetails& route : routes)
    demands.push_back(static_cast<float>(route.min_confidence.value_or(0)));
  return demands;
}

std::string spelled_out(std::string_view name) {
  std::string words;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool parts = std::string_view("_-./: ").find(name[i]) != std::string_view::npos;
    const bool starts_word =
        i > 0 && name[i] >= 'A' && name[i] <= 'Z' && name[i - 1] >= 'a' && name[i - 1] <= 'z';
    if ((parts || starts_word) && !words.empty() && words.back() != ' ') words += ' ';
    if (!parts) words += name[i];
  }
  return words.empty() ? std::string(name) : ascii_lowercase(words);
}

std::string checked_metadata(const std::string& json, const std::string& route) {
  if (json.empty()) return json;
  const std::string where = fmt::format("the metadata of '{}'", excerpt(route));
  const Json value = parse_json(json, where);
  if (!value.is_object()) fail(R"({} is not a JSON object; write it like {{"team": "billing"}})", where);
  // The parser passes over a byte order mark and stops at a NUL, and a decision must be one line of JSON.
  if (!json.starts_with('{') || json.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos)
    return dump_json(value);
  std::string kept = json;
  mend_lone_surrogates(kept.data(), kept.size());
  return kept;
}

std::string place_of(const Example& example) {
  if (example.file.empty()) return fmt::format("the example '{}'", excerpt(text_of(example.request)));
  return fmt::format("{}:{}", example.file, example.line);
}

}  // namespace turnout::routing
