#include <future>

#include "serving/live/open_routers.h"
#include "serving/live/replica_fixture.h"

namespace turnout::serving {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST_F(Replicas, ChangesFromAllOfThemAtOnceGiveOneRouter) {
  std::array<std::future<Replica>, 3> runs;
  const std::vector<Request> texts = toy_requests(3, 4);
  const std::vector<std::string> routes = usual().info().routes;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    runs[i] = std::async(std::launch::async, [&, i] {
      Replica replica = start();
      for (std::size_t step = 0; step < 30; ++step) {
        replica.add_example(texts[step % texts.size()], routes[i]);
        if (step % 10 == 0) replica.act_on(step == 10 ? Kind::kSwitchOn : Kind::kSwitchOff, "marks");
      }
      return replica;
    });
  }
  const std::array replicas{runs[0].get(), runs[1].get(), runs[2].get()};
  expect_alike(replicas[0], replicas[1]);
  expect_alike(replicas[1], replicas[2]);
  EXPECT_THAT(replicas[2].version(), EndsWith(".99"));
}

TEST_F(Replicas, AChangeIsCheckedAgainstWhatTheOthersHaveDone) {
  const Replica one = start();
  const Replica other = start();
  one.live->submit({.kind = Kind::kRoute, .details = {"new"}, .examples = {"x y z"}}, admin);
  other.add_example(kDigits, "new");
  one.act_on(Kind::kRemoveRoute, "new");
  EXPECT_THAT(error_of([&] { other.add_example("x y", "new"); }), HasSubstr("no route 'new'"));
  one.act_on(Kind::kSwitchOff, "marks");
  other.act_on(Kind::kSwitchOff, "digits");
  EXPECT_THROW(one.act_on(Kind::kSwitchOff, "letters"), StateConflict);
  other.live->submit({.kind = Kind::kFreeze}, admin);
  EXPECT_EQ(one.add_example(kDigits, "letters").status, EntryState::Status::kWaiting);
  expect_alike(one, other);
}

TEST_F(Replicas, ASwitchWaitsNeitherForTheTurnNorForAReplay) {
  const Replica one = start();
  const Replica other = start();
  const std::string before = one.version();
  const auto turn = one.store->lock("changing main", {.wait = {}, .lease = std::chrono::hours(1)});
  // Neither can ever catch up with this.
  one.store->commit("main", one.store->tail("main", {}).head,
                    {.file = StoredRouter{"k", "broken", {"no router"}}});
  EXPECT_EQ(one.act_on(Kind::kSwitchOff, "marks").entry.number, 1);
  EXPECT_THAT(one.live->snapshot()->switched_off, ElementsAre("marks"));
  wait_until([&] { return !other.live->snapshot()->switched_off.empty(); });
  EXPECT_EQ(other.version(), before);
}

TEST_F(Replicas, PollForWhatTheyWereNotToldOf) {
  const Replica one = start();
  database->execute(R"(INSERT INTO turnout.changes VALUES ('main', 1, 0, '', false, '{"kind":"freeze"}', 't');
                       UPDATE turnout.routers SET last = 1, ticket = 't')");
  wait_until([&] { return one.live->snapshot()->frozen; });
}

TEST_F(Replicas, ServeTheLastNewFileAndNeverAStaleOne) {
  const Router second = train(toy_examples(12, 2));
  const Router third = train(toy_examples(12, 3));
  const Replica one = start();
  one.add_example(kDigits, "marks");
  const Replica deployed = start(second);
  EXPECT_EQ(deployed.version(), second.info().version + ".1");
  expect_alike(deployed, one);

  const Replica stale = start();
  EXPECT_THAT(stale.live->last_reload().message, HasSubstr("replaced this file with a later one"));
  EXPECT_EQ(stale.version(), deployed.version());
  EXPECT_EQ(one.reload(third).outcome, Outcome::kKept);
  expect_alike(one, deployed);
  EXPECT_EQ(deployed.reload(third).outcome, Outcome::kUnchanged);

  EXPECT_EQ(stale.live->reload().outcome, Outcome::kKept);
  expect_alike(stale, one);
  EXPECT_EQ(one.version(), usual().info().version + ".1");
}

TEST_F(Replicas, AStaleFileThatIsWrittenAgainStaysOut) {
  options.watch_every = std::chrono::milliseconds(1);
  const Replica stale = start();
  const Replica deployed = start(train(toy_examples(12, 2)));
  usual().save(stale.live->options().file);
  wait_until([&] { return stale.live->last_reload().outcome != Outcome::kNone; });
  EXPECT_EQ(stale.live->last_reload().outcome, Outcome::kUnchanged);
  usual().save(deployed.live->options().file);
  wait_until([&] { return deployed.version() == usual().info().version + ".0"; });
}

TEST_F(Replicas, ANewFileMustPassTheCheckAtAStartToo) {
  use_check_file();
  const Replica one = start();
  std::vector<Example> swapped = usual_and({});
  for (Example& example : swapped) example.route = example.route == "digits" ? "letters" : "digits";
  const Replica bad = start(train(swapped));
  EXPECT_EQ(bad.live->last_reload().outcome, Outcome::kRefused);
  EXPECT_EQ(bad.version(), one.version());
  folder.write("damaged", "no router");
  std::filesystem::rename(folder / "damaged", one.live->options().file);
  EXPECT_THAT(one.live->reload().message, StartsWith(one.live->options().file.string() + ": "));
}

TEST_F(Replicas, AnUnrelatedFileOfTheSameNameMovesNobody) {
  const Replica one = start();
  const SharedStore::Head head = one.store->tail("main", {}).head;
  const Router unrelated = train({{"p q r", "one"}, {"x y z", "other"}});
  EXPECT_THAT(error_of([&] { start(unrelated); }), HasSubstr("little in common"));
  EXPECT_THAT(one.reload(unrelated).message, HasSubstr("little in common"));
  EXPECT_EQ(one.store->tail("main", {}).head, head);

  const std::vector<LiveOptions> routers{one.live->options()};
  const auto opened = open_routers(routers, {.dropped_logs = {"main"}}, *one.store, {1}, {});
  wait_until([&] { return one.version() == unrelated.info().version + ".0"; });
}

TEST_F(Replicas, ChangesFollowARenamedRouteAndAskAboutARenamedRouter) {
  const Replica one = start();
  one.add_example(kDigits, "marks");
  one.act_on(Kind::kSwitchOff, "marks");
  const Replica deployed = start(learn(usual(), {.rename_routes = {{"marks", "signs"}}}));
  expect_alike(deployed, one);
  EXPECT_THAT(one.live->snapshot()->switched_off, ElementsAre("signs"));
  EXPECT_EQ(one.live->snapshot()->router.route(kDigits).route, "signs");

  std::vector<LiveOptions> routers{deployed.live->options()};
  routers[0].name = "renamed";
  EXPECT_THAT(error_of([&] { open_routers(routers, {}, *one.store, {1}, {}); }),
              HasSubstr("--move-changes 'main=renamed'"));
  const std::string before = all_of(*one.live);
  EXPECT_EQ(all_of(*open_routers(routers, {.moved_logs = {{"main", "renamed"}}}, *one.store, {1}, {})[0]),
            before);
}

TEST_F(Replicas, OneWithADamagedFileStartsFromTheStoresFileAndSnapshot) {
  options.snapshot_every = 64;
  const Replica one = start(usual(), {.bundle = true});
  const std::vector<Example> examples = toy_examples(22, 6);
  for (const Example& example : examples) one.add_example(example.request, example.route);
  wait_until([&] { return one.store->find_blob("main", "snapshot").has_value(); });
  const LiveOptions damaged{.name = "main", .file = folder.write("damaged", "no router"), .watch_every = {}};
  const LiveRouter other(damaged, *one.store, {1}, {}, {});
  EXPECT_EQ(other.last_reload().outcome, Outcome::kRefused);
  EXPECT_EQ(all_of(other), all_of(*one.live));

  const std::string text = examples[0].request.messages[0].content;
  one.erase(text);
  const auto snapshot = one.store->whole_blob("main", "snapshot");
  EXPECT_TRUE(!snapshot || snapshot->second.find(text) == std::string::npos);
}

TEST_F(Replicas, AFileOfAnotherModelReplacesOneThatCannotBeLoaded) {
  use_check_file();
  const Replica old = start_on("mpnet");
  const std::string old_version = old.add_example(kDigits, "marks").version;
  const Replica deployed = start_on("bert");
  EXPECT_EQ(deployed.live->last_reload().outcome, Outcome::kKept);
  EXPECT_EQ(deployed.live->snapshot()->router.route(kDigits).route, "marks");
  EXPECT_THAT(deployed.add_example(kDigits, "letters").version, EndsWith(".2"));
  expect_alike(deployed, start_on("bert"));
  wait_until([&] { return old.is_stuck(); });
  EXPECT_EQ(old.version(), old_version);
  EXPECT_THROW(old.add_example(kDigits, "digits"), StoreError);

  // A restart with the old file moves nobody back, and a reload does.
  const Replica restarted = start_on("mpnet");
  EXPECT_TRUE(restarted.is_stuck());
  EXPECT_EQ(restarted.live->snapshot()->router.route(kDigits).route, "letters");
  EXPECT_EQ(deployed.store->tail("main", {}).head.file_note + ".2", deployed.version());
  EXPECT_EQ(restarted.live->reload().outcome, Outcome::kKept);
  EXPECT_FALSE(restarted.is_stuck());
  expect_alike(restarted, old);
  wait_until([&] { return !old.is_stuck() && deployed.is_stuck(); });
}

TEST_F(Replicas, OneThatHasNoUsableFileDoesNotStart) {
  const Replica old = start_on("mpnet");
  const SharedStore::Head head = old.store->tail("main", {}).head;
  options.check = {folder.write("check.jsonl", lines_of({{kDigits, "marks"}, {kDigits, "letters"}}))};
  options.least_accuracy = 0.9;
  EXPECT_THAT(error_of([&] { start_on("bert"); }), HasSubstr("90.0% is needed, and the store's file cannot"));
  EXPECT_EQ(old.store->tail("main", {}).head, head);
}

TEST_F(Replicas, AReloadReplacesADamagedFileAndReplaysWhatWasMissed) {
  const Replica one = start();
  one.store->commit("main", one.store->tail("main", {}).head,
                    {.entry = Entry{.change = {.request = kDigits, .route = "marks"}},
                     .file = StoredRouter{"k", usual().info().version, {"no router"}}});
  wait_until([&] { return one.is_stuck(); });
  EXPECT_EQ(one.live->reload().outcome, Outcome::kKept);
  EXPECT_FALSE(one.is_stuck());
  EXPECT_EQ(one.live->snapshot()->router.route(kDigits).route, "marks");
  expect_alike(one, start());
}

TEST_F(Replicas, AFileThatTheStoreCouldNotTakeAtTheStartIsOfferedAgain) {
  const Replica one = start();
  const Router second = train(toy_examples(12, 2));
  const Router third = train(toy_examples(12, 3));
  database->execute("ALTER TABLE turnout.files ADD CONSTRAINT fault CHECK (false) NOT VALID");
  const Replica deployed = start(second);
  EXPECT_EQ(deployed.version(), one.version());
  EXPECT_FALSE(deployed.is_stuck());
  database->execute("ALTER TABLE turnout.files DROP CONSTRAINT fault");
  wait_until([&] { return one.version() == second.info().version + ".0"; });

  // It stays out if the store has had it in the meantime.
  database->execute("ALTER TABLE turnout.files ADD CONSTRAINT fault CHECK (false) NOT VALID");
  const Replica late = start(third);
  database->execute("UPDATE turnout.routers SET files_had = files_had || '" + third.info().version +
                    "'::text");
  wait_until([&] { return late.live->last_reload().outcome == Outcome::kUnchanged; });
  EXPECT_EQ(late.version(), one.version());
}

TEST_F(Replicas, SayThatTheLogWentBackOrCannotBeRead) {
  std::vector<std::string> lines;
  {
    const Replica one(*database, usual(), options, {},
                      [&](const std::string& line) { lines.push_back(line); });
    for (const char* text : {"a b", "c d", "e f"}) one.add_example(text, "marks");
    one.erase("a b");
    database->execute(R"(DELETE FROM turnout.changes WHERE number > 2; UPDATE turnout.routers SET last = 2,
                         ticket = (SELECT ticket FROM turnout.changes WHERE number = 2))");
    wait_until([&] { return one.version().ends_with(".2"); });
    database->execute("ALTER TABLE turnout.routers RENAME TO away");
    wait_until([&] { return one.is_stuck(); });
    database->execute("ALTER TABLE turnout.away RENAME TO routers");
    wait_until([&] { return !one.is_stuck(); });
  }
  std::erase_if(lines, [](const std::string& line) { return line.find("went back") == std::string::npos; });
  EXPECT_THAT(lines, ElementsAre(HasSubstr("from entry 4 to 2")));
}

TEST_F(Replicas, OneRefitsAndTheOthersLoadItsResult) {
  use_check_file();
  const Replica one = start(usual(), {.bundle = true});
  const Replica other = start();
  for (const Example& example : toy_examples(1, 3)) one.add_example(example.request, example.route);
  {
    const auto taken = other.store->lock("refitting main", {.wait = {}, .lease = std::chrono::hours(1)});
    EXPECT_EQ(one.refit().message, "another replica is refitting it");
  }
  ASSERT_EQ(one.refit().outcome, Outcome::kKept);
  other.add_example(kDigits, "marks");
  expect_alike(one, other);
  EXPECT_EQ(other.live->snapshot()->router.info().unfitted, 1);

  // A start that made the fit again would not show this.
  const SharedStore::Head head = one.store->tail("main", {}).head;
  database->execute("UPDATE turnout.files SET note = '0 1 \"as stored\"' WHERE is_fit");
  EXPECT_EQ(start().live->history(0, 1, {}).at(0).reason, "as stored");

  one.live->submit({.kind = Kind::kUndo, .entries = {1}}, admin);
  EXPECT_FALSE(stored_router(*one.store, "main", head.fit));
  other.live->submit({.kind = Kind::kUndo, .entries = {6}}, admin);
  EXPECT_TRUE(stored_router(*one.store, "main", head.fit));
  expect_alike(other, one);
}

TEST_F(Replicas, AnErasedTextLeavesEveryMemoryAndEveryStoredRouter) {
  use_check_file();
  const std::string in_file = "q q 7 7 q q";
  const std::string learned = "z z 8 8 z z";
  const Router file = train(usual_and({{in_file, "digits"}}));
  const Replica one = start(file);
  const Replica other = start(file);
  one.add_example(learned, "letters");
  for (const std::string& text : {in_file, learned}) {
    ASSERT_EQ(one.refit().outcome, Outcome::kKept);
    ASSERT_NE(one.stored_bytes().find(text), std::string::npos);
    EXPECT_EQ(other.erase(text), text == in_file ? 1 : 0);
    expect_alike(other, one);
    EXPECT_THAT(all_of(*one.live), Not(HasSubstr(text)));
    EXPECT_EQ(one.stored_bytes().find(text), std::string::npos);
  }
  EXPECT_THAT(one.version(), StartsWith(file.info().version));
  EXPECT_EQ(one.live->history(0, 1, {}).at(0).entry.change.request, std::nullopt);

  EXPECT_EQ(one.reload(train(usual_and({{in_file, "marks"}}))).outcome, Outcome::kKept);
  EXPECT_EQ(one.stored_bytes().find(in_file), std::string::npos);
  expect_alike(one, other);
}

TEST_F(Replicas, MethodsThatCannotLearnAreSharedAndErasedFromToo) {
  const Router file = train(usual_and({{"q q 7 7 q q", "digits"}}), {.method = "cosine-examples"});
  const Replica one = start(file);
  const Replica other = start(file);
  EXPECT_EQ(one.erase("q q 7 7 q q"), 1);
  EXPECT_EQ(one.stored_bytes().find("7 7"), std::string::npos);
  expect_alike(one, other);
}

TEST_F(Replicas, AnySequenceOfChangesLeavesThemAlike) {
  use_check_file();
  const std::array replicas{start(), start()};
  std::mt19937 random(5);
  std::vector<Request> texts = toy_requests(3, 4);
  for (const Example& example : toy_examples(1, 1)) texts.push_back(example.request);
  const std::array<std::string, 4> routes{"digits", "letters", "marks", "new"};
  const std::array files{usual(), train(usual_and({{texts[0], "marks"}, {texts[1], "new"}}))};
  for (int step = 1; step <= 120; ++step) {
    const Replica& replica = replicas[random() % 2];
    LiveRouter& live = *replica.live;
    live.catch_up();
    const Request& text = texts[random() % texts.size()];
    const std::string& name = routes[random() % routes.size()];
    const std::int64_t earlier = std::ssize(live.history(0, SIZE_MAX, {})) - static_cast<int>(random() % 6);
    const std::vector<std::function<void()>> actions{
        [&] { replica.add_example(text, name); },
        [&] { live.submit({.request = text, .route = name}, app); },
        [&] { live.submit({.kind = Kind::kRemoveExample, .request = text}, admin); },
        [&] { live.submit({.kind = Kind::kRoute, .details = {name}, .examples = {text}}, admin); },
        [&] { replica.act_on(step % 3 == 0 ? Kind::kRemoveRoute : Kind::kSwitchOff, name); },
        [&] { replica.act_on(Kind::kSwitchOn, name); },
        [&] { live.submit({.kind = Kind::kApprove, .entries = {earlier}}, admin); },
        [&] { live.submit({.kind = Kind::kUndo, .entries = {earlier}}, admin); },
        [&] { replica.erase(text.messages[0].content); },
        [&] { replica.refit(); },
        [&] { replica.reload(files[step % 2]); }};
    try {
      actions[random() % actions.size()]();
    } catch (const StoreError&) {
      throw;
    } catch (const Error&) {
      ASSERT_EQ(live.history(0, SIZE_MAX, {}).size(), replica.store->entries("main").size());
    }
    if (step % 10 != 0) continue;
    const std::string fresh = all_of(*start().live);
    for (const Replica& each : replicas) {
      each.live->catch_up();
      ASSERT_EQ(all_of(*each.live), fresh) << step;
    }
  }
}

TEST_F(Replicas, ServeOnWhileTheStoreIsDownAndThenCatchUp) {
  options.watch_every = std::chrono::milliseconds(1);
  const Replica one = start();
  const Replica other = start();
  one.add_example(kDigits, "marks");
  database->go_down();
  EXPECT_THROW(one.add_example(kDigits, "letters"), StoreUnreachable);
  EXPECT_THROW(one.act_on(Kind::kSwitchOn, "marks"), StoreUnreachable);
  one.live->catch_up();
  EXPECT_EQ(one.live->snapshot()->router.route(kDigits).route, "marks");
  const Router next = train(toy_examples(12, 2));
  next.save(one.live->options().file);

  database->come_back();
  wait_until([&] { return other.version() == next.info().version + ".1"; });
  other.add_example(kDigits, "letters");
  expect_alike(other, one);
}

TEST_F(Replicas, HoldARouteOffUntilTheStoreTakesTheSwitch) {
  const Replica one = start();
  const Replica other = start();
  database->go_down();
  for (const char* route : {"marks", "marks", "digits"})
    EXPECT_THAT(error_of([&] { one.act_on(Kind::kSwitchOff, route); }), HasSubstr("now off on this replica"));
  EXPECT_THROW(one.act_on(Kind::kSwitchOff, "letters"), StateConflict);
  EXPECT_THROW(one.act_on(Kind::kSwitchOn, "marks"), StoreUnreachable);
  EXPECT_THROW(other.act_on(Kind::kSwitchOff, "marks"), StoreUnreachable);
  EXPECT_THAT(one.live->snapshot()->switched_off, ElementsAre("digits", "marks"));
  EXPECT_THAT(other.live->snapshot()->switched_off, ElementsAre("marks"));

  database->come_back();
  wait_until([&] { return other.version().ends_with(".2") && one.store->is_reachable(); });
  EXPECT_EQ(one.act_on(Kind::kSwitchOn, "digits").entry.number, 3);
  expect_alike(one, other);
}

}  // namespace
}  // namespace turnout::serving
