#include "serving/console/console.h"

#include <array>
#include <string_view>

#include "embedded/console/api.js.h"
#include "embedded/console/changes.js.h"
#include "embedded/console/decision.js.h"
#include "embedded/console/dom.js.h"
#include "embedded/console/erasing.js.h"
#include "embedded/console/icon.svg.h"
#include "embedded/console/index.html.h"
#include "embedded/console/main.js.h"
#include "embedded/console/restrictions.js.h"
#include "embedded/console/review.js.h"
#include "embedded/console/route.js.h"
#include "embedded/console/routes.js.h"
#include "embedded/console/style.css.h"
#include "embedded/console/try.js.h"

namespace turnout::serving {
namespace {

struct File {
  const char* path;
  const char* type;
  std::string_view bytes;
};

constexpr const char* kScript = "text/javascript; charset=utf-8";

constexpr std::array kFiles{
    File{"/", "text/html; charset=utf-8", embedded::kIndexHtml},
    File{"/console/style.css", "text/css; charset=utf-8", embedded::kStyleCss},
    File{"/console/icon.svg", "image/svg+xml", embedded::kIconSvg},
    File{"/console/api.js", kScript, embedded::kApiJs},
    File{"/console/changes.js", kScript, embedded::kChangesJs},
    File{"/console/decision.js", kScript, embedded::kDecisionJs},
    File{"/console/dom.js", kScript, embedded::kDomJs},
    File{"/console/erasing.js", kScript, embedded::kErasingJs},
    File{"/console/main.js", kScript, embedded::kMainJs},
    File{"/console/restrictions.js", kScript, embedded::kRestrictionsJs},
    File{"/console/review.js", kScript, embedded::kReviewJs},
    File{"/console/route.js", kScript, embedded::kRouteJs},
    File{"/console/routes.js", kScript, embedded::kRoutesJs},
    File{"/console/try.js", kScript, embedded::kTryJs},
};

// With trusted types required and none allowed, the browser refuses to turn any string into markup.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

http::Response response_with(const File& file) {
  return {.body = std::string(file.bytes),
          .content_type = file.type,
          .headers = {{"Content-Security-Policy", kPolicy}}};
}

}  // namespace

std::vector<Endpoint> console_endpoints() {
  std::vector<Endpoint> endpoints;
  endpoints.reserve(kFiles.size());
  for (const File& file : kFiles) {
    endpoints.push_back({"GET", file.path, Access::kOpen,
                         [&file](const http::Request&, const Author&, const http::Respond& respond) {
                           respond(response_with(file));
                         }});
  }
  return endpoints;
}

}  // namespace turnout::serving
