// How speed.py talks to a contender. The contender first prints a line that describes it. Then each input
// line lists jobs, and the reply lists their results: unless the job says otherwise, the nanoseconds that it
// took.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <cstddef>
#include <iostream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::bench {

using Clock = std::chrono::steady_clock;

inline double nanoseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::nano>(duration).count();
}

template <typename Work>
double time_of(const Work& work) {
  const auto start = Clock::now();
  work();
  return nanoseconds(Clock::now() - start);
}

// A job is KIND:NUMBER, and run(kind, number, results) does it.
template <typename Run>
void take_turns(std::string_view description, const Run& run) {
  std::cout << description << '\n' << std::flush;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream jobs(line);
    std::vector<double> results;
    std::size_t number = 0;
    for (std::string kind; std::getline(jobs >> std::ws, kind, ':') >> number;) run(kind, number, results);
    std::cout << fmt::format("{}\n", fmt::join(results, " ")) << std::flush;
  }
}

}  // namespace turnout::bench
