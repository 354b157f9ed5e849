// Erasing where a replica is behind, a router is served elsewhere, or the database gets in the way.
#include "serving/live/eraser.h"

#include <fmt/core.h>

#include "serving/live/replica_fixture.h"

namespace turnout::serving {
namespace {

using namespace test;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kInFile = "q q 7 7 q q";
constexpr const char* kLearned = "z z 8 8 z z";

// A replica as a server has it.
struct Served {
  explicit Served(Replica given) : replica(std::move(given)) {
    routers.push_back(std::move(replica.live));
    eraser.emplace(*replica.store, routers, LiveRouter::Log());
  }

  LiveRouter& live() const { return *routers[0]; }
  bool shows(const std::string& text) const {
    return all_of(live()).find(text) != std::string::npos ||
           std::ranges::any_of(live().history(0, SIZE_MAX, {}), [&](const EntryState& state) {
             return state.entry.change.request == Request(text);
           });
  }

  Replica replica;
  std::vector<std::unique_ptr<LiveRouter>> routers;
  std::optional<Eraser> eraser;
};

class ErasingReplicas : public Replicas {
 protected:
  static Router with_secret(const std::string& model = "mpnet") {
    return train(usual_and({{kInFile, "digits"}}), {.model = fixture("models/" + model)});
  }
  Replica start_with_examples() {
    Replica replica = start(with_secret());
    replica.add_example(kLearned, "letters");
    return replica;
  }

  bool has_rows(const std::string& sql, const std::vector<postgres::Value>& values = {}) const {
    return !postgres::Connection(database->url).query(sql, values).rows.empty();
  }
  bool stores(const std::string& text) const {
    return has_rows(R"(SELECT FROM turnout.changes WHERE strpos(change, $1) > 0
                       UNION ALL SELECT FROM turnout.decisions WHERE strpos(request, $1) > 0
                       UNION ALL SELECT FROM turnout.chunks WHERE position($1::bytea IN bytes) > 0)",
                    {text});
  }
  void await_purged(std::int64_t count) const {
    wait_until([&] {
      return has_rows("SELECT FROM turnout.erasures WHERE stage = 3 HAVING count(*) = $1", {count});
    });
  }
};

TEST_F(ErasingReplicas, ReachTheFileOfARouterThatOnlyOthersServe) {
  const Replica theirs = start(with_secret(), {.bundle = true});
  const auto store = database->open();
  const std::vector<std::unique_ptr<LiveRouter>> none;
  Eraser eraser(*store, none, {});
  const std::string file = store->head("main").file;
  eraser.erase("in no file");
  EXPECT_EQ(store->head("main").file, file);

  store->put_blob({"main", "old snapshot", BlobKind::kSnapshot}, kInFile);
  EXPECT_EQ(eraser.count(kInFile).in_files, 1);
  EXPECT_EQ(eraser.erase(kInFile).in_files, 1);
  EXPECT_FALSE(stores(kInFile));
  wait_until([&] { return !store->head("main").file.empty(); });
  EXPECT_FALSE(stores(kInFile));
  EXPECT_EQ(theirs.version(), with_secret().info().version + ".2");
  EXPECT_THAT(all_of(*theirs.live), Not(HasSubstr(kInFile)));
  expect_alike(theirs, start(with_secret(), {.bundle = true}));
}

TEST_F(ErasingReplicas, ReachAFileThatNobodyServesAndLetNoStaleOneTakeItsPlace) {
  start();
  start(with_secret());
  const auto store = database->open();
  store->put_blob({"migrated", "accepted file", BlobKind::kRouterFile},
                  stored_router(*store, "main", store->head("main").file).value());
  const std::vector<std::unique_ptr<LiveRouter>> none;
  EXPECT_EQ(Eraser(*store, none, {}).erase(kInFile).in_files, 2);
  EXPECT_FALSE(stores(kInFile));

  const Replica stale = start();
  EXPECT_THAT(error_of([&] { stale.add_example(kDigits, "letters"); }),
              testing::HasSubstr("an erasure has taken"));
  EXPECT_TRUE(stale.is_stuck());
  const Replica current = start(with_secret());
  EXPECT_EQ(current.version(), with_secret().info().version + ".1");
  EXPECT_FALSE(stores(kInFile));
  expect_alike(current, stale);
}

TEST_F(ErasingReplicas, LeaveTheMemoryOfOneThatCannotLoadTheNewFile) {
  options.loading.model = fixture("models/mpnet");
  Served old(start_with_examples());
  options.loading.model = fixture("models/bert");
  Served deployed(start(with_secret("bert")));
  wait_until([&] { return old.live().is_stuck(); });
  ASSERT_TRUE(old.shows(kLearned) && old.shows(kInFile));

  deployed.live().submit({.kind = Kind::kSwitchOff, .route = "marks"}, admin);
  deployed.eraser->erase(kLearned);
  wait_until([&] { return !old.shows(kLearned); });
  EXPECT_EQ(old.eraser->erase(kInFile).in_files, 1);
  EXPECT_FALSE(old.shows(kInFile));
  EXPECT_THAT(old.live().snapshot()->switched_off, testing::ElementsAre("marks"));
  wait_until([&] { return !old.replica.store->head("main").file.empty(); });
  EXPECT_FALSE(stores(kInFile) || stores(kLearned) || deployed.shows(kInFile));
  EXPECT_EQ(old.replica.store->head("main").file_note, with_secret("bert").info().version);
}

TEST_F(ErasingReplicas, LeaveTheMemoryOfOneThatCannotReadItsLog) {
  Served one(start_with_examples());
  database->execute("ALTER TABLE turnout.routers RENAME TO away");
  wait_until([&] { return one.live().is_stuck(); });
  one.replica.store->begin_erasure(Erasure(kLearned).record());
  wait_until([&] { return !one.shows(kLearned); });

  database->execute("ALTER TABLE turnout.away RENAME TO routers");
  await_purged(1);
  EXPECT_FALSE(stores(kLearned));
  wait_until([&] { return all_of(one.live()) == all_of(*start(with_secret()).live); });
}

TEST_F(ErasingReplicas, AreMadeAgainAfterARestore) {
  Served one(start_with_examples());
  one.live().submit({.request = "k k 9 9", .route = "letters", .decision = "d1"}, admin);
  one.replica.store->log(std::vector<LoggedDecision>{{.id = "d2", .router = "main", .request = kLearned}});
  std::string back_up = "CREATE SCHEMA backup;";
  std::string restore;
  for (const std::string table :
       {"routers", "changes", "files", "chunks", "blobs", "decisions", "log_end", "erasures"}) {
    back_up += fmt::format("CREATE TABLE backup.{0} AS TABLE turnout.{0};", table);
    restore += fmt::format("DELETE FROM turnout.{0}; INSERT INTO turnout.{0} TABLE backup.{0};", table);
  }
  database->execute(back_up);
  for (const Erasure& erasure : {Erasure(kLearned), Erasure(kInFile), Erasure::of_decision({"d1"})})
    one.eraser->erase(erasure);
  await_purged(3);

  database->execute(restore);
  await_purged(3);
  for (const char* text : {kLearned, kInFile, "k k 9 9"})
    EXPECT_FALSE(stores(text) || one.shows(text)) << text;
}

TEST_F(ErasingReplicas, PurgeOnceABackupHasEnded) {
  Served one(start_with_examples());
  postgres::Connection backup(database->url);
  backup.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; SELECT FROM turnout.decisions");
  EXPECT_THAT(one.eraser->erase(kLearned).stored, FieldsAre(0, 1));
  EXPECT_FALSE(one.replica.store->purge());
  backup.execute("COMMIT");
  await_purged(1);
}

}  // namespace
}  // namespace turnout::serving
