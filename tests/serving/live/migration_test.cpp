// The first replica on a store that came from SQLite.
#include "serving/store/migration.h"
#include "serving/live/live_fixture.h"
#include "serving/store/test_database.h"

namespace turnout::serving {
namespace {

using namespace test;

class Migrating : public Live {
 protected:
  // What two replicas in a row serve must be what the server did.
  void expect_same_on_postgres() {
    const std::string before = all_of(*live);
    live.reset();
    store.real.reset();
    const TestDatabase database;
    migrate_store(folder / "store.db", database.url);
    const std::unique_ptr<SharedStore> shared = database.open();
    for (int start = 0; start < 2; ++start)
      EXPECT_EQ(all_of(LiveRouter(options, *shared, {1}, {}, {})), before) << start;
  }
};

TEST_F(Migrating, AFileThatWasRefusedStaysRefused) {
  use_check_file();
  add_example(kDigits, "marks");
  std::vector<Example> muddled = toy_examples(12, 2);
  for (Example& example : muddled) example.route = example.route == "digits" ? "letters" : "digits";
  muddled.push_back({"x", "marks"});
  train(muddled).save(options.file);
  ASSERT_EQ(live->reload().outcome, Outcome::kRefused);
  expect_same_on_postgres();
}

TEST_F(Migrating, ARefitOfAFileWithErasedExamplesHolds) {
  train(usual_and({{"q q 7 7 q q", "digits"}})).save(options.file);
  use_check_file();
  add_example(kDigits, "digits");
  erase("7 7");
  ASSERT_EQ(refit().outcome, Outcome::kKept) << live->last_refit().message;
  expect_same_on_postgres();
}

}  // namespace
}  // namespace turnout::serving
