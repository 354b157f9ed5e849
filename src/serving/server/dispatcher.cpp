#include "serving/server/dispatcher.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/utf8.h"
#include "serving/api/refusal.h"
#include "serving/server/auth.h"

namespace turnout::serving {
namespace {

constexpr std::size_t kMaxBytesWithoutKey = 1024;

bool matches(const std::vector<std::string>& pattern, const std::vector<std::string>& path) {
  return std::ranges::equal(pattern, path, [](const std::string& wanted, const std::string& given) {
    return wanted.starts_with('{') ? !given.empty() : wanted == given;
  });
}

}  // namespace

Dispatcher::Dispatcher(std::vector<Endpoint> endpoints, const Config& config, Metrics& metrics, http::Log log)
    : config_(config), metrics_(metrics), log_(std::move(log)) {
  for (Endpoint& endpoint : endpoints) {
    Target& target = targets_.emplace_back();
    if (endpoint.pattern != "/") {
      const std::vector<std::string_view> segments = split(endpoint.pattern, '/');
      target.segments = std::vector<std::string>(segments.begin() + 1, segments.end());
    }
    target.label = endpoint.method + " " + endpoint.pattern;
    target.endpoint = std::move(endpoint);
  }
}

const Dispatcher::Target* Dispatcher::target_of(const http::Request& request) const {
  const auto target = std::ranges::find_if(targets_, [&](const Target& one) {
    return one.endpoint.method == request.method && matches(one.segments, request.path);
  });
  return target == targets_.end() ? nullptr : &*target;
}

std::variant<Author, http::Response> Dispatcher::check(const Target* target,
                                                       const http::Request& request) const {
  if (target == nullptr) return no_endpoint(request);
  return authorize(config_, request, target->endpoint.access, target->endpoint.conventions);
}

void Dispatcher::count(const Target* target, int status, double seconds) const {
  const std::string_view label = target == nullptr ? kNoEndpoint : target->label.c_str();
  metrics_.requests.add({{"endpoint", label}, {"status", std::to_string(status)}});
  metrics_.latency.add({{"endpoint", label}}, seconds);
}

http::Admission Dispatcher::admit(const http::Request& head) const {
  const Target* const target = target_of(head);
  auto admitted = check(target, head);
  if (auto* refusal = std::get_if<http::Response>(&admitted)) {
    count(target, refusal->status, 0);
    return {.refusal = std::move(*refusal)};
  }
  // What anyone may ask for needs no body, so a stranger gets none of the memory that callers share.
  const Endpoint& endpoint = target->endpoint;
  const std::string& key = std::get<Author>(admitted).key;
  return {.caller = key.empty() ? "" : "key " + key,
          .body_bytes = endpoint.access == Access::kOpen ? kMaxBytesWithoutKey : endpoint.body_bytes,
          .memory_per_byte = endpoint.memory_per_byte};
}

void Dispatcher::handle(http::Request request, http::Respond respond) const {
  using Clock = std::chrono::steady_clock;
  const Target* const target = target_of(request);
  const http::Respond counted = [this, target, start = Clock::now(),
                                 respond = std::move(respond)](http::Response response) {
    count(target, response.status, std::chrono::duration<double>(Clock::now() - start).count());
    respond(std::move(response));
  };
  auto admitted = check(target, request);
  if (auto* refusal = std::get_if<http::Response>(&admitted)) return counted(std::move(*refusal));
  try {
    target->endpoint.handle(std::move(request), std::get<Author>(admitted), counted);
  } catch (const Error&) {
    counted(api::current_refusal().response(target->endpoint.conventions.error));
  } catch (const std::exception& error) {
    log_(fmt::format("a request failed: {}", error.what()));
    counted(target->endpoint.conventions.error(500, "internal_error",
                                               "the request failed; see the server's log", ""));
  }
}

http::Response Dispatcher::no_endpoint(const http::Request& request) const {
  const std::string path = excerpt(fmt::format("/{}", fmt::join(request.path, "/")));
  std::string allowed;
  for (const Target& target : targets_) {
    if (!matches(target.segments, request.path)) continue;
    allowed.append(allowed.empty() ? "" : ", ").append(target.endpoint.method);
    if (target.endpoint.method == "GET") allowed += ", HEAD";
  }
  if (allowed.empty())
    return http::error_response(404, "not_found", fmt::format("there is no {}; see /openapi.json", path));
  http::Response response = http::error_response(
      405, "method_not_allowed", fmt::format("{} takes {}, not {}", path, allowed, excerpt(request.method)));
  response.headers.emplace_back("Allow", allowed);
  return response;
}

}  // namespace turnout::serving
