#include <algorithm>
#include <utility>

#include "analysis/eval/sample.h"
#include "base/fail.h"
#include "base/random.h"
#include "base/utf8.h"
#include "data/tables/request_reader.h"
#include "turnout/traffic.h"

namespace turnout {

using namespace analysis;

namespace {

Request shortened(const Request& request) {
  constexpr std::size_t kMessages = 8;
  constexpr std::size_t kEndBytes = 8000;
  Request kept;
  kept.current_route = request.current_route;
  // An agent's calls to tools may follow the user's last words.
  std::size_t end = request.messages.size();
  while (end > 0 && request.messages[end - 1].role != "user") --end;
  for (std::size_t i = end - std::min(end, kMessages); i < end; ++i) {
    const auto& [role, text] = request.messages[i];
    kept.messages.push_back(
        {role, text.size() <= 2 * kEndBytes
                   ? text
                   : fmt::format("{}\n{}", utf8_prefix(text, kEndBytes), utf8_suffix(text, kEndBytes))});
  }
  return kept;
}

}  // namespace

Traffic read_traffic(const std::filesystem::path& file, std::size_t most, unsigned seed,
                     const ReadOptions& /*options*/) {
  Traffic traffic;
  data::RequestReader reader(file);
  Random random(seed);
  while (std::optional<data::RequestRow> row = reader.next()) {
    if (!row->error.empty()) {
      if (traffic.bad_rows++ == 0) traffic.first_error = std::move(row->error);
    } else if (!has_text(row->request)) {
      continue;
    } else if (++traffic.total <= most) {
      traffic.requests.push_back(shortened(row->request));
    } else if (const std::size_t place = random.below(traffic.total); place < most) {
      traffic.requests[place] = shortened(row->request);
    }
  }
  if (traffic.total == 0 && traffic.bad_rows > 0) fail("{}", traffic.first_error);
  if (traffic.total == 0) {
    fail("{}: has no requests; write one a line", file == "-" ? "stdin" : printable(file.string()));
  }
  return traffic;
}

}  // namespace turnout
