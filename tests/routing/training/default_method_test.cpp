#include <algorithm>
#include <thread>

#include "routing/router/toy_routes.h"
#include "routing/training/vocabulary_checks.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using test::toy_examples;
using test::toy_requests;
using testing::HasSubstr;

class DefaultMethod : public testing::Test {
 protected:
  Router train() const { return Router::train(examples, options); }

  TrainOptions options{.model = test::fixture("models/bert")};
  std::vector<Example> examples = toy_examples(20, 1);
  std::string digits = "1 2 3 4 4 3 2 1";
};

TEST_F(DefaultMethod, RejectsWhatIsLikeNoRouteAndLearnsFromNegatives) {
  const Router router = train();
  EXPECT_EQ(router.route(digits).route, "digits");
  EXPECT_EQ(router.route("book a flight to the office").verdict, Verdict::kOutOfScope);

  const std::string lookalike = "1 1 1 1 2 1 1 1";
  EXPECT_NE(router.route(lookalike).verdict, Verdict::kOutOfScope);
  examples.push_back({lookalike, std::nullopt});
  EXPECT_EQ(train().route(lookalike).verdict, Verdict::kOutOfScope);
  EXPECT_EQ(train().route(digits).route, "digits");
}

TEST_F(DefaultMethod, ManyCallersShareOneRouter) {
  const Router router = Router::train(examples, options, {.threads = 2});
  const std::vector<Request> requests = toy_requests(15, 2);
  std::vector<std::vector<Decision>> answers(6);
  std::vector<std::jthread> callers;
  callers.reserve(answers.size());
  for (std::vector<Decision>& own : answers) {
    callers.emplace_back([&] {
      for (const Request& request : requests) own.push_back(router.route(request));
    });
  }
  callers.clear();
  EXPECT_THAT(answers, testing::Each(router.route_batch(requests)));
}

TEST_F(DefaultMethod, IgnoresCourtesiesAndTyposUnlessToldNotTo) {
  examples.push_back({"overdraft limits", "marks"});
  const std::string messy = "Hi team, overdarft limits. Thanks, Ana";
  EXPECT_EQ(train().route(messy), train().route("overdraft limits."));
  for (const char* setting : {"spelling", "courtesies"}) {
    options.settings = {{setting, "false"}};
    EXPECT_NE(train().route(messy), train().route("overdraft limits."));
  }
}

TEST_F(DefaultMethod, SeesTheEndOfALongText) {
  std::string document;
  for (int i = 0; i < 5000; ++i) document += "the ";
  const Router router = train();
  const Decision decision = router.route(document + digits + ' ' + digits + ' ' + digits);
  EXPECT_TRUE(decision.truncated);
  EXPECT_EQ(decision.candidates[0].route, "digits");
  EXPECT_EQ(router.route(document + "b c d f f d c b b c d f f d c b b c d f").candidates[0].route,
            "letters");
}

TEST_F(DefaultMethod, ARequestBesideADocumentDecides) {
  std::string document;
  for (int i = 0; i < 30; ++i) document += "book a flight to the office then ";
  const Router router = train();
  for (const std::string& text : {document + "\n\n" + digits, digits + '\n' + document}) {
    EXPECT_EQ(router.route(text).candidates, router.route(digits).candidates);
    EXPECT_TRUE(router.route(text).truncated);
  }
}

TEST_F(DefaultMethod, RepeatsInValidationAreNoEvidence) {
  options.max_error = 0.02;
  options.validation.assign(200, {digits, "digits"});
  const RouterInfo info = train().info();
  EXPECT_EQ(info.validated, 1);
  EXPECT_EQ(info.budget->rows, info.held_out + 1);
  EXPECT_FALSE(info.budget->promised);
}

TEST_F(DefaultMethod, NamesAndDescriptionsAreExamples) {
  examples.push_back({"x y z", "resetPassword"});
  options.routes = {{"r17", "book a flight"}};
  const Router router = train();
  EXPECT_EQ(router.info().examples, examples.size());
  const Decision decision = router.route("reset password", {.explain = true});
  EXPECT_EQ(decision.route, "resetPassword");
  EXPECT_EQ(decision.explanation->nearest[0].text, "reset password");
  EXPECT_EQ(decision.explanation->nearest[0].example, std::nullopt);
  EXPECT_EQ(router.route("book a flight").route, "r17");

  options.routes = {{"digist", "", 0.9}};
  EXPECT_THAT(test::error_of([&] { train(); }), HasSubstr("'digist' has neither examples nor a description"));
}

TEST_F(DefaultMethod, CodesAreNotWords) {
  const inference::Model model = inference::Model::open(options.model, {});
  const auto words = [&](std::string_view name) { return name_as_words(name, model.tokenizer, {}); };
  EXPECT_EQ(words("Book-a_flight.toOffice"), "book a flight to office");
  for (const char* name : {"A", "team_3", "xqzt", "__"}) EXPECT_EQ(words(name), std::nullopt) << name;
}

TEST_F(DefaultMethod, SaysWhenAnotherModelWouldSuit) {
  const auto advice_for = [&](const char* first, const char* second) {
    examples = {{first, "a"}, {second, "b"}};
    return train().info().advice;
  };
  EXPECT_THAT(advice_for("reset my password", "book a flight"), testing::IsEmpty());
  EXPECT_THAT(advice_for("Passwort zurücksetzen", "预订航班"),
              testing::ElementsAre(HasSubstr("cannot read 1 of"), HasSubstr("--model multilingual")));
  EXPECT_THAT(advice_for("print(a[0])", "x = {1};"), testing::ElementsAre(HasSubstr("decoder")));
}

TEST_F(DefaultMethod, ExplainingNamesTheExamplesAndChangesNothing) {
  const Router router = train();
  Decision explained = router.route(examples[7].request, {.explain = true});
  const Neighbour nearest = explained.explanation->nearest[0];
  EXPECT_EQ(nearest.example, 7);
  EXPECT_EQ(nearest.text, examples[7].request.messages[0].content);
  EXPECT_EQ(nearest.route, examples[7].route);
  EXPECT_NEAR(nearest.similarity, 1, 1e-3);
  EXPECT_EQ(explained.explanation->runner_up, explained.candidates[1]);
  explained.explanation.reset();
  EXPECT_EQ(explained, router.route(examples[7].request));
}

TEST_F(DefaultMethod, NoRunnerUpInheritsAnExcludedRoutesConfidence) {
  const Router router = train();
  const Decision free = router.route(digits);
  for (const RouteOptions& restricted :
       {RouteOptions{.deny = {"digits"}}, RouteOptions{.allow = {"letters", "marks"}}}) {
    const Decision decision = router.route(digits, restricted);
    EXPECT_EQ(decision.excluded, "digits");
    EXPECT_EQ(decision.route, std::nullopt);
    EXPECT_THAT(decision.candidates, testing::ElementsAre(free.candidates[1], free.candidates[2]));
    EXPECT_EQ(decision.confidence, free.candidates[1].probability);
  }
  EXPECT_EQ(router.route(digits, {.allow = {"digits"}}).confidence, free.confidence);
  EXPECT_THAT(test::error_of([&] { router.route(digits, {.deny = {"digit"}}); }), HasSubstr("no such route"));
  EXPECT_THAT(test::error_of([&] { router.route(digits, {.allow = {"marks"}, .deny = {"marks"}}); }),
              HasSubstr("every route"));
}

TEST_F(DefaultMethod, ValidationSetsTheBudget) {
  options.max_error = 0.02;
  EXPECT_FALSE(train().info().budget->promised);
  options.validation = toy_examples(60, 2);
  options.validation.push_back({"book a flight", std::nullopt});
  const Router router = train();
  const ErrorBudget budget = *router.info().budget;
  EXPECT_TRUE(budget.promised);
  EXPECT_EQ(budget.negatives, 1);
  EXPECT_DOUBLE_EQ(budget.routed, static_cast<double>(evaluate(router, options.validation).routed) / 180);

  options.validation.push_back({"a", "other", "val.jsonl", 3});
  EXPECT_THAT(test::error_of([&] { train(); }),
              HasSubstr("val.jsonl:3: the training data has no route 'other'"));
}

TEST_F(DefaultMethod, LeavesEarlyUnlessTheRequestOrTheRouteForbidsIt) {
  // One example in ten is mostly of other characters. Both stages doubt those, and are sure of the rest.
  examples = toy_examples(400, 1);
  std::mt19937 random(3);
  for (std::size_t i = 0; i < examples.size(); i += 10) {
    std::string& text = examples[i].request.messages[0].content;
    text = text.substr(0, 1) + ' ' + test::toy_text("ghijklmnopqrstuvwxyz567890", random);
  }
  options.routes = {{"marks", "", 0.6}};
  const Router router = train();
  const std::vector<Request> requests = toy_requests(20, 2);
  const std::vector<Decision> full = router.route_batch(requests, {.early_exit = false});
  const std::vector<Decision> quick = router.route_batch(requests);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    EXPECT_EQ(full[i].layers, 3);
    EXPECT_EQ(quick[i].candidates[0].route, full[i].candidates[0].route);
    EXPECT_TRUE(quick[i].layers == 3 || quick[i].route != "marks");
  }
  EXPECT_GT(std::count_if(quick.begin(), quick.end(),
                          [](const Decision& decision) { return decision.layers == 0; }),
            20);
}

}  // namespace
}  // namespace turnout::routing
