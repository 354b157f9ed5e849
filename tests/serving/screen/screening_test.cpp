// On a model with random weights, whose routes differ in their characters. tests/gateway has real text.
#include "serving/screen/screening.h"

#include <fmt/core.h>

#include "routing/router/toy_routes.h"
#include "support/support.h"

namespace turnout::serving::screen {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kHarmless = "1 2 3 4 1 2 3 4";
constexpr const char* kPrivate = "b c d f b c d f";

Router toy_router(int per_route) {
  return Router::train(test::toy_examples(per_route, 1), {.model = test::fixture("models/bert").string()},
                       {.threads = 1});
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

class ScreeningTest : public testing::Test {
 protected:
  // Each as "cause detail".
  std::vector<std::string> causes(const std::vector<Part>& parts, const Screening::Options& options = {}) {
    if (!detector_) detector_.emplace(rule_, std::make_shared<RouteScorer>(toy_router(30)));
    Screening screening(*detector_, parts, options);
    for (steps_ = 1; screening.step();) ++steps_;
    matches_ = screening.matches();
    std::vector<std::string> found;
    for (const Match& match : matches_) {
      if (!match.is_cleared) found.push_back(std::string(name_of(match.cause)) + " " + match.detail);
    }
    EXPECT_EQ(screening.has_matched(), !found.empty());
    return found;
  }
  std::vector<std::string> causes(const std::string& text, const Screening::Options& options = {}) {
    return causes({{"text", text, Part::Kind::kMessage}}, options);
  }

  Rule rule_{.route = "letters"};
  std::optional<Detector> detector_;
  std::vector<Match> matches_;
  int steps_ = 0;
};

TEST_F(ScreeningTest, FindsOneSentenceInTheMiddleOfALongText) {
  for (const std::string gap : {". ", "\t", "</p><p>", " "}) {
    const std::string filler = repeated(kHarmless + gap, 600);
    EXPECT_THAT(causes(filler + filler), IsEmpty()) << gap;
    EXPECT_THAT(causes(fmt::format("{0}{1}{2}{0}", filler, kPrivate, gap)), Contains("route letters")) << gap;
    EXPECT_NEAR(static_cast<double>(matches_.at(0).begin), static_cast<double>(filler.size()), 16) << gap;
  }
}

TEST_F(ScreeningTest, TakesShortStepsAndReadsATextOnce) {
  std::mt19937 random(1);
  std::string text;
  while (text.size() < 12'000) text += test::toy_text("1234", random) + "\n";
  EXPECT_THAT(causes(text), IsEmpty());
  EXPECT_GT(steps_, 20);
  EXPECT_THAT(causes(text), IsEmpty());
  EXPECT_EQ(steps_, 1);
}

TEST_F(ScreeningTest, ReadsThroughEncodings) {
  for (const char* text : {"ｂ　ｃ　ｄ　ｆ　ｂ　ｃ　ｄ　ｆ", "b%20c%20d%20f%20b%20c%20d%20f",
                           "1 2 3 4, YiBjIGQgZiBiIGMgZCBm, 1 2 3 4"})
    EXPECT_THAT(causes(text), Contains("route letters")) << text;
  EXPECT_THAT(causes("４１１１ １１１１ １１１１ １１１１"), Contains("pattern card"));
}

TEST_F(ScreeningTest, CountsWhatItCannotReadUnlessThatIsAllowed) {
  const std::vector<std::pair<Part, Check>> cases{{{.place = "", .unread = Check::kImages}, Check::kImages},
                                                  {{"", "1 2 " + repeated("AAAb", 100)}, Check::kMedia},
                                                  {{"", repeated("1 2 3 4, ", 200)}, Check::kTooLong},
                                                  {{"", "1 2 3 4 我的余额是多少 1 2 3 4"}, Check::kLanguage},
                                                  {{"", "1 2 3 4 какой у меня баланс"}, Check::kLanguage}};
  for (const auto& [part, check] : cases) {
    for (const bool is_on : {true, false}) {
      detector_.reset();
      rule_.checks.set(check, is_on);
      EXPECT_EQ(std::ranges::count(causes({part}, {.read_bytes = 1000}),
                                   "unreadable " + std::string(name_of(check))),
                is_on ? 1 : 0)
          << name_of(check);
    }
    rule_.checks = {};
  }
}

TEST_F(ScreeningTest, ReadsTheLanguagesThatItIsToldOf) {
  rule_.languages = {"en", "zh"};
  EXPECT_THAT(causes("我的余额是多少, α + β = π"), testing::Not(Contains("unreadable language")));
  EXPECT_THAT(causes("ยอดเงินของฉัน"), Contains("unreadable language"));
  EXPECT_THAT(causes("<bash-stdout>hi</bash-stdout><bash-stderr></bash-stderr>"),
              testing::Not(Contains("unreadable language")));
  EXPECT_TRUE(routing::is_language_code("he"));
  EXPECT_FALSE(routing::is_language_code("qq"));
}

TEST_F(ScreeningTest, ClearsOneMatchAndNoOther) {
  const std::string filler = repeated(kHarmless + std::string("\n"), 30);
  EXPECT_THAT(causes(filler + kPrivate + "\n" + filler), ElementsAre("route letters"));
  const Screening::Options options{
      .is_cleared = [cleared = matches_[0].fingerprint](const std::string& one) { return one == cleared; }};
  EXPECT_THAT(causes("4 3 2 1 1\n" + filler + kPrivate + "\n" + filler, options), IsEmpty());
  EXPECT_THAT(causes(filler + kPrivate + "\n" + filler + "f f d d c c b b\n" + filler, options),
              ElementsAre("route letters"));
}

TEST(Detector, NeedsEnoughExamples) {
  EXPECT_THAT(why_unenforceable(toy_router(9), "letters").value_or(""),
              HasSubstr("has 9 of the 10 examples"));
  EXPECT_THAT(why_unenforceable(toy_router(10), "leters").value_or(""), HasSubstr("is not in the router"));
  EXPECT_FALSE(why_unenforceable(toy_router(10), "letters"));
}

}  // namespace
}  // namespace turnout::serving::screen
