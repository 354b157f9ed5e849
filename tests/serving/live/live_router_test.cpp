#include "serving/live/live_router.h"

#include <future>
#include <set>
#include <thread>

#include "base/file.h"
#include "routing/router/view.h"
#include "serving/live/live_fixture.h"
#include "serving/live/replay/view.h"

namespace turnout::serving {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

TEST_F(Live, FeedbackCountsAtOnceAndAnUndoIsAnEntryToo) {
  options.needs_approval = false;
  restart();
  const std::shared_ptr<const Snapshot> before = live->snapshot();
  const std::string hash = before->router.info().version;
  EXPECT_EQ(before->version, hash + ".0");
  EXPECT_EQ(add_example(kDigits, "marks", app).version, hash + ".1");
  EXPECT_EQ(route(kDigits), "marks");
  EXPECT_EQ(before->router.route(kDigits).route, "digits");

  act(Kind::kUndo, {1});
  EXPECT_EQ(router().route(kDigits), before->router.route(kDigits));
  EXPECT_THROW(act(Kind::kUndo, {1}), StateConflict);
  act(Kind::kUndo, {2});
  EXPECT_EQ(route(kDigits), "marks");
  EXPECT_EQ(live->snapshot()->version, hash + ".3");
  EXPECT_THAT(statuses(), ElementsAre(Status::kApplied, Status::kUndone, Status::kApplied));
  EXPECT_EQ(live->history(1, 1, Status::kApplied).at(0).entry.number, 3);
  expect_same_after_restart();
}

TEST_F(Live, ARefusedChangeLeavesNoTrace) {
  const std::string before = all_of(*live);
  EXPECT_THAT(error_of([&] { add_example(kDigits, "nope"); }), HasSubstr("no route 'nope'"));
  EXPECT_THAT(error_of([&] { add_example(" ", "marks"); }), HasSubstr("no text"));
  EXPECT_THROW(live->submit({.kind = Kind::kRemoveExample, .request = "absent"}, admin), UsageError);
  EXPECT_THROW(live->submit({.kind = Kind::kRoute, .details = {"marks", "", 7}}, admin), UsageError);
  for (const Kind kind : {Kind::kExample, Kind::kRoute, Kind::kSwitchOff, Kind::kUndo, Kind::kRollBack,
                          Kind::kRefit, Kind::kErase})
    EXPECT_THROW(act(kind), UsageError) << name_of(kind);
  EXPECT_THROW(act(Kind::kUndo, {1}), UsageError);
  store.is_full = true;
  EXPECT_THROW(add_example(kDigits, "marks"), StoreError);
  EXPECT_THROW(act_on(Kind::kSwitchOff, "marks"), StoreError);
  EXPECT_EQ(all_of(*live), before);

  store.is_full = false;
  EXPECT_EQ(add_example(kDigits, "letters").entry.number, 1);
  EXPECT_EQ(route(kDigits), "letters");
  add_example("caf\xe9 \xe2\x82 1 2", "marks");
  expect_same_after_restart();
}

TEST_F(Live, UntrustedFeedbackWaitsAndIsTheLastWordOnceApproved) {
  const std::string version = live->snapshot()->version;
  EXPECT_EQ(add_example(kDigits, "marks", app).status, Status::kWaiting);
  EXPECT_THROW(add_example(kDigits, "nope", app), UsageError);
  EXPECT_EQ(live->snapshot()->version, version);
  EXPECT_EQ(route(kDigits), "digits");
  add_example(kDigits, "letters");
  act(Kind::kApprove, {1});
  EXPECT_EQ(route(kDigits), "marks");
  EXPECT_THROW(act(Kind::kApprove, {1}), StateConflict);
  act(Kind::kUndo, {3});
  EXPECT_EQ(route(kDigits), "letters");
  EXPECT_EQ(statuses()[0], Status::kWaiting);
  act_on(Kind::kRemoveRoute, "marks");
  EXPECT_THAT(error_of([&] { act(Kind::kApprove, {1}); }), HasSubstr("no route 'marks'"));
}

TEST_F(Live, UndoesWhatAKeyDidBetweenTwoTimes) {
  options.needs_approval = false;
  restart();
  const std::int64_t early = add_example("b c d f f d", "digits", app).entry.time;
  wait_until([&] { return record_time() > early; });
  add_example(kDigits, "marks", app);
  act(Kind::kUndo, {2});
  add_example(kDigits, "letters", app);
  add_example("! ? , ; ; ,", "digits");
  live->submit({.kind = Kind::kUndo, .entries = {4}}, app);
  add_example(kDigits, std::nullopt, app);
  EXPECT_THAT(live->undo_by_key("app", early + 1, INT64_MAX, admin).entry.change.entries,
              ElementsAre(2, 4, 6, 7));
  for (const char* text : {kDigits, "b c d f f d", "! ? , ; ; ,"}) EXPECT_EQ(route(text), "digits") << text;
  EXPECT_THROW(live->undo_by_key("app", early + 1, INT64_MAX, admin), StateConflict);
}

TEST_F(Live, ARollbackRestoresAVersionAndFreezesButLeavesSwitches) {
  const std::string good = add_example(kDigits, "marks").version;
  const Decision decision = router().route(kDigits);
  act(Kind::kUndo, {1});
  act_on(Kind::kRemoveRoute, "letters");
  act_on(Kind::kSwitchOff, "digits");
  const std::int64_t rollback = roll_back(good).entry.number;
  EXPECT_EQ(router().route(kDigits), decision);
  EXPECT_TRUE(live->snapshot()->frozen);
  EXPECT_THAT(live->snapshot()->switched_off, ElementsAre("digits"));

  const EntryState kept = add_example(kDigits, "letters");
  EXPECT_EQ(kept.status, Status::kWaiting);
  EXPECT_THROW(act_on(Kind::kRemoveRoute, "marks"), StateConflict);
  EXPECT_THROW(act(Kind::kApprove, {kept.entry.number}), StateConflict);
  EXPECT_THAT(refit().message, HasSubstr("frozen"));
  act_on(Kind::kSwitchOn, "digits");
  EXPECT_THAT(live->snapshot()->switched_off, IsEmpty());
  expect_same_after_restart();

  act(Kind::kThaw);
  EXPECT_FALSE(live->snapshot()->frozen);
  EXPECT_EQ(route(kDigits), "marks");
  act(Kind::kUndo, {rollback});
  EXPECT_THAT(router().info().routes, ElementsAre("digits", "marks"));
  EXPECT_THAT(error_of([&] { roll_back("0000000000000000.1"); }), HasSubstr("another router file"));
  EXPECT_THROW(roll_back(good + "000"), UsageError);
}

TEST_F(Live, OneRouteAlwaysStaysOn) {
  act_on(Kind::kSwitchOff, "marks");
  act_on(Kind::kSwitchOff, "digits");
  EXPECT_THROW(act_on(Kind::kSwitchOff, "letters"), StateConflict);
  EXPECT_THROW(act_on(Kind::kRemoveRoute, "letters"), StateConflict);
  EXPECT_THAT(live->snapshot()->switched_off, ElementsAre("digits", "marks"));
  act_on(Kind::kRemoveRoute, "marks");
  EXPECT_THAT(live->snapshot()->switched_off, ElementsAre("digits"));
}

TEST_F(Live, ASwitchDoesNotWaitForSlowWork) {
  store.on_reading = [&] {
    std::async(std::launch::async, [&] { act_on(Kind::kSwitchOff, "marks"); }).get();
    EXPECT_THAT(live->snapshot()->switched_off, ElementsAre("marks"));
  };
  erase("anything");
  store.on_reading = {};
  EXPECT_THAT(live->snapshot()->switched_off, ElementsAre("marks"));
  expect_same_after_restart();
}

TEST_F(Live, TheLastWordHoldsThroughLongRunsOfFeedback) {
  std::mt19937 random(3);
  std::vector<Request> texts = toy_requests(30, 5);
  texts.push_back(toy_examples(12, 1)[0].request);
  const std::vector<std::string> routes = router().info().routes;
  std::map<std::size_t, std::string> said;
  for (int step = 1; step <= 140; ++step) {
    const std::size_t text = random() % texts.size();
    add_example(texts[text], said[text] = routes[random() % routes.size()]);
    if (step % 64 > 1) continue;
    for (const auto& [place, label] : said) ASSERT_EQ(route(texts[place]), label) << step;
    expect_same_after_restart();
  }
}

TEST_F(Live, ExamplesKeepTheirIdOriginAndDateWhenTheyAreLearnedAgainTogether) {
  add_example(kDigits, "marks");
  add_example("x y z x y z", std::nullopt);
  const std::vector<Example> more = toy_examples(21, 6);
  for (const Example& example : std::span(more).first(61)) add_example(example.request, example.route);
  const std::string one_by_one = listed();
  EXPECT_THAT(one_by_one, testing::AllOf(HasSubstr("correction"), HasSubstr("learned")));
  add_example(more[61].request, more[61].route);
  EXPECT_THAT(listed(), testing::StartsWith(one_by_one));
  EXPECT_EQ(router().info().corrections, 64);
}

TEST_F(Live, AReplayAppliesManyExamplesAtOnceAndAChangeOnlyWhatIsNew) {
  live::ChangeLog log;
  const auto add = [&](const StoredChange& change) {
    log.push_back(
        std::make_shared<const live::Record>(Entry{.number = std::ssize(log) + 1, .change = change}));
  };
  live::LogReplayer replayer(std::make_shared<const live::RouterFile>(router(), Safetensors()));
  std::size_t read = 0;
  const auto lessons = [&] {
    int count = 0;
    read = 0;
    replayer.replay(live::ResolvedLog(log), [&](const Progress& progress) {
      count += progress.task == "applying changes";
      if (progress.task == "reading examples" && progress.done == progress.total) read += progress.total;
    });
    return count;
  };
  for (const Example& example : toy_examples(85, 2))
    add({.request = example.request, .route = example.route});
  EXPECT_EQ(lessons(), 3 + 63);
  EXPECT_EQ(read, 255);
  add({.request = kDigits});
  EXPECT_EQ(lessons(), 1);
  EXPECT_EQ(read, 1);
  add({.request = "b b b"});
  EXPECT_EQ(lessons(), 1);
  add({.kind = Kind::kUndo, .entries = {257}});
  EXPECT_EQ(lessons(), 0);
  add({.kind = Kind::kUndo, .entries = {1}});
  EXPECT_EQ(lessons(), 3 + 63);
  EXPECT_EQ(read, 0);
}

TEST_F(Live, AnySequenceOfChangesGivesWhatAReplayDoes) {
  use_check_file();
  std::mt19937 random(11);
  std::vector<Request> texts = toy_requests(3, 4);
  for (const Example& example : toy_examples(1, 1)) texts.push_back(example.request);
  const std::array<std::string, 4> routes{"digits", "letters", "marks", "new"};
  const std::array files{train(usual_and({})), train(usual_and({{texts[0], "marks"}, {texts[1], "new"}}))};
  std::set<Kind> kinds;
  for (int step = 1; step <= 160; ++step) {
    const Request& text = texts[random() % texts.size()];
    const std::string& name = routes[random() % routes.size()];
    const std::vector<EntryState> history = live->history(0, SIZE_MAX, {});
    const EntryState earlier =
        history.empty() ? EntryState()
                        : history[history.size() - 1 - random() % std::min<std::size_t>(history.size(), 12)];
    const std::vector<std::function<void()>> actions{
        [&] { add_example(text, name); },
        [&] { add_example(text, name, app); },
        [&] { add_example(text, std::nullopt); },
        [&] {
          for (const Example& example : toy_examples(step % 3 == 0 ? 22 : 1, random()))
            add_example(example.request, name);
        },
        [&] { live->submit({.kind = Kind::kRemoveExample, .request = text}, admin); },
        [&] { live->submit({.kind = Kind::kRoute, .details = {name}, .examples = {text}}, admin); },
        [&] { act_on(step % 3 == 0 ? Kind::kRemoveRoute : Kind::kSwitchOff, name); },
        [&] { act_on(Kind::kSwitchOn, name); },
        [&] {
          for (const EntryState& waiting : live->history(0, 1, Status::kWaiting))
            act(Kind::kApprove, {waiting.entry.number});
        },
        [&] { act(Kind::kUndo, {earlier.entry.number}); },
        [&] { step % 2 == 0 ? roll_back(earlier.version) : act(Kind::kFreeze); },
        [&] { act(Kind::kThaw); },
        [&] { act(Kind::kThaw); },
        [&] { erase(text.messages[0].content); },
        [&] { refit(); },
        [&] {
          files[step % 2].save(options.file);
          if (live->reload().outcome == Outcome::kRefused || step % 4 < 2) restart();
          // One that is refused must not stay there, since a later start may accept it.
          if (!live->snapshot()->version.starts_with(files[step % 2].info().version))
            files[1 - step % 2].save(options.file);
        }};
    try {
      actions[random() % actions.size()]();
    } catch (const Error&) {
      ASSERT_EQ(live->history(0, SIZE_MAX, {}).size(), store.entries("main", 0).size());
    }
    if (step % 10 == 0) {
      ASSERT_EQ(all_of(*another({router()})), all_of(*live)) << step;
    }
  }
  for (const Entry& entry : store.entries("main", 0)) kinds.insert(entry.change.kind);
  EXPECT_EQ(kinds.size(), 13);
}

TEST_F(Live, FeedbackCarriesOverToANewFileUnlessThatContradictsIt) {
  const std::vector<Example> examples = toy_examples(12, 1);
  add_example(kDigits, "letters");
  add_example(examples[0].request, "letters");  // which the file has always had under digits
  add_example("b b c c d d", "digits");
  add_example("f f f d d d", "marks");
  live->submit({.kind = Kind::kRoute, .details = {.name = "marks", .target = "x"}}, admin);
  live->submit({.kind = Kind::kRoute, .details = {"new"}, .examples = {"b b c c d d", "x y z x y z"}}, admin);
  act_on(Kind::kSwitchOff, "marks");

  std::vector<Example> changed = usual_and({{"b b c c d d", "letters"}});
  std::erase_if(changed, [](const Example& example) { return example.route == "marks"; });
  const Router next = train(changed);
  next.save(options.file);
  EXPECT_EQ(live->reload().outcome, Outcome::kKept);
  EXPECT_EQ(live->snapshot()->version, next.info().version + ".7");
  EXPECT_THAT(statuses(),
              ElementsAre(Status::kApplied, Status::kApplied, Status::kSetAside, Status::kSetAside,
                          Status::kSetAside, Status::kApplied, Status::kSetAside));
  const std::vector<EntryState> history = live->history(0, 9, {});
  EXPECT_THAT(history[2].reason, HasSubstr("has since given this text the route 'letters'"));
  EXPECT_THAT(history[3].reason, HasSubstr("no route 'marks'"));
  EXPECT_THAT(history[5].reason, HasSubstr("1 of its examples"));
  for (const Request& text : {Request(kDigits), examples[0].request, Request("b b c c d d")})
    EXPECT_EQ(route(text), "letters");
  EXPECT_EQ(route("x y z x y z"), "new");
  EXPECT_THAT(live->snapshot()->switched_off, IsEmpty());
  expect_same_after_restart();

  add_example("b b c c d d", "digits");
  EXPECT_EQ(route("b b c c d d"), "digits");
  EXPECT_EQ(live->reload().outcome, Outcome::kUnchanged);
}

TEST_F(Live, AFileThatScoresWorseIsRefused) {
  use_check_file();
  const std::string before = all_of(*live);
  std::vector<Example> swapped = usual_and({});
  for (Example& example : swapped) {
    if (example.route != "marks") example.route = example.route == "digits" ? "letters" : "digits";
  }
  train(swapped).save(options.file);
  const Attempt attempt = live->reload();
  EXPECT_EQ(attempt.outcome, Outcome::kRefused);
  EXPECT_EQ(attempt.before, 1);
  EXPECT_NEAR(*attempt.after, 1. / 3, 1e-9);
  EXPECT_EQ(attempt.routing_before.value().routed_wrong, 0);
  EXPECT_GT(attempt.routing_after.value().routed_wrong, attempt.routing_after.value().routed_right);
  EXPECT_THAT(lines,
              ElementsAre(HasSubstr("router main: reload refused: it gets 33.3% of the check file right")));
  EXPECT_EQ(all_of(*live), before);
}

TEST_F(Live, IsMeasuredOnTheCheckFileAfterEachChange) {
  EXPECT_FALSE(live->check_routing());
  use_check_file();
  wait_until([&] { return live->check_routing().has_value(); });
  const std::vector<Example> check = read_examples(options.check);
  EXPECT_EQ(live->check_routing().value().examples, check.size());
  EXPECT_EQ(live->check_routing().value().routed_wrong, 0);
  add_example(check[0].request, check[0].route == "marks" ? "digits" : "marks");
  wait_until([&] { return live->check_routing().value().routed_wrong > 0; });
}

TEST_F(Live, AReloadThatRoutesNothingIsRefused) {
  use_check_file();
  const Router& router = live->snapshot()->router;
  Lesson timid;
  for (const std::string& route : router.info().routes)
    timid.routes.push_back({.name = route, .min_confidence = 1});
  learn(router, timid).save(options.file);
  EXPECT_THAT(live->reload().message,
              HasSubstr("of the check file right and misroutes 0, where the router in"));
}

TEST_F(Live, WatchesTheFileAndRefusesADamagedOneOnce) {
  options.watch_every = std::chrono::milliseconds(1);
  restart();
  const std::string before = live->snapshot()->version;
  std::filesystem::rename(folder.write("half", read_file(options.file).substr(0, 3000)), options.file);
  wait_until([&] { return live->last_reload().outcome == Outcome::kRefused; });
  const Router next = train(toy_examples(12, 2));  // many more looks at the file go by
  EXPECT_EQ(live->snapshot()->version, before);
  next.save(options.file);
  wait_until([&] { return live->last_reload().outcome == Outcome::kKept; });
  EXPECT_EQ(live->snapshot()->version, next.info().version + ".0");
  live.reset();
  EXPECT_THAT(lines, ElementsAre(HasSubstr("not a whole router file"), HasSubstr("reload: now at version")));
}

TEST_F(Live, ARefitIsAnEntryThatHoldsWhileWhatItFittedDoes) {
  options.refit_after = 3;
  use_check_file();
  for (const Example& example : toy_examples(1, 3)) {
    EXPECT_EQ(live->last_refit().outcome, Outcome::kNone);
    add_example(example.request, example.route);
  }
  const Attempt attempt = finished_refit();
  ASSERT_EQ(attempt.outcome, Outcome::kKept) << attempt.message;
  EXPECT_EQ(attempt.after, 1);
  EXPECT_EQ(router().info().unfitted, 0);
  EXPECT_THAT(live->snapshot()->version, testing::EndsWith(".4"));
  EXPECT_EQ(refit().outcome, Outcome::kUnchanged);
  add_example(kDigits, "marks");
  erase("a text that it never had");
  EXPECT_EQ(router().info().unfitted, 1);
  expect_same_after_restart();

  act(Kind::kUndo, {1});
  EXPECT_EQ(statuses()[3], Status::kSetAside);
  EXPECT_EQ(router().info().unfitted, 3);
  expect_same_after_restart();
}

TEST_F(Live, ChangesDuringARefitAreAppliedOnTop) {
  ASSERT_TRUE(live->start_refit());
  std::vector<Example> given;
  for (unsigned seed = 20; given.empty() || live->last_refit().outcome == Outcome::kRunning; ++seed) {
    given.push_back(toy_examples(1, seed)[0]);
    add_example(given.back().request, "digits");
  }
  ASSERT_EQ(live->last_refit().outcome, Outcome::kKept) << live->last_refit().message;
  EXPECT_EQ(router().count_trained_on(given), given.size());
  expect_same_after_restart();
}

TEST_F(Live, ARefitThatScoresTooLowOrIsCutShortLeavesNoEntry) {
  options.least_accuracy = 0.9;
  options.check = {folder.write("check.jsonl", lines_of({{kDigits, "marks"}}))};
  restart();
  EXPECT_THAT(refit().message, HasSubstr("90.0% is needed"));
  options.check.clear();
  train(toy_examples(200, 1)).save(options.file);
  restart();
  ASSERT_TRUE(live->start_refit());
  live.reset();
  EXPECT_THAT(lines.back(), HasSubstr("abandoned"));
  EXPECT_THAT(store.entries("main", 0), IsEmpty());
}

TEST_F(Live, AnErasedTextNeverComesBack) {
  const std::string secret = "q q 7 7 q q";
  train(usual_and({{secret, "alone"}})).save(options.file);
  restart();
  const std::string earlier = add_example("Q q 7 7 q  q", "alone").version;
  add_example(Request({{"user", secret}, {"assistant", "b"}, {"user", "c d"}}), "letters");
  EXPECT_EQ(erase(secret), 1);
  const auto expect_gone = [&] {
    EXPECT_THAT(all_of(*live) + to_json(router().route(secret, {.explain = true})), Not(HasSubstr("7 7")));
    for (const char* name : {"store.db", "store.db-wal"})
      EXPECT_THAT(read_file(folder / name), Not(HasSubstr("7 7")));
  };
  expect_gone();
  EXPECT_THAT(statuses(), ElementsAre(Status::kErased, Status::kErased, Status::kApplied));
  EXPECT_EQ(live->history(0, 1, {})[0].entry.change.request, std::nullopt);
  EXPECT_THROW(act(Kind::kUndo, {3}), StateConflict);
  roll_back(earlier);
  expect_gone();
  restart();
  expect_gone();
  const Router next = train(usual_and({{secret, "letters"}, {"b", "letters"}}));
  next.save(options.file);
  EXPECT_EQ(live->reload().outcome, Outcome::kKept);
  expect_gone();
  EXPECT_EQ(router().info().examples, 37);

  next.save(options.file, {.examples = false});
  restart();
  EXPECT_EQ(router().info().examples, 37);
}

TEST_F(Live, MethodsThatCannotLearnStillServeSwitchAndErase) {
  const std::vector<Example> examples = usual_and({{"q q 7 7 q q", "digits"}});
  const TrainOptions llm{.method = "llm", .model = "m", .settings = {{"url", "http://127.0.0.1:1/v1"}}};
  for (const TrainOptions& method : {TrainOptions{.method = "cosine-examples"}, llm}) {
    train(examples, method).save(options.file);
    options.name = method.method;
    if (method.method == "llm") options.loading.llm.url = llm.settings.at("url");
    restart();
    EXPECT_THAT(error_of([&] { add_example(kDigits, "marks"); }), HasSubstr("train it again"));
    EXPECT_THAT(refit().message, HasSubstr("cannot be refitted"));
    act_on(Kind::kSwitchOff, "marks");
    EXPECT_EQ(erase("q q 7 7 q q"), 1);
    restart();
    EXPECT_THAT(live->snapshot()->switched_off, ElementsAre("marks"));
    EXPECT_THAT(listed(), Not(HasSubstr("7 7")));
    if (method.method == "cosine-examples") {
      EXPECT_EQ(route(kDigits), "digits");
    }
  }
}

TEST_F(Live, RoutersShareAModelThatCoversThem) {
  using routing::model_of;
  const Router first = router();
  const auto shares = [&](const TrainOptions& training, const SaveOptions& saving = {}) {
    train(toy_examples(12, 2), training).save(options.file, saving);
    const std::unique_ptr<LiveRouter> second = another({first});
    EXPECT_EQ(all_of(*second), all_of(*another()));
    return model_of(second->snapshot()->router) == model_of(first);
  };
  EXPECT_TRUE(shares({.layers = 1, .max_tokens = 16}));
  const Router small = Router::load(options.file);
  EXPECT_FALSE(shares({.precision = Precision::kF32}));
  EXPECT_FALSE(shares({.model = test::fixture("models/bert")}));
  EXPECT_FALSE(shares({}, {.bundle = true}));
  EXPECT_TRUE(shares({}));
  EXPECT_NE(model_of(another({small})->snapshot()->router), model_of(small));
  EXPECT_EQ(live->reload().outcome, Outcome::kKept);
  EXPECT_EQ(model_of(router()), model_of(first));
}

}  // namespace
}  // namespace turnout::serving
