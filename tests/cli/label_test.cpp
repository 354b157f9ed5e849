#include <poll.h>

#include <array>
#include <cstdlib>
#include <functional>

#include "cli/program.h"
#include "routing/llm/mock_llm.h"

namespace turnout::cli {
namespace {

using namespace test;

using testing::ElementsAre;
using testing::HasSubstr;

class Label : public Program {
 protected:
  void SetUp() override {
    std::mt19937 random(1);
    std::string rows = "time,message\n";
    for (int i = 0; i < 120; ++i) {
      rows += std::to_string(i) + ",\"";
      for (int word = 0; word < 7; ++word)
        rows += std::string(word > 0 ? " " : "") + kRoutes[i % 2].second[random() % 8];
      rows += "\"\n";
    }
    log_ = folder_.write("log.csv", rows);
    EXPECT_THAT(train(bert_, {"--traffic", log_}), HasSubstr("also learned from 120 unlabelled requests"));
  }

  Strings command(const Strings& more = {}) const {
    Strings words{"label", router_, "--traffic", log_, "-n", "5", "-o", labels_};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  // Each answer is typed once the program has asked for one. Gives what the terminal showed.
  std::string at_terminal(
      const Strings& answers, const std::function<void()>& before_each = [] {}, int status = 0) {
    const FileDescriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    std::array<char, 256> buffer{};
    EXPECT_EQ(grantpt(terminal.get()) + unlockpt(terminal.get()) +
                  ptsname_r(terminal.get(), buffer.data(), buffer.size()),
              0);
    const auto side = [&] { return open(buffer.data(), O_RDWR | O_NOCTTY | O_CLOEXEC); };
    Strings words = command();
    words.insert(words.begin(), {TURNOUT_PROGRAM, "--quiet"});
    const pid_t process = start(words, side(), side(), side());
    std::string shown;
    auto next = answers.begin();
    pollfd waiting{terminal.get(), POLLIN, 0};
    while (poll(&waiting, 1, 20000) == 1) {
      const ssize_t count = read(terminal.get(), buffer.data(), buffer.size());
      if (count <= 0) break;
      shown.append(buffer.data(), count);
      if (!shown.ends_with("? ") && !shown.ends_with("route: ")) continue;
      before_each();
      write_all(terminal.get(), next == answers.end() ? "q" : *next++);
    }
    EXPECT_EQ(wait_for(process), status) << shown;
    return shown;
  }

  Strings labels() const {
    Strings found;
    for (const std::string& line : lines_of(read_file(labels_))) {
      const std::size_t from = line.find(R"("label":")") + 9;
      found.push_back(line.substr(from, line.find('"', from) - from));
    }
    return found;
  }

  std::string log_;
  std::string labels_ = folder_ / "labels.jsonl";
};

TEST_F(Label, AsksAtATerminalAndGoesOnWhereItStopped) {
  const std::string shown = at_terminal({"\x1b[1;2An", "s", "n", "u", "?", "/", "MAR\n", "\n", "\x03"});
  EXPECT_THAT(shown, HasSubstr("with 2 of 5 rows labelled"));
  EXPECT_THAT(labels(), ElementsAre("oos", "", "marks", "", ""));
  at_terminal({"/", "sums\n", "+", "\n", "1"});
  const auto plain = testing::AnyOf("digits", "letters");
  EXPECT_THAT(labels(), ElementsAre("oos", "sums", "marks", plain, plain));

  const Result trained =
      turnout({"train", data_, labels_, "--traffic", log_, "-o", router_, "--model", bert_});
  EXPECT_THAT(trained.out, HasSubstr("on 2 requests drawn at random"));
  EXPECT_THAT(trained.err, HasSubstr("the labels make 1 new route: sums"));
  expect_failure(turnout(command()), 1, {"is all labelled"});
}

TEST_F(Label, NeverReplacesAFile) {
  EXPECT_THAT(turnout(command()).out, HasSubstr("5 of 120 requests, 2 of them at random"));
  expect_failure(turnout(command()), 1, {"exists; go on with it"});
  const auto save_elsewhere = [&] { folder_.write("labels.jsonl", "saved by a spreadsheet"); };
  EXPECT_THAT(at_terminal({"n"}, save_elsewhere, 1), HasSubstr("another program has changed it"));
  EXPECT_EQ(read_file(labels_), "saved by a spreadsheet");
  labels_ = data_;
  expect_failure(turnout(command()), 1, {"is no row of `turnout label`"});
  EXPECT_EQ(read_file(data_), training_rows());
}

TEST_F(Label, KeepsAJudgesAnswersThroughAFailureAndMarksThem) {
  MockServer server(in_turn({says("digits"), says("what?"), says("none"), {400}, says("marks")}));
  const Strings judged = command({"--judge", server.url(), "--judge-model", "m"});
  EXPECT_EQ(turnout(judged).status, 1);
  EXPECT_THAT(labels(), ElementsAre("digits", "", "oos", "", ""));
  EXPECT_THAT(turnout(judged).out, HasSubstr("5 of them model-labelled"));
  EXPECT_THAT(labels(), ElementsAre("digits", "marks", "oos", "marks", "marks"));
  EXPECT_THAT(train(bert_, {labels_}), HasSubstr("2 of them are model-labelled"));
}

TEST_F(Label, ASlipInALabelMakesNoRoute) {
  const std::string slip = folder_.write("slip.csv",
                                         "text,label,drawn\nb c,lettres,random\nw,n/a,random\nx,sum "
                                         "total,chosen\ny,sum total,chosen\nz,sumtotl,chosen\n");
  expect_failure(
      turnout({"train", data_, slip, "--dry-run"}), 1,
      {"'lettres' for 'letters' at", "slip.csv:2", "'n/a' for 'oos'", "'sumtotl' for 'sum total'"});
  expect_failure(turnout({"learn", router_, slip}), 1, {"'lettres' for 'letters'"});
  EXPECT_THAT(turnout({"train", data_, "-o", router_, "--model", bert_}).err,
              HasSubstr("give --traffic again"));
}

}  // namespace
}  // namespace turnout::cli
