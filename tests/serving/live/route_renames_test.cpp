// Changes follow a router through renames, or the file that would lose them is refused.
#include "serving/live/live_fixture.h"
#include "serving/live/open_routers.h"

namespace turnout::serving {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<Example> with_name(const std::string& name_of_marks, unsigned seed = 1) {
  std::vector<Example> examples = toy_examples(12, seed);
  for (Example& example : examples) {
    if (example.route == "marks") example.route = name_of_marks;
  }
  return examples;
}

Router unrelated() {
  return train({{"p q r", "one"}, {"x y z", "other"}});
}

class RouteRenames : public Live {
 protected:
  void rename(const std::vector<std::pair<std::string, std::string>>& routes) {
    learn(Router::load(options.file), {.rename_routes = routes}).save(options.file);
  }
  void correct_and_switch_off() {
    add_example(kDigits, "marks");
    act_on(Kind::kSwitchOff, "marks");
  }
  void expect_followed_to(const std::string& name) {
    EXPECT_EQ(route(kDigits), name);
    EXPECT_THAT(live->snapshot()->switched_off, ElementsAre(name));
  }
  void open(const std::vector<std::string>& names, const StartOverrides& overrides = {}) {
    live.reset();
    std::vector<LiveOptions> routers(names.size(), options);
    for (std::size_t i = 0; i < names.size(); ++i) routers[i].name = names[i];
    live = std::move(open_routers(routers, overrides, store, {1}, [this](const std::string& line) {
      const std::scoped_lock lock(mutex);
      lines.push_back(line);
    })[0]);
  }
  // As a store of a release that kept no copy of the file.
  void forget_the_file() {
    live.reset();
    for (const Blob& blob : store.blobs()) store.drop_blob(blob.router, blob.name);
  }
};

TEST_F(RouteRenames, ThroughRenamesSwapsAndTrainingElsewhere) {
  const std::int64_t waiting = add_example("b c d f f d", "marks", app).entry.number;
  correct_and_switch_off();
  rename({{"marks", "signs"}});
  ASSERT_EQ(live->reload().outcome, Outcome::kKept);
  expect_followed_to("signs");
  expect_same_after_restart();
  EXPECT_THAT(error_of([&] { act(Kind::kUndo, {4}); }), HasSubstr("it follows the router file"));

  rename({{"signs", "letters"}, {"letters", "signs"}});
  restart();
  expect_followed_to("letters");
  restart();
  expect_followed_to("letters");

  train(with_name("symbols")).save(options.file);
  ASSERT_EQ(live->reload().outcome, Outcome::kKept) << live->last_reload().message;
  expect_followed_to("symbols");
  act(Kind::kApprove, {waiting});
  EXPECT_EQ(route("b c d f f d"), "symbols");
  act(Kind::kUndo, {3});
  EXPECT_THAT(live->snapshot()->switched_off, IsEmpty());
  expect_same_after_restart();
}

TEST_F(RouteRenames, AMergeOfRoutesThatAreNotAlikeIsRefused) {
  correct_and_switch_off();
  const std::string before = all_of(*live);
  rename({{"marks", "letters"}});
  EXPECT_THAT(live->reload().message, HasSubstr("only one of them is switched off"));
  restart();
  EXPECT_EQ(all_of(*live), before);
  act_on(Kind::kSwitchOff, "letters");
  EXPECT_EQ(live->reload().outcome, Outcome::kKept);
  expect_followed_to("letters");

  train(usual_and({})).save(options.file);
  EXPECT_THAT(live->reload().message, HasSubstr("has examples of 'letters', which is switched off"));
}

TEST_F(RouteRenames, ARouteThatCannotBeToldWaitsForTheOperatorsWord) {
  correct_and_switch_off();
  const std::string before = all_of(*live);
  train(with_name("signs", 2)).save(options.file);
  EXPECT_THAT(live->reload().message, HasSubstr("--move-route 'marks=NAME'"));
  restart();
  EXPECT_EQ(all_of(*live), before);
  open({"main"}, {.moved_routes = {{"marks", "signs"}}});
  expect_followed_to("signs");

  train(with_name("other", 3)).save(options.file);
  open({"main"}, {.dropped_routes = {"signs"}});
  EXPECT_THAT(statuses(), ElementsAre(Status::kSetAside, Status::kSetAside, Status::kApplied));
}

TEST_F(RouteRenames, ARemovedRouteDoesNotComeBackInParts) {
  act_on(Kind::kRemoveRoute, "marks");
  std::vector<Example> split = with_name("signs");
  for (std::size_t i = 2; i < split.size(); i += 6) split[i].route = "symbols";
  train(split).save(options.file);
  EXPECT_THAT(live->reload().message, HasSubstr("which was removed here"));
  EXPECT_THAT(router().info().routes, ElementsAre("digits", "letters"));
  open({"main"}, {.dropped_routes = {"marks"}});
  EXPECT_THAT(router().info().routes, ElementsAre("digits", "letters", "signs", "symbols"));
}

TEST_F(RouteRenames, CorrectionsGoBackToTheirRouteWhenAMergeIsTakenBack) {
  // Of the two, the route that loses its name is the smaller, and then by far the larger.
  for (const int more : {0, 40}) {
    std::vector<Example> examples = toy_examples(more, 3);
    std::erase_if(examples, [](const Example& example) { return example.route != "marks"; });
    const Router unmerged = train(usual_and(examples));
    unmerged.save(options.file, {.overwrite = true});
    ASSERT_EQ(live->reload().outcome, more == 0 ? Outcome::kUnchanged : Outcome::kKept);
    add_example(kDigits, "marks");
    rename({{"marks", "letters"}});
    ASSERT_EQ(live->reload().outcome, Outcome::kKept) << live->last_reload().message;
    EXPECT_EQ(route(kDigits), "letters");
    add_example("1 1 2 2", "letters");

    unmerged.save(options.file, {.overwrite = true});
    ASSERT_EQ(live->reload().outcome, Outcome::kKept) << live->last_reload().message;
    EXPECT_EQ(route(kDigits), "marks");
    EXPECT_EQ(route("1 1 2 2"), "letters");
    EXPECT_EQ(live->history(0, 1, {})[0].entry.change.route, "marks");
    expect_same_after_restart();
  }
}

TEST_F(RouteRenames, CorrectionsDoNotGoBackToANameThatAnotherRouteHasHadSince) {
  add_example(kDigits, "marks");
  for (const auto& [from, to] : {std::pair("marks", "signs"), {"letters", "marks"}}) {
    rename({{from, to}});
    ASSERT_EQ(live->reload().outcome, Outcome::kKept) << live->last_reload().message;
  }
  const Router unmerged = Router::load(options.file);
  rename({{"marks", "digits"}});
  ASSERT_EQ(live->reload().outcome, Outcome::kKept) << live->last_reload().message;
  unmerged.save(options.file, {.overwrite = true});
  ASSERT_EQ(live->reload().outcome, Outcome::kKept) << live->last_reload().message;
  EXPECT_EQ(route(kDigits), "signs");
}

TEST_F(RouteRenames, AMisspeltRouterLeavesNoLog) {
  erase("7 7");
  live.reset();
  std::vector<LiveOptions> routers(2, options);
  routers[1].name = "tow";
  routers[1].file = folder / "tow.turnout";
  EXPECT_THROW(open_routers(routers, {}, store, {1}, {}), Error);
  EXPECT_THAT(store.routers(), ElementsAre("main"));
}

TEST_F(RouteRenames, OverridesThatHaveNoEffectSaySo) {
  const auto idle = [&](const StartOverrides& overrides) {
    live.reset();
    lines.clear();
    open({"main"}, overrides);
    live.reset();
    return std::ranges::count_if(
        lines, [](const std::string& line) { return line.find("no effect") != std::string::npos; });
  };
  correct_and_switch_off();
  EXPECT_EQ(idle({{{"none", "main"}}, {"main", "other"}, {{"none", "marks"}}, {"digits"}}), 5);
  train(with_name("signs", 2)).save(options.file);
  EXPECT_EQ(idle({.moved_routes = {{"marks", "signs"}}}), 0);
  EXPECT_EQ(idle({.moved_routes = {{"marks", "signs"}}}), 1);
  unrelated().save(options.file);
  EXPECT_EQ(idle({.dropped_logs = {"main"}}), 0);
}

TEST_F(RouteRenames, WaitingFeedbackHoldsUpNoFile) {
  add_example(kDigits, "marks", app);
  train(with_name("signs", 2)).save(options.file);
  EXPECT_EQ(live->reload().outcome, Outcome::kKept);
}

TEST_F(RouteRenames, ARenameThatCannotBeStoredChangesNothing) {
  correct_and_switch_off();
  rename({{"marks", "signs"}});
  store.is_full = true;
  restart();
  expect_followed_to("marks");
  store.is_full = false;
  EXPECT_EQ(live->reload().outcome, Outcome::kKept);
  expect_followed_to("signs");
}

TEST_F(RouteRenames, ALogFollowsARenamedRouterAndOrphansStopTheStart) {
  const std::string erased = toy_examples(12, 1)[0].request.messages[0].content;
  correct_and_switch_off();
  erase(erased);
  open({"renamed"});
  expect_followed_to("marks");
  EXPECT_THAT(listed(), testing::Not(HasSubstr(erased)));

  EXPECT_THAT(error_of([&] { open({"one", "two"}); }), HasSubstr("the store has changes to 'renamed'"));
  EXPECT_THAT(store.routers(), ElementsAre("renamed"));
  open({"two", "one"}, {.moved_logs = {{"renamed", "two"}}});
  expect_followed_to("marks");

  EXPECT_THAT(error_of([&] { open({"one"}); }), HasSubstr("--drop-changes 'two'"));
  open({"one"}, {.dropped_logs = {"two"}});
  open({"one"});
  EXPECT_THAT(statuses(), ElementsAre(Status::kApplied));  // the erasure
  EXPECT_THAT(listed(), testing::Not(HasSubstr(erased)));
  open({"one"}, {.moved_logs = {{store.routers().at(0), "one"}}});
  expect_followed_to("marks");
}

TEST_F(RouteRenames, AnotherRouterDoesNotGetTheChanges) {
  correct_and_switch_off();
  open({"main"}, {.dropped_logs = {"main"}});
  expect_followed_to("marks");
  unrelated().save(options.file);
  EXPECT_THAT(live->reload().message, HasSubstr("little in common"));
  EXPECT_THAT(error_of([&] { open({"main"}); }), HasSubstr("little in common"));
  EXPECT_THAT(error_of([&] { open({"other"}); }), HasSubstr("the store has changes to 'main'"));
  open({"main"}, {.dropped_logs = {"main"}});
  EXPECT_THAT(router().info().routes, ElementsAre("one", "other"));
  EXPECT_THAT(statuses(), IsEmpty());
}

TEST_F(RouteRenames, AStoreThatKeptNoFileAsksUnlessItsDecisionsTell) {
  correct_and_switch_off();
  const std::string version = live->snapshot()->version;
  forget_the_file();
  EXPECT_THAT(error_of([&] { open({"renamed"}); }), HasSubstr("--move-changes 'main=ROUTER'"));
  store.log({{{.id = "1", .time = record_time(), .router = "main", .version = version}}});
  open({"renamed"});
  expect_followed_to("marks");

  forget_the_file();
  train(with_name("signs")).save(options.file);
  EXPECT_THAT(error_of([&] { open({"renamed"}); }), HasSubstr("--move-route 'marks=NAME'"));
  open({"renamed"}, {.moved_routes = {{"marks", "signs"}}});
  expect_followed_to("signs");
}

TEST(StoreBeside, GoesWithItsFileAndWithNoOther) {
  const TempDir folder;
  const auto serve = [&](const std::string& name, const StartOverrides& overrides = {}) {
    const LiveOptions options{.name = name, .file = folder / (name + ".turnout"), .watch_every = {}};
    adopt_renamed_store(options, overrides, {});
    const std::unique_ptr<Store> store = open_sqlite_store(store_beside(options.file));
    const auto routers = open_routers({options}, overrides, *store, {1}, {});
    if (name == "a") routers[0]->submit({.kind = Kind::kSwitchOff, .route = "marks"}, admin);
    return routers[0]->snapshot()->switched_off;
  };
  train(usual_and({})).save(folder / "a.turnout");
  serve("a");
  std::filesystem::copy(folder / "a.turnout", folder / "copy.turnout");
  {
    const std::unique_ptr<Store> in_use = open_sqlite_store(folder / "a.turnout.sqlite");
    EXPECT_THAT(error_of([&] { serve("copy"); }), HasSubstr("holds the same router"));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "copy.turnout.sqlite"));
  EXPECT_THAT(serve("copy", {.dropped_logs = {"a"}}), IsEmpty());
  EXPECT_THAT(serve("copy"), IsEmpty());
  std::filesystem::rename(folder / "a.turnout", folder / "b.turnout");
  unrelated().save(folder / "other.turnout");
  EXPECT_THAT(serve("other"), IsEmpty());
  EXPECT_THAT(serve("b"), ElementsAre("marks"));
  EXPECT_FALSE(std::filesystem::exists(folder / "a.turnout.sqlite"));

  open_sqlite_store(folder / "b.turnout.sqlite")->drop_blob("b", "accepted file");
  std::filesystem::rename(folder / "b.turnout", folder / "c.turnout");
  EXPECT_THAT(error_of([&] { serve("c"); }), HasSubstr("--move-changes 'b=c'"));
  EXPECT_THAT(serve("c", {.moved_logs = {{"b", "c"}}}), ElementsAre("marks"));
}

}  // namespace
}  // namespace turnout::serving
