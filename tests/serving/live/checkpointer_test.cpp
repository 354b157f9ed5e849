// What waits, what a start falls back on, and the routers that a store keeps.
#include <sys/stat.h>

#include <fstream>

#include "base/file.h"
#include "serving/live/live_fixture.h"
#include "serving/live/replay/view.h"

namespace turnout::serving {
namespace {

using namespace test;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class Checkpoints : public Live {
 protected:
  void wait_for_blob(const char* name) {
    wait_until([&] { return store.find_blob("main", name).has_value(); });
  }
  std::string kept_bytes() {
    std::string bytes;
    for (const Blob& blob : store.blobs())
      store.read_blob(blob, [&](std::string_view chunk) { bytes += chunk; });
    return bytes;
  }
  void add_examples(int per_route) {
    for (const Example& example : toy_examples(per_route, 6)) add_example(example.request, example.route);
  }
};

TEST_F(Checkpoints, EachKeyHasItsOwnShareOfWaitingFeedback) {
  options.most_waiting = 2;
  options.refit_after = 1;
  restart();
  const std::string before = live->snapshot()->version + listed();
  for (const char* text : {kDigits, "b c d"})
    EXPECT_EQ(add_example(text, "marks", app).status, Status::kWaiting);
  EXPECT_THROW(add_example("1 2", "marks", app), TooManyWaiting);
  EXPECT_EQ(add_example("1 2", "marks", {"other"}).status, Status::kWaiting);
  EXPECT_EQ(live->snapshot()->version + listed(), before);
  EXPECT_EQ(live->last_refit().outcome, Outcome::kNone);

  options.refit_after = 0;
  restart();
  EXPECT_THROW(add_example("1 2", "marks", app), TooManyWaiting);
  act(Kind::kApprove, {1});
  act(Kind::kUndo, {2});
  for (const char* text : {"1 2", "3 4"}) add_example(text, "marks", app);
  EXPECT_THROW(add_example("1 3", "marks", app), TooManyWaiting);
}

TEST_F(Checkpoints, LongFeedbackTakesMoreOfThatShare) {
  options.most_waiting = 3;
  restart();
  add_example("1 " + std::string(40000, '2'), "marks", app);
  EXPECT_THROW(add_example("1 2", "marks", app), TooManyWaiting);
  act(Kind::kApprove, {1});
  for (const char* text : {"1 2", "3 4", "1 3"})
    EXPECT_EQ(add_example(text, "marks", app).status, Status::kWaiting);
}

TEST_F(Checkpoints, TheCopyOfAFileWithErasedExamplesKeepsItsRefitAndSnapshot) {
  const Router file = train(usual_and({{"q q 7 7 q q", "digits"}}));
  file.save(options.file);
  options.snapshot_every = 64;
  use_check_file();
  add_example(kDigits, "digits");
  erase("7 7");
  ASSERT_EQ(refit().outcome, Outcome::kKept) << live->last_refit().message;
  add_examples(22);
  wait_for_blob("snapshot");
  const std::string before = all_of(*live);
  const std::size_t reads = store.blobs_read;
  folder.write("router", "");
  restart();
  EXPECT_EQ(all_of(*live), before);
  EXPECT_EQ(store.blobs_read, reads + 3);

  add_example("q q 7 7 q q", "marks");
  const std::string with_copy = all_of(*live);
  file.save(options.file);
  restart();
  EXPECT_EQ(all_of(*live), with_copy);
}

TEST_F(Checkpoints, ARefitOfTheCopyHoldsForTheFileInWhateverOrderRowsWereErased) {
  const Router file =
      train(usual_and({{"q q 7 7 q q", "digits"}, {"q q 8 8 q q", "digits"}, {"q q 9 9 q q", "digits"}}));
  file.save(options.file);
  use_check_file();
  erase("8 8");
  folder.write("router", "");
  restart();
  erase("7 7");
  erase("9 9");
  add_example(kDigits, "digits");
  ASSERT_EQ(refit().outcome, Outcome::kKept) << live->last_refit().message;
  const std::string with_copy = all_of(*live);
  file.save(options.file);
  restart();
  EXPECT_EQ(all_of(*live), with_copy);
}

TEST_F(Checkpoints, ARefitDoesNotStoreAValidationExampleThatWasErasedMeanwhile) {
  std::vector<Example> validation = toy_examples(20, 5);
  validation.push_back({"1 2 7 7 1 2", "digits"});
  validation.push_back({"1 2 8 8 1 2", "digits"});
  options.validation = {folder.write("validation.jsonl", lines_of(validation))};
  use_check_file();
  const auto is_stored = [&](const char* text) { return store.count(text).entries > 0; };

  // A pipe holds the refit once it has started. The check file would not do, since the server measures on
  // that in the background.
  const std::filesystem::path file = options.validation[0];
  std::filesystem::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  ASSERT_TRUE(live->start_refit());
  {
    std::ofstream pipe(file);
    erase("7 7");
    pipe << lines_of(validation);
  }
  EXPECT_THAT(finished_refit().message, HasSubstr("erased meanwhile"));
  EXPECT_FALSE(is_stored("7 7"));

  std::filesystem::remove(file);
  folder.write("validation.jsonl", lines_of(validation));
  store.erase("8 8");
  ASSERT_EQ(refit().outcome, Outcome::kKept) << live->last_refit().message;
  ASSERT_TRUE(is_stored("8 8"));
  live->erase("8 8");
  EXPECT_FALSE(is_stored("8 8"));
}

TEST_F(Checkpoints, AStartFallsBackOnTheLastAcceptedFile) {
  use_check_file();
  add_example(kDigits, "marks");
  const std::string before = all_of(*live);
  std::vector<Example> muddled = toy_examples(12, 2);
  for (Example& example : muddled) example.route = example.route == "digits" ? "letters" : "digits";
  muddled.push_back({"x", "marks"});
  train(muddled).save(options.file);
  restart();
  EXPECT_THAT(live->last_reload().message, HasSubstr("of the check file right"));
  EXPECT_EQ(all_of(*live), before);

  folder.write("router", read_file(options.file).substr(0, 3000));
  restart();
  EXPECT_THAT(live->last_reload().message, HasSubstr("not a whole router file"));
  EXPECT_THAT(lines, Contains(HasSubstr("serves the file that was last accepted")));
  EXPECT_EQ(all_of(*live), before);
  options.name = "new";
  EXPECT_THAT(error_of([&] { another(); }), HasSubstr("not a whole router file"));
  options.name = "main";
  std::filesystem::remove(options.file);
  EXPECT_EQ(all_of(*another()), before);
  options.name = "new";
  train(muddled).save(options.file);
  options.least_accuracy = 0.9;
  EXPECT_THAT(error_of([&] { another(); }), HasSubstr("no earlier file"));

  options.name = "main";
  const Router good = train(toy_examples(12, 2));
  good.save(options.file);
  restart();
  EXPECT_EQ(live->snapshot()->version, good.info().version + ".1");
}

TEST_F(Checkpoints, AFullDiskStopsNoStart) {
  store.is_full = true;
  const Router next = train(toy_examples(12, 2));
  next.save(options.file);
  restart();
  EXPECT_EQ(live->snapshot()->version, next.info().version + ".0");
  options.name = "new";
  restart();
  EXPECT_EQ(route(kDigits), "digits");
}

TEST_F(Checkpoints, AStartFromASnapshotGivesWhatAReplayDoes) {
  options.snapshot_every = 64;
  restart();
  const std::string first = add_example(kDigits, "marks").version;
  add_examples(23);
  wait_for_blob("snapshot");
  const std::string before = all_of(*live);
  const std::size_t reads = store.blobs_read;
  restart();
  EXPECT_EQ(store.blobs_read, reads + 1);
  EXPECT_EQ(all_of(*live), before);

  const std::int64_t undo = act(Kind::kUndo, {1}).entry.number;
  EXPECT_EQ(route(kDigits), "digits");
  act(Kind::kUndo, {undo});
  roll_back(first);
  EXPECT_EQ(router().info().corrections, 1);
  expect_same_after_restart();
}

TEST_F(Checkpoints, ADamagedSnapshotIsMadeAgain) {
  options.snapshot_every = 64;
  restart();
  add_examples(22);
  wait_for_blob("snapshot");
  const std::string before = all_of(*live);
  live.reset();
  store.put_blob(*store.find_blob("main", "snapshot"), "damaged");
  restart();
  EXPECT_EQ(all_of(*live), before);
}

TEST_F(Checkpoints, ErasingReachesEveryRouterInTheStore) {
  const std::string in_file = "q q 7 7 q q";
  const std::string learned = "z z 8 8 z z";
  train(usual_and({{in_file, "digits"}})).save(options.file);
  options.snapshot_every = 64;
  use_check_file();
  add_example(learned, "letters");
  for (const std::string part : {"7 7", "8 8"}) {
    ASSERT_EQ(refit().outcome, Outcome::kKept) << live->last_refit().message;
    for (const Example& example : toy_examples(22, part[0])) add_example(example.request, example.route);
    wait_for_blob("refit");
    wait_until([&] {
      const std::optional<Blob> blob = store.find_blob("main", "snapshot");
      return blob && std::stoi(blob->note) > (part == "7 7" ? 64 : 130);
    });
    ASSERT_NE(kept_bytes().find(part == "7 7" ? in_file : learned), std::string::npos);
    EXPECT_EQ(live->count_in_file(part), part == "7 7" ? 1 : 0);
    erase(part);
    EXPECT_EQ(live->count_in_file(part), 0);
    EXPECT_EQ(kept_bytes().find(part == "7 7" ? in_file : learned), std::string::npos);
    EXPECT_THAT(listed(), Not(HasSubstr(part)));
  }
  folder.write("router", "");
  restart();
  EXPECT_THAT(listed(), Not(HasSubstr("7 7")));
}

TEST_F(Checkpoints, ARefitKeepsTheErrorBudgetOrIsRefused) {
  const std::vector<Example> validation = toy_examples(60, 5);
  train(usual_and({}), {.validation = validation, .max_error = 0.05}).save(options.file);
  restart();
  add_examples(1);
  EXPECT_THAT(refit().message, HasSubstr("--validate FILE"));
  options.validation = {folder.write("validation.jsonl", lines_of({{kDigits, "marks"}}))};
  use_check_file();
  EXPECT_THAT(refit().message, HasSubstr("cannot promise"));

  folder.write("validation.jsonl", lines_of(validation));
  ASSERT_EQ(refit().outcome, Outcome::kKept) << live->last_refit().message;
  EXPECT_TRUE(router().info().budget->promised);
  const std::string before = all_of(*live);
  options.validation.clear();
  live.reset();
  store.drop_blob("main", "refit");
  restart();
  EXPECT_EQ(all_of(*live), before);
  erase(validation[0].request.messages[0].content);
  EXPECT_EQ(statuses()[3], Status::kSetAside);
}

TEST_F(Checkpoints, CorrectionsThatBreakTheErrorBudgetAreReported) {
  const std::vector<Example> validation = toy_examples(25, 5);
  train(usual_and({}), {.validation = validation, .max_error = 0.05}).save(options.file);
  options.validation = {folder.write("validation.jsonl", lines_of(validation))};
  restart();
  for (std::size_t i = 0; i < 18; i += 3) add_example(validation[i].request, "marks");
  EXPECT_TRUE(router().info().budget->promised);
  wait_until([&] { return live->routed_error() > 0.05; });
  act(Kind::kUndo, {1, 2, 3, 4, 5, 6});
  wait_until([&] { return live->routed_error() <= 0.05; });
  live.reset();
  EXPECT_THAT(lines, Contains(HasSubstr("its error budget is 5%")));
  EXPECT_THAT(lines.back(), HasSubstr("within its error budget again"));
}

TEST(ResolvedLogs, OneThatIsAddedToEqualsOneMadeAtOnce) {
  std::mt19937 random(7);
  live::ResolvedLog resolved({});
  for (std::int64_t number = 1; number <= 1500; ++number) {
    const auto earlier = static_cast<std::int64_t>(1 + random() % number);
    const std::vector<StoredChange> changes{
        {.request = "a", .route = "one"},
        {.request = "b"},
        {.kind = Kind::kApprove, .entries = {earlier}},
        {.kind = Kind::kSwitchOff, .route = "one"},
        {.kind = number % 50 == 0 ? Kind::kUndo : Kind::kThaw, .entries = {earlier}}};
    const std::size_t choice = random() % changes.size();
    resolved = resolved.updated_to(
        live::with_next(resolved.log, {.time = number, .waits = choice == 0, .change = changes[choice]}));
  }
  const live::ResolvedLog whole(resolved.log);
  ASSERT_EQ(resolved.lessons.size(), whole.lessons.size());
  EXPECT_EQ(resolved.lessons.back().chain, whole.lessons.back().chain);
  EXPECT_EQ(resolved.waiting, whole.waiting);
  EXPECT_EQ(resolved.switched_off, whole.switched_off);
  for (std::size_t place = 0; place < whole.log.size(); ++place) {
    ASSERT_EQ(resolved.resolutions[place].status, whole.resolutions[place].status) << place;
    ASSERT_EQ(resolved.resolutions[place].lesson, whole.resolutions[place].lesson) << place;
  }
}

}  // namespace
}  // namespace turnout::serving
