// Learning in a router of the default method.
#include <map>

#include "base/file.h"
#include "routing/router/state.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using test::error_of;
using test::toy_examples;
using test::toy_requests;
using test::toy_text;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

TrainOptions options(std::vector<RouteDetails> routes = {}) {
  return {.model = test::fixture("models/mpnet"), .routes = std::move(routes)};
}

std::vector<Example> examples_of(std::string_view characters, const std::string& route, int count,
                                 unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Example> examples(count);
  for (Example& example : examples) example = {toy_text(characters, random), route};
  return examples;
}

std::vector<std::optional<std::string>> routes_given(const Router& router) {
  std::vector<std::optional<std::string>> routes;
  for (const Decision& decision : router.route_batch(toy_requests(10, 9))) routes.push_back(decision.route);
  return routes;
}

class Corrections : public testing::Test {
 protected:
  Router reloaded(const Router& changed, const SaveOptions& saving = {}) const {
    changed.save(folder / "router", saving);
    return Router::load(folder / "router");
  }

  std::vector<Example> examples = toy_examples(12, 1);
  Router router = Router::train(examples, options());
  test::TempDir folder;
};

TEST_F(Corrections, ACorrectedTextGoesThereAtOnceThoughItLeftEarly) {
  std::vector<Example> many = toy_examples(340, 1);
  const Router early = Router::train(many, options());
  std::vector<Request> leaving = toy_requests(20, 2);
  std::erase_if(leaving, [&](const Request& request) { return early.route(request).layers > 0; });
  ASSERT_GT(leaving.size(), 10);

  Router updated = early;
  const auto other = [&](const Request& request) {
    return early.route(request).route == "marks" ? "digits" : "marks";
  };
  for (const Request& request : std::span(leaving).first(5))
    updated = learn(updated, {{{request, other(request)}}});
  updated = learn(updated, {{{leaving[5], std::nullopt}}});
  const Router loaded = reloaded(updated);
  for (const Request& request : std::span(leaving).first(5)) {
    EXPECT_EQ(updated.route(request).route, other(request));
    EXPECT_EQ(loaded.route(request, {.explain = true}), updated.route(request, {.explain = true}));
  }
  EXPECT_EQ(loaded.route(leaving[5]).verdict, Verdict::kOutOfScope);
  EXPECT_EQ(loaded.info().corrections, 6);
  EXPECT_GT(std::ranges::count(updated.route_batch(leaving), 0, &Decision::layers), 0);
}

// Whatever is learned, removed and renamed in whatever order, each text goes where it was last said to.
TEST_F(Corrections, TheLastWordOnATextHoldsThroughAnyChanges) {
  std::mt19937 random(5);
  const std::vector<Request> texts = toy_requests(3, 4);
  std::map<std::size_t, std::optional<std::string>> said;
  for (int step = 0; step < 60; ++step) {
    const std::vector<std::string> routes = router.info().routes;
    const std::size_t text = random() % texts.size();
    const std::string& route = routes[random() % routes.size()];
    if (step % 7 == 6) {
      const std::string name = std::to_string(random());
      router = learn(router, {.rename_routes = {{route, name}}});
      for (auto& [place, label] : said) label = label == route ? name : label;
    } else if (step % 5 == 4 && said.erase(text) > 0) {
      router = learn(router, {.remove_examples = {texts[text]}});
    } else {
      said[text] = step % 4 == 3 ? std::nullopt : std::optional(route);
      router = learn(router, {{{texts[text], said[text]}}});
    }
    if (step % 20 == 19) router = reloaded(router, {.examples = step < 30});
    for (const auto& [place, label] : said) ASSERT_EQ(router.route(texts[place]).route, label) << step;
    ASSERT_EQ(router.info().examples + router.info().negatives, examples.size() + said.size());
  }
}

TEST_F(Corrections, ANewLabelReplacesTheOldAndARepeatChangesNothing) {
  const Router changed = learn(router, {{{examples[0].request, "marks"}}});
  EXPECT_EQ(changed.route(examples[0].request).route, "marks");
  EXPECT_EQ(changed.info().examples, examples.size());
  EXPECT_THAT(changed.info().advice, ElementsAre(HasSubstr("replaced 1 of its examples")));
  EXPECT_EQ(router.route(examples[0].request).route, "digits");
  EXPECT_EQ(learn(router, {{{examples[0].request, "marks"}}, {}, {}, {}, {}, {}, 5}).info().version,
            changed.info().version);
  EXPECT_NE(learn(router, {{{examples[0].request, "letters"}}}).info().version, changed.info().version);
  EXPECT_EQ(learn(router, {examples}).info().version, router.info().version);
}

TEST_F(Corrections, RoutesComeMergeAndGo) {
  const Router four = reloaded(learn(router, {examples_of("pqrs", "added", 5, 1)}));
  EXPECT_THAT(four.info().routes, ElementsAre("added", "digits", "letters", "marks"));
  EXPECT_EQ(evaluate(four, examples_of("pqrs", "added", 10, 2)).accuracy, 1);
  EXPECT_EQ(routes_given(four), routes_given(router));

  const Router guarded = learn(
      four, {.routes = {{.name = "added", .min_confidence = 0.6}, {.name = "letters", .target = "small"}}});
  const Router merged =
      reloaded(learn(guarded, {.rename_routes = {{"added", "letters"}, {"digits", "letters"}}}));
  const RouteDetails letters{.name = "letters",
                             .min_confidence = 0.6,
                             .target = "small",
                             .learned_keys = {"min_confidence", "target"}};
  EXPECT_THAT(merged.info().details, ElementsAre(letters, RouteDetails{"marks"}));
  for (const char* characters : {"pqrs", "1234", "bcdf"})
    EXPECT_EQ(evaluate(merged, examples_of(characters, "letters", 10, 3)).accuracy, 1);

  const Router three = reloaded(learn(four, {.remove_routes = {"digits"}}));
  EXPECT_EQ(three.info().examples, 29);
  EXPECT_EQ(three.route("1 2 3 4 4 3 2").verdict, Verdict::kOutOfScope);
  EXPECT_EQ(three.route("b c d f f d c").route, "letters");
}

TEST_F(Corrections, ARemovedTextLeavesTheFile) {
  examples.push_back({"b c d zebra", "letters"});
  const Router trained = Router::train(examples, options());
  const auto nearest = [](const Router& of) {
    return of.route("b c d zebra", {.explain = true}).explanation->nearest[0];
  };
  ASSERT_EQ(nearest(trained).example, 36);
  for (const Lesson& lesson : {Lesson{.remove_examples = {"B c d  Zebra"}}, Lesson{.remove_ids = {36}}}) {
    EXPECT_NE(nearest(reloaded(learn(trained, lesson))).example, 36);
    EXPECT_THAT(read_file(folder / "router"), Not(HasSubstr("zebra")));
  }
}

TEST_F(Corrections, ARefitKeepsCorrectionsIdsAndDates) {
  Lesson lesson{examples_of("pqrs", "added", 10, 1),
                {{.name = "marks", .description = "! ? !", .parent = "signs"}}};
  lesson.examples.push_back({"1 2 3 4 1 2", "marks"});
  lesson.remove_ids = {0};
  lesson.time = 86400;
  const Router updated = learn(router, lesson);
  EXPECT_EQ(updated.info().unfitted, 13);
  const Refit result = refit(updated);
  ASSERT_TRUE(result.kept);
  EXPECT_EQ(result.held_out, 10);
  EXPECT_EQ(result.router.info().unfitted, 0);
  EXPECT_GT(result.router.info().held_out, 0);

  const Dataset exported = export_dataset(reloaded(result.router));
  const Dataset earlier = export_dataset(updated);
  ASSERT_EQ(exported.examples.size(), 46);
  for (std::size_t i = 0; i < exported.examples.size(); ++i) {
    EXPECT_EQ(exported.examples[i].request, earlier.examples[i].request);
    EXPECT_EQ(exported.examples[i].fields, earlier.examples[i].fields);
  }
  EXPECT_THAT(exported.examples[0].fields, ElementsAre(Pair("id", "1"), Pair("origin", "training")));
  EXPECT_THAT(exported.examples[44].fields, Contains(Pair("origin", "learned")));
  EXPECT_THAT(exported.examples[45].fields, Contains(Pair("origin", "correction")));
  EXPECT_THAT(exported.examples[45].fields, Contains(Pair("date", "1970-01-02T00:00:00Z")));
  EXPECT_EQ(
      exported.routes[3],
      (RouteDetails{.name = "marks", .description = "! ? !", .parent = "signs", .learned_keys = {"parent"}}));

  const Router again = Router::train(exported.examples, options(exported.routes));
  EXPECT_EQ(routes_given(again), routes_given(result.router));
  for (const Router& each : {again, result.router}) EXPECT_EQ(each.route("1 2 3 4 1 2").route, "marks");
}

TEST_F(Corrections, ARefitThatScoresWorseIsNotKept) {
  // The check has the router's own answers to texts that could go either way, and a refit moves some.
  const Router updated = learn(router, {examples_of("pqrs", "added", 10, 1)});
  std::vector<Example> check = examples_of("pqbc12", "", 60, 2);
  for (Example& example : check) example.route = updated.route(example.request).candidates[0].route;
  const Refit result = refit(updated, {check});
  EXPECT_FALSE(result.kept);
  EXPECT_EQ(result.before, 1);
  EXPECT_LT(result.after, 1);
  EXPECT_THAT(result.reason, HasSubstr("right, where the router gets 100.0%"));
  EXPECT_EQ(result.router.info().version, updated.info().version);
}

TEST_F(Corrections, ARefitThatIsNotKeptIsNotAdvised) {
  const Router updated = learn(router, {examples_of("pqrs", "added", 40, 1)});
  EXPECT_THAT(updated.info().advice, Contains(HasSubstr("refit it")));
  EXPECT_EQ(updated.info().held_out_routing.examples, 0);
  std::vector<Example> check = examples_of("pqbc12", "", 60, 2);
  for (Example& example : check) example.route = updated.route(example.request).candidates[0].route;
  const Refit result = refit(updated, {check});
  ASSERT_FALSE(result.kept);
  EXPECT_THAT(result.router.info().advice, Not(Contains(HasSubstr("refit it"))));
  EXPECT_EQ(result.routing_before.examples, 60);
}

TEST_F(Corrections, ARefitThatRoutesFarLessIsNotKept) {
  // Calibrating on labels that say nothing leaves the candidates as they were, and takes all confidence.
  std::vector<Example> validation = toy_examples(100, 5);
  for (std::size_t i = 0; i < validation.size(); ++i) validation[i].route = router.info().routes[i / 3 % 3];
  const Refit result = refit(router, {toy_examples(10, 2), validation});
  EXPECT_GE(result.after, result.before);
  EXPECT_FALSE(result.kept);
  EXPECT_EQ(result.router.info().version, router.info().version);
  EXPECT_THAT(result.reason, testing::StartsWith("it routes"));
}

TEST_F(Corrections, ANameAloneMakesARoute) {
  const Router named = Router::train({}, options({{"b_c_d"}, {"pQ"}}));
  EXPECT_EQ(named.route("d c b").route, "b_c_d");
  EXPECT_THAT(named.info().advice, Contains(HasSubstr("'b_c_d' and 1 more are known by name alone")));
  EXPECT_EQ(learn(named, {.routes = {{"1-2-3"}}}).route("3 2 1").route, "1-2-3");
  EXPECT_EQ(refit(learn(named, {.rename_routes = {{"b_c_d", "r7"}}})).router.route("d c b").route, "r7");
  EXPECT_TRUE(refit(learn(named, {.routes = {{.name = "pQ", .min_confidence = 0.9}}})).kept);
}

TEST_F(Corrections, RefusesWhatCannotBeMeant) {
  const auto refusal = [&](const Lesson& lesson) { return error_of([&] { learn(router, lesson); }); };
  EXPECT_THAT(refusal({.remove_examples = {"x"}}), HasSubstr("no such example"));
  EXPECT_THAT(refusal({.remove_ids = {36}}), HasSubstr("no such id"));
  EXPECT_THAT(refusal({.rename_routes = {{"digit", "x"}}}), HasSubstr("cannot rename 'digit'"));
  EXPECT_THAT(refusal({.rename_routes = {{"digits", "x"}, {"digits", "y"}}}), HasSubstr("renamed twice"));
  EXPECT_THAT(refusal({.rename_routes = {{"digits", "marks"}, {"letters", "marks"}}}),
              HasSubstr("would leave 1"));
  EXPECT_THAT(refusal({.routes = {{.name = "marks", .metadata = "[1]"}}}), HasSubstr("not a JSON object"));
  const Router thin = learn(router, {{{"p q r", "r7"}}});
  EXPECT_THAT(error_of([&] { learn(thin, {{{"p q r", "marks"}}}); }),
              HasSubstr("leave 'r7' with no example"));
  const Router bare = reloaded(router, {.examples = false});
  EXPECT_THAT(error_of([&] { refit(bare); }), HasSubstr("without its examples"));
}

}  // namespace
}  // namespace turnout::routing
