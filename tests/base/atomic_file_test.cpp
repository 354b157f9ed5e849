#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "base/file.h"
#include "support/support.h"

namespace turnout::inline base {
namespace {

using namespace test;

namespace fs = std::filesystem;
using testing::ElementsAre;

std::set<std::string> names_in(const TempDir& dir) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(dir.path())) names.insert(entry.path().filename());
  return names;
}

void replace(const fs::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

TEST(AtomicFile, LeavesNothingWhenItsProcessIsKilled) {
  const TempDir dir;
  if (!unnamed_file(dir.path())) GTEST_SKIP() << "this file system has no unnamed files";
  dir.write("old", "as it was");
  const auto die_writing = [&] {
    AtomicFile replacing(dir / "old");
    AtomicFile fresh(dir / "new");
    replacing.write("users' texts");
    fresh.write("users' texts");
    raise(SIGKILL);
  };
  EXPECT_EXIT(die_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_THAT(names_in(dir), ElementsAre("old"));
  EXPECT_EQ(read_file(dir / "old"), "as it was");
}

TEST(AtomicFile, RemovesWhatKilledWritersLeftAndNothingElse) {
  const TempDir dir;
  dir.write(".turnout-0123456789abcdef.tmp", "abandoned");
  dir.write(".turnout-my-notes.tmp", "the user's");
  const fs::path in_use = dir.write(".turnout-fedcba9876543210.tmp", "being written");
  const FileDescriptor writer(open(in_use.c_str(), O_WRONLY | O_CLOEXEC));
  ASSERT_EQ(flock(writer.get(), LOCK_EX), 0);
  replace(dir / "router", "new");
  EXPECT_THAT(names_in(dir), ElementsAre(in_use.filename(), ".turnout-my-notes.tmp", "router"));
}

TEST(AtomicFile, KeepsTheOwner) {
  const TempDir dir;
  const fs::path path = dir.write("file", "old");
  if (chown(path.c_str(), 1234, 5678) != 0) GTEST_SKIP() << "only root can give a file away";
  replace(path, "new");
  const struct stat status = open_regular_file(path).status;
  EXPECT_EQ(status.st_uid, 1234);
  EXPECT_EQ(status.st_gid, 5678);
}

TEST(AtomicFile, FillsAnUnnamedFile) {
  const FileDescriptor memory(memfd_create("test", MFD_CLOEXEC));
  const std::string path = fmt::format("/proc/self/fd/{}", memory.get());
  replace(path, "the longer one");
  replace(path, "short");
  EXPECT_EQ(read_file(path), "short");
}

}  // namespace
}  // namespace turnout::inline base
