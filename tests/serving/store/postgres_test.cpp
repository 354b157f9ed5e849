// What a store in PostgreSQL does beyond the tests of every store.
#include <algorithm>
#include <future>

#include "base/file.h"
#include "serving/store/decision_recorder.h"
#include "serving/store/migration.h"
#include "serving/store/sample_records.h"
#include "serving/store/test_database.h"
#include "support/wait_until.h"

namespace turnout::serving {
namespace {

namespace fs = std::filesystem;
using namespace test;
using Head = SharedStore::Head;
using std::chrono::seconds;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

TEST(PostgresUrls, AreNeverQuoted) {
  for (const char* url :
       {"postgresql://me:hidden%zz@127.0.0.1:1/db", "postgresql://me:hidden/x@127.0.0.1:1/db",
        "postgresql://me:x@hidden@127.0.0.1:1/db", "postgresql://127.0.0.1:1?password=hidden@x",
        "postgresql://127.0.0.1:1/db?password=x&hidden", "postgresql://127.0.0.1:hidden"}) {
    EXPECT_THAT(error_of([&] { open_store(url, {}); }),
                AllOf(HasSubstr("cannot be read"), Not(HasSubstr("hidden"))))
        << url;
  }
  const TempDir no_socket;
  EXPECT_THAT(
      error_of([&] { open_store("postgresql://me:hidden@/db?host=" + no_socket.path().string(), {}); }),
      AllOf(HasSubstr("check that it is running"), Not(HasSubstr("hidden"))));
}

TEST(PostgresUrls, ThatAreMistypedAreNotTakenForFiles) {
  for (const char* url :
       {"postgresql:/me:hidden@127.0.0.1/db", "postgresql//me:hidden@127.0.0.1/db", "me:hidden@127.0.0.1/db",
        "me:hidden/x@127.0.0.1", "postgres:hidden", "postgres//hidden"}) {
    EXPECT_THAT(error_of([&] { shown_store(url); }),
                AllOf(HasSubstr("neither a file"), Not(HasSubstr("hidden"))))
        << url;
  }
  const TempDir folder;
  fs::create_directory(folder / "c:d@e");
  for (const fs::path& file :
       std::vector<fs::path>{"postgres", "postgres.sqlite", "postgres/store", "me@home:1",
                             folder.write("a:b@c", ""), folder / "c:d@e/new"})
    EXPECT_EQ(shown_store(file), file.string());
}

TEST(PostgresUrls, WithAnUnknownParameterAreToldSo) {
  const TempDir no_socket;
  EXPECT_THAT(
      error_of([&] { open_store("postgresql:///db?hidden=1&host=" + no_socket.path().string(), {}); }),
      AllOf(HasSubstr("a parameter that libpq does not know"), Not(HasSubstr("hidden"))));
}

class Postgres : public testing::Test {
 protected:
  void SetUp() override { database = std::make_unique<TestDatabase>(); }

  static void expect_first_records(Store& store) {
    EXPECT_EQ(store.entries("main"), every_entry());
    EXPECT_EQ(store.decisions({"main"}), every_decision());
    EXPECT_EQ(store.pinned("00ff"), the_pin());
    EXPECT_EQ(store.append("main", feedback("more")).number, 15);
    store.log(std::vector{logged("next")});
    EXPECT_THAT(store.decisions({.router = "main", .after = 3}), SizeIs(1));
    EXPECT_EQ(store.erase("A refund").decisions, 1);
  }

  std::unique_ptr<TestDatabase> database;
};

TEST_F(Postgres, SchemaVersionOneOpensWhole) {
  database->execute(read_file(fixture("stores/postgres-v1.sql")));
  const auto store = database->open();
  expect_first_records(*store);
  EXPECT_EQ(stored_router(*store, "other", "k1"), std::string("\0\xff", 2));
  EXPECT_EQ(store->read_router("other", "k1", [](std::string_view) {}), "first");
  EXPECT_TRUE(store->has_had_file("other", "first"));
}

TEST_F(Postgres, RefusesALaterSchemaAndAnotherEncoding) {
  database->open();
  database->execute("UPDATE turnout.version SET number = 99");
  EXPECT_THAT(error_of([&] { database->open(); }),
              HasSubstr("has schema version 99, and this release reads up to 4"));
  const TestDatabase latin("TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'");
  EXPECT_THAT(error_of([&] { latin.open(); }), HasSubstr("encoding is LATIN1"));
}

TEST_F(Postgres, SaysWhichRightIsMissing) {
  EXPECT_THAT(error_of([&] { open_store(database->url + "&options=-c%20role%3Dpg_monitor", {}); }),
              HasSubstr("GRANT CREATE ON DATABASE"));
}

TEST_F(Postgres, AnErasureCountsWhatItsLostTryFound) {
  const auto store = database->open();
  store->append("main", feedback("secret"));
  postgres::Connection observer(database->url);
  const auto await_waiting = [&](const std::string& selected, const std::string& event) {
    const std::string sql = "SELECT " + selected +
                            " FROM pg_stat_activity WHERE datname = current_database() AND wait_event = $1";
    wait_until([&] { return !observer.query(sql, {event}).rows.empty(); });
  };
  const auto erase = [&] { return store->erase("secret").entries; };
  postgres::Connection obstacle(database->url);
  obstacle.execute("BEGIN; SELECT FROM turnout.routers FOR UPDATE");
  auto cut = std::async(std::launch::async, erase);
  await_waiting("pid", "transactionid");
  // This one comes between the other's two tries, which is as if the first had been committed.
  auto between = std::async(std::launch::async, erase);
  await_waiting("pid", "advisory");
  await_waiting("pg_terminate_backend(pid, 10000)", "transactionid");
  obstacle.execute("COMMIT");
  EXPECT_EQ(between.get(), 1);
  EXPECT_EQ(cut.get(), 1);
}

TEST_F(Postgres, ReplicasStartTogetherAndAReaderNeverSeesAGap) {
  constexpr std::int64_t kWriters = 4;
  constexpr std::int64_t kEach = 25;
  std::vector<std::future<void>> writers(kWriters);
  for (std::future<void>& writer : writers) {
    writer = std::async(std::launch::async, [&] {
      const auto store = database->open();
      for (int i = 0; i < kEach; ++i) store->append("main", feedback("the same"));
    });
  }
  const auto reader = database->open();
  std::int64_t seen = 0;
  const auto has_ended = [](const std::future<void>& writer) {
    return writer.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  Head head;
  for (bool is_last = false; !is_last;) {
    is_last = std::ranges::all_of(writers, has_ended);
    const SharedStore::Tail tail = reader->tail("main", head);
    for (const Entry& entry : tail.entries) ASSERT_EQ(entry.number, ++seen);
    head = tail.head;
  }
  for (std::future<void>& writer : writers) writer.get();
  EXPECT_EQ(seen, kWriters * kEach);
  EXPECT_THAT(reader->entries("main"), SizeIs(kWriters * kEach));
}

TEST_F(Postgres, CommitsOnlyAtTheTrueEndAndOnlyOnce) {
  const auto store = database->open();
  const SharedStore::Commit first{feedback("one"), StoredRouter{"k1", "a", {"file"}},
                                  StoredRouter{"k2", "", {"fit"}}};
  const Head head = store->commit("main", {}, first).value_or(Head());
  EXPECT_EQ(store->tail("main", {}).head, head);
  EXPECT_EQ(store->commit("main", {}, {feedback("late"), StoredRouter{"k3", "b", {"other"}}}), std::nullopt);
  EXPECT_FALSE(stored_router(*store, "main", "k3"));

  const Head next =
      store->commit("main", head, {.file = StoredRouter{"k4", "c", {"new"}}, .fit = StoredRouter()})
          .value_or(Head());
  EXPECT_EQ(store->commit("main", head, {feedback("of the old file")}), std::nullopt);
  EXPECT_FALSE(stored_router(*store, "main", "k1") || stored_router(*store, "main", "k2"));
  EXPECT_TRUE(store->has_had_file("main", "a") && store->has_had_file("main", "c"));
  EXPECT_FALSE(store->has_had_file("main", "b"));
  EXPECT_TRUE(store->commit("main", next, {feedback("two")}));

  // As when the answer to it was lost.
  EXPECT_EQ(store->commit("main", {}, first), head);
  EXPECT_THAT(store->entries("main"), SizeIs(2));
  EXPECT_TRUE(stored_router(*store, "main", "k4"));
}

TEST_F(Postgres, GivesTheWholeLogAgainOnceItsPastHasChanged) {
  const auto store = database->open();
  store->append("main", feedback("secret"));
  store->commit("main", store->tail("main", {}).head,
                {.entry = feedback("two"), .fit = StoredRouter{"k", "", {"secret"}}});
  Head known = store->tail("main", {}).head;
  store->erase("in no entry");
  EXPECT_THAT(store->tail("main", known).entries, IsEmpty());
  store->erase("secret");
  EXPECT_THAT(store->tail("main", known).entries, SizeIs(2));
  EXPECT_EQ(store->commit("main", known, {feedback("stale")}), std::nullopt);
  EXPECT_FALSE(stored_router(*store, "main", "k"));

  // A failover loses the last entry, and another takes its number.
  known = store->tail("main", {}).head;
  database->execute(
      "DELETE FROM turnout.changes WHERE number = 2; UPDATE turnout.routers SET last = 1, ticket = (SELECT "
      "ticket FROM turnout.changes)");
  store->append("main", feedback("another two"));
  EXPECT_THAT(store->tail("main", known).entries, SizeIs(2));
  EXPECT_EQ(store->commit("main", known, {feedback("stale")}), std::nullopt);
}

TEST_F(Postgres, ErasesFromDecisionsThatAnotherReplicaHasYetToWrite) {
  const auto store = database->open();
  std::vector waiting{logged("a", Request({{"user", "hello"}, {"user", "Secret"}})), logged("b", "stays"),
                      logged("c", "secret", Verdict::kAmbiguous, record_time() + 600'000)};
  database->open()->erase("secret");
  store->log(waiting);
  waiting[0].request.reset();
  for (std::size_t i = 0; i < waiting.size(); ++i) waiting[i].position = static_cast<std::int64_t>(i + 1);
  EXPECT_EQ(store->decisions({"main"}), waiting);
}

TEST_F(Postgres, ALockHoldsUntilItIsReleasedOrItsLeaseEnds) {
  const auto one = database->open();
  const auto other = database->open();
  const SharedStore::LockTerms at_once{.wait = {}, .lease = seconds(600)};
  const SharedStore::LockTerms together{.wait = {}, .lease = seconds(600), .is_exclusive = false};
  std::shared_ptr<void> held = one->lock("a", at_once);
  EXPECT_FALSE(other->lock("a", together));
  EXPECT_TRUE(other->lock("b", at_once));
  held.reset();
  held = one->lock("a", together);
  EXPECT_TRUE(other->lock("a", together));
  EXPECT_FALSE(other->lock("a", at_once));
  held = one->lock("c", {.wait = {}, .lease = seconds(1)});
  EXPECT_TRUE(other->lock("c", {.wait = seconds(60), .lease = seconds(1)}));
}

TEST_F(Postgres, RingsWhoeverFollowsARouter) {
  const auto store = database->open();
  const auto notifier = std::make_shared<Notifier>();
  store->subscribe("main", notifier);
  database->open()->append("main", feedback("hello"));
  notifier->wait({}, std::chrono::hours(1));  // longer than a test may take
}

TEST_F(Postgres, GoesOnAfterItsConnectionsAreCut) {
  const auto store = database->open();
  store->append("main", feedback("one"));
  database->cut_connections();
  EXPECT_EQ(store->append("main", feedback("two")).number, 2);
}

TEST_F(Postgres, FailsWhileItIsDownAndThenWritesTheDecisionsThatWaited) {
  std::vector<std::string> lines;
  {
    const auto store = database->open([&](const std::string& line) { lines.push_back(line); });
    DecisionRecorder recorder(*store, {});
    database->go_down();
    recorder.add(logged("waits"));
    recorder.flush();
    wait_until([&] { return !store->is_reachable(); });
    EXPECT_THROW(store->append("main", feedback("refused")), StoreUnreachable);
    database->come_back();
    wait_until([&] { return store->is_reachable() && store->decision("waits"); });
    EXPECT_EQ(recorder.dropped(), 0);
    EXPECT_EQ(store->append("main", feedback("taken")).number, 1);
  }
  EXPECT_THAT(lines, ElementsAre(HasSubstr("changes are refused"), HasSubstr("answers again")));
}

TEST_F(Postgres, TakesASqliteStoreWholeAndLeavesItAsItWas) {
  const auto contents = [](const TempDir& folder) {
    std::map<fs::path, std::string> files;
    for (const auto& file : fs::directory_iterator(folder.path()))
      files[file.path()] = read_file(file.path());
    return files;
  };
  const TempDir folder;
  fs::copy(fixture("stores/v2"), folder.path());
  EXPECT_THAT(migrate_store(folder / "store.db", database->url), testing::FieldsAre(1, 14, 3, 1));
  EXPECT_THAT(error_of([&] { migrate_store(folder / "store.db", database->url); }),
              HasSubstr("already has a store"));
  expect_first_records(*database->open());

  const TempDir old;
  const TestDatabase other;
  fs::copy(fixture("stores/v1"), old.path());
  const auto before = contents(old);
  EXPECT_THAT(migrate_store(old / "store.db", other.url), testing::FieldsAre(1, 14, 3, 0));
  EXPECT_EQ(contents(old), before);
}

TEST_F(Postgres, TakesNoSqliteStoreThatIsMissingOrInUse) {
  const TempDir folder;
  EXPECT_THAT(error_of([&] { migrate_store(folder / "store", database->url); }), HasSubstr("no such store"));
  EXPECT_THAT(error_of([&] { migrate_store(database->url, folder / "store"); }),
              HasSubstr("SQLite file first"));
  const auto source = open_sqlite_store(folder / "store");
  source->append("main", feedback("hello"));
  EXPECT_THAT(error_of([&] { migrate_store(folder / "store", database->url); }),
              HasSubstr("in use by another process"));
  EXPECT_THAT(database->open()->routers(), IsEmpty());
}

}  // namespace
}  // namespace turnout::serving
