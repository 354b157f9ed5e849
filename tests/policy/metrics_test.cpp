#include "policy/metrics.h"

#include <string>
#include <vector>

#include "support/support.h"

namespace turnout {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

std::vector<Outcome> some_right(std::size_t right, std::size_t total) {
  std::vector<Outcome> outcomes(right, {"a", {"a"}});
  outcomes.resize(total, {"a", {"b"}});
  return outcomes;
}

// The expected values are scikit-learn's. "d" is only ever predicted, and "c" never is.
TEST(Metrics, AveragesOverRoutes) {
  const std::vector<Outcome> outcomes = {{"a", {"a"}}, {"a", {"a"}}, {"a", {"a"}}, {"a", {"b"}},
                                         {"b", {"b"}}, {"b", {"d"}}, {"c", {"a"}}, {"c", {"a"}}};
  const Evaluation scores = score_outcomes(outcomes);
  EXPECT_EQ(scores.examples, 8U);
  EXPECT_DOUBLE_EQ(scores.accuracy, 0.5);
  EXPECT_NEAR(scores.balanced_accuracy, 0.4166666667, 1e-9);
  EXPECT_NEAR(scores.macro_f1, 0.2916666667, 1e-9);
  EXPECT_THAT(scores.confusions,
              ElementsAre(FieldsAre("c", "a", 2), FieldsAre("a", "b", 1), FieldsAre("b", "d", 1)));
}

TEST(Metrics, TopKCountsPlacesUpToK) {
  const std::vector<std::string> ranked = {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"};
  std::vector<Outcome> outcomes;
  for (const char* place : {"1", "3", "4", "5", "6", "10", "11", "absent"})
    outcomes.push_back({place, ranked});
  const Evaluation scores = score_outcomes(outcomes);
  EXPECT_DOUBLE_EQ(scores.accuracy, 1.0 / 8);
  EXPECT_DOUBLE_EQ(scores.top_3, 2.0 / 8);
  EXPECT_DOUBLE_EQ(scores.top_5, 4.0 / 8);
  EXPECT_DOUBLE_EQ(scores.top_10, 6.0 / 8);
}

// The expected values are scipy's binom.ppf at 0.025 and 0.975.
TEST(Metrics, IntervalIsThatOfEndlessResampling) {
  struct Case {
    std::size_t right, total;
    double low, high;
  };
  for (const auto& [right, total, low, high] :
       {Case{80, 100, 0.72, 0.88}, Case{1, 10, 0, 0.3}, Case{0, 5, 0, 0}, Case{5, 5, 1, 1},
        Case{90000, 100000, 0.89814, 0.90186}}) {
    const Evaluation scores = score_outcomes(some_right(right, total));
    EXPECT_DOUBLE_EQ(scores.accuracy_low, low) << right << " of " << total;
    EXPECT_DOUBLE_EQ(scores.accuracy_high, high) << right << " of " << total;
  }
}

TEST(Metrics, ListsTheTenCommonestConfusions) {
  std::vector<Outcome> outcomes;
  for (std::size_t count = 1; count <= 12; ++count) {
    outcomes.insert(outcomes.end(), count, {std::to_string(count), {"other"}});
  }
  const std::vector<Confusion> confusions = score_outcomes(outcomes).confusions;
  ASSERT_EQ(confusions.size(), 10U);
  EXPECT_THAT(confusions.front(), FieldsAre("12", "other", 12));
  EXPECT_THAT(confusions.back(), FieldsAre("3", "other", 3));
}

TEST(Metrics, NoCandidateIsWrongButConfusesNothing) {
  const std::vector<Outcome> outcomes = {{"a", {"a"}}, {"a", {}}};
  const Evaluation scores = score_outcomes(outcomes);
  EXPECT_DOUBLE_EQ(scores.top_10, 0.5);
  EXPECT_DOUBLE_EQ(scores.macro_f1, 2.0 / 3);
  EXPECT_THAT(scores.confusions, ElementsAre());
}

TEST(Metrics, NoOutcomesScoreZero) {
  const Evaluation scores = score_outcomes({});
  EXPECT_EQ(scores.examples, 0U);
  EXPECT_EQ(scores.accuracy, 0);
  EXPECT_EQ(scores.macro_f1, 0);
}

}  // namespace
}  // namespace turnout
