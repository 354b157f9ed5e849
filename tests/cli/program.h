// Runs the built program as a user does.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "base/file.h"
#include "support/support.h"

namespace turnout::test {

using Strings = std::vector<std::string>;

struct Result {
  int status = -1;  // -1: ended by a signal
  std::string out;
  std::string err;
};

inline Strings lines_of(const std::string& text) {
  Strings lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

// Takes over the three descriptors, which become the program's standard streams.
inline pid_t start(Strings command, int in, int out, int err) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  pid_t process = 0;
  const int error = posix_spawn(&process, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  for (const int descriptor : {in, out, err}) close(descriptor);
  if (error != 0) throw std::runtime_error("cannot start " + command[0]);
  return process;
}

inline int wait_for(pid_t process) {
  int status = 0;
  return waitpid(process, &status, 0) == process && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// One line on standard error that has all the parts, and nothing on standard output.
inline void expect_failure(const Result& result, int status, const Strings& parts) {
  EXPECT_EQ(result.status, status) << result.err;
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(lines_of(result.err), testing::ElementsAre(testing::StartsWith("turnout: ")));
  for (const std::string& part : parts) EXPECT_THAT(result.err, testing::HasSubstr(part));
}

// The fixture models have random weights, so the routes of `data_` differ in their characters.
class Program : public testing::Test {
 protected:
  Result run(const Strings& command, std::string_view input = "") {
    const auto opened = [&](std::string_view name, std::string_view contents) {
      return open(streams_.write(name, contents).c_str(), O_RDWR | O_CLOEXEC);
    };
    const int status = wait_for(start(command, opened("in", input), opened("out", ""), opened("err", "")));
    return {status, read_file(streams_ / "out"), read_file(streams_ / "err")};
  }

  // Quiet, since whether progress shows depends on the machine's speed.
  Result turnout(Strings arguments, std::string_view input = "") {
    arguments.insert(arguments.begin(), {TURNOUT_PROGRAM, "--quiet"});
    return run(arguments, input);
  }

  // Writes `router_`, and gives what was printed.
  std::string train(const std::string& model, Strings arguments = {}) {
    arguments.insert(arguments.begin(), {"train", data_, "-o", router_, "--model", model});
    const Result result = turnout(arguments);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

  static std::string row(const std::string& text, const std::string& label) {
    return R"({"text": ")" + text + R"(", "label": ")" + label + "\"}\n";
  }

  // Ten examples a route, each with seven of the route's eight words.
  static std::string training_rows() {
    std::string rows;
    for (const auto& [route, characters] : kRoutes) {
      for (int example = 0; example < 10; ++example) {
        std::string text;
        const int step = example < 8 ? 1 : 3;
        for (int i = 0; i < 7; ++i)
          text += std::string(i > 0 ? " " : "") + characters[(example + i * step) % 8];
        rows += row(text, route);
      }
    }
    return rows;
  }

  // Enough for a router to learn when it may leave early.
  static std::string many_training_rows() {
    std::mt19937 random(1);
    std::string rows;
    for (const auto& [route, characters] : kRoutes) {
      for (int example = 0; example < 500; ++example) {
        std::string text;
        for (int i = 0; i < 7; ++i) text += std::string(i > 0 ? " " : "") + characters[random() % 8];
        rows += row(text, route);
      }
    }
    return rows;
  }

  static constexpr std::pair<const char*, const char*> kRoutes[] = {
      {"digits", "12345678"}, {"letters", "bcdfghjk"}, {"marks", "!?,.:;()"}};
  static constexpr const char* kDigits = "8 7 6 5 4 3 2";
  static constexpr const char* kLetters = "k j h g f d c";

  TempDir folder_;
  TempDir streams_;
  std::string bert_ = fixture("models/bert");
  std::string llama_ = fixture("models/llama");
  std::string data_ = folder_.write("data.jsonl", training_rows());
  std::string router_ = folder_ / "test.router";
};

}  // namespace turnout::test
