#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

class Unreadable : public testing::Test {
 protected:
  Router train() const { return Router::train(examples, options); }

  TrainOptions options{.model = test::fixture("models/bert")};
  std::vector<Example> examples{{"👍", "approve"},
                                {"👌", "approve"},
                                {"y", "approve"},
                                {"yes that is right", "approve"},
                                {"sounds good", "approve"},
                                {"👎", "reject"},
                                {"❌", "reject"},
                                {"no that is wrong", "reject"},
                                {"send me the invoice", "billing"},
                                {"print the invoice please", "billing"},
                                {"I need the invoice for my order", "billing"}};
};

TEST_F(Unreadable, IsOutOfScopeUnlessAnExampleHasThatVeryText) {
  const test::TempDir folder;
  const Router trained = train();
  EXPECT_THAT(trained.info().advice, testing::Contains(testing::HasSubstr("cannot read 5 of the examples")));
  trained.save(folder / "router", {.examples = false});
  for (const Router& router : {trained, Router::load(folder / "router")}) {
    EXPECT_EQ(router.route("👍").route, "approve");
    EXPECT_EQ(router.route(" Y\n").route, "approve");
    EXPECT_EQ(router.route("👎").route, "reject");
    EXPECT_EQ(router.route("👎").certainty, 1);
    for (const char* text : {"🎉", "👍👎", "ขอบคุณ", "Καλημέρα", "j", ".", "???"}) {
      const Decision decision = router.route(text);
      EXPECT_EQ(decision.verdict, Verdict::kOutOfScope) << text;
      EXPECT_EQ(decision.in_scope, 0) << text;
    }
  }
}

TEST_F(Unreadable, AnExamplesRouteHeedsTheCallsOptions) {
  const Router router = train();
  const Decision explained = router.route("👎", {.top_k = 2, .explain = true});
  EXPECT_EQ(explained.candidates, (std::vector<Candidate>{{"reject", 1}, {"approve", 0}}));
  EXPECT_EQ(explained.explanation.value().nearest.at(0).text, "👎");

  const Decision denied = router.route("👎", {.deny = {"reject"}});
  EXPECT_EQ(denied.verdict, Verdict::kOutOfScope);
  EXPECT_EQ(denied.excluded, "reject");
  EXPECT_EQ(denied.candidates.size(), 2);
}

TEST_F(Unreadable, ExamplesThatDisagreeDecideNothing) {
  const std::string version = train().info().version;
  examples[6].request = "👍";
  const Router router = train();
  EXPECT_NE(router.info().version, version);
  EXPECT_EQ(router.route("👍").verdict, Verdict::kOutOfScope);
  EXPECT_EQ(learn(router, {.examples = {{"👍", "billing"}}}).route("👍").route, "billing");
}

TEST_F(Unreadable, ACorrectionHoldsForItsOwnTextAlone) {
  const Router router = learn(
      train(),
      {.examples = {
           {"ขอคืนเงิน", "billing"}, {"ok 👍", "approve"}, {"ok 👎", "reject"}, {"ok 🎉", std::nullopt}}});
  EXPECT_EQ(router.info().corrections, 4);
  EXPECT_EQ(router.route("ขอคืนเงิน").route, "billing");
  EXPECT_EQ(router.route("ok 👍").route, "approve");
  EXPECT_EQ(router.route("ok 👎").route, "reject");
  EXPECT_EQ(router.route("ok 🎉").verdict, Verdict::kOutOfScope);
  EXPECT_EQ(router.route("ok 🚀"), router.route("ok"));
  EXPECT_EQ(router.route("ሰላም").verdict, Verdict::kOutOfScope);
  EXPECT_EQ(learn(router, {.remove_examples = {"ขอคืนเงิน"}}).route("ขอคืนเงิน").verdict, Verdict::kOutOfScope);
}

TEST_F(Unreadable, AnExampleWithSuchAPartDrawsNoOtherText) {
  const test::TempDir folder;
  // That name adds no example of its own.
  const Lesson lesson{.examples = {{"monday music 👍", "r7"}}};
  const Router learned = learn(train(), lesson);
  learned.save(folder / "router", {.examples = false});
  examples.push_back(lesson.examples[0]);
  for (const Router& router : {learned, Router::load(folder / "router"), train()}) {
    EXPECT_EQ(router.route("monday music 👍").route, "r7");
    const Decision other = router.route("monday music 👎");
    EXPECT_EQ(other.candidates[0].route, "r7");
    EXPECT_EQ(other.verdict, Verdict::kOutOfScope);
    EXPECT_EQ(other.in_scope, 0);
  }
  // A sentence keeps its meaning without its emoji.
  const Router router = learn(train(), {.examples = {{"play some music today 👍", "r7"}}});
  EXPECT_GT(router.route("play some music today").in_scope, 0.5);
}

TEST_F(Unreadable, PartsOfARequestAreLeftOut) {
  const Router router = train();
  EXPECT_EQ(router.route("send me the invoice👎 ขอบคุณ"), router.route("send me the invoice"));
}

TEST_F(Unreadable, AnAnswerFollowsItsContext) {
  const Router router = train();
  for (const char* answer : {"5", "y"}) {
    Request request({{"user", "send me the invoice"}, {"assistant", "Which one?"}, {"user", answer}});
    request.current_route = "billing";
    EXPECT_EQ(router.route(request).route, "billing") << answer;
  }
}

TEST_F(Unreadable, APrefillDecidesAsRoutingDoes) {
  const Router router = train();
  for (const char* text : {"👎", "🎉", "j"}) {
    const Prefill prefill(router, text);
    ASSERT_TRUE(prefill.done()) << text;
    EXPECT_EQ(prefill.decision(), router.route(text)) << text;
  }
  EXPECT_EQ(Prefill(router, "ok 🚀").prompt().ids, Prefill(router, "ok").prompt().ids);
}

TEST_F(Unreadable, ValidationCountsTextsThatDifferOnlyThereApart) {
  options.validation = {{"ok 👍", "approve"}, {"ok 👌", "approve"}, {"ok 👌", "approve"}, {"🎉", "approve"}};
  EXPECT_EQ(train().info().validated, 2);
}

TEST(UnreadableInAnOldFile, IsNotRouted) {
  const Router router = Router::load(test::fixture("routers/v1/turnout.turnout"));
  EXPECT_EQ(router.route("👍").in_scope, 0);
  EXPECT_EQ(router.route("1 2 3 4 👍"), router.route("1 2 3 4"));
}

}  // namespace
}  // namespace turnout::routing
