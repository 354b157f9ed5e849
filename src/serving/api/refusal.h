#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "serving/http/message.h"
#include "turnout/error.h"

namespace turnout::serving::api {

// An error with the HTTP status, the code and the field that its response will have.
struct Refusal : Error {
  Refusal(int http_status, std::string short_code, std::string field, const std::string& message)
      : Error(message), status(http_status), code(std::move(short_code)), param(std::move(field)) {}

  http::Response response(http::ErrorShape shape = http::error_response) const {
    return shape(status, code, what(), param);
  }

  int status;
  std::string code;
  std::string param;  // the field at fault, or nothing
};

// The refusal for the exception that is being handled. Call it in a catch block.
Refusal current_refusal();

inline Refusal overloaded() {
  return {429, "overloaded", "", "the server has too much to do; try again in a moment"};
}

// Throws a 400 whose message starts with the field's name.
template <typename... Args>
[[noreturn]] void refuse(std::string_view param, fmt::format_string<Args...> message, Args&&... args) {
  throw Refusal(400, "invalid_request", std::string(param),
                fmt::format("{}: {}", param, fmt::format(message, std::forward<Args>(args)...)));
}

}  // namespace turnout::serving::api
