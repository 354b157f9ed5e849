#include "turnout/learning.h"

#include "routing/router/state.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/evaluation.h"

namespace turnout::routing {
namespace {

using test::error_of;
using test::toy_examples;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<Example> with_route(std::vector<Example> examples, const std::string& route, bool wanted) {
  std::erase_if(examples, [&](const Example& example) { return (example.route == route) != wanted; });
  return examples;
}

Router train(const std::vector<Example>& examples, const std::string& method, Settings settings = {}) {
  return Router::train(
      examples, {.method = method, .model = test::fixture("models/llama"), .settings = std::move(settings)});
}

TensorMap tensors_of(const Router& router) {
  return Router::State::of(router).classifier.stages[0].head->tensors();
}

std::vector<float> moments_of(const Router& router, std::size_t route) {
  const Shape shape = tensors_of(router).at("moments").shape;
  const std::vector<float> all = copy_tensor<float>(tensors_of(router), "moments", shape);
  return {&all[route * shape[1]], &all[route * shape[1]] + shape[1]};
}

class Learning : public testing::Test {
 protected:
  std::vector<Example> examples = toy_examples(12, 1);
  std::vector<Example> letters = with_route(examples, "letters", true);
  std::vector<Example> others = with_route(examples, "letters", false);
  test::TempDir folder;
};

TEST_F(Learning, AddingOrRemovingARouteTouchesOnlyItsOwnStatistics) {
  for (const char* method : {"normstat", "vecstat-kl", "vecstat-cos"}) {
    const Router two = train(others, method);
    const Router three = learn(two, {letters});
    EXPECT_THAT(three.info().routes, ElementsAre("digits", "letters", "marks"));
    EXPECT_EQ(three.info().examples, examples.size());
    EXPECT_EQ(moments_of(three, 0), moments_of(two, 0));
    EXPECT_EQ(moments_of(three, 2), moments_of(two, 1));
    EXPECT_THAT(moments_of(three, 1),
                testing::Pointwise(testing::FloatNear(1e-5), moments_of(train(examples, method), 1)));

    const Router again = learn(three, {.remove_routes = {"letters"}});
    EXPECT_EQ(tensors_of(again).at("moments").bytes, tensors_of(two).at("moments").bytes);
    EXPECT_EQ(again.count_trained_on(examples), others.size());
  }
}

TEST_F(Learning, MoreRowsOfARouteMergeAsIfTheyHadBeenTrainedOn) {
  const std::vector<Example> more = with_route(toy_examples(5, 2), "marks", true);
  const Router learned = learn(train(examples, "vecstat-kl"), {more});
  examples.insert(examples.end(), more.begin(), more.end());
  EXPECT_THAT(moments_of(learned, 2),
              testing::Pointwise(testing::FloatNear(1e-4), moments_of(train(examples, "vecstat-kl"), 2)));
}

TEST_F(Learning, AWarmStartKeepsTheWhiteningAndSurvivesSaving) {
  const Router two = train(others, "latentgate", {{"layer", "1"}, {"k", "12"}});
  two.save(folder / "two", {.examples = false});
  const Router three = learn(Router::load(folder / "two"), {letters});
  EXPECT_EQ(tensors_of(three).at("whitening.projection").bytes,
            tensors_of(two).at("whitening.projection").bytes);
  EXPECT_GT(evaluate(three, toy_examples(20, 2)).accuracy, 0.85);
  EXPECT_EQ(two.info().routes.size(), 2);
  EXPECT_NE(three.info().version, two.info().version);
  EXPECT_EQ(three.info().held_out, 0);

  three.save(folder / "three");
  const Router loaded = Router::load(folder / "three");
  EXPECT_EQ(loaded.route("b c d"), three.route("b c d"));
  EXPECT_FALSE(Router::State::of(loaded).examples.has_texts());
  const Router without = learn(loaded, {.remove_routes = {"digits"}});
  EXPECT_EQ(evaluate(without, with_route(toy_examples(20, 2), "marks", true)).accuracy, 1);
}

TEST_F(Learning, ARouteKeepsItsLeastConfidenceWhenOthersComeAndGo) {
  const Router guarded =
      learn(train(others, "vecstat-cos"), {.routes = {{.name = "marks", .min_confidence = 1}}});
  const Router wider = learn(guarded, {letters});
  EXPECT_THAT(Router::State::of(wider).classifier.thresholds.route_confidence, ElementsAre(0, 0, 1));
}

TEST_F(Learning, RefusesWhatItCannotDo) {
  const Router router = train(examples, "normstat");
  const auto refusal = [&](const Lesson& lesson) { return error_of([&] { learn(router, lesson); }); };
  EXPECT_THAT(refusal({.remove_routes = {"digit"}}), HasSubstr("no such route"));
  EXPECT_THAT(refusal({.remove_routes = {"digits", "marks"}}), HasSubstr("would leave 1"));
  EXPECT_THAT(refusal({{{"1 2", std::nullopt}}}), HasSubstr("has no route"));
  EXPECT_THAT(refusal({{{"1 2", ""}}}), HasSubstr("name is empty"));
  EXPECT_THAT(refusal({{{"", "digits"}}}), HasSubstr("no text"));
  EXPECT_THAT(refusal({.routes = {{.name = "digit", .min_confidence = 0.5}}}),
              HasSubstr("neither examples nor"));
  EXPECT_THAT(error_of([&] { learn(train(examples, "avg-mlp"), {letters}); }),
              HasSubstr("of the method avg-mlp cannot"));
  EXPECT_THAT(learn(router, {letters}).info().advice,
              ElementsAre(HasSubstr("already had 12 of these texts")));
}

}  // namespace
}  // namespace turnout::routing
