#include "base/json.h"
#include "embedded/api/openapi.json.h"
#include "serving/api/handlers.h"

namespace turnout::serving::api {
namespace {

std::string without_security() {
  OrderedJson document = OrderedJson::parse(embedded::kOpenapiJson);
  for (OrderedJson& methods : document["paths"]) {
    for (OrderedJson& operation : methods) operation.erase("security");
  }
  document["components"].erase("securitySchemes");
  return dump_json(document);
}

}  // namespace

http::Response show_openapi(const Call& call) {
  // An open endpoint reads no key, so its caller is an admin only where there are none.
  if (!call.is_admin()) return {.body = std::string(embedded::kOpenapiJson)};
  static const std::string keyless = without_security();
  return {.body = keyless};
}

}  // namespace turnout::serving::api
