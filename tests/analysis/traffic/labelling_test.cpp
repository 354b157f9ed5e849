#include "turnout/labelling.h"

#include <set>

#include "analysis/toy_router.h"
#include "analysis/traffic/covering.h"

namespace turnout::analysis {
namespace {

using testing::HasSubstr;

std::size_t count_random(std::span<const RequestToLabel> rows) {
  return std::ranges::count(rows, true, &RequestToLabel::is_random);
}

TEST(Covering, TakesTheCentreOfWhatIsFurthestFromALabel) {
  // Rows 0 to 2 are a cluster about row 1, and 3 and 4 a pair that has a label nearby.
  Covering covering({{{0, 1}, {1, 0.9F}},
                     {{1, 1}, {0, 0.9F}, {2, 0.9F}},
                     {{2, 1}, {1, 0.9F}},
                     {{3, 1}, {4, 0.9F}},
                     {{4, 1}, {3, 0.9F}}},
                    {1, 1, 1, 1, 1}, {0, 0, 0, 0.6F, 0.6F});
  EXPECT_EQ(covering.take_best(), 1);
  EXPECT_EQ(covering.take_best(), 3);
  for (const std::size_t row : {0, 2, 4}) covering.take(row);
  EXPECT_EQ(covering.take_best(), std::nullopt);
}

TEST(Labelling, ChoosesDistinctRequestsThatTheRouterLacksAndKeepsTheSharesThroughout) {
  Traffic traffic{test::toy_requests(50, 2)};
  for (const Request& known : test::toy_requests(10, 1)) traffic.requests.push_back(known);
  const Selection selection = choose_for_labelling(toy_router(), traffic, {.count = 50});
  ASSERT_EQ(selection.requests.size(), 50);
  EXPECT_EQ(count_random(selection.requests), 20);
  EXPECT_EQ(count_random(std::span(selection.requests).first(10)), 4);
  std::set<std::string> texts;
  for (const RequestToLabel& row : selection.requests) {
    texts.insert(row.request.messages[0].content);
    EXPECT_EQ(toy_router().count_trained_on({{{row.request, {}}}}), 0);
    EXPECT_EQ(row.certainty, toy_router().route(row.request).certainty);
  }
  EXPECT_EQ(texts.size(), 50);
  EXPECT_EQ(choose_for_labelling(toy_router(), traffic, {.count = 50}).requests, selection.requests);
  EXPECT_EQ(choose_for_labelling(toy_router(), traffic, {.count = 1000}).requests.size(), 150);
}

TEST(Labelling, DrawsACommonRequestAsOftenAsItComes) {
  Traffic traffic{test::toy_requests(100, 2)};
  traffic.requests.resize(600, "4 4 4 4");
  const Selection selection =
      choose_for_labelling(toy_router(), traffic, {.count = 200, .random_share = 0.5});
  const auto is_common = [](const RequestToLabel& row) { return row.request == Request("4 4 4 4"); };
  EXPECT_NEAR(std::ranges::count_if(selection.requests, is_common), 50, 15);
  for (const RequestToLabel& row : selection.requests) EXPECT_TRUE(row.is_random || !is_common(row));
}

TEST(Labelling, ShowsAMissingRouteAndNoOther) {
  Traffic traffic{test::toy_requests(30, 2)};
  for (const Example& example : toy_route("wxyz", "missing", 30)) traffic.requests.push_back(example.request);
  const Selection selection = choose_for_labelling(toy_router(), traffic, {.count = 40});
  ASSERT_FALSE(selection.groups.empty());
  for (const ProposedRoute& group : selection.groups)
    EXPECT_THAT(group.texts, testing::Each(testing::MatchesRegex("[wxyz ]+")));
  EXPECT_GT(std::ranges::count(selection.requests, selection.groups[0].name, &RequestToLabel::group), 0);
}

TEST(Labelling, KeepsTheContextOfATurnThatNeedsIt) {
  const auto after = [](const char* turn) {
    return Request({{"user", "1 2 3"}, {"assistant", "Shall I?"}, {"user", turn}});
  };
  const char* const alone = "what is the capital city of modern Peru called?";
  const Selection selection =
      choose_for_labelling(toy_router(), {{after("yes"), after(alone)}}, {.random_share = 1});
  EXPECT_THAT(selection.requests,
              testing::UnorderedElementsAre(testing::Field(&RequestToLabel::request, after("yes")),
                                            testing::Field(&RequestToLabel::request, Request(alone))));
}

TEST(Labelling, ItsFileComesBackWholeAndAsData) {
  const test::TempDir folder;
  const std::vector<RequestToLabel> rows{
      {"=1+1", true, "digits", 0.5F, "", "digits"},
      {" two\nlines, \"quoted\" ", false, "oos", 0, "a group", "oos", true},
      {Request({{"user", "1"}, {"assistant", "Sure?"}, {"user", "yes"}}), true, "marks", 0.25F, "", "Null"},
      {"blank", false, "digits", 1}};
  for (const auto& [name, format] :
       {std::pair("a.csv", DataFormat::kCsv), {"a.jsonl", DataFormat::kJsonLines}}) {
    const std::filesystem::path file = folder.write(name, to_text(rows, format));
    EXPECT_EQ(read_requests_to_label(file), rows) << name;
    const std::vector<Example> examples = read_examples({file});
    ASSERT_EQ(examples.size(), 3) << name;
    for (std::size_t i = 0; i < 3; ++i) {
      EXPECT_EQ(examples[i].request, rows[i].request);
      EXPECT_EQ(examples[i].route.value_or("oos"), rows[i].label);
    }
  }
  EXPECT_THAT(to_text(rows, DataFormat::kCsv), HasSubstr("\"'=1+1\""));
  const auto error_in = [&](const char* text) {
    return test::error_of([&] { read_requests_to_label(folder.write("b.csv", text)); });
  };
  EXPECT_THAT(error_in("Text;Label;Drawn;note\nhi;;Random;ask Jo\n"),
              HasSubstr("column 'note' would be lost"));
  EXPECT_THAT(error_in("text,label\nhi,digits\n"), HasSubstr("b.csv:2: is no row of `turnout label`"));
}

}  // namespace
}  // namespace turnout::analysis
