#include "server/dispatcher.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/utf8.h"
#include "server/guard.h"

namespace turnout::server {
namespace {

bool matches(const std::vector<std::string>& pattern, const std::vector<std::string>& path) {
  return std::ranges::equal(pattern, path, [](const std::string& wanted, const std::string& given) {
    return wanted.starts_with('{') ? !given.empty() : wanted == given;
  });
}

}  // namespace

Dispatcher::Dispatcher(std::vector<Endpoint> endpoints, const Config& config, Metrics& metrics,
                       LiveRouter::Log log)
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

void Dispatcher::handle(http::Request request, http::Respond respond) const {
  using Clock = std::chrono::steady_clock;
  const auto target = std::ranges::find_if(targets_, [&](const Target& one) {
    return one.endpoint.method == request.method && matches(one.segments, request.path);
  });
  const std::string_view label = target == targets_.end() ? kNoEndpoint : target->label.c_str();
  const http::Respond counted = [this, label, start = Clock::now(),
                                 respond = std::move(respond)](http::Response response) {
    metrics_.requests.add({{"endpoint", label}, {"status", std::to_string(response.status)}});
    metrics_.latency.add({{"endpoint", label}}, std::chrono::duration<double>(Clock::now() - start).count());
    respond(std::move(response));
  };
  if (target == targets_.end()) return counted(no_endpoint(request));
  auto admitted = admit(config_, request, target->endpoint.access);
  if (auto* refusal = std::get_if<http::Response>(&admitted)) return counted(std::move(*refusal));
  try {
    target->endpoint.handle(std::move(request), std::get<Author>(admitted), counted);
  } catch (const std::exception&) {
    counted(current_failure());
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

http::Response Dispatcher::current_failure() const {
  try {
    throw;
  } catch (const StateConflict& error) {
    return http::error_response(409, "conflict", error.what());
  } catch (const StoreError& error) {
    return http::error_response(503, "store_unavailable", error.what());
  } catch (const Error& error) {
    return http::error_response(400, "invalid_request", error.what());
  } catch (const std::exception& error) {
    log_(fmt::format("a request failed: {}", error.what()));
    return http::error_response(500, "internal_error", "the request failed; see the server's log");
  }
}

}  // namespace turnout::server
