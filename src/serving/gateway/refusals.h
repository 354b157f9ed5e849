#pragma once

#include "base/utf8.h"
#include "serving/api/refusal.h"
#include "serving/http/message.h"

namespace turnout::serving::gateway {

inline api::Refusal store_is_down() {
  return {503, "store_unavailable", "",
          "the store that says which upstream holds this cannot be read; try again"};
}

inline api::Refusal no_such_model(std::string_view model) {
  return {404, "model_not_found", "model",
          fmt::format("model: there is none named '{}'; /v1/models lists them", excerpt(model))};
}

inline http::Response response_of(const api::Refusal& refusal) {
  http::Response response = http::error_response(refusal.status, refusal.code, refusal.what(), refusal.param);
  if (refusal.status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace turnout::serving::gateway
