// A SQLite store's files: their names, their lock, and a disk that is full.
#include "serving/store/migration.h"
#include "serving/store/store_fixture.h"
#include "support/wait_until.h"

namespace turnout::serving {
namespace {

namespace fs = std::filesystem;
using Kind = StoredChange::Kind;
using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

std::map<fs::path, std::string> contents(const TempDir& folder) {
  std::map<fs::path, std::string> files;
  for (const auto& entry : fs::directory_iterator(folder.path()))
    files[entry.path()] = read_file(entry.path());
  return files;
}

TEST_F(SqliteStores, AreOneStoreUnderEveryName) {
  store->log(std::vector{logged("a")});
  const TempDir other;
  fs::create_symlink(file, other / "link");
  fs::create_symlink("link", other / "link to link");
  fs::create_directory_symlink(folder.path(), other / "folder");
  for (const char* name : {"link", "link to link", "folder/store.db"})
    EXPECT_THAT(error_of([&] { open_sqlite_store(other / name); }), HasSubstr("in use")) << name;
  fs::create_hard_link(file, other / "hard");
  EXPECT_THAT(error_of([&] { open_sqlite_store(other / "hard"); }), HasSubstr("is a hard link"));
  other.write("hard-lock", "");
  EXPECT_THAT(error_of([&] { open_sqlite_store(other / "hard"); }), HasSubstr("in use"));
  store.reset();
  EXPECT_TRUE(open_sqlite_store(other / "link to link")->decision("a"));
  EXPECT_NO_THROW(reopen());
}

TEST(OldStores, KeepTheDecisionsThatLieBesideALink) {
  const TempDir folder;
  fs::copy(fixture("stores/v2/store.db"), folder / "real");
  fs::copy(fixture("stores/v2/store.db-decisions"), folder / "link-decisions");
  fs::create_symlink("real", folder / "link");
  const auto store = open_sqlite_store(folder / "link");
  EXPECT_EQ(store->decisions({"main"}), every_decision());
  EXPECT_EQ(store->pinned("00ff"), the_pin());
}

TEST_F(SqliteStores, AreMovedWholeUnlessTheyAreInUseOrTheNameIsTaken) {
  add_every_record(*store);
  EXPECT_THAT(error_of([&] { move_sqlite_store(file, folder / "new"); }), HasSubstr("in use"));
  store.reset();
  EXPECT_THAT(error_of([&] { move_sqlite_store(file, folder.write("taken", "")); }),
              HasSubstr("already exists"));
  move_sqlite_store(file, folder / "new");
  for (const auto& [path, bytes] : contents(folder))
    EXPECT_FALSE(path.filename().string().starts_with("store"));
  expect_every_record(*open_sqlite_store(folder / "new"));
}

TEST_F(SqliteStores, SayThatTheDiskIsFullAndStillTakeASwitch) {
  store->append("main", feedback(std::string(100'000, 'x')));
  const Entry off{2, 7, "admin", false, {.kind = Kind::kSwitchOff, .route = "billing"}};
  {
    const FileSizeLimit limit(2000);
    EXPECT_THROW(store->append("main", feedback("refused")), StoreFull);
    EXPECT_FALSE(store->is_writable());
    EXPECT_THROW(store->put_blob({"main", "a", BlobKind::kSnapshot}, std::string(3000, 'x')), StoreFull);
    EXPECT_EQ(store->append("main", off), off);
    EXPECT_EQ(store->append("other", {.change = {.kind = Kind::kFreeze}}).number, 1);

    reopen();
    EXPECT_FALSE(store->is_writable());
    EXPECT_THAT(store->entries("main", 1), ElementsAre(off));
    EXPECT_THAT(store->routers(), ElementsAre("main", "other"));
    EXPECT_EQ(store->append("main", {.change = {.kind = Kind::kUndo, .entries = {2}}}).number, 3);
  }
  wait_until([&] { return store->is_writable(); });
  store.reset();
  EXPECT_THAT(lines,
              ElementsAre(HasSubstr("make room"), HasSubstr("make room"), HasSubstr("has room again")));
  fs::remove(folder / "store.db-spare");
  reopen();
  EXPECT_EQ(store->entries("main").at(1), off);
  EXPECT_EQ(store->append("main", feedback("taken")).number, 4);
}

// The copy is as a crash leaves the files, with their write-ahead logs.
TEST_F(SqliteStores, AreReadForAMigrationWithoutWritingAnything) {
  add_every_record(*store);
  const TempDir crashed;
  fs::copy(folder.path(), crashed.path());
  store.reset();
  for (const TempDir* source : {&crashed, &std::as_const(folder)}) {
    const auto before = contents(*source);
    std::size_t records = 0;
    const auto count = [&](const auto& some) { records += some.size(); };
    {
      const FileSizeLimit no_writing(0);
      read_sqlite_store(*source / "store.db",
                        {[&](const std::string&, std::span<const Entry> entries) { count(entries); }, count,
                         count, [&](const Blob&, const auto&) { ++records; }, count});
    }
    EXPECT_EQ(records, 14 + 5 + 11 + 1 + 2 + 1);
    EXPECT_TRUE(contents(*source) == before);
  }
}

TEST(OldStores, SchemaVersionThreeOpensWhole) {
  const TempDir folder;
  fs::copy(fixture("stores/v3"), folder.path());
  const auto store = open_sqlite_store(folder / "store.db");
  expect_every_record(*store);
  EXPECT_THAT(store->entries("spared"), SizeIs(1));
}

TEST(OldStores, SchemaVersionFourOpensWhole) {
  const TempDir folder;
  fs::copy(fixture("stores/v4"), folder.path());
  const auto store = open_sqlite_store(folder / "store.db");
  expect_every_record(*store);
  EXPECT_EQ(store->decisions({"certain"}), decisions_with_certainty());
}

TEST(OldStores, SchemaVersionFiveOpensWhole) {
  const TempDir folder;
  fs::copy(fixture("stores/v5"), folder.path());
  const auto store = open_sqlite_store(folder / "store.db");
  expect_every_record(*store);
  expect_the_sample(*store);
  expect_spend_and_outcomes(*store);
}

TEST_P(Stores, ListTheLatestOfTheSample) {
  store->log(sampled_decisions());
  using Rows = std::vector<SampledDecision>;
  EXPECT_EQ(store->sample("sampled", 9), (Rows{{"d9", "f.3", false, true}, {"d8", "f.0", true, false}}));
  store->mark_skipped("d9", false);
  EXPECT_EQ(store->sample("sampled", 1), (Rows{{"d9", "f.3", false, false}}));
  EXPECT_EQ(store->sample("main", 9), Rows());
  EXPECT_FALSE(store->traffic("sampled", 0).contains("a tool"));
}

// With TURNOUT_SAVE_STORE, this is how the fixture of a new schema is made.
TEST_P(Stores, KeepEveryKindOfRecord) {
  add_every_record(*store);
  reopen();
  expect_every_record(*store);
  EXPECT_EQ(store->decisions({"certain"}), decisions_with_certainty());
  EXPECT_THAT(store->traffic("certain", 0)["travel"], testing::FieldsAre(1, 0, 1, 1));
  expect_the_sample(*store);
  expect_spend_and_outcomes(*store);
  const char* const copy = std::getenv("TURNOUT_SAVE_STORE");
  if (copy == nullptr || database) return;
  {
    const FileSizeLimit limit(2000);
    store->append("spared", {.change = {.kind = Kind::kFreeze}});
    store.reset();
  }
  fs::copy(folder.path(), copy);
}

}  // namespace
}  // namespace turnout::serving
