#include <algorithm>
#include <cmath>
#include <functional>

#include "base/file.h"
#include "inference/model/loaded_model.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using namespace test;

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kEasy = "1 2 3 4 1 2 3 4 2";
constexpr const char* kHard = "b c d f b c d f c";

// Digits are easy, and only "strong" can do letters. "middling" gets half of those.
std::vector<Example> toy_outcomes(int prompts, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Example> examples;
  for (int i = 0; i < prompts; ++i) {
    const bool is_easy = i % 2 == 0;
    examples.push_back(
        {.request = toy_text(is_easy ? "1234" : "bcdf", random),
         .route = {},
         .outcomes = {
             {"cheap", is_easy ? 1. : 0., 1}, {"middling", is_easy ? 1. : 0.5, 3}, {"strong", 1, 10}}});
  }
  return examples;
}

// Keeps one call of each prompt.
std::vector<Example> as_log(std::vector<Example> examples,
                            const std::function<std::size_t(std::size_t)>& pick) {
  for (std::size_t i = 0; i < examples.size(); ++i) examples[i].outcomes = {examples[i].outcomes[pick(i)]};
  return examples;
}

Router train_toy(const std::vector<Example>& examples, TrainOptions options = {}, int threads = 1) {
  if (options.model.empty()) options.model = fixture("models/bert");
  return Router::train(examples, options, {.threads = threads});
}

const Router& toy_router() {
  static const Router router = train_toy(toy_outcomes(120, 1), {.quality = 0.95});
  return router;
}

TEST(OutcomeRouter, SendsEachPromptToTheCheapestModelThatCanDoIt) {
  const Decision easy = toy_router().route(kEasy, {.explain = true});
  EXPECT_EQ(easy.route, "cheap");
  EXPECT_EQ(easy.verdict, Verdict::kRouted);
  ASSERT_EQ(easy.candidates.size(), 3);
  EXPECT_NEAR(*easy.candidates[0].quality, 1, 0.15);
  EXPECT_NEAR(*easy.candidates[0].cost, 1, 0.01);
  EXPECT_EQ(easy.explanation->runner_up, easy.candidates[1]);
  EXPECT_THAT(to_json(easy), HasSubstr(R"({"route":"cheap","probability":1,"quality":)"));
  EXPECT_EQ(toy_router().route(kHard).route, "strong");

  const OutcomeInfo& info = *toy_router().info().outcomes;
  EXPECT_EQ(info.best_model, "strong");
  EXPECT_GE(info.kept, 0.95);
  EXPECT_NEAR(info.saving, 0.5, 0.08);
  EXPECT_THAT(toy_router().info().advice, IsEmpty());
}

TEST(OutcomeRouter, ARequestsDialOverrulesTheCallsAndTheRouters) {
  Request request(kHard);
  EXPECT_EQ(toy_router().route(request, {.quality = 0.3}).route, "cheap");
  request.quality = 0.99;
  EXPECT_EQ(toy_router().route(request, {.quality = 0.3}).route, "strong");
  for (const double wrong : {0.0, 1.5, std::nan("")}) {
    request.quality = wrong;
    EXPECT_THROW(toy_router().route(request), UsageError);
    EXPECT_THROW(toy_router().route_batch({}, {.quality = wrong}), UsageError);
  }
}

TEST(OutcomeRouter, AStrangeOrEmptyPromptGoesToTheBestModelThatIsLeft) {
  for (const char* text : {"! ? , ; ! ? , ;", ""}) {
    const Decision decision = toy_router().route(text, {.quality = 0.1});
    EXPECT_EQ(decision.route, "strong");
    EXPECT_LT(decision.in_scope, 0.5);
    EXPECT_EQ(toy_router().route(text, {.deny = {"strong"}, .quality = 0.1}).route, "middling");
  }
}

TEST(OutcomeRouter, ChoosesAmongWhatIsPermitted) {
  const Decision decision = toy_router().route(kEasy, {.deny = {"cheap"}});
  EXPECT_EQ(decision.route, "middling");
  EXPECT_EQ(decision.excluded, "cheap");
  EXPECT_EQ(decision.candidates.size(), 2);
  EXPECT_EQ(toy_router().route(kHard, {.allow = {"cheap"}}).route, "cheap");
  Request with_routes(kEasy);
  with_routes.routes = {{"cheap"}, {"new"}};
  EXPECT_THROW(toy_router().route(with_routes), UsageError);
}

TEST(OutcomeRouter, CountsExtraCostsAndStaysInAToolLoop) {
  Request request(kEasy);
  request.extra_costs = {{"cheap", 20}, {"middling", 20}, {"unknown", 1}};
  const Decision decision = toy_router().route(request);
  EXPECT_EQ(decision.route, "strong");
  EXPECT_NEAR(*decision.candidates[1].cost, 1, 0.01);
  request.extra_costs["cheap"] = INFINITY;
  EXPECT_THROW(toy_router().route(request), UsageError);

  const Request loop(std::vector<Message>{{"user", kEasy}, {"assistant", ""}, {"tool", "done"}});
  EXPECT_EQ(toy_router().route(loop, {.current_route = "strong"}).route, "strong");
  EXPECT_EQ(toy_router().route(loop, {.deny = {"strong"}, .current_route = "strong"}).route, "cheap");
  EXPECT_EQ(toy_router().route(kEasy, {.current_route = "strong"}).route, "cheap");
}

TEST(OutcomeRouter, SurvivesItsFileWhichHoldsNoPrompt) {
  const TempDir folder;
  toy_router().save(folder / "router");
  const Router loaded = Router::load(folder / "router");
  EXPECT_EQ(loaded.route(kHard, {.quality = 0.7}), toy_router().route(kHard, {.quality = 0.7}));
  EXPECT_EQ(to_text(*loaded.info().outcomes), to_text(*toy_router().info().outcomes));
  EXPECT_EQ(read_file(folder / "router").find(toy_outcomes(1, 1)[0].request.messages[0].content),
            std::string::npos);
}

TEST(OutcomeRouter, DependsNeitherOnTheOrderOfRowsNorOnThreadsOrBatches) {
  std::vector<Example> calls;
  for (const Example& row : toy_outcomes(120, 1)) {
    for (const ModelOutcome& outcome : row.outcomes)
      calls.push_back({.request = row.request, .route = {}, .outcomes = {outcome}});
  }
  std::ranges::reverse(calls);
  const Router other = train_toy(calls, {.quality = 0.95}, 2);
  EXPECT_EQ(other.info().version, toy_router().info().version);
  const std::vector<Request> requests{kEasy, "", kHard};
  EXPECT_THAT(other.route_batch(requests),
              ElementsAre(toy_router().route(kEasy), toy_router().route(""), toy_router().route(kHard)));
}

TEST(OutcomeRouter, LearnsFromALogWithOneRandomModelForEachPrompt) {
  std::mt19937 random(2);
  const Router router = train_toy(as_log(toy_outcomes(300, 1), [&](std::size_t) { return random() % 3; }));
  const OutcomeEvaluation found = evaluate_outcomes(router, toy_outcomes(100, 3));
  EXPECT_GT(found.at_dial.kept, 0.95);
  EXPECT_GT(found.at_dial.saving, 0.3);
}

TEST(OutcomeRouter, DoesNotTrustAModelThatGotOnlyTheEasyPrompts) {
  std::vector<Example> log = as_log(toy_outcomes(160, 1), [](std::size_t i) { return i % 2 == 0 ? 0 : 2; });
  for (Example& call : log) call.outcomes[0].score = call.outcomes[0].model == "cheap" ? 0.9 : 0.7;
  const Router router = train_toy(log);
  EXPECT_EQ(router.info().outcomes->best_model, "strong");
  EXPECT_THAT(router.info().advice, Contains(HasSubstr("'cheap' was hardly tried on prompts like 50%")));
  EXPECT_THAT(router.info().advice, Contains(HasSubstr("'cheap' scored higher than 'strong'")));
  EXPECT_EQ(router.route(kEasy).route, "strong");
  EXPECT_EQ(router.route(kEasy, {.quality = 0.8}).route, "cheap");
  EXPECT_EQ(router.route(kHard, {.quality = 0.1}).route, "strong");
}

TEST(OutcomeRouter, TrustsAFewCallsOfAnotherKindOnlyIfTheyWerePickedAtRandom) {
  // "cheap" gets the easy prompts, and 7% of the hard ones.
  std::vector<Example> log =
      as_log(toy_outcomes(1600, 1), [](std::size_t i) { return i % 2 == 0 || i % 28 == 1 ? 0 : 2; });
  EXPECT_EQ(train_toy(log).route(kHard, {.quality = 0.1}).route, "strong");
  for (std::size_t i = 1; i < log.size(); i += 28) log[i].outcomes[0].probability = 0.07;
  EXPECT_EQ(train_toy(log).route(kHard, {.quality = 0.1}).route, "cheap");
}

TEST(OutcomeRouter, DoesNotCompareModelsOnPromptsThatWerePickedForThem) {
  // "cheap" got all the digits and half of the letters: those, for all that is known, that were easy.
  std::vector<Example> log = as_log(toy_outcomes(240, 1), [](std::size_t i) { return i % 4 == 1 ? 2 : 0; });
  for (Example& call : log) call.outcomes[0].score = call.outcomes[0].model == "cheap" ? 0.9 : 0.5;
  const Router router = train_toy(log);
  EXPECT_EQ(router.info().outcomes->best_model, "strong");
  EXPECT_EQ(router.route(kHard).route, "strong");
  for (std::size_t i = 1; i < log.size(); i += 2) log[i].outcomes[0].probability = 0.5;
  EXPECT_EQ(train_toy(log).route(kHard).route, "cheap");
}

TEST(OutcomeRouter, LeansToTheBestModelWhenOutcomesAreFew) {
  const TempDir folder;
  for (const int prompts : {1, 2, 10}) {
    const Router trained = train_toy(toy_outcomes(prompts, 1));
    EXPECT_THAT(trained.info().advice, Contains(HasSubstr("'cheap' has only")));
    trained.save(folder / "router");
    EXPECT_EQ(Router::load(folder / "router").route(kEasy, {.quality = 0.5}).route, "strong");
  }
}

TEST(OutcomeRouter, ScoresThatHardlyVarySendEverythingToTheDearestModel) {
  for (const std::size_t dislikes : {0, 4}) {
    std::vector<Example> log = as_log(toy_outcomes(240, 1), [](std::size_t i) { return i % 3; });
    for (std::size_t i = 0; i < log.size(); ++i)
      log[i].outcomes[0].score = i % 3 == 2 && i / 3 < dislikes ? 0 : 1;
    const Router router = train_toy(log);
    EXPECT_EQ(router.info().outcomes->saving, 0);
    EXPECT_EQ(router.route(kHard, {.quality = 0.5}).route, "strong");
    EXPECT_THAT(router.info().advice, ElementsAre(HasSubstr("the scores hardly vary")));
  }
}

// Thumbs for one random model a prompt. "cheap" is a little worse on digits, and much worse on letters.
std::vector<Example> noisy_log(int prompts, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Example> log = toy_outcomes(prompts, seed);
  for (std::size_t i = 0; i < log.size(); ++i) {
    const bool is_cheap = random() % 3 == 0;
    const unsigned cheap_percent = i % 2 == 0 ? 85 : 50;
    const double score = random() % 100 < (is_cheap ? cheap_percent : 90) ? 1 : 0;
    log[i].outcomes = {{is_cheap ? "cheap" : "strong", score, is_cheap ? 1 : 10}};
  }
  return log;
}

TEST(OutcomeRouter, ADialOfOneTradesNothingOnAGuess) {
  for (unsigned seed = 1; seed <= 8; ++seed) {
    const Router router = train_toy(noisy_log(200, seed), {.quality = 1});
    EXPECT_EQ(router.info().outcomes->saving, 0) << seed;
    EXPECT_EQ(router.route(kEasy).route, "strong") << seed;
  }
}

TEST(OutcomeRouter, ADialOfOneTakesAModelWhereItIsSurelyBetterAndClaimsNoMoreThanAll) {
  std::vector<Example> examples = toy_outcomes(120, 1);
  for (std::size_t i = 0; i < examples.size(); i += 2) examples[i].outcomes[2].score = 0.8;
  const Router router = train_toy(examples, {.quality = 1});
  EXPECT_EQ(router.route(kEasy).route, "cheap");
  EXPECT_EQ(router.route(kHard).route, "strong");
  EXPECT_EQ(router.info().outcomes->kept, 1);
  EXPECT_THAT(to_text(evaluate_outcomes(router, examples)), HasSubstr("It keeps 100.0% "));
}

TEST(OutcomeRouter, AFewExploredCallsDoNotOutweighALog) {
  std::vector<Example> log = as_log(toy_outcomes(600, 1), [](std::size_t i) { return i / 2 % 2 * 2; });
  // Three calls of "cheap" on letters, of which one went well.
  for (const std::size_t i : {1, 5, 9}) log[i].outcomes[0].probability = 0.002;
  log[1].outcomes[0].score = 1;
  const OutcomeInfo info = *train_toy(log).info().outcomes;
  EXPECT_NEAR(info.models[0].quality, 0.5, 0.04);
  EXPECT_GT(info.saving, 0.4);
}

TEST(OutcomeRouter, LeavesOutARareModelWithNoCostAndNamesTheFileOfACommonOne) {
  std::vector<Example> examples = toy_outcomes(30, 1);
  const auto add = [&](int calls) {
    for (Example call : toy_outcomes(calls, 2)) {
      call.outcomes = {{"llama", 1}};
      call.file = "more.jsonl";
      call.line = 1;
      examples.push_back(std::move(call));
    }
  };
  add(1);
  const Router router = train_toy(examples, {.routes = {{"llama"}}});
  EXPECT_THAT(router.info().routes, ElementsAre("cheap", "middling", "strong"));
  EXPECT_THAT(router.info().advice, Contains(HasSubstr("'llama' has no cost and too few outcomes")));
  add(25);
  EXPECT_THAT(error_of([&] { train_toy(examples); }),
              HasSubstr("more.jsonl:1: no call of 'llama' has a cost"));
}

TEST(OutcomeRouter, ACheaperModelIsTheBestIfItIsSurelyBetter) {
  std::vector<Example> examples = toy_outcomes(60, 1);
  for (Example& example : examples) example.outcomes = {{"free", 0.9, 0}, {"dear", 0.6, 5}};
  const Router router = train_toy(examples);
  EXPECT_EQ(router.info().outcomes->best_model, "free");
  EXPECT_EQ(router.route(kHard).route, "free");
  EXPECT_EQ(evaluate_outcomes(router, examples).at_dial.saving, 0);
}

TEST(OutcomeRouter, DecidesInsideADecodersPrefill) {
  const Router router = train_toy(
      toy_outcomes(120, 1), {.model = fixture("models/qwen2"), .precision = Precision::kF32, .quality = 0.9});
  inference::LoadedModel engine(inference::Model::open(fixture("models/qwen2").string(), {}), 1);
  engine.load({router.info().layers, 64, Precision::kF32}, {});
  const auto decide = [&](Prefill prefill) {
    std::vector<inference::Tap> taps;
    for (const TapSpec& spec : prefill.stages()[0]) taps.push_back({spec.layer});
    const inference::Prompt prompt{prefill.prompt().ids, prefill.prompt().pool_begin,
                                   prefill.prompt().pool_end};
    if (!prefill.done()) prefill.add_pooled(0, extract_features(*engine.backbone, {&prompt, 1}, taps));
    return prefill.decision();
  };
  Request request(kHard);
  EXPECT_EQ(decide({router, request}).route, "strong");
  request.quality = 0.3;
  EXPECT_EQ(decide({router, request}).route, "cheap");
  EXPECT_EQ(decide({router, request}), router.route(request));
  EXPECT_EQ(decide({router, Request("")}), router.route(""));
  EXPECT_EQ(decide({router, Prefill(router, kEasy).prompt()}).route, "cheap");
}

TEST(OutcomeRouter, RefusesDataThatCannotSetADial) {
  const auto refusal = [](const std::function<void(Example&)>& change, TrainOptions options = {}) {
    std::vector<Example> examples = toy_outcomes(4, 1);
    std::ranges::for_each(examples, change);
    return error_of([&] { train_toy(examples, options); });
  };
  const auto keep = [](Example&) {};
  EXPECT_THAT(refusal([](Example& row) { row.outcomes.resize(1); }), HasSubstr("only 'cheap' has outcomes"));
  EXPECT_THAT(refusal([](Example& row) { row.outcomes = {{"cheap", 1}, {"strong", 1, 10}}; }),
              HasSubstr("no call of 'cheap' has a cost"));
  EXPECT_THAT(refusal([](Example& row) { row.outcomes[0].score = NAN; }),
              HasSubstr("the score of 'cheap' is nan"));
  EXPECT_THAT(refusal([](Example& row) { row.route = "a"; }),
              HasSubstr("has a label where outcomes are needed"));
  EXPECT_THAT(refusal(keep, {.method = "latentgate"}), HasSubstr("needs labels"));
  EXPECT_THAT(refusal(keep, {.max_error = 0.1}), HasSubstr("leave out the error budget"));
  EXPECT_THAT(refusal(keep, {.routes = {{"other"}}}), HasSubstr("'other' has no outcomes"));
}

TEST(OutcomeRouter, IsNeverMixedUpWithARouterOfLabels) {
  const std::vector<Example> labelled = toy_examples(3, 1);
  const std::vector<Example> outcomes = toy_outcomes(2, 1);
  const Router of_labels = train_toy(labelled);
  EXPECT_THAT((std::vector{error_of([&] { learn(of_labels, {.examples = outcomes}); }),
                           error_of([&] { evaluate(of_labels, outcomes); }),
                           error_of([&] { refit(of_labels, {.check = outcomes}); }),
                           error_of([&] { train_toy(labelled, {.validation = outcomes}); })}),
              Each(HasSubstr("has models' outcomes where a label is needed")));
  EXPECT_THAT(
      (std::vector{error_of([&] { learn(toy_router(), {.examples = labelled}); }),
                   error_of([&] { evaluate(toy_router(), labelled); }),
                   error_of([&] { refit(toy_router()); }), error_of([&] { export_dataset(toy_router()); }),
                   error_of([&] { toy_router().route(kEasy, {.multi = true}); })}),
      Each(HasSubstr("a router of outcomes cannot")));
  EXPECT_THROW(of_labels.route(kEasy, {.quality = 0.9}), UsageError);
  EXPECT_THROW(train_toy(labelled, {.quality = 0.9}), UsageError);
  EXPECT_THROW(evaluate_outcomes(of_labels, outcomes), UsageError);
}

TEST(OutcomeEvaluation, AgreesWithRoutingAndWithBaselinesWorkedOutByHand) {
  const std::vector<Example> test = toy_outcomes(100, 5);
  const OutcomeEvaluation found = evaluate_outcomes(toy_router(), test, {}, {.quality = 0.8});
  double score = 0;
  double cost = 0;
  for (const Example& row : test) {
    const auto chosen = std::ranges::find(
        row.outcomes, *toy_router().route(row.request, {.quality = 0.8}).route, &ModelOutcome::model);
    score += chosen->score / 100;
    cost += *chosen->cost / 100;
  }
  const DialPoint& at = found.at_dial;
  EXPECT_NEAR(at.kept, score, 1e-9);
  EXPECT_NEAR(at.saving, 1 - cost / 10, 1e-9);
  EXPECT_LT(at.kept_low, at.kept);
  EXPECT_TRUE(std::ranges::is_sorted(found.curve, {}, &DialPoint::saving));
  // "middling" keeps 0.75 and saves 0.7. Knowing the kind, half go to "cheap" and half to it or to "strong".
  ASSERT_EQ(found.baselines.size(), 3);
  ASSERT_GT(at.kept, 0.75);
  EXPECT_NEAR(*found.baselines[0].saving, 0.7 * (1 - at.kept) / 0.25, 1e-9);
  EXPECT_NEAR(*found.baselines[2].saving, 0.45 + 0.35 * (1 - at.kept) / 0.25, 1e-9);
  EXPECT_FALSE(found.apgr);

  // All of the gap lies in one half of the prompts, so a perfect ranking gets 0.75.
  const OutcomeEvaluation pair = evaluate_outcomes(toy_router(), test, {}, {.deny = {"middling"}});
  EXPECT_NEAR(*pair.apgr, 0.75, 0.02);
  EXPECT_NEAR(*pair.length_apgr, 0.5, 0.1);
}

TEST(OutcomeEvaluation, EstimatesFromALogByItsProbabilities) {
  // The log shows "cheap" mostly on easy prompts, where its plain mean would be 0.9 and not 0.5.
  std::vector<Example> log =
      as_log(toy_outcomes(400, 6), [](std::size_t i) { return (i % 2 == 0) == (i / 2 % 10 != 0) ? 0 : 2; });
  for (std::size_t i = 0; i < log.size(); ++i) log[i].outcomes[0].probability = i / 2 % 10 == 0 ? 0.1 : 0.9;
  // A router that has seen no difference between the kinds leaves all the work to the weights.
  std::vector<Example> flat = toy_outcomes(40, 1);
  for (Example& row : flat) row.outcomes = {{"cheap", 0.9, 1}, {"strong", 1, 10}};
  const OutcomeEvaluation found = evaluate_outcomes(train_toy(flat), log);
  EXPECT_TRUE(found.estimated);
  EXPECT_NEAR(found.models[0].quality, 0.5, 0.02);
  EXPECT_EQ(found.baselines.size(), 2);
  EXPECT_THAT(error_of([&] { evaluate_outcomes(toy_router(), log); }), HasSubstr("no outcome of 'middling'"));
}

}  // namespace
}  // namespace turnout::routing
