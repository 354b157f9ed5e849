#include <future>

#include "serving/store/store_fixture.h"

namespace turnout::serving {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

std::string bytes_of(Store& store, const std::string& router, const std::string& name) {
  const auto found = store.whole_blob(router, name);
  return found ? found->second : "none";
}

TEST_P(Stores, KeepBlobsOfAnySizeAndGiveThemInChunks) {
  std::string large(2 * kChunkBytes + 5, '\0');
  for (std::size_t i = 0; i < large.size(); ++i) large[i] = static_cast<char>(i % 251);
  const std::string_view view = large;
  for (const BlobKind kind : {BlobKind::kPlain, BlobKind::kRouterFile, BlobKind::kSnapshot}) {
    const auto put = store->put_blob({"", "a", kind, "note"},
                                     std::array{view.substr(0, 7), view.substr(7, 0), view.substr(7)});
    store->put_blob({"main", "empty", kind}, "");
    reopen();
    ASSERT_EQ(store->find_blob("", "a"), put);
    std::vector<std::size_t> sizes;
    EXPECT_TRUE(store->read_blob(*put, [&](std::string_view chunk) { sizes.push_back(chunk.size()); }));
    EXPECT_THAT(sizes, ElementsAre(kChunkBytes, kChunkBytes, 5));
    EXPECT_TRUE(bytes_of(*store, "", "a") == large);
    EXPECT_EQ(bytes_of(*store, "main", "empty"), "");
    EXPECT_THAT(store->routers(), IsEmpty());

    store->drop_blob("", "a");
    EXPECT_FALSE(store->read_blob(*put, [](std::string_view) {}));
    EXPECT_THAT(store->blobs(), SizeIs(1));
  }
}

TEST_P(Stores, PutABlobOnlyOverTheVersionThatWasRead) {
  for (const BlobKind kind : {BlobKind::kPlain, BlobKind::kSnapshot}) {
    const Blob blob{"main", "count", kind};
    store->drop_blob("main", "count");
    EXPECT_FALSE(store->put_blob(blob, "refused", "another"));
    EXPECT_TRUE(store->put_blob(blob, "", ""));
    EXPECT_FALSE(store->put_blob(blob, "refused", ""));
    const auto add = [&] {
      for (int added = 0; added < 10;) {
        const auto [found, bytes] = store->whole_blob("main", "count").value();
        if (store->put_blob(blob, bytes + "x", found.version)) ++added;
      }
    };
    auto other = std::async(std::launch::async, add);
    add();
    other.get();
    EXPECT_EQ(bytes_of(*store, "main", "count"), std::string(20, 'x'));
  }
  EXPECT_EQ(all_bytes().find("refused"), std::string::npos);
}

TEST_P(Stores, RenameARouterWithAllThatItHas) {
  const std::string_view bytes = "file";
  EXPECT_EQ(store->append_with_blob("old", feedback("one"), {"old", "a", BlobKind::kRouterFile}, {&bytes, 1})
                .number,
            1);
  store->put_blob({"main", "b", BlobKind::kSnapshot}, "replaced");
  store->append("taken", feedback("two"));
  LoggedDecision decision = logged("d");
  decision.router = "old";
  store->log({&decision, 1});
  EXPECT_THAT(error_of([&] { store->rename_router("old", "taken"); }), HasSubstr("already has changes"));
  store->rename_router("old", "main");
  EXPECT_THAT(store->routers(), ElementsAre("main", "taken"));
  EXPECT_EQ(store->append("main", feedback("more")).number, 2);
  EXPECT_EQ(bytes_of(*store, "main", "a"), "file");
  EXPECT_THAT(store->blobs(), SizeIs(1));
  EXPECT_THAT(ids(), ElementsAre("d"));
  EXPECT_EQ(all_bytes().find("replaced"), std::string::npos);
}

TEST_F(SqliteStores, DropBlobsWithoutAFileAndFilesWithoutABlob) {
  const Blob lost = store->put_blob({"main", "lost", BlobKind::kSnapshot}, "bytes").value();
  store->put_blob({"main", "kept", BlobKind::kSnapshot}, "bytes");
  const std::filesystem::path stray = folder / ("store.db-blob-" + unique_id());
  const std::filesystem::path theirs = folder.write("store.db-blob-notes", "");
  std::filesystem::rename(folder / ("store.db-blob-" + lost.version), stray);
  EXPECT_THAT(error_of([&] { store->whole_blob("main", "lost"); }), HasSubstr("lacks a part"));
  reopen();
  EXPECT_EQ(bytes_of(*store, "main", "lost"), "none");
  EXPECT_EQ(bytes_of(*store, "main", "kept"), "bytes");
  EXPECT_FALSE(exists(stray));
  EXPECT_TRUE(exists(theirs));
}

}  // namespace
}  // namespace turnout::serving
