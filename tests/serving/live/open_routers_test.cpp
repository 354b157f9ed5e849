#include "serving/live/open_routers.h"
#include "base/file.h"
#include "serving/live/eraser.h"
#include "serving/live/live_support.h"

namespace turnout::serving {
namespace {

using namespace test;
using testing::HasSubstr;
using testing::Not;

TEST(Erasures, HoldForARouterThatJoinsTheStoreLater) {
  const std::string secret = "q q 7 7 q q";
  const TempDir files;
  const TempDir stored;
  train(usual_and({{secret, "digits"}})).save(files / "router");
  const LiveOptions first{.name = "first", .file = files / "router", .watch_every = {}};
  const LiveOptions second{.name = "second", .file = files / "router", .watch_every = {}};
  const auto store = open_sqlite_store(stored / "store");
  {
    const auto routers = open_routers({first}, {}, *store, {1}, {});
    EXPECT_EQ(Eraser(*store, routers, {}).erase(secret).in_files, 1);
  }
  for (int start = 0; start < 2; ++start) {
    const auto routers = open_routers({first, second}, {}, *store, {1}, {});
    EXPECT_THAT(all_of(*routers[1]), Not(HasSubstr(secret)));
    EXPECT_EQ(store->entries("second").size(), 1);
  }
  for (const auto& file : std::filesystem::directory_iterator(stored.path()))
    EXPECT_EQ(read_file(file.path()).find(secret), std::string::npos) << file;
  // It had no changes of its own to lose.
  EXPECT_NO_THROW(open_routers({first}, {}, *store, {1}, {}));
}

}  // namespace
}  // namespace turnout::serving
