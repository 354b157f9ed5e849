// No command replaces a file that it did not write, or makes private texts readable.
#include <sys/stat.h>

#include "cli/program.h"

namespace turnout::cli {
namespace {

using namespace test;

namespace fs = std::filesystem;
using testing::HasSubstr;

class Outputs : public Program {
 protected:
  Outputs() { train(bert_); }
  ~Outputs() override { umask(umask_); }

  Result writing(Strings command, const std::string& name) {
    command.push_back(folder_ / name);
    return turnout(command);
  }
  int mode_of(const std::string& name) const {
    return static_cast<int>(fs::status(folder_ / name).permissions());
  }

  mode_t umask_ = umask(022);
  // Each command lacks only its output, which is named like the key.
  std::vector<std::pair<std::string, Strings>> commands_{
      {"trained", {"train", data_, "--model", bert_, "-o"}},
      {"learned", {"learn", router_, data_, "-o"}},
      {"errors.csv", {"eval", router_, data_, "--errors"}},
      {"eval.html", {"eval", router_, data_, "--report"}},
      {"inspect.html", {"inspect", router_, "--report"}},
      {"export.csv", {"export", router_, "-o"}},
      {"groups.jsonl", {"inspect", router_, "--traffic", data_, "--groups"}}};
};

TEST_F(Outputs, NeverReplaceAUsersFile) {
  for (const auto& [name, command] : commands_) {
    folder_.write(name, "precious");
    expect_failure(writing(command, name), 2, {name});
    EXPECT_EQ(read_file(folder_ / name), "precious");
  }
}

TEST_F(Outputs, ReplaceEarlierOnesButDataOnlyOnRequest) {
  for (auto& [name, command] : commands_) {
    ASSERT_EQ(writing(command, name).status, 0) << name;
    if (name == "export.csv" || name == "groups.jsonl") {
      folder_.write(name, "edited");
      EXPECT_THAT(writing(command, name).err, HasSubstr("--overwrite"));
      command.insert(command.begin() + 2, "--overwrite");
    }
    const Result again = writing(command, name);
    EXPECT_EQ(again.status, 0) << again.err;
    EXPECT_NE(read_file(folder_ / name), "edited");
  }
}

TEST_F(Outputs, AreAsPrivateAsTheirInputs) {
  for (const int mode : {0644, 0640, 0600}) {
    for (const std::string& input : {data_, router_}) fs::permissions(input, static_cast<fs::perms>(mode));
    for (const auto& [name, command] : commands_) {
      ASSERT_EQ(writing(command, name).status, 0) << name;
      EXPECT_EQ(mode_of(name), mode) << name;
      fs::remove(folder_ / name);
    }
  }
}

}  // namespace
}  // namespace turnout::cli
