#include "serving/tracing/settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/cache_dir.h"
#include "base/escapes.h"
#include "base/net/http_client.h"
#include "base/number.h"
#include "base/utf8.h"

namespace turnout::serving::tracing {
namespace {

struct Variable {
  std::string name;
  std::string value;  // empty if it is not set

  std::string word() const { return ascii_lowercase(value); }
};

Variable variable(const std::string& name) {
  return {name, std::string(trim(environment(name.c_str()).value_or("")))};
}

// The one for traces outranks the one for all signals.
Variable exporter_variable(const std::string& option) {
  const Variable own = variable("OTEL_EXPORTER_OTLP_TRACES_" + option);
  return own.value.empty() ? variable("OTEL_EXPORTER_OTLP_" + option) : own;
}

// Reads "a=b,c=d", with escapes as in a URL. An item may be a secret, so none is shown.
std::map<std::string, std::string> pairs_in(const Variable& list, std::vector<std::string>& notes) {
  std::map<std::string, std::string> pairs;
  for (const std::string_view item : split(list.value, ',')) {
    if (trim(item).empty()) continue;
    const std::size_t mark = item.find('=');
    const std::string_view name = trim(item.substr(0, mark));
    if (mark == std::string_view::npos || name.empty()) {
      notes.push_back(list.name + " is ignored, since it is not a list like a=b,c=d");
      return {};
    }
    pairs[percent_decoded(name)] = percent_decoded(trim(item.substr(mark + 1)));
  }
  return pairs;
}

// Returns why the environment's collector cannot be used, if it cannot.
std::string fault_of_collector(const Variable& endpoint) {
  const Variable exporters = variable("OTEL_TRACES_EXPORTER");
  const std::string names = exporters.word();
  const auto is_otlp = [](std::string_view name) { return trim(name) == "otlp"; };
  if (!names.empty() && std::ranges::none_of(split(names, ','), is_otlp))
    return fmt::format("{} is '{}', and turnout has only otlp", exporters.name, excerpt(names));
  if (const Variable protocol = exporter_variable("PROTOCOL"); protocol.word() == "grpc") {
    return fmt::format(
        "{} is grpc, and turnout sends only http/protobuf; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to that, "
        "and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to a URL like http://collector:4318/v1/traces",
        protocol.name);
  }
  try {
    return origin_of(endpoint.value) ? "" : endpoint.name + " is not an http or https URL";
  } catch (const Error& error) {
    return error.what();  // there is no libcurl
  }
}

// Puts the path of traces after the URL's own, and before its query.
std::string with_path_of_traces(std::string url) {
  const std::size_t end = std::min(url.find_first_of("?#"), url.size());
  return url.insert(end, url[end - 1] == '/' ? "v1/traces" : "/v1/traces");
}

bool has_path(std::string_view url) {
  url = url.substr(0, url.find_first_of("?#"));
  const std::size_t slash = url.find('/', url.find("//") + 2);
  return slash != std::string_view::npos && slash + 1 < url.size();
}

void read_collector(Settings& settings) {
  const Variable endpoint = exporter_variable("ENDPOINT");
  if (endpoint.value.empty()) return;
  if (const std::string fault = fault_of_collector(endpoint); !fault.empty())
    return settings.notes.push_back("it is off: " + fault);
  const bool is_base = endpoint.name == "OTEL_EXPORTER_OTLP_ENDPOINT";
  settings.url = is_base ? with_path_of_traces(endpoint.value) : endpoint.value;
  if (const Variable protocol = exporter_variable("PROTOCOL");
      !protocol.value.empty() && protocol.word() != "http/protobuf") {
    settings.notes.push_back(
        fmt::format("{} is '{}', but turnout sends http/protobuf", protocol.name, excerpt(protocol.value)));
  }
  const Variable headers = exporter_variable("HEADERS");
  for (const auto& [name, value] : pairs_in(headers, settings.notes)) {
    if (is_header(name, value)) {
      settings.headers.emplace(ascii_lowercase(name), value);
    } else {
      settings.notes.push_back(headers.name + " has an item that is no header, which is ignored");
    }
  }
  if (settings.ca_file.empty()) settings.ca_file = exporter_variable("CERTIFICATE").value;
}

double sampled_share(std::vector<std::string>& notes) {
  const Variable argument = variable("OTEL_TRACES_SAMPLER_ARG");
  const std::optional<double> share = to_number<double>(argument.value);
  if (share && *share >= 0 && *share <= 1) return *share;
  if (!argument.value.empty()) notes.push_back(argument.name + " is ignored, since it is not from 0 to 1");
  return 1;
}

void read_sampler(Settings& settings) {
  constexpr std::string_view kPrefix = "parentbased_";
  const Variable sampler = variable("OTEL_TRACES_SAMPLER");
  if (sampler.value.empty()) return;
  const bool is_parent_based = sampler.word().starts_with(kPrefix);
  const std::string root = sampler.word().substr(is_parent_based ? kPrefix.size() : 0);
  if (root != "always_on" && root != "always_off" && root != "traceidratio") {
    return settings.notes.push_back(fmt::format("{} is ignored, since turnout has no sampler '{}'",
                                                sampler.name, excerpt(sampler.value)));
  }
  if (!settings.is_parent_based) settings.is_parent_based = is_parent_based;
  if (settings.sample) return;
  settings.sample = root == "always_off" ? 0 : 1;
  if (root == "traceidratio") settings.sample = sampled_share(settings.notes);
}

void read_resource(Settings& settings) {
  if (const Variable name = variable("OTEL_SERVICE_NAME"); !name.value.empty())
    settings.resource.emplace("service.name", name.value);
  settings.resource.merge(pairs_in(variable("OTEL_RESOURCE_ATTRIBUTES"), settings.notes));
}

}  // namespace

bool is_header(std::string_view name, std::string_view value) {
  const auto is_of_name = [](char c) {
    return is_ascii_alphanumeric(c) || std::string_view("-_.").find(c) != std::string_view::npos;
  };
  return !name.empty() && std::ranges::all_of(name, is_of_name) &&
         std::ranges::none_of(value, [](unsigned char c) { return c < ' ' || c == 0x7F; });
}

Settings with_environment(Settings settings) {
  if (!settings.is_enabled) return {};
  for (const auto& [name, off] : {std::pair{"OTEL_SDK_DISABLED", "true"}, {"OTEL_TRACES_EXPORTER", "none"}}) {
    if (variable(name).word() != off) continue;
    if (settings.url.empty()) return {};
    return {.notes = {fmt::format("it is off: {} is {}", name, off)}};
  }
  // The environment's headers are for the environment's collector, and never reach another.
  if (settings.url.empty()) {
    read_collector(settings);
  } else if (!has_path(settings.url)) {
    settings.url = with_path_of_traces(settings.url);
  }
  if (settings.url.empty()) return settings;
  read_sampler(settings);
  read_resource(settings);
  return settings;
}

}  // namespace turnout::serving::tracing
