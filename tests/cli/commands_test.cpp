#include <poll.h>

#include <array>
#include <chrono>

#include "base/json.h"
#include "cli/program.h"
#include "cli/progress_display.h"
#include "turnout/embedder.h"

namespace turnout::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

using Commands = Program;

std::string first_candidate(const std::string& line) {
  return Json::parse(line).at("candidates").at(0).at("route");
}

TEST_F(Commands, EveryMethodTrainsAndRoutes) {
  for (const std::string method : {"latentgate", "vecstat-kl", "vecstat-cos", "normstat"}) {
    EXPECT_THAT(train(llama_, {"--method", method}), AllOf(HasSubstr("30 of 3 routes"), HasSubstr(method),
                                                           HasSubstr("held-out"), HasSubstr(router_)));
    const Result result = turnout({"route", router_, kDigits, kLetters, "--json"});
    const Strings lines = lines_of(result.out);
    ASSERT_EQ(lines.size(), 2U) << result.err;
    if (method == "normstat") continue;  // the norms of a random model say little
    EXPECT_EQ(first_candidate(lines[0]), "digits") << method;
    EXPECT_EQ(first_candidate(lines[1]), "letters") << method;
  }
}

TEST_F(Commands, TrainingOptionsReachTheRouter) {
  EXPECT_THAT(
      train(bert_, {"--set", "layer=1,k=4", "--set", "c=2", "--max-tokens", "6", "--precision", "f32"}),
      AllOf(HasSubstr("c=2"), HasSubstr("k=4"), HasSubstr("1 layer, f32, up to 6 tokens"),
            HasSubstr("30 truncated")));
  const Json decision = Json::parse(turnout({"route", router_, kDigits, "--json", "--top-k", "1"}).out);
  EXPECT_EQ(decision.at("tokens"), 6);
  EXPECT_EQ(decision.at("truncated"), true);
  EXPECT_EQ(decision.at("layers"), 1);
  EXPECT_EQ(decision.at("candidates").size(), 1U);

  EXPECT_THAT(read_file(router_), HasSubstr("1 2 3 4 5 6 7"));
  train(bert_, {"--no-examples"});
  EXPECT_THAT(read_file(router_), Not(HasSubstr("1 2 3 4 5 6 7")));
  const std::string calibrated = turnout({"route", router_, kDigits, "--json"}).out;
  train(bert_, {"--no-examples", "--calibration", "none"});
  EXPECT_NE(turnout({"route", router_, kDigits, "--json"}).out, calibrated);
}

TEST_F(Commands, AMovedModelIsFoundByOptionOrBundled) {
  const std::string model = folder_ / "model";
  std::filesystem::copy(bert_, model);
  train(model, {"--bundle"});
  const std::string bundle = folder_ / "bundle.router";
  std::filesystem::rename(router_, bundle);
  train(model);
  const std::string expected = turnout({"route", router_, kDigits}).out;
  ASSERT_THAT(expected, HasSubstr("digits"));
  std::filesystem::remove_all(model);
  expect_failure(turnout({"route", router_, kDigits}), 1, {model});
  EXPECT_EQ(turnout({"route", router_, kDigits, "--model", bert_}).out, expected);
  EXPECT_EQ(turnout({"route", bundle, kDigits}).out, expected);
}

TEST_F(Commands, EveryWayInGivesTheSameDecision) {
  train(bert_);
  // An argument parser is tempted by all of these.
  const Strings texts = {kDigits, "[a, b]", "", "++", "%%", "- an item", "-5", "train", "[]", "{}"};
  Strings arguments = {"--threads", "1", "route", router_, "--json"};
  std::string plain;
  std::string conversations;
  for (const std::string& text : texts) {
    arguments.push_back(text);
    plain += text + "\n";
    conversations += R"({"messages": [{"role": "user", "content": ")" + text + "\"}]}\n";
  }
  arguments.insert(arguments.end(), {"--", "--help"});
  const Result expected = turnout(arguments);
  ASSERT_EQ(lines_of(expected.out).size(), texts.size() + 1) << expected.err;
  EXPECT_EQ(turnout({"route", router_, "--json", "--input", "-", "--threads", "2"}, plain + "--help").out,
            expected.out);
  const std::string file = folder_.write("in.jsonl", conversations + R"({"text": "--help"})");
  EXPECT_EQ(turnout({"route", router_, "--json", "--input", file}).out, expected.out);
}

TEST_F(Commands, OrderHoldsAcrossBatches) {
  train(bert_);
  const Strings two = lines_of(turnout({"route", router_, "--json", "1 2", "b c"}).out);
  std::string input;
  std::string expected;
  for (int i = 0; i < 2500; ++i) {
    input += i % 7 == 0 ? "1 2\n" : "b c\n";
    expected += two.at(i % 7 == 0 ? 0 : 1) + "\n";
  }
  EXPECT_TRUE(turnout({"route", router_, "--json", "--input", "-"}, input).out == expected);
}

TEST_F(Commands, RouteAnswersWhileItsInputIsOpen) {
  constexpr int kGiveUpMs = 60'000;
  train(bert_);
  std::array<int, 2> in{};
  std::array<int, 2> out{};
  ASSERT_EQ(pipe2(in.data(), O_CLOEXEC) + pipe2(out.data(), O_CLOEXEC), 0);
  const pid_t process =
      start({TURNOUT_PROGRAM, "route", router_, "--json", "--input", "-"}, in[0], out[1], dup(STDERR_FILENO));
  // The first write ends in half a line, which must not hold up the whole one.
  for (const auto& [text, route] : {std::pair{"8 7 6 5 4 3 2\nk j h", "digits"}, {" g f d c\n", "letters"}}) {
    ASSERT_GT(write(in[1], text, std::string_view(text).size()), 0);
    pollfd answer{out[0], POLLIN, 0};
    ASSERT_EQ(poll(&answer, 1, kGiveUpMs), 1);
    std::array<char, 4096> line{};
    ASSERT_GT(read(out[0], line.data(), line.size() - 1), 0);
    EXPECT_EQ(first_candidate(line.data()), route);
  }
  close(in[1]);
  EXPECT_EQ(wait_for(process), 0);
  close(out[0]);
}

TEST_F(Commands, ReadableDecisionsAreAlignedAndSafe) {
  train(bert_, {"--max-tokens", "20"});
  const Strings lines =
      lines_of(turnout({"route", router_, "1 2 3 4 5 6 7", "", "a\x1B[2J\nb", std::string(200, '!')}).out);
  EXPECT_THAT(lines, ElementsAre(ContainsRegex("^digits   routed        [ 0-9.]{5}%  1 2 3 4 5 6 7$"),
                                 ContainsRegex("^-        out_of_scope  [ 0-9.]{5}%  \\(no text\\)"),
                                 HasSubstr("a\\x1b[2J\\nb"), HasSubstr("!...  truncated")));
  EXPECT_THAT(turnout({"route", router_, kDigits, "--top-k", "2"}).out,
              ContainsRegex("  digits [0-9.]+%, [a-z]+ [0-9.]+%\n"));
}

TEST_F(Commands, EvalScoresKnownMistakes) {
  train(bert_);
  const std::string rows = row(kDigits, "digits") + row(kLetters, "letters") + row(kDigits, "letters") +
                           row(kDigits, "new") + row("", "oos");
  const Result result = turnout({"eval", router_, "-"}, rows);
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out,
              AllOf(ContainsRegex("\naccuracy +50.0%  95% interval 0.0% to 100.0%"),
                    ContainsRegex("macro F1 +38.9%"), ContainsRegex("top-3 +75.0%"),
                    ContainsRegex("wrongly routed +0.0%  0 of 1"), HasSubstr("1  letters -> digits")));
  EXPECT_THAT(result.err, HasSubstr("count as wrong: 'new'"));
  EXPECT_EQ(Json::parse(turnout({"eval", router_, "-", "--json"}, rows).out).at("accuracy"), 0.5);
}

TEST_F(Commands, EmbeddingsReadBackExactly) {
  const Embedder embedder({.model = llama_, .layer = 1, .max_tokens = 5, .precision = Precision::kF32});
  const std::vector<Embedding> expected = embedder.embed(Strings{"b", kDigits});
  const Result result = turnout(
      {"embed", "--model", llama_, "--layer", "1", "--max-tokens", "5", "--precision", "f32"},
      row("b", "unused") + R"({"messages": [{"role": "user", "content": "first"},)" +
          R"({"role": "user", "content": "8 7 6 5 4 3 2"}, {"role": "assistant", "content": "no"}]})");
  const Strings lines = lines_of(result.out);
  ASSERT_EQ(lines.size(), 2U) << result.err;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    EXPECT_EQ(Json::parse(lines[i]).get<std::vector<float>>(), expected[i].values);
  }
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("1 text truncated"));
}

TEST_F(Commands, HelpShowsExamples) {
  for (const std::string command : {"train", "route", "eval", "embed"}) {
    const Result result = turnout({command, "--help"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.out, HasSubstr("Examples:\n  turnout " + command));
    EXPECT_THAT(turnout({"--help"}).out, HasSubstr("\n  " + command));
  }
  EXPECT_THAT(turnout({"--version"}).out, testing::MatchesRegex("turnout [0-9.]+\n"));
}

// What is shown of a task of 100 items, given when each count was reached.
Strings shown(std::size_t columns,
              const std::vector<std::pair<std::chrono::milliseconds, unsigned>>& reports) {
  Strings written;
  {
    cli::ProgressDisplay display(columns, [&](const std::string& text) { written.push_back(text); });
    for (const auto& [time, done] : reports) {
      display.update({"reading", done, 100}, cli::ProgressDisplay::Clock::time_point(time));
    }
  }
  return written;
}

TEST(ProgressDisplay, QuickWorkShowsNothing) {
  EXPECT_THAT(shown(80, {{0ms, 0}, {400ms, 90}, {450ms, 100}}), ElementsAre());
}

TEST(ProgressDisplay, ALogGetsFewLines) {
  EXPECT_THAT(shown(0, {{0s, 10}, {1s, 15}, {5s, 35}, {12s, 70}, {18s, 100}}),
              ElementsAre("reading: 15/100, 5.0/s, 17 s left\n", "reading: 70/100, 5.0/s, 6 s left\n",
                          "reading: 100/100, 5.0/s\n"));
}

TEST(ProgressDisplay, ABarFitsAndIsErasedEvenIfTheWorkFails) {
  EXPECT_THAT(shown(80, {{0s, 0}, {1s, 50}, {2s, 100}}),
              ElementsAre("\rreading [##########----------] 50/100, 50/s, 1 s left\x1B[K", "\r\x1B[K"));
  EXPECT_THAT(shown(20, {{0s, 0}, {1s, 50}}), ElementsAre("\r [##########-------\x1B[K", "\r\x1B[K"));
}

}  // namespace
}  // namespace turnout::test
