#include "serving/gateway/upstream/too_long.h"

#include <re2/re2.h>

namespace turnout::serving::gateway {

// Few servers have a code for it, so this looks for the words of each, which proxies pass on.
bool says_too_long(int status, std::string_view body) {
  static const RE2 words(
      "(?i)context[ _]?(length|window|limit|size_error)|context size|(prompt|input) (is )?too long|"
      "maximum (allowed )?(model|prompt|input) length|input tokens? (count|exceed)|model token limit|"
      "reduce the length of the messages|`inputs` (tokens|must have less than)|length is \\d+ while limit");
  // A proxy's error may go on to quote the request.
  constexpr std::size_t kReadBytes = 2048;
  const std::string_view start = body.substr(0, kReadBytes);
  return status == 413 ||
         ((status == 400 || status == 422) && RE2::PartialMatch({start.data(), start.size()}, words));
}

bool stream_says_too_long(std::string_view events) {
  static const RE2 code(R"("code":\s*"context_length_exceeded")");
  return events.find("context_length_exceeded") != std::string_view::npos &&
         RE2::PartialMatch({events.data(), events.size()}, code);
}

}  // namespace turnout::serving::gateway
