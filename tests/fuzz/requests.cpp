// Rows of requests, and all that reads their text: harness blocks, follow-ups, courtesies and clauses.
#include "base/json.h"
#include "data/logs/request_reader.h"
#include "fuzz.h"
#include "turnout/router.h"

namespace turnout::fuzz {

void try_input(std::string_view input) {
  static const Router router = Router::load(fixture("routers/v1/turnout.turnout"), {}, {.threads = 1});
  std::vector<Request> requests;
  succeeds([&] {
    data::RequestReader reader(write_scratch("requests", input), {.takes_each_turn = input.size() % 2 == 0});
    while (std::optional<data::RequestRow> row = reader.next()) {
      if (row->error.empty() && row->skipped.empty() && requests.size() < 3)
        requests.push_back(std::move(row->request));
    }
  });
  for (const Decision& decision : router.route_batch(requests, {.explain = true, .multi = true}))
    require(parse_json(to_json(decision), "a decision").is_object());
}

}  // namespace turnout::fuzz
