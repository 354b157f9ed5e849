#include "serving/gateway/upstream/error_causes.h"

#include <re2/re2.h>

#include <algorithm>

namespace turnout::serving::gateway {
namespace {

// A validator's error goes on to quote the request, which may say anything.
bool has_words(std::string_view body, const RE2& words) {
  constexpr std::size_t kReadBytes = 2048;
  body = body.substr(0, kReadBytes);
  body =
      body.substr(0, std::min({body.find("\"input\":"), body.find("'input':"), body.find("input_value=")}));
  return RE2::PartialMatch({body.data(), body.size()}, words);
}

}  // namespace

bool says_too_long(int status, std::string_view body) {
  static const RE2 words(
      "(?i)context[ _]?(length|window)[ _]?exceed|exceed_context_size|"
      "(exceeds?|longer than|greater than) (the )?(model.s )?(available |maximum )?context|"
      "maximum (allowed )?(context|model|prompt|input) length|(prompt|input) (is )?too long|"
      "input tokens? (count|exceed)|model token limit|reduce the length of the messages|"
      "`inputs` (tokens|must have less than)|length is \\d+ while limit");
  return status == 413 || ((status == 400 || status == 422) && has_words(body, words));
}

bool stream_says_too_long(std::string_view events) {
  static const RE2 code(R"("code":\s*"context_length_exceeded")");
  return events.find("context_length_exceeded") != std::string_view::npos &&
         RE2::PartialMatch({events.data(), events.size()}, code);
}

bool says_unreadable(int status, std::string_view body) {
  static const RE2 words("(?i)signature|encrypted|thinking.? block|item with id|reasoning.? item");
  return (status == 400 || status == 404) && has_words(body, words);
}

}  // namespace turnout::serving::gateway
