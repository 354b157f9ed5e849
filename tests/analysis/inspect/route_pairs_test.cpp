#include "analysis/inspect/route_pairs.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "support/support.h"

namespace turnout::analysis {
namespace {

using testing::ElementsAre;

// Requests in which the `verbs` take turns, and all else varies alike whatever they are.
std::vector<std::string> requests_to(const std::vector<std::string>& verbs, std::size_t count,
                                     std::size_t first = 0) {
  const std::vector<std::string> openings{"please", "can you", "i want to", "now", "help me"};
  const std::vector<std::string> things{"the hall", "my room", "the porch", "the shed", "it", "all", "this"};
  std::vector<std::string> requests;
  for (std::size_t i = first; i < first + count; ++i) {
    requests.push_back(
        fmt::format("{} {} {} at {}", openings[i % 5], verbs[i % verbs.size()], things[i % 7], i % 11));
  }
  return requests;
}

// As if the model confused the two routes half of the time.
Overlap compared(const std::vector<std::string>& first, const std::vector<std::string>& second,
                 const char* first_name = "a1", const char* second_name = "a2") {
  Overlap overlap{first_name, second_name, first.size() + second.size(), first.size()};
  compare_words(first, second, overlap);
  return overlap;
}

TEST(RoutePairs, OppositesAreNeverOneRoute) {
  for (const std::size_t count : {4, 7, 12, 20, 100}) {
    const Overlap overlap = compared(requests_to({"turn on"}, count), requests_to({"turn off"}, count));
    EXPECT_FALSE(overlap.is_duplicate) << count;
    EXPECT_THAT(overlap.first_words, ElementsAre("on"));
    EXPECT_THAT(overlap.second_words, ElementsAre("off"));
    EXPECT_FALSE(compared(requests_to({"enable", "start", "open", "raise"}, count),
                          requests_to({"disable", "stop", "close", "lower"}, count))
                     .is_duplicate)
        << count;
    EXPECT_FALSE(compared(requests_to({"renew"}, count), requests_to({"not renew"}, count)).is_duplicate)
        << count;
  }
}

TEST(RoutePairs, TheOrderOfWordsSetsRoutesApart) {
  EXPECT_FALSE(
      compared(requests_to({"move from bank to wallet"}, 30), requests_to({"move from wallet to bank"}, 30))
          .is_duplicate);
}

TEST(RoutePairs, HalvesOfOneRouteAreOneUnlessTheirNamesAreBorneOut) {
  const std::vector<std::string> verbs{"turn on", "start", "enable"};
  std::vector<std::string> first = requests_to(verbs, 24);
  std::vector<std::string> second = requests_to(verbs, 24, 24);
  EXPECT_TRUE(compared(first, second).is_duplicate);
  for (std::size_t i = 0; i < 4; ++i) {
    first[i] += " up";
    second[i] += " down";
  }
  EXPECT_FALSE(compared(first, second, "volume_up", "volume_down").is_duplicate);
}

TEST(RoutePairs, FewExamplesShowOneRouteOnlyByBeingShared) {
  EXPECT_FALSE(compared(requests_to({"start"}, 8), requests_to({"start"}, 8, 8)).is_duplicate);
  EXPECT_TRUE(compared(requests_to({"start"}, 8), requests_to({"start"}, 8, 4)).is_duplicate);
}

TEST(RoutePairs, TextsWithNoWordInCommonAreNoEvidence) {
  std::vector<std::string> first;
  std::vector<std::string> second;
  for (int i = 0; i < 30; ++i) {
    first.push_back(fmt::format("打开灯{}", i));
    second.push_back(fmt::format("关闭灯{}", i));
  }
  EXPECT_FALSE(compared(first, second).is_duplicate);
}

}  // namespace
}  // namespace turnout::analysis
