#include "routing/training/model_choice.h"

#include <algorithm>
#include <random>
#include <set>

#include "inference/hub/mock_hub.h"
#include "routing/router/toy_routes.h"
#include "routing/training/model_trial.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::Optional;

// The hub has one tiny model under all three aliases.
class ChoosingAModel : public test::MockHub {
 protected:
  ChoosingAModel() {
    files.clear();
    for (const char* name : {"config.json", "tokenizer.json", "model.safetensors"})
      files[name] = read_file(test::fixture("models/bert") / name);
  }

  static RouterInfo trained(const std::vector<Example>& examples, const TrainOptions& options = {}) {
    return Router::train(examples, options, {.threads = 1}).info();
  }
  static std::string chosen(const std::vector<Example>& examples, const TrainOptions& options = {}) {
    return choose_model(examples, options, {.threads = 1}).model;
  }
  static std::vector<Example> english_and(const std::vector<std::string>& texts, int per_route = 10) {
    std::vector<Example> examples = test::toy_examples(per_route, 1);
    for (const std::string& text : texts) examples.push_back({text, "letters"});
    return examples;
  }

  const std::vector<Example> few_ = test::toy_examples(4, 1);
  const std::vector<std::string> foreign_{"Wo ist meine Bestellung geblieben?",
                                          "quiero cancelar mi pedido de ayer", "我的订单在哪里",
                                          "где мой заказ"};
};

TEST_F(ChoosingAModel, TakesAccurateForFewExamplesAndDownloadsNoOther) {
  const RouterInfo info = trained(few_);
  EXPECT_EQ(info.model, "sentence-transformers/all-mpnet-base-v2");
  EXPECT_THAT(info.model_choice, testing::ElementsAre(HasSubstr("chose accurate: the examples are too few"),
                                                      HasSubstr("a query")));
  EXPECT_FALSE(inference::is_cached("small"));
  EXPECT_FALSE(inference::is_cached("multilingual"));
  EXPECT_EQ(trained(few_, {.model = "accurate"}).version, info.version);
}

TEST_F(ChoosingAModel, LeavesANamedModelAndOtherMethodsAlone) {
  for (const TrainOptions& options : {TrainOptions{.model = "small"}, {.method = "cosine-centroids"}}) {
    const RouterInfo info = trained(english_and(foreign_), options);
    EXPECT_THAT(info.model, HasSubstr("all-MiniLM"));
    EXPECT_THAT(info.model_choice, testing::IsEmpty());
    EXPECT_THAT(info.advice, Contains(HasSubstr("--model multilingual")));
  }
}

TEST_F(ChoosingAModel, TakesMultilingualForARealMinority) {
  const RouterInfo info = trained(english_and(foreign_));
  EXPECT_THAT(info.model, HasSubstr("multilingual"));
  EXPECT_THAT(info.model_choice, Contains(HasSubstr("4 of the 34 examples are not in English")));
  EXPECT_FALSE(inference::is_cached("accurate"));
  EXPECT_EQ(chosen(few_, {.validation = english_and(foreign_)}), "multilingual");
  EXPECT_EQ(chosen({}, {.routes = {{"a", foreign_[0]}, {"b", foreign_[2]}}}), "multilingual");
}

TEST_F(ChoosingAModel, IsNotMovedByStraysJargonOrRowsOfNoRoute) {
  EXPECT_EQ(chosen(english_and({foreign_[0], foreign_[2], foreign_[2], foreign_[2]})), "accurate");
  EXPECT_EQ(chosen(english_and(foreign_, 100)), "accurate");
  EXPECT_EQ(
      chosen(english_and({"kubectl rollout undo nginx", "plz halp pasword resett", "SKU-4471 ERR_0x1F",
                          "okta saml sso mfa", "solve α + β = π", "getUserById throws NPE", "👍👍 \xff"},
                         1)),
      "accurate");
  std::vector<Example> examples = few_;
  for (const std::string& text : foreign_) examples.push_back({text, std::nullopt});
  EXPECT_EQ(chosen(examples), "accurate");
}

TEST_F(ChoosingAModel, TakesALimitOnLayersAsAWishForSpeed) {
  EXPECT_EQ(chosen(few_, {.layers = 1}), "small");
  EXPECT_EQ(chosen(few_, {.layers = 12}), "accurate");
  EXPECT_EQ(chosen(english_and(foreign_), {.layers = 1}), "multilingual");
  EXPECT_EQ(chosen(few_, {.max_tokens = 16}), "accurate");
}

TEST_F(ChoosingAModel, UsesWhatIsCachedWhenTheHubIsOffAndSaysSo) {
  const auto expect_fallback = [&](const std::string& cause) {
    const RouterInfo info = trained(few_);
    EXPECT_THAT(info.model, HasSubstr("all-MiniLM"));
    EXPECT_THAT(info.model_choice,
                Contains(HasSubstr("chose small: it is in the cache, and accurate is not")));
    EXPECT_THAT(info.model_choice, Contains(HasSubstr(cause)));
    EXPECT_THAT(trained(english_and(foreign_)).model_choice, Contains(HasSubstr("multilingual is not")));
  };
  {
    const test::ScopedEnv offline("HF_HUB_OFFLINE", "1");
    EXPECT_THAT(test::error_of([&] { trained(few_); }), HasSubstr("HF_HUB_OFFLINE"));
  }
  trained(few_, {.model = "small"});
  {
    const test::ScopedEnv offline("HF_HUB_OFFLINE", "1");
    expect_fallback("HF_HUB_OFFLINE");
  }
  tamper_with_hub = [](const test::MockRequest&, test::MockReply& reply) { reply = {403}; };
  expect_fallback("HTTP 403");
}

TEST_F(ChoosingAModel, ALessonKeepsTheModelAndAdvisesOnItsLanguages) {
  const Router router = Router::train(few_, {.model = "small"}, {.threads = 1});
  const Router taught = turnout::learn(router, {.examples = english_and(foreign_)});
  EXPECT_THAT(taught.info().advice, Contains(HasSubstr("train it again with --model multilingual")));
  EXPECT_EQ(refit(taught).router.info().model, router.info().model);
  EXPECT_THAT(turnout::learn(router, {.examples = english_and({foreign_[0]})}).info().advice,
              Not(Contains(HasSubstr("multilingual"))));
}

// Each route has letters of its own, and no two texts are near copies.
std::vector<Example> wordy_examples(int routes, int per_route) {
  std::mt19937 random(1);
  std::vector<Example> examples;
  for (int i = 0; i < routes * per_route; ++i) {
    const int route = i % routes;
    std::string text;
    for (int at = 0; at < 17; ++at)
      text += at % 6 == 5 ? ' ' : static_cast<char>('a' + (route * 5UL + random() % 5) % 26);
    examples.push_back({text, "r" + std::to_string(route)});
  }
  return examples;
}

TEST_F(ChoosingAModel, ATrialGivesTheRouterThatItsWinnerWouldInAnyOrder) {
  std::vector<Example> examples = wordy_examples(5, 220);
  const RouterInfo info = trained(examples);
  EXPECT_TRUE(inference::is_cached("small") && inference::is_cached("accurate"));
  std::ranges::reverse(examples);
  const ModelChoice choice = choose_model(examples, {}, {.threads = 2});
  EXPECT_EQ(choice.explanation, info.model_choice);
  EXPECT_EQ(trained(examples, {.model = choice.model}).version, info.version);
  // The two models are the same here, so `small` wins.
  EXPECT_EQ(choice.model, "small");
}

TEST(ModelTrial, NeedsManyExamplesOfMostRoutes) {
  const auto can_try = [](int routes, int per_route) {
    const std::vector<Example> examples = wordy_examples(routes, per_route);
    return can_try_models(TrainingSet(examples, {}));
  };
  EXPECT_TRUE(can_try(50, 25));
  EXPECT_FALSE(can_try(5, 100));
  EXPECT_FALSE(can_try(150, 10));
}

TEST(ModelTrial, SmallMustKeepUpOnEveryMeasure) {
  RouterInfo accurate;
  accurate.held_out_accuracy = accurate.validation_accuracy = 0.95;
  accurate.held_out_routing = {.examples = 1000, .routed_right = 900};
  accurate.near_miss_routing = {.negatives = 1000, .negatives_routed = 200};
  accurate.validation_routing = {
      .examples = 100, .routed_right = 90, .negatives = 100, .negatives_routed = 10};
  const auto shortfall_if = [&](const auto& change) {
    RouterInfo small = accurate;
    change(small);
    return shortfall_of(small, accurate);
  };
  EXPECT_EQ(shortfall_if([](RouterInfo& info) { info.held_out_accuracy = 0.947; }), std::nullopt);
  EXPECT_THAT(shortfall_if([](RouterInfo& info) { info.held_out_accuracy = 0.94; }),
              Optional(HasSubstr("held-out examples (94.0% against 95.0%)")));
  EXPECT_THAT(shortfall_if([](RouterInfo& info) { info.validation_accuracy = 0.93; }),
              Optional(HasSubstr("validation")));
  EXPECT_THAT(shortfall_if([](RouterInfo& info) { info.validation_routing.negatives_routed = 20; }),
              Optional(HasSubstr("no route")));
  EXPECT_THAT(shortfall_if([](RouterInfo& info) { info.near_miss_routing.negatives_routed = 250; }),
              Optional(HasSubstr("near misses")));
  EXPECT_THAT(shortfall_if([](RouterInfo& info) { info.near_miss_routing = {}; }),
              Optional(HasSubstr("cannot show")));
}

TEST(ModelTrial, AsksTheExamplesThatAreWordedLeastLikeThoseTaught) {
  std::vector<Example> examples = wordy_examples(2, 100);
  for (std::size_t i = 0; i < examples.size(); ++i) {
    if (i % 10 < 6) examples[i].request = "refund " + examples[i].request.messages[0].content;
  }
  const Rewording rewording = rewording_of(TrainingSet(examples, {}));
  EXPECT_EQ(rewording.taught.size(), 40);
  EXPECT_EQ(rewording.asked.size(), 40);
  for (const Example& example : rewording.asked)
    EXPECT_THAT(example.request.messages[0].content, Not(HasSubstr("refund")));
}

TEST(ModelTrial, ASampleIsBoundedAndKeepsEachOfItsRoutesAmple) {
  const std::vector<Example> examples = wordy_examples(120, 50);
  const std::vector<Example> sample = trial_sample(TrainingSet(examples, {}));
  std::set<std::optional<std::string>> routes;
  for (const Example& example : sample) routes.insert(example.route);
  EXPECT_EQ(sample.size(), 4000);
  EXPECT_EQ(routes.size(), 100);
}

}  // namespace
}  // namespace turnout::routing
