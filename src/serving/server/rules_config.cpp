#include "serving/server/rules_config.h"

#include <algorithm>

#include "base/json.h"
#include "serving/gateway/protocols/protocol.h"
#include "serving/screen/patterns.h"

namespace turnout::serving::gateway {
namespace {

void read_conditions(const Setting& section, Rule& rule) {
  const auto add_header = [&](const std::string& name, const Setting& s) {
    if (!is_header_name(name)) s.refuse("must be a header's name");
    rule.headers[ascii_lowercase(name)] = read_globs(s);
  };
  section.fields({
      {"key", [&](const Setting& s) { rule.keys = read_globs(s); }},
      {"header", [&](const Setting& s) { s.each_field(add_header); }},
      {"model", [&](const Setting& s) { rule.models = read_globs(s); }},
      {"min_tokens", [&](const Setting& s) { rule.min_tokens = static_cast<std::int64_t>(s.count(0)); }},
      {"max_tokens", [&](const Setting& s) { rule.max_tokens = static_cast<std::int64_t>(s.count(0)); }},
      {"images", [&](const Setting& s) { rule.has_images = s.flag(); }},
      {"tools", [&](const Setting& s) { rule.has_tools = s.flag(); }},
      {"pattern", [&](const Setting& s) { rule.pattern = rule_pattern(read_pattern(s)); }},
  });
  if (rule.min_tokens > rule.max_tokens) section.refuse("has a 'min_tokens' above its 'max_tokens'");
}

// The gateway goes by these fields, and has read them by the time that it sets parameters.
void check_parameter(const std::string& name, const Setting& setting) {
  constexpr std::array kOurs{"model",  "input",      "prompt",       "stream",
                             "store",  "background", "conversation", "previous_response_id",
                             "thread", "tools",      "messages"};
  if (std::ranges::count(kOurs, name) > 0 || std::ranges::count(kRedirections, name) > 0)
    setting.refuse("cannot be set by a route");
}

void set_parameter(const Protocol& protocol, const std::string& name, const Setting& setting, Json& patch) {
  check_parameter(name, setting);
  const Json value = parse_json(setting.json(), "a parameter");
  if (name != "reasoning_effort") {
    patch[name].is_object() && value.is_object() ? patch[name].update(value, true)
                                                 : void(patch[name] = value);
  } else if (!protocol.effort_field.empty()) {
    const Json::json_pointer field(protocol.effort_field);
    if (!patch[field.parent_pointer()].is_object()) patch[field.parent_pointer()] = Json::object();
    patch[field] = value;
  }
}

}  // namespace

bool is_header_name(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](char c) { return is_ascii_alphanumeric(c) || c == '-' || c == '_'; });
}

std::vector<std::string> read_globs(const Setting& list) {
  std::vector<std::string> globs;
  list.items([&](const Setting& s) {
    const std::string& glob = globs.emplace_back(s.text());
    if (glob.starts_with('^') || glob.ends_with('$') || glob == ".*")
      s.refuse("must be a glob such as mcp__*, and not a regular expression");
  });
  if (globs.empty()) list.refuse("is an empty list");
  return globs;
}

std::string read_pattern(const Setting& setting) {
  if (const auto fault = screen::fault_of_pattern(setting.text()))
    setting.refuse(fmt::format("must be a regular expression in RE2's syntax: {}", excerpt(*fault, 120)));
  return setting.text();
}

std::vector<Rule> read_rules(const Setting& list) {
  std::vector<Rule> rules;
  list.items([&](const Setting& item) {
    Rule& rule = rules.emplace_back();
    rule.name = std::to_string(rules.size());
    item.fields({
        {"name", [&](const Setting& s) { rule.name = s.text(); }},
        {"when", [&](const Setting& s) { read_conditions(s, rule); }},
        {"route", [&](const Setting& s) { rule.route = s.text(); }},
        {"among", [&](const Setting& s) { rule.among = read_globs(s); }},
    });
    if (!rule.route.empty() && !rule.among.empty()) item.refuse("has both 'route' and 'among'; keep one");
    if (rule.route.empty() && rule.among.empty() && rule.models.empty())
      item.refuse("needs a 'route' or an 'among', or a 'model' under 'when' to treat as auto");
  });
  return rules;
}

// What stands under a protocol's name is for that one alone, and outranks the rest.
Parameters read_parameters(const Setting& section) {
  Parameters parameters;
  for (const Protocol* protocol : protocols()) {
    Json patch = Json::object();
    const auto set = [&](const std::string& name, const Setting& s) {
      set_parameter(*protocol, name, s, patch);
    };
    section.each_field([&](const std::string& name, const Setting& s) {
      if (name == "effort") s.refuse("is in no protocol; write reasoning_effort");
      if (name == "reasoning_effort" && s.json() != "null")
        s.choice({"none", "minimal", "low", "medium", "high", "xhigh", "max"});
      if (std::ranges::count(kApiNames, name) == 0) set(name, s);
    });
    section.each_field([&](const std::string& name, const Setting& s) {
      if (name == name_of(protocol->api)) s.each_field(set);
    });
    if (!patch.empty()) parameters.at(static_cast<std::size_t>(protocol->api)) = dump_json(patch);
  }
  return parameters;
}

}  // namespace turnout::serving::gateway
