#include <future>
#include <set>
#include <thread>

#include "base/file.h"
#include "serving/store/decision_recorder.h"
#include "serving/store/null_store.h"
#include "serving/store/sample_records.h"
#include "serving/store/sqlite/sqlite.h"
#include "serving/store/store_fixture.h"
#include "support/support.h"

namespace turnout::serving {
namespace {

namespace fs = std::filesystem;
using Kind = StoredChange::Kind;
using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

INSTANTIATE_TEST_SUITE_P(Each, Stores, testing::Values("Sqlite", "Postgres"),
                         [](const auto& one) { return one.param; });

TEST_P(Stores, KeepEveryFieldAndNumberEachRoutersEntriesFromOne) {
  for (Entry entry : every_entry()) {
    const std::int64_t number = std::exchange(entry.number, 0);
    EXPECT_EQ(store->append("main", entry).number, number);
  }
  store->log(every_decision());
  store->pin(std::array{the_pin()});
  reopen();
  EXPECT_EQ(store->append("other", feedback("hello")).number, 1);
  EXPECT_EQ(store->entries("main"), every_entry());
  EXPECT_THAT(store->entries("main", 13), ElementsAre(every_entry().back()));
  EXPECT_EQ(store->decisions({"main"}), every_decision());
  EXPECT_EQ(store->decision("d2"), every_decision()[1]);
  EXPECT_EQ(store->decision("d9"), std::nullopt);
  EXPECT_EQ(store->pinned("00ff"), the_pin());
  EXPECT_THAT(store->routers(), ElementsAre("main", "other"));
  for (const auto& entry : fs::directory_iterator(folder.path()))
    EXPECT_EQ(entry.status().permissions(), fs::perms::owner_read | fs::perms::owner_write) << entry.path();
}

TEST_P(Stores, FindTheErasuresOfALogAndNoTextThatLooksLikeOne) {
  EXPECT_THAT(store->summary("main"), testing::FieldsAre(IsEmpty(), false));
  const StoredChange erasure = Erasure("secret").record();
  store->append("main", {.change = erasure});
  store->append("other", feedback("hello"));
  EXPECT_THAT(store->summary("main"), testing::FieldsAre(ElementsAre(erasure), false));
  store->append("main", feedback(R"({"kind":"erase"})"));
  EXPECT_THAT(store->summary("main"), testing::FieldsAre(ElementsAre(erasure), true));
}

TEST(OldStores, SchemaVersionOneOpensWhole) {
  const test::TempDir folder;
  fs::copy(test::fixture("stores/v1"), folder.path());
  const auto store = open_sqlite_store(folder / "store.db");
  EXPECT_EQ(store->entries("main"), every_entry());
  EXPECT_EQ(store->decisions({"main"}), decisions_of_v1());
  EXPECT_EQ(store->append("main", feedback("more")).number, 15);
  EXPECT_EQ(store->erase("A refund").decisions, 1);
  store->pin(std::array{the_pin()});
  EXPECT_EQ(store->pinned("00ff"), the_pin());
}

TEST(OldStores, SchemaVersionTwoOpensWhole) {
  const test::TempDir folder;
  fs::copy(test::fixture("stores/v2"), folder.path());
  const auto store = open_store(folder / "store.db", {});
  EXPECT_EQ(store->entries("main"), every_entry());
  EXPECT_EQ(store->decisions({"main"}), every_decision());
  EXPECT_EQ(store->pinned("00ff"), the_pin());
}

TEST_P(Stores, KeepTheLatestPinOfEachKey) {
  store->pin(std::vector<Pin>{{"a", 20, "first"}, {"a", 10, "late"}, {"b", 30, "one"}, {"b", 30, "two"}});
  store->pin(std::vector<Pin>{{"c", 5, "old"}, {"c", 40, "new"}, {"d", 15, ""}, {"a", 19, "later"}});
  EXPECT_EQ(store->pinned("a"), (Pin{"a", 20, "first"}));
  EXPECT_EQ(store->pinned("b"), (Pin{"b", 30, "two"}));
  store->forget_pins(20, SIZE_MAX);
  EXPECT_FALSE(store->pinned("d"));
  EXPECT_TRUE(store->pinned("a"));
  store->forget_pins(0, 1);
  EXPECT_FALSE(store->pinned("b"));
  EXPECT_EQ(store->pinned("c"), (Pin{"c", 40, "new"}));
}

TEST(OldStores, AreMigratedInOneStepOrNotAtAll) {
  const test::TempDir folder;
  const auto open = [&](const std::vector<const char*>& migrations) {
    return sqlite::Database(folder / "db", {7, migrations}).number("SELECT n FROM t");
  };
  const char* const first = "CREATE TABLE t (n); INSERT INTO t VALUES (1)";
  const char* const second = "UPDATE t SET n = n + 10";
  EXPECT_EQ(open({first}), 1);
  EXPECT_THROW(open({first, second, "nonsense"}), StoreError);
  EXPECT_EQ(open({first, second}), 11);
  EXPECT_EQ(open({first, second}), 11);
}

TEST_F(SqliteStores, OfALaterReleaseAreRefusedByTheirVersion) {
  store.reset();
  {
    const sqlite::Database later(file, {0x546f4368, std::array{"", "", "CREATE TABLE later (n)"}});
  }
  EXPECT_THAT(error_of([&] { reopen(); }), HasSubstr("has schema version 3, and this release reads up to 2"));
}

TEST(ForeignFiles, AreRefusedAndLeftAsTheyWere) {
  const test::TempDir folder;
  {
    const sqlite::Database theirs(folder / "theirs.db", {0, std::array{"CREATE TABLE t (n)"}});
  }
  for (const fs::path& file : {folder / "theirs.db", folder.write("notes", "not a database")}) {
    const std::string before = read_file(file);
    EXPECT_THAT(error_of([&] { open_sqlite_store(file); }), HasSubstr("is not a store of turnout's"));
    EXPECT_EQ(read_file(file), before);
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
  EXPECT_THROW(open_sqlite_store(folder.path()), StoreError);
  EXPECT_THAT(error_of([&] { open_sqlite_store(folder / "no/store.db"); }), HasSubstr("no such file"));
}

TEST_F(SqliteStores, AreOpenOnceAtATime) {
  EXPECT_THAT(error_of([&] { open_sqlite_store(file); }), HasSubstr("in use by another process"));
  EXPECT_NO_THROW(reopen());
}

TEST_P(Stores, TakeAnyBytesAsANameOrAnId) {
  LoggedDecision odd = logged("NULL", Request({{"user", R"(a "b", {c} \ 'd')"}, {"assistant", ""}}));
  odd.request_id = R"(", \" {}; --)";
  odd.route = "NULL";
  odd.position = 1;
  store->log(std::vector{odd, odd});
  store->log({});
  store->pin({});
  EXPECT_THAT(store->decisions({.router = "main", .request_id = odd.request_id}), ElementsAre(odd));
  EXPECT_FALSE(store->decision(std::string("NULL\0", 5)));
  EXPECT_FALSE(store->decision("\xff"));
  EXPECT_FALSE(store->pinned("\xff"));
  EXPECT_EQ(store->append("'; --", feedback("hello")).number, 1);
  EXPECT_THAT(store->routers(), ElementsAre("'; --"));
}

TEST_P(Stores, FilterAndPageDecisions) {
  std::vector rows{logged("a", {}, Verdict::kRouted, 10), logged("b", {}, Verdict::kAmbiguous, 20),
                   logged("c", {}, Verdict::kOutOfScope, 30), logged("d", {}, Verdict::kRouted, 40),
                   logged("e")};
  rows[2].request_id = "mine";
  rows[3].route = "travel";
  rows[4].router = "other";
  store->log(rows);
  EXPECT_THAT(ids({.router = {}, .since = 20, .until = 30}), ElementsAre("b", "c"));
  EXPECT_THAT(ids({.router = {}, .verdict = Verdict::kRouted}), ElementsAre("a", "d"));
  EXPECT_THAT(ids({.router = {}, .request_id = "mine"}), ElementsAre("c"));
  EXPECT_THAT(ids({.router = {}, .after = 1, .limit = 2}), ElementsAre("b", "c"));
  EXPECT_THAT(ids({.router = {}, .newest_first = true, .limit = 2}), ElementsAre("d", "c"));
  EXPECT_THAT(ids({.router = {}, .newest_first = true, .after = 3}), ElementsAre("b", "a"));

  auto traffic = store->traffic("main", 20);
  EXPECT_EQ(traffic.size(), 2);
  EXPECT_THAT(traffic["billing"], testing::FieldsAre(0, 1, 1, 0));
  EXPECT_THAT(traffic["travel"], testing::FieldsAre(1, 0, 0, 0));

  forget_decisions(*store, 20, SIZE_MAX);
  EXPECT_THAT(ids(), ElementsAre("b", "c", "d"));
  forget_decisions(*store, 0, 2);
  EXPECT_THAT(ids(), ElementsAre("d"));
}

TEST_P(Stores, QueueEachDoubtfulTextOnceUntilItIsReviewed) {
  std::vector rows{
      logged("old", "a refund"),  logged("sure", "pay", Verdict::kRouted),  logged("textless"),
      logged("new", "A  refund"), logged("unsure", "hm", Verdict::kRouted), logged("theirs", "a refund")};
  rows[4].certainty = 0.6F;
  rows[5].router = "other";
  store->log(rows);
  EXPECT_THAT(ids({.router = {}, .for_review = true}), ElementsAre("new", "unsure"));
  store->mark_reviewed("new");
  store->mark_reviewed("textless");
  EXPECT_THAT(ids({.router = {}, .for_review = true}), ElementsAre("unsure"));
  EXPECT_TRUE(store->decision("old")->reviewed);
  EXPECT_TRUE(store->decision("textless")->reviewed);
  EXPECT_FALSE(store->decision("theirs")->reviewed);
}

TEST_P(Stores, EraseATextFromEveryRecord) {
  const Request chat({{"user", "MY secret  Word"}, {"assistant", "so?"}, {"user", "yes"}});
  store->append("main", feedback("my secret word"));
  store->append("other", feedback(chat));
  store->append("main", {.change = {.kind = Kind::kRoute,
                                    .details = {"r", "my secret word"},
                                    .examples = {"my secret word", "harmless"}}});
  store->append("main", feedback("stays"));
  store->log(std::vector{logged("a", "My secret word"), logged("b", chat), logged("c", "stays")});
  ASSERT_TRUE(database || all_bytes().find("secret") != std::string::npos);

  EXPECT_THAT(store->erase("my secret word"), testing::FieldsAre(2, 3));
  EXPECT_TRUE(store->purge());
  EXPECT_EQ(all_bytes().find("secret"), std::string::npos);
  const std::vector<Entry> entries = store->entries("main");
  EXPECT_EQ(entries[0].change, StoredChange{.route = "billing"});
  EXPECT_THAT(entries[1].change.examples, ElementsAre(Request("harmless")));
  EXPECT_EQ(entries[2].change.request, Request("stays"));
  EXPECT_EQ(store->decision("b")->request, std::nullopt);
  EXPECT_EQ(store->decision("c")->request, Request("stays"));
  EXPECT_THROW(store->erase(" \n"), UsageError);
}

// SQLite now and then leaves a copy of a row that it has moved. A careless deletion stands in for that.
TEST_F(SqliteStores, EraseStaleCopiesOfATextToo) {
  store->log(std::vector{logged("a", "my secret word"), logged("b", "stays")});
  sqlite::Database(folder / "store.db-decisions", {0, std::array{"", "", "", "", ""}})
      .execute("PRAGMA secure_delete = OFF; DELETE FROM decisions WHERE id = 'a'");
  EXPECT_THAT(store->erase("my secret word"), testing::FieldsAre(0, 0));
  store->purge();
  EXPECT_EQ(all_bytes().find("secret"), std::string::npos);
  EXPECT_EQ(store->decision("b")->position, 2);
}

TEST_F(SqliteStores, OverwriteWhatExpires) {
  store->log(std::vector{logged("a", std::string(20'000, 's')), logged("b", "stays")});
  forget_decisions(*store, 0, 1);
  store.reset();
  EXPECT_EQ(all_bytes().find("ssssssss"), std::string::npos);
}

TEST_F(SqliteStores, FailOnAFullDiskAndWorkAgainAfterwards) {
  const std::string text(50'000, 'x');
  std::size_t acknowledged = 0;
  DecisionRecorder log(*store, {});
  {
    const FileSizeLimit limit(200'000);
    EXPECT_THROW(
        while (acknowledged < 10) {
          store->append("main", feedback(text));
          ++acknowledged;
        },
        StoreError);
    for (int i = 0; i < 20; ++i) log.add(logged("lost" + std::to_string(i), text));
    log.flush();
    EXPECT_EQ(store->entries("main").size(), acknowledged);
  }
  EXPECT_GT(acknowledged, 0);
  EXPECT_EQ(store->append("main", feedback(text)).number, acknowledged + 1);
  log.add(logged("kept"));
  log.flush();
  EXPECT_GT(log.dropped(), 0);
  EXPECT_EQ(ids().size() + log.dropped(), 21);
  EXPECT_EQ(ids().back(), "kept");
}

TEST_P(Stores, LogTheTextsThatTheRetentionAllows) {
  const auto texts_kept = [&](const Retention& retention) {
    forget_decisions(*store, INT64_MAX, 0);
    {
      DecisionRecorder log(*store, retention);
      log.add(logged("sure", "a", Verdict::kRouted));
      log.add(logged("doubtful", "b"));
    }
    std::vector<bool> kept;
    for (const LoggedDecision& decision : store->decisions({"main"}))
      kept.push_back(decision.request.has_value());
    return kept;
  };
  EXPECT_THAT(texts_kept({}), ElementsAre(false, true));
  EXPECT_THAT(texts_kept({.texts = KeptTexts::kAll}), ElementsAre(true, true));
  EXPECT_THAT(texts_kept({.texts = KeptTexts::kNone}), ElementsAre(false, false));
  EXPECT_THAT(texts_kept({.logs = false}), IsEmpty());
}

TEST_P(Stores, LogNoMoreThanTheRetentionAllows) {
  const auto add = [&](const Retention& retention, int count, std::size_t bytes, std::int64_t time) {
    DecisionRecorder log(*store, retention);
    for (int i = 0; i < count; ++i)
      log.add(logged(unique_id(), std::string(bytes, 'x'), Verdict::kAmbiguous, time));
  };
  const auto rows = [&] { return ids({.router = {}, .limit = SIZE_MAX}).size(); };
  add({.age = std::chrono::hours(1)}, 1500, 1, record_time() - 3'700'000);
  EXPECT_EQ(rows(), 0);
  add({.rows = 1200}, 2500, 1, record_time());
  EXPECT_EQ(rows(), 1200);
  add({.bytes = 1'000'000}, 150, 10'000, record_time());
  EXPECT_THAT(rows(), testing::AllOf(testing::Gt(60), testing::Lt(100)));
}

TEST_P(Stores, ForgetABacklogWithoutFurtherDecisions) {
  std::vector<LoggedDecision> rows;
  rows.reserve(3500);
  for (int i = 0; i < 3500; ++i) rows.push_back(logged(std::to_string(i), {}, Verdict::kRouted, i));
  store->log(rows);
  EXPECT_TRUE(store->trim_decisions(INT64_MAX, SIZE_MAX, UINT64_MAX));
  EXPECT_THAT(ids({.router = {}, .limit = 1}), ElementsAre("1000"));
  const DecisionRecorder log(*store, {});
  while (!ids().empty()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// Holds up whoever writes decisions.
struct StuckStore final : NullStore {
  void log(std::span<const LoggedDecision> decisions) override {
    released.wait();
    rows += decisions.size();
  }

  std::promise<void> release;
  std::future<void> released = release.get_future();
  std::size_t rows = 0;
};

TEST(DecisionLogs, DropWhatIsOverTheirRowsOrBytesWhileTheStoreIsStuck) {
  for (const auto& [count, bytes, least, most] :
       {std::tuple(20'100, 1, 20'000, 20'000), std::tuple(2100, 16'000, 1950, 2090)}) {
    StuckStore store;
    DecisionRecorder log(store, {});
    for (int i = 0; i < count; ++i) log.add(logged("id", std::string(bytes, 'x')));
    const int kept = count - static_cast<int>(log.dropped());
    EXPECT_THAT(kept, testing::AllOf(testing::Ge(least), testing::Le(most)));
    store.release.set_value();
    log.flush();
    EXPECT_EQ(store.rows, kept);
    log.add(logged("id", std::string(bytes, 'x')));
    EXPECT_EQ(log.dropped(), count - kept);
  }
}

TEST(DecisionLogs, GiveDistinctIds) {
  std::set<std::string> ids;
  for (int i = 0; i < 1000; ++i) ids.insert(unique_id());
  EXPECT_EQ(ids.size(), 1000);
  EXPECT_THAT(*ids.begin(), testing::MatchesRegex("[0-9a-f]{28}"));
}

}  // namespace
}  // namespace turnout::serving
