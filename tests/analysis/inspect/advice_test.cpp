#include "turnout/advice.h"

#include <algorithm>

#include "analysis/toy_router.h"

namespace turnout::analysis {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Advice, CleanExamplesNeedNothing) {
  const Advice advice = advise(toy_router());
  EXPECT_EQ(advice.checked, 30U);
  EXPECT_THAT(advice.next_steps, IsEmpty());
  EXPECT_THAT(to_text(advice), HasSubstr("nothing needs fixing"));
}

TEST(Advice, CopiesOfAMislabelDoNotVouchForOneAnother) {
  std::vector<Example> examples = test::toy_examples(20, 2);
  examples[0].route = "letters";
  examples.insert(examples.end(), 3, examples[0]);
  examples.push_back({" ", "digits"});
  const Advice advice = advise(toy_router(), examples);
  ASSERT_EQ(advice.mislabels.size(), 4U);
  EXPECT_EQ(advice.mislabels[3].example.request, examples[0].request);
  EXPECT_EQ(advice.mislabels[3].suggested, "digits");
  EXPECT_THAT(advice.overlaps, IsEmpty());
  std::ranges::reverse(examples);
  EXPECT_EQ(to_json(advise(toy_router(), examples)), to_json(advice));
  EXPECT_EQ(advise(toy_router(), test::toy_examples(20, 2), {.most_checked = 15}).checked, 15U);
}

TEST(Advice, TwoRoutesOfOneMeaningOverlap) {
  std::vector<Example> examples = test::toy_examples(20, 2);
  std::ranges::copy(toy_route("1234", "numbers", 20), std::back_inserter(examples));
  const Advice advice = advise(toy_router(), examples);
  ASSERT_EQ(advice.overlaps.size(), 1U);
  EXPECT_EQ(advice.overlaps[0].examples, 40U);
  EXPECT_THAT(advice.mislabels, IsEmpty());
  EXPECT_THAT(advice.next_steps,
              Contains(HasSubstr("merge them if they mean the same: 'digits' and 'numbers'")));
}

TEST(Advice, RoutesThatOneWordSetsApartAreCloseAndNotToBeMerged) {
  std::vector<Example> examples = toy_route("bcdf", "letters", 20);
  for (const Example& example : toy_route("1234", "", 24)) {
    std::string text;
    for (int i = 0; i < 4; ++i) text += example.request.messages[0].content + ' ';
    examples.push_back({text + "5", "start"});
    examples.push_back({text + "6", "stop"});
  }
  const Advice advice = advise(toy_router(), examples);
  ASSERT_EQ(advice.overlaps.size(), 1U);
  EXPECT_THAT(advice.next_steps, Contains(HasSubstr("are close")));
  EXPECT_THAT(to_text(advice), testing::Not(HasSubstr("merge")));
}

TEST(Advice, TooFewExamplesAreCountedButNotChecked) {
  const std::vector<Example> examples = {
      {"B  c?", "letters"}, {"b c", "letters"}, {"b c.", std::nullopt}, {"1 2", "digits"}, {"2 1", "digits"}};
  const Advice advice = advise(toy_router(), examples);
  EXPECT_EQ(advice.checked, 0U);
  ASSERT_EQ(advice.conflicts.size(), 1U);
  EXPECT_EQ(advice.conflicts[0].examples.size(), 3U);
  EXPECT_THAT(advice.thin_routes,
              ElementsAre(FieldsAre("marks", 0, 5), FieldsAre("letters", 1, 5), FieldsAre("digits", 2, 5)));
  EXPECT_THAT(advice.next_steps, Contains(HasSubstr("5 to 'marks', 4 to 'letters', 3 to 'digits'")));
}

}  // namespace
}  // namespace turnout::analysis
