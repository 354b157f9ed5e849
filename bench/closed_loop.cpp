// Streams requests through a router and corrects its mistakes: closed_loop ROUTER STREAM TEST POINTS OUTPUT
// first|route. A mistake is a wrong first candidate, or else any request that is not routed to its label.
// A row's field `given`, if it has one, is the correction that is made in place of its label.
// Prints a line of JSON at the start and after each of POINTS shares of the stream, and saves the router.
#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "speed_turns.h"
#include "turnout/turnout.h"

namespace {

turnout::Example correction_for(turnout::Example row) {
  for (const auto& [name, value] : row.fields) {
    if (name == "given") row.route = value;
  }
  return row;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 7) throw turnout::UsageError("usage: closed_loop ROUTER STREAM TEST POINTS OUTPUT first|route");
  turnout::Router router = turnout::Router::load(argv[1]);
  const std::vector<turnout::Example> stream = turnout::read_examples({argv[2]});
  const std::vector<turnout::Example> test = turnout::read_examples({argv[3]});
  const std::size_t points = std::max<std::size_t>(std::stoul(argv[4]), 1);

  std::vector<double> times;
  std::size_t seen = 0;
  std::size_t holding = 0;
  for (std::size_t point = 0; point <= points; ++point) {
    for (; seen < stream.size() * point / points; ++seen) {
      const turnout::Example& row = stream[seen];
      const turnout::Decision decision = router.route(row.request, {.top_k = 1});
      if ((std::string_view(argv[6]) == "first" ? decision.candidates[0].route : decision.route) == row.route)
        continue;
      const turnout::Lesson lesson{{correction_for(row)}};
      times.push_back(turnout::bench::time_of([&] { router = learn(router, lesson); }) / 1e6);
      holding += router.route(row.request).route == lesson.examples[0].route ? 1 : 0;
    }
    fmt::print(R"({{"seen":{},"corrections":{},"holding":{},"accuracy":{},"milliseconds":[{:.3f}]}})"
               "\n",
               seen, times.size(), holding, evaluate(router, test).accuracy, fmt::join(times, ","));
  }
  router.save(argv[5]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
