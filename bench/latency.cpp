// turnout's side of latency.py: latency ROUTER DATA THREADS.
// Each input line lists rows of DATA, from 0. The reply lists the nanoseconds that routing each one took.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <exception>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "turnout/turnout.h"

namespace {

std::chrono::nanoseconds time_route(const turnout::Router& router, const turnout::Request& request) {
  const auto start = std::chrono::steady_clock::now();
  const turnout::Decision decision = router.route(request);
  const auto end = std::chrono::steady_clock::now();
  if (decision.layers != 6) {
    throw turnout::Error(fmt::format("the router ran {} layers, and its rivals run 6", decision.layers));
  }
  return end - start;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw turnout::UsageError("usage: latency ROUTER DATA THREADS");
  const auto router = turnout::Router::load(argv[1], {}, {.threads = std::stoi(argv[3])});
  const auto examples = turnout::read_examples({argv[2]});

  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream rows(line);
    std::vector<std::chrono::nanoseconds::rep> times;
    for (std::size_t row = 0; rows >> row;) {
      times.push_back(time_route(router, examples.at(row).request).count());
    }
    std::cout << fmt::format("{}\n", fmt::join(times, " ")) << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
