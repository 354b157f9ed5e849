// A router as a contender of speed.py: speed_route ROUTER DATA THREADS early|full.
// The job row:N routes that row of DATA, from 0; batch:N routes the first N rows at once.
#include <algorithm>
#include <exception>
#include <span>

#include "speed_turns.h"
#include "turnout/turnout.h"

int main(int argc, char** argv) try {
  if (argc != 5) throw turnout::UsageError("usage: speed_route ROUTER DATA THREADS early|full");
  const auto router = turnout::Router::load(argv[1], {}, {.threads = std::stoi(argv[3])});
  const turnout::RouteOptions options{.early_exit = std::string_view(argv[4]) == "early"};
  std::vector<turnout::Request> requests;
  for (turnout::Example& example : turnout::read_examples({argv[2]}))
    requests.push_back(std::move(example.request));

  const auto run = [&](std::string_view kind, std::size_t number, std::vector<double>& results) {
    results.push_back(turnout::bench::time_of([&] {
      if (kind == "row") {
        router.route(requests.at(number), options);
      } else {
        router.route_batch(std::span(requests).first(std::min(number, requests.size())), options);
      }
    }));
  };
  turnout::bench::take_turns(fmt::format("{} layers", router.info().layers), run);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
