#include "serving/console/console.h"

#include <string_view>

#include "embedded/console.h"

namespace turnout::serving {
namespace {

// With trusted types required and none allowed, the browser refuses to turn any string into markup.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

const char* content_type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

Endpoint endpoint_for(std::string_view name, std::string_view bytes) {
  return {"GET", name == "index.html" ? "/" : "/console/" + std::string(name), Access::kOpen,
          [name, bytes](const http::Request&, const Author&, const http::Respond& respond) {
            respond({.body = std::string(bytes),
                     .content_type = content_type_of(name),
                     .headers = {{"Content-Security-Policy", kPolicy}}});
          }};
}

}  // namespace

std::vector<Endpoint> console_endpoints() {
  std::vector<Endpoint> endpoints;
  endpoints.reserve(embedded::console::kFiles.size());
  for (const auto& [name, bytes] : embedded::console::kFiles) endpoints.push_back(endpoint_for(name, bytes));
  return endpoints;
}

}  // namespace turnout::serving
