#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "base/file.h"
#include "base/read_lease.h"
#include "support/support.h"

namespace turnout::inline base {
namespace {

using namespace test;

namespace fs = std::filesystem;
using testing::HasSubstr;

class Mapped : public testing::Test {
 protected:
  Mapped() {
    for (int i = 0; original.size() < 100'001; ++i) original += std::to_string(i);
    dir.write("file", original);
  }

  // A file that is open for writing gets no lease, just as another user's or one on NFS does not.
  FileDescriptor deny_leases() const { return FileDescriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC)); }
  bool has_leases() const {
    return ReadLease(path, open_regular_file(path), [] {}).was_granted();
  }

  TempDir dir;
  ScopedEnv cache{"TURNOUT_CACHE", dir.path()};
  fs::path path = dir / "file";
  std::string original;
};

TEST_F(Mapped, KeepsItsBytesThroughEveryKindOfWrite) {
  const std::vector<std::function<void()>> writes{
      [&] { dir.write("file", "short"); }, [&] { fs::resize_file(path, 0); },
      [&] { std::fstream(path, std::ios::in | std::ios::out).seekp(50'000) << "in place"; }};
  for (const bool leased : {true, false}) {
    for (const auto& write : writes) {
      dir.write("file", original);
      const FileDescriptor writer = leased ? FileDescriptor() : deny_leases();
      const MappedFile one(path);
      const MappedFile other(path);
      write();
      EXPECT_NE(read_file(path), original);
      EXPECT_TRUE(one.bytes() == original && other.bytes() == original) << leased;
      EXPECT_EQ(std::distance(fs::directory_iterator(dir.path()), {}), 1);
    }
  }
}

TEST_F(Mapped, IsReadRightlyWhileAnotherProcessOverwritesIt) {
  const MappedFile file(path);
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_TRUE(file.bytes() == original);
  });
  // NOLINTNEXTLINE(bugprone-command-processor): another process must be the one that writes
  ASSERT_EQ(std::system(("cp " + dir.write("new", "other").string() + " " + path.string()).c_str()), 0);
  EXPECT_EQ(read_file(path), "other");
  EXPECT_TRUE(file.bytes() == original);
}

TEST_F(Mapped, UnderALeaseNothingHasToBeKeptBeforehand) {
  if (!has_leases()) GTEST_SKIP() << "this file system has no leases";
  const MappedFile file(path, MappedFile::Keep::kOnRequest);
  dir.write("file", "short");
  EXPECT_EQ(file.read(0, original.size()).bytes.data(), file.bytes().data());
  EXPECT_TRUE(file.bytes() == original);
}

TEST_F(Mapped, WithoutALeaseWhatWasKeptStaysAndTheRestIsRefused) {
  const FileDescriptor writer = deny_leases();
  ASSERT_FALSE(has_leases());
  const MappedFile file(path, MappedFile::Keep::kOnRequest);
  keep_mapped(file.bytes().substr(5'000, 30'000));
  keep_mapped(file.bytes().substr(90'000));
  fs::create_hard_link(path, dir / "link");  // which changes no byte
  const Tensor copy = file.read(40'000, 100);

  dir.write("file", "short");
  EXPECT_TRUE(file.bytes().substr(5'000, 30'000) == original.substr(5'000, 30'000));
  EXPECT_TRUE(file.bytes().substr(90'000) == original.substr(90'000));
  const std::string_view rest = file.bytes().substr(60'000, 10);
  EXPECT_EQ(copy.bytes, original.substr(40'000, 100));
  EXPECT_THAT(error_of([&] { file.read(60'000, 10); }), HasSubstr("file: was overwritten"));
  EXPECT_THAT(error_of([&] { keep_mapped(rest); }), HasSubstr("file: was overwritten"));
  keep_mapped(original);
}

TEST_F(Mapped, NeedsNoWritableCache) {
  const ScopedEnv unwritable("TURNOUT_CACHE", path / "below");
  const MappedFile file(path);
  dir.write("file", "");
  EXPECT_TRUE(file.bytes() == original);
}

TEST_F(Mapped, HoldsNoWriterUpOnceItIsGoneThoughAChildLivesOn) {
  auto file = std::make_unique<MappedFile>(path);
  const pid_t child = fork();
  if (child == 0) {
    for (;;) pause();
  }
  file.reset();
  EXPECT_TRUE(FileDescriptor(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

}  // namespace
}  // namespace turnout::inline base
