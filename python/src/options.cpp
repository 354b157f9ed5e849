// Keyword arguments as the library's options. None leaves an option at its default.
#include <limits>
#include <map>
#include <optional>
#include <type_traits>

#include "base/fail.h"
#include "base/utf8.h"
#include "bindings.h"
#include "values.h"

namespace turnout::python {
namespace {

void read(nb::handle value, std::string_view name, bool& target) {
  if (!nb::isinstance<nb::bool_>(value) && !nb::hasattr(value, "dtype"))
    fail_type(name, "True or False", value);
  target = static_cast<bool>(nb::bool_(value));
}

template <typename Number>
  requires std::is_arithmetic_v<Number>
void read(nb::handle value, std::string_view name, Number& target) {
  const bool is_flag = nb::isinstance<nb::bool_>(value);
  if (!is_flag && nb::try_cast(value, target)) return;
  if (is_flag || PyIndex_Check(value.ptr()) == 0)
    fail_type(name, std::is_integral_v<Number> ? "an int" : "a number", value);
  fail<UsageError>("{}: is out of range; give a number from 0 to {}", name,
                   std::numeric_limits<Number>::max());
}

void read(nb::handle value, std::string_view name, std::string& target) {
  const bool is_path = nb::hasattr(value, "__fspath__");
  target = to_text(is_path ? value.attr("__fspath__")() : nb::borrow(value), name);
}

void read(nb::handle value, std::string_view name, std::vector<std::string>& target) {
  target = to_texts(value, name);
}

void read(nb::handle value, std::string_view /*name*/, std::vector<Request>& target) {
  target = to_requests(value);
}

void read(nb::handle value, std::string_view name, LlmEndpoint& target) {
  target = to_endpoint(value, name);
}

void read(nb::handle value, std::string_view name, Precision& target) {
  const std::string text = to_text(value, name);
  if (text != "int8" && text != "f32")
    fail<UsageError>("{}: cannot be '{}'; use int8 or f32", name, excerpt(text));
  target = text == "f32" ? Precision::kF32 : Precision::kInt8;
}

void read(nb::handle value, std::string_view name, std::map<std::string, std::string>& target) {
  if (!is_mapping(value)) fail_type(name, "a dict", value);
  for (const data::Value& entry : to_value(value, name).items) {
    if (!entry.is_scalar())
      fail<UsageError>("{}: '{}' is {}; make it a str, a number or a bool", name, excerpt(entry.key),
                       data::describe(entry));
    target[entry.key] = data::scalar_text(entry);
  }
}

template <typename Target>
void read(nb::handle value, std::string_view name, std::optional<Target>& target) {
  read(value, name, target.emplace());
}

// One keyword argument.
struct Keyword {
  std::string name;
  nb::handle value;

  template <typename Target>
  bool take(std::string_view wanted, Target& target) const {
    if (name != wanted) return false;
    if (!value.is_none()) read(value, name, target);
    return true;
  }

  bool take_routes(std::string_view wanted, std::vector<std::string>& routes) const {
    if (name != wanted || value.is_none()) return name == wanted;
    require_list(value, name, "a list of routes");
    for (const nb::handle route : value) routes.push_back(to_route(route, name));
    return true;
  }
};

// `take` says whether it knows the keyword.
template <typename Take>
void read_all(const nb::dict& keywords, std::string_view listed_in, const Take& take) {
  for (const auto [key, value] : keywords) {
    const Keyword keyword{to_text(key, "a key"), value};
    if (take(keyword)) continue;
    throw nb::type_error(
        fmt::format("there is no option '{}'; turnout.{} lists them", excerpt(keyword.name), listed_in)
            .c_str());
  }
}

}  // namespace

RouteOptions to_route_options(const nb::dict& keywords) {
  RouteOptions options;
  read_all(keywords, "RouteOptions", [&](const Keyword& keyword) {
    if (keyword.name == "current_route") {
      if (!keyword.value.is_none()) options.current_route = to_route(keyword.value, keyword.name);
      return true;
    }
    if (keyword.take_routes("allow", options.allow)) {
      // The library would allow every route, which is not what a filter that left none means.
      if (options.allow.empty() && !keyword.value.is_none())
        fail<UsageError>("allow: is empty; name a route, or give None to allow all");
      return true;
    }
    return keyword.take("top_k", options.top_k) || keyword.take("explain", options.explain) ||
           keyword.take("multi", options.multi) || keyword.take_routes("deny", options.deny) ||
           keyword.take("early_exit", options.early_exit) || keyword.take("judge", options.judge) ||
           keyword.take("harness_tags", options.harness_tags) || keyword.take("quality", options.quality);
  });
  return options;
}

TrainOptions to_train_options(const nb::dict& keywords) {
  TrainOptions options;
  read_all(keywords, "TrainOptions", [&](const Keyword& keyword) {
    return keyword.take("method", options.method) || keyword.take("model", options.model) ||
           keyword.take("layers", options.layers) || keyword.take("max_tokens", options.max_tokens) ||
           keyword.take("settings", options.settings) || keyword.take("precision", options.precision) ||
           keyword.take("calibrate", options.calibrate) || keyword.take("early_exit", options.early_exit) ||
           keyword.take("max_error", options.max_error) || keyword.take("seed", options.seed) ||
           keyword.take("traffic", options.traffic) || keyword.take("harness_tags", options.harness_tags) ||
           keyword.take("quality", options.quality);
  });
  return options;
}

LlmEndpoint to_endpoint(nb::handle endpoint, std::string_view what) {
  LlmEndpoint taken;
  if (endpoint.is_none()) return taken;
  if (!nb::isinstance<nb::dict>(endpoint)) fail_type(what, "a dict with a url and a model", endpoint);
  read_all(nb::borrow<nb::dict>(endpoint), "LlmEndpoint", [&](const Keyword& keyword) {
    return keyword.take("url", taken.url) || keyword.take("model", taken.model) ||
           keyword.take("timeout", taken.timeout) || keyword.take("key_variable", taken.key_variable);
  });
  return taken;
}

}  // namespace turnout::python
