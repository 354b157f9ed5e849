#include "cli/training_scores.h"

#include "support/support.h"

namespace turnout::cli {
namespace {

TEST(TrainingScores, LeadWithWhatUsersGetAndSayHowItWasMeasured) {
  RouterInfo info;
  info.held_out = 100;
  EXPECT_EQ(describe_training_scores(info), "accuracy  0.0% on 100 held-out examples\n");

  info.held_out_routing = {.examples = 100, .routed_right = 75, .routed_wrong = 5};
  info.near_miss_routing = {.negatives = 50, .negatives_routed = 20};
  EXPECT_THAT(describe_training_scores(info),
              testing::ContainsRegex("^held out  routed right +75.0%  75 of 100 .*65.7% to 82.5%.*"
                                     "stopped +60.0%  30 of 50 simulated near misses.*"
                                     "wrong among routed +6.2%  5 of 80 .* 25.0%  if a third .*"
                                     "own route left out.*kinder than real traffic"));

  info.validation_routing = {10, 6, 1, 4, 1};
  EXPECT_THAT(describe_training_scores(info),
              testing::ContainsRegex("^validated routed right +60.0% .*stopped +75.0% .*\nheld out "));
}

}  // namespace
}  // namespace turnout::cli
