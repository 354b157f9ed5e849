// What a store leaves in PostgreSQL's tables and files.
#include <future>

#include "serving/store/migration.h"
#include "serving/store/store_fixture.h"
#include "support/wait_until.h"

namespace turnout::serving {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;

class PostgresFiles : public AnyStore {
 protected:
  void SetUp() override { database.emplace(); }

  std::int64_t number(const std::string& sql) const {
    return postgres::Connection(database->url).query(sql).rows.at(0).integer(0);
  }

  // Among the files of this database's tables, the planner's statistics included.
  std::int64_t files_with(const std::string& text) const {
    database->execute("CHECKPOINT");
    return number(
        R"(SELECT count(*) FROM (SELECT 'base/' || oid AS folder FROM pg_database WHERE datname = current_database()) AS d,
             pg_ls_dir(folder) AS file
           WHERE position(')" +
        text + "'::bytea IN pg_read_binary_file(folder || '/' || file, 0, 100000000, true)) > 0");
  }
};

TEST_F(PostgresFiles, SchemaVersionTwoOpensWhole) {
  database->execute(read_file(fixture("stores/postgres-v2.sql")));
  reopen();
  EXPECT_THAT(
      SharedStore::of(*store)->erasures(),
      ElementsAre(testing::FieldsAre(Erasure("Émile Roe").record(), 5, StoredErasure::Stage::kPurged)));
  expect_every_record(*store);
}

TEST_F(PostgresFiles, SchemaVersionThreeOpensWhole) {
  database->execute(read_file(fixture("stores/postgres-v3.sql")));
  reopen();
  expect_every_record(*store);
  EXPECT_EQ(store->decisions({"certain"}), decisions_with_certainty());
}

TEST_F(PostgresFiles, SchemaVersionFourOpensWhole) {
  database->execute(read_file(fixture("stores/postgres-v4.sql")));
  reopen();
  expect_every_record(*store);
  expect_the_sample(*store);
  expect_spend_and_outcomes(*store);
}

TEST_F(PostgresFiles, TakeTheSampleAndSpendFromSqlite) {
  std::filesystem::copy(fixture("stores/v5"), folder.path());
  migrate_store(file, database->url);
  reopen();
  expect_the_sample(*store);
  expect_spend_and_outcomes(*store);
}

TEST_F(PostgresFiles, TakeCertaintiesFromSqlite) {
  std::filesystem::copy(fixture("stores/v4"), folder.path());
  migrate_store(file, database->url);
  reopen();
  expect_every_record(*store);
  EXPECT_EQ(store->decisions({"certain"}), decisions_with_certainty());
}

TEST_F(PostgresFiles, TakeEveryKindOfRecordFromSqlite) {
  std::filesystem::copy(fixture("stores/v3"), folder.path());
  migrate_store(file, database->url);
  reopen();
  expect_every_record(*store);
  EXPECT_EQ(store->entries("spared").size(), 1);
}

TEST_F(PostgresFiles, HoldARouterInChunksAlsoOneOfAnEarlierSchema) {
  database->execute(read_file(fixture("stores/postgres-v1.sql")) +
                    "UPDATE turnout.files SET bytes = repeat('abc', 1000000)::bytea");
  const auto shared = database->open();
  const std::string bytes = stored_router(*shared, "other", "k1").value();
  ASSERT_EQ(bytes.size(), 3'000'000);
  EXPECT_EQ(bytes.substr(kChunkBytes - 1, 3), "abc");
  EXPECT_EQ(number("SELECT max(length(bytes)) FROM turnout.chunks"), kChunkBytes);

  const SharedStore::Commit commit{.file = StoredRouter{.key = "k2", .pieces = {"start", bytes}}};
  EXPECT_FALSE(shared->commit("other", {}, commit));
  EXPECT_TRUE(shared->commit("other", shared->tail("other", {}).head, commit));
  EXPECT_TRUE(stored_router(*shared, "other", "k2").value() == "start" + bytes);
  EXPECT_EQ(number("SELECT count(*) FROM turnout.chunks"), 3);
}

TEST_F(PostgresFiles, LoseAnErasedTextOnceTheyArePurged) {
  const auto shared = database->open();
  for (int i = 0; i < 3; ++i) shared->append("main", feedback("to Jane Roe"));
  shared->log(std::vector{logged("a", "for Jane Roe"), logged("b", "for Jane Roe")});
  shared->put_blob({"main", "snapshot", BlobKind::kSnapshot}, "Jane Roe");
  database->execute("ANALYZE");
  const auto lock = shared->lock("erasing", {.wait = {}, .lease = std::chrono::seconds(600)});
  shared->erase("jane");
  EXPECT_EQ(files_with("Jane Roe"), 3);
  wait_until([&] { return shared->purge(); });
  EXPECT_EQ(files_with("Jane Roe"), 0);
}

TEST_F(PostgresFiles, AreNotPurgedWhileABackupReadsThemAndPinsGoOn) {
  reopen();
  store->pin(std::array{the_pin()});
  store->erase("jane");
  postgres::Connection backup(database->url);
  backup.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; SELECT FROM turnout.decisions");
  auto purged = std::async(std::launch::async, [&] { return store->purge(); });
  EXPECT_EQ(store->pinned("00ff"), the_pin());
  EXPECT_FALSE(purged.get());
}

TEST_F(PostgresFiles, SayThatTheirDiskIsFullAndStillTakeASwitch) {
  reopen();
  const std::string room = "SELECT pg_relation_size('turnout.spare_changes')";
  const std::int64_t set_aside = number(room);
  database->execute(R"(
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
    CREATE TRIGGER full_disk BEFORE INSERT ON turnout.changes EXECUTE FUNCTION refuse())");
  EXPECT_THROW(store->append("main", feedback("refused")), StoreFull);
  const Entry off{0, 7, "admin", false, {.kind = StoredChange::Kind::kSwitchOff, .route = "billing"}};
  for (int i = 1; i <= 500; ++i) ASSERT_EQ(store->append("main", off).number, i);
  EXPECT_EQ(number(room), set_aside);
  EXPECT_FALSE(store->is_writable());
  EXPECT_EQ(database->open()->entries("main").size(), 500);

  database->execute("DROP TRIGGER full_disk ON turnout.changes");
  EXPECT_EQ(store->append("main", feedback("taken")).number, 501);
  wait_until([&] {
    store->pin(std::array{the_pin()});
    return store->is_writable();
  });
  EXPECT_THAT(lines, ElementsAre(HasSubstr("make room"), HasSubstr("has room again")));
  const std::vector<Entry> entries = store->entries("main");
  reopen();
  EXPECT_EQ(store->entries("main"), entries);
  EXPECT_EQ(number("SELECT count(*) FROM turnout.spare_changes"), 0);
}

}  // namespace
}  // namespace turnout::serving
