// Requests that bring their own routes.
#include "routing/llm/mock_llm.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/activations.h"
#include "turnout/evaluation.h"
#include "turnout/learning.h"

namespace turnout::routing {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

class OwnRoutes : public testing::Test {
 protected:
  static Router trained(TrainOptions options = {}, const char* model = "models/bert") {
    options.model = test::fixture(model);
    return Router::train(test::toy_examples(10, 1), options);
  }
  static Request with(std::vector<RequestRoute> routes, Request request = kDigits) {
    request.routes = std::move(routes);
    return request;
  }
  static auto named(const char* route) { return Field(&Candidate::route, route); }

  static constexpr const char* kDigits = "1 2 3 4 4 3 2 1";
  // The fixture models have random weights, so a description is like a request if it has its characters.
  const RequestRoute high_{"5", "5 6 7 8 8 7 6 5"};
  const RequestRoute late_{"x", "w x y z z y x w"};
  const Router router_ = trained({.routes = {{"digits", "1 2 3 4"}, {.name = "letters", .target = "big"}}});
};

TEST_F(OwnRoutes, AreTheOnlyCandidatesOfAnyRouter) {
  for (const Router& router :
       {router_, trained({.method = "latentgate"}), trained({.method = "normstat"}, "models/llama")}) {
    const Decision decision = router.route(with({late_, high_}, "8 7 6 5 5 6 7 8"));
    EXPECT_THAT(decision.candidates, ElementsAre(named("5"), named("x"))) << router.info().method;
    EXPECT_EQ(decision.router_version, router.info().version);
  }
  EXPECT_EQ(router_.route(with({late_, high_}, "w x y z z y x w")).route, "x");
  const Decision none = router_.route(with({}));
  EXPECT_EQ(none.verdict, Verdict::kOutOfScope);
  EXPECT_THAT(none.candidates, ElementsAre());
}

TEST_F(OwnRoutes, DependNeitherOnTheirOrderNorOnTheBatchNorOnTheCache) {
  const std::vector<Request> requests{with({late_, high_}), kDigits, with({high_, late_, high_}),
                                      with({{"digits"}})};
  const std::vector<Decision> decisions = router_.route_batch(requests);
  EXPECT_EQ(decisions.at(0), decisions.at(2));
  for (std::size_t i = 0; i < requests.size(); ++i) EXPECT_EQ(router_.route(requests[i]), decisions.at(i));
}

TEST_F(OwnRoutes, UseWhatTheRouterHasLearnedUnlessTheDescriptionHasChanged) {
  const Decision plain = router_.route(kDigits);
  EXPECT_NEAR(router_.route(with({{"digits"}, {"letters"}, {"marks"}})).certainty, plain.certainty, 1e-3);
  const Decision by_name = router_.route(with({{"digits"}, {"marks"}}));
  EXPECT_EQ(by_name.route, "digits");
  EXPECT_EQ(router_.route(with({{"digits", " 1 2  3 4"}, {"marks", "it had no description"}})), by_name);
  EXPECT_EQ(
      router_.route(with({{"digits", late_.description}, high_}, "z y x w w x y z")).candidates[0].route,
      "digits");
  // The request is for a route that it does not offer.
  EXPECT_EQ(router_.route(with({{"letters"}, {"marks"}})).verdict, Verdict::kOutOfScope);
  EXPECT_EQ(router_.route(with({{"letters"}}, "b c d f f d c b")).target, "big");
}

TEST_F(OwnRoutes, KeepTheGuardAndTheSwitchOfTheirName) {
  const RequestRoute changed{"digits", kDigits};
  const Request request = with({changed, late_});
  EXPECT_EQ(trained({.routes = {{"digits", "1"}}}).route(request).route, "digits");
  const Decision guarded = trained({.routes = {{"digits", "1", 1.0}}}).route(request);
  EXPECT_EQ(guarded.doubt, Doubt::kMinConfidence);
  const Router strict = trained({.routes = {{.name = "digits", .min_confidence = 1.0}}});
  EXPECT_EQ(strict.route(with({{"digits"}})).verdict, Verdict::kAmbiguous);

  const Decision denied = router_.route(request, {.deny = {"digits", "marks"}});
  EXPECT_EQ(denied.route, std::nullopt);
  EXPECT_EQ(denied.excluded, "digits");
  EXPECT_THAT(denied.candidates, ElementsAre(named("x")));
  EXPECT_THAT(router_.route(request, {.allow = {"marks"}}).candidates, ElementsAre());
}

TEST_F(OwnRoutes, FollowAConversationAndExplainThemselves) {
  Request follow_up = with({late_, high_}, "48213");
  follow_up.current_route = "x";
  EXPECT_EQ(router_.route(follow_up).basis, Basis::kCurrentRoute);
  const Decision explained = router_.route(with({late_, high_}, "w x y z"), {.explain = true});
  EXPECT_EQ(explained.explanation.value().nearest.at(0).text, late_.description);
  const std::vector<Example> rows{{with({late_, high_}, "w x y z"), "x"}, {with({high_}), "absent"}};
  EXPECT_THAT(evaluate(router_, rows).unknown_routes, ElementsAre("absent"));
}

TEST_F(OwnRoutes, AreRefusedPastTheLimitsAndInAPrefill) {
  const auto error_with = [&](std::vector<RequestRoute> routes) {
    return error_of([&] { router_.route(with(routes)); });
  };
  EXPECT_THAT(error_with(std::vector(kMaxRequestRoutes + 1, late_)), HasSubstr("may have 1000"));
  EXPECT_THAT(error_with({{std::string(kMaxRouteNameBytes + 1, 'a')}}), HasSubstr("1 to 256 bytes"));
  EXPECT_THAT(error_with({late_, {"x", "other"}}), HasSubstr("two routes called 'x'"));
  EXPECT_THAT(error_of([&] { const Prefill prefill(router_, with({late_})); }), HasSubstr("call route()"));
  EXPECT_THAT(error_of([&] { learn(router_, {{{with({}), std::nullopt}}}); }),
              HasSubstr("has routes of its own"));
  const std::string start(kMaxDescriptionBytes, '1');
  EXPECT_EQ(router_.route(with({{"a", start + " b c"}})), router_.route(with({{"a", start}})));
}

TEST_F(OwnRoutes, AreWhatAnLlmIsShown) {
  test::MockServer server(test::in_turn({test::says("x")}));
  const Router router = Router::train(test::toy_examples(2, 1),
                                      {.method = "llm", .settings = {{"url", server.url()}, {"model", "m"}}});
  EXPECT_EQ(router.route(with({late_, {"digits"}})).route, "x");
  EXPECT_THAT(
      server.take_requests().at(0).body,
      testing::AllOf(HasSubstr(late_.description), HasSubstr("digits"), testing::Not(HasSubstr("letters"))));
}

}  // namespace
}  // namespace turnout::routing
