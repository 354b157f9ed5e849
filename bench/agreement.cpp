// For agreement.py: agreement ROUTER DATA.
// Routes DATA in four ways, and counts the decisions that equal the first way's in every field, to the bit.
#include <fmt/format.h>

#include <exception>
#include <iostream>
#include <string_view>
#include <vector>

#include "turnout/turnout.h"

int main(int argc, char** argv) try {
  if (argc != 3) throw turnout::UsageError("usage: agreement ROUTER DATA");
  std::vector<turnout::Request> requests;
  for (const auto& example : turnout::read_examples({argv[2]})) requests.push_back(example.request);
  const auto one_thread = turnout::Router::load(argv[1], {}, {.threads = 1});
  const auto two_threads = turnout::Router::load(argv[1], {}, {.threads = 2});
  const auto expected = one_thread.route_batch(requests);

  bool identical = true;
  const auto compare = [&](std::string_view way, const auto& decision_of) {
    std::size_t same = 0;
    for (std::size_t row = 0; row < requests.size(); ++row) same += decision_of(row) == expected[row] ? 1 : 0;
    std::cout << fmt::format("{:24}{} of {}\n", way, same, requests.size()) << std::flush;
    identical = identical && same == requests.size();
  };

  std::cout << "Decisions identical to those of a batch on 1 thread\n";
  const auto batch = two_threads.route_batch(requests);
  compare("a batch on 2 threads", [&](std::size_t row) { return batch[row]; });
  compare("alone on 1 thread", [&](std::size_t row) { return one_thread.route(requests[row]); });
  compare("alone on 2 threads", [&](std::size_t row) { return two_threads.route(requests[row]); });
  return identical ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
