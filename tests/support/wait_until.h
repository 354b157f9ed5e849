#pragma once

#include <chrono>
#include <thread>

namespace turnout::test {

// The test's own time limit ends a wait that is in vain.
template <typename Condition>
void wait_until(const Condition& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace turnout::test
