#include "serving/server/dispatcher.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/utf8.h"
#include "serving/api/refusal.h"
#include "serving/gateway/protocols/protocol.h"
#include "serving/server/auth.h"

namespace turnout::serving {
namespace {

constexpr std::size_t kMaxBytesWithoutKey = 1024;

bool matches(const std::vector<std::string>& pattern, const std::vector<std::string>& path) {
  return std::ranges::equal(pattern, path, [](const std::string& wanted, const std::string& given) {
    return wanted.starts_with('{') ? !given.empty() : wanted == given;
  });
}

// Some paths are shared by the clients of two protocols.
http::Conventions conventions_of(const Endpoint* endpoint, const http::Request& request) {
  if (const gateway::Protocol* protocol = gateway::marked_protocol(request)) return protocol->conventions;
  return endpoint != nullptr ? endpoint->conventions : http::Conventions();
}

}  // namespace

Dispatcher::Dispatcher(std::vector<Endpoint> endpoints, const Config& config, Metrics& metrics, http::Log log)
    : config_(config), metrics_(metrics), log_(std::move(log)) {
  for (Endpoint& endpoint : endpoints) {
    Entry& entry = entries_.emplace_back();
    if (endpoint.pattern != "/") {
      const std::vector<std::string_view> segments = split(endpoint.pattern, '/');
      entry.segments = std::vector<std::string>(segments.begin() + 1, segments.end());
    }
    entry.label = endpoint.method + " " + endpoint.pattern;
    entry.endpoint = std::move(endpoint);
  }
}

const Dispatcher::Entry* Dispatcher::entry_of(const http::Request& request) const {
  const auto entry = std::ranges::find_if(entries_, [&](const Entry& one) {
    return one.endpoint.method == request.method && matches(one.segments, request.path);
  });
  return entry == entries_.end() ? nullptr : &*entry;
}

std::variant<Author, http::Response> Dispatcher::check(const Entry* entry,
                                                       const http::Request& request) const {
  if (entry == nullptr) return no_endpoint(request);
  return authorize(config_, request, entry->endpoint.access, conventions_of(&entry->endpoint, request));
}

void Dispatcher::count(const Entry* entry, int status, double seconds) const {
  const std::string_view label = entry == nullptr ? kNoEndpoint : entry->label.c_str();
  metrics_.requests.add({{"endpoint", label}, {"status", std::to_string(status)}});
  metrics_.latency.add({{"endpoint", label}}, seconds);
}

http::Admission Dispatcher::admit(const http::Request& head) const {
  const Entry* const entry = entry_of(head);
  auto admitted = check(entry, head);
  if (auto* refusal = std::get_if<http::Response>(&admitted)) {
    count(entry, refusal->status, 0);
    return {.refusal = std::move(*refusal)};
  }
  // An open endpoint needs no body, so a stranger gets none of the memory that callers share.
  const Endpoint& endpoint = entry->endpoint;
  const std::string& key = std::get<Author>(admitted).key;
  return {.caller = key.empty() ? "" : "key " + key,
          .body_bytes = endpoint.access == Access::kOpen ? kMaxBytesWithoutKey : endpoint.body_bytes,
          .memory_per_byte = endpoint.memory_per_byte,
          .error = endpoint.conventions.error};
}

void Dispatcher::handle(http::Request request, http::Respond respond) const {
  using Clock = std::chrono::steady_clock;
  const Entry* const entry = entry_of(request);
  const http::Respond counted = [this, entry, start = Clock::now(),
                                 respond = std::move(respond)](http::Response response) {
    count(entry, response.status, std::chrono::duration<double>(Clock::now() - start).count());
    respond(std::move(response));
  };
  auto admitted = check(entry, request);
  if (auto* refusal = std::get_if<http::Response>(&admitted)) return counted(std::move(*refusal));
  try {
    entry->endpoint.handle(std::move(request), std::get<Author>(admitted), counted);
  } catch (const Error&) {
    counted(api::current_refusal().response(entry->endpoint.conventions.error));
  } catch (const std::exception& error) {
    log_(fmt::format("a request failed: {}", error.what()));
    counted(entry->endpoint.conventions.error(500, "internal_error",
                                              "the request failed; see the server's log", ""));
  }
}

http::Response Dispatcher::no_endpoint(const http::Request& request) const {
  const std::string path = excerpt(fmt::format("/{}", fmt::join(request.path, "/")));
  std::string allowed;
  for (const Entry& entry : entries_) {
    if (!matches(entry.segments, request.path)) continue;
    allowed.append(allowed.empty() ? "" : ", ").append(entry.endpoint.method);
    if (entry.endpoint.method == "GET") allowed += ", HEAD";
  }
  const http::ErrorShape error = conventions_of(nullptr, request).error;
  if (allowed.empty())
    return error(404, "not_found", fmt::format("there is no {}; see /openapi.json", path), "");
  http::Response response =
      error(405, "method_not_allowed",
            fmt::format("{} takes {}, not {}", path, allowed, excerpt(request.method)), "");
  response.headers.emplace_back("Allow", allowed);
  return response;
}

}  // namespace turnout::serving
