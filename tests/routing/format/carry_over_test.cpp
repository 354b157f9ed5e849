#include <tuple>
#include <utility>

#include "base/file.h"
#include "routing/format/route_mapping.h"
#include "routing/router/state.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

constexpr const char* kText = "1 2 3 4 4 3 2 1";

Router trained(const Dataset& data, TrainOptions options = {}) {
  options.model = fixture("models/mpnet");
  options.routes = data.routes;
  return Router::train(data.examples, options, {1});
}

Dataset usual(const std::string& name_of_marks = "marks") {
  Dataset data{toy_examples(12, 1), {}};
  for (Example& example : data.examples) {
    if (example.route == "marks") example.route = name_of_marks;
  }
  return data;
}

class CarryOver : public testing::Test {
 protected:
  std::string refusal_of(Dataset data) const {
    const std::size_t size = data.examples.size();
    const std::string error = error_of([&] { add_learned(file, data); });
    EXPECT_EQ(data.examples.size(), size);
    return error;
  }

  TempDir folder;
  std::filesystem::path file = folder / "router";
  Router router = trained(usual());
};

TEST_F(CarryOver, SavingLosesNothingThatAnotherHasLearned) {
  router.save(file);
  const Router mine = Router::load(file);
  const Router theirs = learn(Router::load(file), {{{kText, "marks"}}});
  theirs.save(file);
  const std::string bytes = read_file(file);
  for (const Router& other : {router, mine, learn(mine, {{{kText, "letters"}}})})
    EXPECT_THAT(error_of([&] { other.save(file); }), HasSubstr("has learned what this router lacks"));
  EXPECT_EQ(read_file(file), bytes);

  trained(export_dataset(theirs)).save(file);
  learn(Router::load(file), {.remove_examples = {kText}}).save(file);
  theirs.save(file);
  mine.save(file, {.overwrite = true});
  EXPECT_EQ(Router::load(file).info().version, router.info().version);
}

TEST_F(CarryOver, LearnedRowsJoinTheDataUnderItsNames) {
  Dataset data = usual("signs");
  EXPECT_EQ(add_learned(file, data), 0);
  learn(router, {{{kText, "marks"}, {"x y z", std::nullopt}, {"p q r s", "added"}},
                 {{.name = "added", .min_confidence = 0.9}, {"described", "w w v v"}, {"n7"}}})
      .save(file);
  EXPECT_GE(add_learned(file, data), 5);
  EXPECT_EQ(add_learned(file, data), 0);
  const Router again = trained(data);
  again.save(file);
  EXPECT_THAT(again.info().routes, ElementsAre("added", "described", "digits", "letters", "n7", "signs"));
  EXPECT_EQ(again.info().details[0].min_confidence, 0.9);
  EXPECT_EQ(again.route(kText).route, "signs");
  EXPECT_EQ(again.route("x y z").verdict, Verdict::kOutOfScope);

  Dataset later = usual("signs");
  add_learned(file, later);
  EXPECT_EQ(trained(later).info().routes, again.info().routes);
}

TEST_F(CarryOver, WhatCannotBeCarriedOverIsRefused) {
  const Router updated = learn(router, {{{kText, "marks"}}});
  updated.save(file);
  Dataset data = usual();
  data.examples.push_back({kText, "letters", "data.csv", 7});
  EXPECT_THAT(refusal_of(data), HasSubstr("data.csv:7 says 'letters'"));
  data = usual();
  std::erase_if(data.examples, [](const Example& example) { return example.route == "marks"; });
  EXPECT_THAT(refusal_of(data), HasSubstr("no longer has its route 'marks'"));
  EXPECT_THAT(refusal_of({{{"a", "one"}, {"b", "other"}}, {}}), HasSubstr("of another router"));
  updated.save(file, {.examples = false});
  EXPECT_THAT(refusal_of(usual()), HasSubstr("without its examples' texts"));
}

TEST_F(CarryOver, LearnedDetailsOutliveRefitsAndTraining) {
  const RouteDetails taught{
      .name = "marks", .min_confidence = 0.95, .parent = "signs", .target = "big", .metadata = R"({"a": 1})"};
  const Refit refitted = refit(learn(router, {.routes = {taught}}));
  ASSERT_TRUE(refitted.kept) << refitted.reason;
  refitted.router.save(file);
  EXPECT_THAT(error_of([&] { trained(usual()).save(file); }),
              HasSubstr("has learned what this router lacks"));
  for (const char* name : {"marks", "symbols"}) {
    Dataset data = usual(name);
    EXPECT_EQ(add_learned(file, data), 1);
    EXPECT_EQ(add_learned(file, data), 0);
    trained(data).save(file);
    const RouteDetails kept = Router::load(file).info().details[2];
    EXPECT_EQ(std::tie(kept.name, kept.min_confidence, kept.parent, kept.target, kept.metadata),
              std::tie(name, taught.min_confidence, taught.parent, taught.target, taught.metadata));
  }
}

TEST_F(CarryOver, ADetailIsTheDatasUntilALessonChangesIt) {
  const auto demanding = [](std::optional<double> least) {
    Dataset data = usual();
    data.routes = {{.name = "marks", .min_confidence = least, .target = "big"}};
    return data;
  };
  const Router guarded = trained(demanding(0.8));
  learn(guarded, {.routes = demanding(0.8).routes}).save(file);
  Dataset data = usual();
  EXPECT_EQ(add_learned(file, data), 0);

  learn(guarded, {.routes = demanding(0.9).routes}).save(file);
  EXPECT_THAT(refusal_of(demanding(0.8)),
              HasSubstr("the min_confidence 0.9 for 'marks', and the data says 0.8"));
  EXPECT_THAT(refusal_of(demanding(0)), HasSubstr("and the data says 0;"));
  data = demanding(0.9);
  EXPECT_EQ(add_learned(file, data), 0);
  trained(data).save(file);
  data = usual();
  EXPECT_EQ(add_learned(file, data), 1);
  EXPECT_EQ(data.routes.at(0).min_confidence, 0.9);

  learn(guarded, {.routes = demanding(0).routes}).save(file, {.overwrite = true});
  EXPECT_THAT(refusal_of(demanding(0.8)), HasSubstr("the min_confidence 0 for 'marks'"));
  data = demanding(std::nullopt);
  EXPECT_EQ(add_learned(file, data), 0);
}

TEST_F(CarryOver, RoutesThatTheDataMergesKeepTheHigherGuard) {
  learn(router, {.routes = {{.name = "letters", .min_confidence = 0.7, .target = "small"},
                            {.name = "marks", .min_confidence = 0.9, .target = "big"}}})
      .save(file);
  Dataset data = usual("letters");
  EXPECT_EQ(add_learned(file, data), 2);
  ASSERT_EQ(data.routes.size(), 1);
  EXPECT_EQ(data.routes[0].min_confidence, 0.9);
  EXPECT_EQ(data.routes[0].target, "small");
}

TEST_F(CarryOver, AGuardIsMissedAfterARenameAndInheritedInASplit) {
  Dataset data = usual();
  data.routes = {{.name = "marks", .min_confidence = 0.95}};
  trained(data).save(file);
  EXPECT_THAT(lowered_guards(file, data), IsEmpty());
  EXPECT_THAT(lowered_guards(file, usual("signs")), ElementsAre(Pair("signs", 0.95)));
  bool moves = false;
  for (Example& example : data.examples) {
    if (example.route == "marks" && std::exchange(moves, !moves)) example.route = "signs";
  }
  EXPECT_EQ(add_learned(file, data), 1);
  EXPECT_EQ(data.routes.back().name, "signs");
  EXPECT_EQ(data.routes.back().min_confidence, 0.95);
  data.routes.back() = {.name = "signs", .min_confidence = 0};
  EXPECT_EQ(add_learned(file, data), 0);
}

TEST(RouteMapping, FollowsTextsAndSaysWhereItCannot) {
  const RouteTexts before{{"a", {1, 2, 3, 4}}, {"b", {5, 6, 7, 8}}, {"c", {9, 10}}};
  const auto with = [&](RouteTexts after) {
    after["c"] = {9, 10};
    return RouteMapping(before, after);
  };
  EXPECT_THAT(with({{"x", {1, 2, 3, 20}}, {"b", {30}}}).renamed, ElementsAre(Pair("a", "x")));
  EXPECT_THAT(with({{"b", {1, 2, 3, 4, 5, 6}}}).renamed, ElementsAre(Pair("a", "b")));
  EXPECT_THAT(with({{"b", {1, 2, 3, 4}}, {"a", {5, 6, 7, 8}}}).renamed,
              ElementsAre(Pair("a", "b"), Pair("b", "a")));
  EXPECT_THAT(with({{"b", {5, 6}}}).unclear, IsEmpty());
  EXPECT_THAT(with({{"b", {5, 6}}, {"x", {20}}}).unclear, ElementsAre("a"));
  EXPECT_THAT(with({{"b", {1, 2, 3, 4, 5, 6}}, {"a", {20}}}).unclear, ElementsAre("a"));
  EXPECT_THAT(with({{"a", {1, 2}}, {"x", {3, 4}}, {"b", {5}}}).split, ElementsAre(Pair("a", "x")));
  EXPECT_TRUE(RouteMapping(before, {{"a", {20}}, {"b", {21}}, {"x", {22}}}).is_related);
  EXPECT_FALSE(RouteMapping(before, {{"a", {20}}, {"y", {21}}, {"x", {22}}}).is_related);
}

TEST_F(CarryOver, AnErrorBudgetSurvivesARefitOrTheRefitIsRefused) {
  const std::vector<Example> validation = toy_examples(60, 5);
  const Router promising = trained(usual(), {.validation = validation, .max_error = 0.05});
  ASSERT_TRUE(promising.info().budget->promised);
  learn(promising, {toy_examples(1, 3)}).save(file);
  const Router updated = Router::load(file);
  EXPECT_TRUE(updated.info().budget->promised);
  EXPECT_EQ(updated.info().budget->routed, promising.info().budget->routed);
  EXPECT_EQ(updated.info().unfitted, 3);
  EXPECT_THAT(error_of([&] { refit(updated); }), HasSubstr("would lose that and its error budget"));
  const Refit kept = refit(updated, {.validation = validation});
  ASSERT_TRUE(kept.kept) << kept.reason;
  EXPECT_TRUE(kept.router.info().budget->promised);

  const Refit thin = refit(updated, {.validation = {{kText, "marks"}}});
  EXPECT_FALSE(thin.kept);
  EXPECT_THAT(thin.reason, HasSubstr("cannot promise that at most 5%"));

  Lesson wrong{{validation.begin(), validation.begin() + 45}};
  for (Example& example : wrong.examples) example.route = "marks";
  EXPECT_THAT(refit(learn(updated, wrong), {validation, validation}).reason, HasSubstr("the budget is 5%"));
  const Router again =
      trained(export_dataset(learn(updated, wrong)), {.validation = validation, .max_error = 0.05});
  EXPECT_FALSE(again.info().budget->promised);
  EXPECT_THAT(again.info().advice, testing::Contains(HasSubstr("the budget is 5%")));
}

TEST_F(CarryOver, VersionsThatShareTheirRowsStayAsTheyWere) {
  const std::vector<Example> many = toy_examples(200, 9);
  const Router base = learn(router, {many});
  const Router one = learn(base, {{{kText, "marks"}}});
  const Router other = learn(base, {{{"b c d f f d c b", "digits"}}});
  const Router fewer = learn(one, {.remove_examples = {many[300].request}});
  EXPECT_EQ(export_dataset(base).examples.back().request, many.back().request);
  EXPECT_EQ(export_dataset(one).examples.back().request, Request(kText));
  EXPECT_EQ(other.count_trained_on({{{kText, "marks"}}}), 0);
  fewer.save(file);
  const Router loaded = Router::load(file);
  for (const Request& request : {many[0].request, many[301].request, many[599].request, Request(kText)}) {
    const Decision decision = fewer.route(request, {.explain = true});
    EXPECT_EQ(decision.confidence, 1);
    EXPECT_EQ(to_json(loaded.route(request, {.explain = true})), to_json(decision));
  }
}

}  // namespace
}  // namespace turnout::routing
