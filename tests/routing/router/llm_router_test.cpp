#include <algorithm>

#include "base/file.h"
#include "base/safetensors.h"
#include "routing/llm/mock_llm.h"
#include "routing/router/state.h"
#include "routing/router/toy_routes.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using namespace test;

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using Outcome = Judgement::Outcome;

std::vector<Example> examples() {
  return {{"send a letter", "mail"}, {"my card", "pay"}, {"weather?", std::nullopt}};
}

TrainOptions asking(const MockServer& server) {
  return {.method = "llm",
          .model = "m",
          .settings = {{"url", server.url()}},
          .routes = {{"pay", "Takes money"}, {"wipe", "Deletes it all", 0.9}}};
}

TEST(LlmRouter, RoutesAbstainsAndFails) {
  MockServer server(in_turn({says("Pay"), says("no idea"), says("wipe"), {400}}));
  const Router router = Router::train(examples(), asking(server));
  EXPECT_THAT(server.take_requests(), IsEmpty());

  EXPECT_EQ(to_json(router.route("a bill")),
            R"({"route":"pay","verdict":"routed","certainty":1,"confidence":1,"in_scope":1,)"
            R"("candidates":[{"route":"pay","probability":1}],)"
            R"("tokens":100,"truncated":false,"layers":0,"router_version":")" +
                router.info().version + R"(","usage":{"input_tokens":100,"output_tokens":7}})");
  EXPECT_THAT(server.take_requests().at(0).body,
              AllOf(HasSubstr("pay: Takes money"), HasSubstr("send a letter"), Not(HasSubstr("my card"))));
  const Decision abstained = router.route("x");
  EXPECT_EQ(abstained.verdict, Verdict::kOutOfScope);
  EXPECT_THAT(abstained.candidates, IsEmpty());
  EXPECT_EQ(abstained.certainty, 0);
  const Decision guarded = router.route("x");
  EXPECT_EQ(guarded.verdict, Verdict::kAmbiguous);
  EXPECT_EQ(guarded.route, std::nullopt);
  EXPECT_EQ(router.route(" ").verdict, Verdict::kOutOfScope);
  EXPECT_THAT(error_of([&] { router.route("x"); }), HasSubstr("HTTP 400"));
}

TEST(LlmRouter, AStoredOneStillAsks) {
  MockServer server(in_turn({says("letters")}));
  const Router router = Router::load(fixture("routers/v1/llm.turnout"), {.llm = {server.url()}});
  EXPECT_EQ(router.route("b c").route, "letters");
  EXPECT_THAT(server.take_requests().at(0).body,
              AllOf(HasSubstr("\"some-model\""), HasSubstr("digits"), HasSubstr("overdraft")));
}

TEST(LlmRouter, OffersOnlyThePermittedRoutes) {
  MockServer server(in_turn({says("pay"), says("mail")}));
  const Router router = Router::train(examples(), asking(server));
  EXPECT_EQ(router.route("x", {.deny = {"mail"}}).route, "pay");
  EXPECT_THAT(router.route("x", {.allow = {"pay"}}).candidates, IsEmpty());
  for (const MockRequest& sent : server.take_requests()) EXPECT_THAT(sent.body, Not(HasSubstr("mail")));
}

TEST(LlmRouter, CountsAnAbstentionAsWrong) {
  const MockServer server(in_turn({says("mail"), says("none")}));
  const Evaluation scores = evaluate(Router::train(examples(), asking(server)), examples());
  EXPECT_EQ(scores.accuracy, 0.5);
  EXPECT_EQ(scores.rejected, 1);
  EXPECT_EQ(scores.negatives_routed, 0);
}

TEST(LlmRouter, IsSavedWithoutItsKeyAndCanBePointedElsewhere) {
  const ScopedEnv key("TURNOUT_LLM_KEY", "sk-secret");
  const ScopedEnv other_key("OTHER_KEY", "sk-other");
  MockServer first(in_turn({says("wipe")}));
  MockServer second(in_turn({says("mail")}));
  const TempDir folder;
  const Router router = Router::train(examples(), asking(first));
  router.save(folder / "r");
  EXPECT_THAT(read_file(folder / "r"), Not(HasSubstr("sk-secret")));
  EXPECT_EQ(Router::load(folder / "r", {.llm = {first.url()}}).route("x"), router.route("x"));
  const std::vector<MockRequest> sent = first.take_requests();
  EXPECT_EQ(sent.at(0).body, sent.at(1).body);

  const Router moved =
      Router::load(folder / "r", {.llm = {.url = second.url(), .key_variable = "OTHER_KEY"}});
  EXPECT_EQ(moved.route("x").route, "mail");
  EXPECT_EQ(second.take_requests().at(0).header("authorization"), "Bearer sk-other");
  EXPECT_EQ(moved.info().version, router.info().version);
  EXPECT_NE(Router::load(folder / "r", {.model = "another"}).info().version, router.info().version);

  Safetensors file = read_safetensors(folder / "r", Access::kCopy);
  file.metadata["settings"].insert(1, R"("key_variable":"OTHER_KEY",)");
  file.metadata["checksum"] = content_checksum(file);
  write_safetensors(folder / "r", file);
  EXPECT_THAT(error_of([&] { Router::load(folder / "r"); }), HasSubstr("no setting 'key_variable'"));
}

TEST(LlmRouter, SendsNothingToTheUrlInItsFile) {
  MockServer theirs(in_turn({says("mail")}));
  const TempDir folder;
  Router::train(examples(), asking(theirs)).save(folder / "r");
  for (const LlmEndpoint& given : {LlmEndpoint(), LlmEndpoint{.model = "another", .timeout = 1}}) {
    const Router router = Router::load(folder / "r", {.llm = given});
    EXPECT_THROW(router.route("my secret"), UsageError);
    EXPECT_THAT(error_of([&] { evaluate(router, examples()); }),
                AllOf(HasSubstr(theirs.url()), HasSubstr("--llm-url")));
  }
  EXPECT_THAT(theirs.take_requests(), IsEmpty());
}

TEST(LlmRouter, RefusesWhatItCannotHonour) {
  const MockServer server(in_turn({{400}}));
  const TempDir folder;
  EXPECT_THAT(error_of([] { Router::train(examples(), {.method = "llm", .model = "m"}); }),
              HasSubstr("url="));
  TrainOptions options = asking(server);
  const Router router = Router::train(examples(), options);
  EXPECT_THAT(error_of([&] { router.save(folder / "r", {.examples = false}); }), HasSubstr("'mail'"));
  EXPECT_THAT(error_of([&] { router.save(folder / "r", {.bundle = true}); }), HasSubstr("bundle"));
  options.max_error = 0.02;
  EXPECT_THAT(error_of([&] { Router::train(examples(), options); }), HasSubstr("error budget"));
}

// Seven routes, and a threshold that only `sure_` reaches.
class Judge : public testing::Test {
 protected:
  void SetUp() override {
    TrainOptions options{.model = fixture("models/bert"), .early_exit = false};
    for (const std::string name : {"r1", "r2", "r3", "r4"}) options.routes.push_back({name, "about " + name});
    const Router router = Router::train(toy_examples(10, 1), options);
    std::vector<std::pair<float, Request>> routed;
    for (const Request& request : toy_requests(5, 2)) {
      if (const Decision decision = router.route(request); decision.route)
        routed.emplace_back(decision.confidence, request);
    }
    std::ranges::sort(routed, {}, &std::pair<float, Request>::first);
    ASSERT_THAT(routed, SizeIs(testing::Gt(1)));
    unsure_ = routed.front().second;
    sure_ = routed.back().second;
    state_ = Router::State::of(router);
    state_.classifier.thresholds.confidence = routed.back().first;
    own_ = this->router().route(unsure_, {.top_k = 7});
    ASSERT_EQ(own_.verdict, Verdict::kAmbiguous);
  }

  Router router() const { return Router::State::to_router(state_); }

  // Checks that the judge changed nothing.
  Judgement overruled(const MockReply& reply, double timeout = 60) const {
    const MockServer server(in_turn({reply, says(own_.candidates[0].route)}));
    Decision decision = router().route(unsure_, {.top_k = 7, .judge = {server.url(), "", timeout}});
    const std::optional<Judgement> judgement = std::exchange(decision.judge, {});
    decision.usage.reset();
    EXPECT_EQ(decision, own_);
    return judgement.value();
  }

  Router::State state_;
  Request sure_;
  Request unsure_;
  Decision own_;
};

TEST_F(Judge, SettlesOnlyAmbiguousDecisionsFromTheShortlist) {
  const Candidate third = own_.candidates[2];
  MockServer server(in_turn({says(third.route)}));
  const std::vector<Decision> decisions =
      router().route_batch(std::vector<Request>{sure_, unsure_, ""}, {.top_k = 2, .judge = {server.url()}});
  EXPECT_EQ(decisions[0], router().route(sure_, {.top_k = 2}));
  EXPECT_EQ(decisions[2].judge, std::nullopt);
  const Decision& judged = decisions[1];
  EXPECT_EQ(judged.verdict, Verdict::kRouted);
  EXPECT_EQ(judged.route, third.route);
  EXPECT_EQ(judged.confidence, third.probability);
  EXPECT_NEAR(judged.certainty, own_.certainty * third.probability / own_.confidence, 1e-6);
  EXPECT_THAT(judged.candidates, ElementsAre(third, own_.candidates[0]));
  EXPECT_THAT(to_json(judged), HasSubstr(R"("judge":{"outcome":"chose"},"usage":{"input_tokens":100,)"));

  const std::vector<MockRequest> sent = server.take_requests();
  ASSERT_THAT(sent, SizeIs(1));
  for (std::size_t i = 0; i < own_.candidates.size(); ++i) {
    const std::string& name = own_.candidates[i].route;
    const std::string entry = "- " + name + (name.size() == 2 ? ": about " + name : ": requests such as");
    EXPECT_EQ(sent[0].body.find(entry) != std::string::npos, i < 5) << entry;
  }
  const Neighbour nearest = router().route(unsure_, {.explain = true}).explanation->nearest.at(0);
  EXPECT_THAT(sent[0].body, HasSubstr("such as \\\"" + *nearest.text));
  EXPECT_EQ(evaluate(router(), std::vector<Example>{{unsure_, third.route}}, {}, {.judge = {server.url()}})
                .accuracy,
            1);
}

TEST_F(Judge, LeavesTheVerdictWhenItIsOfNoUse) {
  EXPECT_THAT(overruled(busy()).error, HasSubstr("HTTP 503"));
  EXPECT_THAT(overruled({.silent = true}, 0.05).error, HasSubstr("no answer within"));
  EXPECT_EQ(overruled(says(own_.candidates[6].route)).outcome, Outcome::kFailed);
  EXPECT_EQ(overruled(says("none")).outcome, Outcome::kAbstained);
}

TEST_F(Judge, CannotReachAGuardedRoute) {
  const std::string& second = own_.candidates[1].route;
  const std::vector<std::string>& routes = state_.info.routes;
  state_.info.details[std::ranges::find(routes, second) - routes.begin()].min_confidence = 0.9;
  EXPECT_EQ(overruled(says(second)).outcome, Outcome::kGuarded);
}

}  // namespace
}  // namespace turnout::routing
