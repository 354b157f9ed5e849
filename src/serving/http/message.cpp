#include "serving/http/message.h"

#include "base/json.h"

namespace turnout::serving::http {
namespace {

const char* error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 429) return "rate_limit_error";
  return status >= 500 ? "server_error" : "invalid_request_error";
}

}  // namespace

Response error_response(int status, const std::string& code, const std::string& message,
                        const std::string& param) {
  OrderedJson error = {
      {"message", message}, {"type", error_type(status)}, {"param", nullptr}, {"code", code}};
  if (!param.empty()) error["param"] = param;
  Response response{.status = status, .body = dump_json(OrderedJson{{"error", std::move(error)}})};
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

Response short_of_memory() {
  return error_response(429, "overloaded", "other requests hold the server's memory; try again in a moment");
}

}  // namespace turnout::serving::http
