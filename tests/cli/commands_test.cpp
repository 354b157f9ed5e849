#include <fmt/core.h>

#include <poll.h>

#include <array>
#include <chrono>

#include "base/json.h"
#include "cli/program.h"
#include "cli/progress_display.h"
#include "turnout/embedder.h"

namespace turnout::cli {
namespace {

using namespace test;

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
  for (const std::string method : {"turnout", "latentgate", "vecstat-kl", "vecstat-cos", "normstat"}) {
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
  EXPECT_THAT(train(bert_, {"--method", "latentgate", "--set", "layer=1,k=4", "--set", "c=2", "--max-tokens",
                            "6", "--precision", "f32"}),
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

TEST_F(Commands, TrainSaysWhatBecameOfTheErrorBudget) {
  EXPECT_THAT(train(bert_), AllOf(HasSubstr("method    turnout"),
                                  ContainsRegex("accuracy  [0-9.]+% on 30 held-out examples\n"),
                                  Not(HasSubstr("validation")), Not(HasSubstr("budget"))));
  EXPECT_THAT(
      train(bert_, {"--max-error", "0.1%"}),
      AllOf(HasSubstr("not promised: the data (30 examples not trained on, 0 of no route)"),
            HasSubstr("at most 0.1% of routed"), HasSubstr("does not count requests that belong to no")));
  const std::string negative = folder_.write("negative.jsonl", row("x y z", "oos"));
  EXPECT_THAT(train(bert_, {"--max-error", "0.5", "--validate", data_, "--validate", negative}),
              AllOf(HasSubstr("100.0% on 30 validation examples"),
                    HasSubstr("budget    at most 50% of routed requests go wrong, judging by 61 examples not "
                              "trained on, 1 of no route"),
                    ContainsRegex("it will route about [0-9.]+%"), Not(HasSubstr("does not count"))));
}

TEST_F(Commands, TrainDoesNotWriteOverData) {
  const std::string other = folder_.write("test.jsonl", "precious");
  expect_failure(turnout({"train", data_, "-o", other, "--model", bert_}), 2, {other, "looks like data"});
  EXPECT_EQ(read_file(other), "precious");
}

TEST_F(Commands, TrainPassesAdviceOn) {
  const std::string rows = row("\u4F60\u597D\u5417", "a") + row("\u518D\u89C1\u4E86", "b");
  EXPECT_THAT(turnout({"train", "-", "-o", router_, "--model", bert_}, rows).out,
              ContainsRegex("\nadvice    [^\n]*multilingual"));
}

TEST_F(Commands, TrainWarnsOfLabelsThatLookAlike) {
  const std::string rows = row("1", "caf\u00E9") + row("2", "cafe\u0301") + row("3", "Two words.") +
                           row("4", "two\u00A0words") + row("5", "cafe");
  const Result result = turnout({"train", "-", "-o", router_, "--model", bert_}, rows);
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(lines_of(result.err), ElementsAre(HasSubstr("'cafe\u0301' and 'caf\u00E9' are two routes"),
                                                HasSubstr("'Two words.' and")));
}

TEST_F(Commands, RoutesAreDescribedInTheDataOrByOption) {
  const auto version = [&](const std::string& row, Strings options) {
    options.push_back(folder_.write("routes.jsonl", row));
    train(bert_, options);
    return Json::parse(turnout({"route", router_, kDigits, "--json"}).out).at("router_version");
  };
  const std::string demanding = R"({"label": "digits", "min_confidence": 0.99})";
  const std::string described = R"({"label": "digits", "description": "9 9 9"})";
  const std::string other = R"({"label": "marks", "min_confidence": 0.5})";
  const Json expected = version(demanding + "\n" + other, {});
  EXPECT_NE(version(other, {}), expected);
  EXPECT_EQ(version(other, {"--min-confidence", "digits=99%"}), expected);
  EXPECT_EQ(version(demanding + "\n" + R"({"label": "marks", "min_confidence": 1})",
                    {"--min-confidence", "marks=0.5"}),
            expected);
  version(described, {});
  EXPECT_THAT(turnout({"route", router_, "9 9 9", "--explain"}).out,
              HasSubstr("9 9 9  (its name or description)"));
}

TEST_F(Commands, EarlyExitCanBeTurnedOff) {
  const auto left_at_layer = [&](Strings options) {
    options.insert(options.begin(), {"eval", router_, data_, "--json"});
    return Json::parse(turnout(options).out).at("left_at_layer");
  };
  const auto routes_any_early = [&](Strings options) {
    options.insert(options.begin(), {"route", router_, "--input", data_, "--json"});
    const Result result = turnout(options);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out.find(R"("layers":0,)") != std::string::npos;
  };
  folder_.write("data.jsonl", many_training_rows());
  EXPECT_THAT(train(bert_), HasSubstr("\nearly     "));
  EXPECT_GT(left_at_layer({}).value("0", 0.0), 0);
  EXPECT_TRUE(routes_any_early({}));
  EXPECT_FALSE(routes_any_early({"--no-early-exit"}));
  const Json none_early = Json::parse(R"({"3": 1})");
  EXPECT_EQ(left_at_layer({"--no-early-exit"}), none_early);
  EXPECT_THAT(train(bert_, {"--no-early-exit"}), Not(HasSubstr("\nearly")));
  EXPECT_EQ(left_at_layer({}), none_early);
}

TEST_F(Commands, ExplainingShowsExamplesSafelyAndChangesNothing) {
  folder_.write("data.jsonl", training_rows() + row("9 9\\n\\u001b 9", "digits"));
  train(bert_);
  const std::string text = "9 9\n\x1B 9";
  Json explained = Json::parse(turnout({"route", router_, text, "--json", "--explain"}).out);
  const Json nearest = explained.at("explanation").at("nearest").at(0);
  EXPECT_EQ(nearest.at("example"), 30);
  EXPECT_EQ(nearest.at("text"), text);
  EXPECT_EQ(nearest.at("route"), "digits");
  EXPECT_NEAR(nearest.at("similarity"), 1, 0.01);
  EXPECT_EQ(explained.at("explanation").at("runner_up"), explained.at("candidates").at(1));
  explained.erase("explanation");
  EXPECT_EQ(explained, Json::parse(turnout({"route", router_, text, "--json"}).out));

  const Strings lines = lines_of(turnout({"route", router_, text, "--explain"}).out);
  EXPECT_EQ(lines.at(1), "    nearest    digits    1.00  9 9\\n\\x1b 9");
  EXPECT_THAT(lines.back(), ContainsRegex("^    runner-up  (letters|marks) [0-9.]+%$"));
  train(bert_, {"--no-examples"});
  EXPECT_THAT(turnout({"route", router_, text, "--explain"}).out, HasSubstr("1.00  (example 30)\n"));
}

TEST_F(Commands, RoutesAreAllowedOrDeniedByListOrWholeName) {
  folder_.write("data.jsonl", training_rows() + row("x y z", "x, y"));
  train(bert_);
  const auto decide = [&](Strings options) {
    options.insert(options.begin(), {"route", router_, "--json"});
    options.emplace_back(kDigits);
    return Json::parse(turnout(options).out);
  };
  for (const Strings& options :
       {Strings{"--allow", "marks, digits"}, {"--allow", "digits", "--allow", "x, y"}, {"--deny", "x, y"}}) {
    const Json decision = decide(options);
    EXPECT_EQ(decision.at("route"), "digits");
    EXPECT_FALSE(decision.contains("excluded"));
  }
  for (const Strings& options :
       {Strings{"--deny", "marks,digits"}, {"--deny", "digits", "--deny", "marks"}, {"--allow", "x, y"}}) {
    const Json decision = decide(options);
    EXPECT_EQ(decision.at("route"), nullptr);
    EXPECT_EQ(decision.at("excluded"), "digits");
  }
  EXPECT_THAT(turnout({"route", router_, kDigits, "--deny", "digits"}).out,
              HasSubstr("best route 'digits' is excluded"));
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
                                 ContainsRegex("^-        out_of_scope    0.0%  \\(no text\\)$"),
                                 HasSubstr("a\\x1b[2J\\nb"), HasSubstr("!...  truncated")));
  EXPECT_THAT(turnout({"route", router_, kDigits, "--top-k", "2"}).out,
              ContainsRegex("  digits [0-9.]+%, [a-z]+ [0-9.]+%\n"));
}

TEST_F(Commands, AReadableDecisionShowsItsCertaintyAndWhyItIsAmbiguous) {
  train(bert_, {"--min-confidence", "digits=1"});
  const std::string text = "1 2 3 4 5 6 7";
  const Json decision = Json::parse(turnout({"route", router_, text, "--json"}).out);
  EXPECT_THAT(
      turnout({"route", router_, text}).out,
      AllOf(HasSubstr(fmt::format(" {:.1f}%  {}", 100 * decision.at("certainty").get<double>(), text)),
            HasSubstr("ambiguous"), HasSubstr("  held back by min_confidence: digits ")));
  EXPECT_EQ(decision.at("doubt"), "min_confidence");
  EXPECT_FALSE(Json::parse(turnout({"route", router_, "", "--json"}).out).contains("doubt"));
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
}  // namespace turnout::cli
