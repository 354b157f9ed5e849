#include <algorithm>
#include <utility>

#include "analysis/eval/sample.h"
#include "base/fail.h"
#include "base/random.h"
#include "data/logs/request_reader.h"
#include "turnout/traffic.h"

namespace turnout {

using namespace analysis;

namespace {

Request last_turns(const Request& request) {
  Request kept;
  kept.current_route = request.current_route;
  // An agent's calls to tools may follow the user's last words.
  std::size_t end = request.messages.size();
  while (end > 0 && request.messages[end - 1].role != "user") --end;
  for (std::size_t i = end - std::min(end, data::kKeptMessages); i < end; ++i)
    kept.messages.push_back(data::shortened(request.messages[i]));
  return kept;
}

}  // namespace

Traffic read_traffic(const std::filesystem::path& file, std::size_t most, unsigned seed,
                     const ReadOptions& options) {
  Traffic traffic;
  data::RequestReader reader(file, {.names = options, .may_lack_names = true, .takes_each_turn = true});
  Random random(seed);
  while (std::optional<data::RequestRow> row = reader.next()) {
    if (!row->error.empty()) {
      if (traffic.bad_rows++ == 0) traffic.first_error = std::move(row->error);
    } else if (!has_text(row->request)) {
      continue;
    } else if (++traffic.total <= most) {
      traffic.requests.push_back(last_turns(row->request));
    } else if (const std::size_t place = random.below(traffic.total); place < most) {
      traffic.requests[place] = last_turns(row->request);
    }
  }
  if (traffic.total == 0 && traffic.bad_rows > 0) fail("{}", traffic.first_error);
  traffic.source = reader.source();
  if (traffic.total == 0) {
    const std::vector<std::string>& notes = traffic.source.notes;
    fail("{}: has no requests; {}", traffic.source.file, notes.empty() ? "write one a line" : notes.back());
  }
  return traffic;
}

}  // namespace turnout
